"""Child processes. On Linux, macOS's way of watching the parent is tried too."""

import os
import pickle
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from kernelyard.tasks.host import system
from kernelyard.tasks.host.child import Child, Ended
from kernelyard.tasks.host.output import output_tail
from support.processes import is_running, pids_in, until

TESTS = Path(__file__).parents[2]
ENVIRONMENT = {**os.environ, "PYTHONPATH": os.pathsep.join([str(TESTS), os.environ.get("PYTHONPATH", str(TESTS))])}


@pytest.fixture
def child():
    with closing(Child("support.echo", ["two words"], ENVIRONMENT | {"PYTHONIOENCODING": "cp1252"})) as child:
        yield child


def ask(child, expression):
    child.send(expression)
    return pickle.loads(until(lambda: child.receive(0.05)))


def test_it_is_this_python_and_answers_in_full(child):
    assert ask(child, "sys.argv[1:], os.getpid(), sys.prefix") == (["two words"], child.pid, sys.prefix)
    data = bytes(range(256)) * 4000
    assert ask(child, repr(data)) == data
    assert system.memory_bytes(child.pid) > 1 << 20


def test_what_it_prints_arrives_whatever_the_code_page(child):
    ask(child, "print('one'), print('π ≈ 3', file=sys.stderr)")
    assert output_tail(child.output) == "one\nπ ≈ 3"


def test_its_last_message_is_read_after_it_has_ended(child):
    child.send("parent.send('last'), os._exit(7)")
    until(lambda: child.status is not None)
    assert pickle.loads(child.receive(0)) == "last"
    with pytest.raises(Ended) as ended:
        child.receive(0)
    assert ended.value.status == 7 and system.cause_of_crash(7) is None


def test_a_crash_has_a_name(child):
    with pytest.raises(Ended) as ended:
        ask(child, "steps.misbehave('segfault')")
    assert system.cause_of_crash(ended.value.status) in ("SIGSEGV", "an access violation")


def test_killing_it_kills_its_children(child, tmp_path):
    child.send(f"steps.hang_with_child({str(tmp_path / 'pids')!r})")
    pids = pids_in(tmp_path / "pids")
    child.stop()
    until(lambda: not any(map(is_running, pids)), 10)


@pytest.mark.parametrize("as_macos", [False, True] if sys.platform == "linux" else [False])
def test_it_and_its_children_die_with_the_parent(tmp_path, as_macos):
    script = f"""if True:
        import os, time
        from kernelyard.tasks.host import child, system
        if {as_macos}:
            system.LINUX = False
        child.Child("support.echo", [], os.environ).send({f"steps.hang_with_child({str(tmp_path / 'pids')!r})"!r})
        time.sleep(600)
    """
    with subprocess.Popen([sys.executable, "-c", script], env=ENVIRONMENT) as parent:
        try:
            pids = pids_in(tmp_path / "pids")
        finally:
            parent.kill()
    until(lambda: not any(map(is_running, pids)), 10)

"""The pool of threads, seen from the processes that use it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.compare import compile_many
from support.threaded import parallel, prange


def waves(n):
    total = 0.0
    for i in prange(n):
        total += (i % 7) ** 0.5 / (i + 1)
    return total


def larger(x, y):
    for k in range(len(x)):
        if x[k] != y[k]:
            return x if x[k] > y[k] else y
    return x


def shuffle_owners(n, failing):
    """Every iteration takes and drops references to arrays that all the threads share."""
    first, rows = np.ones(3), [np.full(3, 2.0), np.zeros(3)]
    total = 0.0
    for i in prange(n):
        if i == failing:
            raise ValueError("on purpose")
        total += larger(larger(first, rows[i % 2]), np.zeros(3))[0]
    return total


def descend(depth):
    return 0 if depth == 0 else 1 + descend(depth - 1)


def recurse(depths):
    total = 0
    for i in prange(len(depths)):
        total += descend(depths[i])
    return total


def halvings(x):
    total = 0
    for i in prange(len(x)):
        value = x[i]
        while value > 1:
            value /= 2
            total += 1
    return total


KERNELS = {waves: "(int,)", shuffle_owners: "(int, int)", recurse: "(int64[::1],)", halvings: "(float64[::1],)"}

PRELUDE = """
import os, sys, threading
import numpy as np
import threaded
waves, shuffle_owners, recurse, halvings = (getattr(threaded, f"kernel{k}") for k in range(4))
live_blocks = threaded._kernelyard_library.native.live_blocks
N = 300_000

if sys.platform == "linux":
    def helpers():
        threads = map(int, os.listdir("/proc/self/task"))
        return [thread for thread in threads if open(f"/proc/self/task/{thread}/comm").read().strip() == "kernelyard"]
else:
    import psutil
    others = psutil.Process().num_threads()

    def helpers():
        return range(psutil.Process().num_threads() - others)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    kernel, *_ = compile_many(KERNELS.items(), parallel())
    shutil.copytree(Path(sys.modules[kernel.__module__].__file__).parent, folder / "threaded")

    def run(script, threads=None):
        environment = {name: value for name, value in os.environ.items() if name != "KERNELYARD_NUM_THREADS"}
        environment |= {"OPENBLAS_NUM_THREADS": "1"} | ({} if threads is None else {"KERNELYARD_NUM_THREADS": threads})
        command = [sys.executable, "-c", PRELUDE + script]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done

    return run


def test_the_variable_sets_the_threads_and_not_the_result(run):
    script = "print(waves(N).hex(), len(helpers()))"
    (total, none), (same_total, four) = (run(script, threads).stdout.split() for threads in ("1", "5"))
    assert (none, four, same_total) == ("0", "4", total)
    assert float.fromhex(total) == pytest.approx(waves(300_000), rel=1e-12)


@pytest.mark.parametrize("setting", ["0", pytest.param("two", marks=pytest.mark.slow)])
def test_a_bad_setting_is_reported_once_and_ignored(run, setting):
    script = "waves(N); waves(N); print(len(helpers()))"
    done = run(script, setting)
    assert done.stdout == run(script).stdout
    assert done.stderr.count(f"ignoring KERNELYARD_NUM_THREADS={setting}") == 1


def test_small_inputs_start_no_thread(run):
    run("waves(100); halvings(np.ones(1)); assert not helpers(); halvings(np.full(N, 1e30)); assert helpers()", "2")


@pytest.mark.linux("sched_setaffinity")
def test_one_cpu_gets_one_thread(run):
    run("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); waves(N); assert not helpers()")


@pytest.mark.linux("sched_setaffinity")
def test_the_threads_follow_the_callers_affinity(run):
    script = """
for cpus in (os.sched_getaffinity(0), {max(os.sched_getaffinity(0))}):
    os.sched_setaffinity(0, cpus)
    waves(N)
    assert [os.sched_getaffinity(thread) for thread in helpers()] == [cpus, cpus]
"""
    run(script, "3")


@pytest.mark.skipif(sys.platform != "linux", reason="it forks, and finds threads by name")
def test_many_callers_and_forks_in_the_middle_of_their_loops(run):
    script = """
expected, results = waves(N), []
callers = [threading.Thread(target=lambda: results.extend(waves(N) for _ in range(25))) for _ in range(4)]
for caller in callers:
    caller.start()
children = []
for _ in range(6):
    waves(N)
    if not (child := os.fork()):
        os._exit(0 if waves(N) == expected and len(helpers()) == 2 else 1)
    children.append(child)
for caller in callers:
    caller.join()
assert [os.waitpid(child, 0)[1] for child in children] == [0] * 6
assert results == [expected] * 100
"""
    run(script, "3")


def test_many_callers_at_once(run):
    script = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(4) as callers:
    assert list(callers.map(waves, [N] * 40)) == [waves(N)] * 40
"""
    run(script, "3")


def test_shared_arrays_are_counted_rightly_and_nothing_leaks(run):
    script = """
for _ in range(3):
    assert shuffle_owners(N, -1) == 1.5 * N
    try:
        shuffle_owners(N, N - 9)
    except ValueError as error:
        print(error)
assert live_blocks() == 0 and len(helpers()) == 3
"""
    assert run(script, "4").stdout == "on purpose\n" * 3


def test_runaway_recursion_raises_on_any_thread(run):
    script = """
assert recurse(np.full(8, 20_000)) == 160_000
for at in range(8):
    try:
        recurse(np.where(np.arange(8) == at, -1, 20_000))
    except RecursionError:
        print(at, end="")
"""
    assert run(script, "4").stdout == "01234567"


@pytest.mark.slow
def test_each_of_many_packages_gets_its_threads(run):
    """glibc makes more room for thread-local variables at every fifteenth library."""
    script = """
import importlib, shutil
for k in range(32):
    shutil.copytree("threaded", f"copy{k}")
    importlib.invalidate_caches()
    importlib.import_module(f"copy{k}").kernel0(N)
assert len(helpers()) == 32
"""
    run(script, "2")

"""Functions for test graphs, which compile processes import. Several really misbehave."""

import ctypes
import errno
import os
import subprocess
import sys
import time
from pathlib import Path

from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.diagnostics import CompileError
from support.clocks import announce_hang


def same(value):
    return value


def as_outcome(outcome_class, function, *arguments):
    return outcome_class(function(*arguments), None, {}, False)


def total(*terms):
    metrics.add("terms", len(terms))
    return sum(terms)


def pid(*_):
    return os.getpid()


def variable(name):
    return os.environ.get(name)


def pause(seconds, value=None):
    time.sleep(seconds)
    return value


def burn(seconds):
    start = time.process_time()
    while time.process_time() - start < seconds:
        pass


def burn_in_child(seconds):
    subprocess.run([sys.executable, "-c", f"import time\nwhile time.process_time() < {seconds}: pass"], check=True)


def refuse(*_):
    raise CompileError("not allowed", "do otherwise")


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def misbehave(how, *_):
    os.write(2, f"about to {how}\n".encode())
    if how == "segfault":
        ctypes.c_char.from_address(8).value  # noqa: B018  (Windows turns a fault in a call into OSError.)
    if how == "abort":
        os.abort()
    if how == "quit":
        os._exit(7)
    if how == "raise":
        raise KeyError("a bug")
    if how == "swell":
        hoard = [bytearray(b"x") * (16 << 20) for _ in range(40)]
        time.sleep(60)
        return hoard
    if how == "hang":
        announce_hang()
        # With the GIL held, like a compiler that is stuck.
        if sys.platform == "win32":
            ctypes.PyDLL("kernel32").Sleep(600_000)
        else:
            ctypes.PyDLL(None).sleep(600)


def hang_with_child(marker):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    Path(f"{marker}.part").write_text(f"{os.getpid()} {child.pid}")
    os.rename(f"{marker}.part", marker)
    misbehave("hang")


def hang_once(marker, value):
    """Hang the first time, and leave the ids of this process and its parent."""
    if not os.path.exists(marker):
        Path(f"{marker}.part").write_text(f"{os.getpid()} {os.getppid()}")
        os.rename(f"{marker}.part", marker)
        misbehave("hang")
    return value

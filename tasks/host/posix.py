"""Processes, limits and renaming on Linux and macOS.

Linux's figures are read from `/proc`, since importing psutil would slow down a build that has nothing to do.
"""

from __future__ import annotations

import errno
import faulthandler
import fcntl
import os
import resource
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

LINUX = sys.platform == "linux"
#: Apple's libraries, NumPy's BLAS among them, may crash in a forked process.
CAN_FORK = LINUX
MATH_LIBRARY = "libm.so.6" if LINUX else "/usr/lib/libSystem.B.dylib"
PROGRAM_SUFFIX = ""
#: The environment variables without which a program may not start.
ESSENTIAL_VARIABLES: dict[str, str] = {}
#: The signal, besides Ctrl-C's, that asks a command to stop.
STOP_SIGNAL = signal.SIGTERM
#: The step in which CPU time advances, where it is coarse enough to matter.
CPU_TICK_S = 0.0
#: How long to try again when a file cannot be renamed or deleted, because another program may have it open.
BUSY_FILE_S = 0.0

_AT_FDCWD = -100
#: Linux's RENAME_EXCHANGE and macOS's RENAME_SWAP.
_EXCHANGE = 2


class ProcessTree:
    """A Python process and all that it starts. They are killed if this process dies. One thread at a time may call."""

    def __init__(
        self, arguments: Sequence[str], environment: Mapping[str, str], output: int, shared: Sequence[int]
    ) -> None:
        """After `arguments` comes a word for each `shared` descriptor, which the child gives to `inherited`."""
        import subprocess

        #: Its own CPU time and that of the children that it waited for, once it has ended.
        self.cpu_s = 0.0
        with ExitStack() as stack, ExitStack() as handed_over:
            watched, held = os.pipe()
            stack.callback(os.close, held)
            handed_over.callback(os.close, watched)
            self._process = subprocess.Popen(
                [sys.executable, *arguments, *map(str, shared)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[*shared, watched],
                env=environment,
                start_new_session=True,
            )
            self.pid = self._process.pid
            stack.callback(self._kill)
            _kill_group_on_close(watched, self.pid, stack)
            self._cleanup = stack.pop_all()

    @property
    def status(self) -> int | None:
        """None while it runs."""
        if self._process.returncode is None and self._reap(os.WNOHANG):
            self.kill()  # Later, the group's id might be another's.
        return self._process.returncode

    def show_stack(self) -> bool:
        """Have it print where it is and end, if this system can."""
        if self.status is None:
            os.kill(self.pid, signal.SIGUSR1)
        return True

    def kill(self) -> None:
        self._cleanup.close()

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses if all of the group have ended.
            os.killpg(self.pid, signal.SIGKILL)
        if self._process.returncode is None:
            self._reap(0)

    def _reap(self, options: int) -> bool:
        try:
            pid, status, usage = os.wait4(self.pid, options)
        except ChildProcessError:  # The program that calls us ignores SIGCHLD, so no status was kept.
            self._process.returncode = 0
            return True
        if pid:
            self._process.returncode = os.waitstatus_to_exitcode(status)
            self.cpu_s = usage.ru_utime + usage.ru_stime
        return bool(pid)


def _kill_group_on_close(pipe: int, group: int, stack: ExitStack) -> None:
    """Kill a process group once the pipe's other end closes, as it does when its owner dies.

    A watching thread in the child would need the GIL, and PR_SET_PDEATHSIG follows a thread and spares grandchildren.
    """
    import subprocess

    if LINUX:
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
    else:
        command = ["/bin/sh", "-c", f"read line; kill -s KILL -- -{group}"]
        quiet = subprocess.DEVNULL
        watcher = subprocess.Popen(command, stdin=pipe, stdout=quiet, stderr=quiet, start_new_session=True)
        stack.callback(watcher.wait)
        stack.callback(watcher.kill)


def inherited(word: str) -> int:
    """In a child, one of the descriptors that `ProcessTree` shared."""
    return int(word)


def crash_quietly() -> None:
    """If this process crashes, it leaves no core file and opens no dialog."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def report_crashes() -> None:
    """Have this process print its stack when it crashes or gets `show_stack`."""
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, chain=True)


def cause_of_crash(status: int) -> str | None:
    """What killed a process with this status, or None if it exited."""
    if status >= 0:
        return None
    return {number.value: number.name for number in signal.Signals}.get(-status, f"signal {-status}")


def grow_main_stack(size: int) -> bool:
    """Let the main thread's stack grow to this size, and say whether it can. Linux leaves room for 128 MiB."""
    if LINUX:
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_STACK, (size, resource.getrlimit(resource.RLIMIT_STACK)[1]))
            return True
    return False


def machine_name() -> str:
    return os.uname().nodename


def description() -> str:
    system = os.uname()
    return f"{system.sysname} {system.release} {system.machine}"


def cpu_model() -> str:
    import re
    import subprocess

    try:
        if not LINUX:
            return subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
        with open("/proc/cpuinfo", encoding="ascii", errors="replace") as file:
            text = file.read(4096)
    except (OSError, subprocess.CalledProcessError):
        text = ""
    # On Arm, Linux gives the maker's and the part's numbers but no name.
    fields = dict(re.findall(r"^(model name|CPU implementer|CPU part)\s*: (.*)$", text, re.MULTILINE))
    return fields.get("model name") or " ".join([os.uname().machine, *fields.values()])


def cores() -> int:
    return len(os.sched_getaffinity(0)) if LINUX else os.cpu_count() or 1


def children_cpu_seconds() -> float:
    """The CPU time of the child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def memory_bytes(pid: int) -> int:
    """A process's resident memory, or 0 once it has ended."""
    if LINUX:
        return _status_bytes(pid, b"VmRSS:")
    import psutil

    try:
        return int(psutil.Process(pid).memory_info().rss)
    except psutil.Error:
        return 0


def peak_memory_bytes() -> int:
    # On Linux, `getrusage` would report the parent's peak too. On macOS, it counts in bytes.
    return _status_bytes(os.getpid(), b"VmHWM:") if LINUX else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _status_bytes(pid: int, field: bytes) -> int:
    try:
        with open(f"/proc/{pid}/status", "rb", buffering=0) as file:
            _, found, rest = file.read(4096).partition(field)
    except OSError:
        return 0
    return int(rest.split(maxsplit=1)[0]) * 1024 if found else 0


@contextmanager
def memory_allowance(size: int) -> Iterator[None]:
    """Make allocations past this many more bytes raise MemoryError. Older versions of macOS ignore the limit."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    if LINUX:
        limit = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize() + size
    else:
        import psutil

        limit = psutil.Process().memory_info().vms + size
    if before[0] == resource.RLIM_INFINITY or limit < before[0]:
        with suppress(ValueError):  # macOS refuses a limit below its own count of what is mapped.
            resource.setrlimit(resource.RLIMIT_AS, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


@contextmanager
def cpu_alarm(seconds: float, handler: Callable[..., None]) -> Iterator[None]:
    """Run a signal handler in the main thread once the block has used this much CPU time, or never for 0."""
    before = signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def exchange(first: Path, second: Path) -> bool:
    """Swap two names in one step, if the C library and the file system can."""
    import ctypes

    rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2" if LINUX else "renamex_np", None)
    if rename is None:
        return False
    start = [_AT_FDCWD] if LINUX else []
    if rename(*start, os.fsencode(first), *start, os.fsencode(second), _EXCHANGE) == 0:
        return True
    number = ctypes.get_errno()
    if number in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM):
        return False
    raise OSError(number, os.strerror(number), str(second))


def link(path: Path, original: Path) -> None:
    """Make a file or folder readable under a second path."""
    path.symlink_to(original)


def split_command(text: str) -> list[str]:
    """The words of a command line. Raises ValueError for an unclosed quote."""
    import shlex

    return shlex.split(text)


def quote(word: str) -> str:
    """A word as the user would type it in a shell."""
    import shlex

    return shlex.quote(word)

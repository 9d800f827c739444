"""Processes, limits and renaming on Windows. `posix.py` documents each name."""

from __future__ import annotations

import sys

assert sys.platform == "win32"

import _thread
import _winapi
import ctypes
import faulthandler
import functools
import msvcrt
import os
import signal
import threading
import time
import winreg
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ctypes import c_int64, c_size_t
from ctypes.wintypes import DWORD, HANDLE
from pathlib import Path
from typing import Any

CAN_FORK = False
MATH_LIBRARY = "ucrtbase.dll"
PROGRAM_SUFFIX = ".exe"
ESSENTIAL_VARIABLES = {name: os.environ[name] for name in ("SYSTEMROOT", "TEMP", "TMP") if name in os.environ}
STOP_SIGNAL = signal.SIGBREAK
CPU_TICK_S = 1 / 64
BUSY_FILE_S = 3.0

_EXTENDED_LIMIT_INFORMATION = 9
_LIMIT_PROCESS_MEMORY, _LIMIT_KILL_ON_JOB_CLOSE = 0x100, 0x2000
_NO_ERROR_DIALOGS = msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX
_CRASHES = {
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC0000094: "an integer division by zero",
    0xC00000FD: "a stack overflow",
    0xC0000374: "a corrupted heap",
    0xC0000409: "an abort",
}

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateJobObjectW.restype = HANDLE
#: The CPU time of each `ProcessTree` that has ended. Windows keeps no such sum.
_children_cpu_s: list[float] = []


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("time_limits", c_int64 * 2),
        ("flags", DWORD),
        ("working_set_sizes", c_size_t * 2),
        ("active_processes", DWORD),
        ("affinity", c_size_t),
        ("classes", DWORD * 2),
        ("io_counters", c_int64 * 6),
        ("process_memory", c_size_t),
        ("other_memory", c_size_t * 3),
    )


def _checked(result: Any) -> Any:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def _new_job() -> HANDLE:
    """A job object: Windows' group of processes, which their children join too."""
    return HANDLE(_checked(_kernel32.CreateJobObjectW(None, None)))


def _limit(job: HANDLE, **fields: int) -> None:
    limits = _JobLimits(**fields)
    _checked(
        _kernel32.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits))
    )


class ProcessTree:
    def __init__(
        self, arguments: Sequence[str], environment: Mapping[str, str], output: int, shared: Sequence[int]
    ) -> None:
        import subprocess

        self.cpu_s = 0.0
        handles = [msvcrt.get_osfhandle(descriptor) for descriptor in shared]
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        # A virtual environment's python.exe only starts the real one, whose memory is what we must watch.
        python = getattr(sys, "_base_executable", sys.executable)
        launcher = {} if python == sys.executable else {"__PYVENV_LAUNCHER__": sys.executable}
        with ExitStack() as stack:
            self._job = _new_job()
            stack.callback(_kernel32.CloseHandle, self._job)
            _limit(self._job, flags=_LIMIT_KILL_ON_JOB_CLOSE)
            self._process = subprocess.Popen(
                [python, *arguments, *map(str, handles)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**environment, **launcher},
                startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
                # With a hidden console of its own, it does not get the user's Ctrl-C.
                creationflags=subprocess.CREATE_NO_WINDOW,
            )
            self.pid = self._process.pid
            self._handle = HANDLE(vars(self._process)["_handle"])
            stack.callback(self._kill)
            _checked(_kernel32.AssignProcessToJobObject(self._job, self._handle))
            self._cleanup = stack.pop_all()

    @property
    def status(self) -> int | None:
        if self._process.poll() is not None:
            self.kill()
        return self._process.returncode

    def show_stack(self) -> bool:
        return False

    def kill(self) -> None:
        self._cleanup.close()

    def _kill(self) -> None:
        _kernel32.TerminateJobObject(self._job, 1)
        self._process.kill()  # It may have failed to join the job.
        self._process.wait()
        created, ended, in_kernel, in_user = times = [c_int64() for _ in range(4)]  # noqa: RUF059
        _kernel32.GetProcessTimes(self._handle, *map(ctypes.byref, times))
        self.cpu_s = (in_kernel.value + in_user.value) / 1e7
        _children_cpu_s.append(self.cpu_s)


def inherited(word: str) -> int:
    return msvcrt.open_osfhandle(int(word), 0)


def crash_quietly() -> None:
    msvcrt.SetErrorMode(_NO_ERROR_DIALOGS)


def report_crashes() -> None:
    faulthandler.enable()


def cause_of_crash(status: int) -> str | None:
    return _CRASHES.get(status, f"exception {status:#x}") if status >> 28 == 0xC else None


def grow_main_stack(size: int) -> bool:
    return False


def machine_name() -> str:
    return os.environ.get("COMPUTERNAME", "localhost")


def description() -> str:
    version = sys.getwindowsversion()
    return f"Windows {version.major}.{version.minor}.{version.build} {os.environ.get('PROCESSOR_ARCHITECTURE', '')}"


def cpu_model() -> str:
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"HARDWARE\DESCRIPTION\System\CentralProcessor\0") as key:
            return str(winreg.QueryValueEx(key, "ProcessorNameString")[0]).strip()
    except OSError:
        return os.environ.get("PROCESSOR_IDENTIFIER", "")


def cores() -> int:
    return os.cpu_count() or 1


def children_cpu_seconds() -> float:
    return sum(_children_cpu_s)


def memory_bytes(pid: int) -> int:
    import psutil

    try:
        return int(psutil.Process(pid).memory_info().rss)
    except psutil.Error:
        return 0


def peak_memory_bytes() -> int:
    import psutil

    return int(psutil.Process().memory_info().peak_wset)


@functools.cache
def _own_job() -> HANDLE:
    """A process cannot leave a job, so one serves for every limit."""
    job = _new_job()
    _checked(_kernel32.AssignProcessToJobObject(job, HANDLE(_winapi.GetCurrentProcess())))
    return job


@contextmanager
def memory_allowance(size: int) -> Iterator[None]:
    import psutil

    _limit(_own_job(), flags=_LIMIT_PROCESS_MEMORY, process_memory=psutil.Process().memory_info().vms + size)
    try:
        yield
    finally:
        _limit(_own_job(), flags=0)


@contextmanager
def cpu_alarm(seconds: float, handler: Callable[..., None]) -> Iterator[None]:
    """Windows has no such timer, so a thread watches the clock."""
    deadline, over = time.process_time() + seconds, threading.Event()

    def watch() -> None:
        while seconds and not over.wait(max(CPU_TICK_S, deadline - time.process_time())):
            if time.process_time() >= deadline:
                _thread.interrupt_main(signal.SIGBREAK)
                return

    before = signal.signal(signal.SIGBREAK, lambda *arguments: None if over.is_set() else handler(*arguments))
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
        signal.signal(signal.SIGBREAK, before)


def exchange(first: Path, second: Path) -> bool:
    return False


def link(path: Path, original: Path) -> None:
    """A symbolic link needs a privilege. A junction does not, but joins only folders, and only on local NTFS disks."""
    import shutil

    if original.is_dir() and not original.drive.startswith("\\\\"):
        with suppress(OSError):
            return _winapi.CreateJunction(str(original), str(path))
    with suppress(OSError):  # What we cannot read, no workload can.
        if original.is_file():
            shutil.copyfile(original, path)
        elif not (original.name.startswith(".") or (original / "pyvenv.cfg").exists()):  # These are large.
            shutil.copytree(original, path, dirs_exist_ok=True)


def split_command(text: str) -> list[str]:
    """Quotes work as on Linux, so that one config serves both, but a backslash is part of a path."""
    import shlex

    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    return list(words)


def quote(word: str) -> str:
    import subprocess

    return subprocess.list2cmdline([word])

"""A process's memory, CPU time and last output, read from `/proc` and its log file."""

from __future__ import annotations

import os

_TAIL_BYTES = 8000

#: Stages make many objects and few cycles.
GC_THRESHOLDS = 50_000, 10, 10


def worker_name(pid: int) -> str:
    return f"{os.uname().nodename}:{pid}"


def memory_bytes(pid: int, field: str) -> int:
    """`VmRSS` or its peak, `VmHWM`; 0 once the process has ended. `getrusage` would report the parent's peak too."""
    try:
        with open(f"/proc/{pid}/status", "rb", buffering=0) as file:
            _, found, rest = file.read(4096).partition(field.encode() + b":")
    except OSError:
        return 0
    return int(rest.split(maxsplit=1)[0]) * 1024 if found else 0


def cpu_seconds(pid: int) -> float:
    """The CPU time of a process that has not been reaped, and of the children that it has waited for."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return 0.0
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def output_tail(descriptor: int) -> str:
    """The end of the file that takes a process's stdout and stderr."""
    start = max(0, os.fstat(descriptor).st_size - _TAIL_BYTES)
    return os.pread(descriptor, _TAIL_BYTES, start).decode(errors="replace").strip()

"""Time each kernel beside CuPy and the device's own copy. Every time is that of a call and the wait for its end."""

import importlib
import importlib.util
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .cases import Subject, assert_close
from .memory import Array, Gpu

_REPEATS = 10
#: The share of the copy's bandwidth that a kernel should reach if memory is what limits it.
_GOAL = 0.8
_ROW = "{:<46.46} {:>10} {:>10} {:>8} {:>8} {:>10} {:>11}"


def _seconds(function: Callable[[], object]) -> float:
    """The least of several, after one that compiles and loads."""
    times = []
    for _ in range(1 + _REPEATS):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def _moved(arguments: Sequence[object], move: Callable[[np.ndarray], Any]) -> list[Any]:
    return [move(each) if isinstance(each, np.ndarray) else each for each in arguments]


def _rival_seconds(gpu: Gpu, subject: Subject, host: list[Any], ours: list[Any], result: object) -> float:
    """`ours` are the arguments after one call, which CuPy's must match."""
    cupy = importlib.import_module("cupy")
    theirs, tolerance = _moved(host, cupy.array), max(subject.tolerance, 100 * float(np.finfo(subject.real).eps))
    answer = subject.case.rival(cupy, *theirs)
    if subject.case.stable:
        assert_close(answer, result, tolerance, f"CuPy's result for {subject}", typed=False)
        for position, (array, own) in enumerate(zip(theirs, ours, strict=True)):
            if isinstance(own, Array):
                assert_close(cupy.asnumpy(array), own.get(), tolerance, f"CuPy's argument {position} for {subject}")
    return _seconds(lambda: (subject.case.rival(cupy, *theirs), gpu.wait()))


def _row(gpu: Gpu, subject: Subject, size: int, bandwidth: float, has_cupy: bool) -> tuple[str, list[str]]:
    """Its line of the table, and the goals that it misses."""
    tiny = _moved(subject.arguments(1), lambda array: Array(gpu, array))
    latency = _seconds(lambda: subject.kernel(*tiny))
    ours = _moved(host := subject.arguments(size), lambda array: Array(gpu, array))
    result = subject.kernel(*ours)
    rival = _rival_seconds(gpu, subject, host, ours, result) if has_cupy else None
    seconds = _seconds(lambda: subject.kernel(*ours))
    rate = subject.case.traffic(*host) / seconds if subject.case.traffic else None
    misses = [f"{subject} reaches {rate / bandwidth:.0%} of the copy"] if rate and rate < _GOAL * bandwidth else []
    misses += [f"{subject} is slower than CuPy"] if rival and rival < seconds else []
    memory = (f"{rate / 1e9:.1f}", f"{rate / bandwidth:.0%}") if rate else "--"
    beside = (f"{rival * 1e3:.3f}", f"{rival / seconds:.2f}") if rival else "--"
    return _ROW.format(str(subject), f"{latency * 1e6:.0f}", f"{seconds * 1e3:.3f}", *memory, *beside), misses


def _copy_bandwidth(gpu: Gpu, size: int) -> float:
    """Bytes read and written in a second."""
    source, to = (Array(gpu, np.ones(size)) for _ in range(2))
    return 2 * source.nbytes / _seconds(lambda: gpu.copy(to, source))


def time_all(gpu: Gpu, subjects: Sequence[Subject], size: int) -> int:
    bandwidth, has_cupy = _copy_bandwidth(gpu, size), bool(importlib.util.find_spec("cupy"))
    print(f"{size:,} elements; a copy on the device moves {bandwidth / 1e9:.1f} GB/s")
    if not has_cupy:
        print("cupy is not installed, so its columns are empty")
    print(_ROW.format("kernel", "tiny, us", "ms", "GB/s", "of copy", "CuPy, ms", "CuPy / ours"), flush=True)
    missed = []
    for subject in {str(subject): subject for subject in subjects}.values():  # Several configs share kernels.
        line, misses = _row(gpu, subject, size, bandwidth, has_cupy)
        print(line, flush=True)
        missed += misses
    print("\n".join(f"goal missed: {miss}" for miss in missed) or "every goal that was measured is met")
    return 0

"""Take repeated timings in turn, so that a busy spell on the machine slows every contender alike."""

from __future__ import annotations

import copy
import math
import os
import pickle
import statistics
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


def run_times(
    contenders: Mapping[str, Callable[..., Any]],
    arguments: tuple[Any, ...],
    repeats: int,
    placing: Mapping[str, Callable[[tuple[Any, ...]], tuple[Any, ...]]] | None = None,
) -> dict[str, list[float]]:
    """CPU seconds for each call. Kernels write to their arguments, so each call gets a new copy.

    `placing` has, for a contender with arrays of its own, the function that makes those from the copy.
    """
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    names = list(contenders)
    for repeat in range(repeats):
        first = repeat % len(names)
        for name in names[first:] + names[:first]:
            fresh = copy.deepcopy(arguments)
            if placing and name in placing:
                fresh = placing[name](fresh)
            start = time.process_time()
            contenders[name](*fresh)
            samples[name].append(time.process_time() - start)
    return samples


def in_fork(work: Callable[[], T]) -> T:
    """Do the work in a copy of this process, so that what it caches does not speed up the next repeat."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            with os.fdopen(writer, "wb") as pipe:
                pickle.dump(work(), pipe)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)
    try:
        with os.fdopen(reader, "rb") as pipe:
            return pickle.load(pipe)
    finally:
        os.waitpid(child, 0)


def spell(samples: Sequence[float] | None) -> str:
    """The median in milliseconds, with half the interquartile range as a share of it."""
    if not samples:
        return "-"
    median = statistics.median(samples)
    text = f"{1000 * median:.{max(0, 2 - math.floor(math.log10(1000 * median)))}f}"
    if len(samples) == 1:
        return text
    low, _, high = statistics.quantiles(samples, method="inclusive")
    return f"{text} ±{(high - low) / 2 / median:.0%}"


def ratio(theirs: Sequence[float] | None, ours: Sequence[float] | None) -> float | None:
    """How many times less time ours took."""
    return statistics.median(theirs) / statistics.median(ours) if theirs and ours else None


def mean_ratio(ratios: Iterable[float | None]) -> str:
    known = [value for value in ratios if value is not None]
    return f"{statistics.geometric_mean(known):.2f} over {len(known)} kernels" if known else "not measured"

"""How the cost of analysis grows with the size of a record."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks.harness.samples import in_fork, spell
from kernelyard.tasks.analyze import analyze
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.layouts import records_type
from kernelyard.tasks.model.record_types import element_of
from kernelyard.tasks.parse import parse
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.rewrite import rewrite

REPEATS = 15
GROUP = GROUPS["numpy"]


def kernel(records):
    """Copying a record needs its whole layout tree."""
    total = 0.0
    for i in range(1, len(records)):
        total += records[i]["f0"]
        records[i - 1] = records[i]
    return total


def with_fields(count: int) -> np.dtype[Any]:
    """Neighbours differ in type, so that no two fields are one run."""
    return np.dtype([(f"f{k}", ("f8", "i4", "f4")[k % 3]) for k in range(count)])


def with_sub_array(length: int) -> np.dtype[Any]:
    return np.dtype([("f0", "f8"), ("cells", [("n", "i4"), ("x", "f4")], (length,))])


def analysis_time() -> Callable[[np.dtype[Any]], float]:
    """From the dtype to typed IR, in a process that has not seen that dtype."""
    function = Describer().describe(kernel)
    units = {function.key: rewrite(parse(function), GROUP)}

    def measure(dtype: np.dtype[Any]) -> float:
        start = time.process_time()
        analyze(units, function.key, (records_type(element_of(dtype), 1),), GROUP)
        return time.process_time() - start

    def warm(dtype: np.dtype[Any]) -> float:
        measure(with_fields(5))  # A forked process first pays to copy the pages that it writes.
        return measure(dtype)

    measure(with_fields(4))
    return lambda dtype: in_fork(lambda: warm(dtype))


def main() -> None:
    measure = analysis_time()
    table = Table("from", "to", "CPU ms", "CPU ms", "growth", "goal")
    pairs = [
        ("1,000 fields", "10,000 fields", with_fields(1000), with_fields(10_000), "at most 12"),
        ("a sub-array of 2 records", "one of 10,000,000", with_sub_array(2), with_sub_array(10**7), "1"),
    ]
    for first, second, small, large, goal in pairs:
        before, after = zip(*((measure(small), measure(large)) for _ in range(REPEATS)), strict=True)
        growth = statistics.median(after) / statistics.median(before)
        table.add_row(first, second, spell(before), spell(after), f"{growth:.1f}", goal)
    Console(width=120).print(table)

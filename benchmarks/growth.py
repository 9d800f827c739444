"""How the time to compile grows with a kernel's lists, nesting, constants and rank."""

from __future__ import annotations

import runpy
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks.harness.samples import in_fork, spell
from kernelyard.tasks.model.groups import GROUPS, Group
from kernelyard.tasks.model.targets import host_target
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.signatures import parse_signature
from kernelyard.tasks.stages import analyze, codegen, optimize, parse, rewrite

REPEATS = 3

#: A module with a function `kernel`, and its signature.
Source = tuple[str, str]


def _kernel(*lines: str) -> str:
    return "import numpy as np\ndef kernel(a):\n" + "".join(f"    {line}\n" for line in lines)


def lists(count: int) -> Source:
    lines = (f"items{k} = [0.0]; items{k}.append(a[{k}]); total += items{k}[-1]" for k in range(count))
    return _kernel("total = 0.0", *lines, "return total"), "(float64[:],)"


def nested_sums(depth: int) -> Source:
    """Each total starts as the int 0 and becomes a row."""
    heads = [f"{'    ' * k}{line}" for k in range(depth) for line in (f"s{k} = 0", "for row in a:")]
    tails = [f"{'    ' * (k + 1)}s{k} += {f's{k + 1}' if k + 1 < depth else 'row'}" for k in reversed(range(depth))]
    return _kernel(*heads, *tails, "return s0"), "(float64[:, ::1],)"


def constant_pairs(count: int) -> Source:
    body = "total = 0.0", "for k, weight in PAIRS:", "    total += weight * a[k]", "return total"
    return f"PAIRS = [(k % 7, k / 3) for k in range({count})]\n{_kernel(*body)}", "(float64[:],)"


def scalar_pairs(count: int) -> Source:
    """The same without an array."""
    return constant_pairs(count)[0].replace("a[k]", "(a + k)"), "(float,)"


def rank(ndim: int) -> Source:
    return _kernel("b = 2 * a + 1", "return b, b.sum(), a.sum(axis=0)"), f"(float64[{', '.join(':' * ndim)}],)"


#: Each kind of kernel, from its usual size up. Python nests at most 20 loops, and NumPy has at most 64 axes.
KINDS: dict[Callable[[int], Source], tuple[int, ...]] = {
    lists: (20, 200, 2000),
    nested_sums: (2, 20),
    constant_pairs: (30, 300, 3000),
    scalar_pairs: (30, 300, 3000),
    rank: (3, 32, 64),
}
#: The kinds that are not compiled in group `numpy`.
GROUP_OF = {scalar_pairs: GROUPS["scalar"]}


def _seconds(source: Source, group: Group) -> float:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "growing.py")).write_text(source[0])
        describer = Describer()
        entry = describer.describe(runpy.run_path(str(path))["kernel"])
    start = time.process_time()
    units = {key: rewrite(parse(function), group) for key, function in describer.functions.items()}
    codegen(optimize(analyze(units, entry.key, parse_signature(source[1]), group), group), host_target(), "kernel")
    return time.process_time() - start


def main() -> None:
    _seconds(rank(1), GROUPS["numpy"])  # So that LLVM and the lowerings are loaded.
    table = Table("kind", title="CPU to compile, from parse to machine code", box=None)
    for heading in "size", "ms", "ms / size, beside the row above":
        table.add_column(heading, justify="right")
    for make, sizes in KINDS.items():
        before, group = None, GROUP_OF.get(make, GROUPS["numpy"])
        for size in sizes:
            samples = [in_fork(partial(_seconds, make(size), group)) for _ in range(REPEATS)]
            each = statistics.median(samples) / size
            table.add_row(make.__name__, str(size), spell(samples), f"{each / before:.2f}" if before else "")
            before = each
    Console().print(table)

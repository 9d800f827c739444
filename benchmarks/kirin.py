"""The interpreter and the front end beside Kirin's, and what the caches of traits and dispatch tables are worth."""

import os
import statistics
import time
import timeit
from functools import cache, partial
from importlib.metadata import version

from benchmarks.harness.samples import in_fork, ratio, run_times, spell
from kernelyard.tasks.dialects import arith
from kernelyard.tasks.extend import Dialect, Trait, interpret
from kernelyard.tasks.interpret import STAGES
from kernelyard.tasks.interpret.programs import runnable
from kernelyard.tasks.ir import effects, operations
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.targets import host_target
from kernelyard.tasks.model.types import INT
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.stages import analyze, codegen, optimize, parse, rewrite

CALLS = 20_000
WIDTH, LAYERS, DEEP = 8, 7, 70
REPEATS = 5
GROUP = GROUPS["numpy"]


def main() -> None:
    os.environ["KIRIN_COMPILE_CACHE_DIR"] = "FALSE"  # Or it merges identical methods.
    from kirin.prelude import basic

    print(f"CPU milliseconds, beside kirin-toolchain {version('kirin-toolchain')}")
    _calls(basic)
    _call_graph(basic)
    _caches()


def three_operations(x: int, y: int) -> int:
    return x * y + x - y


def _calls(basic) -> None:
    def repeated(function):
        assert function(7, 3) == three_operations(7, 3)
        return lambda: [function(k, 3) for k in range(CALLS)]

    large = Dialect("large")
    for _ in range(1000):
        large.operation(Trait.PURE)(three_operations)
    contenders = {stage: interpret(three_operations, stage=stage) for stage in STAGES}
    contenders["lowered, with 1,000 more operations in the group"] = interpret(three_operations, dialects=[large])
    contenders["Kirin"] = basic(three_operations)
    times = run_times({name: repeated(function) for name, function in contenders.items()}, (), REPEATS)
    theirs = times.pop("Kirin")
    print(
        f"\n{CALLS:,} interpreted calls of a three-operation kernel (goal: 10 times faster)\n  Kirin: {spell(theirs)}"
    )
    for name, ours in times.items():
        print(f"  {name}: {spell(ours)}, {ratio(theirs, ours):.1f} times faster")


def graph(layers, decorate=lambda function: function):
    """A root, over layers in which each function calls three of the layer below, over leaves. No two are alike."""

    def leaf(k):
        def function(x: int) -> int:
            return x + k * 2

        return decorate(function)

    def node(a, b, c, k):
        def function(x: int) -> int:
            return a(x) + b(x) - c(x) + k

        return decorate(function)

    @cache
    def at(layer, column):
        below = (at(layer - 1, (column + step) % WIDTH) for step in range(3))
        return node(*below, layer * WIDTH + column) if layer else leaf(column)

    return at(layers + 1, 0)


def _analyzed(root):
    describer = Describer()
    key = describer.describe(root).key
    units = {name: rewrite(parse(function), GROUP) for name, function in describer.functions.items()}
    return analyze(units, key, (INT,), GROUP), len(units)


def _compile(root):
    codegen(optimize(_analyzed(root)[0], GROUP), host_target(), "ky_root")


def _cold(work):
    """The CPU seconds that it takes, with nothing left over from the last time."""

    def timed():
        start = time.process_time()
        work()
        return time.process_time() - start

    return in_fork(timed)


def _call_graph(basic) -> None:
    kernel = basic(typeinfer=True, fold=True)
    # Each compiler loads what it needs on its first function.
    _compile(lambda x: three_operations(x, x))
    assert graph(0, kernel)(5) == graph(0)(5)
    contenders = {
        "Kirin": partial(graph, LAYERS, kernel),
        "front end": lambda: _analyzed(graph(LAYERS)),
        "shallow": lambda: _compile(graph(LAYERS)),
        "deep": lambda: _compile(graph(DEEP)),
    }
    times = {name: [] for name in contenders}
    for _ in range(REPEATS):
        for name, work in contenders.items():
            times[name].append(_cold(work))

    program, count = _analyzed(graph(LAYERS))
    assert runnable(program)(5) == graph(LAYERS)(5)
    theirs, ours = times["Kirin"], times["front end"]
    print(f"\nparsing, folding and typing a call graph of {count} functions (goal: 10 times faster)")
    print(f"  Kirin: {spell(theirs)}\n  kernelyard: {spell(ours)}, {ratio(theirs, ours):.1f} times faster")
    print(f"through to machine code (goal: {DEEP} layers cost at most 15 times what {LAYERS} do)")
    print(f"  {LAYERS} layers: {spell(times['shallow'])}")
    print(f"  {DEEP} layers: {spell(times['deep'])}, {ratio(times['deep'], times['shallow']):.1f} times as much")


def _nanoseconds(statement: str, number: int, **names: object) -> float:
    samples = timeit.repeat(statement, timer=time.process_time, repeat=REPEATS, number=number, globals=names)
    return 1e9 * statistics.median(samples) / number


def _caches() -> None:
    names = {"op": arith.ADD, "COMMUTATIVE": effects.Trait.COMMUTATIVE, "group": GROUP, "tables": operations.tables}
    # Registering a lowering, even for no subject, drops the tables.
    names["drop"] = partial(operations.Dialect("scratch").lowers(), len)
    with metrics.collecting() as counted:
        names["drop"]()
        assert operations.tables(GROUP) is operations.tables(GROUP)
    assert counted["tables_built"] == 1
    print("\nnanoseconds for one look-up, with its cache and without")
    for what, cached, uncached, number in (
        ("a trait", "op.commutative", "COMMUTATIVE in op.traits", 100_000),
        ("a group's dispatch tables", "tables(group)", "drop(); tables(group)", 1000),
    ):
        fast, slow = (_nanoseconds(statement, number, **names) for statement in (cached, uncached))
        print(f"  {what}: {fast:,.0f} and {slow:,.0f}, {slow / fast:,.0f} times as long")

"""An impure operation that returns a buffer, added in this module alone: no pass has heard of it."""

from dataclasses import replace

import numpy as np
import pytest

from kernelyard.tasks.analyze.in_python import intrinsic
from kernelyard.tasks.analyze.terms import flatten, type_of
from kernelyard.tasks.dialects.memory import Buffer
from kernelyard.tasks.interpret.programs import runnable
from kernelyard.tasks.ir.core import ZERO
from kernelyard.tasks.ir.effects import PURE, UNKNOWN, Effects, Trait
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.ir.text import parse_text
from kernelyard.tasks.lowerings.numpy.arrays import require_writable
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.types import BUFFER, FLOAT64, ArrayType
from kernelyard.tasks.optimize import optimize
from kernelyard.tasks.verifier import IllFormed, verify
from support.compare import agree, compiled
from support.stages import check_stages
from support.threaded import probed, unprobed

dialect = Dialect("toy_operations")
GROUP = replace(GROUPS["numpy"], dialects=(*GROUPS["numpy"].dialects, f"{__name__}:dialect"))
VECTOR = ArrayType(FLOAT64, 1, "C")


class Larger:
    """Whichever of two buffers starts with the larger number."""

    @staticmethod
    def infer(detail, first, second):
        return BUFFER

    @staticmethod
    def evaluate(kind, detail, first, second):
        x, y = (buffer.view(np.dtype(float), ()) for buffer in (first, second))
        return (first if x > y else second).retain()

    @staticmethod
    def emit(out, s):
        x, y = (out.temporary(f"load double, {out.typed(buffer)}") for buffer in s.args)
        wins = out.temporary(f"fcmp ogt double {x}, {y}")
        pairs = zip(out.operands([s["first"]]), out.operands([s["second"]]), strict=True)
        out.bind([s.result], iter([out.temporary(f"select i1 {wins}, ptr {a}, ptr {b}") for a, b in pairs]))
        out.retain(s.result)


class Take:
    """A new buffer with another's first number, which is set to zero."""

    @staticmethod
    def infer(detail, source):
        return BUFFER

    @staticmethod
    def evaluate(kind, detail, source):
        made, first = Buffer.new(FLOAT64, ()), source.view(np.dtype(float), ())
        made.view(np.dtype(float), ())[...], first[...] = first, 0
        return made

    @staticmethod
    def emit(out, s):
        data = out.call("ky_allocate", "ptr", out.context, out.slot(s.result), "i64 8", "i64 0", "i64 0", fixed=5)
        out.propagate(out.temporary(f"icmp ne ptr {data}, null"), s.site)
        out.bind([s.result], iter([data, out.temporary(f"load ptr, {out.slot(s.result)}")]))
        source = out.typed(s["source"])
        out.line(f"store double {out.temporary(f'load double, {source}')}, ptr {data}")
        out.line(f"store double 0.0, {source}")


LARGER = {
    "declared": Effects(reads="first second", aliases="first second"),
    "silent about its result": Effects(reads="first second"),
    "keeping": Effects(reads="first second", keeps="first", aliases="first second"),
    "undeclared": UNKNOWN,
}
TAKE = {"declared": Effects(reads="source", writes="source", allocates=True, raises=True), "undeclared": UNKNOWN}


@intrinsic
def larger(first, second):
    return (first if first[0] > second[0] else second)[:1]


@intrinsic
def take(source):
    made, source[0] = source[:1].copy(), 0
    return made


def declare(larger_effects="declared", take_effects="declared"):
    larger_op = dialect.define("larger", "first second", LARGER[larger_effects], Larger)
    take_op = dialect.define("take", "source", TAKE[take_effects], Take)

    def start(array):
        return flatten(array, type_of(array))[0]

    def single(like, buffer):
        return replace(like, buffer=buffer, offset=ZERO, shape=(ZERO + 1,))

    @dialect.lowers(larger)
    def _larger(first, second):
        return single(first, larger_op(start(first), start(second)))

    @dialect.lowers(take)
    def _take(source):
        require_writable(source)
        return single(source, take_op(start(source)))


def writes_through_the_result(a, b):
    before = a + 1
    larger(a, b)[0] = -5.0
    return before * 2


def outlives_its_operands(a, b):
    chosen = larger(a * 2, b * 2)
    others = np.full(len(a), 7.0), np.full(len(a), 8.0)  # These would take the memory, had it been freed.
    return chosen, others


def returns_a_small_temporary(a, b):
    return larger(np.array([a[0], 1.0]), np.array([b[0], 2.0]))


def reads_before_the_write(a, b):
    before = a + b
    taken = take(a)
    take(b)
    return before * 2, taken


def raises_while_holding(a, b):
    taken = take(a)
    return larger(taken, b)[0] + a[99]


def vectors():
    return [lambda: (np.arange(3.0, 6), np.arange(3.0)), lambda: (np.arange(3.0), np.arange(3.0, 6))]


@pytest.mark.parametrize("effects", [("declared",) * 2, ("silent about its result", "declared"), ("undeclared",) * 2])
@pytest.mark.parametrize(
    "kernel",
    [
        writes_through_the_result,
        outlives_its_operands,
        returns_a_small_temporary,
        reads_before_the_write,
        raises_while_holding,
    ],
)
def test_it_compiles_and_interprets_without_leaks(kernel, effects):
    declare(*effects)
    agree(compiled(kernel, (VECTOR, VECTOR), GROUP), kernel, *vectors())
    check_stages(kernel, *vectors(), group=GROUP, typed_only=True)


def test_a_write_beside_an_allocation_reaches_the_callers_array():
    def kernel(a):
        return take(a)

    declare()
    agree(compiled(kernel, (VECTOR,), GROUP), kernel, lambda: (np.arange(1.0, 7)[::2],))  # Through a copy, and back.


@pytest.mark.parametrize(
    ("body", "effects", "split"),
    [
        ("out[i] = larger(take(a[i:] * 2), np.full(1, 9.0))[0]", "declared", True),
        ("out[i] = take(a)[0]", "declared", False),
        ("out[i] = larger(take(a[i:] * 2), np.full(1, 9.0))[0]", "keeping", False),
        ("out[i] = larger(take(a[i:] * 2), np.full(1, 9.0))[0]", "undeclared", False),
    ],
)
def test_it_runs_on_threads_where_its_effects_allow(body, effects, split):
    declare(effects)
    kernel = probed(("a", "out"), body, bounds="len(a)", larger=larger, take=take)
    splits = []
    made = compiled(kernel, (VECTOR, VECTOR), replace(GROUP, parallel=True))
    agree(unprobed(made, splits), unprobed(kernel, []), lambda: (np.arange(1.0, 41), np.zeros(40)))
    assert splits == [split]


SHARED = """
Program((pyfloat,), pyfloat)

procedure kernel_0(x: float64) -> float64 {
  first: buffer = toy_operations.scratch()
  second: buffer = toy_operations.scratch()
  third: buffer = flow.call[scratch_1]()
  fourth: buffer = flow.call[scratch_1]()
  array.store[Access(float64)](first, 0, x)
  doubled: buffer = whole_array.generate[float64](1) { i: int64 ->
    old: float64 = whole_array.element[Access(float64)](READ, 0, 1, 1, 0)
    twice: float64 = arith.add(old, old)
    flow.yield(twice)
  }
  WRITE
  result: float64 = array.sweep[0]() {
    item: float64 = whole_array.element[Access(float64)](doubled, 0, 1, 1, 0)
    flow.yield(item)
  }
  flow.return(result)
}

procedure scratch_1() -> buffer {
  cell: buffer = toy_operations.scratch()
  flow.return(cell)
}

procedure wipe_2() {
  toy_operations.wipe()
  flow.return()
}
"""


@pytest.mark.parametrize(
    ("read", "write"),
    [
        ("first", "array.store[Access(float64)](second, 0, 0.0)"),
        ("third", "array.store[Access(float64)](fourth, 0, 0.0)"),
        ("first", "toy_operations.wipe()"),
        ("first", "flow.call[wipe_2]()"),
    ],
)
def test_an_undeclared_operation_without_operands_may_still_share_and_write(read, write):
    cell = Buffer.new(FLOAT64, (), counted=False)
    dialect.define("scratch", "", infer=lambda detail: BUFFER, evaluate=lambda kind, detail: cell)
    dialect.define("wipe", "", evaluate=lambda kind, detail: cell.memory.fill(0))
    assert runnable(optimized(SHARED.replace("READ", read).replace("WRITE", write)))(3.0) == 6.0


BLOCK = """
Program((pyint,), pyint)

procedure kernel_0(n: int64) -> int64 {
  unused: int64, last: int64 = flow.for(0, n, 0, 0) { k: int64, a: int64, b: int64 ->
    toy_operations.block() {
      enough: boolean = arith.lt(2, k)
      flow.if(enough) {
        flow.break(-1, k)
      } {
        flow.yield()
      }
      flow.yield()
    }
    flow.continue(a, b)
  }
  flow.return(last)
}
"""


def optimized(text):
    verify(typed := parse_text(text))
    verify(result := optimize(typed, GROUP))
    return result


def test_a_new_branch_may_be_left_by_a_break():
    dialect.define("block", "", PURE, traits=Trait.BRANCH)
    assert runnable(optimized(BLOCK))(9) == 3


def test_a_branch_cannot_have_effects_that_the_passes_would_miss():
    dialect.define("block", "", traits=Trait.BRANCH)
    with pytest.raises(IllFormed, match="cannot have effects of its own"):
        verify(parse_text(BLOCK))


def test_effects_must_name_operands():
    with pytest.raises(TypeError, match="name `sourse`, which is not one of its operands"):
        dialect.define("typo", "source", Effects(reads="sourse"))

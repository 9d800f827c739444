"""Make the update of an element one indivisible step, where another thread may be updating it too.

    old = load counts, k                    update counts, k { old:
    new = add old, x            becomes         yield (add old, x) }
    store counts, k, new

The old value may serve nothing but the new one, and the order of two updates may change only how floats round.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernelyard.tasks.cuda.accesses import Accesses, Touch
from kernelyard.tasks.cuda.grid import dialect
from kernelyard.tasks.cuda.reductions import depends_on_order
from kernelyard.tasks.dialects import arith, flow
from kernelyard.tasks.dialects.array import LOAD, STORE
from kernelyard.tasks.dialects.llvm_syntax import STORED, literal, suffix
from kernelyard.tasks.ir.core import ZERO, Region, Statement, Value, constant
from kernelyard.tasks.ir.effects import Effects
from kernelyard.tasks.model.types import BOOLEAN, FLOAT32, INT64, LIMITS
from kernelyard.tasks.optimize.threads.reductions import Idempotent, Reduction, Total, recognize

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

_ORDERING = 'syncscope("device") monotonic'
_INSTRUCTIONS = {
    arith.ADD: "add",
    arith.SUB: "sub",
    arith.AND: "and",
    arith.OR: "or",
    arith.XOR: "xor",
    arith.MIN: "min",
    arith.MAX: "max",
}
#: The instruction that adds float32 takes subnormal numbers for zero. With a term this large, none matters or results.
_LEAST_TERM = 2.0**-100


@dataclass(frozen=True)
class Update:
    read: Touch
    write: Touch
    #: Where both stand.
    region: Region
    #: The statements between them that depend on the old value.
    steps: Sequence[Statement]
    #: Updates of one kind may be made in any order.
    kind: Reduction

    def make_atomic(self) -> None:
        load, store = self.read.statement, self.write.statement
        change = Region(load.results, [*self.steps, Statement(flow.YIELD, [store["value"]])])
        update = Statement(UPDATE, (store["buffer"], store["offset"]), store.detail, [change], store.site)
        self.region.body[:] = [update if s is store else s for s in self.region.body if s not in (load, *self.steps)]


def find_updates(loop: Accesses) -> Iterator[Update]:
    kernel, body = loop.kernel, loop.loop.regions[0]
    touches = {touch.statement: touch for touch in loop.touches}
    for region in (body, *(region for s, _ in kernel.walk(body) for region in kernel.regions(s))):
        own = [touches[s] for s in region.body if s.op in (LOAD, STORE)]
        for position, write in enumerate(own):
            reads = [read for read in own[:position] if not read.writes] if write.writes else ()
            candidates = (_update(loop, region, read, write) for read in reads if loop.same_element(read, write))
            yield from filter(None, candidates)


def _update(loop: Accesses, region: Region, read: Touch, write: Touch) -> Update | None:
    load, store = read.statement, write.statement
    if load.detail != store.detail or store.detail.packed:
        return None
    for other in loop.touches[loop.touches.index(read) : loop.touches.index(write)]:
        # The two parts of a complex number are both read before either is written.
        is_other_part = loop.same_element(other, write) and other.statement.detail.part != store.detail.part
        if other.writes and other.arrays & write.arrays and not is_other_part:
            return None

    changing, steps = {load.result}, []
    for s in region.body[region.body.index(load) : region.body.index(store)]:
        if not changing.isdisjoint(s.args):
            steps.append(s)
            changing.update(s.results)
    used = Counter([store["value"], *(arg for s in steps for arg in s.args)])
    if store["value"] not in changing or any(used[value] != loop.kernel.uses[value] for value in changing):
        return None
    if not all(s.op.pure or s.op is flow.CHECK for s in steps):
        return None
    kind = _kind(load.result, steps, store["value"])
    return None if kind is None else Update(read, write, region, steps, kind)


def _kind(old: Value, steps: Sequence[Statement], new: Value) -> Reduction | None:
    """What the steps would be as the body of a loop, apart from their checks and their changes of precision."""
    needed, body = {new}, list[Statement]()
    for s in reversed(steps):
        if not needed.isdisjoint(s.results):
            needed.update(s.args)
            body.insert(0, s)
    resized: dict[Value, Value] = {}
    for s in body:
        if s.op is arith.CONVERT and BOOLEAN not in (s["x"].type, s.result.type):
            if arith.is_float(s["x"].type) != arith.is_float(s.result.type):
                return None
            resized[s.result] = resized.get(s["x"], s["x"])
    kept = [s for s in (*body, Statement(flow.CONTINUE, [new])) if resized.keys().isdisjoint(s.results)]
    kept = [Statement(s.op, [resized.get(x, x) for x in s.args], s.detail, (), None, s.results) for s in kept]
    loop = Statement(flow.FOR, (ZERO, ZERO, old), None, [Region([Value(INT64), old], kept)], None, [new])
    (kind,) = recognize(loop) or (None,)
    # The greater of two integers need not be the greater once it is cut down to fit.
    wraps = resized and isinstance(kind, Idempotent) and kind.op in (arith.MIN, arith.MAX)
    if kind is None or depends_on_order(kind) or (wraps and all(s.op.pure for s in steps)):
        return None
    return Total(kind.op) if isinstance(kind, Total) else kind


class _Update:
    """Replaces an element with what its region yields for it. The region may run several times."""

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        dtype, kind, (old,) = s.detail.dtype, s.detail.type, s.regions[0].params
        part = f", i64 {s.detail.part}" if dtype.kind == "c" else ""
        address = out.temporary(f"getelementptr {STORED[dtype]}, ptr {out[s['buffer']]}, i64 {out[s['offset']]}{part}")
        step, *others = s.regions[0].body
        simple = len(others) == 1 and step.op in _INSTRUCTIONS and kind is not BOOLEAN
        if not simple or (kind not in LIMITS and step.op not in (arith.ADD, arith.SUB)):
            return _retry(out, s, address)

        name, term = _INSTRUCTIONS[step.op], out[step["y" if step["x"] is old else "x"]]
        if kind not in LIMITS:
            name, term = "fadd", term if step.op is arith.ADD else out.temporary(f"fneg {STORED[kind]} {term}")
        elif kind.kind == "u" and step.op in (arith.MIN, arith.MAX):
            name = f"u{name}"
        end = out.join()
        if kind is FLOAT32:
            size = out.call(f"llvm.fabs.{suffix(kind)}", "float", f"float {term}")
            with out.unless(out.temporary(f"fcmp uge float {size}, {literal(constant(kind, _LEAST_TERM))}")):
                _retry(out, s, address)
                out.jump(end, ())
        # LLVM writes a loop like `_retry`'s where the GPU has no such instruction: for narrow integers, for example.
        out.temporary(f"atomicrmw {name} ptr {address}, {STORED[kind]} {term} {_ORDERING}")
        out.jump(end, ())
        out.arrive(end, ())


def _retry(out: Emitter, s: Statement, address: str) -> None:
    """Compute the new value, and store it unless another thread has changed the old one. It compares bits, for NaNs."""
    kind, (old,) = s.detail.type, s.regions[0].params
    bits = next(each for each in LIMITS if STORED[each] == f"i{kind.bits}")
    word, first, seen, latest, new = STORED[bits], Value(bits), Value(bits), Value(bits), Value(kind)
    again, computed, end = out.join(), out.join(), out.join()
    out.define(first, f"load volatile {word}, ptr {address}")
    out.jump(again, [first])
    out.arrive(again, [seen])
    typed = out.typed(seen)
    out.define(old, f"icmp ne {typed}, 0" if kind is BOOLEAN else f"bitcast {typed} to {STORED[kind]}")
    out.region(s.regions[0], yields=computed)
    out.arrive(computed, [new])
    stored = out.temporary(f"{'zext' if kind is BOOLEAN else 'bitcast'} {out.typed(new)} to {word}")
    changed = out.join()
    out.fork(out.temporary(f"icmp eq {typed}, {stored}"), (end, ()), (changed, ()))
    out.arrive(changed, ())
    swap = out.temporary(f"cmpxchg ptr {address}, {typed}, {word} {stored} {_ORDERING} monotonic")
    out.define(latest, f"extractvalue {{{word}, i1}} {swap}, 0")
    out.fork(out.temporary(f"extractvalue {{{word}, i1}} {swap}, 1"), (end, ()), (again, [latest]))
    out.arrive(end, ())


UPDATE = dialect.define("update", "buffer offset", Effects(reads="buffer", writes="buffer"), _Update)

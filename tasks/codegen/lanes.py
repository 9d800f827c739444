"""Writing a loop's iterations several at a time, as LLVM's vectors.

A lanewise operation's own `emit` rule does the work: it is given an emitter whose types and operands are vectors.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kernelyard.tasks.codegen.emitter import Emitter
from kernelyard.tasks.dialects.arith import ADD, CONVERT, MAX, MIN, MUL, QUOTIENT, XOR, is_float, is_signed, like
from kernelyard.tasks.dialects.array import LOAD, STORE, Access
from kernelyard.tasks.dialects.flow import Hints
from kernelyard.tasks.dialects.libm import INTRINSIC
from kernelyard.tasks.dialects.llvm_syntax import LLVM, STORED, literal, suffix
from kernelyard.tasks.ir.core import TRUE, Constant, Statement, Value, constant
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, FLOAT64, INT64, LIMITS, ScalarType, Type


class Run(NamedTuple):
    """The offsets that a load or store takes in turn."""

    first: Value
    stride: Value
    #: What the stride is known or has been tested to be, if that is 1 or -1.
    direction: int | None
    #: Whether the stride is 1 or 0, and both are served: a broadcast element is read from a vector of its copies.
    broadcast: bool


@dataclass(frozen=True, eq=False)
class Plan:
    #: The lanes of each loop, widest first.
    widths: Sequence[int]
    index: Value
    start: Value
    carried: Sequence[Value]
    #: The statement of the body that gives each carried value.
    folds: Sequence[Statement]
    body: Sequence[Statement]
    #: By offset.
    runs: Mapping[Value, Run]
    #: The statements that take their lanes one by one.
    scalarised: frozenset[Statement]
    #: Whether an iteration may run twice. The last vector then overlaps the one before, and leaves nothing over.
    repeatable: bool
    #: The condition of all its stores.
    mask: Value


def _emit_loops(out: Emitter, s: Statement) -> None:
    count, state = out[s["count"]], ["0", *(out[total] for total in s.rest)]
    for width in s.detail.widths:
        state = _Lanes(out, s.detail, width).loop(count, *state)
    out.bind(s.results, iter(state))


#: Runs as many of so many iterations as fill whole vectors. It gives their number, and the carried values after them.
VECTORS = Dialect("lanes").define("vectors", "count *initial", emit=_emit_loops)


def _indices(numbers: Iterable[int], kind: str = "i32") -> str:
    listed = [f"{kind} {number}" for number in numbers]
    return f"<{len(listed)} x {kind}> <{', '.join(listed)}>"


def _terms(offset: Value) -> tuple[Hashable, int]:
    """A sum as the terms that are not constants, in any order, and the total of those that are."""
    terms, total, pending = Counter[Value](), 0, [offset]
    while pending:
        if isinstance(term := pending.pop(), Constant):
            total += term.value
        elif (operands := term.operands_if(ADD)) and len(pending) + terms.total() < 8:
            pending += operands
        else:
            terms[term] += 1
    return frozenset(terms.items()), constant(INT64, total).value


class _Lanes(Emitter):
    """Writes one loop's body. What need be done only once goes to the outer emitter, and so before the loop."""

    def __init__(self, outer: Emitter, plan: Plan, width: int) -> None:
        super().__init__(outer.module)
        self.outer, self.plan, self.width = outer, plan, width
        self.step = self.fresh()
        self._addresses: dict[tuple[Value, Value, Type], str] = {}
        self._neighbours: dict[Hashable, tuple[str, int]] = {}
        self._real_parts: dict[str, str] = {}
        self._read: set[str] = set()
        #: Booleans as they were loaded, in which form they are cheaper to count.
        self._bytes: dict[Value, str] = {}

    def fresh(self) -> str:
        return self.outer.fresh()

    def llvm_type(self, kind: Type) -> str:
        return self._vector(LLVM[kind])

    def _vector(self, item: str, count: int = 1) -> str:
        return f"<{count * self.width} x {item}>"

    def __getitem__(self, value: Value) -> str:
        if value not in self.names:
            if isinstance(value, Constant):
                self.names[value] = f"splat ({LLVM[value.type]} {literal(value)})"
            elif value is self.plan.index:
                first = self._splat(self, "i64", self.temporary(f"add i64 {self.outer[self.plan.start]}, {self.step}"))
                self.define(value, f"add {_indices(range(self.width), 'i64')}, {first}")
            else:
                self.names[value] = self._splat(self.outer, LLVM[value.type], self.outer[value])
        return self.names[value]

    def _splat(self, out: Emitter, item: str, operand: str) -> str:
        kind = self._vector(item)
        single = out.temporary(f"insertelement {kind} poison, {item} {operand}, i32 0")
        return out.temporary(f"shufflevector {kind} {single}, {kind} poison, {self._vector('i32')} zeroinitializer")

    def _shuffle(self, kind: str, x: str, lanes: Iterable[int], y: str = "poison") -> str:
        return self.temporary(f"shufflevector {kind} {x}, {kind} {y}, {_indices(lanes)}")

    # The loop

    def loop(self, count: str, done: str, *totals: str) -> list[str]:
        out, plan = self.outer, self.plan
        end, counter = out.temporary(f"and i64 {count}, {-self.width}"), self.step
        if overlapping := plan.repeatable and self.width == plan.widths[-1]:
            last, counter = out.temporary(f"add i64 {count}, {-self.width}"), self.fresh()
            end = out.temporary(f"select i1 {out.temporary(f'icmp slt i64 {last}, 0')}, i64 0, i64 {count}")
            is_whole = self.temporary(f"icmp slt i64 {counter}, {last}")
            self.line(f"{self.step} = select i1 {is_whole}, i64 {counter}, i64 {last}")
        before, setup, head, finish, after = out.current, *(out.label() for _ in range(4))
        out.line(f"br i1 {out.temporary(f'icmp slt i64 {done}, {end}')}, label %{setup}, label %{after}")

        out.block(setup)
        seeds = [self._seed(fold, total) for fold, total in zip(plan.folds, totals, strict=True)]
        self.names.update({total: self.fresh() for total in plan.carried})
        for s in plan.body:
            self._emit(s)
        stepped = self.temporary(f"add nuw nsw i64 {counter}, {self.width}")
        more = self.temporary(f"icmp {'slt' if overlapping else 'ne'} i64 {stepped}, {end}")
        out.line(f"br label %{head}")

        out.block(head)
        out.line(f"{counter} = phi i64 [{done}, %{setup}], [{stepped}, %{head}]")
        for total, seed, fold in zip(plan.carried, seeds, plan.folds, strict=True):
            out.line(
                f"{self[total]} = phi {self.llvm_type(total.type)} [{seed}, %{setup}], [{self[fold.result]}, %{head}]"
            )
        out.lines += self.lines
        out.line(f"br i1 {more}, label %{head}, label %{finish}{out.back_edge(Hints())}")

        out.block(finish)
        reached = [end, *(self._total(fold, total) for fold, total in zip(plan.folds, totals, strict=True))]
        out.line(f"br label %{after}")
        out.block(after)
        kinds = ["i64", *(LLVM[total.type] for total in plan.carried)]
        return [
            out.temporary(f"phi {kind} [{old}, %{before}], [{new}, %{finish}]")
            for kind, old, new in zip(kinds, (done, *totals), reached, strict=True)
        ]

    def _emit(self, s: Statement) -> None:
        if s in self.plan.scalarised:
            self._scalarise(s)
        elif s.op is LOAD:
            self._load(s)
        elif s.op is STORE:
            self._store(s)
        elif s.op is QUOTIENT and not isinstance(s["y"], Constant):
            self._divide(s)
        elif s.op is CONVERT and s["x"] in self._bytes and s.detail in LIMITS and s.detail.bits > 8:
            ones = self.call("llvm.umin.i8", "i8", self._bytes[s["x"]], f"{self._vector('i8')} splat (i8 1)")
            self.define(s.result, f"zext {self._vector('i8')} {ones} to {self.llvm_type(s.detail)}")
        else:
            if s in self.plan.folds and s.op is not INTRINSIC and not is_float(s.result.type):
                s = Statement(s.op, s.args, results=s.results)  # One lane may overflow where the total does not.
            assert s.op.emit is not None
            s.op.emit(self, s)

    def _divide(self, s: Statement) -> None:
        """A float with eight bits to spare gives the exact quotient, once it is truncated."""
        kind = s.result.type
        assert isinstance(kind, ScalarType)
        if kind.bits == 64:
            return self.alias(s.result, self.call("ky_quotient", "i64", *s.args))
        sign, item = "s" if is_signed(kind) else "u", "double" if kind.bits == 32 else "float"
        real = self._vector(item)
        x = self.temporary(f"{sign}itofp {self.typed(s['x'])} to {real}")
        if s["y"] is self.plan.index or any(s["y"] in inner.results for inner in self.plan.body):
            y = self.temporary(f"{sign}itofp {self.typed(s['y'])} to {real}")
            quotient = self.temporary(f"fdiv {real} {x}, {y}")
        else:
            # The reciprocal is too large by enough to outweigh the roundings, but not to reach the next integer.
            out, one = self.outer, constant(FLOAT64, 1 + 2.0 ** -(kind.bits + 3))
            y = out.temporary(f"{sign}itofp {out.typed(s['y'])} to {item}")
            inverse = self._splat(out, item, out.temporary(f"fdiv {item} {literal(one)}, {y}"))
            quotient = self.temporary(f"fmul {real} {x}, {inverse}")
        self.define(s.result, f"fpto{sign}i {real} {quotient} to {self.llvm_type(kind)}")

    # Folds

    def _seed(self, fold: Statement, total: str) -> str:
        """The lanes of a carried value at the start. A float takes its first value in at the end."""
        model = fold.result
        if fold.op not in (ADD, MUL, XOR):
            return self._splat(self.outer, LLVM[model.type], total)
        neutral = self[like(model, 1 if fold.op is MUL else -0.0)]
        if is_float(model.type):
            return neutral
        return self.outer.temporary(
            f"insertelement {self.llvm_type(model.type)} {neutral}, {LLVM[model.type]} {total}, i32 0"
        )

    def _total(self, fold: Statement, first: str) -> str:
        kind, name, args, flags = fold.result.type, fold.op.name.partition(".")[2], [self.typed(fold.result)], ""
        if fold.op is INTRINSIC:
            name, flags = "f" + fold.detail.removesuffix("num"), "nsz"
        elif is_float(kind):
            name, args, flags = f"f{name}", [f"{LLVM[kind]} {first}", *args], "reassoc"
        elif fold.op is MIN or fold.op is MAX:
            name = ("s" if is_signed(kind) else "u") + name
        return self.outer.call(f"llvm.vector.reduce.{name}.v{self.width}{suffix(kind)}", LLVM[kind], *args, flags=flags)

    # Memory

    def _address(self, s: Statement) -> str:
        """Of the lowest of the elements that this iteration takes."""
        buffer, offset = s["buffer"], s["offset"]
        key = buffer, offset, s.detail.dtype
        if key not in self._addresses:
            out, run, item = self.outer, self.plan.runs[offset], STORED[s.detail.dtype]
            terms, shift = _terms(run.first)
            neighbours = buffer, terms, s.detail.dtype, run.direction
            if run.direction and neighbours in self._neighbours:  # As in a stencil. One register then serves them all.
                address, theirs = self._neighbours[neighbours]
                self._addresses[key] = self.temporary(
                    f"getelementptr {item}, ptr {address}, i64 {constant(INT64, shift - theirs).value}"
                )
                return self._addresses[key]
            first, step = out.temporary(f"getelementptr {item}, ptr {out[buffer]}, i64 {out[run.first]}"), self.step
            if run.broadcast:
                copies = out.stack(self._vector(item))
                lanes = self._splat(out, item, out.temporary(f"load {item}, ptr {first}, align 1"))
                out.line(f"store {self._vector(item)} {lanes}, ptr {copies}")
                first = out.temporary(
                    f"select i1 {out.temporary(f'icmp eq i64 {out[run.stride]}, 0')}, ptr {copies}, ptr {first}"
                )
                step = self.temporary(f"and i64 {step}, {out.temporary(f'sub i64 0, {out[run.stride]}')}")
            elif run.direction == -1:
                step = self.temporary(f"sub i64 {1 - self.width}, {step}")
            self._addresses[key] = self.temporary(f"getelementptr {item}, ptr {first}, i64 {step}")
            self._neighbours[neighbours] = self._addresses[key], shift
        return self._addresses[key]

    def _order(self, s: Statement) -> Sequence[int]:
        return range(self.width)[:: self.plan.runs[s["offset"]].direction or 1]

    def _layout(self, access: Access) -> tuple[int, str, str]:
        """The parts of an element, the type of all the elements, and what follows the address."""
        parts = 2 if access.dtype.kind == "c" else 1
        return parts, self._vector(STORED[access.type], parts), f"align {access.alignment}"

    def _load(self, s: Statement) -> None:
        (parts, kind, alignment), order = self._layout(s.detail), self._order(s)
        self._read.add(address := self._address(s))
        loaded = self.temporary(f"load {kind}, ptr {address}, {alignment}")
        if parts > 1 or order[0]:
            loaded = self._shuffle(kind, loaded, (parts * lane + s.detail.part for lane in order))
        if s.result.type is BOOLEAN:
            self._bytes[s.result] = f"{kind} {loaded}"
            loaded = self.temporary(f"icmp ne {kind} {loaded}, zeroinitializer")
        self.alias(s.result, loaded)

    def _store(self, s: Statement) -> None:
        (parts, kind, alignment), order = self._layout(s.detail), self._order(s)
        address, value = self._address(s), self[s["value"]]
        if s.detail.type is BOOLEAN:
            value = self.temporary(f"zext {self.typed(s['value'])} to {kind}")
        if parts > 1 and not s.detail.part:  # `arrays.store` follows it with the imaginary part.
            self._real_parts[address] = value
            return
        if parts > 1:
            lanes = (lane + half for lane in order for half in (0, self.width))
            value = self._shuffle(self.llvm_type(s.detail.type), self._real_parts.pop(address), lanes, value)
        elif order[0]:
            value = self._shuffle(kind, value, order)
        if self.plan.mask is not TRUE:
            mask = self._shuffle(self._vector("i1"), self[self.plan.mask], (k for k in order for _ in range(parts)))
            self._store_chosen(s.detail, address, value, mask)
            return
        # LLVM would make a masked store of a choice between old and new elements, and AMD's CPUs are slow at those.
        self.line(f"store {'volatile ' if address in self._read else ''}{kind} {value}, ptr {address}, {alignment}")

    def _store_chosen(self, access: Access, address: str, value: str, mask: str) -> None:
        parts, kind, _ = self._layout(access)
        count, item, alignment = parts * self.width, STORED[access.type], f"i32 {access.alignment}"
        bits, pointers = self._vector("i1", parts), self._vector("ptr", parts)
        name = f"v{count}{'i8' if access.type is BOOLEAN else suffix(access.type)}"
        if self.module.target.has_masks(access.type.itemsize):
            operands = f"ptr {address}", alignment, f"{bits} {mask}"
            super().call(f"llvm.masked.store.{name}.p0", "void", f"{kind} {value}", *operands)
            return
        # LLVM would branch for each lane, and often mispredict. So a lane that is left out stores to a spare slot.
        spare, steps = self.outer.stack(kind), _indices(range(count), "i64")
        real, unseen = (self.temporary(f"getelementptr {item}, ptr {first}, {steps}") for first in (address, spare))
        places = self.temporary(f"select {bits} {mask}, {pointers} {real}, {pointers} {unseen}")
        operands = f"{pointers} {places}", alignment, f"{bits} splat (i1 true)"
        super().call(f"llvm.masked.scatter.{name}.v{count}p0", "void", f"{kind} {value}", *operands)

    # What has no vector form, or one of a fixed width

    def _scalarise(self, s: Statement) -> None:
        out, plan = self.outer, self.plan
        run = plan.runs.get(s["offset"]) if s.op is LOAD or s.op is STORE else None
        single = Emitter(self.module)
        single.lines, single.fresh = self.lines, self.fresh  # type: ignore[method-assign]
        gathered = "poison"
        for lane in range(self.width):
            for position, arg in enumerate(s.args):
                if run and position == s.op.positions["offset"]:
                    steps = self.temporary(
                        f"mul i64 {self.temporary(f'add i64 {self.step}, {lane}')}, {out[run.stride]}"
                    )
                    single.define(arg, f"add i64 {out[run.first]}, {steps}")
                elif arg.type is BUFFER or not (arg is plan.index or arg in self.names) or isinstance(arg, Constant):
                    single.alias(arg, out[arg])
                else:
                    single.define(arg, f"extractelement {self.typed(arg)}, i32 {lane}")
            assert s.op.emit is not None
            s.op.emit(single, s)
            for result in s.results:
                kind = self.llvm_type(result.type)
                gathered = self.temporary(f"insertelement {kind} {gathered}, {single.typed(result)}, i32 {lane}")
        self.names.update(dict.fromkeys(s.results, gathered))

    def call(
        self, name: str, result: str, *args: Value | str, fixed: int | None = None, pure: bool = False, flags: str = ""
    ) -> str:
        """An intrinsic takes any vector. One of the runtime's functions takes a register: half of these lanes, or
        all of them, or all of them repeated to fill it."""
        if name.startswith("llvm."):
            stem, _, item = name.rpartition(".")
            return super().call(f"{stem}.v{self.width}{item}", self._vector(result), *args, flags=flags)
        lanes = self.module.target.vector_bits // (32 if result == "float" else 64)
        whole, operands = f"<{lanes} x {result}>", [self[arg] for arg in args if isinstance(arg, Value)]
        parts = []
        for first in range(0, self.width, lanes):
            taken = [(first + lane) % self.width for lane in range(lanes)]
            arguments = [f"{whole} {self._shuffle(self._vector(result), operand, taken)}" for operand in operands]
            parts.append(super().call(f"{name}_whole", whole, *arguments))
        return self._shuffle(whole, parts[0], range(self.width), *parts[1:])

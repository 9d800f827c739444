"""Writing a procedure of blocks as LLVM text. A lanewise operation's own `emit` rule serves for vectors too.

Below AVX-512, a vector of booleans is kept as integers of all ones or all zeros, as wide as the other lanes. LLVM would
pack `<n x i1>` into bytes wherever it crosses from one basic block to another.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from kernelyard.tasks.codegen.emitter import Edge, Emitter, Join, registers
from kernelyard.tasks.codegen.module import Module
from kernelyard.tasks.codegen.nests import operations
from kernelyard.tasks.codegen.nests.operations import address
from kernelyard.tasks.dialects.arith import AND, OR, OVERFLOWS, SELECT, XOR
from kernelyard.tasks.dialects.llvm_syntax import LLVM, STORED, literal, suffix
from kernelyard.tasks.ir.core import TRUE, Constant, Region, Statement, Value
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.types import BOOLEAN, Type

_LOGICAL = {AND: "and", OR: "or", XOR: "xor"}


def _numbers(numbers: Iterable[int], kind: str = "i32") -> str:
    listed = [f"{kind} {number}" for number in numbers]
    return f"<{len(listed)} x {kind}> <{', '.join(listed)}>"


class VectorEmitter(Emitter):
    def __init__(self, module: Module, width: int, lane_bits: int) -> None:
        super().__init__(module)
        self.width = width
        self.mask_item = "i1" if module.target.vector_bits >= 512 else f"i{lane_bits}"
        self.mask_type = self._vector(self.mask_item)
        self.in_register = min(width, module.target.vector_bits // lane_bits)
        self.vectors: set[Value] = set()
        #: Whether an operation's own rule is writing its vector form.
        self._widening = False
        self._joined: dict[Join, list[bool]] = {}

    def _vector(self, item: str) -> str:
        return f"<{self.width} x {item}>"

    def _kept_type(self, kind: Type) -> str:
        return self.mask_type if kind is BOOLEAN else self._vector(LLVM[kind])

    def _kept(self, value: Value) -> str:
        """As a vector, in the form that lasts."""
        if value in self.vectors:
            return self.names[value]
        is_mask, kind = value.type is BOOLEAN, self._kept_type(value.type)
        item = self.mask_item if is_mask else LLVM[value.type]
        if isinstance(value, Constant):
            return f"splat ({item} {-value.value if is_mask else literal(value)})"
        name = self.names[value]
        name = self.temporary(f"sext i1 {name} to {item}") if is_mask and item != "i1" else name
        single = self.temporary(f"insertelement {kind} poison, {item} {name}, i32 0")
        return self.temporary(f"shufflevector {kind} {single}, {kind} poison, {self._vector('i32')} zeroinitializer")

    def _lanes(self, value: Value) -> str:
        """As a vector of its own type."""
        if value.type is not BOOLEAN or self.mask_item == "i1":
            return self._kept(value)
        return self.temporary(f"icmp slt {self.mask_type} {self._kept(value)}, zeroinitializer")

    def _keep(self, value: Value, lanes: str) -> None:
        if value.type is BOOLEAN and self.mask_item != "i1":
            lanes = self.temporary(f"sext {self._vector('i1')} {lanes} to {self.mask_type}")
        self.names[value] = lanes
        self.vectors.add(value)

    def _keep_as_is(self, value: Value, instruction: str) -> None:
        self.define(value, instruction)
        self.vectors.add(value)

    def _shuffle(self, kind: str, x: str, lanes: Iterable[int], y: str = "poison") -> str:
        return self.temporary(f"shufflevector {kind} {x}, {kind} {y}, {_numbers(lanes)}")

    def __getitem__(self, value: Value) -> str:
        return self._lanes(value) if self._widening else super().__getitem__(value)

    def llvm_type(self, kind: Type) -> str:
        return self._vector(LLVM[kind]) if self._widening else LLVM[kind]

    # Control flow

    def region(self, region: Region, **destinations: Join) -> None:
        outer, self.destinations = self.destinations, self.destinations | destinations
        for s in region.body:
            if s.op in self._RULES:
                self._RULES[s.op](self, s)
            elif s.op.pure and not self.vectors.isdisjoint(s.args):
                self._lanewise(s)
            else:
                assert s.op.emit is not None
                s.op.emit(self, s)
        self.destinations = outer

    def jump(self, join: Join, values: Sequence[Value]) -> None:
        self._joined[join] = [value in self.vectors for value in values]
        super().jump(join, values)

    def fork(self, condition: str, then: Edge, otherwise: Edge, metadata: str = "") -> None:
        self._joined.update({join: [value in self.vectors for value in values] for join, values in (then, otherwise)})
        super().fork(condition, then, otherwise, metadata)

    def arrive(self, join: Join, values: Sequence[Value]) -> None:
        super().arrive(join, values)
        self.vectors.update(value for value, is_vector in zip(values, self._joined.get(join, ())) if is_vector)  # noqa: B905
        kinds = [self._kept_type(v.type) if v in self.vectors else registers([v.type])[0] for v in values]
        join.phis = [f"{self.names[value]} = phi {kind}" for value, kind in zip(values, kinds, strict=True)]

    # Arithmetic

    def _lanewise(self, s: Statement) -> None:
        masks = self.mask_type
        if s.result.type is BOOLEAN and s.op in _LOGICAL:
            return self._keep_as_is(s.result, f"{_LOGICAL[s.op]} {masks} {self._kept(s['x'])}, {self._kept(s['y'])}")
        if s.result.type is BOOLEAN and s.op is SELECT:
            condition, x, y = map(self._kept, s.args)
            differences = self.temporary(f"and {masks} {self.temporary(f'xor {masks} {x}, {y}')}, {condition}")
            return self._keep_as_is(s.result, f"xor {masks} {differences}, {y}")
        self._widening = True
        if s.op is OVERFLOWS:
            pair = f"{{{self._vector('i64')}, {self._vector('i1')}}}"
            both = super().call(f"llvm.s{s.detail}.with.overflow.v{self.width}i64", pair, *s.args)
            self.define(s.result, f"extractvalue {pair} {both}, 1")
        else:
            assert s.op.emit is not None
            s.op.emit(self, s)
        self._widening = False
        return self._keep(s.result, self.names[s.result])

    def call(
        self, name: str, result: str, *args: Value | str, fixed: int | None = None, pure: bool = False, flags: str = ""
    ) -> str:
        """An intrinsic takes any vector, and one of the runtime's functions a register at a time."""
        if not self._widening:
            return super().call(name, result, *args, fixed=fixed, pure=pure, flags=flags)
        if name.startswith("llvm."):
            stem, _, item = name.rpartition(".")
            return super().call(f"{stem}.v{self.width}{item}", self._vector(result), *args, flags=flags)
        count = self.module.target.vector_bits // (32 if result == "float" else 64)
        whole, operands, parts = f"<{count} x {result}>", [self[arg] for arg in args if isinstance(arg, Value)], []
        for first in range(0, self.width, count):
            taken = [(first + lane) % self.width for lane in range(count)]
            arguments = [f"{whole} {self._shuffle(self._vector(result), operand, taken)}" for operand in operands]
            parts.append(super().call(f"{name}_whole", whole, *arguments))
        while len(parts) > 1:
            halves = zip(parts[::2], parts[1::2], strict=True)
            parts, count = (
                [self._shuffle(f"<{count} x {result}>", x, range(2 * count), y) for x, y in halves],
                2 * count,
            )
        return self._shuffle(f"<{count} x {result}>", parts[0], range(self.width))

    # The operations of `operations.py`

    def _splat(self, s: Statement) -> None:
        self.names[s.result] = self._kept(s["x"])
        self.vectors.add(s.result)

    def _ramp(self, s: Statement) -> None:
        kind = self._vector("i64")
        steps = self.temporary(f"mul {_numbers(range(self.width), 'i64')}, {self._kept(s['stride'])}")
        self._keep_as_is(s.result, f"add {kind} {self._kept(s['first'])}, {steps}")

    def _pack(self, s: Statement) -> None:
        packed = "poison"
        for lane, value in enumerate(s.args):
            packed = self.temporary(
                f"insertelement {self._vector(LLVM[value.type])} {packed}, {self.typed(value)}, i32 {lane}"
            )
        self._keep(s.result, packed)

    def _lane(self, s: Statement) -> None:
        self.define(
            s.result,
            f"extractelement {self._vector(LLVM[s.result.type])} {self._lanes(s['x'])}, {self.typed(s['lane'])}",
        )

    def _reverse(self, s: Statement) -> None:
        self.names[s.result] = self._shuffle(
            self._kept_type(s.result.type), self._kept(s["x"]), range(self.width)[::-1]
        )
        self.vectors.add(s.result)

    def _any(self, s: Statement) -> None:
        mask, count, item = self._kept(s["mask"]), self.width, self.mask_item
        if item != "i1":
            while count > self.in_register:
                kind, count = f"<{count} x {item}>", count // 2
                low, high = (self._shuffle(kind, mask, range(first, first + count)) for first in (0, count))
                mask = self.temporary(f"or <{count} x {item}> {low}, {high}")
            mask = self.temporary(f"icmp slt <{count} x {item}> {mask}, zeroinitializer")
        self.alias(s.result, self.call(f"llvm.vector.reduce.or.v{count}i1", "i1", f"<{count} x i1> {mask}"))

    def _reduce(self, s: Statement) -> None:
        operand = f"{self._vector('i64')} {self._kept(s['x'])}"
        self.alias(s.result, self.call(f"llvm.vector.reduce.{s.detail}.v{self.width}i64", "i64", operand))

    def _masked(self, s: Statement, verb: str, result: str, before: Sequence[str], after: Sequence[str]) -> str:
        item = "i8" if s.detail.type is BOOLEAN else suffix(s.detail.type)
        operands = (
            *before,
            f"ptr {address(self, s)}",
            f"i32 {s.detail.alignment}",
            f"{self._vector('i1')} {self._lanes(s['mask'])}",
            *after,
        )
        return self.call(f"llvm.masked.{verb}.v{self.width}{item}.p0", result, *operands)

    def _read_lanes(self, s: Statement) -> None:
        kind = self._vector(STORED[s.detail.type])
        if s["mask"] is TRUE:
            lanes = self.temporary(f"load {kind}, ptr {address(self, s)}, align {s.detail.alignment}")
        else:
            lanes = self._masked(s, "load", kind, (), (f"{kind} zeroinitializer",))
        self._keep(
            s.result, self.temporary(f"icmp ne {kind} {lanes}, zeroinitializer") if s.result.type is BOOLEAN else lanes
        )

    def _write_lanes(self, s: Statement) -> None:
        kind, lanes = self._vector(STORED[s.detail.type]), self._lanes(s["value"])
        if s.detail.type is BOOLEAN:
            lanes = self.temporary(f"zext {self._vector('i1')} {lanes} to {kind}")
        if s["mask"] is TRUE:
            self.line(f"store {kind} {lanes}, ptr {address(self, s)}, align {s.detail.alignment}")
        else:
            self._masked(s, "store", "void", (f"{kind} {lanes}",), ())

    _RULES: ClassVar[dict[Operation, Callable[[VectorEmitter, Statement], None]]] = {
        operations.SPLAT: _splat,
        operations.RAMP: _ramp,
        operations.PACK: _pack,
        operations.LANE: _lane,
        operations.REVERSE: _reverse,
        operations.ANY: _any,
        operations.REDUCE: _reduce,
        operations.READ_LANES: _read_lanes,
        operations.WRITE_LANES: _write_lanes,
    }

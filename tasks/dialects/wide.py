"""Integer expressions whose intermediate values need more than 64 bits."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, TypeAlias

from kernelyard.tasks.dialects import arith
from kernelyard.tasks.ir.core import Statement, Value
from kernelyard.tasks.ir.effects import PURE, Trait
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.types import BOOLEAN, FLOAT64, INT64, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("wide", part_of=arith.dialect)

#: `("operand", position)`, `("constant", number)`, or the name of a function in `operator` and two expressions.
Expression: TypeAlias = tuple[Any, ...]

_PLAIN = {"add": "add", "sub": "sub", "mul": "mul", "and_": "and", "or_": "or", "xor": "xor", "lshift": "shl"}
_PREDICATES = {"eq": ("eq", "eq"), "lt": ("ult", "slt"), "le": ("ule", "sle")}


def _value_of(expression: Expression, numbers: tuple[int, ...]) -> Any:
    name, *parts = expression
    if name in ("operand", "constant"):
        return int(numbers[parts[0]]) if name == "operand" else parts[0]
    values = [_value_of(part, numbers) for part in parts]
    return float(values[0]) if name == "float" else getattr(operator, name)(*values)


class _Writer:
    def __init__(self, out: Emitter, s: Statement) -> None:
        self.out, self.operands = out, s.args
        _, self.bits, self.signed = s.detail
        self.kind = f"i{self.bits}"

    def binary(self, instruction: str, x: str, y: object) -> str:
        return self.out.temporary(f"{instruction} {self.kind} {x}, {y}")

    def select(self, condition: str, x: object, y: object) -> str:
        return self.out.temporary(f"select i1 {condition}, {self.kind} {x}, {self.kind} {y}")

    def negated_if(self, condition: str, x: str) -> str:
        return self.select(condition, self.binary("sub", "0", x), x)

    def write(self, expression: Expression) -> str:
        name, *parts = expression
        if name == "constant":
            return str(parts[0])
        if name == "operand":
            value = self.operands[parts[0]]
            extension = "sext" if value.type is INT64 else "zext"
            return self.out.temporary(f"{extension} {self.out.typed(value)} to {self.kind}")
        if name == "float":
            return self.to_float(self.write(parts[0]))
        x, y = map(self.write, parts)
        if name in _PLAIN:
            return self.binary(_PLAIN[name], x, y)
        if name in _PREDICATES:
            return self.binary(f"icmp {_PREDICATES[name][self.signed]}", x, y)
        return self.shift_right(x, y) if name == "rshift" else self.divide(name, x, y)

    def to_float(self, x: str) -> str:
        """LLVM's own conversion calls a routine, which a GPU does not have."""
        temporary = self.out.temporary
        negative = self.binary("icmp slt", x, 0) if self.signed else "false"
        size = self.negated_if(negative, x)
        zeros = self.out.call(
            f"llvm.ctlz.{self.kind}", self.kind, f"{self.kind} {self.binary('lshr', size, 64)}", "i1 0"
        )
        excess = self.binary("sub", str(self.bits), zeros)
        # The top 64 bits, with the lowest set if any below them is, round as the whole number would.
        top = self.binary("lshr", size, excess)
        lost = temporary(f"zext i1 {self.binary('icmp ne', self.binary('shl', top, excess), size)} to {self.kind}")
        leading = temporary(f"uitofp i64 {self.low_word(self.binary('or', top, lost))} to double")
        exponent = self.select(negative, 0x800 + 1023, 1023)  # The sign bit, and the bias.
        bits = self.low_word(self.binary("shl", self.binary("add", exponent, excess), 52))
        return temporary(f"fmul double {leading}, {temporary(f'bitcast i64 {bits} to double')}")

    def low_word(self, x: str) -> str:
        return self.out.temporary(f"trunc {self.kind} {x} to i64")

    def shift_right(self, x: str, count: str) -> str:
        all_gone = self.binary("ashr", x, self.bits - 1) if self.signed else 0
        shifted = self.binary("ashr" if self.signed else "lshr", x, count)
        return self.select(self.binary("icmp ult", count, self.bits), shifted, all_gone)

    def divide(self, name: str, x: str, y: str) -> str:
        """Python's division rounds down. We divide the magnitudes, because LLVM 22 aborts on x86 at a signed division
        of 256 bits by a power of two, and may find any divisor to be one after inlining."""
        if not self.signed:
            return self.binary("urem" if name == "mod" else "udiv", x, y)
        x_negative, y_negative = self.binary("icmp slt", x, 0), self.binary("icmp slt", y, 0)
        sizes = self.negated_if(x_negative, x), self.negated_if(y_negative, y)
        rest = self.binary("urem", *sizes)
        opposite = self.out.temporary(f"xor i1 {x_negative}, {y_negative}")
        rounded_up = self.out.temporary(f"and i1 {opposite}, {self.binary('icmp ne', rest, 0)}")
        if name == "mod":
            return self.binary("add", self.negated_if(x_negative, rest), self.select(rounded_up, y, 0))
        return self.binary("sub", self.negated_if(opposite, self.binary("udiv", *sizes)), self.select(rounded_up, 1, 0))


class _Compute:
    """The detail is an expression, the width that holds all its values, and whether any of those may be negative.

    The result is a truth for a comparison, a double for `("float", x)`, and otherwise the low 64 bits.
    """

    @staticmethod
    def infer(detail: tuple[Expression, int, bool], *operands: Value) -> Type:
        name = detail[0][0]
        return BOOLEAN if name in _PREDICATES else FLOAT64 if name == "float" else INT64

    @staticmethod
    def evaluate(kind: Type, detail: tuple[Expression, int, bool], *numbers: int) -> Any:
        value = _value_of(detail[0], numbers)
        return (value + 2**63) % 2**64 - 2**63 if kind is INT64 else value

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        writer = _Writer(out, s)
        value = writer.write(s.detail[0])
        out.alias(s.result, writer.low_word(value) if s.result.type is INT64 else value)


#: No divisor in it is zero, and no shift count is negative or overflows the width.
COMPUTE = dialect.define("compute", "*operands", PURE, _Compute, traits=Trait.GUARDED, cost=20)

"""Machine arithmetic. It never raises: what Python and NumPy mean by `+` is built from these in their own dialects."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelyard.tasks.dialects.llvm_syntax import LLVM
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, OPERATORS, TRUE, Constant, Statement, Value, constant
from kernelyard.tasks.ir.effects import PURE, Trait
from kernelyard.tasks.ir.operations import Dialect, Operation
from kernelyard.tasks.ir.ordering import at_most
from kernelyard.tasks.model.types import BOOLEAN, FLOAT32, FLOAT64, INT32, INT64, LIMITS, UINT64, ScalarType, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("arith")

Interval = tuple[int, int]

#: Details of add, sub and mul. An exact integer operation is known not to overflow. A relaxed floating-point one
#: may be reassociated and contracted, and an unordered one only reassociated.
EXACT, RELAXED, UNORDERED = "exact", "relaxed", "unordered"
_FLOAT_FLAGS = {None: "", RELAXED: " reassoc contract", UNORDERED: " reassoc"}


def _define(name: str, operands: str, holder: type = object, /, traits: Trait = Trait.NONE, **rules: Any) -> Operation:
    """Nearly all arithmetic is pure, and has a vector form."""
    return dialect.define(name, operands, PURE, holder, traits=traits | Trait.LANEWISE, **rules)


def is_float(kind: Type) -> bool:
    return kind is FLOAT64 or kind is FLOAT32


def is_signed(kind: Type) -> bool:
    return isinstance(kind, ScalarType) and kind.kind == "i"


def like(model: Value, value: Value | float) -> Value:
    return value if isinstance(value, Value) else constant(model.type, value)


def same_type(detail: Any, first: Value, *others: Value) -> Type:
    return first.type


def _instruction(signed: str, unsigned: str = "", floating: str = "") -> Callable[[Emitter, Statement], None]:
    def emit(out: Emitter, s: Statement) -> None:
        x, y = s["x"], s["y"]
        if is_float(x.type):
            name = floating + _FLOAT_FLAGS.get(s.detail, "")
        elif is_signed(x.type):
            name = f"{signed} nsw" if s.detail == EXACT else signed
        else:
            name = unsigned or signed
        out.define(s.result, f"{name} {out.typed(x)}, {out[y]}")

    return emit


def _python(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda kind, detail, *numbers: function(*numbers)


# Sums and products

_EXACT_BOUNDS: dict[str, Callable[[Value, Value], Interval]] = {
    "add": lambda x, y: (x.low + y.low, x.high + y.high),
    "sub": lambda x, y: (x.low - y.high, x.high - y.low),
    "mul": lambda x, y: _hull(x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high),
}


def _hull(*numbers: int) -> Interval:
    return min(numbers), max(numbers)


def _fits(name: str, x: Value, y: Value) -> bool:
    (low, high), (least, greatest) = _EXACT_BOUNDS[name](x, y), LIMITS[x.type]
    return least <= low and high <= greatest


def _displaced(value: Value) -> tuple[Value, int, bool]:
    """A value as a base, a constant added to it, and whether the sum is exact."""
    source = value.source
    if source is not None and source.op is ADD and isinstance(offset := source["y"], Constant):
        return source["x"], offset.value, source.detail == EXACT
    return value, 0, True


def _simplify_add(mode: Any, x: Value, y: Value) -> Value | None:
    if isinstance(y, Constant):
        if y.value == 0:
            return x
        base, offset, exact = _displaced(x)
        if offset:
            total = constant(x.type, offset + y.value)
            return ADD(base, total, detail=mode if exact and total.value == offset + y.value else None)
    return None


def _simplify_sub(mode: Any, x: Value, y: Value) -> Value | None:
    if isinstance(y, Constant) and (negated := constant(y.type, -y.value)).value == -y.value:
        return ADD(x, negated, detail=mode)
    (x_base, x_offset, _), (y_base, y_offset, _) = _displaced(x), _displaced(y)
    return constant(x.type, x_offset - y_offset) if x_base is y_base else None


def _simplify_mul(mode: Any, x: Value, y: Value) -> Value | None:
    return {0: y, 1: x}.get(y.value) if isinstance(y, Constant) else None


def _sum_limits(s: Statement, side: int) -> Iterator[tuple[Value, int]]:
    if s.detail == EXACT:
        x, y = s["x"], s["y"]
        if s.op is SUB:
            yield x, -(y.low if side > 0 else y.high)
        else:
            yield x, y.high if side > 0 else y.low
            if not isinstance(y, Constant):
                yield y, x.high if side > 0 else x.low


def _ring(name: str, traits: Trait, simplify_integers: Callable[..., Value | None], **rules: Any) -> Operation:
    def simplify(mode: Any, x: Value, y: Value) -> Value | None:
        if is_float(x.type):
            return None
        simpler = simplify_integers(mode, x, y)
        return op(x, y, detail=EXACT) if simpler is None and mode is None and _fits(name, x, y) else simpler

    op = _define(
        name,
        "x y",
        traits=traits | Trait.TRIVIAL,
        infer=same_type,
        evaluate=_python(getattr(operator, name)),
        simplify=simplify,
        bounds=lambda mode, x, y: _EXACT_BOUNDS[name](x, y) if mode == EXACT else LIMITS[x.type],
        emit=_instruction(name, name, f"f{name}"),
        **rules,
    )
    return op


ADD = _ring("add", Trait.COMMUTATIVE, _simplify_add, limits=_sum_limits)
SUB = _ring("sub", Trait.NONE, _simplify_sub, limits=_sum_limits)
MUL = _ring("mul", Trait.COMMUTATIVE, _simplify_mul)
RING = {"add": ADD, "sub": SUB, "mul": MUL}


class _Overflows:
    """Whether the add, sub or mul that the detail names leaves a signed type."""

    @staticmethod
    def infer(name: str, x: Value, y: Value) -> Type:
        return BOOLEAN

    @staticmethod
    def evaluate(kind: Type, name: str, x: int, y: int) -> bool:
        return not -(2**63) <= getattr(operator, name)(x, y) < 2**63

    @staticmethod
    def simplify(name: str, x: Value, y: Value) -> Value | None:
        return FALSE if _fits(name, x, y) else None

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        operands = s.args if s.detail == "mul" else [s["x"], out.checked_step(s["y"])]
        pair = out.call(f"llvm.s{s.detail}.with.overflow.i64", "{i64, i1}", *operands)
        out.define(s.result, f"extractvalue {{i64, i1}} {pair}, 1")


OVERFLOWS = dialect.define("overflows", "x y", PURE, _Overflows, traits=Trait.TRIVIAL)


# Division. The divisor of a quotient or remainder is never zero, nor minus one.


def _truncated(x: int, y: int) -> int:
    return 0 if y == 0 else abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


DIVIDE = _define(
    "divide",
    "x y",
    infer=same_type,
    evaluate=_python(lambda x, y: x / y if y else x * math.copysign(math.inf, y)),
    emit=_instruction("", "", "fdiv"),
)
QUOTIENT = _define(
    "quotient",
    "x y",
    traits=Trait.GUARDED,
    infer=same_type,
    evaluate=_python(_truncated),
    simplify=lambda detail, x, y: x if y.low == y.high == 1 else None,
    bounds=lambda detail, x, y: (
        (0, x.high // y.low) if x.low >= 0 and y.low > 0 else _hull(x.low, x.high, -x.low, -x.high)
    ),
    emit=_instruction("sdiv", "udiv"),
)
REMAINDER = _define(
    "remainder",
    "x y",
    traits=Trait.GUARDED,
    infer=same_type,
    evaluate=_python(lambda x, y: x - y * _truncated(x, y) if y else 0),
    bounds=lambda detail, x, y: (0 if x.low >= 0 else 1 - max(y.high, -y.low), max(y.high, -y.low, 1) - 1),
    emit=_instruction("srem", "urem"),
)
NEGATE = _define(
    "negate",
    "x",
    infer=same_type,
    evaluate=_python(operator.neg),
    emit=lambda out, s: out.define(s.result, f"fneg {out.typed(s['x'])}"),
)

# Bits. A shift is by less than the type's width.


def _absorbing(neutral: Callable[[Type], Any], absorbing: Callable[[Type], Any]) -> Callable[..., Value | None]:
    def simplify(detail: Any, x: Value, y: Value) -> Value | None:
        return x if x is y or y is neutral(x.type) else y if y is absorbing(x.type) else None

    return simplify


def _none_set(kind: Type) -> Value:
    return constant(kind, 0)


def _all_set(kind: Type) -> Value:
    return constant(kind, -1)


def _merged_bits(detail: Any, x: Value, y: Value) -> Interval:
    return (0, (1 << max(x.high, y.high).bit_length()) - 1) if min(x.low, y.low) >= 0 else LIMITS[x.type]


def _masked_bits(detail: Any, x: Value, y: Value) -> Interval:
    highs = [value.high for value in (x, y) if value.low >= 0]
    return (0, min(highs)) if highs else LIMITS[x.type]


def _simplify_xor(detail: Any, x: Value, y: Value) -> Value | None:
    inner = x.operands_if(XOR)
    return x if y is _none_set(x.type) else inner[0] if inner is not None and inner[1] is y else None


def _bitwise(name: str, traits: Trait, function: Callable[[int, int], int], **rules: Any) -> Operation:
    return _define(name, "x y", traits=traits, infer=same_type, evaluate=_python(function), **rules)


_LOGICAL = Trait.COMMUTATIVE | Trait.TRIVIAL
AND = _bitwise(
    "and",
    _LOGICAL,
    operator.and_,
    simplify=_absorbing(_all_set, _none_set),
    bounds=_masked_bits,
    emit=_instruction("and"),
)
OR = _bitwise(
    "or",
    _LOGICAL,
    operator.or_,
    simplify=_absorbing(_none_set, _all_set),
    bounds=_merged_bits,
    emit=_instruction("or"),
)
XOR: Operation = _bitwise(
    "xor", _LOGICAL, operator.xor, simplify=_simplify_xor, bounds=_merged_bits, emit=_instruction("xor")
)
SHIFT_LEFT = _bitwise("shift_left", Trait.NONE, lambda x, y: x << (y & 63), emit=_instruction("shl"))
SHIFT_RIGHT = _bitwise(
    "shift_right",
    Trait.TRIVIAL,
    lambda x, y: x >> (y & 63),
    bounds=lambda detail, x, y: _hull(*(n >> min(max(by, 0), 63) for n in (x.low, x.high) for by in (y.low, y.high))),
    emit=_instruction("ashr", "lshr"),
)

# Comparisons and choices


def _comparison(
    name: str, traits: Trait, simplify: Callable[[Value, Value], Value | None], *spellings: str
) -> Operation:
    return _define(
        name,
        "x y",
        traits=traits,
        infer=lambda detail, x, y: BOOLEAN,
        evaluate=_python(getattr(operator, name)),
        simplify=lambda detail, x, y: None if is_float(x.type) else simplify(x, y),
        emit=_instruction(*spellings),
    )


def _decide(true: bool, false: bool) -> Value | None:
    return TRUE if true else FALSE if false else None


def _simplify_equal(x: Value, y: Value) -> Value | None:
    if x.type is BOOLEAN:
        return x if y is TRUE else ~x if y is FALSE else None
    converted = x.operands_if(CONVERT)
    if converted is not None and converted[0].type is BOOLEAN and y.low == y.high == 1:
        return converted[0]
    return _decide(x is y, x.high < y.low or y.high < x.low)


LESS = _comparison(
    "lt",
    Trait.NONE,
    lambda x, y: _decide(at_most(x, y, 1), x is y or y.high <= x.low) if x.type in LIMITS else None,
    "icmp slt",
    "icmp ult",
    "fcmp olt",
)
LESS_EQUAL = _comparison(
    "le",
    Trait.NONE,
    lambda x, y: _decide(x is y or at_most(x, y), y.high < x.low) if x.type in LIMITS else None,
    "icmp sle",
    "icmp ule",
    "fcmp ole",
)
EQUAL = _comparison("eq", Trait.COMMUTATIVE, _simplify_equal, "icmp eq", "", "fcmp oeq")


class _Select:
    @staticmethod
    def infer(detail: None, condition: Value, x: Value, y: Value) -> Type:
        return x.type

    @staticmethod
    def evaluate(kind: Type, detail: None, condition: bool, x: float, y: float) -> float:
        return x if condition else y

    @staticmethod
    def simplify(detail: None, condition: Value, x: Value, y: Value) -> Value | None:
        if condition is TRUE or x is y:
            return x
        return y if condition is FALSE else condition if x is TRUE and y is FALSE else None

    @staticmethod
    def bounds(detail: None, condition: Value, x: Value, y: Value) -> Interval:
        return min(x.low, y.low), max(x.high, y.high)

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.define(s.result, "select " + ", ".join(map(out.typed, s.args)))


SELECT = _define("select", "condition x y", _Select)


def _extreme(pick: Callable[[int, int], int]) -> Operation:
    def simplify(detail: None, x: Value, y: Value) -> Value | None:
        for lesser, greater in ((x, y), (y, x)):
            if x is y or at_most(lesser, greater):
                return lesser if pick is min else greater
        return None

    def emit(out: Emitter, s: Statement) -> None:
        out.intrinsic(s.result, ("s" if is_signed(s.result.type) else "u") + pick.__name__, *s.args)

    return _define(
        pick.__name__,
        "x y",
        traits=Trait.COMMUTATIVE,
        infer=same_type,
        evaluate=_python(pick),
        simplify=simplify,
        bounds=lambda detail, x, y: (pick(x.low, y.low), pick(x.high, y.high)),
        limits=lambda s, side: [(arg, 0) for arg in s.args if (side > 0) == (pick is min)],
        emit=emit,
    )


MIN, MAX = _extreme(min), _extreme(max)


class _Within:
    """Its first operand, which whoever emits this knows to lie between the other two, both included."""

    infer = same_type
    evaluate = _python(lambda x, low, high: x)

    @staticmethod
    def limits(s: Statement, side: int) -> list[tuple[Value, int]]:
        return [(s["x"], 0), (s["high" if side > 0 else "low"], 0)]

    @staticmethod
    def simplify(detail: None, x: Value, low: Value, high: Value) -> Value | None:
        return x if isinstance(x, Constant) or (low.high <= x.low and x.high <= high.low) else None

    @staticmethod
    def bounds(detail: None, x: Value, low: Value, high: Value) -> Interval:
        least = max(x.low, low.low)
        return least, max(least, min(x.high, high.high))

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.alias(s.result, out[s["x"]])


WITHIN = _define("within", "x low high", _Within)


#: Its operand, with no poison left in it.
FREEZE = _define(
    "freeze",
    "x",
    infer=same_type,
    evaluate=_python(lambda x: x),
    emit=lambda out, s: out.define(s.result, f"freeze {out.typed(s['x'])}"),
)

# Conversions


class _Convert:
    """A C cast to the type in the detail. A float that the integer type cannot hold gives any value."""

    @staticmethod
    def infer(kind: Type, x: Value) -> Type:
        return kind

    @staticmethod
    def evaluate(kind: Type, detail: Type, x: float) -> float:
        if kind is FLOAT32 and not isinstance(x, float):
            return float(np.array(x).astype(np.float32))  # Through a double it would be rounded twice.
        return x if _Convert.folds(kind, x) else LIMITS[kind][0]

    @staticmethod
    def folds(kind: Type, x: float) -> bool:
        return not isinstance(x, float) or kind not in LIMITS or LIMITS[kind][0] - 1 < x < LIMITS[kind][1] + 1

    @staticmethod
    def simplify(kind: Type, x: Value) -> Value | None:
        # Numba's parallel loops count in uint64. The optimiser must still see the counter in an index.
        if kind is INT64 and x.type is UINT64 and (before := x.operands_if(CONVERT)) and before[0].type is INT64:
            return before[0]
        return x if x.type is kind else differs(x, 0) if kind is BOOLEAN else None

    @staticmethod
    def bounds(kind: Type, x: Value) -> Interval:
        low, high = LIMITS[kind]
        if x.type is BOOLEAN:
            return 0, 1
        return (x.low, x.high) if x.type in LIMITS and low <= x.low and x.high <= high else (low, high)

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        source, target = s["x"].type, s.detail
        assert isinstance(source, ScalarType)
        if LLVM[source] == LLVM[target]:
            return out.alias(s.result, out[s["x"]])
        if is_float(source):
            resized = "fpext" if target is FLOAT64 else "fptrunc"
            name = resized if is_float(target) else "fptosi" if is_signed(target) else "fptoui"
        elif is_float(target):
            name = "sitofp" if is_signed(source) else "uitofp"
        else:
            name = "trunc" if target.bits < source.bits else "sext" if is_signed(source) else "zext"
        cast = f"{name} {out.typed(s['x'])} to {out.llvm_type(target)}"
        out.define(
            s.result, f"freeze {out.llvm_type(target)} {out.temporary(cast)}" if name.startswith("fpto") else cast
        )


CONVERT = _define("convert", "x", _Convert)


def _reinterpret(kind: Type, to: ScalarType, x: float) -> Any:
    if isinstance(x, float) == is_float(to):
        return x
    whole, real = ("q", "d") if to.bits == 64 else ("i", "f")
    if is_float(to):
        return struct.unpack(real, (int(x) % 2**to.bits).to_bytes(to.itemsize, "little"))[0]
    return struct.unpack(whole, struct.pack(real, x))[0]


#: The same bits, as the type in the detail.
REINTERPRET = _define(
    "reinterpret",
    "x",
    infer=lambda to, x: to,
    evaluate=_reinterpret,
    folds=lambda to, x: False,  # A Python float cannot hold every NaN of a float32.
    emit=lambda out, s: out.define(s.result, f"bitcast {out.typed(s['x'])} to {out.llvm_type(s.detail)}"),
)


def cast(x: Value, kind: ScalarType) -> Value:
    """Convert as NumPy's C loops do: a float reaches a narrow or unsigned integer by wrapping a signed one."""
    if x.type is kind:
        return x
    if is_float(x.type) and kind in LIMITS:
        if kind is UINT64:
            return select(x < 0, cast(cast(x, INT64), kind), CONVERT(x, detail=kind))
        x = CONVERT(x, detail=INT32 if kind.bits < 32 or kind is INT32 else INT64)
    return CONVERT(x, detail=kind)


def equals(x: Value, y: Value | float) -> Value:
    return EQUAL(x, like(x, y))


def differs(x: Value, y: Value | float) -> Value:
    return ~equals(x, y)


def select(condition: Value, x: Value, y: Value | float) -> Value:
    return SELECT(condition, x, like(x, y))


def minimum(x: Value, y: Value | int) -> Value:
    return MIN(x, like(x, y))


def maximum(x: Value, y: Value | int) -> Value:
    return MAX(x, like(x, y))


def within(x: Value, low: Value | int, high: Value | int) -> Value:
    return WITHIN(x, like(x, low), like(x, high))


def strip_within(x: Value) -> Value:
    """The value underneath any `within`s, which only attach bounds to it."""
    while (operands := x.operands_if(WITHIN)) is not None:
        x = operands[0]
    return x


def _binary(op: Operation) -> Callable[[Value, Value], Value]:
    return lambda x, y: current().emit(op, (x, y))


OPERATORS.update(
    {"+": _binary(ADD), "-": _binary(SUB), "*": _binary(MUL), "/": _binary(DIVIDE)}
    | {"&": _binary(AND), "|": _binary(OR), "^": _binary(XOR), "<<": _binary(SHIFT_LEFT), ">>": _binary(SHIFT_RIGHT)}
    | {"<": _binary(LESS), "<=": _binary(LESS_EQUAL), "neg": lambda x, _: NEGATE(x) if is_float(x.type) else 0 - x}
)

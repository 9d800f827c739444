"""Random NumPy expressions. Each part is evaluated as it is drawn, so the next part can fit its shape and dtype.

NumPy leaves some answers to the CPU or to the order of a sum. An operation of that sort is kept only when its
operands are such that every order gives the same answer, so programs can be compared exactly.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from support.generated.programs import DTYPES
from support.layouts import order_of

#: What a kernel is expected to raise at run time. A TypeError may be a refusal at build time instead.
RUN_TIME_ERRORS = (ValueError, IndexError, OverflowError, ZeroDivisionError)

OPERATORS = ["+", "*", "-", "/", "+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>"]
_COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
_BINARY = [
    *("add", "subtract", "multiply", "minimum", "maximum", "fmin", "fmax", "floor_divide", "remainder", "fmod"),
    *("copysign", "logical_and", "logical_or", "logical_xor", "equal", "less", "bitwise_xor", "true_divide"),
]
_UNARY = [
    *("-{}", "~{}", "+{}", "abs({})", "{} ** 2", "np.abs({})", "np.sign({})", "np.square({})", "np.sqrt({})"),
    *("np.floor({})", "np.ceil({})", "np.trunc({})", "np.rint({})", "np.round({})", "np.isnan({})", "np.isinf({})"),
    *("np.isfinite({})", "np.signbit({})", "np.logical_not({})", "{}.real", "{}.imag", "np.conj({})"),
]
_REDUCTIONS = ["sum", "max", "min", "any", "all", "argmax", "argmin", "cumsum", "nansum", "nanmax", "count_nonzero"]
_ROUNDED = ["np.exp({})", "np.sin({})", "np.tanh({})", "np.log({})", "np.arctan({})", "np.prod({})", "np.cumprod({})"]
_ROUNDED_REDUCTIONS = ["mean", "var", "std", "nanmean", "nanstd", "median"]
_REARRANGEMENTS = [
    *("{}.T", "{}.copy()", "{}.ravel()", "{}.flatten()", "{}.reshape(-1)", "{}.reshape(-1, 1)", "np.flip({})"),
    *("{}.reshape(2, -1)", "np.flip({}, {axis})", "np.roll({}, {shift})", "np.roll({}, {shift}, axis={axis})"),
    *("np.swapaxes({}, 0, {axis})", "np.expand_dims({}, {axis})", "np.ascontiguousarray({})", "np.asarray({})"),
    *("np.repeat({}, 2)", "np.repeat({}, 2, axis={axis})", "np.tile({}, 2)", "np.diff({}, axis={axis})"),
    *("np.triu({})", "np.tril({}, {shift})", "np.diag({})", "np.zeros_like({})", "np.full_like({}, 3)"),
    *("np.nonzero({})[0]", "np.array({})"),
]
_SORTS = ["np.sort({}, axis={axis})", "np.argsort({}, axis={axis}, kind='stable')", "np.unique({})"]
_JOINS = [
    "np.concatenate(({}, {}), axis={axis})",
    "np.stack(({}, {}), {axis})",
    "np.hstack(({}, {}))",
    "np.vstack([{}, {}])",
]
_LITERALS = ["2", "1", "3", "0", "(-1)", "0.5", "2.0", "(-1.5)", "True", "100", "300", "1j"]
_MAX_SIZE = 600


class Term(NamedTuple):
    text: str
    value: Any


class Unfit(Exception):
    """Draw again."""


class Raises(Exception):
    """This expression raises, which ends the program."""


def is_tame(value):
    """Whether sums of these numbers, and of their products in pairs, are exact even in float32."""
    array = np.asarray(value)
    parts = np.abs(np.stack([array.real, array.imag]).astype(float))
    return bool(np.all(parts <= 32) and np.all(parts % 0.25 == 0))


def _is_complex(*terms):
    return any(np.iscomplexobj(term.value) for term in terms)


def _require(condition):
    if not condition:
        raise Unfit


def _require_one_zero(*terms):
    """Which of 0.0 and -0.0 is the smaller depends on the CPU."""
    for term in terms:
        array = np.asarray(term.value)
        _require(not _is_complex(term) and not (array.dtype.kind == "f" and np.signbit(array[array == 0]).any()))


def require_castable(value, dtype):
    """NaN and floats out of range become whatever integer the CPU gives."""
    value, kind = np.asarray(value), np.dtype(dtype).kind
    _require(value.dtype.kind != "c" or kind == "c")
    if value.dtype.kind == "f" and kind in "iu":
        _require(np.all((value >= (0 if kind == "u" else -100)) & (value <= 100)))


def require_exact(operation, left, right):
    if _is_complex(left, right):
        _require(operation in ("+", "-", "*", "==", "!=", "add", "subtract", "multiply", "equal"))
        _require(is_tame(left.value) and is_tame(right.value))
    if operation in ("minimum", "maximum", "fmin", "fmax"):
        _require_one_zero(left, right)
    if operation == "copysign":
        _require(not np.isnan(right.value).any())


class Expressions:
    def __init__(self, random, scope, names):
        self.random = random
        self.scope = scope
        self.names = names

    def chance(self, share):
        # Hypothesis shrinks towards 0, which is then "no".
        return self.random.randrange(100) >= 100 - share * 100

    def evaluate(self, text):
        try:
            with warnings.catch_warnings(action="ignore"):
                value = eval(text, self.scope)
        except (TypeError, AttributeError):
            raise Unfit from None
        except RUN_TIME_ERRORS:
            raise (Raises(text) if self.chance(0.03) else Unfit()) from None
        array = np.asarray(value)
        _require(array.dtype.name in DTYPES and array.size <= _MAX_SIZE and array.ndim <= 4)
        return Term(text, value)

    def retry(self, draw, *arguments):
        for _ in range(12):
            try:
                with warnings.catch_warnings(action="ignore"):
                    return draw(*arguments)
            except Unfit:
                pass
        return Term(self.names[0], self.scope[self.names[0]])

    def any(self, depth):
        """An array or a NumPy scalar."""
        if depth <= 0:
            return self.retry(self.variable)
        forms = [self.operator, self.indexed, self.operator, self.unary, self.ufunc, self.reduction, self.rearranged]
        forms += [self.selected, self.gathered, self.cast, self.product, self.joined, self.sorted]
        forms += [self.masked_reduction, self.neighbours, self.two_reductions, self.searched]
        return self.retry(lambda: self.random.choice(forms)(depth - 1))

    def variable(self):
        term = self.evaluate(self.random.choice(self.names))
        _require(isinstance(term.value, np.ndarray))
        return term

    def fitting(self, shape, depth):
        """An operand that broadcasts to the shape, made by cutting down whatever was drawn."""
        if self.chance(0.25):
            scalars = [name for name in self.names if not isinstance(self.scope[name], np.ndarray)]
            return self.evaluate(self.random.choice([*_LITERALS, *scalars * 4]))
        term = self.any(depth)
        have = np.shape(term.value)
        if not have or have == shape or self.chance(0.05):
            return term
        extra = max(len(have) - len(shape), 0)
        cuts = [
            self.cut(*lengths) for lengths in zip(have[extra:], shape[len(shape) - len(have) + extra :], strict=True)
        ]
        return self.evaluate(f"{term.text}[{', '.join(['0'] * extra + cuts)}]")

    def cut(self, have, want):
        if have < want:
            return ":1"
        start = self.random.randint(0, have - want)
        return self.random.choice([f"{start}:{start + want}", f"{start + want - 1}:{start - 1 if start else ''}:-1"])

    def axis(self, term):
        rank = max(np.ndim(term.value), 1)
        return self.random.randint(-rank, rank - 1) if not self.chance(0.02) else rank

    def subscript(self, shape):
        parts = [self.axis_index(length) for length in shape[: self.random.randint(1, max(len(shape), 1))]]
        if self.chance(0.15):
            parts.insert(self.random.randint(0, len(parts)), self.random.choice(["None", "...", "np.newaxis"]))
        return ", ".join(parts) or "..."

    def axis_index(self, length):
        def bound():
            return "" if self.chance(0.5) else self.random.randint(-length - 1, length + 1)

        if self.chance(0.25):
            return (
                "k"
                if self.chance(0.3)
                else str(self.random.randint(-length, length - (not self.chance(0.05)) if length else 0))
            )
        if not self.chance(0.35):
            return self.random.choice([":", "1:", ":-1", "::2", "::-1", "1:-1", "k:"])
        return f"{bound()}:{bound()}:{self.random.choice([1, 2, -1, -2, 3, 'k'])}"

    def advanced_subscript(self, term, depth, stored=False):
        shape = np.shape(term.value)
        _require(shape)
        if self.chance(0.5):
            return f"{self.evaluate(f'{term.text}.real > {self.random.randint(-1, 2)}').text}"
        axis = self.random.randrange(len(shape))
        source = self.any(depth)
        _require(shape[axis] and np.ndim(source.value) and not _is_complex(source))
        if self.chance(0.3):
            index = f"np.arange({shape[axis]}) % 2 == 0"
        else:
            require_castable(source.value, "int64")
            index = f"{source.text}.astype(np.int64) % {shape[axis] + self.chance(0.05)} - {self.random.randint(0, 1)}"
            if stored:  # For an index in another order, NumPy does not say which store to a repeated place is the last.
                index = f"np.ascontiguousarray({index})"
        rest = [self.random.choice([":", "0", "::-1", "[0]"]) for _ in shape[axis + 1 : axis + 2] if self.chance(0.4)]
        return ", ".join([*(self.random.choice([":", "1:", "-1"]) for _ in range(axis)), index, *rest])

    def indexed(self, depth):
        term = self.any(depth)
        _require(isinstance(term.value, np.ndarray))
        return self.evaluate(f"{term.text}[{self.subscript(term.value.shape)}]")

    def gathered(self, depth):
        term = self.any(depth)
        return self.evaluate(f"{term.text}[{self.advanced_subscript(term, 0)}]")

    def alike(self, term):
        """The term, or a variable that nearly always has its shape."""
        other = self.variable() if self.chance(0.3) else term
        _require(np.ndim(other.value) == np.ndim(term.value))
        _require(np.shape(other.value) == np.shape(term.value) or self.chance(0.05))
        return other

    def mask_for(self, term):
        _require(np.ndim(term.value))
        model = self.alike(term)
        return self.evaluate(f"({model.text}.real > {self.random.choice([0, 1, -2, 3, 99])})").text

    def selection(self, term, mask):
        """Arithmetic on the items that one mask selects."""
        left = self.evaluate(f"{self.alike(term).text}[{mask}]")
        if self.chance(0.3):
            return left
        right = self.evaluate(self.random.choice([f"{term.text}[{mask}]", "s", *_LITERALS[:4]]))
        require_exact(operator := self.random.choice(OPERATORS), left, right)
        return self.evaluate(f"({left.text} {operator} {right.text})")

    def masked_reduction(self, depth):
        term = self.any(depth)
        return self.exactly_reduced(
            self.random.choice(["sum", "max", "min"]), self.selection(term, self.mask_for(term))
        )

    def two_reductions(self, depth):
        term = self.any(depth)
        left, right = (self.exactly_reduced(self.random.choice(["sum", "max", "min"]), term) for _ in range(2))
        return self.evaluate(f"({left.text} - {right.text})")

    def neighbours(self, depth):
        """Two slices of one computed array."""
        term = self.operator(depth)
        pairs = [("1:", ":-1"), ("2:", ":-2"), ("1:-1", "2:"), (":", ":"), ("1:2", ":")]
        _require(np.ndim(term.value) and not _is_complex(term))
        first, second = map(", ".join, zip(*(self.random.choice(pairs) for _ in term.value.shape), strict=True))
        return self.evaluate(f"(lambda t: t[{first}] + t[{second}])({term.text})")

    def searched(self, depth):
        table, keys = self.any(depth), self.any(depth)
        _require(not _is_complex(table, keys))
        given = f"np.sort({keys.text}, None)" if self.chance(0.5) else keys.text
        side = self.random.choice(["left", "right"])
        return self.evaluate(f"np.searchsorted(np.sort({table.text}, None), {given}, '{side}')")

    def pair(self, operation, depth):
        left = self.any(depth)
        right = self.fitting(np.shape(left.value), depth)
        operands = (right, left) if self.chance(0.3) else (left, right)
        require_exact(operation, *operands)
        return [term.text for term in operands]

    def operator(self, depth):
        operator = self.random.choice(_COMPARISONS if self.chance(0.15) else OPERATORS)
        return self.evaluate("({} {operator} {})".format(*self.pair(operator, depth), operator=operator))

    def ufunc(self, depth):
        name = self.random.choice(_BINARY)
        outer = ".outer" if self.chance(0.1) else ""
        return self.evaluate(f"np.{name}{outer}({', '.join(self.pair(name, depth))})")

    def unary(self, depth):
        form, term = self.random.choice(_UNARY), self.any(depth)
        if _is_complex(term):
            _require(form in ("-{}", "{}.real", "{}.imag", "np.conj({})", "np.isnan({})"))
        _require("signbit" not in form or not np.isnan(term.value).any())
        return self.evaluate(f"({form.format(term.text)})")

    def cast(self, depth):
        term, dtype = self.any(depth), self.random.choice(DTYPES)
        require_castable(term.value, dtype)
        return self.evaluate(f"{term.text}.astype(np.{dtype})")

    def selected(self, depth):
        term = self.any(depth)
        first, second = (self.fitting(np.shape(term.value), depth - 1) for _ in range(2))
        if self.chance(0.3):
            _require_one_zero(term, first, second)
            return self.evaluate(f"np.clip({term.text}, {first.text}, {second.text})")
        # NumPy wraps a Python int that does not fit here in some versions, and raises in others.
        _require(all(type(side.value) is not int or 0 <= side.value <= 100 for side in (first, second)))
        return self.evaluate(f"np.where({term.text}.real > 0, {first.text}, {second.text})")

    def reduced(self, name, term):
        # An empty array's strides are unspecified, and decide the order of a result with two long axes.
        _require(np.size(term.value) or sum(length > 1 for length in np.shape(term.value)) < 2)
        options = []
        if self.chance(0.7):
            many = np.ndim(term.value) > 1 and not name.startswith(("arg", "cum")) and self.chance(0.25)
            options.append(f"axis={(self.axis(term), self.axis(term)) if many else self.axis(term)}")
        if name != "cumsum" and self.chance(0.25):
            options.append("keepdims=True")
        if name.endswith(("var", "std")) and self.chance(0.4):
            options.append("ddof=1")
        if hasattr(np.ndarray, name) and self.chance(0.5):
            return self.evaluate(f"{term.text}.{name}({', '.join(options)})")
        return self.evaluate(f"np.{name}({', '.join([term.text, *options])})")

    def reduction(self, depth):
        return self.exactly_reduced(self.random.choice(_REDUCTIONS), self.any(depth))

    def exactly_reduced(self, name, term):
        if "sum" in name:
            values = np.asarray(term.value)
            _require(values.dtype.kind in "biu" or is_tame(values[np.isfinite(values)]))
        elif "max" in name or "min" in name:
            _require_one_zero(term)
        result = self.reduced(name, term)
        _require(isinstance(result.value, np.ndarray | np.generic))
        return result

    def product(self, depth):
        left, right = self.any(depth), self.any(depth)
        _require(np.ndim(left.value) and np.ndim(right.value) and is_tame(left.value) and is_tame(right.value))
        form = self.random.choice(["({0} @ {1})", "({0} @ {0}.T)", "np.dot({0}, {1})", "np.outer({0}, {1})"])
        # BLAS leaves the sign of a zero open, and adding 0 settles it.
        return self.evaluate(f"({form.format(left.text, right.text)} + False)")

    def rearranged(self, depth, forms=_REARRANGEMENTS):
        term = self.any(depth)
        _require(np.ndim(term.value))
        if forms is _SORTS:
            _require_one_zero(term)
        form = self.random.choice(forms)
        return self.evaluate(form.format(term.text, axis=self.axis(term), shift=self.random.randint(-2, 3)))

    def sorted(self, depth):
        return self.rearranged(depth, _SORTS)

    def joined(self, depth):
        first = self.any(depth)
        second = self.fitting(np.shape(first.value), depth)
        _require(np.ndim(first.value) and np.ndim(second.value))
        for part, other in (first, second), (second, first):
            # An empty array's strides are unspecified, and decide the result's order unless another part has C's.
            _require(part.value.size or order_of(other.value) == sorted(order_of(other.value)))
        return self.evaluate(self.random.choice(_JOINS).format(first.text, second.text, axis=self.axis(first)))

    def rounded(self, depth):
        """An expression whose last places may differ, which only a result can therefore be."""
        term = self.any(depth)
        _require(is_tame(term.value) and not _is_complex(term))
        if self.chance(0.5):
            return self.reduced(self.random.choice(_ROUNDED_REDUCTIONS), term)
        _require(np.size(term.value) < 24)
        return self.evaluate(self.random.choice(_ROUNDED).format(term.text))

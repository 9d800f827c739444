"""The reads and writes in one parallel loop, and what can be told of the elements that they reach.

An address is a polynomial over values: `a[i + 1, j]` is `8 * i * columns + 8 * columns + 8 * j` bytes from `a`. The
terms that have the same strides of the array among their factors make up the index on one axis.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from kernelyard.tasks.cuda.kernel import Kernel
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import ADD, EQUAL, MUL, SUB
from kernelyard.tasks.dialects.array import ADVANCE, LOAD, STORE, WRAP
from kernelyard.tasks.ir.core import Constant, Region, Statement, Value
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.record_types import RecordsType
from kernelyard.tasks.model.types import INT64, ArrayType, TupleType, Type

#: The coefficient of each product of values.
Polynomial = dict[tuple[Value, ...], int]
#: A product that would have more terms stays one value.
_MOST_TERMS = 32


@dataclass(frozen=True, eq=False)
class Touch:
    """A read or a write of a buffer by a statement."""

    statement: Statement
    buffer: Value
    writes: bool
    #: The entry's parameters that the buffer may be a view of.
    arrays: frozenset[int]
    site: Site | None


def touches(kernel: Kernel, s: Statement, site: Site | None) -> list[Touch]:
    if s.op is flow.CALL or s.regions:
        return []
    sides = (False, s.op.reads), (True, s.op.writes)
    return [Touch(s, x, writes, kernel.arrays(x), site) for writes, operands in sides for x in s.buffers(operands)]


class Accesses:
    def __init__(self, kernel: Kernel, loop: Statement, call: Site | None = None) -> None:
        self.kernel, self.loop, self.counter = kernel, loop, loop.regions[0].params[0]
        statements = list(kernel.walk(loop.regions[0], call))
        self.touches = [touch for s, site in statements for touch in touches(kernel, s, site)]
        self.written = frozenset(array for touch in self.touches if touch.writes for array in touch.arrays)
        self.inside = {*loop.regions[0].params, *(result for s, _ in statements for result in s.results)}
        self.inside.update(param for s, _ in statements for region in s.regions for param in region.params)
        self._numbers: dict[Value, Value] = {}
        self._computations: dict[Hashable, Value] = {}
        self._varies: dict[Value, bool] = {}
        self._polynomials: dict[tuple[Value, bool], Polynomial] = {}
        arrays = list(_arrays(TupleType(kernel.signature), iter(kernel.entry.region.params)))
        self._strides = {buffer: strides for buffer, _, strides in arrays}
        self._lengths = {buffer: lengths for buffer, lengths, _ in arrays}

    # Values

    def _is_repeatable(self, s: Statement) -> bool:
        """Whether it gives the same for the same operands, throughout the loop."""
        return s.op.pure or (s.op is LOAD and self.written.isdisjoint(self.kernel.arrays(s["buffer"])))

    def number(self, value: Value) -> Value:
        """The first of the values that are computed as this one is."""
        value = self.kernel.plain(value)
        if value not in self._numbers:
            s, key = value.source, None
            if s is not None and value in self.inside and (s.op is flow.IF or self._is_repeatable(s)):
                yields = [_yielded(region, s.results.index(value)) for region in s.regions]
                key = s.op, s.detail, *(x if x is None else self.number(x) for x in (*s.args, *yields))
            self._numbers[value] = value if key is None else self._computations.setdefault(key, value)
        return self._numbers[value]

    def varies(self, value: Value) -> bool:
        """Whether it may have more than one value while the loop runs."""
        value = self.kernel.plain(value)
        if value in self.inside and value not in self._varies:
            s = value.source
            steady = s is not None and (s.op is flow.IF or self._is_repeatable(s))
            self._varies[value] = not steady or any(map(self.varies, self._inputs(value)))
        return self._varies.get(value, False)

    def _inputs(self, value: Value) -> Sequence[Value]:
        s = value.source or self.kernel.binders[value]
        if s.op is flow.FOR and value is s.regions[0].params[0]:
            return s["start"], s["stop"]
        inner = (k for region in s.regions for k in region.walk() if k.op in flow.JUMPS or k.regions)
        return [*s.args, *(arg for k in inner for arg in k.args)]

    def sources(self, values: Iterable[Value], *, through_memory: bool = True) -> set[Value]:
        """The loop's values that these depend on, if need be by way of the address of a read."""
        found, pending = set[Value](), list(values)
        while pending:
            value = self.kernel.plain(pending.pop())
            if value in self.inside and value not in found:
                found.add(value)
                is_read = value.source is not None and value.source.op.reads and not value.source.op.call
                pending += self._inputs(value) if through_memory or not is_read else ()
        return found

    def picks_one_iteration(self, condition: Value) -> bool:
        """As `i == 0` does."""
        if (operands := self.kernel.plain(condition).operands_if(EQUAL)) is None:
            return False
        difference = _sum(self._polynomial(operands[0], False), self._polynomial(operands[1], False), -1)
        moving = [factors for factors in difference if any(self.counter in self.sources([x]) for x in factors)]
        return bool(moving) and all(self.counter in factors for factors in moving)

    # Addresses

    def _polynomial(self, value: Value, unwrapped: bool) -> Polynomial:
        """`unwrapped` takes no index to be negative."""
        value = self.number(value)
        if (value, unwrapped) not in self._polynomials:
            self._polynomials[value, unwrapped] = self._expand(value, unwrapped)
        return self._polynomials[value, unwrapped]

    def _expand(self, value: Value, unwrapped: bool) -> Polynomial:
        if isinstance(value, Constant):
            return {(): value.value} if value.value else {}
        if (s := value.source) is not None and value.type is INT64:
            if s.op in (ADD, SUB, MUL):
                x, y = (self._polynomial(arg, unwrapped) for arg in s.args)
                if len(x) * len(y) <= _MOST_TERMS:
                    return _product(x, y) if s.op is MUL else _sum(x, y, 1 if s.op is ADD else -1)
            elif unwrapped and s.op is WRAP:
                return self._polynomial(s["index"], True)
            elif unwrapped and s.op is flow.IF:
                yields = (_yielded(region, s.results.index(value)) for region in s.regions)
                cases = [self._polynomial(x, True) for x in yields if x is not None]
                if len(cases) == 2 and cases[0] == cases[1]:
                    return cases[0]
        return {(value,): 1}

    def address(self, touch: Touch, *, unwrapped: bool = False) -> tuple[Value, Polynomial | None]:
        """The buffer under all views, and the bytes from its start if it is one element that is touched."""
        s, buffer, offset = touch.statement, self.kernel.plain(touch.buffer), Polynomial()
        while (view := buffer.source) is not None and view.op.pure and (viewed := view.buffers(view.op.aliases)):
            if view.op is ADVANCE:
                offset = _sum(offset, self._polynomial(view["offset"], unwrapped), view.detail.itemsize)
            elif len(view.args) > 1:
                break
            buffer = self.kernel.plain(viewed[0])
        if s.op not in (LOAD, STORE):
            return self.number(buffer), None
        return self.number(buffer), _sum(offset, self._polynomial(s["offset"], unwrapped), s.detail.dtype.itemsize)

    def locators(self, touch: Touch) -> Sequence[Value]:
        """The operands that decide which elements it reaches."""
        s = touch.statement
        views = s.op.touches(s) if s.op.touches else ()
        return [value for view in views for value in (view.buffer, view.offset, *view.shape, *view.strides)] or s.args

    def same_element(self, first: Touch, second: Touch) -> bool:
        address = self.address(first)
        return address[1] is not None and address == self.address(second)

    def step(self, touch: Touch, counter: Value) -> Polynomial:
        """The bytes by which it moves as a counter grows by one, from the terms that are linear in that counter."""
        offset = self.address(touch, unwrapped=True)[1] or {}
        linear = (factors for factors in offset if factors.count(counter) == 1)
        return {tuple(x for x in factors if x is not counter): offset[factors] for factors in linear}

    def distance(self, first: Touch, second: Touch) -> Polynomial | None:
        """In bytes, if both are single elements of one buffer."""
        (root, x), (other, y) = self.address(first, unwrapped=True), self.address(second, unwrapped=True)
        return None if root is not other or x is None or y is None else _sum(y, x, -1)

    def peers(self, touch: Touch) -> list[Touch]:
        """Those of the same array, itself included. Two arrays that swap places between loops count as two."""

        def is_same(other: Value) -> bool:
            return other is root or self.varies(other) or self.varies(root)

        root = self.address(touch)[0]
        return [each for each in self.touches if each.arrays & touch.arrays and is_same(self.address(each)[0])]

    def is_private(self, write: Touch, *, unwrapped: bool = False) -> bool:
        """Whether no two iterations write one element of this array: each has its own index on some axis."""
        writes = [each for each in self.touches if each.writes and each.arrays & write.arrays]
        addresses = [self.address(each, unwrapped=unwrapped) for each in writes or [write]]
        root = addresses[0][0]
        if self.varies(root) or any(other is not root or offset is None for other, offset in addresses):
            return False
        first, *others = (self._indices(root, offset or {}) for _, offset in addresses)
        return any(
            [factors for factors in index if any(map(self.varies, factors))] == [(self.counter,)]
            and all(other.get(axis) == index for other in others)
            for axis, index in first.items()
        )

    def may_be_flattened(self, touch: Touch) -> bool:
        """Whether the kernel multiplies its array's lengths other than for a stride, as `ravel` and `reshape` do.

        `a.ravel()[i * columns + j]` has the address of `a[i, j]`, but nothing keeps `j` within the row.
        """
        root = self.address(touch)[0]
        lengths, strides = self._lengths.get(root, set()), self._strides.get(root, set())
        products = (s.result for s, _ in self.kernel.walk(self.kernel.entry.region) if s.op is MUL)
        terms = (set(factors) for value in products for factors in self._polynomial(value, False))
        return any(len(term) > 1 and term <= lengths and not term <= strides for term in terms)

    def has_known_axes(self, touch: Touch) -> bool:
        return self.address(touch)[0] in self._strides

    def is_at_counter(self, touch: Touch) -> bool:
        """Whether it is `x[i]`, for an argument `x` of one axis and the loop's counter `i`."""
        root, offset = self.address(touch)
        if offset is None or len(self._lengths.get(root, ())) != 1:
            return False
        return list(self._indices(root, offset).values()) == [{(self.counter,): touch.statement.detail.dtype.itemsize}]

    def _indices(self, root: Value, offset: Polynomial) -> dict[tuple[Value, ...], Polynomial]:
        """By the factors of each axis's stride."""
        strides, indices = self._strides.get(root, ()), defaultdict[tuple[Value, ...], Polynomial](dict)
        for factors, coefficient in offset.items():
            axis = tuple(x for x in factors if x in strides)
            indices[axis][tuple(x for x in factors if x not in strides)] = coefficient
        return indices


def _arrays(kind: Type, params: Iterator[Value]) -> Iterator[tuple[Value, set[Value], set[Value]]]:
    """Each array among the parameters, with its lengths and the parameters that its strides are made of."""
    kind = kind.carrier if isinstance(kind, RecordsType) else kind
    if isinstance(kind, TupleType):
        for item in kind.items:
            yield from _arrays(item, params)
        return
    leaves = [next(params) for _ in kind.leaves]
    if isinstance(kind, ArrayType):
        words = kind.words[len(kind.words) - kind.ndim :]
        factors = (k for word in words for k in (word.factors if word.leaf is None else [word.leaf]))
        yield leaves[0], set(leaves[1 : 1 + kind.ndim]), {leaves[k] for k in factors}


def _yielded(region: Region, position: int) -> Value | None:
    return region.body[-1].args[position] if region.body[-1].op is flow.YIELD else None


def _sum(x: Polynomial, y: Polynomial, scale: int) -> Polynomial:
    return {factors: total for factors in x | y if (total := x.get(factors, 0) + scale * y.get(factors, 0))}


def _product(x: Polynomial, y: Polynomial) -> Polynomial:
    total = Polynomial()
    for left, right in product(x, y):
        total = _sum(total, {tuple(sorted(left + right, key=id)): x[left]}, y[right])
    return total

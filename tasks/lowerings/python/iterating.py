"""Ranges, tuples, and whatever else a `for` can run over."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import EnumType
from functools import partial, reduce
from typing import Any

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.constants import prange
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    FEW_ITEMS,
    NOTHING,
    Compound,
    ConflictType,
    Generator,
    Iteration,
    List,
    ListLiteral,
    Maybe,
    Mode,
    Range,
    Scalar,
    Slice,
    Static,
    Term,
    Tuple,
    Union,
    VariableTuple,
    as_string,
    assemble,
    class_of,
    flatten,
    is_big,
    is_sequence,
    join,
    python_bool,
    python_int,
    string_type_of,
    type_of,
)
from kernelyard.tasks.analyze.terms.strings import constant_among
from kernelyard.tasks.analyze.terms.transient import rewinder
from kernelyard.tasks.analyze.terms.tuples import is_made_by_copying
from kernelyard.tasks.analyze.terms.unions import by_tag
from kernelyard.tasks.dialects.arith import (
    ADD,
    EXACT,
    QUOTIENT,
    cast,
    differs,
    equals,
    maximum,
    minimum,
    select,
    within,
)
from kernelyard.tasks.dialects.array import INSIDE, WRAP
from kernelyard.tasks.dialects.flow import check, choose, fail
from kernelyard.tasks.ir.core import FALSE, ONE, TRUE, ZERO, Constant, Value, integer
from kernelyard.tasks.lowerings.python import in_python, tables
from kernelyard.tasks.lowerings.python.numbers import exact
from kernelyard.tasks.lowerings.python.operators import test
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.limit_errors import BeyondInt64
from kernelyard.tasks.model.object_types import StringType
from kernelyard.tasks.model.types import BUFFER, INT64, UINT64, Type
from kernelyard.tasks.resolve.limits import MAX_ITEMS, MAX_UNPACKED

FALSE_TERM = python_bool(False)

#: No loop gets to the end of a range of this many items.
_ENDLESS = 2**40
_LONG_RANGE = "the stop of this range does not fit in an int64"


def iterate(term: Term) -> Iteration:
    if isinstance(term, Iteration):
        if term.depth != len(analysis().loops):
            term.keep()
        term.depth = -1
        return term
    if isinstance(term, Static) and isinstance(term.value, EnumType):
        return iterate(Tuple([*map(Static, term.value)]))
    lowering = analysis().lowerings.get((type(term), "__iter__"))
    if lowering is None:
        raise arguments.wrong(term, "something to loop over")
    iteration: Iteration = lowering(term)
    return iteration


@lowers((Union, "__iter__"))
def _iterate_union(union: Union) -> Iteration:
    """One loop serves arrays of several dtypes, with a union for each item."""
    if string_type_of(union):
        return iterate(as_string(union))
    if not union.type.of_arrays:
        raise arguments.wrong(union, "something to loop over")

    def item(k: Value) -> Term:
        return analysis().each_type(union, lambda case: iterate(case).item(k))

    return Iteration(ZERO, arguments.index(apply(len, union)), item)


def length_of(iteration: Iteration) -> Value:
    if iteration.more and not iteration.size:
        raise CompileError(f"`{analysis().label}` needs to know how long this iterator is", "make a list of it")
    return iteration.size() if iteration.size else count_steps(iteration.start, iteration.stop, ONE)


def fixed_items(term: Term) -> Sequence[Term]:
    """The items of something whose length is known at compile time."""
    if isinstance(term, Compound) and is_sequence(term):
        return term.items
    iteration = iterate(term)
    length = length_of(iteration)
    if not isinstance(length, Constant):
        raise arguments.wrong(term, "a sequence whose length is known at compile time")
    if length.value > MAX_UNPACKED:
        raise CompileError(f"this unpacks {length.value:,} items, and the limit is {MAX_UNPACKED:,}", "use a list")
    return [iteration.item(iteration.start + k) for k in range(length.value)]


def fixed_or_variable(fixed: Callable[[], Term], items: Callable[[], Term], *used: Term) -> Term:
    """The tuple that `fixed` makes. If that is refused, it is one of any length, with the items of a new list."""
    a = analysis()
    mark, site, rewind = a.mark(), a.site, rewinder(used)
    try:
        return fixed()
    except CompileError as refusal:
        a.lists.require(Mode.VARIABLE_TUPLES, refusal)
    a.undo(mark)
    a.site = site
    rewind()
    return frozen(items())


def frozen(items: Term) -> Term:
    """A list that nothing else holds, as a tuple."""
    assert isinstance(items, List | ListLiteral)
    return Tuple(items.items) if isinstance(items, ListLiteral) else VariableTuple((items,))


def position(index: Term, length: Value, what: str) -> Value:
    """An index into a sequence, counted from its start."""
    given = arguments.index(index)
    wrapped = WRAP(given, length)
    if analysis().checked or isinstance(wrapped, Constant):
        check(INSIDE(wrapped, length), IndexError, f"{what} index out of range")
    return wrapped


# Ranges


def count_steps(start: Value, stop: Value, step: Value) -> Value:
    """The length of a range. One longer than the greatest int64, which no loop could finish, counts as that."""
    forward = step > 0
    low, high = select(forward, start, stop), select(forward, stop, start)
    if high.low - low.high >= -(2**63) and high.high - low.low < 2**63:
        span = maximum(high - low, 0)
        if isinstance(step, Constant) and abs(step.value) == 1:
            return span
        span = cast(span, UINT64)
    else:
        span = cast(maximum(high, low) - low, UINT64)
    size = maximum(cast(select(forward, step, -step), UINT64), 1)
    count = span if size.high == 1 else select(span > 0, QUOTIENT(maximum(span, 1) - 1, size) + 1, 0)
    return cast(minimum(count, min(span.high, 2**63 - 1)), INT64)


@lowers(range)
@takes_unions
def _range(*bounds: Term) -> Range:
    if not 1 <= len(bounds) <= 3:
        raise CompileError("`range` takes one to three arguments")
    zero, one = python_int(ZERO), python_int(ONE)
    given = Range([zero, *bounds, one] if len(bounds) == 1 else [*bounds, one][:3])
    start, stop, step = _bounds(given)
    check(differs(step, 0), ValueError, "range() arg 3 must not be zero")
    if _may_be_long(given.items[1]):
        is_cut = select(step > 0, equals(stop, 2**63 - 1), equals(stop, -(2**63)))
        check(~is_cut | (count_steps(start, stop, step) >= _ENDLESS), BeyondInt64, _LONG_RANGE)
    return Range([python_int(value) for value in (start, stop, step)])


def _may_be_long(term: Term) -> bool:
    if isinstance(term, Union):
        return any(map(_may_be_long, term.cases))
    return is_big(term) or (isinstance(term, Scalar) and term.type.kind in "iu" and term.value.high >= 2**63)


def _require_end(steps: Range, needed: Value = TRUE) -> None:
    """A stop beyond an int64 is kept as the nearest one, which will do only for counting from the start."""
    stop = _bounds(steps)[1]
    check(~needed | ((stop > -(2**63)) & (stop < 2**63 - 1)), BeyondInt64, _LONG_RANGE)


@lowers(prange)
@takes_unions
def _parallel_range(*bounds: Term) -> Term:
    return Range(_range(*bounds).items, parallel=True)


def _bounds(steps: Range) -> Sequence[Value]:
    start, stop, step = steps.items
    return arguments.exact_index(start), arguments.index(stop), arguments.index(step)


@lowers((Range, "__iter__"))
def _iterate_range(steps: Range) -> Iteration:
    start, stop, step = _bounds(steps)
    if step is ONE:
        return Iteration(start, stop, python_int, parallel=steps.parallel)

    def item(k: Value) -> Term:
        value = start - k if step is integer(-1) else start + k * step
        if step.low > 0:
            return python_int(within(value, start, ADD(stop, integer(-1), detail=EXACT)))
        return python_int(within(value, ADD(stop, ONE, detail=EXACT), start) if step.high < 0 else value)

    return Iteration(ZERO, count_steps(start, stop, step), item, parallel=steps.parallel)


@lowers((Range, "__len__"))
def _range_length(steps: Range) -> Term:
    _require_end(steps)
    return python_int(count_steps(*_bounds(steps)))


@lowers((Range, "__bool__"))
def _range_truth(steps: Range) -> Term:
    return python_bool(count_steps(*_bounds(steps)) > 0)


@lowers((Range, "__getitem__"))
def _range_item(steps: Range, index: Term) -> Term:
    start, stop, step = _bounds(steps)
    if isinstance(index, Slice):
        return compiled(in_python.part_of_range)(steps, index)
    _require_end(steps, arguments.index(index) < 0)
    return python_int(start + position(index, count_steps(start, stop, step), "range object") * step)


for _position, _name in enumerate(("start", "stop", "step")):
    lowers((Slice, f".{_name}"))(lambda owner, k=_position: owner.items[k])
lowers((Range, ".start"))(lambda steps: steps.items[0])
lowers((Range, ".step"))(lambda steps: steps.items[2])


@lowers((Range, ".stop"))
def _range_stop(steps: Range) -> Term:
    if analysis().in_authors_code:
        _require_end(steps)
    return steps.items[1]


lowers((Slice, "indices"))(compiled(in_python.slice_indices))


def _slice_item(item: Term, for_none: Callable[[], Value]) -> Value | None:
    """`for_none` gives the integer that means the same as None, for an item that is None only on some paths."""
    if isinstance(item, Maybe):
        return select(item.present, arguments.index(item.term), for_none())
    return None if item is NOTHING else arguments.index(item)


def slice_steps(part: Slice, length: Value) -> tuple[Value, Value, Value]:
    """The first position, the count and the step of a slice. With no items, the first may be anywhere."""
    given = _slice_item(part.items[2], lambda: ONE)
    step = ONE if given is None else given
    check(differs(step, 0), ValueError, "slice step cannot be zero")
    start = _slice_item(part.items[0], lambda: select(step > 0, ZERO, 2**63 - 1))
    stop = _slice_item(part.items[1], lambda: select(step > 0, integer(2**63 - 1), -(2**63)))

    def bound(
        given: Value | None, default: Value, ahead: Callable[[Value], Value], behind: Callable[[Value], Value]
    ) -> Value:
        if given is None:
            return default
        negative = given < 0
        from_end = ADD(minimum(given, -1), length, detail=EXACT)
        return select(negative, behind(from_end), ahead(given))

    def forward() -> Sequence[Value]:
        first = bound(start, ZERO, lambda x: x, lambda x: maximum(x, 0))
        return within(first, 0, 2**63 - 1), bound(stop, length, lambda x: minimum(x, length), lambda x: x)

    def backward() -> Sequence[Value]:
        clamps = (lambda x: minimum(x, length - 1)), (lambda x: maximum(x, -1))
        return bound(start, length - 1, *clamps), bound(stop, integer(-1), *clamps)

    first, end = choose(step > 0, forward, backward)
    count = count_steps(first, end, step)
    count = count if count is length else within(count, 0, length)
    if step is ONE and start is not None and stop is not None and (stop - start) is ONE:
        count = within(count, 0, 1)  # Which `squeeze` wants to know of `k : k + 1`.
    return first, count, step


# Iterators, as one loop uses them up


def enumerate_(iterable: Term, start: Term = python_int(ZERO)) -> Iteration:
    inner, first = iterate(iterable), arguments.exact_index(start)

    def item(k: Value) -> Term:
        return Tuple([python_int(exact("add", k - inner.start, first)), inner.item(k)])

    return replace(inner, item=item)


def zip_(*iterables: Term, strict: Term = FALSE_TERM) -> Iteration:
    inner = [iterate(iterable) for iterable in iterables]
    if not inner:
        return Iteration(ZERO, ZERO, python_int)

    def size() -> Value:
        return reduce(minimum, map(length_of, inner))

    def item(k: Value) -> Term:
        return Tuple([each.item(within(each.start + k, each.start, each.stop - 1)) for each in inner])

    if arguments.known(strict, "`strict`"):
        # Python raises only when the shortest runs out, so the body has run by then.
        def more(k: Value) -> Value:
            check(
                (k < size()) | equals(size(), reduce(maximum, map(length_of, inner))),
                ValueError,
                "zip() arguments differ in length",
            )
            return k < size()

        return Iteration(ZERO, integer(2**63 - 1), item, more)
    if any(each.more for each in inner):
        return Iteration(
            ZERO,
            reduce(minimum, [count_steps(each.start, each.stop, ONE) for each in inner]),
            item,
            lambda k: reduce(operator.and_, [each.more(each.start + k) for each in inner if each.more]),
            size,
        )
    return Iteration(ZERO, size(), item)


def reversed_(sequence: Term, /) -> Iteration:
    if isinstance(sequence, Iteration | Generator) or class_of(sequence):
        raise CompileError("`reversed` needs a built-in sequence", "make a list of this first")
    if isinstance(sequence, Range):
        _require_end(sequence)
    inner = iterate(sequence)
    count = length_of(inner)
    last = inner.start + count - 1

    def place(k: Value) -> Value:
        return within(last - k, inner.start, ADD(inner.stop, integer(-1), detail=EXACT))

    more = inner.more
    return Iteration(ZERO, count, lambda k: inner.item(place(k)), more and (lambda k: more(place(k))))


# Tuples, and lists that nothing changes


def pick(items: Sequence[Term], k: Value, kind: Type | None = None) -> Term:
    """The item at a position that is known to be in range. `kind` is a type that holds them all."""
    if isinstance(k, Constant):
        return items[int(k.value)]
    kind = kind or reduce(join, map(type_of, items))
    if isinstance(kind, ConflictType):
        raise CompileError(f"these items are {kind}, so only a constant index can choose among them")
    if isinstance(kind, StringType) and all(isinstance(item, Static) for item in items):
        return constant_among([arguments.known(item, "") for item in items], k, kind)
    if any(map(is_made_by_copying, kind.walk())):
        return assemble(kind, iter(_bisect(items, k, 0, partial(flatten, kind=kind))))
    rows = [flatten(item, kind) for item in items]
    if any(leaf.type is BUFFER for leaf in rows[0]):  # A branch keeps track of which buffer is owned.
        return assemble(kind, iter(_bisect(rows, k, 0)))
    return assemble(kind, iter([_pick_value(column, k) for column in zip(*rows, strict=True)]))


def _bisect(
    rows: Sequence[Any], k: Value, first: int, read: Callable[[Any], Sequence[Value]] = list
) -> Sequence[Value]:
    """`read(rows[k - first])`, by a balanced tree of branches."""
    if len(rows) == 1:
        return read(rows[0])
    half = len(rows) // 2
    middle = first + half
    return choose(
        k < middle, lambda: _bisect(rows[:half], k, first, read), lambda: _bisect(rows[half:], k, middle, read)
    )


def _pick_value(column: Sequence[Value], k: Value) -> Value:
    if (loaded := tables.look_up(column, k)) is not None:
        return loaded
    if len(column) > FEW_ITEMS:
        return _bisect([(value,) for value in column], k, 0)[0]
    return by_tag(k, {number: (value,) for number, value in enumerate(column)})[0]


@lowers((Tuple, "__iter__"), (ListLiteral, "__iter__"))
def _iterate_items(sequence: Compound) -> Iteration:
    return Iteration(ZERO, integer(len(sequence.items)), lambda k: pick(sequence.items, k))


@lowers((Tuple, "__len__"), (ListLiteral, "__len__"))
def _count_items(sequence: Compound) -> Term:
    return python_int(integer(len(sequence.items)))


@lowers((Tuple, "__getitem__"))
@takes_unions
def item_of(sequence: Compound, index: Term) -> Term:
    if isinstance(index, Slice):
        return fixed_or_variable(
            lambda: _fixed_slice(sequence, index), lambda: _on_list(operator.getitem, sequence, index)
        )
    what = "tuple" if isinstance(sequence, Tuple) else "list"
    if not sequence.items:
        fail(IndexError, f"{what} index out of range")
    return pick(sequence.items, position(index, integer(len(sequence.items)), what))


def _fixed_slice(sequence: Compound, index: Slice) -> Term:
    bounds = arguments.known(Tuple(index.items), "this slice of a tuple")
    with arguments.at_compile_time():
        return Tuple(sequence.items[slice(*bounds)])


def _on_list(function: Callable[..., object], sequence: Compound, operand: Term) -> Term:
    with analysis().unrolled_copy("as a list"):
        items = apply(list, sequence)
    return apply(function, items, operand)


@lowers((Tuple, "__add__"), (VariableTuple, "__add__"))
def _concatenate(first: Compound, second: Term) -> Term:
    if isinstance(second, Tuple | VariableTuple) and VariableTuple in (type(first), type(second)):
        return frozen(compiled(in_python.chained)(first, second))
    if not isinstance(second, Tuple):
        raise arguments.wrong(second, "a tuple")
    return Tuple([*first.items, *second.items])


@lowers((Tuple, "__mul__"))
def _repeat(items: Tuple, count: Term) -> Term:
    return fixed_or_variable(lambda: _fixed_repeat(items, count), lambda: _on_list(operator.mul, items, count))


def _fixed_repeat(items: Tuple, count: Term) -> Term:
    times = arguments.known(python_int(arguments.exact_index(count)), "the count")
    if len(items.items) * times > MAX_ITEMS:
        raise CompileError(f"this tuple would have more than {MAX_ITEMS:,} items", "use a list or an array")
    return Tuple([*items.items] * times)


@lowers((Tuple, "__contains__"), (ListLiteral, "__contains__"))
@takes_unions
def _contains(sequence: Compound, wanted: Term) -> Term:
    def among(items: Sequence[Term]) -> Value:
        if tables.is_table(items):
            return test(compiled(in_python.contains)(Tuple(items), wanted))
        return reduce(operator.or_, [test(apply(in_python.is_match, item, wanted)) for item in items], FALSE)

    if not tables.are_many_constants(sequence.items):
        return python_bool(among(sequence.items))
    by_type: dict[Type, list[Term]] = {}  # One table would round a large int to a float.
    for item in sequence.items:
        by_type.setdefault(type_of(item), []).append(item)
    return python_bool(reduce(operator.or_, map(among, by_type.values())))


@lowers(tuple)
def _tuple(iterable: Term = Tuple(()), /) -> Term:
    return fixed_or_variable(lambda: Tuple(fixed_items(iterable)), lambda: apply(list, iterable), iterable)

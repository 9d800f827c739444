"""The meaning of `while` and `for`. A `for` may be unrolled, or have its first iteration peeled."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from itertools import product

from kernelyard.tasks.analyze import calls
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.control import CarriedConflict, LeavesEarly
from kernelyard.tasks.analyze.terms import (
    UNBOUND,
    AnyListType,
    Array,
    Compound,
    ConflictType,
    Either,
    Iteration,
    Maybe,
    Range,
    Term,
    Tuple,
    Union,
    holds,
    is_sequence,
    join,
    type_of,
)
from kernelyard.tasks.analyze.terms.transient import rewinder
from kernelyard.tasks.analyze.terms.unions import given_case, has_one_rank, is_rare
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.ir.core import ZERO, Constant, Region, Statement, integer
from kernelyard.tasks.lowerings.python.iterating import iterate
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.stopping import fail_in_generator, guarded
from kernelyard.tasks.model.diagnostics import CompileError

_Build = Callable[[Sequence[Term]], Sequence[Term]]

#: A loop is copied for the dtypes of its arrays at most this often.
_MAX_COPIES = 4
_UNROLLED_TRIPS, _UNROLLED_STATEMENTS = 16, 40
#: A loop that holds peeled loops to this depth has its body compiled as a procedure.
_MAX_PEELED_DEPTH = 2


@lowers(flow.LOOP)
def _loop(s: Statement, *initial: Term) -> Sequence[Term]:
    a, body = analysis(), s.regions[0]
    return _unswitched(body, initial, lambda terms: a.loop(None, terms, partial(a.run, body), a.place))


@lowers(untyped.EACH)
def _each(s: Statement, iterable: Term, *initial: Term) -> Sequence[Term]:
    body = s.regions[0]

    def run(narrowed: Term) -> Term:
        return Tuple(_unswitched(body, (narrowed, *initial), lambda terms: _for(body, terms[0], terms[1:])))

    build = partial(analysis().narrow, iterable, run)
    results = guarded(build, fail_in_generator) if s.detail == untyped.OF_GENERATOR else build()
    assert isinstance(results, Tuple)
    return results.items


def _unswitched(body: Region, terms: Sequence[Term], build: _Build) -> Sequence[Term]:
    """Copy a loop for each dtype that an array in it may have, so that no iteration has to test that.

    Rare dtypes, and those for which a copy does not compile, get the loop with its unions as they are. What such a
    dtype cannot do then raises only if it is reached, which for the `float64` of an empty list is never.
    """
    a = analysis()
    variables = {value: a.frame.terms[value] for value in calls.captured(body)}
    choices, copies = _cases_to_copy([*terms, *variables.values()], a.copies), a.copies
    if not choices:
        return build(terms)
    statement, rewind = a.frame.statement, rewinder(terms)
    combinations = list(product(*choices.values()))

    def copy(positions: tuple[int, ...]) -> Sequence[Term]:
        """With no positions, no union is decided, here or in the loops inside."""

        def decided(term: Term) -> Term:
            return reduce(lambda t, case: given_case(t, *case), zip((u.tag for u in choices), positions), term)  # noqa: B905

        a.frame.terms.update({value: decided(term) for value, term in variables.items()})
        a.frame.statement, a.copies = statement, copies * len(combinations) if positions else _MAX_COPIES + 1
        rewind()
        with a.unrolled_copy(positions):
            return build([*map(decided, terms)])

    def copy_if_it_compiles(positions: tuple[int, ...]) -> Sequence[Term]:
        take_back = a.checkpoint()
        with suppress(CompileError):
            return copy(positions)
        take_back()
        return copy(())

    def among(remaining: Sequence[tuple[int, ...]]) -> Sequence[Term]:
        if not remaining:
            return copy(())
        first = partial(copy_if_it_compiles, remaining[0])
        if len(remaining) == 1 and all(len(usual) == len(union.cases) for union, usual in choices.items()):
            return first()
        applies = reduce(operator.and_, map(Union.is_case, choices, remaining[0]))
        return a.branches(applies, first, partial(among, remaining[1:]))

    try:
        return among(combinations)
    finally:
        a.copies = copies
        a.frame.terms.update(variables)


def _cases_to_copy(terms: Sequence[Term], copies: int) -> dict[Union, list[int]]:
    """As many of the unions of arrays as the copies allow, each with the positions of its cases that are not rare."""
    unions = {t.tag: t for t in terms if isinstance(t, Union) and t.type.of_arrays and has_one_rank(t.type)}
    choices = {}
    for union in unions.values():
        usual = [k for k, member in enumerate(union.type.members) if not is_rare(member, union.type)]
        if copies * len(usual) <= _MAX_COPIES:
            choices[union], copies = usual, copies * len(usual)
    return choices


def _for(body: Region, iterable: Term, carried: Sequence[Term]) -> Sequence[Term]:
    a, iteration = analysis(), iterate(iterable)
    place, site, start, stop = a.place, a.site, iteration.start, iteration.stop
    step = partial(a.run, body)
    if stop is start:
        return carried
    if isinstance(stop, Constant) and start is ZERO and _should_unroll(body, iterable, stop.value):
        take_back, unrolled = a.checkpoint(), carried
        with suppress(LeavesEarly):
            for k in range(stop.value):
                with a.unrolled_copy(k):
                    unrolled = a.once([iteration.item(integer(k)), *unrolled], step)
            return unrolled
        take_back()
    if not (body in a.peeled and _should_outline(body)):
        try:
            return a.loop(iteration, carried, step, place)
        except CarriedConflict:
            if not _has_one_exit(body):
                raise
    a.site = site
    a.peeled.add(body)
    return _peeled(iteration, carried, partial(_outlined_iteration, body) if _should_outline(body) else step)


def _should_outline(body: Region) -> bool:
    """Peeling copies a loop's body, so each level of a nest would double the code."""

    def depth(region: Region) -> int:
        return max((depth(inner) + (inner in peeled) for s in region.body for inner in s.regions), default=0)

    peeled = analysis().peeled
    deep = analysis().in_authors_code and depth(body) >= _MAX_PEELED_DEPTH
    return deep and all(s.op is not flow.RETURN for s in body.walk())


def _list_origins(terms: Sequence[Term]) -> set[Hashable]:
    parts = (part for term in terms for part in type_of(term).walk())
    return {origin for part in parts if isinstance(part, AnyListType) for origin in part.origins}


def _holds_inner_lists(origins: set[Hashable]) -> bool:
    elements = filter(None, map(analysis().lists.elements.get, origins))
    return any(isinstance(part, AnyListType) for element in elements for part in element.walk())


def _has_known_length(term: Term) -> bool:
    """Whether it is an array whose type says less of its shape than analysis knows."""
    return isinstance(term, Array) and any(length.high <= 1 or length.low == length.high for length in term.shape)


def _outlined_iteration(body: Region, terms: Sequence[Term]) -> Sequence[Term]:
    a = analysis()
    mark, captured = a.mark(), [a.frame.terms[value] for value in calls.captured(body)]
    # A list's origin includes the argument types of the procedure that makes it, so one that came back as an argument
    # would give a new type each time.
    with suppress(CompileError):  # It may need to know more of some variable than its type.
        origins = _list_origins([*terms, *captured])
        if not any(holds(term, _has_known_length) for term in terms) and not _holds_inner_lists(origins):
            carried = a.call_outlined(body, terms)
            if _list_origins(carried) <= origins and not _holds_inner_lists(origins):
                a.leave(flow.CONTINUE, carried)
    a.undo(mark)
    return a.run(body, terms)


def _peeled(iteration: Iteration, before: Sequence[Term], step: _Build) -> list[Term]:
    """As in `total = 0; for row in m: total += row`, only the first iteration may have other types."""
    a, start = analysis(), iteration.start
    changed: set[int] = set()

    def run() -> Sequence[Term]:
        with a.unrolled_copy("first"):
            first = a.once([iteration.item(start), *before], step)
        after = a.loop(replace(iteration, start=start + 1), first, step)
        changed.update(
            k for k, term in enumerate(after) if isinstance(join(type_of(term), type_of(before[k])), ConflictType)
        )
        return after

    ran = start < iteration.stop if iteration.more is None else iteration.more(start)
    merged = a.branches(ran, run, lambda: [UNBOUND if k in changed else term for k, term in enumerate(before)])
    a.frame.has_either = True
    return [
        Either(ran, term.term, before[k]) if k in changed and isinstance(term, Maybe) else term
        for k, term in enumerate(merged)
    ]


def _has_one_exit(body: Region) -> bool:
    def leaves(region: Region) -> int:
        inner = sum(leaves(part) for s in region.body if not s.op.loop for part in s.regions)
        return inner + (region.body[-1].op in (flow.BREAK, flow.CONTINUE))

    return leaves(body) == 1 and body.body[-1].op is flow.CONTINUE


def _should_unroll(body: Region, iterable: Term, count: int) -> bool:
    """Over a tuple, each item then keeps its own type, and a comprehension a fixed length."""
    if isinstance(iterable, Compound) and is_sequence(iterable):
        alike = len({type_of(item) for item in iterable.items}) == 1
    elif (isinstance(iterable, Iteration) and not iterable.more) or (
        isinstance(iterable, Range) and any(s.op is untyped.COLLECT for s in body.body)
    ):
        alike = True
    else:
        return False
    small = all(not s.op.loop and n < _UNROLLED_STATEMENTS for n, s in enumerate(calls.usual(body)))
    return count <= _UNROLLED_TRIPS and (not alike or (small and _has_one_exit(body)))

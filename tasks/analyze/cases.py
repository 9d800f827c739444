"""Applying an operation to a union: once for each case, and then with as little branching as the results allow.

With `s` a `float | float64`, and `y` a Python float:

    s + y       both cases are the same statements, so one copy serves, and the tag is passed on;
    s / y       only a Python float raises for a zero, so the cases run together, with that check guarded by the tag;
    round(s, 2) they have nothing in common, so a branch on the tag chooses one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NoReturn, TypeVar

from kernelyard.tasks.analyze.control import ControlBuilder
from kernelyard.tasks.analyze.terms import Scalar, Static, Term, Union, assemble, flatten, join, string_type_of, type_of
from kernelyard.tasks.analyze.terms.unions import by_tag, is_rare, principal_case, with_rare
from kernelyard.tasks.dialects import arith, flow
from kernelyard.tasks.dialects.arith import equals
from kernelyard.tasks.ir.core import FALSE, TRUE, Region, Statement, Value
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.limit_errors import BeyondTypes, IndexNotCompiled, NotCompiled
from kernelyard.tasks.model.types import Type
from kernelyard.tasks.rewrite.clone import Cloner

_Use = Callable[[int], Term]
F = TypeVar("F", bound=Callable[..., object])

#: Cases run together only if each has at most this many statements of its own, and together they cost little more
#: than the dearest.
_MAX_STATEMENTS, _MAX_EXTRA_COST = 32, 8


def takes_unions(lowering: F) -> F:
    """Mark a lowering that is given unions whole. If it refuses one, it is tried for each case after all."""
    lowering.takes_unions = True  # type: ignore[attr-defined]
    return lowering


def takes_anything(lowering: F) -> F:
    """Mark a lowering that only passes its arguments on, and so is also given optional values as they are."""
    lowering.takes_anything = True  # type: ignore[attr-defined]
    return lowering


def takes_strings(lowering: F) -> F:
    """As `takes_unions`, for unions of strings alone. Case by case, a loop could make ever more constants of them."""
    lowering.takes_strings = True  # type: ignore[attr-defined]
    return lowering


def takes_strings_whole(lowering: object) -> bool:
    return hasattr(lowering, "takes_strings")


def is_taken_whole(union: Union, lowering: object) -> bool:
    return hasattr(lowering, "takes_unions") or (takes_strings_whole(lowering) and bool(string_type_of(union)))


class BadIndex(CompileError):
    """A subscript for which NumPy raises IndexError."""


@dataclass(slots=True)
class _Case:
    position: int
    rare: bool
    body: list[Statement] = field(default_factory=list)
    #: None if it always raises.
    result: Term | None = None
    #: The result, flattened as the type that holds those of all the cases.
    leaves: Sequence[Value] = ()
    #: For the statements that it shares with the first case: that one's values, by its own.
    shared: dict[Value, Value] = field(default_factory=dict)


def split(
    builder: ControlBuilder, union: Union, use: _Use, error: type[Exception], principal: int | None, *, strict: bool
) -> Term:
    """Call `use` with the position of each case. One that cannot be compiled raises `error`, if it is reached.

    The principal case says what the result's principal type is, and if `strict` it must compile. By default it is the
    union's own.
    """
    members = union.type.members
    if principal is not None:
        built = [_Case(k, k != principal) for k in range(len(members))]
    else:
        built = [_Case(k, is_rare(member, union.type)) for k, member in enumerate(members)]
        principal = principal_case(union.type)
    return _split(builder, union.tag, built, use, error, principal if strict else None)


def tell_apart(results: Sequence[Term]) -> bool:
    """Whether what the cases gave are different constants, as from `isinstance` or `.dtype`."""
    known = all(isinstance(r, Static) or (isinstance(r, Scalar) and r.literal is not None) for r in results)
    return known and len({type_of(result, literals=True) for result in results}) > 1


def _split(
    builder: ControlBuilder, tag: Value, built: list[_Case], use: _Use, error: type[Exception], principal: int | None
) -> Term:
    _build(builder, built, use, error, principal)
    kind = _result_type(builder, built)
    live = [case for case in built if case.result is not None]
    for case in built:
        if case.result is None:
            _raise_in(builder, tag, case)
    if not live:
        builder.terminate(flow.UNREACHABLE)
    results = [case.result for case in live if case.result is not None]
    if kind is None or len(live) == 1:
        builder.adopt(live[0].body)
        return results[0]

    for case, result in zip(live, results, strict=True):
        with builder.resume(case.body):
            case.leaves = flatten(result, kind)
    common, alike = _common_start(live), all(type_of(result) is kind for result in results)
    if all(len(case.body) == common and _gives_the_same(case, live[0]) for case in live) and alike:
        builder.adopt(live[0].body)
        return results[0]
    leaves = _together(builder, tag, live, common)
    return assemble(kind, iter(_branches(builder, tag, live) if leaves is None else leaves))


def _result_type(builder: ControlBuilder, cases: list[_Case]) -> Type | None:
    """The type that holds the results, if there are several. A rare case whose result would conflict raises instead."""
    results = {k: case.result for k, case in enumerate(cases) if case.result is not None}
    if len(results) < 2:
        return None
    rare = [k for k in results if cases[k].rare] if not all(cases[k].rare for k in results) else []
    kind = reduce(join, [type_of(result) for k, result in results.items() if k not in rare])
    for k in rare:
        if (wider := with_rare(kind, type_of(results[k]))) is None:
            cases[k].result = None
            with builder.resume(cases[k].body):
                flow.fail(BeyondTypes, "the number of axes of this result depends on its lengths")
        kind = wider or kind
    return kind


def usually(builder: ControlBuilder, condition: Value, then: Callable[[], Term], otherwise: Callable[[], Term]) -> Term:
    """A branch whose second side is a rare case: it has no say in the principal type, and need not compile."""
    if condition is TRUE or condition is FALSE:
        return then() if condition is TRUE else otherwise()
    return _split(builder, condition, [_Case(1, False), _Case(0, True)], lambda k: (otherwise, then)[k](), TypeError, 1)


def _raise_at_run_time(error: type[Exception], refusal: CompileError) -> NoReturn:
    cls = IndexNotCompiled if isinstance(refusal, BadIndex) else NotCompiled if error is TypeError else error
    flow.fail(cls, refusal.message.replace("{", "{{").replace("}", "}}"))


def _build(
    builder: ControlBuilder,
    cases: list[_Case],
    use: _Use,
    error: type[Exception],
    principal: int | None,
) -> None:
    """The principal case must compile, so it is tried first. Without one, some case must."""
    site, refused = builder.site, 0
    for case in sorted(cases, key=lambda case: case.position != principal):
        with builder.inside(Region((), case.body)):
            mark = builder.mark()
            try:
                case.result = use(case.position)
            except CompileError as refusal:
                refused += 1
                if case.position == principal or refused == len(cases):
                    raise
                builder.undo(mark)
                builder.site = site
                _raise_at_run_time(error, refusal)


def _raise_in(builder: ControlBuilder, tag: Value, case: _Case) -> None:
    first = case.body[0]
    if first.op is flow.FAIL:
        flow.CHECK(~equals(tag, case.position), *first.args, detail=first.detail)
    else:
        regions = Region((), case.body), Region((), [Statement(flow.YIELD, ())])
        builder.append(flow.IF, (equals(tag, case.position),), (), flow.RARELY, regions)


# Sharing statements


def _common_start(cases: Sequence[_Case]) -> int:
    """How many statements all the cases begin with."""
    first, *others = cases
    for count, s in enumerate(first.body):
        if not all(count < len(case.body) and _matches(case.body[count], s, case.shared) for case in others):
            return count
    return len(first.body)


def _matches(s: Statement, model: Statement, shared: dict[Value, Value]) -> bool:
    """Whether two statements differ only in the names of values. If so, `shared` gains those of `s`."""
    if s.op is not model.op or [shared.get(arg, arg) for arg in s.args] != list(model.args) or s.detail != model.detail:
        return False
    for region, other in zip(s.regions, model.regions, strict=True):
        if len(region.body) != len(other.body) or not _pair(region.params, other.params, shared):
            return False
        if not all(_matches(x, y, shared) for x, y in zip(region.body, other.body, strict=True)):
            return False
    return _pair(s.results, model.results, shared)


def _pair(values: Sequence[Value], models: Sequence[Value], shared: dict[Value, Value]) -> bool:
    alike = [(v.type, v.low, v.high) for v in values] == [(v.type, v.low, v.high) for v in models]
    if alike:
        shared.update(zip(values, models, strict=True))
    return alike


def _gives_the_same(case: _Case, first: _Case) -> bool:
    return [case.shared.get(leaf, leaf) for leaf in case.leaves] == list(first.leaves)


# Running the cases together, or one of them


def _is_harmless(s: Statement) -> bool:
    """Whether it may run on values that mean nothing."""
    return s.op is flow.CHECK or (s.op.pure and not s.op.guarded and s.op is not arith.WITHIN)


def _cost(statements: Sequence[Statement]) -> float:
    return sum(s.op.cost for s in statements)


def _together(builder: ControlBuilder, tag: Value, cases: Sequence[_Case], common: int) -> Sequence[Value] | None:
    """Run every case and select among the results, or return None if that would be unsafe or slow."""
    own = [case.body[common:] for case in cases]
    if not all(len(body) <= _MAX_STATEMENTS and all(map(_is_harmless, body)) for body in own):
        return None
    mark, site = builder.mark(), builder.site
    builder.adopt(cases[0].body[:common])
    rows = {case.position: _speculate(tag, case, body) for case, body in zip(cases, own, strict=True)}
    builder.site = site
    if _cost(builder.body[mark[0] + common :]) > max(map(_cost, own)) + _MAX_EXTRA_COST:
        builder.undo(mark)
        return None
    return by_tag(tag, rows)


def _speculate(tag: Value, case: _Case, body: list[Statement]) -> Sequence[Value]:
    def check(cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        condition, *values = args
        flow.CHECK(arith.select(equals(tag, case.position), condition, TRUE), *values, detail=s.detail)
        return ()

    def wrapping(cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        return (s.op(*args, detail=None if s.detail == arith.EXACT else s.detail),)

    cloner = Cloner({flow.CHECK: check} | dict.fromkeys(arith.RING.values(), wrapping))
    cloner.values = case.shared.copy()
    return cloner.inline(Region((), [*body, Statement(flow.YIELD, case.leaves)]))


def _branches(builder: ControlBuilder, tag: Value, cases: Sequence[_Case]) -> Sequence[Value]:
    first, *others = cases
    if not others:
        builder.body += first.body
        return first.leaves
    likelihood = flow.RARELY if first.rare else flow.USUALLY if all(case.rare for case in others) else None
    return builder.choose(
        equals(tag, first.position),
        lambda: _branches(builder, tag, [first]),
        lambda: _branches(builder, tag, others),
        likelihood,
    )

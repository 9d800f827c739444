"""Values whose type depends on the path that led here. `UnionType` has the layout, and `analyze.cases` uses them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import islice
from typing import TypeGuard

from kernelyard.tasks.analyze.terms.casting import astype, promote
from kernelyard.tasks.analyze.terms.compounds import Compound, CompoundType
from kernelyard.tasks.analyze.terms.protocol import (
    ConflictType,
    Kind,
    Term,
    assemble,
    flatten,
    join,
    kind_of,
    to_result,
    type_of,
)
from kernelyard.tasks.analyze.terms.scalars import Scalar
from kernelyard.tasks.analyze.terms.statics import Static
from kernelyard.tasks.dialects.arith import equals, select
from kernelyard.tasks.dialects.flow import choose
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import Constant, Unused, Value, constant, unused
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.object_types import STR, EnumType
from kernelyard.tasks.model.types import (
    BUFFER,
    DTYPES,
    PYTHON_CLASSES,
    ArrayType,
    ScalarType,
    TupleType,
    Type,
    UnionType,
)

#: Members are sorted, so that two unions of the same types have the same tags.
_ORDER: dict[Type | None, int] = {kind: rank for rank, kind in enumerate((*PYTHON_CLASSES, *DTYPES))}
#: A union of dtypes has a principal type too, so that `np.zeros(n, a.dtype)` has the same rare members as `a`.
_NAMED = {type_of(Static(name)): kind for kind in DTYPES for name in (to_dtype(kind), to_dtype(kind).type)}
_MAX_MEMBERS = 256


@dataclass(slots=True, eq=False)
class Union(Term):
    """`cases[tag]`. The values in the other cases mean nothing."""

    type: UnionType
    leaves: Sequence[Value]
    cases: Sequence[Term]

    @property
    def tag(self) -> Value:
        return self.leaves[0]

    @property
    def promoted(self) -> Scalar:
        """For numbers: the value as the principal type, which may not hold it exactly."""
        principal = self.type.principal
        assert principal is not None
        return Scalar(principal, self.leaves[1 : 1 + len(principal.leaves)])

    def is_case(self, position: int) -> Value:
        return equals(self.tag, position)


def by_case(union: Union, compute: Callable[[Scalar], Sequence[Value]]) -> list[Value]:
    """A function of a union of numbers. It is computed for every case, so it must be cheap and never raise."""
    return by_tag(union.tag, {k: compute(case) for k, case in enumerate(union.cases) if isinstance(case, Scalar)})


def holds_only(term: Term, kinds: str) -> TypeGuard[Union]:
    """Whether it is a union of numbers whose kinds, in NumPy's letters, are all among these."""
    members = term.type.members if isinstance(term, Union) else ()
    return bool(members) and all(isinstance(member, ScalarType) and member.kind in kinds for member in members)


def members_of(kind: Type) -> Sequence[Type]:
    return kind.members if isinstance(kind, UnionType) else (kind,)


def principal_of(kind: Type) -> ScalarType | None:
    """The type of a number, the dtype of an array, the type that a dtype names, or the principal type of a union."""
    if isinstance(kind, UnionType):
        return kind.principal
    if isinstance(kind, ScalarType | ArrayType):
        return kind if isinstance(kind, ScalarType) else kind.dtype
    return _NAMED.get(kind)


def principal_case(union: UnionType) -> int | None:
    """The position of the member that has the principal type, if one does."""
    own = [principal_of(member) for member in union.members if _family(member) == _family(union)]
    return own.index(union.principal) if union.principal is not None and union.principal in own else None


def is_rare(member: Type, union: UnionType) -> bool:
    """Whether it had no say in the principal type."""
    own = principal_of(member)
    if _family(member) != _family(union):
        return True
    return own is not None and union.principal is not None and promote(own, union.principal) is not union.principal


def has_one_rank(union: UnionType) -> bool:
    return len(set(map(_family, union.members))) == 1


def with_rare(usual: Type, rare: Type) -> Type | None:
    """The type that holds both, and has the principal types of the first. None if that would be a conflict.

    Beside an array, the rare type may have another rank, as the cross product of two vectors in the plane has.
    """
    if isinstance(members_of(usual)[0], ArrayType) and principal_of(rare) is not None:
        joined = usual if usual is rare else _union(usual, rare)
    else:
        joined = join(usual, rare)
    conflicts = [sum(isinstance(part, ConflictType) for part in kind.walk()) for kind in (usual, joined)]
    return None if conflicts[1] > conflicts[0] else _led_by(joined, usual)


def _led_by(kind: Type, usual: Type) -> Type:
    """A type that `usual` was joined into, with the principal types that `usual` has."""
    if isinstance(kind, UnionType):
        return UnionType(kind.members, principal_of(usual))
    if type(kind) is TupleType and type(usual) is TupleType:
        return TupleType(tuple(map(_led_by, kind.items, usual.items)))
    if type(kind) is CompoundType and type(usual) is CompoundType:  # As the bound method in `(2**n).bit_length()`.
        return CompoundType(kind.cls, kind.fields, tuple(map(_led_by, kind.items, usual.items)))
    return kind


def by_tag(tag: Value, rows: Mapping[int, Sequence[Value]]) -> list[Value]:
    """`rows[tag]`, for a tag that is one of the keys."""
    return [_by_tag(tag, dict(zip(rows, column, strict=True))) for column in zip(*rows.values(), strict=True)]


def _by_tag(tag: Value, column: dict[int, Value]) -> Value:
    if all(isinstance(value, Constant) and value is constant(tag.type, k) for k, value in column.items()):
        return tag
    used = [(k, value) for k, value in column.items() if not isinstance(value, Unused)]
    (_, chosen), *others = used or column.items()
    for k, value in others:
        if value is not chosen:
            chosen = _either(equals(tag, k), value, chosen)
    return chosen


def _either(condition: Value, x: Value, y: Value) -> Value:
    if x.type is BUFFER:  # A branch keeps track of which buffer is owned.
        return choose(condition, lambda: (x,), lambda: (y,))[0]
    return select(condition, x, y)


def unions_in(terms: Sequence[Term]) -> Iterator[Union]:
    """The unions among these terms, and among the items of those that are compounds."""
    for term in terms:
        if isinstance(term, Union):
            yield term
        elif isinstance(term, Compound):
            yield from unions_in(term.items)


def substituted(term: Term, change: Callable[[Term], Term]) -> Term:
    """A term with a change made to it, or else to its items."""
    if (changed := change(term)) is not term or not isinstance(term, Compound):
        return changed
    items = [substituted(item, change) for item in term.items]
    return term if items == list(term.items) else replace(term, items=items)


def given_case(term: Term, tag: Value, position: int) -> Term:
    """What a term is where a tag is known. All the unions in it that have this tag are decided at once."""

    def decide(part: Term) -> Term:
        has_tag = isinstance(part, Union) and part.tag is tag and position < len(part.cases)
        return part.cases[position] if isinstance(part, Union) and has_tag else part

    return substituted(term, decide)


def has_mixed_number(kind: Type) -> bool:
    """Whether it is a union of numbers, or a tuple with one in it."""
    if isinstance(kind, TupleType):
        return any(map(has_mixed_number, kind.items))
    return isinstance(kind, UnionType) and kind.of_numbers


def known_to_be(term: Term, kind: Type) -> Term:
    """A term without the cases of its unions of numbers that a narrower type rules out."""
    if isinstance(term, Compound) and isinstance(kind, TupleType) and has_mixed_number(type_of(term)):
        return replace(term, items=[known_to_be(*pair) for pair in zip(term.items, kind.items, strict=True)])
    members = set(members_of(kind))
    if not (isinstance(term, Union) and term.type.of_numbers and members < set(term.type.members)):
        return term
    rows = {k: flatten(case, kind) for k, case in enumerate(term.cases) if term.type.members[k] in members}
    return assemble(kind, iter(by_tag(term.tag, rows)))


def _family(kind: Type) -> Hashable:
    first = members_of(kind)[0]
    return kind_of(first).family(first)


def _merged(a: Type, b: Type) -> Type | None:
    """One member that holds both, as for two layouts of an array."""
    return a if a is b else kind_of(a).join(a, b)


@cache
def _union(a: Type, b: Type) -> Type:
    members = list(members_of(a))
    for new in members_of(b):
        for position, old in enumerate(members):
            if (merged := _merged(old, new)) is not None:
                members[position] = merged
                break
        else:
            members.append(new)
    if len(members) > _MAX_MEMBERS:
        if not isinstance(string := reduce(join, [STR, *members]), ConflictType):
            return string
        raise CompileError(f"this is one of more than {_MAX_MEMBERS} constants, depending on the path that led here")
    first, second = principal_of(a), principal_of(b)
    if first is None or second is None:
        return UnionType(tuple(members), None)
    members.sort(key=lambda member: (_family(member) != _family(a), _ORDER[principal_of(member)]))
    return members[0] if len(members) == 1 else UnionType(tuple(members), promote(first, second))


class _Unions(Kind[Union, UnionType], classes=(Union, UnionType)):
    def type_of(self, term: Union, literals: bool) -> Type:
        return term.type

    def flatten(self, term: Term, kind: UnionType) -> list[Value]:
        if isinstance(term, Union):
            if term.type is kind:
                return list(term.leaves)
            return by_tag(term.tag, {k: self.flatten(case, kind) for k, case in enumerate(term.cases)})
        own = type_of(term)
        position = next(k for k, member in enumerate(kind.members) if _merged(member, own) is member)
        slots = [[unused(leaf) for leaf in slot.leaves] for slot in kind.slots]
        if isinstance(term, Scalar) and kind.of_numbers and kind.principal is not None:
            slots[0] = list(astype(term, kind.principal).parts)
        slots[kind.places[position]] = flatten(term, kind.members[position])
        return [constant(kind.tag, position), *(leaf for slot in slots for leaf in slot)]

    def assemble(self, kind: UnionType, leaves: Iterator[Value]) -> Term:
        tag, slots = next(leaves), [list(islice(leaves, len(slot.leaves))) for slot in kind.slots]
        cases = [assemble(member, iter(slots[place])) for member, place in zip(kind.members, kind.places, strict=True)]
        if isinstance(tag, Constant) and tag.value < len(cases):
            return cases[int(tag.value)]
        union = Union(kind, [tag, *(leaf for slot in slots for leaf in slot)], cases)
        for case, place in zip(cases, kind.places, strict=True):
            if isinstance(case, Scalar) and kind.of_numbers and place:
                case.promoted = union.promoted
        return union

    def join(self, a: Type, b: Type) -> Type | None:
        family = _family(a)
        return _union(a, b) if family is not None and family == _family(b) else None

    def parts(self, term: Union) -> Sequence[Term]:
        return term.cases

    def to_result(self, kind: UnionType) -> Type:
        members = tuple(map(to_result, kind.members))
        enums = [member for member in members if isinstance(member, EnumType)]
        if len(enums) == len(members) and len({member.cls for member in enums}) == 1:
            return EnumType(enums[0].cls, tuple(member.values[0] for member in enums))
        return UnionType(members, kind.principal)

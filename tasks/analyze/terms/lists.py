"""Lists, and which of them live on the heap.

A list starts out as a `ListLiteral`, whose items analysis holds like a tuple's, so that `np.zeros([n, m])` costs
nothing. If anything changes it, it must be on the heap from the start, with one type for all that is ever put in it.
Analysis learns that only when it reaches the change. It notes it in `HeapLists`, and goes on with a stand-in to learn
about all the other lists too. The IR of such a pass is thrown away, and the next pass knows.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial, reduce
from typing import NoReturn

from kernelyard.tasks.analyze.terms.compounds import Compound, CompoundKind, Tuple
from kernelyard.tasks.analyze.terms.fields import FieldsType
from kernelyard.tasks.analyze.terms.protocol import (
    ConflictType,
    Kind,
    Term,
    from_signature,
    holds,
    join,
    kind_of,
    to_result,
    type_of,
)
from kernelyard.tasks.analyze.terms.scalars import Scalar
from kernelyard.tasks.analyze.terms.statics import NOTHING, Static
from kernelyard.tasks.dialects.lists import LENGTH
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, NULL, TRUE, Value
from kernelyard.tasks.model.diagnostics import CompileError, Site
from kernelyard.tasks.model.object_types import CalledType, StringType
from kernelyard.tasks.model.types import BOOL, FLOAT, INT, ListType, TupleType, Type

#: The places in the program where a list may have been made.
Origins = frozenset[Hashable]

#: The origin of a list that a kernel did not make, and so may not change.
GLOBAL_LIST: Origins = frozenset(["global"])

#: Up to this many items, code for each is cheap, and may fold.
FEW_ITEMS = 64


@dataclass(slots=True, eq=False)
class ListLiteral(Compound):
    """A list that nothing changes."""

    origins: Origins = frozenset()


@dataclass(slots=True, eq=False)
class List(Term):
    """A list that may change, on the heap."""

    buffer: Value
    element: Type
    origins: Origins


def is_sequence(term: Term) -> bool:
    """Whether it is a tuple or a list whose items are known."""
    return type(term) is Tuple or type(term) is ListLiteral


def _is_constant(term: Term) -> bool:
    if isinstance(term, Tuple | ListLiteral):
        return all(map(_is_constant, term.items))
    if isinstance(term, Static):
        return term is NOTHING or type(term.value) in (str, bytes)
    return isinstance(term, Scalar) and term.literal is not None


def is_long_constant(term: Term) -> bool:
    """Whether it is a tuple or a list of many constants, which is better kept in a table than passed as values."""
    return isinstance(term, Tuple | ListLiteral) and len(term.items) > FEW_ITEMS and _is_constant(term)


@dataclass(frozen=True, eq=False, repr=False)
class ListLiteralType(Type):
    items: tuple[Type, ...]
    origins: Origins

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.items))}]"

    @property
    def parts(self) -> tuple[Type, ...]:
        return self.items


@dataclass(frozen=True, eq=False, repr=False)
class HeapListType(ListType):
    origins: Origins


AnyListType = ListLiteralType | HeapListType


class Outdated(Exception):
    """This pass of analysis has assumed too little of some list, and is to stop at once."""


class Mode(Enum):
    """A dearer way to compile a whole kernel, which is turned on only if the kernel needs it."""

    #: Off, a tuple of unknown length is refused, so that its function is tried with its constant arguments known.
    VARIABLE_TUPLES = auto()
    #: Off, an argument of an exception that is neither a number nor a string is kept as text.
    EXACT_EXCEPTIONS = auto()
    #: Off, no set's order is ever seen, so each has a dict's table, which is quicker than CPython's for sets.
    SET_ORDER = auto()


class HeapLists:
    """The element type of the lists made at each place, for those that must live on the heap."""

    def __init__(self, *, cautious: bool = False) -> None:
        self.elements: dict[Hashable, Type] = {}
        #: The origins whose lists have a type of item that the author has chosen, and those of the caller's lists.
        self.declared: set[Hashable] = set()
        self.passed_in: set[Hashable] = set()
        #: Whether a pass stops as soon as the type of a list's items changes, and so never reads an outdated one.
        self.cautious = cautious
        #: Whether the current pass has learnt anything.
        self.outdated = False
        #: Whether any pass has gone on after the type of a list's items had changed.
        self.guessed = False
        #: The places whose iterators are kept or used twice, and so must be generators.
        self.generators: set[Hashable] = set()
        #: The modes that are on, and those that would get past some refusal.
        self.modes: frozenset[Mode] = frozenset()
        self.wanted: set[Mode] = set()
        #: The reads of attributes that this pass has not seen set. If it is the last, they never are.
        self.missing: list[CompileError] = []
        #: For each pass, the items that each line of code put in the lists of each origin.
        self._stored: list[dict[tuple[Hashable, Site | None], list[Term]]] = []

    def note_items(self, origins: Origins, items: Sequence[Term]) -> None:
        for origin in origins:
            self._stored[-1].setdefault((origin, current().site), []).extend(items)

    def may_be_too_wide(self) -> bool:
        """Whether an earlier pass stored a type that the last one does not, as `np.sqrt(x[0])` is a float64 while `x`
        is taken to hold ints, and a float32 once it holds those. Element types only widen, so that one has stayed."""
        *earlier, last = self._stored
        elements = {origin: self.elements.get(origin) for origin, _ in last} if self.guessed else {}
        live = {origin for origin, element in elements.items() if element and not _is_narrowest(element)}
        return any(
            key[0] in live and not _covers(last.get(key, ()), items)
            for stored in earlier
            for key, items in stored.items()
        )

    def widen(self, origins: Origins, types: Iterable[Type]) -> HeapListType:
        """The type of the lists made at these places, which are on the heap and hold items of these types too."""
        if origins & GLOBAL_LIST:
            raise CompileError(
                "a global list, dict or set is a constant, and cannot be changed or returned", "use its `copy`"
            )
        known = [self.elements.get(origin) for origin in origins]
        distinct = dict.fromkeys([*filter(None, known), *types])
        if not distinct:
            raise CompileError("nothing is ever put in this list, so it has no type")
        element = reduce(self._joining(origins), distinct)
        if any(old is not element for old in known):
            if has_conflict(element):
                raise CompileError(f"a list, dict or set holds one kind of item, and this would hold {element}")
            if any(isinstance(part, AnyListType) and part.origins & origins for part in element.walk()):
                what = "an object or a generator" if isinstance(element, FieldsType) else "a list"
                message = f"{what} cannot hold itself, or others that were made at the same place"
                raise CompileError(message, "keep the nodes of a tree or a graph in one list, and link them by index")
            self.elements.update(dict.fromkeys(origins, element))
            self.outdated = True
            self.guessed |= len(distinct) > 1
            if self.cautious and not all(_reads_alike(old, element) for old in distinct):
                raise Outdated
        return HeapListType(element, origins)

    def _joining(self, origins: Origins) -> Callable[[Type, Type], Type]:
        """A dialect may have numbers converted as they are stored, where Python's lists keep the type of each."""
        own = current().lowerings.get((HeapLists, "join"))  # type: ignore[attr-defined]
        return partial(own, origins) if own else join

    def of_parameter(self, origin: Hashable, element: Type) -> HeapListType:
        """The type of the caller's lists, which are on the heap from the start."""
        self.passed_in.add(origin)
        return HeapListType(self.elements.setdefault(origin, element), frozenset([origin]))

    def need_generator(self, place: Hashable) -> NoReturn:
        self.generators.add(place)
        self.outdated = True
        raise Outdated

    def require(self, mode: Mode, refusal: CompileError) -> None:
        """Refuse unless the mode is on. If the refusal ends this pass, the next has it on."""
        if mode not in self.modes:
            self.wanted.add(mode)
            raise refusal

    def turn_on(self, modes: Iterable[Mode]) -> None:
        if not self.modes.issuperset(modes):
            self.modes, self.outdated = self.modes.union(modes), True

    def restart_with(self, mode: Mode) -> NoReturn:
        """Stop this pass, which has the mode off."""
        self.turn_on([mode])
        raise Outdated

    def on_heap(self, items: ListLiteral | List, new: Iterable[Type] = ()) -> List:
        """A list that is about to change, and to be given items of these types."""
        old = [items.element] if isinstance(items, List) else map(type_of, items.items)
        element = self.widen(items.origins, [*old, *new]).element
        if isinstance(items, List) and items.element is element:
            return items
        self.outdated = True
        return List(NULL, element, items.origins)

    def refreshed(self, term: Term) -> Term:
        """The term, or a stand-in if it is a list that this pass has learnt more about since it was made."""
        if isinstance(term, ListLiteral | List) and not term.origins & GLOBAL_LIST:
            return self.on_heap(term) if any(origin in self.elements for origin in term.origins) else term
        return term

    def start_pass(self) -> None:
        """A list of lists learns its type afresh, if that of its items has changed."""
        self.outdated, self.missing = False, []
        self._stored.append({})
        for origin, element in list(self.elements.items()):
            if any(isinstance(part, AnyListType) and self._has_changed(part) for part in element.walk()):
                del self.elements[origin]

    def _has_changed(self, kind: AnyListType) -> bool:
        assumed = kind.element if isinstance(kind, HeapListType) else None
        return any(self.elements.get(origin) is not assumed for origin in kind.origins - GLOBAL_LIST)


def has_conflict(kind: Type) -> bool:
    """That of an attribute is an error only if it is read."""
    return isinstance(kind, ConflictType) or (not isinstance(kind, FieldsType) and any(map(has_conflict, kind.parts)))


def _is_narrowest(kind: Type) -> bool:
    """Whether every type that widens to it is that of the same Python values."""
    return all(part in (INT, FLOAT, BOOL) or isinstance(part, StringType | TupleType) for part in kind.walk())


def _reads_alike(old: Type, widened: Type) -> bool:
    """Whether an item keeps the type that it was read with. Inner lists are judged by their own origins."""
    if isinstance(old, FieldsType) and isinstance(widened, FieldsType):
        return all(_reads_alike(old.locate(name)[1], widened.locate(name)[1]) for name in old.names)
    return old is widened or (isinstance(old, AnyListType) and isinstance(widened, HeapListType))


def _is_transient(term: Term) -> bool:
    return kind_of(term).transient


def _covers(new: Sequence[Term], old: Sequence[Term]) -> bool:
    """Whether the old items fit the type of the new ones. Inner lists are judged by their own origins."""

    def types(items: Sequence[Term]) -> list[Type]:
        distinct = dict.fromkeys(type_of(item) for item in items if not holds(item, _is_transient))
        return [kind for kind in distinct if not any(isinstance(part, AnyListType) for part in kind.walk())]

    now, before = types(new), types(old)
    return not before or (bool(now) and reduce(join, now + before) is reduce(join, now))


#: Those of the job that is being analysed.
heap_lists: ContextVar[HeapLists] = ContextVar("heap_lists")


def copied_to_heap(items: Sequence[Term], kind: Type) -> Value:
    """A new list of a type that holds these items already."""
    buffer: Value = current().lowerings[List, "copy to the heap"](items, kind)  # type: ignore[attr-defined]
    return buffer


def _join(a: Type, b: Type) -> Type | None:
    if not (isinstance(a, AnyListType) and isinstance(b, AnyListType)):
        return None
    origins = a.origins | b.origins
    if isinstance(a, ListLiteralType) and isinstance(b, ListLiteralType) and len(a.items) == len(b.items):
        return ListLiteralType(tuple(map(join, a.items, b.items)), origins)
    element = reduce(join, [*a.parts, *b.parts])
    if isinstance(element, ConflictType):
        return None
    if origins == GLOBAL_LIST:  # Nothing can change either, so a copy on the heap serves.
        return HeapListType(element, origins)
    return heap_lists.get().widen(origins, [*a.parts, *b.parts])


class _Literals(CompoundKind[ListLiteral, ListLiteralType], classes=(ListLiteral, ListLiteralType)):
    def type_of(self, term: ListLiteral, literals: bool) -> Type:
        return ListLiteralType(self.item_types(term, literals), term.origins)

    def assemble(self, kind: ListLiteralType, leaves: Iterator[Value]) -> Term:
        return ListLiteral(self.items(kind, leaves), kind.origins)

    def join(self, a: Type, b: Type) -> Type | None:
        return _join(a, b)

    def truth(self, term: ListLiteral) -> Value:
        return TRUE if term.items else FALSE

    def python_class(self, term: ListLiteral) -> type:
        return list

    def to_result(self, kind: ListLiteralType) -> Type:
        return CalledType("list", tuple(map(to_result, kind.items)), "")


class _Lists(Kind[List, HeapListType], classes=(List, HeapListType, ListType)):
    def type_of(self, term: List, literals: bool) -> Type:
        return HeapListType(term.element, term.origins)

    def flatten(self, term: List | ListLiteral, kind: HeapListType) -> list[Value]:
        if kind.origins == GLOBAL_LIST and isinstance(term, ListLiteral):
            return [copied_to_heap(term.items, kind)]
        if kind.origins == GLOBAL_LIST and isinstance(term, List) and term.element is kind.element:
            return [term.buffer]
        return [heap_lists.get().on_heap(term, kind.parts).buffer]

    def assemble(self, kind: HeapListType, leaves: Iterator[Value]) -> Term:
        return List(next(leaves), kind.element, kind.origins)

    def join(self, a: Type, b: Type) -> Type | None:
        return _join(a, b)

    def truth(self, term: List) -> Value:
        return LENGTH(term.buffer) > 0

    def python_class(self, term: List) -> type:
        return list

    def from_signature(self, kind: ListType) -> Type:
        """Lists that are declared alike may be one object, so they have one origin."""
        return heap_lists.get().of_parameter(kind, from_signature(kind.element))

    def to_result(self, kind: HeapListType) -> Type:
        return ListType(to_result(kind.element))

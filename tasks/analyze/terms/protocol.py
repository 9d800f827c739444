"""The protocol of a kind of value, and the functions that ask a term or a type's kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Value, constant
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import Type, UnionType


class Term:
    __slots__ = ()


T = TypeVar("T", bound=Term)
K = TypeVar("K", bound=Type)

_KINDS: dict[type, Kind[Any, Any]] = {}


class Kind(ABC, Generic[T, K]):
    """How analysis treats one kind of value, whose terms are `T` and whose types are `K`.

    Declaring a subclass registers it for the classes that it names: `class Box(Kind[B, BT], classes=(B, BT))`. The type
    says what the leaves are, and its `str` is how messages print it. Ownership, the interpreter and the threads see
    only the leaves, so they need nothing more. Each default here refuses.
    """

    #: Whether its terms have no type.
    transient = False

    def __init_subclass__(cls, classes: Sequence[type] = (), **options: Any) -> None:
        super().__init_subclass__(**options)
        if classes:
            _KINDS.update(dict.fromkeys(classes, cls()))

    @abstractmethod
    def type_of(self, term: T, literals: bool) -> Type:
        """With `literals`, a number that is known at compile time has a type of its own."""

    @abstractmethod
    def flatten(self, term: Any, kind: K) -> list[Value]:
        """The leaves of a term, converted to a type that its own has been joined into."""

    @abstractmethod
    def assemble(self, kind: K, leaves: Iterator[Value]) -> Term:
        """The reverse of `flatten`. It takes exactly its own leaves."""

    def join(self, a: Type, b: Type) -> Type | None:
        """The type that holds both, or None. They differ, and at least one is of this kind."""
        return None

    def family(self, kind: K) -> Hashable:
        """Types that `join` cannot merge become a union if they have the same family, and that is not None."""
        return None

    def parts(self, term: T) -> Sequence[Term]:
        """The terms directly inside it."""
        return ()

    def truth(self, term: T) -> Value:
        """What `bool` gives, unless a `__bool__` lowering says."""
        raise _unsupported(term)

    def python_class(self, term: T) -> type:
        """What `type` gives."""
        raise _unsupported(term)

    def from_signature(self, kind: K) -> Type:
        """The type that a parameter has inside the kernel."""
        return kind

    def to_result(self, kind: K) -> Type:
        """The type, with the same leaves, by which the runtime makes a Python object of a result."""
        raise CompileError(f"a kernel cannot return {kind}", "return numbers, arrays, strings, or containers of them")


def _unsupported(term: Term) -> CompileError:
    site = current().site
    return CompileError(f"`{site.label if site else ''}` is not supported for {type_of(term)}")


def kind_of(thing: Term | Type) -> Kind[Any, Any]:
    return _KINDS[type(thing)]


def type_of(term: Term, *, literals: bool = False) -> Type:
    return _KINDS[type(term)].type_of(term, literals)


def flatten(term: Term, kind: Type) -> list[Value]:
    return _KINDS[type(kind)].flatten(term, kind)


def assemble(kind: Type, leaves: Iterator[Value]) -> Term:
    return _KINDS[type(kind)].assemble(kind, leaves)


def from_signature(kind: Type) -> Type:
    return kind_of(kind).from_signature(kind)


def to_result(kind: Type) -> Type:
    return kind_of(kind).to_result(kind)


def blank_leaves(kind: Type) -> list[Value]:
    return [constant(leaf, 0) for leaf in kind.leaves]


def holds(term: Term, test: Callable[[Any], bool]) -> bool:
    """Whether a term, or one inside it, passes the test."""
    return test(term) or any(holds(part, test) for part in kind_of(term).parts(term))


def join(a: Type, b: Type) -> Type:
    """The type of a value where paths meet that give it these types."""
    if a is b:
        return a
    first, second = kind_of(a), kind_of(b)
    joined = first.join(a, b) or (None if second is first else second.join(a, b)) or _KINDS[UnionType].join(a, b)
    return joined or (a if isinstance(a, ConflictType) else b if isinstance(b, ConflictType) else ConflictType((a, b)))


@dataclass(slots=True, eq=False)
class Conflict(Term):
    """Where paths joined with types that have nothing in common. It is an error only if it is used."""

    types: tuple[Type, ...]


@dataclass(frozen=True, eq=False, repr=False)
class ConflictType(Type):
    types: tuple[Type, ...]

    def __str__(self) -> str:
        return " or ".join(map(str, self.types))


class _Conflicts(Kind[Conflict, ConflictType], classes=(Conflict, ConflictType)):
    def type_of(self, term: Conflict, literals: bool) -> Type:
        return ConflictType(term.types)

    def flatten(self, term: Term, kind: ConflictType) -> list[Value]:
        return []

    def assemble(self, kind: ConflictType, leaves: Iterator[Value]) -> Term:
        return Conflict(kind.types)

    def to_result(self, kind: ConflictType) -> Type:
        raise CompileError(f"the result is {kind}, depending on the path taken", "return one kind of value everywhere")

"""What Numba's decorators and names say, as plain data. Only group `numba` reads functions in this way."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from kernelyard.tasks.model.numba_types import NumbaType
from kernelyard.tasks.model.types import Type


class Declared(NamedTuple):
    """A signature that was given to a decorator. None stands for a type that we lack, or a result that is left out."""

    parameters: tuple[Type | None, ...]
    result: Type | None


@dataclass(frozen=True)
class JitOptions:
    """The arguments of `@njit` that bear on a function's answers or its speed."""

    signatures: tuple[Declared, ...] = ()
    #: The variables that have a declared type.
    locals: tuple[tuple[str, Type], ...] = ()
    #: Whether dividing by zero raises, as with `error_model="python"`. With None, this and the next are the caller's.
    checks_division: bool | None = None
    fastmath: bool | None = None
    parallel: bool = False


@dataclass(frozen=True)
class NumbaName:
    """A function or class of Numba's, such as `typed.List` or `types.Integer`. It is the subject of its lowering."""

    name: str

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError(f"{self} has a meaning only in compiled code")

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, NumbaType) and value.is_a(self.name.removeprefix("types."))

    def __str__(self) -> str:
        return f"numba.{self.name}"


#: The names that have a meaning, besides the classes in `types`.
FUNCTIONS = frozenset(
    [
        *("typed.List", "typed.List.empty_list", "typed.Dict", "typed.Dict.empty"),
        *("objmode", "literal_unroll", "literally", "pndindex", "get_num_threads", "set_num_threads", "get_thread_id"),
        *("typeof", "as_dtype", "from_dtype", "unliteral", "is_nonelike"),
    ]
)
OBJMODE = NumbaName("objmode")
#: What `parse/object_mode.py` applies.
ENTER, LEAVE, BOX, UNBOX = (NumbaName(f"objmode.{step}") for step in ("enter", "leave", "box", "unbox"))
#: A member of a jitclass: its fields' names and types, in pairs.
SPEC = ".spec"


@dataclass(frozen=True)
class Overload:
    """One use of `@overload`."""

    #: The function that is given the arguments' types, and returns an implementation or None.
    choose: object
    options: JitOptions
    prefer_literal: bool


@dataclass(frozen=True)
class Overloaded:
    """A function that `@overload` has given other bodies."""

    #: What Python calls.
    original: object
    overloads: tuple[Overload, ...]

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError("an overload has a meaning only in compiled code")

    def __str__(self) -> str:
        return "an overloaded function"


@dataclass(frozen=True)
class Stencil:
    """A function under `@stencil`, with that decorator's options."""

    function: object
    neighborhood: tuple[tuple[int, int], ...] | None
    cval: object
    standard_indexing: tuple[str, ...]

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError("a stencil has a meaning only in compiled code")


def declared_as(value: object, kind: Type) -> object:
    """Stands in untyped IR for the conversion of a value to a variable's declared type."""
    return value


def only_tested(value: object) -> object:
    """Stands in untyped IR for an operand of `and` or `or` that is never the result. See `parse/conditions.py`."""
    return value


def declared_arguments(*arguments: object) -> tuple[object, ...]:
    """Likewise for a function's arguments, to the types of the declared signature that suits them best."""
    return arguments


def declared_result(value: object, arguments: tuple[object, ...]) -> object:
    """Likewise for its result."""
    return value

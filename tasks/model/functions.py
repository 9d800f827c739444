"""A Python function as plain data: all that the later stages know of it.

A *constant* is one of

- None, Ellipsis, a bool, int, float, complex, str, slice or range, of exactly that class;
- a NumPy scalar, dtype or C- or Fortran-contiguous array, in native byte order;
- a tuple or list of constants;
- a `NamedTupleClass`, from `model.record_types`;
- an instance of one of the classes below.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Callee:
    """Another function to compile, or the function itself."""

    key: str


@dataclass(frozen=True)
class External:
    """A function, class or other object of NumPy or the standard library, which a worker imports itself.

    `name` may be dotted (`add.outer`), and is empty for the module.
    """

    module: str
    name: str


@dataclass(frozen=True)
class Shipped:
    """An operation of a user's dialect, with its code. The key covers all that the code does."""

    name: str
    key: str
    payload: bytes = field(repr=False, compare=False)


@dataclass(frozen=True)
class UserException:
    """An exception class of the user's own. `base` is its nearest built-in ancestor, as `module:name`."""

    module: str
    name: str
    base: str


@dataclass(frozen=True)
class NamedTuple:
    """An instance of a namedtuple class."""

    fields: tuple[str, ...]
    values: tuple[object, ...]
    #: Its class's module and name.
    home: tuple[str, str] | None = field(default=None, compare=False)
    #: As its `NamedTupleClass` has them.
    overridden: tuple[str, ...] = ()


@dataclass(frozen=True)
class Opaque:
    """Something that no kernel can use. It is an error only where compiled code reaches it.

    `reason` completes a sentence that starts with the name: "is not defined", "is a dict".
    """

    reason: str


@dataclass(frozen=True)
class Function:
    #: A hash of the fields below, and so of every function that this one reaches.
    key: str
    name: str
    #: One `def`, as `ast.unparse` writes it, without decorators, annotations or docstrings, and with each
    #: of its own defaults replaced by `...`. A lambda becomes a `def` that returns its body.
    text: str
    #: The constant behind each global, closure cell and builtin that the text reads, nested functions included.
    #: An attribute chain is followed through modules, classes and plain objects, and entered under the dotted
    #: path that was followed: `np.linalg.norm`, `settings.grid.size`, but `TABLE` for `TABLE.shape`.
    references: Mapping[str, object]
    #: The constant default of each parameter that has one.
    defaults: Mapping[str, object]
    #: The keys of the `Callee`s in `references` and `defaults`.
    callees: tuple[str, ...]


def reachable(functions: Mapping[str, Function], key: str) -> dict[str, Function]:
    """The function with this key, and every function that it reaches."""
    found = {key: functions[key]}
    waiting = [key]
    while waiting:
        for callee in functions[waiting.pop()].callees:
            if callee not in found:
                found[callee] = functions[callee]
                waiting.append(callee)
    return found

"""A Python function as plain data: all that the later stages know of it.

A *constant* is one of

- None, Ellipsis, a bool, int, float, complex, str, bytes, slice or range, of exactly that class;
- a NumPy scalar, dtype or C- or Fortran-contiguous array, in native byte order;
- a tuple or list of constants;
- a `NamedTupleClass` or a `NumbaType`, or a `NumbaName`, `Overloaded` or `Stencil` from `model.jitted`;
- an instance of one of the classes below.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kernelyard.tasks.model.jitted import JitOptions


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
    """An exception class of the user's own. `base` is its `ancestry`."""

    module: str
    name: str
    base: str


def ancestry(cls: type[BaseException]) -> str:
    """An exception class's ancestors as `module:name`, with its nearest one of Python's or NumPy's first and last."""
    nearest = next(each for each in cls.__mro__ if each.__module__.partition(".")[0] in ("builtins", "numpy"))
    others = [each for each in cls.__mro__[1:] if each not in nearest.__mro__]
    listed = [nearest, *others, nearest] if others else [nearest]
    return ":".join(f"{each.__module__}:{each.__qualname__}" for each in listed)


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
class Entries:
    """A dict or a set. The items of a set are in an order that is the same in every process."""

    #: The name of its built-in class.
    cls: str
    keys: tuple[object, ...]
    #: None for a set.
    values: tuple[object, ...] | None
    #: For a set with the same hashes in every process, its table, as `set_entries.index` takes a description of one.
    table: tuple[int, ...] = ()


@dataclass(frozen=True)
class Wrapped:
    """A class's member that is a `property`, a `staticmethod` or a `classmethod`."""

    how: str
    function: object
    setter: object = None


@dataclass(frozen=True)
class UserClass:
    """A plain class, a dataclass or an enum."""

    module: str
    name: str
    #: Of all that it holds, and of the keys of its methods.
    digest: str
    #: The class and its ancestors, in the order of lookup: each one's `module:name`, and its own members by name.
    layers: tuple[tuple[str, Mapping[str, object]], ...] = field(repr=False, compare=False)
    #: Whether it is a frozen dataclass.
    frozen: bool = False
    #: For an enum, its bases in the standard library as `module:name`, and its members' names and values.
    enum_bases: tuple[str, ...] = ()
    enum_values: tuple[tuple[str, object], ...] = ()

    def __str__(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def ancestors(self) -> list[str]:
        """Itself first."""
        return [name for name, _ in self.layers]

    def member(self, name: str, default: Any = None, after: UserClass | None = None) -> Any:
        """With `after`, as `super` finds it."""
        start = self.ancestors.index(after.ancestors[0]) + 1 if after else 0
        return next((own[name] for _, own in self.layers[start:] if name in own), default)


@dataclass(frozen=True)
class UserObject:
    """An instance of such a class. An enum's member has its value under `_value_`."""

    cls: UserClass
    attributes: Mapping[str, object]


@dataclass(frozen=True)
class BoundMethod:
    function: object
    owner: object


@dataclass(frozen=True)
class Opaque:
    """Something that no kernel can use. It is an error only where compiled code reaches it.

    `reason` completes a sentence that starts with the name: "is not defined", "is a class".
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
    #: Those of its Numba decorator, where it was read for group `numba`.
    options: JitOptions | None = None


#: Among a function's references: the name of the class that it is written in, if it may use a private attribute.
OWNER = "<class>"


def mangled(name: str, owner: str) -> str:
    """What a name such as `__size` stands for inside a class."""
    private = owner.lstrip("_") and name.startswith("__") and not name.endswith("__")
    return f"_{owner.lstrip('_')}{name}" if private else name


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

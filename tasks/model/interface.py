"""What the link takes and gives: object files, and how to call them. `runtime/kernelyard.h` has the convention."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kernelyard.tasks.model.inner_loops import Loop
from kernelyard.tasks.model.object_types import ForeignType, ImportedType, ObjectType, PythonCall, is_plain
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.model.types import Signature, Type
from kernelyard.tasks.model.ufuncs import Ufunc

#: As `np.errstate` names them.
FLOAT_ERRORS = "divide", "over", "under", "invalid"


class NumPyRoutine(NamedTuple):
    name: str
    #: The family of NumPy's own loops that it needs. A package looks those up when the kernel is first used.
    loops: Literal["matmul", "sort"]


def symbol_part(name: str) -> str:
    """A Python name in the ASCII letters, digits and underscores that every assembler takes."""
    return re.sub(r"\W", "_", name.strip("<>").encode("ascii", "backslashreplace").decode())


class Visible(enum.IntFlag):
    """What a kernel can tell of how an array is stored, and so what a copy must keep if it is to stand in for it."""

    NOTHING = 0
    #: Its strides, as by whether `ravel` is a view.
    STRIDES = 1
    #: Which of its axes are the faster, by an array that takes its order.
    ORDER = 2
    #: Its byte order.
    BYTES = 4
    #: Its strides, but only if the result turns out to be the array itself.
    IDENTITY = 8
    #: Whether each axis runs forwards in memory, as by which of two stores comes last.
    DIRECTION = 16


class Convention(enum.Enum):
    """How numbers pass between Python and a kernel."""

    PYTHON = enum.auto()
    #: `int` and `int64` are one type, and so on, and every number comes back as one of Python's.
    NUMBA = enum.auto()
    #: Besides, any number is cast to the type that a decorator has declared for it.
    NUMBA_DECLARED = enum.auto()


@dataclass(frozen=True)
class Interface:
    parameters: Signature
    result: Type
    #: The arrays that the kernel may write, by their number among the buffers in the leaves of its parameters.
    written: frozenset[int]
    #: The arrays, numbered likewise, that the result may be or be a view of.
    returned: frozenset[int]
    #: Whether it has a loop, recursion or a NumPy routine, and so may be worth releasing the GIL for.
    lengthy: bool
    #: Whether it reads `ky_call.stack_limit`.
    recursive: bool
    #: What it calls of NumPy at run time.
    routines: frozenset[NumPyRoutine]
    #: The `Visible` of each array, numbered likewise. It may be empty if nothing is.
    visible: tuple[int, ...] = ()
    #: Those of `FLOAT_ERRORS` that the caller's `np.errstate` applies to.
    float_errors: tuple[str, ...] = ()
    #: What it does with its scalar parameters, as `analyze/uses.py` writes it. Empty if nothing depends on their types.
    uses: str = ""
    #: The inner loops of ufuncs that it runs.
    loops: tuple[Loop, ...] = ()
    #: The parameters as the kernel keeps them, if they hold containers: a `list[int]` may have room for floats too.
    storage: Signature = ()
    #: By the numbers that the code has for them.
    python_calls: tuple[PythonCall, ...] = ()
    convention: Convention = Convention.PYTHON

    @property
    def needs_scipy(self) -> bool:
        called = (call.arguments.items[0] for call in self.python_calls)
        modules = {function.module for function in called if isinstance(function, ImportedType)}
        return "scipy.special" in modules or any(loop.needs_scipy for loop in self.loops)

    @property
    def has_objects(self) -> bool:
        adapted = any(isinstance(part, ObjectType | ForeignType) for part in self.result.walk())
        return adapted or bool(self.python_calls or self.storage) or not all(map(is_plain, self.parameters))


@dataclass(frozen=True)
class MachineCode:
    #: The object's only global definition, a hidden `ky_entry`. Equal symbols mean equal code.
    symbol: str
    object: bytes
    interface: Interface


@dataclass(frozen=True)
class Parameter:
    name: str
    #: How a caller may pass it.
    kind: Literal["positional", "either", "keyword"]
    #: A Python expression, which the built package evaluates.
    default: str | None = None


@dataclass(frozen=True)
class Export:
    """One kernel in one group, as its callers see it."""

    name: str
    group: str
    #: Whether this is the kernel's first group, the one that the package's top level offers.
    primary: bool
    doc: str | None
    parameters: tuple[Parameter, ...]
    #: One for each signature, in the order in which a call tries them.
    codes: tuple[MachineCode, ...]
    #: If it is one, its codes are loops, and its parameters are those of the core that the signatures have.
    ufunc: Ufunc | None = None

    @property
    def has_objects(self) -> bool:
        """Whether it needs the part of the runtime that converts containers, strings and other objects."""
        adapted = any("adapter(" in (parameter.default or "") for parameter in self.parameters)
        return adapted or any(code.interface.has_objects for code in self.codes)


@dataclass(frozen=True)
class Extension:
    """A library's kernels for one target, linked into a CPython extension module."""

    target: Target
    #: The name by which Python imports it.
    module: str
    binary: bytes
    #: What it holds. Their object code is left out.
    exports: tuple[Export, ...]

    @property
    def needs_scipy(self) -> bool:
        return any(code.interface.needs_scipy for export in self.exports for code in export.codes)


@dataclass(frozen=True)
class CLibrary:
    """A library's kernels for one target, linked for callers without Python."""

    target: Target
    header: str
    shared: bytes
    static: bytes
    #: The shared library's import library, on Windows.
    imports: bytes = b""

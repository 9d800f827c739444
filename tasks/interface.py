"""What codegen hands to the link: an object file, and how to call it. `runtime/kernelyard.h` has the convention."""

from __future__ import annotations

from dataclasses import dataclass

from kernelyard.tasks.ir.types import Signature, Type


@dataclass(frozen=True)
class Interface:
    parameters: Signature
    #: Built from scalars, arrays, tuples, lists, optionals and None.
    result: Type
    #: The arrays that the kernel may write, numbered left to right through `parameters`, tuples included.
    written: frozenset[int]
    #: The arrays, numbered likewise, that the result may be or be a view of.
    returned: frozenset[int]
    #: Whether it has a loop, recursion or a NumPy routine, and so may be worth releasing the GIL for.
    lengthy: bool
    #: Whether it reads `ky_call.stack_limit`.
    recursive: bool
    #: The `ky_numpy_*` functions that it calls, without that prefix.
    routines: frozenset[str]


@dataclass(frozen=True)
class MachineCode:
    #: The object's only global definition, a hidden `ky_entry`. Equal symbols mean equal code.
    symbol: str
    object: bytes
    interface: Interface

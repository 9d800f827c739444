"""A kernel compiled for a GPU, and all that its launcher must know."""

from __future__ import annotations

from dataclasses import dataclass

#: The length of the `int64` array through which a launch reports an exception: its number, then its values.
STATUS_WORDS = 33


@dataclass(frozen=True)
class Slot:
    """One parameter of the launch, after the status array."""

    #: The position, in the signature, of the argument that it comes from.
    argument: int
    #: How Python would get it from that argument: "", "[1].real", ".shape[0]".
    path: str
    #: A NumPy dtype's name, or "pointer".
    type: str
    #: For a pointer, whether the kernel may write through it.
    written: bool = False


@dataclass(frozen=True)
class Raised:
    """An exception that a launch can report."""

    exception: str
    #: A template for `str.format`, over the values.
    message: str
    #: How `struct` reads the values from the words after the first.
    values: str


@dataclass(frozen=True)
class Launch:
    entry: str
    slots: tuple[Slot, ...]
    #: The status array's first word counts these from 1.
    errors: tuple[Raised, ...]


@dataclass(frozen=True)
class DeviceCode:
    launch: Launch
    ptx: str
    cubin: bytes

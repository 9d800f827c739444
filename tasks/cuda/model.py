"""A kernel compiled for a GPU, and all that its launcher must know."""

from __future__ import annotations

from dataclasses import dataclass

from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.interface import Interface

#: The length of the `int64` array through which a launch reports an exception: its number, then its values.
STATUS_WORDS = 33
#: The state of a kernel that runs in steps starts with the status array. Then come whether it has finished, how many
#: threads its latest loop could use, and its result.
FINISHED_WORD, TRIPS_WORD, RESULT_WORD = range(STATUS_WORDS, STATUS_WORDS + 3)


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
    #: For a pointer, whether it is only ever indexed by the counter of a parallel loop. Two such may be one array.
    elementwise: bool = False


@dataclass(frozen=True)
class Raised:
    """An exception that a launch can report."""

    exception: str
    #: A template for `str.format`, over the values.
    message: str
    #: How `struct` reads the values from the words after the first.
    values: str
    #: The class and the templates of its arguments, as `runtime/shipped/errors.py` takes them.
    spelling: str = ""
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Result:
    """How to read a kernel's result, or a part of it, from the state."""

    #: "none", "tuple", "union", a Python number's class, or "numpy." and a dtype's name.
    type: str
    #: The word at whose start a number lies, with an imaginary part in the next. A union's picks one of its items.
    word: int = 0
    items: tuple[Result, ...] = ()


@dataclass(frozen=True)
class Steps:
    """A kernel that takes several launches: of `control`, then of `grid` and `control` in turn until it finishes."""

    #: The entry that runs the code between the parallel loops, in one thread.
    control: str
    #: The entry that runs whichever loop `control` has stopped at.
    grid: str
    #: The length of the `int64` array that both take in place of the status array.
    state_words: int
    #: How many of those must be zero at the start. They hold all that the host reads.
    head_words: int
    #: How many launches of `grid` are enough, unless a loop repeats a parallel one.
    rounds: int
    result: Result


@dataclass(frozen=True)
class Doubt:
    """A write at which two iterations may meet, in the words of a `CompileError`."""

    message: str
    hint: str | None
    site: Site | None


@dataclass(frozen=True)
class Launch:
    #: The entry that runs the whole kernel in one launch, if one can.
    entry: str | None
    slots: tuple[Slot, ...]
    #: The status array's first word counts these from 1.
    errors: tuple[Raised, ...]
    #: About how many threads it can use, as a Python expression over `p`, the list of the slots' values.
    trips: str | None = None
    #: If there are any, a call takes these rather than `entry`.
    steps: Steps | None = None
    #: If there are any, the steps run the whole kernel in one thread.
    doubts: tuple[Doubt, ...] = ()


@dataclass(frozen=True)
class DeviceCode:
    launch: Launch
    ptx: str
    cubin: bytes
    interface: Interface

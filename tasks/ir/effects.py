"""What an operation does besides computing its result. Passes ask this, and assume the worst of what is undeclared."""

from __future__ import annotations

import enum
from dataclasses import dataclass

#: In place of operands' names: every operand.
ALL = "*"


@dataclass(frozen=True)
class Effects:
    """The text fields list operands by name, with spaces between. Only buffers among those operands count."""

    #: Its outcome depends on their memory.
    reads: str = ""
    #: It changes their memory.
    writes: str = ""
    #: It stores a reference to them, as a list does to its items, so they may outlive the statement.
    keeps: str = ""
    #: A buffer that it returns may be their memory.
    aliases: str = ""
    #: A buffer that it returns may be new.
    allocates: bool = False
    #: A buffer that it returns may be one that another statement has kept.
    fetches: bool = False
    raises: bool = False
    #: It does something that these fields cannot describe, such as output. It is never removed, moved or threaded.
    opaque: bool = False


#: The result depends on the operands alone, so the statement may be folded, shared, moved and removed.
PURE = Effects()
#: What is assumed of an operation that declares nothing.
UNKNOWN = Effects(ALL, ALL, ALL, ALL, allocates=True, fetches=True, raises=True, opaque=True)


class Trait(enum.Flag):
    """What else a pass may assume of an operation."""

    NONE = 0
    #: It ends a region.
    TERMINATOR = enum.auto()
    #: It runs one of its regions once, and that region's `yield` gives its results. Like a loop, it must be declared
    #: `PURE`: its effects are those of the statements inside.
    BRANCH = enum.auto()
    #: Its region repeats. The variadic operands, the region's last parameters and the results are the carried values.
    LOOP = enum.auto()
    #: It calls the `Procedure` in its detail with its variadic operands, so its effects are that procedure's.
    CALL = enum.auto()
    COMMUTATIVE = enum.auto()
    #: Its `emit` rule serves for vectors too, because it takes every type's name from the emitter.
    LANEWISE = enum.auto()
    #: Though pure, it is defined only for operands that an earlier check let through, so it must stay behind that.
    GUARDED = enum.auto()
    #: One instruction that is harmless for any operands, and so cheaper to run than to branch around.
    TRIVIAL = enum.auto()
    #: The buffer that it returns is on the procedure's stack, and has no reference count.
    UNCOUNTED = enum.auto()
    #: The buffer that it returns must never be written. The optimize stage refuses a write that may reach it.
    READ_ONLY = enum.auto()
    #: When it raises, it leaves the procedure by itself. Any other that raises gives a status, for a `propagate`.
    UNWINDS = enum.auto()

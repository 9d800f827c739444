"""The statements of a flattened loop, and the vector statements that it is widened to.

No stage stores or interprets these. A value is a vector if it comes of one, and otherwise the same in every lane.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import same_type
from kernelyard.tasks.dialects.array import Access
from kernelyard.tasks.dialects.llvm_syntax import ABSENT_OWNER, STORED
from kernelyard.tasks.ir.core import TRUE, Region, Statement, Value
from kernelyard.tasks.ir.effects import PURE, Effects
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, INT64, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("nests")

_READS, _WRITES, _OPAQUE = Effects(reads="buffer"), Effects(writes="buffer"), Effects(opaque=True)


class Unsuitable(Exception):
    """The loop's iterations cannot run side by side. The message says why, for the kernel's author."""


def _accessed(access: Access, *operands: Value) -> Type:
    return access.type


def _boolean(detail: Any, *operands: Value) -> Type:
    return BOOLEAN


def address(out: Emitter, s: Statement) -> str:
    # Not `inbounds`, since the lane that it is for may be inactive.
    return out.temporary(f"getelementptr i8, ptr {out[s['buffer']]}, i64 {out[s['offset']]}")


def _emit_read(out: Emitter, s: Statement) -> None:
    load = f"load {STORED[s.detail.type]}, ptr {address(out, s)}, align {s.detail.alignment}"
    out.define(s.result, f"icmp ne i8 {out.temporary(load)}, 0" if s.detail.type is BOOLEAN else load)


def _emit_write(out: Emitter, s: Statement) -> None:
    kind, value = s.detail.type, out[s["value"]]
    value = out.temporary(f"zext i1 {value} to i8") if kind is BOOLEAN else value
    out.line(f"store {STORED[kind]} {value}, ptr {address(out, s)}, align {s.detail.alignment}")


#: A load and a store whose offset counts bytes, so that views, fields and complex parts need no cases of their own.
READ = dialect.define("read", "buffer offset", _READS, infer=_accessed, emit=_emit_read)
WRITE = dialect.define("write", "buffer offset value", _WRITES, emit=_emit_write)


def _emit_assume(out: Emitter, s: Statement) -> None:
    rest, cold = out.label(), out.label()
    out.line(f"br i1 {out[s['condition']]}, label %{rest}, label %{cold}{out.weights(flow.USUALLY)}")
    out.block(cold)
    out.return_values(s.rest)
    out.block(rest)


#: Gives up the block unless the condition holds. Once widened, it has the values to return then.
ASSUME = dialect.define("assume", "condition *results", _OPAQUE, emit=_emit_assume)
#: Its operand, having given up the block unless that is the same in every lane.
AGREE = dialect.define("agree", "condition", _OPAQUE, infer=_boolean)

#: A buffer's address, as a number.
ADDRESS = dialect.define(
    "address",
    "buffer",
    PURE,
    infer=lambda detail, buffer: INT64,
    emit=lambda out, s: out.define(s.result, f"ptrtoint ptr {out[s['buffer']]} to i64"),
)


def _emit_slot(out: Emitter, s: Statement) -> None:
    out.alias(s.result, out.stack(f"[{s.detail} x i8], align 64"))
    out.owners[s.result] = ABSENT_OWNER


#: As many bytes of the frame as the detail says.
SLOT = dialect.define("slot", "", Effects(allocates=True), infer=lambda size: BUFFER, emit=_emit_slot)

# `VectorEmitter` writes the rest.

SPLAT = dialect.define("splat", "x", PURE, infer=same_type)
#: `first + lane * stride`
RAMP = dialect.define("ramp", "first stride", PURE, infer=same_type)
#: A vector of its operands.
PACK = dialect.define("pack", "*lanes", PURE, infer=same_type)
LANE = dialect.define("lane", "x lane", PURE, infer=same_type)
REVERSE = dialect.define("reverse", "x", PURE, infer=same_type)
ANY = dialect.define("any", "mask", PURE, infer=_boolean)
#: The least lane, the greatest or their sum, as the detail says: `smin`, `smax` or `add`.
REDUCE = dialect.define("reduce", "x", PURE, infer=same_type)
#: Of neighbouring elements, in the lanes of the mask.
READ_LANES = dialect.define("read_lanes", "buffer offset mask", _READS, infer=_accessed)
WRITE_LANES = dialect.define("write_lanes", "buffer offset mask value", _WRITES)

#: Those that may give up the block. A check that fails does so too, and the scalar loop then raises its exception.
GIVING_UP = flow.CHECK, ASSUME, AGREE


class Iteration(NamedTuple):
    """The body of a flattened loop, which is left only at its end."""

    statements: Sequence[Statement]
    #: Whether the loop goes on, if its counter allows.
    going: Value
    #: The carried values if it does, and the results if not.
    following: Sequence[Value]
    leaving: Sequence[Value]

    @staticmethod
    def of(region: Region) -> Iteration:
        *statements, last = region.body
        if statements and statements[-1].op is flow.IF and (end := statements[-1].regions[1].body[-1]).op is flow.BREAK:
            return Iteration(statements[:-1], statements[-1]["condition"], last.args, end.args)
        return Iteration(statements, TRUE, last.args, last.args)

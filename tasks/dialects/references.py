"""Who owns a buffer. Only the optimize stage emits these, and `verifier` checks that they balance.

A reference *arrives* with the result of an impure statement, or at the end of a jump. The procedure then holds it,
until it releases it or moves it on. A jump hands over one reference for each value that will be held at its end.
"""

from __future__ import annotations

from typing import Any

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.memory import Buffer
from kernelyard.tasks.ir.effects import Effects
from kernelyard.tasks.ir.operations import Dialect, Operation

dialect = Dialect("references", part_of=flow.dialect)


def _define(name: str, **rules: Any) -> Operation:
    return dialect.define(name, "buffer", Effects(opaque=True), **rules)


def _retain(kind: None, detail: None, buffer: Buffer) -> None:
    buffer.retain()


#: Takes charge of the reference that has just arrived with a value.
HOLD = _define("hold", emit=lambda out, s: out.hold(s["buffer"]))
#: Gives up a held reference. The last to go frees the object.
RELEASE = _define("release", emit=lambda out, s: out.release(s["buffer"]))
#: Gives a held reference to the jump that follows.
MOVE = _define("move", emit=lambda out, s: out.move(s["buffer"]))
#: Makes another reference, for the jump that follows.
RETAIN = _define("retain", evaluate=_retain, emit=lambda out, s: out.retain(s["buffer"]))

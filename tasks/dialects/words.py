"""Reading and writing whole values in the runtime's form, as runs of words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.types import MAX_EXTENT, Role, Type, Word

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter


def _implied(out: Emitter, word: Word, leaves: Sequence[Value]) -> str:
    operands = [out[leaf] if k in word.factors else "" for k, leaf in enumerate(leaves)]
    return word.implied(operands, str, lambda x, y: out.temporary(f"mul i64 {x}, {y}"))


def read_words(out: Emitter, kind: Type, start: str, leaves: Sequence[Value]) -> None:
    for position, word in enumerate(kind.words):
        if word.leaf is None:
            continue
        leaf, address = leaves[word.leaf], out.word(start, position)
        if word.scale is not None:
            out.alias(leaf, _implied(out, word, leaves))
        elif word.role is Role.OWNER:
            # An array's address follows, and replaces this. Any other heap object is at its owner's address.
            out.bind([leaf], iter([out.temporary(f"load ptr, ptr {address}")] * 2))
        elif word.role is Role.LENGTH:
            out.define(leaf, f"load i64, ptr {address}, !range !{{i64 0, i64 {MAX_EXTENT + 1}}}")
        else:
            out.read_word(leaf, address)


def write_words(out: Emitter, kind: Type, start: str, leaves: Sequence[Value]) -> None:
    for position, word in enumerate(kind.words):
        address = out.word(start, position)
        if word.leaf is None:
            out.line(f"store i64 {_implied(out, word, leaves)}, ptr {address}")
        elif word.role is Role.OWNER:
            out.line(f"store ptr {out.owner(leaves[word.leaf])}, ptr {address}")
        else:
            out.write_word(leaves[word.leaf], address)

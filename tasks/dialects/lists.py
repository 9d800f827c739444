"""Lists on the heap. An element is a run of words, laid out as a result of its type would be."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kernelyard.tasks.dialects import heap
from kernelyard.tasks.dialects.llvm_syntax import LIST_LENGTH, LIST_WORDS
from kernelyard.tasks.dialects.memory import Buffer, HeapObject, MemoryFault
from kernelyard.tasks.ir.core import Statement, Value, integer
from kernelyard.tasks.ir.effects import Effects, Trait
from kernelyard.tasks.ir.operations import Dialect, Operation, View
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, INT64, MAX_EXTENT, Role, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("lists", part_of=heap.dialect)


class ElementLayout(NamedTuple):
    width: int
    #: A bit for each word that is an owner.
    owners: int = 0

    @staticmethod
    def of(element: Type) -> ElementLayout:
        owners = sum(1 << at for at, word in enumerate(element.words) if word.role is Role.OWNER)
        return ElementLayout(max(len(element.words), 1), owners)


class Item(NamedTuple):
    """What a list holds at a word. A buffer is its owner and, if it is an array's, its address in the next word."""

    type: Type
    addressed: bool = False


class ListObject(HeapObject):
    """The evaluators' `ky_list`. A `Buffer` stands in the word of its owner, and in that of its address."""

    def __init__(self, layout: ElementLayout) -> None:
        super().__init__()
        self.width, self.owners = layout
        self.words: list[Any] = []

    def checked(self, position: int) -> int:
        if not 0 <= position < len(self.words):
            raise MemoryFault(f"word {position} is outside a list of {len(self.words)}")
        return position

    def insert(self, index: int) -> None:
        self.words[index * self.width : index * self.width] = [Buffer()] * self.width

    def reserve(self, count: int, times: int) -> None:
        """Ask for the memory that compiled code would, without touching it."""
        words = len(self.words) + max(count, 0) * max(times, 0) * self.width
        if words > MAX_EXTENT:
            raise MemoryError
        np.empty(words, np.int64)

    def delete(self, index: int) -> None:
        first = self.checked(index * self.width)
        for word in range(self.width):
            if self.owners >> word & 1:
                self.words[first + word].release()
        del self.words[first : first + self.width]

    def destroy(self) -> None:
        for index in reversed(range(len(self.words) // self.width)):
            self.delete(index)


class _New:
    @staticmethod
    def infer(layout: ElementLayout) -> Type:
        return BUFFER

    @staticmethod
    def evaluate(kind: Type, layout: ElementLayout) -> Buffer:
        return Buffer(owner=ListObject(layout))

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        width, owners = s.detail
        routine = "ky_list_new" if s.op is NEW_LIST else "ky_list_single"
        made = out.call(routine, "ptr", out.context, out.slot(s.result), integer(width), integer(owners))
        for word in range(64, width):
            if owners >> word & 1:
                out.call("ky_list_own", "void", f"ptr {made}", integer(word))
        out.bind([s.result], iter([made, made]))
        out.succeeds(s, out.temporary(f"icmp ne ptr {made}, null"))


NEW_LIST = dialect.define("new", "", Effects(allocates=True, raises=True), _New)


def _single(kind: Type, layout: ElementLayout) -> Buffer:
    (held := ListObject(layout)).insert(0)
    return Buffer(owner=held)


#: A list of one zeroed element, whose length never changes.
NEW_SINGLE = dialect.define(
    "single", "", Effects(allocates=True, raises=True), infer=_New.infer, evaluate=_single, emit=_New.emit
)


def _no_elements(s: Statement) -> list[View]:
    """No store to an array reaches a list's words, and a loop that changes a shared list never runs on threads."""
    return [View(s["list"], 0, (), ())]


class _Length:
    touches = _no_elements

    @staticmethod
    def infer(detail: None, items: Value) -> Type:
        return INT64

    @staticmethod
    def evaluate(kind: Type, detail: None, items: Buffer) -> int:
        held: ListObject = items.alive()
        return len(held.words) // held.width

    @staticmethod
    def bounds(detail: None, items: Value) -> tuple[int, int]:
        return 0, MAX_EXTENT

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.define(s.result, f"load i64, ptr {out.word(out.owner(s['list']), LIST_LENGTH)}")


LENGTH = dialect.define("length", "list", Effects(reads="list"), _Length)

#: Whether two references are to one object.
SAME = dialect.define(
    "same",
    "first second",
    Effects(reads="first second"),
    infer=lambda detail, first, second: BOOLEAN,
    evaluate=lambda kind, detail, first, second: first.alive() is second.alive(),
    emit=lambda out, s: out.define(s.result, f"icmp eq ptr {out.owner(s['first'])}, {out.owner(s['second'])}"),
)


def _resizing(name: str, operands: str, method: Callable[..., None], *, raises: bool) -> Operation:
    """An operation that is `ky_list_<name>`."""

    numbers = operands.split()[1:]

    def emit(out: Emitter, s: Statement) -> None:
        items = f"ptr {out.owner(s['list'])}"
        status = out.call(
            f"ky_list_{name}", "i32" if raises else "void", out.context, items, *(s[number] for number in numbers)
        )
        if raises:
            out.succeeds(s, out.temporary(f"icmp eq i32 {status}, 0"))

    return dialect.define(
        name,
        operands,
        Effects(reads="list", writes="list", raises=raises),
        evaluate=lambda kind, detail, items, *given: method(items.alive(), *given),
        emit=emit,
    )


#: Opens an empty element before an index.
INSERT = _resizing("insert", "list index", ListObject.insert, raises=True)
#: Makes room for `count * times` more elements.
RESERVE = _resizing("reserve", "list count times", ListObject.reserve, raises=True)
DELETE = _resizing("delete", "list index", ListObject.delete, raises=False)


def _address(out: Emitter, s: Statement) -> str:
    words = out.temporary(f"load ptr, ptr {out.word(out.owner(s['list']), LIST_WORDS)}")
    return out.word(words, out[s["word"]])


class _Get:
    touches = _no_elements

    @staticmethod
    def infer(item: Item, items: Value, word: Value) -> Type:
        return item.type

    @staticmethod
    def evaluate(kind: Type, item: Item, items: Buffer, word: int) -> Any:
        found = _peek(kind, item, items, word)
        return found.retain() if kind is BUFFER else found

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        address = _address(out, s)
        if s.detail.type is not BUFFER:
            return out.read_word(s.result, address)
        out.owners[s.result] = out.temporary(f"load ptr, ptr {address}")
        out.read_word(s.result, out.word(address, int(s.detail.addressed)))
        if s.op is GET:
            out.retain(s.result)


GET = dialect.define("get", "list word", Effects(reads="list", fetches=True), _Get)


def _peek(kind: Type, item: Item, items: Buffer, word: int) -> Any:
    held: ListObject = items.alive()
    return held.words[held.checked(word)]


#: A `get` that takes no reference, for a buffer that the list is certain to keep for as long as it is used.
PEEK = dialect.define(
    "peek", "list word", GET.effects, traits=Trait.UNCOUNTED, infer=_Get.infer, evaluate=_peek, emit=_Get.emit
)


class _Put:
    @staticmethod
    def evaluate(kind: None, item: Item, items: Buffer, word: int, value: Any) -> None:
        held: ListObject = items.alive()
        if item.type is BUFFER:
            value.retain()
            held.words[held.checked(word)].release()
        held.words[held.checked(word)] = held.words[held.checked(word + item.addressed)] = value

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        address, value = _address(out, s), s["value"]
        if value.type is not BUFFER:
            return out.write_word(value, address)
        out.retain(value)
        out.call("ky_hold", "void", out.context, f"ptr {address}", f"ptr {out.owner(value)}")
        if s.detail.addressed:
            out.write_word(value, out.word(address, 1))


PUT = dialect.define("put", "list word value", Effects(writes="list", keeps="value"), _Put)

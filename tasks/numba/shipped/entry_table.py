"""A pack's entries for one target, and the `.pack` file that holds them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from typing import NamedTuple

_MAGIC = b"kernelyard pack 2\n"
_HEAD = len(_MAGIC) + hashlib.sha256().digest_size


class Entry(NamedTuple):
    """One piece of machine code: a function for one signature, or a ufunc loop around one."""

    #: A hash of everything that the code was compiled from. Equal keys mean interchangeable code.
    key: str
    #: `module.qualname`, so that functions of which the pack knows nothing need no key.
    name: str
    #: A hash of the name and the argument types alone, which tells a changed function from a new signature.
    slot: str
    data: bytes
    #: What went into the key, encoded by `differences`. A loop has none.
    facts: bytes = b""


class EntryTable:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries: dict[str, Entry] = {}
        self.names: set[str] = set()
        self.slots: set[str] = set()
        self.add(entries)

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.entries.setdefault(entry.key, entry)
            self.names.add(entry.name)
            self.slots.add(entry.slot)

    def encode(self, label: str) -> bytes:
        """The file's contents. `label` says what the code was built for."""
        entries = sorted(self.entries.values())
        index = [(entry.key, entry.name, entry.slot, len(entry.data), len(entry.facts)) for entry in entries]
        body = b"".join([json.dumps([label, index]).encode(), b"\n", *(entry.data + entry.facts for entry in entries)])
        return _MAGIC + hashlib.sha256(body).digest() + body

    @classmethod
    def decode(cls, contents: bytes, label: str) -> EntryTable:
        """Raises ValueError unless `contents` is just what `encode` gave for this label."""
        if contents[:_HEAD] != _MAGIC + hashlib.sha256(memoryview(contents)[_HEAD:]).digest():
            raise ValueError("its checksum is wrong")
        offset = contents.index(b"\n", _HEAD) + 1
        written_for, index = json.loads(contents[_HEAD:offset])
        if written_for != label:
            raise ValueError(f"it holds code for {written_for}")
        entries = []
        for key, name, slot, data_size, facts_size in index:
            middle, end = offset + data_size, offset + data_size + facts_size
            entries.append(Entry(key, name, slot, contents[offset:middle], contents[middle:end]))
            offset = end
        return cls(entries)

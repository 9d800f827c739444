"""Adapters between Python's objects and the parts that a kernel has for them. The dispatcher calls three methods:

split(value)                    its parts, or None if it is not of this type
make(parts)                     a new object
update(value, parts, before)    give an argument the changes that the kernel has made to the lists among its parts

`before` has the items that those lists had. Only changes are stored, since another thread may have made its own.
"""

from __future__ import annotations

import builtins
import collections
import functools
import operator
import os
import sys
import types
from collections.abc import Iterable, Sequence
from typing import Any

from .values import look_up

Parts = tuple[Any, ...]


class Constant:
    def __init__(self, value: object) -> None:
        self.value = value

    def make(self, parts: Parts) -> object:
        return self.value


class Imported:
    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name

    @functools.cached_property
    def value(self) -> Any:
        return globals()[self.name] if self.module == "" else look_up(self.module, self.name)

    def make(self, parts: Parts) -> object:
        return self.value


class Foreign(Imported):
    """Instances of a class, which are passed whole."""

    def accepts(self, value: object) -> bool:
        return self.value in (type(value), object)


class Called:
    def __init__(self, name: str, template: str) -> None:
        self.cls, self.template = getattr(builtins, name), template

    def split(self, value: Any) -> Parts | None:
        return (value.start, value.stop, value.step) if type(value) is self.cls else None

    def make(self, parts: Parts) -> object:
        if self.cls is list:
            return list(parts)
        return self.template.format(*parts) if self.cls is str else self.cls(*parts)


class Table:
    """The parts are slots, hashes, keys and, for a dict, values. The kernel works out the first two itself."""

    def __init__(self, name: str, factory: str) -> None:
        self.cls = getattr(builtins if hasattr(builtins, name) else collections, name)
        self.first = [getattr(builtins, factory, None)] if name == "defaultdict" else []

    def split(self, value: Any) -> Parts | None:
        return ([], [], *self._columns(value)) if type(value) is self.cls else None

    def make(self, parts: Parts) -> Any:
        keys, *values = self._live(parts)
        return self.cls(*self.first, dict(zip(keys, *values, strict=True))) if values else self.cls(keys)

    def update(self, value: Any, parts: Parts, before: Parts) -> None:
        if len(parts[1]) != len(parts[2]):  # The kernel raised before it had hashed the keys.
            return
        (keys, *values), (old_keys, *old_values) = self._live(parts), before[2:]
        kept, gone = _survivors(old_keys, keys)
        for key in gone:
            value.pop(key, None) if values else value.discard(key)
        if values and (gone or not all(map(operator.is_, values[0], old_values[0]))):
            new, old = values[0], old_values[0]
            value.update((keys[k], new[k]) for k, place in enumerate(kept) if new[k] is not old[place])
        if added := keys[len(kept) :]:
            value.update(zip(added, values[0][len(kept) :], strict=True) if values else added)

    @staticmethod
    def _columns(value: Any) -> list[list[Any]]:
        return [list(value), list(value.values())] if isinstance(value, dict) else [list(value)]

    @staticmethod
    def _live(parts: Parts) -> Sequence[Sequence[Any]]:
        """A deleted entry has a negative hash."""
        _, hashes, *columns = parts
        if min(hashes, default=0) >= 0:
            return columns
        return [[item for item, hashed in zip(column, hashes, strict=True) if hashed >= 0] for column in columns]


class OrderedSet(Table):
    """A set in a kernel that can see its order. `set_entries` in the compiler says what its slots hold."""

    #: Where the table starts among the slots, and what stands for a slot that has never had a key.
    START, FREE = 6, -1
    #: With a slot's number added, an int that goes to that slot.
    FILLER = 0x1D3A_5C9B << 32

    def split(self, value: Any) -> Parts | None:
        """A hash asks the dispatcher to read the set's table, if this release of Python is known to have that one."""
        is_known = sys.implementation.name == "cpython" and sys.version_info < (3, 15)
        return ([], [0] * is_known, list(value)) if type(value) is self.cls else None

    def make(self, parts: Parts) -> Any:
        """Keys that are in the first slot that they try can be added in any order. Fillers hold the other slots."""
        slots, _, keys = parts
        if not slots:
            return super().make(parts)
        entries, hashes = slots[self.START :: 2], slots[self.START + 1 :: 2]
        mask, settled, displaced = len(entries) - 1, [], []
        for at, entry in enumerate(entries):
            if entry == self.FREE:
                continue
            if entry >= 0 and hashes[at] & mask == at:
                settled.append(keys[entry])
            else:
                displaced.append(at)
        if len(entries) > 8 and len(settled) + len(displaced) < 3:  # Too few to make a table grow.
            displaced.append(entries.index(self.FREE))
        fillers = [self.FILLER + at for at in displaced]
        if not set(fillers).isdisjoint(keys):
            return super().make(parts)
        made = _with_table_of(len(entries), settled + fillers)
        # A key takes a deleted item's slot if its search passes one, and here there is only its own.
        for at, filler in zip(displaced, fillers, strict=True):
            if entries[at] >= 0:
                made.remove(filler)
                made.add(keys[entries[at]])
        for at, filler in zip(displaced, fillers, strict=True):
            if entries[at] < 0:
                made.remove(filler)
        return made if self.cls is set else frozenset(made)


def _with_table_of(size: int, items: list[Any]) -> set[Any]:
    """A set whose table has this size. Before it takes a dict's keys, a set makes room for twice the items of both."""
    made = set(dict.fromkeys(items[: size // 8 - 1]))
    made.update(items[: size // 8])
    made.update(dict.fromkeys(items[: max(size // 8, 3)]))
    made.update(items)
    return made


class Deque:
    """The parts are a list that starts with the first item's place and the count, a ring of items, and `maxlen`."""

    def make(self, parts: Parts) -> object:
        (head, size, *_), ring, maxlen = parts
        return collections.deque([*ring[head:], *ring[:head]][:size], maxlen)


def _survivors(old: Sequence[object], new: Sequence[object]) -> tuple[Sequence[int], list[object]]:
    """The places of the old keys with which the new ones start, and the other old keys."""
    if len(new) >= len(old) and all(map(operator.is_, new, old)):
        return range(len(old)), []
    kept: list[int] = []
    gone = []
    for place, key in enumerate(old):
        if len(kept) < len(new) and type(key) is type(found := new[len(kept)]) and (key is found or key == found):
            kept.append(place)
        else:
            gone.append(key)
    return kept, gone


def _imported(module: str, name: str) -> Any:
    """The package must not need the kernels' source, so a module of the user's own is never imported."""
    return functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))


def _is_of(value: object, module: str, name: str) -> bool:
    return (type(value).__module__, type(value).__qualname__) == (module, name)


@functools.cache
def _plain_class(module: str, name: str) -> Any:
    return type(name.rpartition(".")[2], (types.SimpleNamespace,), {"__module__": module, "__qualname__": name})


class Instance:
    """The part is a list of one tuple, which has for each attribute None or a tuple of its value."""

    def __init__(self, module: str, name: str, names: tuple[str, ...]) -> None:
        self.module, self.name, self.names = module, name, names

    def split(self, value: Any) -> Parts | None:
        if not _is_of(value, self.module, self.name):
            return None
        # The kernel would read the class's member, and not the attribute that hides it.
        if any(hasattr(type(value), name) for name in getattr(value, "__dict__", {}).keys() - set(self.names)):
            return None
        return ([self._attributes(value)],)

    def make(self, parts: Parts) -> object:
        cls = _imported(self.module, self.name)
        made = object.__new__(cls) if isinstance(cls, type) else _plain_class(self.module, self.name)()
        self.update(made, parts, ([(None,) * len(self.names)],))
        return made

    def update(self, value: Any, parts: Parts, before: Parts) -> None:
        for name, old, new in zip(self.names, before[0][0], parts[0][0], strict=True):
            if new and new is not old:
                object.__setattr__(value, name, new[0])

    def _attributes(self, value: Any) -> Parts:
        own = getattr(value, "__dict__", {})
        slots = (name for name in self.names if type(getattr(type(value), name, None)) is types.MemberDescriptorType)
        held = own | {name: getattr(value, name) for name in slots if hasattr(value, name)}
        return tuple((held[name],) if name in held else None for name in self.names)


@functools.cache
def enum_like(module: str, name: str, bases: tuple[str, ...], members: tuple[tuple[str, object], ...]) -> Any:
    *mixed, base = (look_up(*each.split(":")) for each in bases)
    return base(name.rpartition(".")[2], members, module=module, qualname=name, type=mixed[0] if mixed else None)


class Member:
    """One of some members of an enum. If there are several, the part is its position among them."""

    def __init__(
        self, module: str, name: str, bases: tuple[str, ...], members: tuple[tuple[str, object], ...], values: Parts
    ) -> None:
        self.module, self.name, self.bases, self.members, self.values = module, name, bases, members, values

    def split(self, member: Any) -> Parts | None:
        if not _is_of(member, self.module, self.name) or member.value not in self.values:
            return None
        position = self.values.index(member.value)
        return () if len(self.values) == 1 else (bool(position) if len(self.values) == 2 else position,)

    def make(self, parts: Parts) -> object:
        cls = _imported(self.module, self.name) or enum_like(self.module, self.name, self.bases, self.members)
        return cls(self.values[int(parts[0]) if parts else 0])


class Function:
    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name

    def split(self, value: object) -> Parts | None:
        return () if value is not None and value is _imported(self.module, self.name) else None


def path_to(name: str, misfits: Sequence[Any]) -> str:
    """How to say which item of an argument does not fit. `misfits` has it, and then each container around it."""
    outer, *inner = reversed(misfits)
    for found in inner:
        step = next((step for step, item in _steps(outer, name) if item is found), None)
        if step is not None:  # Otherwise it is only a part that an adapter made.
            name, outer = step, found
    return name


def _steps(container: Any, name: str) -> Iterable[tuple[str, object]]:
    if isinstance(container, dict):
        keys = ((f"a key of {name}", key) for key in container)
        return [*((f"{name}[{key!r:.40}]", item) for key, item in container.items()), *keys]
    if isinstance(container, list | tuple):
        return ((f"{name}[{position}]", item) for position, item in enumerate(container))
    if isinstance(container, set | frozenset):
        return ((f"an item of {name}", item) for item in container)
    return ((f"{name}.{field}", getattr(container, field, None)) for field in dir(container) if field[:2] != "__")


# What kernels call, as an `Imported` with no module.


def throw(spelling: str, *arguments: object, cause: BaseException | None = None) -> None:
    from .errors import make

    if cause is not None:
        raise make(spelling, list(arguments)) from cause
    raise make(spelling, list(arguments))


@functools.cache
def _thread_settings() -> Any:
    import threading

    return threading.local()


def _most_threads() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("NUMBA_NUM_THREADS") or cpus or 1)


def get_num_threads() -> int:
    """Numba's own count if Numba is in use, and otherwise what that would be."""
    if numba := sys.modules.get("numba"):
        return int(numba.get_num_threads())
    return getattr(_thread_settings(), "count", None) or _most_threads()


def set_num_threads(count: int) -> None:
    if numba := sys.modules.get("numba"):
        numba.set_num_threads(count)
    elif not 1 <= count <= _most_threads():
        raise ValueError(f"The number of threads must be between 1 and {_most_threads()}")
    _thread_settings().count = count

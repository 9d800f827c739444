"""The config that adoption writes. One that exists keeps every line, and gains what it lacks."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import tomlkit

from kernelyard.pipeline.config.validation import name_problem
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.tasks.host.paths import relative
from kernelyard.tasks.model.groups import GROUPS, NUMBA

_LINE_LENGTH = 100


@dataclass(frozen=True)
class Entry:
    """What one `[[kernel]]` table is to say."""

    function: str
    jitted: bool
    #: None where the function's decorator or annotations give them.
    signatures: tuple[str, ...] | None = None
    guessed: bool = False
    #: For a function that is made a ufunc only when it is needed: its layout, or True.
    ufunc: str | bool = False
    parallel: bool = False


class ConfigFile:
    def __init__(self, path: Path, *, fresh: bool = False) -> None:
        self.path = path
        self._data = path.read_bytes() if path.exists() and not fresh else b""
        try:
            self._document = tomlkit.parse(self._data.decode("utf-8-sig").replace("\r\n", "\n"))
        except ValueError as error:
            raise ConfigError(f"{path}: is not valid TOML in UTF-8: {error}") from None
        self._root: Any = self._document
        if "kernelyard" in self._root.get("tool", ()) or (
            path.name == "pyproject.toml" and "library" not in self._root
        ):
            tool = self._root.setdefault("tool", tomlkit.table(is_super_table=True))
            self._root = tool.setdefault("kernelyard", tomlkit.table(is_super_table=True))
        self._changed = False

    @property
    def exists(self) -> bool:
        return bool(self._root)

    def start(self, name: str, sources: Sequence[Path], targets: Sequence[str], jitted: bool) -> None:
        paths = [relative(source, self.path.parent) for source in sources]
        group = NUMBA if jitted else "numpy"
        self._root["library"] = {"name": name, "sources": paths, "groups": [group], "targets": list(targets)}
        self._changed = True

    def add(self, entry: Entry) -> str:
        """Returns the name under which it is exported."""
        tables = self._tables()
        table = next((table for table in tables if _covers(table, entry)), None)
        if table is None:
            table = self._new_table(entry, [*map(_name_of, tables)])
            self._root.setdefault("kernel", tomlkit.aot()).append(table)
            table.trivia.indent = "\n"
            self._changed = True
        elif isinstance(table.get("signatures"), list) and not entry.guessed and "where" not in table:
            listed = {*map(_compact, table["signatures"])}
            for signature in entry.signatures or ():
                if _compact(signature) not in listed:
                    table["signatures"].append(signature)
                    self._changed = True
        return _name_of(table)

    def has(self, function: str) -> bool:
        return any(fnmatchcase(function, table["function"]) for table in self._tables())

    def _tables(self) -> list[Any]:
        found = self._root.get("kernel", [])
        if isinstance(found, dict):
            raise ConfigError(f"{self.path}: write [[kernel]], with two brackets, so that more tables can follow")
        return list(found)

    def _new_table(self, entry: Entry, taken: Iterable[str]) -> Any:
        table = tomlkit.table()
        table["function"] = entry.function
        if (name := _free_name(entry.function, {*taken, *GROUPS, *self._root.get("group", ())})) != _name_of(table):
            table["name"] = name
        group, usual = NUMBA if entry.jitted else "numpy", self._root["library"].get("groups", ["numpy"])
        if (NUMBA in ([usual] if isinstance(usual, str) else list(usual)[:1])) != entry.jitted:
            table["groups"] = [group]
        table.update({key: value for key in ("ufunc", "parallel") if (value := getattr(entry, key))})
        if entry.signatures:
            listed = tomlkit.array()
            listed.extend(entry.signatures)
            table["signatures"] = listed.multiline(len(listed) > 1 and len(listed.as_string()) > _LINE_LENGTH)
            if entry.guessed:
                table["signatures"].comment("guessed: check the types, or give a workload")
        return table

    def contents(self) -> bytes:
        if not self._changed:
            return self._data
        text = tomlkit.dumps(self._document)
        text = text.replace("\n", "\r\n") if b"\r\n" in self._data else text
        return text.encode("utf-8-sig" if self._data.startswith(codecs.BOM_UTF8) else "utf-8")


def _covers(table: Any, entry: Entry) -> bool:
    same_layout = not entry.ufunc or _compact(str(table.get("ufunc"))) == _compact(str(entry.ufunc))
    return same_layout and fnmatchcase(entry.function, table["function"])


def _name_of(table: Any) -> str:
    return str(table.get("name") or re.split("[:.]", table["function"])[-1])


def _free_name(function: str, taken: set[str]) -> str:
    module, _, path = function.partition(":")
    names = [path.replace(".", "_"), *[f"{module.rpartition('.')[2]}_{path}"] * ("." not in path)]
    numbered = (f"{names[0].strip('_')}_{number}" for number in range(2, len(taken) + 3))
    return next(name for name in (*names, *numbered) if name not in taken and not name_problem(name))


def _compact(text: str) -> str:
    return "".join(text.split()).replace(",)", ")")

"""Parse a config's TOML, and check its encoding, its keys and the types of their values."""

from __future__ import annotations

import codecs
import difflib
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from kernelyard.pipeline.config.model import config_error

MAX_BYTES = 16 << 20
DEFAULT_ENGINE = "native"

#: A single string is accepted as a list of one.
Strings = str | list[str]


class LibrarySection(msgspec.Struct, frozen=True):
    name: str
    version: str | None = None
    engine: str = DEFAULT_ENGINE
    sources: Strings = "."
    groups: Strings | None = None
    targets: Strings = "host"
    workloads: Strings = []
    modules: Strings = []


class KernelSection(msgspec.Struct, frozen=True):
    function: str
    name: str | None = None
    signatures: Strings = []
    where: dict[str, Strings] = {}
    groups: Strings | None = None
    targets: Strings | None = None
    parallel: bool = False
    ufunc: bool | str | None = None
    identity: int | str | None = None


class GroupSection(msgspec.Struct, frozen=True):
    extends: str = "numpy"
    dialects: Strings = []
    checked: bool | None = None
    reassociate: bool | None = None
    enzyme_types: bool | None = None


class Document(msgspec.Struct, frozen=True):
    library: LibrarySection
    kernel: list[KernelSection] = []
    group: dict[str, GroupSection] = {}


_SECTIONS = {"[library]": LibrarySection, "[[kernel]]": KernelSection, "[group.NAME]": GroupSection}
_TYPE_WORDS = {
    "str": "a string in quotes",
    "str | array": "a string or a list of strings",
    "bool": "true or false",
    "object": "a table",
    "array": "a list",
    "int": "a number",
    "float": "a number",
}


def read_document(path: Path) -> tuple[Document, str]:
    """The document, and what the file puts before each of its keys."""
    tables, prefix = _own_tables(path, _parse(path, _read(path)))
    _check_keys(path, prefix, "", tables, Document)
    if isinstance(tables.get("kernel"), dict):
        tables["kernel"] = [tables["kernel"]]
    if "library" not in tables:
        raise config_error(path, "library", 'missing; a config starts with [library] and name = "..."', prefix)
    _convert(path, prefix, "library", tables["library"], LibrarySection)
    for index, table in enumerate(_convert(path, prefix, "kernel", tables.get("kernel", []), list)):
        _convert(path, prefix, f"kernel[{index}]", table, KernelSection)
    for name, table in _convert(path, prefix, "group", tables.get("group", {}), dict).items():
        _convert(path, prefix, f"group.{name}", table, GroupSection)
    return msgspec.convert(tables, Document), prefix


def did_you_mean(word: str, choices: Collection[str]) -> str:
    """The closest choice to a misspelt word, or else the list of choices."""
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean `{close[0]}`?" if close else f"the choices are {', '.join(choices)}"


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        others = [other.name for other in path.parent.glob("*.toml")]
        close = difflib.get_close_matches(path.name, others, n=1)
        raise config_error(path, None, f"no such file; did you mean {close[0]}?" if close else "no such file") from None
    except OSError as error:
        raise config_error(path, None, f"cannot be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise config_error(path, None, f"is larger than the limit of {MAX_BYTES >> 20} MiB")
    # Windows PowerShell's `>` writes UTF-16.
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise config_error(path, None, f"line {line} is not UTF-8; save the file in that encoding") from None


def _parse(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise config_error(path, None, "is nested too deeply") from None
    except ValueError as error:
        message = f"is not valid TOML: {error}"
        if place := re.search(r"at line (\d+)", message):
            line = text.split("\n")[int(place[1]) - 1]
            message += f"\n  | {line[:200]}"
            if odd := re.search("[\u2018\u2019\u201c\u201d\u00a0\u200b\ufeff\0]", line):
                message += f"\n  hint: it holds U+{ord(odd[0]):04X}; use plain quotes and spaces, and save it as UTF-8"
        raise config_error(path, None, message) from None


def _own_tables(path: Path, tables: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The config's tables, which a pyproject.toml has under `[tool.kernelyard]`, and the prefix of their keys."""
    tools = tables.get("tool")
    if isinstance(tools, dict) and "kernelyard" in tools:
        if strays := [key for key in Document.__struct_fields__ if key in tables]:
            raise config_error(path, strays[0], f"is outside the config; name it tool.kernelyard.{strays[0]}")
        return _convert(path, "", "tool.kernelyard", tools["kernelyard"], dict), "tool.kernelyard."
    # A file of that name may also be a plain config.
    if path.name == "pyproject.toml" and not ("library" in tables and tables.keys() <= {*Document.__struct_fields__}):
        advice = 'a config in this file starts with [tool.kernelyard.library] and name = "..."'
        raise config_error(path, "tool.kernelyard", f"missing; {advice}")
    return tables, ""


def _check_keys(path: Path, prefix: str, place: str, table: dict[str, Any], section: type[msgspec.Struct]) -> None:
    for key in table:
        if key not in section.__struct_fields__:
            homes = [name for name, other in _SECTIONS.items() if key in other.__struct_fields__]
            advice = did_you_mean(key, section.__struct_fields__)
            if homes and not advice.startswith("did"):
                advice = f"it belongs under {' or '.join(homes)}"
            raise config_error(path, place + key, f"unknown key; {advice}", prefix)


def _convert(path: Path, prefix: str, key: str, value: object, kind: type) -> Any:
    """Check one table, so that an error can name its key, which msgspec leaves out for a dict."""
    if isinstance(value, dict) and issubclass(kind, msgspec.Struct):
        _check_keys(path, prefix, f"{key}.", value, kind)
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        key += place.rstrip("`").replace("[...]", "")
        if missing := re.fullmatch(r"Object missing required field `(\w+)`", problem):
            raise config_error(path, f"{key}.{missing[1]}", "missing", prefix) from None
        if types := re.fullmatch(r"Expected `(.+?)(?: \| null)?`, got `(.+)`", problem):
            problem = "expected {}, not {}".format(*(_TYPE_WORDS.get(name, name) for name in types.groups()))
        raise config_error(path, key, problem, prefix) from None

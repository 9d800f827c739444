"""What, besides its input, decides a stage's result: the compiler's own source and the versions of its tools."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

#: The entry of a fingerprint that is no distribution.
SOURCE = "the hash of kernelyard's source"

_ROOT = Path(__file__).parents[1]
_SOURCE_SUFFIXES = (".py", ".c", ".h")


@functools.cache
def source_digest(*folders: str) -> str:
    """A hash of the source in these folders of `tasks`, or of all of it."""
    hashed = hashlib.sha256()
    for folder in folders or ("",):
        paths = sorted(path.as_posix() for path in (_ROOT / folder).rglob("*") if path.suffix in _SOURCE_SUFFIXES)
        if not paths:  # A hash of nothing would never change, and stale results would be used for ever.
            raise FileNotFoundError(f"there is no source in {_ROOT / folder}")
        for path in paths:
            content = Path(path).read_bytes()
            hashed.update(f"{path.removeprefix(_ROOT.as_posix())}\0{len(content)}\0".encode() + content)
    return hashed.hexdigest()[:32]


@functools.cache
def version(distribution: str) -> str:
    """An installed package's version, found without importing it. For `python`, the language's."""
    if distribution == "python":
        return "{}.{}".format(*sys.version_info)
    # The folder's name is enough, and `importlib.metadata` would take a twentieth of a build that has nothing to do.
    pattern = re.compile(rf"{re.escape(distribution)}(?:-([^-]+)\.dist|(?:-.*)?\.egg)-info", re.IGNORECASE)
    names = (
        name
        for folder in sys.path
        if os.path.isdir(folder) and os.access(folder, os.R_OK)
        for name in os.listdir(folder)
    )
    if (match := next(filter(None, map(pattern.fullmatch, names)), None)) and match[1]:
        return match[1]
    from importlib import metadata

    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "not installed"


def fingerprint(distributions: Iterable[str]) -> dict[str, str]:
    """What two machines must share to give the same results."""
    return {SOURCE: source_digest()} | {name: version(name) for name in distributions}


def differences(ours: dict[str, str], theirs: dict[str, str]) -> str:
    """How another machine's fingerprint differs from the client's, or "" if it does not."""
    return "; ".join(
        f"{name} is {theirs.get(name)} there and {value} on the client"
        for name, value in ours.items()
        if theirs.get(name) != value
    )

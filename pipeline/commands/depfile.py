"""Write `--depfile`: rules that tell GNU make which sources a build read."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.pipeline.model.summary import Report

#: A prerequisite that is never up to date.
_ALWAYS = "kernelyard-always"

#: Make looks for `=` and `;` before it expands a line, so they are hidden in a call. It looks for `;` afterwards too.
_ESCAPES = {character: f"\\{character}" for character in " #:*?["} | {"$": "$$", "=": "$(strip =)", ";": r"\$(strip ;)"}
#: `%` is special only in a target, and `|` only in a prerequisite. On the other side, a backslash would stay.
_IN_TARGET = str.maketrans(_ESCAPES | {"%": r"\%"})
_IN_PREREQUISITE = str.maketrans(_ESCAPES | {"|": r"\|"})

#: The names that make misreads however they are escaped, or that it reads differently on the two sides of a rule.
_UNWRITABLE = re.compile(
    r"""
    [\t\n\v\f\r]
    | ^~                                # a home folder
    | [)&\ ]$                           # a member of an archive, a group of targets, or a space that is trimmed
    | \\ ([\ #:;=|%\\] | $)             # a backslash that would pass for an escape
    | [\\%] .* [*?[] | [*?[] .* [\\%]   # in a name with a wildcard, make removes backslashes a second time
    """,
    re.VERBOSE,
)


def check_targets(out: Path) -> None:
    """Refuse an output folder whose packages no rule can name, since make would never build them again."""
    if _UNWRITABLE.search((out / "package").as_posix()):
        raise ConfigError(f"--depfile: a rule for make cannot name the folder {str(out)!r}; use another --out")


def depfile(libraries: Sequence[tuple[Config, Report]]) -> bytes:
    """The target of a package's rule is its `__init__.py`, since an import changes the time of the folder."""
    rules = []
    everything: dict[str, None] = {}
    for config, report in libraries:
        package = report.outputs[0]
        target = package / "__init__.py" if package.is_dir() else package
        read = dict.fromkeys(path.as_posix() for path in (config.path, *report.sources))
        sources = [source for source in read if not _UNWRITABLE.search(source)]
        words = [
            f"{_escaped(target.as_posix(), _IN_TARGET)}:",
            *(_escaped(source, _IN_PREREQUISITE) for source in sources),
        ]
        # A partial package is not up to date, and one with a source that make cannot watch may not be.
        if report.failures or len(sources) < len(read):
            rules.append(" \\\n  ".join([*words, _ALWAYS]) + f"\n.PHONY: {_ALWAYS}")
        else:
            rules.append(" \\\n  ".join(words))
        everything |= dict.fromkeys(sources)
    # With a rule of its own, a source that has been deleted makes the build run instead of stopping make.
    rules += (f"{_escaped(source, _IN_TARGET)}:" for source in everything)
    return os.fsencode("\n".join(rules) + "\n")


def _escaped(path: str, escapes: Mapping[int, str]) -> str:
    """Make for Windows knows the colon of a drive, and would keep a backslash before it."""
    drive = path[:2] if os.path.splitdrive(path)[0].endswith(":") else ""
    return drive + path[len(drive) :].translate(escapes)

"""The rules that tell make or ninja which sources a build read."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.summary import Report


def depfile(libraries: Sequence[tuple[Config, Report]]) -> bytes:
    """A package stands as its `__init__.py`, since importing it changes the time of its folder."""
    rules = []
    everything: dict[str, None] = {}
    for config, report in libraries:
        package = report.outputs[0]
        target = package / "__init__.py" if package.is_dir() else package
        sources = dict.fromkeys(map(_escaped, (config.path, *report.sources)))
        rules.append(" \\\n  ".join([f"{_escaped(target)}:", *sources]))
        everything |= sources
    # With a rule of its own, a source that has been deleted makes the build run instead of stopping make.
    return os.fsencode("\n".join([*rules, *(f"{source}:" for source in everything)]) + "\n")


def _escaped(path: Path) -> str:
    return re.sub(r"([ \t#:])", r"\\\1", str(path)).replace("$", "$$")

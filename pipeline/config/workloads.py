"""A workload that may be a command line."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from kernelyard.pipeline.config.model import Workload
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.tasks.host import system


def parse_workload(text: str, locate: Callable[[str], Path]) -> Workload | None:
    """A script, a folder of tests, or a command that runs a script, a module or pytest. None if it has no words.

    The script may be missing. Raises ValueError for an unclosed quote.
    """
    if text and os.path.exists(path := locate(text)):
        return Workload(text, path, None, ())
    words = system.split_command(text)
    match words[1:] if words[:1] in (["python"], ["python3"]) else words:
        case ["pytest", *arguments]:
            return Workload(text, None, "pytest", tuple(arguments))
        case ["-m", module, *arguments]:
            return Workload(text, None, module, tuple(arguments))
        case [script, *arguments]:
            return Workload(text, locate(script), None, tuple(arguments))
    return None


def command_workload(text: str, folder: Path) -> Workload:
    """One that was given on the command line. Paths start at `folder`."""
    try:
        workload = parse_workload(text, lambda written: Path(os.path.abspath(folder / written)))
    except ValueError as error:
        raise ConfigError(f"the workload `{text}`: {error}") from None
    if workload is None or (workload.script and not os.path.exists(workload.script)):
        raise ConfigError(f"there is no script or folder for the workload `{text}`")
    return workload

"""A workload that may be a command line."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from kernelyard.pipeline.config.model import Workload
from kernelyard.pipeline.model.errors import ConfigError


def command_workload(text: str, folder: Path) -> Workload:
    """A script, a folder of tests, or a command that runs a script, a module or pytest. Paths start at `folder`."""
    if text and os.path.exists(path := Path(os.path.abspath(folder / text))):
        return Workload(text, path, None, ())
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise ConfigError(f"the workload `{text}`: {error}") from None
    match words[1:] if words[:1] in (["python"], ["python3"]) else words:
        case ["pytest", *arguments]:
            return Workload(text, None, "pytest", tuple(arguments))
        case ["-m", module, *arguments]:
            return Workload(text, None, module, tuple(arguments))
        case [script, *arguments] if os.path.exists(path := Path(os.path.abspath(folder / script))):
            return Workload(text, path, None, tuple(arguments))
    raise ConfigError(f"there is no script or folder for the workload `{text}`")

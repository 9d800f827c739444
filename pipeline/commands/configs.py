"""Load the configs that a command was given."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelyard.pipeline.config import Config, read_config
from kernelyard.pipeline.engines.registry import ENGINES
from kernelyard.pipeline.model.errors import ConfigError

PathLike = str | os.PathLike[str]


def load_config(path: PathLike, *, needs_sources: bool = True) -> Config:
    return read_config(path, {name: engine.rules for name, engine in ENGINES.items()}, needs_sources=needs_sources)


def default_config(folder: Path) -> Path:
    """The config of the project in this folder."""
    for name in ("kernelyard.toml", "pyproject.toml"):
        if os.path.lexists(folder / name):
            return folder / name
    raise ConfigError(f"there is no config: {folder} has neither a kernelyard.toml nor a pyproject.toml")


def load_configs(paths: Sequence[PathLike]) -> list[Config]:
    """Raises ConfigError if one library's package would replace another's, or lie inside it."""
    if not paths:
        raise ConfigError("no config was given")
    configs = [load_config(path) for path in dict.fromkeys(map(os.path.abspath, paths))]
    for position, config in enumerate(configs):
        for other in configs[:position]:
            shorter, longer = sorted([f"{config.name}.", f"{other.name}."], key=len)
            # The disks of Windows and macOS ignore letter case.
            if longer.startswith(shorter) or (sys.platform != "linux" and longer.lower().startswith(shorter.lower())):
                raise config.error("library.name", f"`{config.name}` clashes with `{other.name}` in {other.path}")
    return configs

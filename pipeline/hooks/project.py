"""What every hook does first and last: find the project's config, and report a failure without a traceback."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kernelyard.pipeline.commands.build import translated_errors
from kernelyard.pipeline.commands.configs import default_config, load_config
from kernelyard.pipeline.commands.ship import require_shippable
from kernelyard.pipeline.config import Config
from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure


def config_of(root: Path, written: str | None = None) -> Config:
    config = load_config(default_config(root) if written is None else root / written)
    require_shippable(config, "a build hook")
    return config


@contextmanager
def reported_errors() -> Iterator[None]:
    try:
        with translated_errors():
            yield
    except (ConfigError, EnvironmentFailure) as error:
        raise SystemExit(f"error: {error}") from None

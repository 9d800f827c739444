"""A build backend: setuptools' own, with the kernels added. Only a project that names it ever imports it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from setuptools import build_meta
from setuptools.build_meta import (
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.hooks.project import config_of, reported_errors
from kernelyard.pipeline.hooks.sdists import complete_sdist
from kernelyard.pipeline.hooks.wheels import complete_wheel
from kernelyard.pipeline.package.folders import replace_file

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

Settings = dict[str, Any] | None


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    return _completed(
        wheel_directory,
        lambda folder: build_meta.build_wheel(folder, config_settings, metadata_directory),
        lambda path, config: complete_wheel(path, config, editable=False, retag=True),
    )


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return _completed(
        wheel_directory,
        lambda folder: build_meta.build_editable(folder, config_settings, metadata_directory),
        lambda path, config: complete_wheel(path, config, editable=True, retag=False),
    )


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    return _completed(
        sdist_directory,
        lambda folder: build_meta.build_sdist(folder, config_settings),
        lambda path, config: complete_sdist(path, config, Path.cwd()),
    )


def _completed(destination: str, build: Callable[[str], str], complete: Callable[[Path, Config], Path]) -> str:
    """Work in a temporary folder, since the destination may hold a pure wheel of the name that setuptools uses."""
    with reported_errors(), tempfile.TemporaryDirectory() as folder:
        config = config_of(Path.cwd())
        made = complete(Path(folder, build(folder)), config)
        replace_file(Path(destination, made.name), made.read_bytes())
        return made.name

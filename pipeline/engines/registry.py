"""The engines, by name."""

from __future__ import annotations

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.config.rules import only_for
from kernelyard.pipeline.engines.engine import Engine
from kernelyard.pipeline.engines.native.engine import NativeEngine
from kernelyard.pipeline.engines.numba.engine import NumbaEngine

ENGINES: dict[str, Engine] = {engine.name: engine for engine in (NativeEngine(), NumbaEngine())}


def engine_of(config: Config) -> Engine:
    return ENGINES[config.engine]


def require_feature(config: Config, feature: str) -> None:
    """Raise ConfigError unless the config's engine has this among its `features`."""
    if feature not in engine_of(config).features:
        others = [name for name, engine in ENGINES.items() if feature in engine.features]
        shown = feature if feature.startswith("--") else f"`{feature}`"
        raise config.error("library.engine", f"{shown} {only_for(others)}")

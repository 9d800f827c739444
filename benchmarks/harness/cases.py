"""The kernels of a config in configs/, with their Python originals and their inputs."""

from __future__ import annotations

import copy
import importlib
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.harness import level
from kernelyard.pipeline import build
from kernelyard.pipeline.commands.configs import load_config

CONFIGS = Path(__file__).parents[2] / "configs"


@dataclass(frozen=True)
class Case:
    name: str
    original: Callable[..., Any]
    make_arguments: Callable[..., tuple[Any, ...]]
    #: Whether its inputs' module marks the iterations of its outermost loop as independent.
    independent: bool = False

    def arguments(self, *, large: bool, seed: int = 0) -> tuple[Any, ...]:
        return self.make_arguments(np.random.default_rng(seed), lambda *sizes: sizes[large])


def load_cases(config_name: str) -> list[Case]:
    config = load_config(CONFIGS / f"{config_name}.toml")
    sys.path += [str(root) for root in config.sources if root != CONFIGS and str(root) not in sys.path]
    inputs = runpy.run_path(str(CONFIGS / "inputs" / f"{config.name}.py"))
    cases = []
    for table in config.kernels:
        module, _, name = table.function.partition(":")
        function = getattr(importlib.import_module(module), name)
        original = getattr(function, "py_func", function)
        cases.append(Case(name, original, inputs[name], name in inputs.get("INDEPENDENT", ())))
    return cases


def build_library(config_name: str, folder: Path, **options: Any) -> tuple[ModuleType, dict[str, str]]:
    """The built package, and the message for each kernel that it lacks."""
    path = level.config_for_level(CONFIGS / f"{config_name}.toml", folder)
    summary = build(path, out=folder / "out", store=folder / "store", allow_partial=True, **options)
    sys.path.insert(0, str(folder / "out"))
    try:
        package = importlib.import_module(load_config(path).name)
    finally:
        sys.path.remove(str(folder / "out"))
    return package, {failure.kernel: failure.message for failure in summary.failures}


def outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """The result of a call on a copy of the arguments, and that copy afterwards."""
    arguments = copy.deepcopy(arguments)
    return function(*arguments), arguments


def assert_agree(actual: Any, expected: Any, *, dtypes: bool = True) -> None:
    """Equal, but for the rounding that summing in another order gives."""
    if isinstance(expected, tuple):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_agree(actual_item, expected_item, dtypes=dtypes)
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, f"shape {actual.shape}, not {expected.shape}"
    assert actual.dtype == expected.dtype or not dtypes, f"dtype {actual.dtype}, not {expected.dtype}"
    if expected.dtype.kind in "fc":
        tolerance = 1e-4 if np.finfo(expected.dtype).bits == 32 else 1e-9
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale / 10)
    else:
        np.testing.assert_array_equal(actual, expected)

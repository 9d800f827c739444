"""Every native config in configs/ builds, and its kernels agree with their Python originals."""

import itertools
import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

from benchmarks.harness import sources
from benchmarks.harness.cases import CONFIGS, assert_agree, build_library, load_cases, outcome
from kernelyard.pipeline.commands.configs import load_config
from kernelyard.tasks.model.targets import TARGETS
from support.compare import agree, compiled


def check(package, cases, groups, seeds):
    disagreements = []
    for case in cases:
        for seed in range(seeds):
            arguments = case.arguments(large=False, seed=seed)
            expected = outcome(case.original, arguments)
            for group in groups:
                try:
                    assert_agree(outcome(getattr(getattr(package, group), case.name), arguments), expected)
                except AssertionError as error:
                    disagreements.append(f"{case.name} in group {group}, seed {seed}: {error}")
    assert not disagreements, "\n".join(disagreements)


def built(config_name, folder):
    package, refused = build_library(config_name, folder, workers=1)
    assert not refused, "\n".join(refused.values())
    return package


def test_example(tmp_path):
    example = built("example", tmp_path)
    check(example, load_cases("example"), ["numpy", "fast"], seeds=3)
    assert example.crc32(np.frombuffer(b"kernelyard", np.uint8)) == zlib.crc32(b"kernelyard")

    environment = {**os.environ, "PYTHONPATH": str(Path(example.__file__).parents[1])}
    printed = subprocess.check_output([sys.executable, CONFIGS / "call_example.py"], env=environment, text=True)
    assert [line.rpartition(" ")[2] for line in printed.splitlines()] == [example.__target__, "78498", "3", "25.0"]


@pytest.mark.slow
def test_arrays(tmp_path):
    check(built("arrays", tmp_path), load_cases("arrays"), ["numpy", "fast"], seeds=3)


@pytest.mark.slow
def test_idioms(tmp_path):
    check(built("idioms", tmp_path), load_cases("idioms"), ["numpy", "fast"], seeds=1)


@pytest.mark.slow
@pytest.mark.parametrize("config", ["nests", "nests-held-out"])
def test_nests(config, tmp_path):
    package = built(config, tmp_path)
    for case, seed in itertools.product(load_cases(config), range(3)):
        # Powers and transcendental functions may differ in their last places.
        rounds = re.search(r"\*\*|\.(exp|sin|cos)\(", sources.plain(case))
        arguments = case.arguments(large=False, seed=seed)
        agree(getattr(package, case.name), case.original, arguments, rtol=1e-12 if rounds else 0)


@pytest.mark.slow
def test_general(tmp_path):
    package = built("general", tmp_path)
    for case, seed in itertools.product(load_cases("general"), range(3)):
        agree(getattr(package, case.name), case.original, case.arguments(large=False, seed=seed), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("group", ["numpy", "fast"])
def test_the_rolling_deviation_drops_rounding_error_and_nothing_more(group):
    function = next(case.original for case in load_cases("arrays") if case.name == "rolling_deviation")
    kernel = compiled(function, "(float64[::1], int)", group)
    samples = np.random.default_rng(0).standard_normal(200)
    assert [kernel(np.array([sample]), 1)[0] for sample in samples] == [0.0] * 200
    # A long series far from zero has large running sums, and still a deviation that they can tell.
    series = 1000 + 0.02 * np.random.default_rng(0).standard_normal(1_000_000)
    for x, tolerance in ((samples, 1e-7), (series, 0.5)):
        expected = np.lib.stride_tricks.sliding_window_view(x[-200:], 20).std(axis=1)
        np.testing.assert_allclose(kernel(x, 20)[-len(expected) :], expected, rtol=tolerance)


def test_quantecon(tmp_path, monkeypatch):
    package = built("quantecon", tmp_path)
    cases = load_cases("quantecon")
    # The originals then run in CPython all the way down, and Numba compiles nothing.
    for name, module in list(sys.modules.items()):
        if name.startswith("quantecon."):
            for attribute, value in vars(module).items():
                if hasattr(value, "py_func"):
                    monkeypatch.setattr(module, attribute, value.py_func)
    check(package, cases, ["numpy"], seeds=20)


def test_the_nightly_matrix_has_every_cpu_target():
    assert load_config(CONFIGS / "nightly.toml").targets == tuple(TARGETS.values())

"""The table of goals takes each figure over the right kernels, and LEVEL reaches the build."""

import pytest

from benchmarks.harness import goals, level
from benchmarks.harness.cases import CONFIGS, load_cases
from benchmarks.harness.goals import Figures
from kernelyard.pipeline.commands.configs import load_config

MEASURED = {
    "nests": [
        Figures("wide", True, 4.0, {"Numba": 8.0, "Pythran": 1.5}),
        Figures("refused", True, 9.0, {"Numba": 2.0}),
        Figures("serial", False, 6.0, {"Numba": 2.0, "Pythran": 0.9}),
    ],
    "example": [Figures("old", False, 6.0, {"Numba": 1.6, "Pythran": 3.0})],
    "nests-held-out": [Figures("unseen", True, 6.0, {"Numba": 1.0, "Pythran": 2.5})],
    "arrays": [
        Figures("taken", False, 30.0, {"Numba": 5.0, "NumPy": 3.0, "JAX": 0.1, "release": 1.2}),
        Figures("not taken", False, None, {"NumPy": 3.0, "release": 9.0}),
    ],
    "idioms": [Figures("slow", False, 2.0, {"NumPy": 0.5, "Numba": 7.0})],
}


def test_each_goal_is_over_its_own_kernels():
    assert [(row.figure and round(row.figure, 6), row.verdict) for row in goals.rows(MEASURED)] == [
        *((4.0, "met"), (1.5, "MISSED"), (1.2, "met")),
        *((1.0, "MISSED"), (2.5, "met"), (None, "not measured")),
        *((2.0, "MISSED"), (1.0, "met")),
        *((5.0, ""), (1.2, "met"), (0.1, "")),
        *((6.0, "met"), (30.0, "met")),
    ]


def test_the_figures_of_several_processes_make_one_table(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(goals.FOLDER, str(tmp_path))
    for name, figures in MEASURED.items():
        goals.record(name, figures)
    goals.show(tmp_path)
    (worst,) = (line for line in capsys.readouterr().out.splitlines() if "worst kernel" in line)
    assert "2.00" in worst and "slow" in worst


def test_the_nests_are_marked():
    counts = [[case.independent for case in load_cases(name)] for name in ("nests", "nests-held-out")]
    assert [(sum(marks), len(marks)) for marks in counts] == [(13, 20), (7, 10)]


def test_a_level_becomes_the_only_target(tmp_path, monkeypatch):
    monkeypatch.setattr(level, "LEVEL", "x86-64-v2")
    original = load_config(CONFIGS / "example.toml")
    copy = load_config(level.config_for_level(CONFIGS / "example.toml", tmp_path))
    assert [target.name for target in copy.targets] == ["x86-64-v2"]
    assert (copy.sources, len(copy.kernels)) == (original.sources, len(original.kernels))


def test_an_unknown_level_is_refused(monkeypatch):
    monkeypatch.setattr(level, "LEVEL", "v3")
    with pytest.raises(SystemExit, match="LEVEL is v3, but this machine runs"):
        level.environment()

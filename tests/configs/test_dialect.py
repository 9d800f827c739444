"""The tutorial's dialect: its page, its build, its rebuilds and a cluster."""

import doctest
import re
import shutil
import sys
from pathlib import Path

import pytest

from kernelyard.pipeline import ConfigError
from kernelyard.pipeline.commands.configs import load_config
from support.clusters import Cluster
from support.projects import Project

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "configs" / "dialect"
TUTORIAL = ROOT / "docs/guides/dialects.md"

CALLS = """[
    dsp.mix(signal := np.array([1 << 16, -70_001, 15_000 << 16], np.int32), signal).tolist(),
    dsp.smooth(signal, np.int32(9000)).tolist(),
    dsp.mean_level(signal),
]"""


@pytest.fixture
def project(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "dialect")
    return Project(tmp_path, {"demo.toml": EXAMPLE.with_suffix(".toml").read_text()})


@pytest.fixture
def filters(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    yield __import__("filters")
    del sys.modules["filters"], sys.modules["fixed_point"]


def assert_agrees(project, filters):
    assert project.evaluate(CALLS, "dsp") == eval(CALLS, {"dsp": filters, "np": filters.np})


def test_the_tutorial_quotes_the_example_and_runs(filters):
    example = "".join(path.read_text() for path in (*EXAMPLE.glob("*.py"), EXAMPLE.with_suffix(".toml")))
    blocks = re.findall(r"```(?:python|toml)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)
    assert len(blocks) == 6
    assert [block for block in blocks if block not in example] == []
    failed, attempted = doctest.testfile(str(TUTORIAL), module_relative=False)
    assert attempted and not failed


def test_an_edit_rebuilds_exactly_its_users(project, filters):
    def stale():
        return {job.kernel: job.reason for job in project.plan() if not job.cached}

    assert project.build().built == 3
    assert_agrees(project, filters)

    project.edit("dialect/fixed_point.py", "ONE = 1", "# Unity.\nONE = 1")
    project.edit("dialect/fixed_point.py", "llvm.sadd", "llvm.ssub")
    assert stale() == {"mix": "global `saturating_add` of `mix` changed"}
    project.edit("dialect/fixed_point.py", "total = 0.0", "total = 3.0 * ONE")
    summary = project.build()
    assert (summary.built, summary.cached) == (2, 1)
    assert project.evaluate("[dsp.mix(x := np.int32([8, 8, 8]), x)[0], dsp.mean_level(0 * x)]", "dsp") == [14, 1]


@pytest.mark.slow
def test_the_example_verifies(project):
    project.build()
    result = project.run("verify", project.config)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
def test_workers_need_none_of_the_users_files(project, filters, tmp_path):
    with Cluster(tmp_path / "cluster") as cluster:
        cluster.add_worker()
        assert project.build(scheduler=cluster.address).built == 3
    assert_agrees(project, filters)


@pytest.mark.parametrize(
    ("name", "message"),
    [("fixed_point:dialekt", "no Dialect called `dialekt`.*`dialect`"), ("fixed:dialect", "no module `fixed`")],
)
def test_a_dialect_that_does_not_exist_is_a_mistake_in_the_config(project, name, message):
    project.edit("demo.toml", "fixed_point:dialect", name)
    with pytest.raises(ConfigError, match=message):
        project.plan()


def test_a_group_adds_to_the_one_that_it_extends(project):
    own = '[group.base]\nextends = "scalar"\ndialects = ["array", "other:dialect"]\nchecked = false\n\n[group.fixed]'
    project.edit("demo.toml", '[group.fixed]\nextends = "numpy"', f'{own}\nextends = "base"\nreassociate = true')
    (group,) = load_config(project.config).groups
    assert (group.checked, group.reassociate) == (False, True)
    assert group.extensions == ("other:dialect", "fixed_point:dialect")
    assert "array" in group.dialects and "heap" not in group.dialects

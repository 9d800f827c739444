"""An engine that exists only here shows that the commands need nothing but the interface."""

import json
import subprocess
import sys
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

from kernelyard.pipeline import ConfigError, build
from kernelyard.pipeline.cli import cli
from kernelyard.pipeline.config.rules import EngineRules
from kernelyard.pipeline.engines.engine import ConfigDraft, Engine
from kernelyard.pipeline.engines.registry import ENGINES
from kernelyard.pipeline.model.summary import PlannedJob, Report


@dataclass(frozen=True)
class ToyVerdict:
    examples: int
    passed = True

    def lines(self):
        yield "the toy is fine"


class ToyEngine(Engine):
    name = "toy"
    rules = EngineRules(keys=frozenset({"library.modules"}), required={})

    def build(self, config, session):
        return Report(3, 0, (), (), ())

    def plan(self, config, session):
        return [PlannedJob("spin", None, None, None, cached=True, reason=None)]

    def verify(self, config, session, folder, options):
        return ToyVerdict(options.examples)

    def measure(self, config, session, repeats, order, scratch):
        return Report(repeats, 0, (), (), ())

    def draft_config(self, module, findings, has_workloads):
        return ConfigDraft("toys", [])


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setitem(ENGINES, "toy", ToyEngine())
    monkeypatch.delenv("KERNELYARD_STORE", raising=False)
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "toy.toml"
    path.write_text('[library]\nname = "toys"\nengine = "toy"\n')
    return path


@pytest.mark.parametrize(
    ("command", "key", "value"),
    [
        (["build"], "built", 3),
        (["plan"], "cached", 1),
        (["verify", "--examples", "7"], "libraries", [{"examples": 7}]),
        (["measure", "--repeat", "4"], "built", 4),
    ],
)
def test_a_new_engine_serves_the_commands(config, command, key, value):
    result = CliRunner().invoke(cli, [*command, str(config), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)[key] == value


def test_what_an_engine_lacks_is_refused_with_the_engines_that_have_it(config):
    with pytest.raises(ConfigError, match='--c-library is only for engine = "native"'):
        build(config, c_library=True)
    result = CliRunner().invoke(cli, ["inspect", str(config), "spin"])
    assert result.exit_code == 2
    assert '`kernelyard inspect` is only for engine = "native"' in result.stderr
    config.write_text('[library]\nname = "a"\nmodules = "b"')
    with pytest.raises(ConfigError, match='is only for engine = "numba" or engine = "toy"; list functions'):
        build(config)


def test_the_registry_imports_no_engine_s_implementation():
    script = "import sys, kernelyard.pipeline.engines.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    prefix = "kernelyard.pipeline.engines."
    inner = {name.removeprefix(prefix) for name in loaded if name.startswith(prefix)}
    assert inner == {"engine", "registry", "native", "native.engine", "numba", "numba.engine"}

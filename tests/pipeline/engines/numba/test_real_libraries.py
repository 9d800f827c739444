"""The packs in configs/, of packages from PyPI as they are."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from kernelyard.pipeline.commands.configs import load_config
from support.packs import PackProject
from support.shipped import CONFIGS, shipped_configs


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_configs(packs=True))
def test_it_compiles_nothing_and_prints_what_the_jit_does(name, tmp_path):
    project = PackProject(tmp_path)
    project.config = CONFIGS / name
    config = load_config(project.config)
    workload = str(config.workloads[0].script)
    # Each keeps one core busy for up to a minute.
    with ThreadPoolExecutor(1) as pool:
        stock = pool.submit(project.use, workload, pack="", NUMBA_NUM_THREADS="2")
        assert project.built().summary.notes == ()
    jit = stock.result()
    assert any(function.startswith(config.modules) for function in jit.compiled)
    for threads in ("1", "2"):
        empty = str(tmp_path / f"cache-{threads}")
        packed = project.use(workload, pack=config.name, NUMBA_NUM_THREADS=threads, NUMBA_CACHE_DIR=empty)
        assert (packed.lines, packed.linked) == (jit.lines, [])
    assert json.loads(project.run("verify", project.config, "--json").stdout)["passed"]

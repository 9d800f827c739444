"""The packs in configs/, of packages from PyPI as they are."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.packs import PackProject

CONFIGS = Path(__file__).parents[3] / "configs"


@pytest.mark.slow
@pytest.mark.parametrize("library", ["numbagg", "quantecon", "stumpy"])
def test_it_compiles_nothing_and_prints_what_the_jit_does(library, tmp_path):
    project = PackProject(tmp_path)
    project.config = CONFIGS / f"{library}-pack.toml"
    workload = str(CONFIGS / "packs" / f"exercise_{library}.py")
    # Each keeps one core busy for up to a minute.
    with ThreadPoolExecutor(1) as pool:
        stock = pool.submit(project.use, workload, pack="", NUMBA_NUM_THREADS="2")
        assert project.built().summary.notes == ()
    jit = stock.result()
    assert any(name.startswith(library) for name in jit.compiled)
    for threads in ("1", "2"):
        empty = str(tmp_path / f"cache-{threads}")
        packed = project.use(workload, pack=f"{library}_pack", NUMBA_NUM_THREADS=threads, NUMBA_CACHE_DIR=empty)
        assert (packed.lines, packed.linked) == (jit.lines, [])
    assert json.loads(project.run("verify", project.config, "--json").stdout)["passed"]

"""Every kind of Numba function is served, and stays usable like any other."""

import re
import zlib

import pytest

from kernelyard.tasks.numba.shipped.activation import label, versions
from kernelyard.tasks.numba.shipped.entry_table import EntryTable
from support.packs import BASELINE, BEST, ZOO_RESULTS, PackProject, zoo


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return zoo(tmp_path_factory.mktemp("zoo")).built()


@pytest.mark.parametrize("threads", ["1", "3"])
def test_nothing_is_compiled_whatever_the_number_of_threads(project, threads):
    assert project.summary.notes == ()
    use = project.use("use_zoo.py", NUMBA_NUM_THREADS=threads)
    assert use.results == ZOO_RESULTS
    assert (use.compiled, use.linked, use.warnings) == ([], [], [])
    assert not list(project.folder.rglob("*.nbc"))


def test_users_own_code_calls_precompiled_functions_and_other_signatures_compile(project):
    use = project.use("""
        import numpy as np
        from numba import njit
        from zoo import plain

        @njit
        def mine(values, n):
            steps = 0
            for step in plain.countdown(n):
                steps += step
            called = plain.total(values), plain.passes_on(n - 1), plain.is_odd(n), plain.dynamic_ufunc(2.0, 3.0)
            return steps, called, plain.threads()[0] > 0

        print(mine(np.ones(4), 3))
        print(plain.square(1.5), plain.depth(3, np.int8(1)), plain.row_sum(np.ones(2)))
        try:
            plain.divide(1.0, 0.0)
        except ZeroDivisionError:
            print("a direct call inherits nothing")
        """)
    assert use.lines == ["(6, (4.0, 16, True, 7.0), True)", "2.25 4 2.0", "a direct call inherits nothing"]
    assert [name for name in use.compiled if name.startswith("zoo")] == ["zoo.plain.<lambda>", "zoo.plain.depth"]


def test_no_path_of_the_build_is_in_the_pack(project):
    entry_table = EntryTable.decode(
        (project.out / "demo" / f"{BASELINE}.pack").read_bytes(), label(BASELINE, versions())
    )
    contents = b"".join([*project.outputs().values(), *(zlib.decompress(e.data) for e in entry_table.entries.values())])
    assert b"zoo/plain.py" in contents
    assert not re.search(re.escape(str(project.folder)).encode() + rb"|/site-packages/", contents)
    assert not re.search(rb"(from|import) kernelyard|kernelyard\.tasks", contents)


@pytest.mark.slow
def test_the_jit_gives_the_expected_results(project, tmp_path):
    assert project.use("use_zoo.py", pack="", NUMBA_CACHE_DIR=str(tmp_path)).results == ZOO_RESULTS


@pytest.mark.slow
def test_every_kind_is_replayed_without_the_workload(tmp_path):
    replayed = zoo(tmp_path, targets=[BEST]).built()
    replayed.configure(targets=sorted({BASELINE, BEST}))
    replayed.built(workers=2)
    assert replayed.summary.notes == ()
    assert {row["status"] for row in replayed.rows(stage="record", run_id=replayed.summary.run_id)} == {"cached"}
    use = replayed.use("use_zoo.py", KERNELYARD_TARGET=BASELINE)
    assert (use.results, use.linked, use.warnings) == (ZOO_RESULTS, [], [])
    assert replayed.run("verify", replayed.config).returncode == 0


@pytest.mark.slow
def test_rarer_features_give_the_jits_results_recorded_and_replayed(tmp_path):
    keys = {"modules": ["zoo"], "workloads": ["use_rare.py"], "targets": sorted({BASELINE, BEST})}
    rare = PackProject(tmp_path, copy=["zoo", "use_rare.py"], **keys).built(workers=2)
    assert rare.summary.notes == ()
    jit = rare.use("use_rare.py", pack="")
    assert len(jit.lines) == 13
    for target in keys["targets"]:
        use = rare.use("use_rare.py", KERNELYARD_TARGET=target)
        assert (use.lines, use.compiled, use.linked) == (jit.lines, [], [])

"""A library's way from Numba to its compiled kernels, and what its functions then run as."""

import os
import shutil

import pytest

from support.adoption import WAVES, Library

BYTES = "np.full(3, 200, np.uint8)"
UFUNCS = """
    x = np.arange(6.0).reshape(2, 3)
    out = np.empty_like(x)
    waves.shifted(x, 1, out)
    waves.plus(x, 1), waves.plus.reduce([1, 2]), waves.plus.reduce(x[:0]), out, waves.largest(x, axis=0)
"""
UFUNC_RESULTS = [[[1, 2, 3], [4, 5, 6]], 3, [0, 0, 0], [[1, 2, 3], [4, 5, 6]], [3, 4, 5]]


@pytest.fixture(scope="module")
def adopted(tmp_path_factory):
    """With its kernels built in place, and what `adopt` printed. Leave it as it is."""
    library = Library(tmp_path_factory.mktemp("waves"))
    result = library.run("adopt", "src/waves", "--workload", "use.py")
    assert result.returncode == 0, result.stderr
    library.keep_only_baseline("kernelyard.toml")
    assert library.run_build("--out", "src")["notes"] == []
    return library, result.stdout


@pytest.fixture
def library(adopted, tmp_path):
    return Library(shutil.copytree(adopted[0].folder, tmp_path / "copy"), {})


def test_adopt_says_what_changed_and_what_needs_numba(adopted):
    printed = adopted[1]
    assert "changed src/waves/core.py" in printed and "wrote src/waves/_jit.py" in printed
    assert "waves.core:apply: still needs Numba" in printed and "numba.np.linalg._LAPACK is Numba's own" in printed
    assert "waves.core:negative: still needs Numba" in printed and "8 of 10 functions compile" in printed


def test_kernels_run_without_importing_numba(library):
    code = f"from waves.other import halved\nwaves.total({BYTES}), waves.item(np.array([2.5]), np.int8(0)), halved(3)"
    assert library.value(code, numba=True) == ([1200, 2, 1.5], [], False)
    assert library.value("waves.last_gap(np.array([0, 300]))", numba=True) == (44, [], False)
    assert library.value(UFUNCS, numba=True) == (UFUNC_RESULTS, [], False)


def test_a_function_keeps_its_name_its_original_and_its_pickle(library):
    code = """
        import inspect, pickle
        f = waves.total
        same = [pickle.loads(pickle.dumps(g)) is g for g in (f, waves.plus)]
        f.__doc__, str(inspect.signature(f)), f.py_func([1]), same
    """
    assert library.value(code) == (["The sum, amplified.", "(x, start=0)", 2, [True, True]], [], False)


def test_a_call_that_has_no_kernel_runs_in_python_after_one_warning(library):
    code = """
        columns = np.zeros((2, 4))[:, :2]
        waves.flattened(columns)
        waves.total(np.ones(2)), waves.total(np.ones(3)), waves.total(np.ones(2, np.uint8), 0.5), columns.sum()
    """
    values, (first, second), _ = library.value(code)
    assert values == [4, 6, 5, 0]
    assert "waves.core.flattened runs in Python" in first and "would need a copy" in first
    assert "waves.core.total runs in Python" in second and "not compiled for (float64[::1])" in second


def test_an_exception_in_a_kernel_is_no_reason_to_fall_back(library):
    code = """
        raised = []
        for x, k in (np.ones(2), -1), (np.ones(4)[::2], np.int8(-1)), (np.ones(2), 5):
            try:
                waves.item(x, k)
            except (TypeError, IndexError) as error:
                raised.append(type(error).__name__)
        raised
    """
    assert library.value(code, numba=True) == (["TypeError", "TypeError", "IndexError"], [], False)


def test_source_that_has_changed_is_what_runs(library):
    library.write("src/waves/settings.py", "GAIN = 3\n")
    values, (warning,), _ = library.value(
        "from waves.other import halved\nwaves.total(np.ones(2, np.uint8)), halved(1.0)"
    )
    assert values == [6, 0.5] and "waves/settings.py has changed since it was compiled" in warning


@pytest.mark.parametrize("damage", ["absent", "truncated"])
def test_everything_runs_in_python_without_the_compiled_code(library, damage):
    if damage == "absent":
        shutil.rmtree(library.folder / "src/waves/_kernels")
    for binary in library.folder.rglob("*.pyd" if os.name == "nt" else "*.so"):
        binary.write_bytes(b"")
    values, warnings, _ = library.value(UFUNCS)
    assert values == UFUNC_RESULTS and len(warnings) == 3
    assert ("has no compiled code" if damage == "absent" else "cannot be loaded") in warnings[0]
    values, (warning,), _ = library.value("waves.apply(waves.total, np.ones(2))")
    assert values == 6 and "apply" in warning


@pytest.mark.slow
def test_numba_takes_the_other_calls_and_can_call_the_library(library):
    code = f"""
        import numba
        mine = numba.njit(lambda x: waves.total(x) + waves.size(x) + waves.item(np.ones(1), 0) + waves.plus(1, 2))
        waves.total(np.full(3, 200, np.int16)), mine({BYTES}), waves.apply(mine, {BYTES}), waves.largest(np.arange(3))
    """
    assert library.value(code, numba=True) == ([1200, 1207, 1210, 2], [], True)
    assert library.value("waves.negative(3), waves.Counter(300).count", numba=True) == ([-3, 44], [], True)


@pytest.mark.slow
def test_dask_can_pickle_a_ufuncs_tasks(library):
    code = (
        "import dask.array, pickle\npickle.loads(pickle.dumps(waves.plus(dask.array.arange(3, chunks=2), 1))).compute()"
    )
    assert library.value(code) == ([1, 2, 3], [], False)


@pytest.mark.slow
def test_running_anything_again_changes_nothing(library):
    before = library.files()
    assert "nothing to change" in library.run("adopt", "src/waves", "--workload", "use.py").stdout
    assert library.files() == before
    assert library.run_build("--out", "src")["built"] == 0
    del library.environment["PYTHONPATH"]
    assert (verified := library.run("verify", "kernelyard.toml", "--out", "src")).returncode == 0, verified.stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        pytest.param(["src/waves", "--dry-run"], 0, "would write src/waves/_jit.py", marks=pytest.mark.slow),
        (["src/waves", "--workload", "bad.py"], 1, "ZeroDivisionError"),
        (["src/waves", "--workload", "none.py"], 2, "no script or folder"),
        (["src"], 2, "did you mean src/waves?"),
        (["plain"], 1, "neither imports Numba"),
        (["typed"], 1, "derives a class from `numba.types.Type`"),
        (["src/waves", "-o", "use.py"], 2, "not valid TOML"),
    ],
)
def test_a_dry_run_or_a_failure_changes_nothing(tmp_path, words, status, message):
    others = {"plain/__init__.py": "", "typed/__init__.py": "import numba\nclass T(numba.types.Type): pass"}
    library = Library(tmp_path, WAVES | others | {"bad.py": "1 / 0"})
    before, result = library.files(), library.run("adopt", *words)
    assert (result.returncode, library.files()) == (status, before)
    assert message in result.stdout + result.stderr

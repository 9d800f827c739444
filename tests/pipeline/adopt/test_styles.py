"""Libraries that use Numba in less direct ways keep working, with it and without it."""

import pytest

from support.adoption import WAVES, Library

FILES = {
    "pyproject.toml": '# mine\n[project]\nname = "waves"\n\n[tool.ruff]\nline-length = 100\n',
    "src/waves/__init__.py": "from .core import *  # noqa: F403\n",
    "src/waves/compat.py": """
        import functools
        try:
            import numba as nb
        except ImportError:
            nb = None

        def fast(function):
            return nb.njit(cache=False)(function) if nb else function

        def logged(function):
            return functools.wraps(function)(lambda *args: function(*args))
        """,
    "src/waves/extra.py": """
        from .compat import fast, logged, nb

        @logged
        @fast
        def halved(x):
            return doubled(x) / 4

        @nb.vectorize(["f8(f8)"])
        def doubled(x):
            return 2 * x
        """,
    "src/waves/optional.py": "import numba\nimport not_installed\n",
    "src/waves/core.py": """
        import os

        import numba
        import numpy as np
        from numba import njit, types
        from numba.core.errors import NumbaError, NumbaPerformanceWarning
        from numba.typed import Dict, List

        GAIN = int(os.environ.get("GAIN", 2))
        TABLE = np.arange(3.0)

        @njit
        def _scale(x):
            return GAIN * x + TABLE[0]

        @njit
        def scaled(x):
            return _scale(x)

        @njit("f4(f4[:, :])")
        def _corner(a):
            return a[0, 0]

        @njit
        def corner(a):
            return _corner(a)

        STEP = 1

        @njit("i8(i8)")
        def stepped(n):
            return n + STEP

        STEP = 2

        def configure():
            numba.config.THREADING_LAYER = "workqueue"
            numba.set_num_threads(1)
            return numba.get_num_threads()

        def adder(n):
            return njit(lambda x: x + n)

        add = adder(1)

        @njit
        def plus(x):
            return x + 1

        @njit
        def minus(x):
            return x - 1

        class Shapes:
            @staticmethod
            @njit
            def area(r):
                return r * r

        @njit
        def tally(counts, key):
            counts[key] = 0.1

        def tallied(kind=types.float64):
            counts = Dict.empty(types.int64, kind)
            tally(counts, 1)
            return [*counts.values()]

        @njit
        def grow(rows: List[float], x):
            rows[0].append(x)

        @numba.experimental.jitclass([("count", numba.size_t)])
        class Counter:
            def __init__(self):
                self.count = 0
        """,
    "use.py": """
        import waves  # But not `waves.extra`, which `adopt` must find for itself.
        waves.scaled(1.0), waves.add(1.0), waves.plus(1.0), waves.minus(1.0), waves.Shapes.area(1.0)
        waves.extra.halved(1.0), waves.tally({1: 0.5}, 1)
        """,
    "blocked/numba.py": WAVES["blocked/numba.py"],
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    library = Library(tmp_path_factory.mktemp("styles"), FILES)
    result = library.run("adopt", "src/waves", "--workload", "use.py", "-o", "pyproject.toml")
    assert result.returncode == 0, result.stderr
    library.printed = result.stdout + result.stderr
    library.keep_only_baseline("pyproject.toml")
    assert (built := library.run("build", "pyproject.toml", "--out", "src")).returncode == 0, built.stderr
    return library


def test_a_pyproject_keeps_its_lines(library):
    assert (library.folder / "pyproject.toml").read_text().startswith(FILES["pyproject.toml"])
    assert "trial" not in library.printed


def test_functions_under_the_packages_own_decorators_are_found(library):
    code = "from waves.extra import doubled, halved\nhalved(1.0), doubled(2.0), waves.Shapes.area(3.0), waves.tallied()"
    assert library.value(code) == ([0.5, 4, 9, [0.1]], [], False)


def test_a_guess_has_the_type_that_a_callee_declares(library):
    assert library.value("waves.corner(np.ones((2, 2), np.float32))") == (1, [], False)


def test_a_module_that_cannot_be_imported_is_not_edited(library):
    assert (library.folder / "src/waves/optional.py").read_text() == FILES["src/waves/optional.py"]
    assert "`waves.optional` is left as it is" in library.printed


@pytest.mark.parametrize(
    ("change", "call", "value", "reason"),
    [
        ("waves.core.GAIN = 3", "scaled", 3, "`GAIN` had another value when `_scale` was compiled"),
        ("waves.TABLE[0] = 5", "scaled", 7, "`TABLE` had another value"),
        ("waves.core.add = waves.adder(5)", "add", 6, "`n` had another value"),
        ("waves.core.minus = waves.plus", "minus", 2, "compiled with the function `minus`"),
    ],
)
def test_a_kernel_does_not_run_with_other_constants_than_its_own(library, change, call, value, reason):
    assert library.value(f"waves.{call}(1.0)")[1] == []
    found, (warning,), _ = library.value(f"{change}\nwaves.core.{call}(1.0)")
    assert found == value and reason in warning


def test_declared_signatures_have_the_globals_of_their_definition(library):
    assert library.value("waves.core.STEP = 3\nwaves.stepped(0)") == (1, [], False)


def test_a_static_method_pickles_by_name(library):
    assert library.value("import pickle\npickle.loads(pickle.dumps(waves.Shapes.area)) is waves.Shapes.area")[0]


@pytest.mark.slow
def test_with_numba_all_works_as_before(library):
    code = """
        import pickle
        nb = waves.core.numba
        counts, rows, first = {1: np.float32(1)}, [[1.5]], waves.configure()
        row = rows[0]
        waves.tally(counts, 2), waves.grow(rows, np.float32(2))
        try:
            waves.plus("text")
        except waves.NumbaError:
            import numba
        theirs = [numba.config.THREADING_LAYER, first, numba.get_num_threads(), nb.config.OPT == numba.config.OPT]
        kinds = [issubclass(numba.NumbaPerformanceWarning, waves.NumbaPerformanceWarning)]
        kinds += isinstance(waves.Counter(), waves.Counter), hasattr(nb.core.cgutils, "_dispatcher")
        [*counts.values()], row, waves.tallied(nb.f4), pickle.loads(pickle.dumps(waves.adder(2)))(1), theirs, kinds
    """
    expected = [
        [1, 0.10000000149011612],
        [1.5, 2],
        [0.10000000149011612],
        3,
        ["workqueue", 1, 1, True],
        [True, True, False],
    ]
    assert library.value(code, numba=True)[0] == expected


@pytest.mark.slow
def test_numba_may_be_told_not_to_compile(library):
    code = "import os; os.environ['NUMBA_DISABLE_JIT'] = '1'\nwaves.corner(np.ones((1, 1))), waves.plus(1)"
    assert library.value(code, numba=True)[0] == [1, 2]

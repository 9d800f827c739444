import tomllib

import pytest

from support.projects import Project

SOURCE = """
    import numpy as np

    def trace(m):
        return sum(m[i, i] for i in range(len(m)))

    def scaled(x: "float32[:]", k: int):
        return k * x

    def tally(words):
        return eval(words)

    def starred(*xs):
        return xs
    """


def test_the_config_builds_what_compiles_and_the_rest_is_explained(tmp_path):
    project = Project(tmp_path, {"my src/größe.py": SOURCE})
    result = project.run("init", "my src/größe.py", "-o", "demo.toml", "-j1")
    assert result.returncode == 0, result.stderr
    for line in (
        "trace: compiles natively, with a guessed signature: (float64[:, ::1],)",
        "scaled: compiles natively: (float32[:], int)",
        "tally: does not compile natively",
        "my src/größe.py:11:12",
        "it takes `*xs`",
        "2 of 4 functions compile natively",
    ):
        assert line in result.stdout
    assert "größe: survey 0/" in result.stderr
    assert not project.store.exists()
    assert project.build().built == 2
    assert project.evaluate("größe_kernels.trace(np.eye(3))", "größe_kernels") == 3

    written = project.config.read_text()
    again = project.run("init", "my src/größe.py", "-o", "demo.toml")
    assert again.returncode == 2 and "--force" in again.stderr and project.config.read_text() == written


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "status", "message"),
    [
        ("haet", 2, "did you mean `heat`?"),
        ("absent.py", 2, "there is no file"),
        ("/", 2, "not a module or a package"),
        ("empty", 1, "no function of `empty` compiles natively"),
        ("broken", 2, "ZeroDivisionError"),
        ("heat", 1, "no function of `heat` compiles natively"),
    ],
)
def test_nothing_is_written_without_a_kernel(tmp_path, module, status, message):
    project = Project(tmp_path, {"heat.py": "def f(x):\n    return open(x)", "broken.py": "1 / 0", "empty.py": ""})
    result = project.run("init", module)
    assert result.returncode == status and message in result.stderr
    assert not (tmp_path / "kernelyard.toml").exists()


@pytest.mark.slow
@pytest.mark.parametrize("workload", [[], ["--workload", "use.py"]])
def test_a_pack(tmp_path, workload):
    files = {
        "lib/__init__.py": "from lib.core import first",
        "lib/core.py": "import numba\n@numba.njit\ndef first(v):\n    return v[0]",
        "use.py": "import lib, numpy; lib.first(numpy.ones(2, 'f4'))",
    }
    project = Project(tmp_path, files)
    result = project.run("init", "lib", "--engine", "numba", "-o", "demo.toml", *workload)
    assert f"({'float32' if workload else 'float64'}[::1],)" in result.stdout, result.stderr
    assert tomllib.loads(project.config.read_text())["library"]["modules"] == ["lib"]
    assert project.run_build()["built"] == 1
    assert project.run("verify", project.config).returncode == 0


def test_a_pack_with_a_workload_needs_no_function_at_its_top_level(tmp_path):
    project = Project(tmp_path, {"lib/__init__.py": "", "lib/core.py": "def f(): pass", "use.py": "import lib.core"})
    result = project.run("init", "lib", "--engine", "numba", "--workload", "use.py", "-o", "demo.toml")
    assert result.returncode == 0, result.stderr
    library = tomllib.loads(project.config.read_text())["library"]
    assert (library["modules"], library["workloads"]) == (["lib"], ["use.py"])


def test_it_says_what_only_raises_and_what_it_passed_over(tmp_path):
    files = {
        "lib/__init__.py": """
            from lib.other import njit, stencil
            __all__ = ["never", "whole", "choose", "declared", "apply", "wide"]

            def never(x):
                _refuse(x)

            def _refuse(x):
                raise NotImplementedError

            def whole(x):
                if not isinstance(x, int):
                    raise TypeError("not whole")
                return x

            def choose(x, mode):
                if mode == "up":
                    return x + 1
                raise ValueError("unknown mode")

            def declared(mode: float):
                return choose(1.0, mode)

            def apply(f, x):
                return f(x)

            #pythran export wide(float128), _exported(int), LIMIT
            def wide(x): return x
            def _exported(x): return x
            def hidden(x): return x

            @njit
            def _jitted(v): return v[0]

            @stencil
            def each(x): return x
            """,
        "lib/other.py": "def njit(f): return f\ndef stencil(f): return 0\n@njit\ndef _inner(x): return x",
    }
    project = Project(tmp_path, files)
    result = project.run("init", "lib", "-o", "demo.toml", "-j1")
    for text in (
        "never: does not compile natively, with any guessed signature",
        "error: every call with these types raises NotImplementedError",
        "whole: compiles natively, with a guessed signature: (int,)",
        "choose: compiles natively, with a guessed signature: (float, str)",
        "declared: compiles natively: (float,)\n    warning: every call with these types raises ValueError",
        "error: `f` is called",
        "__init__.py:27: in the Pythran export of `wide`: kernels have no `float128`",
        "_exported: compiles natively: (int,)",
        "_jitted: compiles natively, with a guessed signature: (float64[::1],)",
        "passed over _refuse: private",
        "passed over hidden: not in `__all__`",
        "passed over each: made by `@stencil`",
        "passed over LIMIT: exported for Pythran, but not a function",
        "passed over _inner: in another module, so run `kernelyard init lib.other`",
    ):
        assert text in result.stdout, result.stdout + result.stderr
    listed = {table["function"] for table in tomllib.loads(project.config.read_text())["kernel"]}
    assert listed == {f"lib:{name}" for name in ("whole", "choose", "declared", "wide", "_exported", "_jitted")}


@pytest.mark.slow
def test_a_guessed_config_builds_with_either_engine(tmp_path):
    source = """
        import numba

        _half = numba.njit(lambda x: x / 2)

        @numba.njit
        def _scaled(x, w=None, how="a"):
            if w is None:
                return x
            return x if how == "b" else x * w[0]

        @numba.njit
        def apply(f, x):
            return f(x)

        def use(x: float):
            return apply(_half, x)
        """
    project = Project(tmp_path, {"lib.py": source})
    printed = project.run("init", "lib", "-o", "demo.toml", "-j1").stdout
    assert "4 of 4" in printed
    assert "written for Numba, and listed with Python's answers: apply, _half, _scaled;" in printed
    assert project.build().built == 4
    assert project.evaluate("lib_kernels._scaled(2, np.full(1, 3.0))", "lib_kernels") == 6
    result = project.run("init", "lib", "-o", "demo.toml", "-j1", "--force", "--engine", "numba")
    assert "cannot list them: apply, use" in result.stdout
    assert project.run_build()["failed"] == 0

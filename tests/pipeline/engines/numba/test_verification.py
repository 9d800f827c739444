"""`kernelyard verify` for packs, and the list of what cannot be stored."""

import json

import pytest

from support.packs import BASELINE, PackProject, small

AWKWARD = {
    "library.py": """
        import collections
        import ctypes

        import numpy as np
        from numba import int64, njit, objmode, stencil
        from numba.experimental import jitclass

        LARGE = np.ones(200_000)
        absolute = ctypes.CDLL("ucrtbase" if hasattr(ctypes, "WinDLL") else None).labs
        absolute.argtypes, absolute.restype = [ctypes.c_long], ctypes.c_long

        @njit
        def large(i): return LARGE[i]

        @njit
        def foreign(x): return absolute(x)

        @njit
        def calls_foreign(x): return foreign(x) + 1

        @jitclass([("x", int64)])
        class Box:
            def __init__(self, x): self.x = x

        @njit
        def unbox(box): return box.x

        @njit
        def detour(x):
            with objmode(y="int64"):
                y = len(str(x))
            return y

        def make_raiser():
            class Local(Exception): ...

            @njit
            def raiser(): raise Local

            return raiser, Local

        @stencil
        def smooth(a): return a[-1] + a[1]

        @njit
        def apply(function, x): return function(x) + plain(x)

        @njit
        def plain(x): return x + 1
        """,
    "callbacks.py": """
        import library, numba

        print(library.apply(numba.njit(lambda x: x * 5), 2))
        """,
    "work.py": """
        from library import *

        plain(1)
        raiser, Local = make_raiser()
        try:
            raiser()
        except Local:
            print(large(3), calls_foreign(-4), unbox(Box(6)), detour(100), smooth(np.ones(3))[1])
        """,
}


@pytest.mark.slow
def test_it_names_what_still_compiles(tmp_path):
    project = small(tmp_path)
    assert "there is no pack" in project.run("verify", project.config).stderr
    project.built().edit("work.py", "library.apart(3)", "library.apart(3.5)")
    result = project.run("verify", project.config)
    assert result.returncode == 1
    assert result.stdout.splitlines()[:-1] == [
        "still compiled: library.apart(float64,): a new signature; the pack has (int64,)"
    ]


@pytest.mark.slow
def test_it_passes_a_whole_pack_and_fails_a_damaged_one(tmp_path):
    project = small(tmp_path).built()
    result = project.run("verify", project.config, "--json")
    assert result.returncode == 0
    assert json.loads(result.stdout)["libraries"][0]["target"] == BASELINE
    (project.out / "demo" / f"{BASELINE}.pack").write_bytes(b"")
    result = project.run("verify", project.config, "--allow", "*")
    assert result.returncode == 1 and "is damaged" in result.stdout


@pytest.mark.slow
def test_it_notices_a_ufunc_loop_alone(tmp_path):
    library = "import numba\nf = numba.vectorize(['int64(int64)'], target='cpu')(lambda x: x)"
    project = PackProject(tmp_path, {"library.py": library}).built()
    project.edit("library.py", "cpu", "parallel")
    result = project.run("verify", project.config)
    assert result.returncode == 1 and "still compiled: library.<lambda>(parallel loop)" in result.stdout


@pytest.mark.slow
def test_a_users_callback_is_listed_and_excused(tmp_path):
    project = PackProject(tmp_path, AWKWARD, workloads=["callbacks.py"]).built()
    note, own = project.summary.notes
    assert note.startswith("not stored: library.apply(") and "specialised on __main__.<lambda>" in note
    assert own.startswith("not stored: __main__.<lambda>(int64,)") and "move it to a module" in own
    result = project.run("verify", project.config)
    assert result.returncode == 0 and "allowed to compile: library.apply" in result.stdout
    use = project.use("callbacks.py")
    assert use.lines == ["13"] and "library.plain" not in use.compiled


@pytest.mark.slow
def test_code_that_cannot_be_stored_is_listed_stays_right_and_fails_the_check(tmp_path):
    project = PackProject(tmp_path, AWKWARD, workloads=["work.py"]).built()
    reasons = {
        "large": "holds an address",
        "foreign": "holds an address",
        "calls_foreign": "holds an address",
        "unbox": "jitclass",
        "detour": "objmode",
        "make_raiser.<locals>.raiser": "Local, which no import can name",
        "smooth": "stencil",
    }
    result = project.run("verify", project.config)
    assert result.returncode == 1
    for name, reason in reasons.items():
        assert any(f"library.{name}(" in note and reason in note for note in project.summary.notes), name
        assert f"still compiled: library.{name}(" in result.stdout
    assert project.use("work.py").lines == ["1.0 5 6 3 2.0"]
    assert project.run("verify", project.config, "--allow", "*").returncode == 0

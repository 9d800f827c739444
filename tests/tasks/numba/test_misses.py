"""Misses are counted, explained and refused, also by `verify` and `plan`, and other packs can make up for them."""

import json
import shutil

import pytest

from support.packs import BASELINE, BEST, PackProject

slow = pytest.mark.slow

FILES = {
    "library.py": """
        import sys

        from numba import cfunc, njit
        from numba.extending import overload

        SCALE = 2
        LIMITS = {"step": 10, "log": sys.stderr}

        class Config:
            def __init__(self):
                self.verbose, self.stream = False, sys.stderr

            @property
            def loudness(self):
                return 100 * self.verbose

        config = Config()

        def stub(x):
            '''Only Python runs this body, so what it reaches does not matter.'''
            print(vars(config))

        @overload(stub)
        def _stub(x):
            extra = config.loudness + config.verbose + LIMITS["step"]
            return lambda x: x + extra

        @njit
        def configured(x): return stub(x)

        @njit
        def scaled(x): return SCALE * x

        @njit
        def shifted(x): return x + 7

        @njit
        def unused(x): return x

        def callback(amount):
            return cfunc("int64(int64)")(lambda x: x + amount).ctypes
        """,
    "work.py": """
        import library

        print(library.configured(1), library.scaled(1), library.shifted(1), library.callback(1)(1))
        """,
}

#: Prints what is written to stderr as well.
BEGIN = "import sys; sys.stderr = sys.stdout\nimport demo, library\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return PackProject(tmp_path_factory.mktemp("misses"), FILES, workloads=["work.py"]).built()


def test_an_overload_depends_on_the_attributes_that_it_reads_and_no_others(project):
    assert project.summary.notes == ()
    code = "library.config.stream = library.LIMITS['log'] = None\nprint(library.configured(1), demo.stats())"
    assert project.use(BEGIN + code)[:2] == (["11 {'hits': 1, 'misses': 0}"], [])


def test_explain_names_each_cause(project, tmp_path):
    edited = project.copy_to(tmp_path / "edited")
    edited.edit("library.py", "x + 7", "x + 8")
    code = """
library.SCALE, library.config.verbose = 3, True
print(library.scaled(1), library.scaled(1.5), library.shifted(1), library.unused(1), library.configured(1))
print(library.callback(1)(1), library.callback(2)(1), demo.stats())
"""
    lines = edited.use(BEGIN + code, KERNELYARD_PACKS="explain").lines
    assert [line.removeprefix("the pack demo missed library.") for line in lines] == [
        "scaled(int64,): library.SCALE changed from 2 to 3",
        "scaled(float64,): a new signature; the pack has (int64,)",
        "shifted(int64,): a constant in library.shifted changed from 7 to 8",
        "unused(int64,): a new function, which the build did not compile",
        "configured(int64,): library.config.loudness changed from 0 to 100; "
        "library.config.verbose changed from False to True",
        "3 4.5 9 1 112",
        "callback.<locals>.<lambda>(int64,): library.callback.<locals>.<lambda>'s amount changed from 1 to 2",
        "2 3 {'hits': 1, 'misses': 6}",
    ]


def test_strict_raises_at_every_miss_and_leaves_numbas_errors_and_the_users_code_alone(project):
    code = """
import numba
for argument in 1, 1.5, 1.5, None:
    try:
        print(numba.njit(lambda x: library.scaled(x))(argument) if argument == 1 else library.scaled(argument))
    except (RuntimeError, numba.TypingError) as error:
        print(type(error).__name__, *str(error).split(": ")[1:2] * (argument is not None))
"""
    missed = "RuntimeError a new signature; the pack has (int64,) (KERNELYARD_PACKS=strict)"
    assert project.use(BEGIN + code, KERNELYARD_PACKS="strict").lines == ["2", missed, missed, "TypingError"]


@slow
def test_strict_raises_if_the_pack_cannot_be_used(project):
    code = "try:\n    import demo\nexcept RuntimeError as error:\n    print(error)"
    use = project.use(f"import library\n{code}", pack="", KERNELYARD_PACKS="strict", KERNELYARD_TARGET="another")
    assert use.lines[0].startswith("the pack demo cannot be used: KERNELYARD_TARGET is another")


def test_plan_names_what_changed_since_the_last_build(project, tmp_path):
    edited = project.copy_to(tmp_path / "edited")
    edited.edit("library.py", "SCALE = 2", "SCALE = 3")
    edited.edit("library.py", "x + 7", "x + 8")
    assert {job.reason for job in edited.plan()} == {
        "library.py has changed: SCALE changed from 2 to 3; a constant in shifted changed from 7 to 8"
    }
    edited.configure(tables='[[kernel]]\nfunction = "library:unused"\nsignatures = "(float,)"')
    assert [job.reason for job in edited.plan() if job.kernel == "library:unused"] == ["a new kernel"]


@slow
def test_verify_names_the_cause_and_the_package_to_add(project, tmp_path):
    edited = project.copy_to(tmp_path / "edited")
    edited.edit("library.py", "SCALE = 2", "SCALE = 3")
    edited.write("vendor.py", "import numba\ndouble = numba.njit(lambda x: 2 * x)")
    edited.edit("work.py", "import library", "import library, vendor\nvendor.double(1), vendor.double(1.5)")
    result = edited.run("verify", edited.config)
    assert result.returncode == 1
    assert result.stdout.splitlines()[-3:-1] == [
        "still compiled: library.scaled(int64,): library.SCALE changed from 2 to 3",
        "2 compilations outside `modules`: add \"vendor\" to them, or pass --allow 'vendor.*'",
    ]
    for allowed, outside in ("library.*", {"vendor": 2}), ("[lv]*", {}):
        verdict = json.loads(edited.run("verify", edited.config, "--json", "--allow", allowed).stdout)
        assert (verdict["passed"], verdict["libraries"][0]["outside"]) == (not outside, outside)


@slow
def test_what_cannot_be_hashed_is_named_by_its_path_and_an_empty_pack_fails(tmp_path):
    work = "import library, numba\nlibrary.configured(1)\n@numba.njit\ndef mine(): return 1\nmine()"
    project = PackProject(tmp_path, FILES | {"work.py": work}, workloads=["work.py"])
    project.edit("library.py", "config.loudness", "len(vars(config))")
    summary = project.build(allow_partial=True)
    assert ["demo is empty" in failure.message for failure in summary.failures] == [True]
    assert not (project.out / "demo").exists()
    unhashed, own = summary.notes
    assert "configured(int64,): it reaches library.config.stream, a " in unhashed
    assert "__main__.mine(): it is the workload's own" in own and "move it to a module" in own


@slow
def test_a_setting_that_the_workload_changed_is_replayed(tmp_path):
    work = "import library\nlibrary.config.verbose = True\nlibrary.LIMITS['step'] = 20\nprint(library.configured(1))"
    project = PackProject(tmp_path, FILES | {"work.py": work}, workloads=["work.py"], targets=sorted({BASELINE, BEST}))
    assert project.built().summary.notes == ()
    assert project.use("work.py", KERNELYARD_TARGET=BASELINE)[:2] == (["122"], [])


@slow
def test_packs_with_other_closures_of_one_factory_combine_in_either_order(project, tmp_path):
    work = "import library\nlibrary.callback(2)"
    both = PackProject(tmp_path, FILES | {"work.py": work}, name="second", workloads=["work.py"]).built()
    shutil.copytree(project.out / "demo", both.out / "demo")
    # The packs of the first release have no stack.
    shutil.copytree(project.out / "demo", both.out / "stackless")
    both.edit("build/kernels/stackless/hooks.py", "        _keep_stack_on_top(cls, name)\n", "")
    for first, last in ("demo", "second"), ("second", "demo"), ("second", "stackless"):
        code = f"import {last}, library, second\nprint(library.callback(1)(1), library.callback(2)(1), second.stats())"
        use = both.use(code, pack=first, KERNELYARD_PACKS="strict")
        assert (use.lines, use.linked) == (["2 3 {'hits': 1, 'misses': 0}"], [])

"""An entry misses when anything that Numba would freeze into it has changed, and only then."""

import pytest

from support.packs import BASELINE, BEST, PackProject

FILES = {
    "library/__init__.py": "",
    "library/settings.py": "OFFSET = 10\nPASSED = 1\n",
    "library/other.py": """
        from numba import njit

        @njit
        def helper(x):
            return x + 20
        """,
    "outside.py": """
        from numba import njit

        @njit
        def borrowed(x):
            return x + 30
        """,
    "wave.py": """
        from numba import njit

        @njit
        def namesake(x):
            return x + 130
        """,
    "library/kernels.py": """
        import collections
        import enum
        import wave

        import numpy as np
        from numba import njit, types, vectorize
        from numba.extending import intrinsic, overload, overload_method, register_jitable

        import outside
        from library import other, settings

        SCALE = 2
        ZERO = 0.0
        TABLE = np.array([1, 2, 3])
        Span = collections.namedtuple("Span", "start stop")

        class Level(enum.IntEnum):
            HIGH = 5

        @njit
        def untouched(x): return x * 7

        @njit
        def body(x): return x + 1

        @njit
        def default(x, step=4): return x + step

        @njit
        def scalar(x): return x * SCALE

        @njit
        def signed_zero(x): return ZERO

        @njit
        def array(x): return TABLE[x]

        @njit
        def attribute(x): return x + settings.OFFSET

        @njit
        def alias(x):
            module = settings
            return x + module.PASSED

        @njit
        def callee(x): return other.helper(x)

        @njit
        def foreign_callee(x): return outside.borrowed(x)

        @njit
        def named_like_pythons(x): return wave.namesake(x)

        @njit(error_model="python")
        def option(x): return x / (x - 1)

        @njit(locals={"y": types.int64})
        def local_type(x):
            y = x * 300
            return y

        @njit("int64(int64)")
        def fixed(x): return x * 200

        @njit
        def callee_signature(x): return fixed(x)

        @njit
        def member(x): return Level.HIGH.value

        @njit
        def field(x): return Span(x, 9).start

        def make(amount): return njit(lambda x: x + amount)

        cell = make(40)

        @register_jitable
        def jitable_helper(x): return x + 50

        @njit
        def jitable(x): return jitable_helper(x)

        def stub(x): ...

        @overload(stub)
        def _stub(x): return lambda x: x + 60

        @njit
        def overloaded(x): return stub(x)

        def dual(x): return x + 140

        def folded_stub(x): ...

        overload(dual)(lambda x: lambda x: 0)

        @overload(folded_stub)
        def _folded_stub(x):
            constant = dual(1)
            return lambda x: constant

        @njit
        def folded(x): return dual(x) + folded_stub(x)

        @overload_method(types.Integer, "nudged")
        def _nudged(x): return lambda x: x + 70

        @njit
        def method(x): return x.nudged()

        @intrinsic
        def emitted(typing, x):
            return x(x), lambda context, builder, signature, arguments: context.get_constant(x, 80)

        @njit
        def lowered(x): return emitted(x)

        @vectorize
        def ufunc(x): return x + 90

        @njit
        def apply(function, x): return function(x)

        @njit
        def passed(x): return x + 110

        def argument(x): return apply(passed, x)
        """,
    "library/operators.py": """
        import operator

        from numba import njit, types
        from numba.extending import overload

        @overload(operator.matmul)
        def _matmul(a, b):
            if isinstance(a, types.Integer):
                return lambda a, b: a + b + 120

        @njit
        def infix(x): return x @ x
        """,
}

#: For each function: the edit, and its result for 1 before and after.
EDITS = {
    "body": ("kernels", "return x + 1\n", "return x + 2\n", "2", "3"),
    "default": ("kernels", "step=4", "step=5", "5", "6"),
    "scalar": ("kernels", "SCALE = 2", "SCALE = 2.0", "2", "2.0"),
    "signed_zero": ("kernels", "ZERO = 0.0", "ZERO = -0.0", "0.0", "-0.0"),
    "array": ("kernels", "[1, 2, 3]", "[1, 8, 3]", "2", "8"),
    "attribute": ("settings", "OFFSET = 10", "OFFSET = 11", "11", "12"),
    "alias": ("settings", "PASSED = 1", "PASSED = 2", "2", "3"),
    "callee": ("other", "x + 20", "x + 21", "21", "22"),
    "foreign_callee": ("../outside", "x + 30", "x + 31", "31", "32"),
    "named_like_pythons": ("../wave", "x + 130", "x + 131", "131", "132"),
    "option": ("kernels", 'error_model="python"', 'error_model="numpy"', "ZeroDivisionError", "inf"),
    "local_type": ("kernels", '"y": types.int64', '"y": types.int8', "300", "44"),
    "callee_signature": ("kernels", '"int64(int64)"', '"int8(int64)"', "200", "-56"),
    "member": ("kernels", "HIGH = 5", "HIGH = 6", "5", "6"),
    "field": ("kernels", '"start stop"', '"stop start"', "1", "9"),
    "cell": ("kernels", "make(40)", "make(41)", "41", "42"),
    "jitable": ("kernels", "x + 50", "x + 51", "51", "52"),
    "overloaded": ("kernels", "x + 60", "x + 61", "61", "62"),
    "folded": ("kernels", "x + 140", "x + 141", "141", "142"),
    "method": ("kernels", "x + 70", "x + 71", "71", "72"),
    "lowered": ("kernels", "(x, 80)", "(x, 81)", "80", "81"),
    "ufunc": ("kernels", "x + 90", "x + 91", "91", "92"),
    "argument": ("kernels", "x + 110", "x + 111", "111", "112"),
}
BEFORE = {name: edit[3] for name, edit in EDITS.items()} | {"untouched": "7"}
AFTER = {name: edit[4] for name, edit in EDITS.items()} | {"untouched": "7"}

WORKLOADS = {
    "work.py": f"""
        from library import kernels

        for name in {list(BEFORE)}:
            try:
                print(name, getattr(kernels, name)(1))
            except ZeroDivisionError:
                print(name, "ZeroDivisionError")
        """,
    "infix.py": "from library.operators import infix\nprint(infix(1))\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return PackProject(tmp_path_factory.mktemp("stale"), FILES | WORKLOADS, workloads=["work.py"]).built()


def test_comments_and_moving_change_nothing(project, tmp_path):
    moved = project.copy_to(tmp_path / "elsewhere")
    moved.edit("library/kernels.py", "SCALE = 2", "# A remark.\n\nUNRELATED = 1\nSCALE = 2")
    use = moved.use("work.py")
    assert (use.results, use.linked) == (BEFORE, [])


def test_each_edit_makes_its_own_function_miss(project, tmp_path):
    edited = project.copy_to(tmp_path / "edited")
    for module, old, new, *_ in EDITS.values():
        edited.edit(f"library/{module}.py", old, new)
    use = edited.use("work.py")
    assert (use.results, use.warnings) == (AFTER, [])
    assert "library.kernels.untouched" not in use.compiled


def test_changes_at_run_time_miss(project):
    use = project.use("""
        import os
        from library import kernels

        kernels.SCALE = 5
        kernels.option.targetoptions["error_model"] = "numpy"
        print(kernels.scalar(1), kernels.option(1), kernels.body(1))
        os.environ["NUMBA_BOUNDSCHECK"] = "1"
        try:
            kernels.array(3)
        except IndexError:
            print("checked")
        """)
    assert use.lines == ["5 inf 2", "checked"]
    assert "library.kernels.body" not in use.compiled


@pytest.mark.slow
def test_a_numba_setting_that_changes_the_code_misses(project):
    use = project.use("""
        import os
        from library import kernels

        for setting in "OPT=1", "LOOP_VECTORIZE=0", "SLP_VECTORIZE=1", "DEBUGINFO=1", "BOUNDSCHECK=1", "SHOW_HELP=1":
            name, value = f"NUMBA_{setting}".split("=")
            os.environ[name] = value
            add = kernels.make(40)
            print(add(1), len(add.stats.cache_hits))
            del os.environ[name]
        """)
    assert use.lines == ["41 0"] * 5 + ["41 1"]


@pytest.mark.slow
def test_an_overloaded_operator_is_part_of_the_key(tmp_path):
    project = PackProject(tmp_path, FILES | WORKLOADS, workloads=["infix.py"]).built()
    assert project.use("infix.py")[:2] == (["122"], [])
    project.edit("library/operators.py", "+ 120", "+ 121")
    assert project.use("infix.py").lines == ["123"]


@pytest.mark.slow
def test_numbas_own_cache_does_not_bring_back_what_the_pack_knows_to_be_stale(tmp_path):
    files = {
        "library/__init__.py": "import numba\nfrom .sizes import N\nf = numba.njit(cache=True)(lambda x: x + N)",
        "library/sizes.py": "N = 1",
        "work.py": "import library; print(library.f(1))",
    }
    project = PackProject(tmp_path, files, workloads=["work.py"])
    assert project.use("work.py", pack="").lines == ["2"]
    project.built().edit("library/sizes.py", "1", "5")
    assert project.use("work.py", pack="").lines == ["2"], "Numba's cache is no longer fooled, so this shows nothing"
    assert project.use("work.py").lines == ["6"]


@pytest.mark.slow
def test_a_caller_of_code_that_froze_an_older_global_is_not_stored(tmp_path):
    work = """
        from library import kernels, other

        other.helper(1)
        other.helper.py_func.__code__ = (lambda x: x + 99).__code__
        kernels.callee(1)
        """
    project = PackProject(tmp_path, FILES | {"work.py": work}, workloads=["work.py"]).built()
    (note,) = project.summary.notes
    assert "library.kernels.callee(int64,)" in note and "library.other.helper changed after" in note
    use = project.use("""
        from library import kernels, other

        other.helper.py_func.__code__ = (lambda x: x + 99).__code__
        print(kernels.callee(1))
        """)
    assert use.lines == ["100"]


@pytest.mark.slow
def test_a_caller_of_an_overload_that_read_an_older_setting_is_not_stored(tmp_path):
    library = """
        from numba import njit
        from numba.extending import overload

        OPTIONS = {"step": 1}

        def stub(x): ...

        @overload(stub)
        def _stub(x):
            step = OPTIONS.get("step")
            return lambda x: x + step

        @njit
        def first(x): return stub(x)

        @njit
        def second(x): return stub(x)
        """
    change = "library.OPTIONS['step'] = 2\nprint(library.second(1))"
    files = {"library.py": library, "work.py": f"import library\nlibrary.first(1)\n{change}"}
    project = PackProject(tmp_path, files, workloads=["work.py"]).built()
    assert project.use(f"import library\n{change}").lines == ["3"]
    (note,) = project.summary.notes
    assert "library.second(int64,): library.OPTIONS changed after" in note


@pytest.mark.slow
def test_an_attribute_of_a_function_is_replayed_for_another_target_and_explained(tmp_path):
    library = """
        from numba import njit
        from numba.extending import overload

        def making(step):
            def stub(x): ...

            stub.step = step

            @overload(stub)
            def _stub(x):
                found = getattr(stub, "step")
                return lambda x: x + found

            kernel = njit(lambda x: stub(x.size))
            kernel.size = 0
            return kernel, stub
        """
    work = "import library, numpy\nkernel, stub = library.making(2)\n{}\nprint(kernel(numpy.ones(3)))"
    files = {"library.py": library, "work.py": work.format("")}
    project = PackProject(tmp_path, files, workloads=["work.py"], targets=sorted({BASELINE, BEST})).built()
    assert project.summary.notes == ()
    use = project.use("work.py", KERNELYARD_TARGET=BASELINE)
    assert (use.lines, use.compiled) == (["5"], [])
    edit = "stub.step = 7; import sys; sys.stderr = sys.stdout"
    cause, answer = project.use(work.format(edit), KERNELYARD_PACKS="explain").lines
    assert cause.endswith("stub.step changed from 2 to 7") and answer == "10"

import json

import pytest

from kernelyard.tasks.model.types import spell
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.kernels import describe_kernel
from kernelyard.tasks.resolve.pythran import read_exports
from kernelyard.tasks.resolve.signatures import expand
from support.projects import Project

C, F = "float64[:, ::1]", "float64[::1, :]"


def signatures(export):
    return list(map(spell, expand(export.signatures, {})))


@pytest.mark.parametrize(
    ("types", "expected"),
    [
        ("", ["()"]),
        ("bool, int, float, complex, str, slice, None,", ["(bool, int, float, complex, str, slice, None)"]),
        ("byte, intc, intp, uintc, uintp, float32", ["(int8, int32, int64, uint32, uint64, float32)"]),
        ("bool[], int[:], complex[3], byte[::]", ["(boolean[::1], int64[::1], complex128[::1], int8[:])"]),
        ("float[][]", [f"({C},)", f"({F},)"]),
        ("float64[:,3]", [f"({C},)", f"({F},)"]),
        ("float[,], float[:,:]", [f"({C}, {C})", f"({C}, {F})", f"({F}, {C})", f"({F}, {F})"]),
        ("float[,], float[,], float[,]", [f"({C}, {C}, {C})", "(float64[:, :], float64[:, :], float64[:, :])"]),
        ("float[:,:] order(C), float[][] order(F)", [f"({C}, {F})"]),
        ("float[::,:], float[][:,:]", ["(float64[:, :], float64[:, :, ::1])"]),
        ("int or float list, str", ["(int, str)", "(list[float], str)"]),
        ("[int or float] list", ["(list[int],)", "(list[float],)"]),
        ("int, float?, None or str?", ["(int, float, None)", "(int, float, str)", "(int,)", "(int, float)"]),
        ("int list list, int set", ["(list[list[int]], set[int])"]),
        ("str:int list dict list", ["(list[dict[str, list[int]]],)"]),
        ("int or str:str:int dict dict", ["(dict[int, dict[str, int]],)", "(dict[str, dict[str, int]],)"]),
        ("(int), (int, (float, str)) list", ["((int,), list[(int, (float, str))])"]),
    ],
)
def test_spellings(types, expected):
    export = read_exports("m.py", f"#pythran export f({types})")["f"]
    assert (export.problem, signatures(export)) == ("", expected)


def test_the_forms_of_a_line():
    exports = read_exports(
        "m.py",
        "# pythran is told of these (and no others):\n"
        "# pythran export f(int), LIMIT, g(int,  # a count\n"
        "\n"
        "#\t\tfloat)\n"
        "# A remark, with h(int) in it.\n"
        "  #pythran  export f(float) #pythran export ufunc u(float, float)\n"
        "#pythran export capsule c(float)\n"
        "x = 1  # pythran export not_this(int)\n",
    )
    assert {name: signatures(export) for name, export in exports.items()} == {
        "f": ["(int,)", "(float,)"],
        "LIMIT": [],
        "g": ["(int, float)"],
        "u": ["(float, float)"],
        "c": ["(float,)"],
    }
    for flag, name in ("variable", "LIMIT"), ("ufunc", "u"), ("capsule", "c"):
        assert [each.name for each in exports.values() if getattr(each, flag)] == [name]
    assert not any(export.problem for export in exports.values())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export f(double)", "did you mean `float64`?"),
        ("export f(float128[])", "no `float128`"),
        ("export capsule f(float*)", "no pointer"),
        ("export f(float(int))", "no function pointer"),
        ("export f(int type)", "no type as an argument"),
        ("export f(numpy pkg)", "no module"),
        ("export f(float[] set)", "cannot be hashed"),
        ("export f(int[:)", "expected `]`, and found `)`"),
        ("export f(int", "found the end of the line"),
        ("export f(int,,)", "expected a type"),
        ("export f(int?, int)", "without `?`"),
        ("export f(int[,] order(K))", "`C` or `F`"),
        ("export f(int, int)", "does not fit `f(x)`"),
        ("export f(int?)", "() does not fit `f(x)`"),
        ("export f", "needs its parameters' types"),
        ("export (int)", "a name must follow"),
        ("exprot f(int)", "`export` must follow"),
        pytest.param(f"export f({'(' * 500}int{')' * 500})", "nested", id="deep"),
        pytest.param(f"export f({'int or float, ' * 60})", "more than 10,000", id="many"),
    ],
)
def test_a_bad_line_names_its_place_and_spares_the_others(module, line, message):
    subject = module(f"def f(x): pass\n#pythran {line}\n#pythran export g(int)\ndef g(x): pass\n")
    f, g = (describe_kernel(Describer(), "m", name, getattr(subject, name)) for name in "fg")
    assert not f.signatures and g.signatures == ("(int,)",)
    assert f.no_signature_reason.startswith(f"{subject.__file__}:2: ") and message in f.no_signature_reason


def test_what_kernels_have_of_an_export_is_kept():
    exports = read_exports("m.py", "#pythran export f(int,\n#  float or float128), g(doble), h(int)")
    assert exports["f"].signatures == ("(int, float)",) and exports["f"].problem.startswith("m.py:2: ")
    assert exports["g"].problem and exports["h"].signatures == ("(int,)",)


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"# coding: latin-1\r\n# \xe9\r\n"])
def test_files_as_they_are_saved(module, start):
    subject = module(start + b"#pythran export f(int,\r\n#\tfloat)\r\ndef f(a, b): pass\r\n")
    assert read_exports(subject.__file__)["f"].signatures == ("(int, float)",)
    assert describe_kernel(Describer(), "m", "f", subject.f).signatures == ("(int, float)",)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spec_file_replaces_the_comments(tmp_path, encoding):
    (tmp_path / "m.py").write_text("#pythran export f(str), h(int)")
    text = "export f(int,\r\n    float)\r\n# export h(int)\r\n#pythran export g(bool)\r\n"
    (tmp_path / "m.pythran").write_text(text, encoding)
    found = {name: export.signatures for name, export in read_exports(tmp_path / "m.py").items()}
    assert found == {"f": ("(int, float)",), "g": ("(bool,)",)}


def test_annotations_come_first_and_a_method_is_not_the_function_of_its_name(module):
    subject = module("#pythran export f(int), g(int)\ndef f(x: float): pass\nclass A:\n    def g(x): pass")
    assert describe_kernel(Describer(), "m", "f", subject.f).signatures == ("(float,)",)
    assert describe_kernel(Describer(), "m", "g", subject.A.g).signatures == ()


def test_a_build_takes_transposed_arrays_and_the_config_comes_first(tmp_path):
    source = """
        #pythran export row(float[:,:], int?), double(nonsense)
        def row(a, k=0):
            return a[k]

        def double(n):
            return 2 * n
        """
    config = """
        kernel = [{ function = "m:row" }, { function = "m:double", signatures = "(int,)" }]
        [library]
        name = "demo"
        targets = ["baseline"]
        """
    project = Project(tmp_path, {"m.py": source, "demo.toml": config})
    assert project.build().built == 5
    # A view cannot be returned from a copy, so these show that each order has a signature.
    calls = "[[*demo.row(a := np.arange(4.0).reshape(2, 2))], [*demo.row(a.T, 1)], demo.double(2)]"
    assert project.evaluate(calls) == [[0, 1], [1, 3], 4]


def test_a_glob_keeps_the_workloads_calls_skips_helpers_and_fails_only_a_bad_export(tmp_path):
    source = """
        #pythran export good(int), bad(float128)
        def good(x): return helper(x)
        def bad(x): return x
        def idle(x): return x
        def helper(x): return x
        """
    config = """
        kernel = [{ function = "m:*" }]
        [library]
        name = "demo"
        targets = ["baseline"]
        workloads = ["use.py"]
        """
    project = Project(tmp_path, {"m.py": source, "use.py": "import m; m.good(0.5)", "demo.toml": config})
    result = project.run("build", project.config, "--json")
    summary = json.loads(result.stdout)
    assert (result.returncode, summary["built"], summary["failed"]) == (1, 3, 1)
    assert "m.py:2: in the Pythran export of `bad`" in result.stdout + result.stderr

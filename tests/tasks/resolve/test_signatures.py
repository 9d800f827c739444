import pytest

from kernelyard.tasks.model.types import spell
from kernelyard.tasks.resolve.results import Kernel, Parameter
from kernelyard.tasks.resolve.signatures import SignatureError, expand, parse_signature, signatures_of


@pytest.mark.parametrize(
    ("text", "spelt"),
    [
        ("()", "()"),
        ("(float64[:])", "(float64[:],)"),
        (" int,\n float ", "(int, float)"),
        ("(intp, f8, b1, c16, u1, double, intc)", "(int64, float64, boolean, complex128, uint8, float64, int32)"),
        (
            "void(f4[:, ::1], f4[::1, :], f4[:, :], f4[()])",
            "(float32[:, ::1], float32[::1, :], float32[:, :], float32[()])",
        ),
        ("float64[:](numba.float64, np.bool)", "(float64, boolean)"),
        ("UniTuple(f8, 2)(UniTuple(i8, 2), Tuple((i4, none)))", "((int64, int64), (int32, None))"),
        ("((int, float), None, (bool,))", "((int, float), None, (bool,))"),
        ("(float[::1], bool[:], Array(f8, 1, 'F'))", "(float64[::1], boolean[:], float64[::1])"),
    ],
)
def test_spellings(text, spelt):
    assert spell(parse_signature(text)) == spelt
    assert parse_signature(spelt) == parse_signature(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(flaot64,)", "did you mean `float64`"),
        ("viod(int)", "did you mean `void`"),
        ("(T[:],)", "missing from `where`"),
        ("(float16,)", "`float32` and `float64`"),
        ("(f8[:, ::1, :],)", "last axis alone"),
        ("(f8[::1, ::1],)", "last axis alone"),
        ("(f8[::2],)", "not `::2`"),
        ("(f8[:][:],)", "an array holds numbers"),
        ("(int, float", "not well formed"),
        ("", "not well formed"),
        ("(print('run'),)", "is not a type"),
        ("(" * 50 + "int" + ",)" * 50, "nested more than"),
        ("(" * 5000 + ")" * 5000, "not well formed"),
        ("(f8[" + ":," * 65 + "],)", "64 axes"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes(text, message, capsys):
    with pytest.raises(SignatureError, match=message):
        parse_signature(text)
    assert not capsys.readouterr().out


def test_where_forms_a_product_of_the_variables_used():
    where = {"T": ["f4", "f8", "float64"], "I": ["int", "i4[:]"]}
    assert list(map(spell, expand(["T(T[:], I)", "(T,)", "(f4,)"], where))) == [
        *("(float32[:], int)", "(float32[:], int32[:])", "(float64[:], int)", "(float64[:], int32[:])"),
        *("(float32,)", "(float64,)"),
    ]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"A": []}, "lists no types"),
        ({"int": ["f8"]}, "not a type's"),
        ({"A": ["flaot32"]}, "variable `A`.*`float32`"),
        ({name: ["i1", "i2", "i4", "i8", "f4", "f8"] for name in "ABCDEF"}, "46,656 signatures"),
    ],
)
def test_where_mistakes(where, message):
    with pytest.raises(SignatureError, match=message):
        expand(["(A, B, C, D, E, F)"], where)


def test_signatures_must_fit_the_kernel():
    parameters = (Parameter("x", "positional_or_keyword"), Parameter("tol", "keyword_only", True, 0.1))
    kernel = Kernel("m", "f", None, parameters, "key", ("(T,)",))
    assert list(map(spell, signatures_of(kernel, [], {"T": ["int"]}))) == ["(int,)"]
    assert list(map(spell, signatures_of(kernel, ["(f4, float)"], {}))) == ["(float32, float)"]
    with pytest.raises(SignatureError, match="no type for `x`"):
        signatures_of(kernel, ["()"], {})
    with pytest.raises(SignatureError, match=r"more types than `f\(x, tol\)`"):
        signatures_of(kernel, ["(int, int, int)"], {})
    with pytest.raises(SignatureError, match=r"no signatures \(no workload calls it\)"):
        signatures_of(Kernel("m", "f", None, parameters, "key", (), "no workload calls it"), [], {})

"""The compiler's own vector loops give NumPy's answers for every length, stride and register width."""

import re
from dataclasses import replace

import numpy as np
import pytest

from kernelyard.tasks.codegen import llvm, vectorise
from kernelyard.tasks.codegen.program import llvm_text
from kernelyard.tasks.dialects.arith import ADD, MUL
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.model.targets import ALL_PLATFORMS, TARGETS, host_target
from support import compare
from support.snippets import snippet, snippet_program

#: Nothing, a remainder alone, whole vectors alone, and each of the loops in turn.
LENGTHS = 0, 1, 3, 64, 64 + 32 + 16 + 8 + 4 + 3, 300
REAL = "float64", "float32", "int64", "int32", "int8", "uint16", "uint8"


@pytest.fixture(params=[128, 256, 512])
def width(request, monkeypatch):
    """LLVM splits a vector that is wider than this machine's registers, so every width runs here.

    The runtime's vector functions keep this machine's width, so these tests must not reach one, as a float's `//` does.
    """
    monkeypatch.setattr(compare, "host_target", lambda: replace(host_target(), vector_bits=request.param))


def pairs(dtype, layout="{}", wild=False):
    return [
        "; ".join(f"{name} = " + layout.format(f"sample({k}, {n}, '{dtype}', {wild})") for k, name in enumerate("ab"))
        for n in LENGTHS
    ]


def text_of(code, call, target="x86-64-v3"):
    program = snippet_program(code, call)
    signature = tuple(map(compare.type_of, program.arguments(call)))
    return llvm_text(compare.program(program.function(), signature), TARGETS[target], "entry")


@pytest.mark.parametrize("dtype", REAL)
def test_arithmetic_comparisons_and_casts(width, dtype):
    third = "np.maximum(a, b) / 3 + 0.0" if "float" in dtype else "np.maximum(a, b) // 3"
    code = f"np.where(a < b, a * b - a, {third}), a != b, (a > 0).astype(np.float32) + np.arange(len(a))"
    snippet(code, *pairs(dtype, wild=True))


@pytest.mark.parametrize("dtype", [*REAL, "bool"])
def test_folds(width, dtype):
    snippet(
        "(a * b).sum(), a.max(initial=b.dtype.type(1)), np.any(a > b), np.all(a >= b), np.count_nonzero(a)",
        *pairs(dtype),
    )


def test_folds_that_wrap_or_meet_nan(width):
    snippet("a.sum(), a.prod(), np.bitwise_xor.reduce(a), np.bitwise_or.reduce(b & 9)", *pairs("int64", wild=True))
    snippet("a.min(), np.fmax.reduce(a), np.abs(b).max()", *pairs("float64", wild=True))


@pytest.mark.parametrize("dtype", ["complex128", "complex64", "float32", "bool"])
def test_interleaved_reversed_and_gathered_elements(width, dtype):
    snippet("a[::-1] = a * b[::-1]; b * b[::-1], (b * b + b * b * b)[::2] * a[::2]", *pairs(dtype))
    snippet("x = a[np.arange(len(a))[::-1]]; np.sqrt(np.abs(x * x.real) + 1).astype(np.int8) / 3", *pairs(dtype))


@pytest.mark.parametrize("layout", ["np.repeat({}, 2)[::2]", "{}[::-1]", "np.broadcast_to({}[:1], 70)"])
def test_other_strides_give_the_same_answers(layout):
    calls = pairs("float64", layout)[1:]
    snippet("a * b + 1, (a - b).sum()", *calls, *pairs("float64"), signature="(float64[:], float64[:])")


@pytest.mark.own_llvm
def test_other_strides_take_the_plain_loop(width, monkeypatch):
    """The vector loop is made to add where the plain loop multiplies, so each element shows which of them made it."""
    real = vectorise._plan

    def adding(*arguments):
        plan, condition = real(*arguments)
        body = [Statement(ADD, s.args, results=s.results) if s.op is MUL else s for s in plan.body]
        return replace(plan, body=body), condition

    def product(a, b):
        return a * b

    monkeypatch.setattr(vectorise, "_plan", adding)
    kernel = compare.compiled(product, "(float64[:], float64[:])")
    twos, threes = np.full(130, 2.0), np.full(130, 3.0)
    assert kernel(twos[:65], threes[:65]).tolist() == [5.0] * 64 + [6.0]
    for other in (threes[::2], threes[:65][::-1], np.broadcast_to(threes[:1], 65)):
        assert kernel(twos[:65], other).tolist() == kernel(other, twos[:65]).tolist() == [6.0] * 65


@pytest.mark.parametrize("dtype", ["float64", "uint8", "bool", "complex128"])
def test_an_operand_may_turn_out_to_be_a_column(width, dtype):
    shapes = [((3, 77), (3, 77)), ((3, 77), (3, 1)), ((3, 1), (1, 77)), ((1, 1), (2, 77)), ((2, 1), (2, 1))]
    calls = [f"a = sample(1, {x}, '{dtype}'); b = sample(2, {y}, '{dtype}')" for x, y in shapes]
    snippet("a * b, (a * b).sum(axis=1)", *calls)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_functions_of_the_runtime_and_of_the_c_library_share_a_loop(dtype):
    code = "np.exp(a) * np.nextafter(a, b), np.sin(a) + np.float64(2) * b, np.tanh(b).sum()"
    snippet(code, *pairs(dtype), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("group", ["numpy", "fast"])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int16", "bool", "complex128"])
def test_the_first_extreme_or_nan_is_found(dtype, group):
    calls = [
        f"m = {array}" for shape in ((1, 1), (70, 3), (3, 700)) for array in (
            f"sample(1, {shape}, '{dtype}')",
            f"sample(2, {shape}, '{dtype}', True)",
            f"(np.arange(np.prod({shape})).reshape({shape}) // 650 % 3).astype('{dtype}')",
            f"np.zeros({shape}, '{dtype}')",
        )
    ]  # fmt: skip
    code = "m.argmax(), m.argmin(1), m.argmax(0), m.T.argmin(), m[:, 1:].T.argmax(1), (m != 0).argmax()"
    snippet(code, *calls, group=group)


def test_an_extreme_at_the_end_of_the_range_or_a_late_nan_is_found():
    late = "np.where(np.arange(1000) % 400 == 399, nan, np.arange(1000.0))"
    snippet("v.argmax(), v.argmin()", *(f"v = {v}" for v in ("np.full(600, -inf)", "np.full(600, inf)", late)))


def test_any_and_all_stop_early_with_the_right_answer():
    calls = [f"m = (np.arange(30000) == {place}).reshape(3, -1)" for place in (-1, 0, 4095, 4096, 9999, 29999)]
    snippet("m.any(), (~m).all(), m[:, 1:].any(), (~m[:, :-1]).all()", *calls)


@pytest.mark.parametrize("shape", [(40, 50), (3, 50), (9, 1), (9, 4, 20)])
def test_any_strides_are_taken_in_the_order_of_memory(shape):
    layouts = "{}", "np.asfortranarray({})", "np.asfortranarray({})[::-1]"
    arrays = [[layout.format(f"sample({seed}, {shape}, 'float64')") for layout in layouts] for seed in (1, 2)]
    kind = f"float64[{', '.join(':' * len(shape))}]"
    code = "a += b * b[-1] - b[..., :1]; a[1:] += a[:-1]; a.sum(), (a * b).sum(0), a.max(-1), (a > b).any(1)"
    snippet(code, *(f"a = {a}; b = {b}" for a in arrays[0] for b in arrays[1]), signature=f"({kind}, {kind})")


def test_a_column_of_a_fortran_array_is_summed_as_accurately_as_a_row():
    def totals(m):
        return m.sum(axis=0)

    found = compare.compiled(totals, "(float64[:, :],)")(np.full((1_000_000, 2), 0.7, order="F"))
    assert np.abs(found / (np.longdouble(0.7) * 1_000_000) - 1).max() < 8 * np.finfo(float).eps


LONG = 100_000
#: Two operands, and the axis along which NumPy lays their sum out and so adds it pairwise.
MIXED_ORDERS = {
    "columns and rows": ((10, LONG), "F", (10, LONG), "C", 1),
    "rows and columns": ((10, LONG), "C", (10, LONG), "F", 1),
    "one column and rows": ((10, 1), "F", (10, LONG), "C", 1),
    "one column and columns": ((LONG, 1), "C", (LONG, 10), "F", 0),
    "one row and columns": ((1, 10), "C", (LONG, 10), "F", 0),
}


@pytest.mark.parametrize("case", MIXED_ORDERS)
@pytest.mark.parametrize("expression", ["a + b", "np.add(-a, -b)"])
def test_operands_of_different_orders_are_summed_in_numpys_order(case, expression):
    a_shape, a_order, b_shape, b_order, axis = MIXED_ORDERS[case]
    call = f"a = np.full({a_shape}, 0.1, order='{a_order}'); b = np.full({b_shape}, 0.1, order='{b_order}')"
    snippet(f"({expression}).sum(axis={axis})", call, signature="(float64[:, :], float64[:, :])", rtol=5e-14)


@pytest.mark.parametrize("target", [name for name, t in TARGETS.items() if t.system == "linux" or t in ALL_PLATFORMS])
@pytest.mark.own_llvm
def test_array_work_is_vectorised_without_the_optimiser(target):
    text = text_of("for k in range(9):\n    a[1:] += np.exp(b[:-1]) * (a * b).sum()", pairs("float32")[3], target)
    assert text.startswith(llvm.FEW_PASSES)
    assert re.search(r"fmul <\d+ x float>", text) and "@ky_expf_whole(<" in text
    assert llvm.object_code(text, TARGETS[target])


def test_the_authors_own_loop_gets_the_optimiser():
    assert not text_of("for k in range(len(a)):\n    a[k] = b[k] * 2", pairs("float32")[3]).startswith(llvm.FEW_PASSES)


SMALL = """
total = np.zeros(3)
for k in range(len(a)):
    step = np.array([a[k], b[k], 1.0])
    counts = np.zeros(4, np.int64)
    counts[k % 4] += 2
    total += np.cross(step, total + 1) / 64 * (counts.sum() - 2) + step * step
float(total @ total)
"""


def test_small_temporaries_need_no_heap():
    assert "ky_allocate" not in text_of(SMALL, pairs("float64")[3])
    snippet(SMALL, *pairs("float64"))


def test_a_small_array_that_outlives_its_iteration_is_on_the_heap():
    code = """
kept, previous = [], np.zeros(2)
for k in range(3):
    made = np.array([k, a[k]])
    kept.append(np.array([a[k], 1.0])[::-1])
    a[k] = previous[1] - made[1]
    previous = made
kept, previous, np.ones(2)[1:]
"""
    snippet(code, "a = np.array([1.0, 5, 20])")


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"])
def test_integer_division_by_what_is_not_a_constant(dtype):
    """It is done in floats, so the quotients that are nearest to a whole number matter most."""

    def divide(x, y):
        return x // y, x % y, np.fmod(x, y), x // y[0]

    info, rng = np.iinfo(dtype), np.random.default_rng(0)
    edges = [
        sign * 2**k + off
        for k in (0, 1, 7, 15, 24, 31, 32, 50, 51, 52, 53, 63)
        for sign in (1, -1)
        for off in (-1, 0, 1)
    ]
    edges = np.array([*(n for n in edges if info.min <= n <= info.max), info.max], dtype)
    x, y = np.repeat(edges, 16 * len(edges)), np.tile(np.repeat(edges, 16), len(edges))
    bits = min(info.bits - 1, 51)
    divisors = (rng.integers(1, 2**bits, 5000) >> rng.integers(0, bits, 5000)) + 1 >> 1 | 1
    nearly = rng.integers(0, 2**bits, 5000) // divisors * divisors + rng.integers(-1, 2, 5000)
    signed = [(values * rng.choice([1, -1 if info.min else 1], 5000)).astype(dtype) for values in (nearly, divisors)]
    compare.same(divide, f"({dtype}[::1], {dtype}[::1])", (x, y), tuple(signed))


def test_booleans_in_memory_are_counted_and_searched(width):
    calls = [f"a = sample(0, (5, {n}), 'bool'); a[1] = False; a[2] = True" for n in (3, 131, 300)]
    snippet("a.sum(), a.any(axis=1), a.all(axis=1), a.sum(axis=0, dtype=np.int16), a.astype(np.uint32)", *calls)
    snippet("np.count_nonzero(a)", "a = np.arange(200, dtype=np.uint8).view(bool)")

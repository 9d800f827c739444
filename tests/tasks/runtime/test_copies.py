"""The runtime's copies and masks, and the stores by index that lean on them, for every item size and many layouts."""

import itertools

import numpy as np
import pytest

from kernelyard.tasks.interpret.programs import runnable
from kernelyard.tasks.model import versions
from support.compare import agree, assert_same, compiled, program
from support.generated.programs import sample
from support.snippets import snippet

DTYPES = "uint8", "int16", "float32", "complex64", "float64", "complex128"


def numbered(shape, dtype):
    return (np.arange(np.prod(shape)) % 251).astype(dtype).reshape(shape)


def copy(to, source):
    to[...] = source


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_copy_between_any_two_orders(dtype):
    kernel = compiled(copy, f"({dtype}[:, :, :], {dtype}[:, :, :])")
    orders = list(itertools.permutations(range(3)))

    def laid_out(values, order, step):
        return np.ascontiguousarray(values.transpose(order)).transpose(np.argsort(order))[:, ::step]

    for shape, to, source in itertools.product([(35, 2, 17), (1, 300, 3), (5, 0, 4), (33, 18, 1)], orders, orders):
        target, values = laid_out(np.zeros(shape, dtype), to, 1), laid_out(numbered(shape, dtype), source, -1)
        kernel(target, values)
        assert_same(target, values)
    for shape in [(300, 1, 1), (1, 1, 3), (300, 2, 1), (1, 2, 1)]:
        agree(kernel, copy, (np.zeros((300, 2, 3), dtype), numbered(shape, dtype)))


def test_a_transpose_in_place():
    snippet("a[...] = a.T; np.repeat(a, 3, 1)", "a = np.arange(1600.0).reshape(40, 40)")


def masked(a, mask):
    b = a.copy()
    b[mask] = a[mask][::-1]
    return a[mask], np.nonzero(mask), a[mask[:, 0]], b


def masks(shape):
    for share in (0, 0.02, 0.5, 1):
        mask = np.random.default_rng(0).random(shape) < share
        yield from (mask, np.asfortranarray(mask), mask[::-1, ::-1], (mask * np.uint8(128)).view(bool))


@pytest.mark.parametrize("dtype", DTYPES)
def test_masks_of_any_density_and_layout(dtype):
    kernel = compiled(masked, f"({dtype}[:, :], bool[:, :])")
    for shape in [(0, 3), (1, 1), (2, 64), (3, 131), (200, 2)]:
        for mask, order in itertools.product(masks(shape), "CF"):
            a = numbered(shape, dtype).copy(order)
            assert_same(kernel(a, mask), masked(a, mask))


def test_masks_in_the_interpreter():
    run = runnable(program(masked, "(int16[:, :], bool[:, :])"))
    for mask in masks((3, 5)):
        assert_same(run(a := sample(0, (3, 5), "int16"), mask), masked(a, mask))


@pytest.mark.parametrize("index", ["[0, 4, -5]", "[0, 5]", "[-6, 1]", "[-6, 5]", "[0] * 40 + [5] + [0] * 40", "[]"])
def test_an_index_out_of_bounds_is_found_before_any_store(index):
    calls = [f"x = np.arange({n}.0); i = np.array({index}, '{dtype}')" for n in (0, 5) for dtype in ("int8", "int64")]
    snippet("x[i] = -1.0; x[i]", *calls)


@pytest.mark.parametrize(
    "operands",
    [
        "i = np.array([3, 2, 1, 0]); v = np.arange(8)[::-2]",
        "i = x[:4]; v = np.arange(4) + 100",
        "i = x[6::-2]; v = np.arange(4) + 100",
        "i = np.array([1, 2, 3, 4]); v = x[:4]",
        "i = x; v = x[::-1]",
    ],
)
def test_a_store_by_index_reads_its_operands_first(operands):
    """NumPy itself is given copies, so that what is expected does not rest on its own test for overlap."""
    if not versions.store_by_index_reads_first():
        pytest.skip("this NumPy does not, and so neither does a kernel")

    def scatter(x, i, v):
        x[i] = v

    exec(f"x = np.array([1, 2, 3, 4, 5, 6, 7, 0]); {operands}", names := {"np": np})
    x, i, v = (names[name] for name in "xiv")
    scatter(expected := x.copy(), i.copy(), v.copy())
    compiled(scatter, "(int64[:], int64[:], int64[:])")(x, i, v)
    assert_same(x, expected)


def test_vectors_that_overlap_are_copied_as_numpy_copies_them():
    """It does not always read first, so `x[::2] = x[:4]` repeats an element."""
    signature = "(int16[:], int16[:])"
    windows = [
        slice(start, None, step)
        for start in (0, 1, 3, 8, 12, 15)
        for step in (1, 2, 3, -1, -2)
        if 0 <= start + 3 * step < 16
    ]

    def views(to, source):
        x = np.arange(16, dtype=np.int16)
        return x[to][:4], x[source][:4]

    for kernel in compiled(copy, signature), runnable(program(copy, signature)):
        for pair in itertools.product(windows, repeat=2):
            copy(*(expected := views(*pair)))
            kernel(*(got := views(*pair)))
            assert_same(got[0].base, expected[0].base)


@pytest.mark.parametrize(
    "row",
    [
        "x[::2] = x[:4]",
        "x[::2] = x[:4].copy()",
        "t = x * 2; np.copyto(t[::2], t[:4]); t",
        "x[x > 1] = x[:1:-1]",
        "x[x > 1] = x[:1:-1].copy()",
        "x[x > 1] = x[:6]",
        "x[x % 4 > 0] = x[:6]",
        "t = x * 2; t[x > 1] = t[1:7]; t",
        "x[x > 1] = x[3:4]",
        "x[..., x > 1] = x[:1:-1]",
        "m = x.reshape(2, 4); m[0, m[0] >= 0] = m[0, ::-1]",
        "m = x % 3 > 0; m[m[::-1]] = False; m",
        "m = x % 3 == 0; m[1:][m[:-1]] = True; m",
        "m = x.reshape(2, 4)[:, 1:3] > 0; m[m.T] = False; m",
        "np.concatenate((x[2:], x[:2]), out=x)",
        "m = x[:4].reshape(2, 2); np.fill_diagonal(m, m[::-1, 0])",
    ],
)
def test_a_store_that_reads_its_own_array(row):
    snippet(row, "x = np.arange(8)")

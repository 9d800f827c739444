"""An argument goes through a copy only where the kernel cannot tell."""

import itertools
import re

import numpy as np
import pytest

from kernelyard.tasks.model.record_types import element_of
from kernelyard.tasks.resolve.signatures import parse_signature
from support.compare import agree, assert_same, compile_many, compiled
from support.snippets import snippet_program
from support.tables import rows

C_MATRIX = "(float64[:, ::1],)"


def table():
    return np.array([[9.0, 1, 5, 0], [3, 7, 2, 8]])


def with_gaps():
    return (table()[:, :2],)


def fortran():
    return (np.asfortranarray(table()),)


def swapped():
    return (table().astype(">f8"),)


def kernels_of(text, signature=C_MATRIX):
    functions = [snippet_program(row, "m = 0").function() for row in rows(text)]
    return list(zip(compile_many([(function, signature) for function in functions]), functions, strict=True))


def assert_refused(kernel, function, make, hint):
    """It changes nothing, and the signature that it names gives Python's answer."""
    args = make()
    with pytest.raises(TypeError, match="depends on how the array is stored") as caught:
        kernel(*args)
    assert_same(args, make())
    named = re.search(r"add the signature (\(.*\)), or", str(caught.value))
    assert (named and named[1]) == hint
    if hint:
        agree(compiled(function, hint), function, make)


def centre(x):
    x = np.ascontiguousarray(x)
    x -= x.mean()
    return x.max()


def mark(m, i):
    m.ravel()[i] = 1.0


def flat(m):
    for _ in range(2):
        m = m[::1]
    return m.ravel()


def in_a_callee(pair, scale):
    flat(pair[1])[0] = scale * pair[0][0]


@pytest.mark.parametrize(
    ("function", "signature", "make", "hint"),
    [
        (centre, "(float64[::1],)", lambda: (table()[:, 0],), "(float64[:],)"),
        (mark, "(float64[::1, :], int)", lambda: (table(), 1), "(float64[:, ::1], int)"),
        (
            in_a_callee,
            "((float64[::1], float64[:, ::1]), float)",
            lambda: ((table()[0], *fortran()), 2.0),
            "((float64[::1], float64[::1, :]), float)",
        ),
    ],
)
def test_the_signature_to_add_is_named(function, signature, make, hint):
    assert_refused(compiled(function, signature), function, make, hint)


TELLS_STRIDES = """
    v = m.ravel(); v.sort(); v[len(v) // 2]
    v = m.reshape(-1); m[0, 0] = -1; v[0]
    np.asarray(m, order="C")[0, 0] = -1; None
    np.ascontiguousarray(m)
    [np.ascontiguousarray(m) for _ in range(len(m))]
    [row for row in m]
    np.ascontiguousarray(m) is m
    m.flags.c_contiguous
    m.view(np.uint8)[0, 0]
    m.ravel("A")[1]
"""


def test_a_kernel_that_can_tell_the_strides():
    for kernel, function in kernels_of(TELLS_STRIDES):
        agree(kernel, function, (table(),))
        for make in with_gaps, fortran:
            args = make()
            with pytest.raises(TypeError, match="add the signature"):
                kernel(*args)
            assert_same(args, make())


def test_a_kernel_that_can_tell_only_the_order_of_the_axes():
    for kernel, function in kernels_of("out = np.zeros_like(m); out.ravel()[1] = 1; out\n (m * 2).ravel('K')"):
        agree(kernel, function, with_gaps)
        assert_refused(kernel, function, fortran, "(float64[::1, :],)")


def scatter(i, v):
    out = np.zeros(3)
    out[i] = v
    return out


def scatter_pairs(i, v):
    out = np.zeros((3, 3))
    out[i, 2 - i] = v
    return out


LAYOUTS = {
    "C": np.ascontiguousarray,
    "gaps": lambda x: np.repeat(x, 2, 1)[:, ::2],
    "Fortran": np.asfortranarray,
    "rows reversed": lambda x: x[::-1].copy()[::-1],
    "both reversed": lambda x: np.flip(np.flip(x).copy()),
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
}


@pytest.mark.parametrize("function", [scatter, scatter_pairs])
def test_a_repeated_index_keeps_numpys_value_or_the_call_is_refused(function):
    kernel = compiled(function, "(int64[:, ::1], float64[:, ::1])")
    general = compiled(function, "(int64[:, :], float64[:, :])")
    for names in itertools.product(LAYOUTS, repeat=2):
        given = np.array([[0, 1, 1, 2], [1, 0, 2, 0]]), table()
        args = tuple(LAYOUTS[name](x) for name, x in zip(names, given, strict=True))
        assert_same(general(*args), function(*args))
        if {*names} <= {"C", "gaps"}:
            assert_same(kernel(*args), function(*args))
        else:
            with pytest.raises(TypeError, match="how the array is stored\nhint: add the signature"):
                kernel(*args)


def backwards():
    return (np.flip(np.flip(table()).copy()),)


def test_a_kernel_that_can_tell_the_order_of_the_axes_but_not_their_direction():
    text = """
        out = np.zeros_like(m); out.ravel()[1] = 1; out
        m.flatten("K")
        out = np.zeros(3); i = (m % 3).astype(np.int64); out[i] = m * 2; out
        out = np.zeros(3); out[np.arange(4) % 3] = m[0]; out
    """
    for kernel, function in kernels_of(text):
        agree(kernel, function, backwards, lambda: (table()[:, ::-1],))


def test_axes_with_equal_strides_have_no_order_that_a_copy_keeps():
    [(kernel, function)] = kernels_of("out = np.zeros_like(m.T); out.ravel()[1] = 1; out")
    windows = np.lib.stride_tricks.sliding_window_view(np.arange(5.0), 3)
    assert_refused(kernel, function, lambda: (windows,), "(float64[:, :],)")


def test_a_repeated_index_in_vectors_that_run_backwards():
    def reversed_vectors():
        return np.array([1, 0, 1, 0])[::-1], table()[0, ::-1]

    kernel = compiled(scatter_pairs, "(int64[::1], float64[::1])")
    agree(kernel, scatter_pairs, lambda: (np.array([1, 0, 1, 0])[::2], table()[0, ::2]))
    assert_refused(kernel, scatter_pairs, reversed_vectors, "(int64[:], float64[:])")


@pytest.mark.parametrize(
    ("values", "make", "hint"),
    [
        ("m[0]", backwards, "(float64[:, :],)"),
        ("m[::-1].diagonal()", fortran, "(float64[::1, :],)"),
        ("np.einsum('ii->i', m[::-1, :2])", fortran, "(float64[::1, :],)"),
        ("m[::-1, ::-1].reshape(-1)", with_gaps, "(float64[:, :],)"),
    ],
)
def test_a_repeated_index_with_a_view_whose_direction_depends_on_the_layout(values, make, hint):
    [(kernel, function)] = kernels_of(f"v = {values}; i = np.zeros(len(v), int)[::-1]; o = np.eye(2); o[i, i] = v; o")
    assert_refused(kernel, function, make, hint)


def spread(target, source):
    for _ in range(1):
        target[::2] = source[:2]


def spreads_in_a_callee(m):
    spread(m[0], m[0])


def spreads_to_a_new_array(m):
    out = np.zeros(4)
    spread(out, m[0])
    return out


def test_a_store_between_overlapping_vectors():
    text = "v = m[0]; v[::2] = v[:2]; None\n v = m[0]; np.copyto(v[:2], v[::2])"
    in_a_callee = compiled(spreads_in_a_callee, C_MATRIX), spreads_in_a_callee
    for kernel, function in [*kernels_of(text), in_a_callee]:
        agree(kernel, function, fortran, swapped)
        assert_refused(kernel, function, backwards, "(float64[:, :],)")


def test_a_store_between_a_row_and_a_column():
    square = np.arange(16.0).reshape(4, 4)
    for kernel, function in kernels_of("m[1] = m[:, 2]; None\n o = m * 2; o[1] = o[:, 2]; o.sum()"):
        agree(kernel, function, lambda: (LAYOUTS["gaps"](square),))
        assert_refused(kernel, function, lambda: (square.copy("F"),), "(float64[::1, :],)")


def test_a_store_that_is_the_same_in_either_direction():
    text = """
        m[0, 1:] = m[0, :-1]; None
        m[0, ::-1] = m[0]; None
        m[1:] = m[:-1]; None
        v = m[0] * 2; v[::2] = v[:2]; v
    """
    to_a_new_array = compiled(spreads_to_a_new_array, C_MATRIX), spreads_to_a_new_array
    for kernel, function in [*kernels_of(text), to_a_new_array]:
        agree(kernel, function, backwards, fortran)
    agree(compiled(spread, "(float64[::1], float64[::1])"), spread, lambda: (table()[0, ::-1], table()[1, ::-1]))


TELLS_BYTE_ORDER = """
    m.view(np.int64)[0, 0]
    np.asarray(m, np.float64)[0, 0] = -1; None
    m.copy().view(np.int64)
    np.sort(m).view(np.int64)
    m[m > 0].view(np.int64)
    np.ones(3, m.dtype).view(np.int64)
    np.arange(3).view(m.dtype)
    c = m.copy(); np.asarray(c, np.float64)[0, 0] = -1; c
    c = np.ones(3); np.asarray(c, m.dtype)[0] = -1; c
    c = np.ones(2, m.dtype); np.dot(m, m[0], out=c); c
    m.dtype == np.float64
    np.zeros_like(m).dtype != np.dtype(float)
    m.dtype in (np.float32, np.float64)
    (m.dtype, 1) == (np.dtype(float), 1)
    (m.dtype if m[0, 0] else np.dtype(int)) == np.float64
    (lambda kind: kind == np.float64)(m.dtype)
    m.dtype.isnative
    m.dtype.str == "<f8"
    m.astype(np.float64, casting="no")
    np.add(m, 1, dtype=m.dtype)
"""


def test_a_kernel_that_can_tell_only_the_byte_order():
    for kernel, function in kernels_of(TELLS_BYTE_ORDER):
        agree(kernel, function, with_gaps, fortran)
        assert_refused(kernel, function, swapped, None)


def zeros_of(n, dtype=None):
    for _ in range(2):
        n += 1
    return np.zeros(n, float if dtype is None else dtype)


def hands_on_its_dtype(m):
    return zeros_of(2, m.dtype) + m[0]


BLIND_TO_BYTE_ORDER = """
    out = np.zeros(4, m.dtype); out += m[0]; out + np.arange(4).astype(m.dtype)
    m.dtype.kind == "f", m.dtype.itemsize, m.dtype.type(2), np.finfo(m.dtype).eps, np.issubdtype(m.dtype, np.floating)
    m[0, 0].dtype == np.float64, m[0, 0].view(np.int64)
    np.asarray(m, np.float64).sum()
    np.median(m), np.dot(m, m.T), np.linalg.norm(m), -np.concatenate((m, m)), -np.unique(m), -np.gradient(m[0])
"""


def test_a_kernel_that_cannot_tell_the_byte_order():
    handing_on = compiled(hands_on_its_dtype, C_MATRIX), hands_on_its_dtype
    for kernel, function in [*kernels_of(BLIND_TO_BYTE_ORDER), handing_on]:
        agree(kernel, function, swapped)


CANNOT_TELL = """
    m.ravel()[1], m.reshape(-1).max(), np.ascontiguousarray(m).sum(), m.flags.writeable, m.item(2)
    m += 1; m.ravel()[1]
    first = m.ravel()[0]; m[0, 0] = -1; first
    v = m.flatten(); v.sort(); v
    v = (m * 2).ravel(); v.sort(); v
    out = np.zeros(m.shape); out.ravel()[1] = m[0, 1]; out
    np.asarray(m)[0, 0] = -1; m[0].reshape(1, -1)[0, 1] = -2; m
    m[...] = np.roll(m, 1) + np.cumsum(m).reshape(m.shape); np.append(m, m)
    np.fill_diagonal(m, np.outer(m, m).sum())
"""


def test_a_kernel_that_cannot_tell():
    for kernel, function in kernels_of(CANNOT_TELL):
        agree(kernel, function, with_gaps, fortran)


def halved(x, times):
    grid = x.reshape(1, -1)
    for _ in range(times):
        grid = grid / 2
    return grid.ravel()


def test_a_result_is_refused_only_when_it_is_the_copy():
    kernel = compiled(halved, "(float64[::1], int)")
    agree(kernel, halved, lambda: (table()[:, 0], 1))
    with pytest.raises(TypeError, match=r"returns a view of it\nhint: add the signature \(float64\[:\], int\)"):
        kernel(table()[:, 0], 0)


def read_afresh(m):
    for k in range(3):
        m[0, 0] = m.ravel().sum() + k


def test_a_view_that_is_made_afresh_in_each_iteration():
    agree(compiled(read_afresh, C_MATRIX), read_afresh, with_gaps, fortran)


Reading = np.dtype([("level", "f8"), ("phase", "c16"), ("name", "U3"), ("unused", "S0"), ("history", "i2", 3)])


def top_row(m, x):
    m[0] = -m[0] / x


def real_parts(m, x):
    m.real[...] = 1 / x[0]


def levels(m, x):
    m[0, 1] = m[0, 0]
    m["level"][...] = 1 / x[0]


@pytest.mark.parametrize(
    ("function", "dtype", "rest"),
    [
        (top_row, np.dtype(float), lambda m: m[1]),
        (real_parts, np.dtype(np.complex64), lambda m: m.imag),
        (levels, Reading, lambda m: m["phase"][1]),
    ],
)
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("rows", [2, 10_000])
def test_what_another_thread_writes_meanwhile_is_kept(function, dtype, rest, byte_order, rows):
    """The handler of an error stands for the thread: it runs after the kernel, and before the copy is written back."""

    def outcome(call):
        m = np.asfortranarray(numbered.astype(dtype.newbyteorder(byte_order)))
        with np.errstate(divide="call", call=lambda *_: rest(m).fill(7)):
            call(m, np.zeros(3))
        return m

    numbered = np.arange(1, 1 + 3 * rows).reshape(rows, 3)
    text = f"({'Reading' if dtype.names else dtype}[:, ::1], float64[::1])"
    kernel = compiled(function, parse_signature(text, {"Reading": element_of(Reading)}))
    assert outcome(kernel).tobytes() == outcome(function).tobytes()


def double_first(m, whole):
    m[0] *= 2
    return m if whole else m[1:]


def doubled(m):
    m[0] *= 2
    return m


@pytest.mark.parametrize("axes", [":, :, ::1", "::1, :, :", ":, :, :"])
def test_a_large_copy_that_is_written(axes):
    def make():
        return np.arange(30.0 * 40 * 50).astype(">f8").reshape(30, 40, 50).transpose(1, 2, 0)

    m = make()
    assert compiled(doubled, f"(float64[{axes}],)")(m) is m
    assert_same(m, doubled(make()))
    m = make()
    with pytest.raises(TypeError, match="returns a view of it"):
        compiled(double_first, f"(float64[{axes}], bool)")(m, False)
    assert_same(m, make())


def negate(v):
    for i in range(1, len(v)):
        v[i] = -v[i]


def test_a_change_of_sign_alone_is_written_back():
    v = np.array([0.0, np.nan, 0.0])[::-1]
    compiled(negate, "(float64[::1],)")(v)
    assert np.signbit(v).tolist() == [False, True, True]


class Shifted(np.ndarray):
    def __getitem__(self, index):
        return super().__getitem__(index - 1)


class Halved:
    def sum(self):
        return np.asarray(self).sum() / 2


class Labelled(np.ndarray):
    label = "metres"

    def __array_finalize__(self, other):
        self.origin = other

    def __repr__(self):
        return self.label


def first_and_sum(v):
    return v[0], v.sum()


def test_a_subclass_passes_only_if_it_computes_as_ndarray_does(tmp_path):
    kernel, values = compiled(first_and_sum, "(float64[:],)"), np.arange(1.0, 4)
    mapped = np.memmap(tmp_path / "values", np.float64, "w+", shape=3)
    mapped[:] = values
    for plain in values.view(Labelled), values.view(np.recarray), mapped:
        assert kernel(plain) == (1, 6)
    for own in values.view(Shifted), values.view(type("Mixed", (Halved, np.ndarray), {})), np.ma.array(values):
        with pytest.raises(TypeError, match=f"{type(own).__name__} of float64"):
            kernel(own)


def test_an_unaligned_out_of_dot_is_refused():
    def product(m, out):
        np.dot(m, m[0], out=out)

    def unaligned(*shape):
        return np.zeros(8 * np.prod(shape) + 1, np.uint8)[1:].view(np.float64).reshape(shape)

    kernel = compiled(product, "(float64[:, ::1], float64[::1])")
    agree(kernel, product, lambda: (unaligned(2, 2), np.ones(2)))
    with pytest.raises(ValueError, match="not acceptable"):
        product(np.ones((2, 2)), unaligned(2))
    with pytest.raises(TypeError, match="alignment"):
        kernel(np.ones((2, 2)), unaligned(2))

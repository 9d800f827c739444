"""NumPy's routines for strides, editing, sets, signals and the like, each against NumPy itself."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from kernelyard.tasks.model import versions
from kernelyard.tasks.model.groups import GROUPS
from support.compare import agree, assert_same, compile_many, compiled, outcome, refusal, same, type_of
from support.operands import operands
from support.snippets import snippet_program
from support.stages import check_stages
from support.tables import rows

STRIDES = """
    m[::2].strides, np.isfortran(m.T), np.lib.stride_tricks.as_strided(v, (len(v) // 2, 2), v.strides * 2)
    np.lib.stride_tricks.sliding_window_view(v, k).sum(1), np.lib.stride_tricks.sliding_window_view(m, (1, k))
    np.lib.stride_tricks.sliding_window_view(t, (k, 2), (-1, 2)), np.broadcast_arrays(v, m[:, :1], x)
    [a.item() for a in np.nditer(t[:, ::-1].T)], [a - b for a, b in np.nditer([m, v[::-1]], order="F")]
    for a, b in np.nditer((m, p), ["zerosize_ok"], [["readwrite"], ["readonly"]]): a[...] = b
    m.flat[::k], m.flat[at], len(m.flat), m.flat[m.ravel() > 0]
    m.flat[:: k + 1] += 1; p.flat[1:] = v[:2]
"""
ORDER = """
    np.partition(v, k), np.partition(m, (0, -1), 0), np.argpartition(t, one, 1), v.argpartition(at)
    m.partition(k); np.partition(t, -k, None)
    np.lexsort((v, w > 0)), np.lexsort(m > 0), np.lexsort([m, p], 0), np.sort_complex(m)
    ~np.nanquantile(m, 0.3, 1), np.nanpercentile(v, 60), np.quantile(m, [0.2, 1], 0, method="lower", keepdims=True)
"""
EDITING = """
    np.delete(m, k), np.delete(m, -1, 0), np.delete(m, at, 1), np.delete(t, slice(1, None, 2), -1), np.delete(v, w > 0)
    np.insert(v, k, 7), np.insert(m, 1, v, 0), np.insert(m, at, at, 1), np.insert(v, slice(1, 3), w[0])
    np.resize(m, (k, 11)), np.resize(v, k), np.trim_zeros(v * (w > 0)), np.trim_zeros(v * 0, "b"), np.diagflat(m, -k)
    np.split(v, k), np.array_split(m, 4, 1), np.hsplit(m, [1, k]), np.vsplit(t, 2), np.dsplit(t, at)
    np.rot90(m), np.rot90(t, k + one, (2, 0)), np.rollaxis(t, 2), np.rollaxis(t, 0, k), np.atleast_2d(v, x)
    np.r_[v, 0, 1:k], np.c_[v, w], m[np.s_[1:, ::k]], np.block([[m, p], [v, w]]), np.block([v, 1])
    np.pad(m, (1, k), constant_values=(3, 4)), np.pad(m, 1, "maximum"), np.indices((k, 3), sparse=True)
"""
PLACING = """
    np.put(m, at, v[:3]); w.put([7, -9], 1, "wrap"); np.putmask(p, p > 0, v[:4]); np.place(t, t > 0, v[:4])
    np.put_along_axis(m, np.argmax(m, 1, keepdims=True), 9, 1); np.fill_diagonal(p.T, v, True)
    np.choose(m > 0, (v, p)), np.choose(at, m[:, :1], mode="wrap"), np.take(m, at * 9, 1, mode="clip")
    np.compress(v > 0, m, 1), m.compress([0, 1]), np.extract(p > 0, m), np.ravel_multi_index((at, k), (3, 4), "clip")
    np.multiply.at(v, at, w[:4]); np.negative.at(m, (1, at)); np.maximum.at(p, p > 0, 1); np.add.at(t, (..., at), 1)
    ~np.add.reduceat(v, [0, 4, 1]), np.maximum.reduceat(m, [0, k], 1), np.subtract.reduceat(t, [0], -1)
"""
SETS = """
    np.union1d(m, at), np.intersect1d(m, v), np.setdiff1d(m, v), np.setxor1d(v, w)
    np.union1d(k, f := v.astype(np.float32)), np.concatenate((f, x), None), np.append(f, x)
    np.intersect1d(m, p, return_indices=True), np.unique_counts(m), np.unique_inverse(m).inverse_indices
    np.packbits(m > 0, 1), np.unpackbits(at.astype(np.uint8), count=-k, bitorder="little")
"""
SIGNALS = """
    ~np.hanning(k + 3), np.hamming(one), np.bartlett(k * 3), np.blackman(k + 2), np.kaiser(k + 5, x), np.i0(m * 20)
    ~np.unwrap(m * 3), np.unwrap(m, axis=0, period=k), np.ediff1d(m, w, v[0]), np.fix(m * x)
    ~np.gradient(m, np.arange(len(v)) ** 2, axis=1, edge_order=2), np.average(m, 0, None, True), np.geomspace(x, 9, 4)
    ~np.polyadd(v, at), np.polysub(at, v), np.polymul(v, at), np.polydiv(v, at), np.polyder(v, k), np.polyint(v, 2, x)
    np.vander(v, 3), np.triu_indices_from(m, 1), np.array_equiv(m, v), np.vecdot(t, v), np.real_if_close(v + 0j)
    ~np.histogram2d(v, w, (k, 3)), np.histogramdd(m[:2].T, k, ((-1, 1), (0, 2)), True), np.histogram_bin_edges(m, 3)
"""
APPLYING = """
    np.apply_along_axis(np.sum, 0, m), np.apply_along_axis(lambda r, n: np.outer(r[:n], r), 1, t, k)
    np.vectorize(lambda a, b: a if a > b else 0)(m, v), np.vectorize(lambda a: (a, a > k), "d?")(v)
    np.piecewise(m, [m < 0, m > 1], [lambda a: a * a, 1, np.abs]), np.apply_over_axes(np.sum, t, (0, 2))
    np.fromiter(v, np.complex128), np.fromiter(range(40), np.int8, k)
    np.zeros(k, np.common_type(at, v.astype(np.complex64))), np.isdtype(v.dtype, "real floating")
"""
POLYNOMIALS = """
    ~np.polyfit(np.arange(len(v)), m.T, k), np.polyfit(at, v[:4], 1, w=at + 2, cov=True), np.roots(at[::-1] * (at < 2))
    ~P = np.polynomial.polynomial.polymul(v, at); np.polynomial.polynomial.polydiv(P, at), P
    ~np.polynomial.polynomial.polyval(m, v), np.polynomial.polynomial.polyint(m), np.polynomial.polyutils.trimseq(v * 0)
"""
MISTAKES = """
    np.lib.stride_tricks.sliding_window_view(v, k * 9) | np.partition(v, k * 9) | np.partition(m, 0, k)
    np.lexsort((v, at)) | np.delete(v, k * 9) | np.delete(v, at > 0) | np.insert(v, at * 9, 1) | np.resize(v, -k)
    np.split(v, k + 2) | np.array_split(v, -k) | np.rot90(m, 1, (0, -k)) | np.rollaxis(m, 0, k + 1)
    np.put(v, at * 5 - 5, w) | np.put(m[:, ::2], at * 5 - 5, w) | np.place(v, w > 0, v[:0]) | np.putmask(m, v > 0, 1)
    np.choose(at, (v[:4], 1)) | np.ravel_multi_index((at, at), (3, 3)) | np.add.at(v, at * 9, 1)
    np.add.reduceat(v, at) | np.power.reduce(at) | np.vectorize(abs)(v[:0]) | np.histogram2d(v, at)
"""
#: Each with the fact, or the name, that says whether this NumPy has it.
NEWER_OR_OLDER = [
    (versions.insert_takes_masks(), "np.insert(v, v > 0, 9)"),
    (versions.trim_zeros_takes_any_rank(), "np.trim_zeros(np.pad(m, 1)), np.trim_zeros(np.pad(m, 1), 'b', -1)"),
    (
        versions.trim_zeros_takes_any_rank(),
        "np.trim_zeros(m[:0], 'f'), np.trim_zeros(t * 0, 'b', 0)",
    ),
    ("unstack" in vars(np), "np.unstack(np.stack((v, w))), np.cumulative_sum(m, axis=1, include_initial=True)"),
    ("matvec" in vars(np), "~np.matvec(t, v), np.vecmat(v, m.T)"),
    ("in1d" in vars(np), "np.in1d(m, v), np.trapz(v)"),
]
TABLES = {
    "strides": rows(STRIDES),
    "order": rows(ORDER),
    "editing": rows(EDITING),
    "placing": rows(PLACING),
    "sets": rows(SETS),
    "signals": rows(SIGNALS),
    "applying": rows(APPLYING),
    "polynomials": rows(POLYNOMIALS),
    "releases": [row for present, row in NEWER_OR_OLDER if present],
}
PLAIN = operands("float64")


def check(table, *calls, raising=False):
    """All the rows from one link. One that starts with `~` may differ in the last places."""
    programs = [snippet_program(row.lstrip("~"), *calls) for row in table]
    functions = [program.function() for program in programs]
    signatures = [tuple(map(type_of, program.arguments(calls[0]))) for program in programs]
    kernels = compile_many(zip(functions, signatures, strict=True))
    for row, program, function, kernel in zip(table, programs, functions, kernels, strict=True):
        assert (outcome(function, program.arguments(calls[0]))[1] is not None) is raising, row
        arguments, tolerance = [partial(program.arguments, call) for call in calls], 1e-11 * (row[0] == "~")
        try:
            agree(kernel, function, *arguments, rtol=tolerance, atol=tolerance, orders=True)
        except AssertionError as failure:
            failure.add_note(row)
            raise


@pytest.mark.parametrize("name", TABLES)
def test_contiguous_operands(name):
    check(TABLES[name], PLAIN, operands("float64", 4, 4))


def test_mistakes_raise_as_in_numpy():
    check([row.strip() for line in rows(MISTAKES) for row in line.split(" | ")], PLAIN, raising=True)


def views(m, v):
    windows = np.lib.stride_tricks.sliding_window_view(v, 2)
    return np.split(m, 3)[1], np.rot90(m), np.rollaxis(m, 1), np.trim_zeros(v), windows, np.broadcast_arrays(m, v)[1]


def copies(m, v):
    return np.delete(v, slice(0)), np.insert(v, slice(0), 1), np.resize(m, m.shape), m.flat[:], np.r_[v], np.block([m])


def test_views_and_copies():
    arguments = np.ones((3, 4)), np.ones(4)
    for function, shared in (views, True), (copies, False):
        for result in same(function, None, arguments)(*arguments):
            assert any(np.shares_memory(result, given) for given in arguments) is shared


def partitions(a, kth):
    return np.partition(a, kth), np.argpartition(a, kth)


def test_the_sides_of_a_partition_are_in_numpys_order():
    a = np.random.default_rng(0).integers(0, 50, (3, 700)).astype(np.int32)
    same(partitions, None, (a, 100), (a, -1), (a[:0], 900))
    check_stages(partitions, lambda: (a[:, :9].copy(), 4))


def nearest(a):
    found = np.empty(len(a))
    for k in prange(len(a)):
        found[k] = np.partition(a[k], 2)[2]
    return found


prange = range


def test_a_partition_in_a_parallel_kernel():
    a = np.random.default_rng(0).random((200, 50))
    assert_same(compiled(nearest, "(float64[:, ::1],)", replace(GROUPS["numpy"], parallel=True))(a), nearest(a))


def counted(v, k):
    return np.partition(v, k), np.delete(v, k), np.split(v, k), np.resize(v, k)


def test_a_numpy_integer_may_stand_for_a_count():
    same(counted, "(float64[::1], int)", (np.arange(6.0), np.int32(2)))


def strided(v, step):
    return np.lib.stride_tricks.as_strided(v, (2,), (step,))


def test_a_stride_must_count_whole_items():
    with pytest.raises(ValueError, match="multiple of the item's size"):
        same(strided, None, (np.arange(4.0), 16))(np.arange(4.0), 4)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("np.lib.stride_tricks.sliding_window_view(v, 2)[0] = 1", "read-only"),
        ("np.lib.stride_tricks.sliding_window_view(v, 2, writeable=True)", "writeable"),
        ("np.broadcast_arrays(v, 1)[1][0] = 1", "read-only"),
        ("np.piecewise(v[None], v[None] > 0, [1])", "another number of axes"),
        ("np.unwrap(v.astype(np.uint8), period=5)", "for unsigned integers"),
        ("np.kaiser(3, v[0] * 1j)", "anything but a real number"),
        ("for a in np.nditer(v): a[...] = 1", "read-only"),
        ("for a in np.nditer(v, ['multi_index']): pass", "does not support the flag 'multi_index'"),
        ("np.power.reduce(v)", "reducing floats with `np.power`"),
        ("np.r_['0,2', v]", "a string of options"),
        ("np.polynomial.polynomial.polyfit(v, v, 1)", "is not supported"),
    ],
)
def test_refusals(row, message):
    assert message in refusal(snippet_program(row, PLAIN).function(), "(float64[:],)")

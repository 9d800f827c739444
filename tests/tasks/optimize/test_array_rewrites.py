"""Masks without gathering, folds side by side, recomputed slices and short axes give NumPy's answers."""

from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np
import pytest

from kernelyard.tasks.ir.text import show
from kernelyard.tasks.model.groups import GROUPS
from support.compare import agree, compile_many, compiled, program, same
from support.stages import check_stages

V, M, ANY, FLAGS = "float64[:]", "float64[:, ::1]", "float64[:, :]", "boolean[:]"


def numbers(*shape, wild=False):
    """Small multiples of a quarter, whose sums are exact in any order."""
    rng = np.random.default_rng(sum(shape))
    made = rng.integers(-20, 20, shape) / 4 + 0.0
    if wild and made.size:
        made.flat[rng.integers(0, made.size, 3)] = np.nan, np.inf, -np.inf
    return made


def vector_pairs():
    for n in (0, 1, 5, 37, 1100):
        yield lambda n=n: (numbers(n), numbers(n + 1)[1:])
    yield lambda: (numbers(70, wild=True), numbers(140, wild=True)[::-2])
    yield lambda: (numbers(9), numbers(8))
    yield lambda: (a := numbers(41), a)
    yield lambda: (a := numbers(41), a[::-1])
    yield lambda: ((a := numbers(42))[1:], a[:-1])
    yield lambda: (np.broadcast_to(numbers(9), 9), numbers(9))


def matrices():
    for shape in ((0, 3), (3, 0), (1, 1), (2, 2), (3, 11), (7, 3), (13, 4), (6, 5), (5, 12), (9, 37)):
        yield lambda shape=shape: (numbers(*shape),)
    yield lambda: (numbers(11, 3, wild=True),)


def text_of(function, signature):
    return show(program(function, signature))


def add_where(a, b):
    a[b > 0] += 1.5


def copy_where(a, b):
    a[b > 0] = b[b > 0] * a[b > 0]


def swap_where(a, b):
    m = a < b
    kept = a[m]
    a[:] = 2 * a
    b[m] = kept


def mean_where(a, b):
    return a[b > 1].mean()


def range_where(a, b):
    chosen = a[b > 4]
    return chosen.max() - chosen.min()


def mask_changes(a, b):
    m = b > 0
    chosen = a[m]
    m[:] = m[::-1].copy()
    a[m] = chosen


def source_changes(a, b):
    chosen = a[b > 0]
    a *= -1
    a[b > 0] = chosen


def selection_escapes(a, b):
    m = b > 0
    chosen = a[m] + 1
    a[m] = chosen
    return chosen, chosen.sum()


def uses_positions(a, b):
    chosen = a[b > 0]
    a[b > 0] = chosen[::-1] + np.arange(len(chosen))


def reinterprets(a, b):
    return a[b > 0].view(np.int64).max()


IN_PLACE = [add_where, copy_where, swap_where, mean_where, range_where]
GATHERED = [mask_changes, source_changes, selection_escapes, uses_positions, reinterprets]


def test_masked_updates_and_reductions():
    functions = IN_PLACE + GATHERED
    for kernel, function in zip(compile_many([(f, f"({V}, {V})") for f in functions]), functions, strict=True):
        agree(kernel, function, *vector_pairs())


@pytest.mark.parametrize("function", IN_PLACE)
def test_nothing_is_gathered(function):
    text = text_of(function, f"({V}, {V})")
    assert "routines.compress" not in text and "routines.offsets" not in text


def given_mask(a, b, m):
    a[m] -= b[m] / len(b[m])
    return (a[m] > 0).sum()


def test_a_mask_in_memory_of_any_density():
    def arguments(share, shape=(9, 40)):
        return numbers(*shape), numbers(*shape[::-1]).T, np.random.default_rng(0).random(shape) < share

    calls = [lambda share=share: arguments(share) for share in (0, 0.01, 0.5, 1)]
    same(given_mask, f"({M}, {ANY}, boolean[:, :])", *calls, lambda: arguments(1, (0, 3)))
    check_stages(given_mask, *calls[1:3], typed_only=True)


def guarded(a, n):
    m = a > 1
    a[m] = np.sqrt(a[m] - 1) / (a[m] - 1) + (a[m] * 1e300 < 5) + 1 / n[m] + a[m].astype(np.int32)
    return a[np.isfinite(a)].max() + a[np.isfinite(a)].sum()


def test_items_that_are_left_out_cause_no_floating_point_error():
    a, n = np.resize([1.0, 2.0, -1e200, 0.0, -np.inf, 5.0], 50), np.resize([0, 1, 0, 0, 0, 2], 50)
    kernel = same(guarded, None, (a, n), rtol=1e-15)
    assert "routines.compress" not in text_of(guarded, "(float64[::1], int64[::1])")
    with np.errstate(all="raise"):
        kernel(a.copy(), n)
        with pytest.raises(FloatingPointError):
            kernel(a, n * 0)


def moments(a, b):
    return a.min(), 2 * a.sum(), (a * a).sum(), a.max()


def sums_around_a_write(a, b):
    before = a.sum()
    b[:] = 1
    return before, a.sum(), (a - before).sum()


def differences(a, b):
    flux = a * b
    return np.diff(flux[1:] - flux[:-1])


def flux_in_place(a, b):
    flux = b * 2
    a[1:] += flux[1:] - flux[:-1]
    a[:-1] -= flux[1:]


def test_neighbouring_passes_and_slices_of_expressions():
    functions = [moments, sums_around_a_write, differences, flux_in_place]
    for kernel, function in zip(compile_many([(f, f"({V}, {V})") for f in functions]), functions, strict=True):
        agree(kernel, function, *vector_pairs(), lambda: (numbers(9), numbers(1)))
    assert text_of(moments, f"({V}, {V})").count("array.sweep") == 1
    assert text_of(differences, f"({V}, {V})").count("heap.allocate") == 1


def edges(a):
    t = a[:, :1] * a
    return t[2:, 1:-1] - t[:-2, 2:]


def across_rows(a):
    t = a + 1
    return t.ravel()[1 : 1 + (len(a) - 1) * a.shape[1]].reshape(len(a) - 1, a.shape[1]) * 2


def along_each_axis(a):
    return (a * a).sum(axis=1), a.sum(axis=0), a.max(axis=1), a.min(axis=0, initial=1)


def eliminate(a):
    for k in range(min(a.shape)):
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k : k + 1] * a[k, k + 1 :]
        a[k:, k:] += a[k:, k : k + 1] - a[k, k:]
        a[:, : k + 1] -= a[:, a.shape[1] - k - 1 :]


def test_slices_short_axes_and_blocks_of_a_matrix():
    functions = [edges, across_rows, along_each_axis, eliminate]
    for kernel, function in zip(compile_many([(f, f"({M},)") for f in functions]), functions, strict=True):
        agree(kernel, function, *matrices(), orders=True)
    assert text_of(edges, f"({M},)").count("heap.allocate") == 1
    check_stages(along_each_axis, lambda: (numbers(7, 3),), typed_only=True)


@pytest.mark.slow
def test_short_axes_of_any_strides():
    views = [lambda: (numbers(3, 14).T,), lambda: (numbers(9, 6)[::-1, ::2],), lambda: (numbers(14, 3).T,)]
    same(along_each_axis, f"({ANY},)", *matrices(), *views)


def squared(a, exponent):
    a **= exponent
    return (a - 1) ** exponent


def test_an_exponent_given_at_run_time():
    same(squared, f"({V}, float)", *[(numbers(21, wild=True), exponent) for exponent in (2.0, 3.0, 0.5)], rtol=1e-14)


def greatest_number(a):
    best, place, missing = np.float64(0), -1, True
    for k, x in enumerate(a):
        if x > best or (missing and not np.isnan(x)):
            best, place, missing = x, k, False
    return best, place, missing


def test_a_running_maximum_with_a_flag_for_its_first_item():
    given = numbers(40), numbers(40, wild=True), -1 - abs(numbers(9)), np.array([np.nan, -3, np.nan]), numbers(0)
    same(greatest_number, f"({V},)", *[(a,) for a in given])
    assert "flow.if['rarely']" in text_of(greatest_number, f"({V},)")


@pytest.mark.slow
@pytest.mark.parametrize("group", [GROUPS["fast"], replace(GROUPS["numpy"], parallel=True)], ids=["fast", "parallel"])
def test_in_other_groups(group):
    on_vectors, on_matrices = [copy_where, mean_where, range_where, moments, flux_in_place], [edges, along_each_axis]
    jobs = [*((f, f"({V}, {V})") for f in on_vectors), *((f, f"({M},)") for f in on_matrices)]
    for kernel, (function, _) in zip(compile_many(jobs, group), jobs, strict=True):
        if function in on_vectors:
            agree(kernel, function, *vector_pairs(), lambda: (numbers(300_001), numbers(300_002)[1:]), rtol=1e-12)
        else:
            agree(kernel, function, *matrices(), lambda: (numbers(100_003, 3),), rtol=1e-12)


def scaled(a, b):
    a += b
    return a * 2 + b


def test_axes_in_any_order():
    def arguments(axes):
        return numbers(9, 3, 8).transpose(axes), numbers(9, 3, 8).transpose(axes)[::-1, :1]

    kernel = compiled(scaled, "(float64[:, :, :], float64[:, :, :])")
    agree(kernel, scaled, *[partial(arguments, axes) for axes in permutations(range(3))], orders=True)

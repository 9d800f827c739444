"""Nests that run in blocks give CPython's bits, and those that must not are left alone."""

import dataclasses
import math
import platform
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest

from kernelyard.tasks.codegen import llvm
from kernelyard.tasks.codegen.nests import dependence, widen
from kernelyard.tasks.codegen.program import llvm_text
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.targets import TARGETS, fallbacks, host_target
from kernelyard.tasks.tools.views.nests import nests as notes
from support import compare
from support.compare import agree, compile_many, program
from support.generated.nest_checks import failures
from support.generated.nests import nest_program

V, M = "float64[::1]", "float64[:, ::1]"
V3 = TARGETS["x86-64-v3"]
#: Fewer than a block, whole blocks, and blocks with a remainder.
COUNTS = 0, 3, 32, 45


def numbers(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def said(function, signature, group="numpy"):
    return "; ".join(note.text for note in notes(program(function, signature, group), V3))


def product(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def _distance(u, v):
    total = 0.0
    for k in range(len(u)):
        total += (u[k] - v[k]) * (u[k] - v[k])
    return math.sqrt(total)


def distances(xs, ys):
    out = np.empty((len(xs), len(ys)))
    for i in range(len(xs)):
        for j in range(len(ys)):
            out[i, j] = _distance(xs[i], ys[j])
    return out


def _escape(c, limit):
    z = 0.0
    for step in range(limit):
        z = z * z + c
        if abs(z) > 2:
            return step
    return -1


def escapes(cs, limit):
    out = np.zeros(len(cs), np.int32)
    for i in range(len(cs)):
        out[i] = _escape(cs[i], limit)
    return out


def roots(x):
    for i in range(len(x)):
        r = abs(x[i]) + 1.0
        while abs(r * r - abs(x[i])) > 1e-9:
            r = 0.5 * (r + abs(x[i]) / r)
        if r > 0.5:
            x[i] = r


def smoothed(x, out):
    for s in range(x.shape[0]):
        for t in range(1, x.shape[1]):
            out[s, t] = 0.25 * x[s, t] + 0.75 * out[s, t - 1]


def taps(x, h):
    y = np.zeros(len(x))
    for i in range(len(x)):
        for j in range(min(i + 1, len(h))):
            y[i] += h[j] * x[i - j]
    return y


def edges(x, w):
    y = np.zeros(len(x))
    for i in range(len(x)):
        for k in range(len(w)):
            y[i] += w[k] * x[min(i + k, len(x) - 1)] - x[i - k] + x[(i + k) % len(x)]
    return y


def triangle(x):
    y = np.zeros(len(x))
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            y[i] += x[j] / (1 + x[i] * x[i])
    return y


def tallied(a, counts):
    total = 0.0
    for j in range(a.shape[1]):
        s = 0.0
        for i in range(a.shape[0]):
            s += a[i, j] * a[i, j]
        total += s
        counts[int(s)] += 1
    return total


def reciprocals(a, out):
    for j in range(a.shape[1]):
        s = 0.0
        for i in range(a.shape[0]):
            s += 1.0 / float(a[i, j])
        out[j] = s


def darkest(image, r):
    out = image.copy()
    for x in range(r, len(image) - r):
        for u in range(x - r, x + r + 1):
            if image[u] < out[x]:
                out[x] = image[u]
    return out


def _shared(n):
    a = numbers(n, n)
    return a, a, a


def _with_zero(n):
    a = numbers(4, n)
    a[2:, n // 2 :] = 0
    return a, np.zeros(n)


#: Each has its signature, what `inspect` says of it, and its arguments for a count.
CASES = {
    product: (
        f"({M}, {M}, {M})",
        "elements kept in registers",
        lambda n: (numbers(3, 5), numbers(5, n), numbers(3, n)),
        lambda n: (numbers(3, 5), numbers(5, n), numbers(3, n // 2)),
        lambda n: (numbers(3, 0), numbers(0, n), numbers(0, 0)),
        lambda n: _shared(n // 2),
    ),
    distances: (
        "(float64[:, :], float64[:, :])",
        "side by side",
        lambda n: (numbers(n, 3), numbers(n, 3, seed=1)),
        lambda n: (numbers(3, n).T, numbers(2, 3)[::-1]),
        lambda n: (numbers(n, 3), numbers(n, 2)),
        lambda n: (numbers(n, 600), numbers(2, 600)),
    ),
    escapes: (f"({V}, int)", "masks", lambda n: (numbers(n), 20), lambda n: (numbers(n), 0)),
    roots: (f"({V},)", "masks", lambda n: (numbers(n),)),
    smoothed: (
        f"({M}, {M})",
        "side by side",
        lambda n: (numbers(n, 6), numbers(n, 6, seed=1)),
        lambda n: (numbers(n, 6), numbers(n // 2, 6)),
        lambda n: (lambda a: (a[:-1], a[1:]))(numbers(n + 1, 6)),
    ),
    taps: (f"({V}, {V})", "side by side", lambda n: (numbers(n), numbers(5)), lambda n: (numbers(n), numbers(60))),
    edges: (f"({V}, {V})", "side by side", lambda n: (numbers(2 * n), numbers(4))),
    triangle: (f"({V},)", "masks", lambda n: (numbers(n),)),
    tallied: (
        f"({M}, int64[::1])",
        "a part that stays in order",
        lambda n: (numbers(3, n), np.zeros(50, np.int64)),
        lambda n: (numbers(3, n), np.zeros(7, np.int64)),
    ),
    reciprocals: (f"({M}, {V})", "side by side", lambda n: (numbers(4, n), np.zeros(n)), _with_zero),
    darkest: ("(uint8[::1], int)", "32 iterations", lambda n: ((numbers(2 * n) * 99).astype(np.int64).astype("u1"), 2)),
}


@pytest.mark.parametrize("target", dict.fromkeys([host_target(), fallbacks(host_target())[-1]]), ids=lambda t: t.name)
def test_answers_and_writes_before_an_exception(target, monkeypatch):
    monkeypatch.setattr(compare, "host_target", lambda: target)
    kernels = compile_many([(function, case[0]) for function, case in CASES.items()])
    for kernel, (function, (_, _, *makers)) in zip(kernels, CASES.items(), strict=True):
        agree(kernel, function, *(lambda make=make, n=n: make(n) for make in makers for n in COUNTS))


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_inspect_says_what_was_done(function):
    signature, expected, *_ = CASES[function]
    assert expected in said(function, signature)


def test_rows_that_are_read_again_go_to_a_tile():
    assert "rows copied to a tile" in said(distances, f"({M}, {M})")


def test_inspect_says_why_nothing_was_done():
    def table(a):
        for i in range(1, len(a)):
            for j in range(1, len(a)):
                a[i, j] += min(a[i - 1, j], a[i, j - 1])

    def search(a):
        for i in range(len(a)):
            for j in range(len(a)):
                if a[i, j] < 0:
                    return i
        return -1

    assert "does not run in blocks: its iterations share elements that they write" in said(table, f"({M},)")
    assert "does not run in blocks: it may stop early" in said(search, f"({M},)")


def test_an_elements_value_does_not_depend_on_its_place():
    def sums(x, out):
        for i in range(len(x)):
            for k in range(5):
                out[i] += math.sin(x[i] * k) + math.exp(x[i])

    assert "vector math" in said(sums, f"({V}, {V})")
    (kernel,) = compile_many([(sums, f"({V}, {V})")])
    x, together, apart, expected = numbers(200), np.zeros(200), np.zeros(200), np.zeros(200)
    kernel(x, together)
    for i in range(len(x)):
        kernel(x[i : i + 1], apart[i : i + 1])
    sums(x, expected)
    assert together.tobytes() == apart.tobytes()
    np.testing.assert_allclose(together, expected, rtol=1e-12, atol=1e-14)


def test_lanes_that_an_if_leaves_out_set_no_floating_point_error():
    def pulls(x, out):
        for i in range(len(x)):
            for j in range(len(x)):
                if i != j:
                    out[i] += 1 / abs(x[i] - x[j])
                if x[i] > x[j]:
                    out[i] += np.sqrt(x[i] - x[j]) + np.log(x[i] - x[j])

    assert "masks" in said(pulls, f"({V}, {V})")
    (kernel,) = compile_many([(pulls, f"({V}, {V})")])
    with np.errstate(all="raise"):
        kernel(numbers(45), np.zeros(45))
        with pytest.raises(FloatingPointError):
            kernel(np.ones(45), np.zeros(45))


def test_a_later_iteration_that_never_ends_does_not_hide_an_exception():
    def halvings(x, out):
        for i in range(len(x)):
            v, n = x[i], 0.0
            while v > 1.0:
                v, n = v / 2, n + 1
            out[i] = math.sqrt(n - 1)

    assert "side by side" in said(halvings, f"({V}, {V})")
    compare.same(halvings, None, (np.array([8.0, 0.5, *[math.inf] * 30]), np.zeros(32)))


@pytest.mark.usefixtures("every_legal_loop")
def test_nor_does_one_that_has_stored_or_has_a_vast_range(monkeypatch):
    monkeypatch.setattr(widen, "_MAX_TRIPS", 1000)

    def stored(x):
        out, kept = np.zeros(len(x)), np.zeros((len(x), 2))
        for i in range(len(x)):
            v, n = x[i], 0.0
            while v > 1.0:
                v, n = v / 2, n + 1
                kept[i, int(v > 4)] = n
            out[i] = math.sqrt(n - 1)
        return out, kept

    def counted(counts):
        out = np.zeros(len(counts))
        for i in range(len(counts)):
            v = 0.0
            for _ in range(counts[i]):
                v = v / 2 + 1
            out[i] = math.sqrt(v - 1)
        return out

    for function, x in (stored, np.array([8.0, 0.5, *[math.inf] * 30])), (counted, np.array([8, 0, *[2**62] * 30])):
        assert "side by side" in said(function, (compare.type_of(x),))
        compare.same(function, None, (x,))


@pytest.mark.skipif(sys.platform != "linux" or platform.machine() != "x86_64", reason="others have no stack so small")
def test_a_tile_fits_on_the_smallest_stack():
    kernel, points = compare.compiled(distances, f"({M}, {M})"), numbers(40, 3)
    previous = threading.stack_size(32 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            found = pool.submit(kernel, points, points).result()
    finally:
        threading.stack_size(previous)
    compare.assert_same(found, distances(points, points))


@pytest.mark.usefixtures("every_legal_loop")
def test_rows_that_few_lanes_want_are_left_to_the_scalar_loop():
    def chosen(wanted, a, out):
        for i in range(len(a)):
            if wanted[i]:
                total = 0.0
                for j in range(a.shape[1]):
                    total += a[i, j] * a[i, j]
                out[i] += total

    signature = f"(bool[::1], {M}, {V})"
    assert "llvm.vector.reduce.add" in llvm_text(program(chosen, signature), V3, "entry")
    calls = [(numbers(150) > limit, numbers(150, 5), numbers(150, seed=1)) for limit in (-9, -1, 0, 1.5, 9)]
    compare.same(chosen, signature, *calls)


def test_a_loop_with_too_many_pairs_to_test_is_not_planned(monkeypatch):
    def ends(a, out):
        for i in range(len(a)):
            for j in range(a.shape[1]):
                out[0, j] += a[i, j]
                out[1, j] -= a[i, j]

    assert "too many places" not in said(ends, f"({M}, {M})")
    monkeypatch.setattr(dependence, "_MAX_PAIRS", 3)
    assert "it writes to too many places in one array" in said(ends, f"({M}, {M})")


def _stored_then_raises(x, out, level):
    for i in range(x.shape[1]):
        total = 0.0
        for k in range(len(x)):
            total += x[k, i]
        out[i] = total
        level = math.sqrt(level + total)
    return level


def _updated_then_raises(x, out, level):
    for i in range(x.shape[1]):
        for k in range(len(x)):
            out[i] += x[k, i]
        level += out[i]
        if level < 0:
            raise ValueError("too low")
    return level


@pytest.mark.usefixtures("every_legal_loop")
@pytest.mark.parametrize("function", [_stored_then_raises, _updated_then_raises])
def test_an_element_is_stored_before_a_check_of_a_running_value_raises(function):
    x = np.ones((3, 64))
    x[0, 21] = -1000
    compare.same(function, None, (x, np.zeros(64), 1.0))


def _guarded_by_raise(a, indices, m):
    out = np.zeros(len(indices))
    for i in range(len(indices)):
        j, total = int(indices[i]), 0.0
        for k in range(m):
            if j > k:
                raise ValueError("too far")
            total += a[j] * k
        out[i] = total
    return out


def _guarded_by_range(a, indices, m):
    out = np.zeros(len(indices))
    for i in range(len(indices)):
        j, total = int(indices[i]), 0.0
        for stop in range(1, m):
            for k in range(j, stop):
                total += a[j] * k
        out[i] = total
    return out


def _guarded_in_a_loop(a, indices, m):
    out = np.zeros(len(indices))
    for i in range(len(indices)):
        j, total = int(indices[i]), 0.0
        for k in range(m):
            for limit in range(k, m):
                if j > limit:
                    raise ValueError("too far")
            total += a[j]
        out[i] = total
    return out


@pytest.mark.usefixtures("every_legal_loop")
@pytest.mark.parametrize(
    ("function", "group"), [(_guarded_by_raise, "numpy"), (_guarded_by_range, "numpy"), (_guarded_in_a_loop, "fast")]
)
def test_a_read_stays_behind_what_keeps_its_index_in_range(function, group):
    signature, near, far = f"({V}, uint32[::1], int)", np.zeros(40, np.uint32), np.zeros(40, np.uint32)
    far[5] = 2**32 - 1
    assert "side by side" in said(function, signature, group)
    compare.same(function, signature, (np.ones(9), near, 9), (np.ones(9), far, 9), group=group)


def _unpacked_inside(x, ends, start):
    out = np.zeros(len(ends))
    for i in range(len(out)):
        for k in range(len(ends)):
            a, b = x[np.int64(start) + i : np.int64(start) + i + ends[k]]
            out[i] += (b - a) * k
    return out


def _unpacked_outside(x, ends, start):
    out = np.zeros(len(ends))
    for i in range(len(out)):
        a, b = x[start : start + ends[i]]
        for k in range(len(ends)):
            out[i] += np.sqrt(k * a + b)
    return out


def _indexed_up_to_a_running_end(x, ends, start):
    out, stop = np.zeros(len(ends)), 2
    for i in range(len(out)):
        first = x[start + i : stop][0]
        for k in range(len(ends)):
            out[i] += np.sqrt(k * first + i)
        stop += ends[i]
    return out


@pytest.mark.usefixtures("every_legal_loop")
@pytest.mark.parametrize("function", [_unpacked_inside, _unpacked_outside, _indexed_up_to_a_running_end])
def test_a_read_stays_behind_the_check_of_its_slices_length(function):
    signature = "(int64[::1], int64[::1], uint32)"
    assert "side by side" in said(function, signature)
    compare.same(function, signature, *((np.arange(200), np.full(64, 2), np.uint32(start)) for start in (0, 2**31)))


def _guarded_sums(a, flags, out):
    for i in range(len(a)):
        total = 0.0
        for k in range(a.shape[1]):
            total += a[i, k]
        if flags[i] > 0:
            out[2 * i] += total


@pytest.mark.usefixtures("every_legal_loop")
def test_an_overlapping_block_stores_nothing_if_only_old_lanes_are_active():
    signature = f"({M}, {V}, {V})"
    assert "side by side" in said(_guarded_sums, signature)
    compare.same(_guarded_sums, signature, *((numbers(35, 9), flags, numbers(70)) for flags in np.eye(35)))


def _cancelling_in_a_value(a, at, out):
    for i in range(len(a)):
        total = 0
        for k in range(a.shape[1]):
            total += a[i, k]
        out[i] = total - (total + i)


def _cancelling_in_an_index(a, at, out):
    for i in range(len(a)):
        total = 0
        for k in range(a.shape[1]):
            total += a[at[i] + i - at[i], k]
        out[i] = total


def _cancelling_in_a_test(a, at, out):
    for i in range(len(a)):
        total, x = 0, at[i]
        for k in range(a.shape[1]):
            if (x + k) - (x + 2) > 3:
                total += a[i, k]
        out[i] = total


def _cancelling_squares(a, at, out):
    for i in range(len(a)):
        total, x = 0, np.int64(i)
        for k in range(a.shape[1]):
            total += a[i, k] * ((x + 1) * (x + 1) - x * x)
        out[i] = total


@pytest.mark.usefixtures("every_legal_loop")
@pytest.mark.parametrize(
    "function", [_cancelling_in_a_value, _cancelling_in_an_index, _cancelling_in_a_test, _cancelling_squares]
)
def test_terms_that_differ_by_lane_may_cancel(function):
    signature = "(int64[:, ::1], int64[::1], int64[::1])"
    assert "side by side" in said(function, signature)
    tables = [(numbers(n, 9) * 99).astype(np.int64) for n in COUNTS]
    compare.same(function, signature, *((a, a[:, 0].copy(), np.zeros(len(a), np.int64)) for a in tables))


def _reads_tails(x, wanted, y):
    for i in range(len(wanted)):
        if wanted[i]:
            rest = x[i:]
            y[i] = rest[-1] - rest[2]


def _writes_tails(x, wanted, y):
    for i in range(len(wanted)):
        if wanted[i]:
            rest = x[i:]
            # With the length in an address, the block takes it to move by a stride.
            rest[2] = np.sqrt(y[len(rest) + 40] * y[i])


@pytest.mark.usefixtures("every_legal_loop")
@pytest.mark.parametrize("function", [_reads_tails, _writes_tails])
def test_an_index_is_checked_where_a_slice_runs_out_in_inactive_lanes(function):
    def call(length, wanted):
        return lambda: (numbers(99)[:length], np.arange(64) < wanted, abs(numbers(128)))

    signature = f"({V}, bool[::1], {V})"
    assert "side by side" in said(function, signature)
    compare.same(function, signature, *(call(n, n - spare) for n in (5, 20, 45, 64, 70) for spare in (0, 1, 2)))


def test_a_range_is_shared_among_threads_only_where_nothing_can_tell():
    def total(a):
        s = 0.0
        for i in range(len(a)):
            for j in range(a.shape[1]):
                s += a[i, j]
        return s

    threaded = dataclasses.replace(GROUPS["numpy"], parallel=True)
    assert "threads" in said(product, f"({M}, {M}, {M})", threaded)
    assert "threads" in said(distances, f"({M}, {M})", threaded)
    assert "threads" not in said(product, f"({M}, {M}, {M})")
    assert "threads" not in said(total, f"({M},)", threaded)
    assert "threads" not in said(reciprocals, f"({M}, {V})", threaded)
    kernels = compile_many([(product, f"({M}, {M}, {M})")], threaded)
    a, b, c = numbers(150, 90), numbers(90, 70), np.zeros((150, 70))
    kernels[0](a, b, c)
    assert c.tobytes() == sum(np.outer(a[:, k], b[k]) for k in range(90)).tobytes()


@pytest.mark.parametrize("name", ["x86-64-v4", "aarch64"])
def test_other_targets_compile(name):
    for function in roots, distances, triangle, darkest, tallied:
        text = llvm_text(program(function, CASES[function][0]), TARGETS[name], "entry")
        assert ".blocks." in text and llvm.object_code(text, TARGETS[name])


@pytest.mark.usefixtures("every_legal_loop")
@pytest.mark.parametrize("seeds", [range(5000, 5015), pytest.param(range(5015, 5120), marks=pytest.mark.slow)], ids=str)
def test_generated_nests_in_blocks_that_would_not_pay(seeds):
    some = [nest_program(Random(seed)) for seed in seeds[:8]]
    assert sum("side by side" in said(each.function(), each.signature) for each in some) >= 4
    assert not (reports := failures(seeds)), "\n".join(reports)


@pytest.mark.usefixtures("every_legal_loop")
def test_a_last_block_that_gives_up_leaves_finished_iterations_alone():
    def overwritten(a, n, m, p):
        out = np.zeros((m, n), np.float32)
        for i in range(n):
            for j in range(m):
                out[j, i] = 0
                for _ in range(p):
                    out[j, i] = a[i, j - i] / 3.0
        return out

    def past_the_end(a, n, m, p):
        out = np.zeros((m, n))
        for i in range(n):
            for j in range(m):
                out[j, i] = 0
                for _ in range(p):
                    out[j, i] = a[j, n - 2 - i]
        return out

    for function in overwritten, past_the_end:
        compare.same(function, None, *((numbers(80, 80), n, 5, 1) for n in range(17, 80)))

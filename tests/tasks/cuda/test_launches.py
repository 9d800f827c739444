"""Each kernel is assembled by ptxas, and its grid lowering is run on the CPU against the Python original."""

import math

import numpy as np
import pytest

from support import records
from support.grids import SHAPES, Simulated, same_on_grid

pytestmark = pytest.mark.linux("the ELF library that simulates a GPU")

prange = range

TABLE = np.array([2.5, -1.0, 4.0])


def count_visits(start, stop, step, visits):
    for i in prange(start, stop, step):
        visits[i - min(start, stop)] += 1


def count_from(start, stop, visits):
    for i in prange(start, stop):
        visits[i - start] += 1


def test_each_iteration_runs_once_whatever_the_launch():
    spans = [(0, 0), (5, 2), (0, 1), (-7, 190), (2**63 - 10, 2**63 - 1), (-(2**63), 9 - 2**63), (2**63 - 1, -(2**63))]
    same_on_grid(count_from, *(lambda span=span: (*span, np.zeros(200, np.int32)) for span in spans))
    steps = [(0, 199, 3), (199, 0, -7), (4, 4, 2), (0, 9, -1), (0, 9, 0)]
    same_on_grid(count_visits, *(lambda bounds=bounds: (*bounds, np.zeros(200, np.int32)) for bounds in steps))


def test_a_thread_takes_every_iteration_that_is_a_grid_further_on():
    kernel = Simulated(count_from, "(int, int, int32[::1])")
    for shape in SHAPES:
        threads = math.prod(shape[0]) * math.prod(shape[1])
        for thread in {0, threads // 3, threads - 1}:
            visits = np.zeros(500, np.int32)
            assert kernel((10, 510, visits), shape, only=[thread]) is None
            assert visits.nonzero()[0].tolist() == list(range(thread, 500, threads))


def every_kind(flag, small, nothing, z, nested, strided, fortran, cell, out, scale=2):
    (shift, marks), ratio = nested
    for i in prange(len(out)):
        if flag and marks[i] and nothing is None:
            out[i] = z * strided[i, 1] + fortran[2, i] * ratio + small + shift + cell[()] * scale + TABLE[i % 3]


def test_every_kind_of_parameter():
    def call(flag):
        nested = (np.uint16(60000), np.arange(5) != 2), np.float32(0.75)
        strided, fortran = np.arange(60.0).reshape(10, 6)[::-2, ::2], np.asfortranarray(np.arange(15).reshape(3, 5))
        scalars = flag, np.int8(-3), None, np.complex64(1 - 2j)
        return *scalars, nested, strided, fortran, np.array(1.5), np.zeros(5, complex)

    kernel = same_on_grid(every_kind, lambda: call(True), lambda: call(False))
    assert [slot.argument for slot in kernel.convention.slots if slot.written] == [8]


def weigh(particles, offset, out):
    for i in prange(len(out)):
        out[i] = particles[i]["mass"] * particles[i]["position"][1] + offset["y"]
        particles[i]["id"] = i


@pytest.mark.parametrize(("name", "axis", "step"), [("Aligned", "::1", 1), ("Aligned", ":", -2), ("Packed", "::1", 1)])
def test_records(name, axis, step):
    def call():
        return records.sample(getattr(records, name), 6)[::step], records.sample(records.Pair), np.zeros(3)

    kernel = Simulated(weigh, records.signature(f"({name}[{axis}], Pair, float64[::1])"))
    kernel.assemble()
    weigh(*(expected := call()))
    assert kernel(given := call()) is None
    assert [array.tolist() for array in (given[0]["id"], given[2])] == [
        expected[0]["id"].tolist(),
        expected[2].tolist(),
    ]
    assert [slot.argument for slot in kernel.convention.slots if slot.written] == [0, 2]


def tail(row):
    for k in range(len(row)):
        if row[k] > 3:
            return row[k:]
    return row[:0]


def scale_row(row, factor):
    for j in prange(len(row)):
        row[j] *= factor


def rows(mode, weights, x):
    if mode < 0:
        raise ValueError("no such mode")
    top = 0.0
    for weight in weights:
        top = max(top, weight)
    if mode == 0:
        scale_row(x[0], top)
        return
    for i in prange(len(x) - 2, -1, -2):
        if i == 1:
            x[1, 0] += 100
            continue
        scale_row(tail(x[i]), top + x[i].sum() + (x[i] * weights).max())


def test_a_prologue_branches_callees_views_and_nested_loops():
    same_on_grid(rows, *(lambda m=m: (m, np.array([1.0, 3, 2]), np.arange(21.0).reshape(7, 3)) for m in (-1, 0, 1)))


class OutOfRange(ValueError):
    pass


def checked(value, count, flag):
    if value < 0:
        raise OutOfRange(f"{{{value:.1f}}} at {count} is {flag}")
    if value > 100:
        raise KeyError(count)
    assert value != 7
    return math.log(value)


def gather(where, x, count, out):
    for i in prange(len(out)):
        out[i] = checked(x[where[i]], count, i > 0) + int(where[i]) * 2**61


def test_exceptions_reach_the_host_with_their_values():
    def call(index, value=1.0):
        return np.array([0, index, 0]), np.array([1, value, 1, 1, 1], np.float32), np.uint64(2**63), np.zeros(3)

    kernel = same_on_grid(gather, lambda: call(-4, 2.0), lambda: call(1, -1.0), lambda: call(-6), rtol=1e-15)
    assert kernel(call(-6)) == ("IndexError", "index -6 is out of bounds for axis 0 with size 5")
    assert kernel(call(1, -2.5)) == ("OutOfRange", f"{{-2.5}} at {2**63} is True")
    assert kernel(call(1, 101)) == ("KeyError", str(2**63))
    assert kernel(call(1, 7)) == ("AssertionError", "")
    assert kernel(call(1, 0)) == ("ValueError", "math domain error")
    same_on_grid(gather, lambda: call(4), rtol=1e-15)  # The product is beyond 64 bits.


def copy(x, out):
    for i in prange(len(out)):
        out[i] = x[i]


def test_the_first_thread_to_fail_is_reported_and_nothing_is_written_out_of_bounds():
    kernel, out = Simulated(copy, "(float64[::1], float64[::1])"), np.zeros(8)
    raised = kernel((np.ones(9)[:4], out), ((1,), (8,)), only=[0, 6, 5, 1, 7])
    assert raised == ("IndexError", "index 6 is out of bounds for axis 0 with size 4")
    assert out.tolist() == [1, 1, 0, 0, 0, 0, 0, 0]


def true_divide(x, y, out):
    for i in prange(len(out)):
        out[i] = int(x[i]) / int(y[i])


def test_python_ints_divide_with_one_rounding():
    edges = np.array([1, -1, 3, 2**53 + 1, -(2**63), 2**63 - 1, 10**18 + 7])
    random = np.random.default_rng(0).integers(-(2**63), 2**63, (2, 2000)) >> np.arange(2000) % 12
    x, y = np.hstack([np.reshape(np.meshgrid([0, *edges], edges), (2, -1)), random])
    assert (x / y != [int(a) / int(b) for a, b in zip(x, y, strict=True)]).any()
    same_on_grid(true_divide, lambda: (x, y, np.zeros(len(x))), lambda: (x, 0 * y, np.zeros(len(x))))


def frexp(x, fraction, exponent):
    for i in prange(len(x)):
        fraction[i], exponent[i] = math.frexp(x[i])


def test_frexp_in_a_kernel_of_that_name():
    x = np.array([0.0, -0.0, 5e-324, -12.0, 1e308, math.inf, math.nan])
    same_on_grid(frexp, lambda: (x, np.ones(7), np.ones(7, int)))


def axpy(a, x, y):
    for i in prange(len(y)):
        y[i] += a * x[i] / np.sqrt(y[i])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_ptx_rounds_each_operation_as_numpy_does(dtype):
    ptx = Simulated(axpy, f"({dtype}, {dtype}[::1], {dtype}[::1])").assemble().ptx
    # ptxas may contract a multiplication and an addition only if they name no rounding mode.
    assert all(f"{name}.rn.f{dtype[-2:]}" in ptx for name in ("mul", "add", "div", "sqrt"))
    assert not any(word in ptx for word in ("fma.", ".approx", ".ftz"))


def test_a_name_that_ptx_cannot_spell():
    def größe(out):
        for i in prange(len(out)):
            out[i] = i

    assert same_on_grid(größe, lambda: (np.zeros(4, np.uint8),)).convention.entry == "ky_gr_xf6_xdfe"


def scrambled(x, modulus, out):
    for i in prange(len(out)):
        state = (int(x[i]) * 6364136223846793005 + 1) & 0xFFFFFFFFFFFFFFFF
        out[i] = state * state % modulus + min(x[i], 2.5) + (0.1, 1)[i % 2] * 2 ** (i - 2)


def test_wide_ints_and_unions():
    same_on_grid(scrambled, lambda: (np.arange(-3, 4), 10**12 + 39, np.zeros(7)))

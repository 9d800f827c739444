"""Updates of an element that several iterations may reach."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kernelyard.tasks.cuda.program import llvm_text
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.targets import DEVICES
from support import records
from support.compare import program
from support.grids import TARGET, Simulated, atomics_in, refusal_on_grid, same_on_grid, written

pytestmark = pytest.mark.linux("the ELF library that simulates a GPU")

prange = range


def every_dtype(bins, small, short, word, long, single, double, flags, waves, products):
    for i in prange(len(bins)):
        k = bins[i]
        count(small, k, small.dtype.type(i % 100))
        count(short, k, short.dtype.type(i % 9999))
        count(word, k, word.dtype.type(i))
        count(long, k, long.dtype.type(i))
        count(single, k, single.dtype.type(i % 5))
        count(double, k, double.dtype.type(i % 5))
        flags[k] ^= i % 3 == 0
        waves[k] += complex(1, i % 2)
        products[k] *= 3


def count(out, k, x):
    out[k] += x
    out[-1] -= x


def arrays_of_every_dtype(n):
    dtypes = "int8", "uint16", "int32", "uint64", "float32", "float64", "bool", "complex64", "int16"
    return np.arange(n) ** 2 % 5 - 2, *(np.ones(4, dtype) for dtype in dtypes)


@pytest.mark.filterwarnings("ignore:overflow")
def test_every_dtype_on_threads_that_run_at_once():
    kernel = same_on_grid(every_dtype, lambda: arrays_of_every_dtype(50))
    assert kernel.convention.steps is None
    # The oldest has no instruction that adds a float64, and none has one for a byte.
    assert "atom.add.f64" not in re.sub(r"\.(global|relaxed|gpu)", "", kernel.assemble(DEVICES["cuda-sm_50"]).ptx)

    in_turn, at_once = arrays_of_every_dtype(100_000), arrays_of_every_dtype(100_000)
    assert [kernel(in_turn, ((1,), (1,))) for _ in range(4)] == [None] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(kernel, [at_once] * 4, [((1,), (1,))] * 4)) == [None] * 4
    assert [x.tolist() for x in at_once[1:]] == [x.tolist() for x in in_turn[1:]]


def extremes(bins, x, low, high, top, bits, narrow):
    for i in prange(len(bins)):
        low[bins[i]] = min(low[bins[i]], low.dtype.type(i * 7 % 11))
        high[bins[i]] = max(high[bins[i]], x[i])
        top[bins[i]] = np.maximum(top[bins[i]], x[i])
        bits[bins[i]] |= 1 << (i % 30)
        narrow[bins[i]] += x[i]


def test_other_operations_and_mixed_precision():
    def call():
        x = np.where(np.arange(20) == 4, np.nan, np.arange(20.0) % 7)
        low, high, top = np.full(3, 2**32 - 1, np.uint32), np.zeros(3), np.zeros(3)
        return np.arange(20) % 3, x, low, high, top, np.zeros(3, np.int32), np.zeros(3, np.float32)

    same_on_grid(extremes, call)
    assert atomics_in(extremes, call()) == 5


def gather(bins, x, out):
    for i in prange(len(bins)):
        out[bins[i]] += x[i]


def test_subnormal_float32_are_kept():
    x = np.array([1e-45, 3e-39, -1e-39, 1, 0], np.float32)
    kernel = same_on_grid(gather, lambda: (np.array([0, 0, 0, 1, 1]), x, np.zeros(2, np.float32)))
    ptx = kernel.assemble().ptx
    assert re.search(r"atom[.\w]*\.cas\.b32", ptx)
    assert re.search(r"atom[.\w]*\.add\.f32", ptx)


@pytest.mark.parametrize(
    ("body", "atomics"),
    [
        ("y[i] += x[i]", 0),
        ("y[2 * i + 1] += x[i]", 0),
        ("a[i, k[i]] += x[i]", 0),
        ("a[k[i], i] += x[i]", 0),
        ("for j in range(a.shape[1]): a[i][j] += x[j]", 0),
        ("y[k[i]] = x[i]", 0),
        ("y[0] += x[i]", 1),
        ("y[i // 2] += x[i]", 1),
        ("y[i * n] += x[i]", 1),
        ("y[i] += 1; y[i + 1] += 1", 2),
        ("a[i, k[i]] += 1; a[k[i], i] += 1", 2),
        ("for j in range(len(x)): y[i + j] += x[j]", 1),
        ("for j in range(len(x)): y[i * len(k) + j] += x[j]", 1),
        ("for j in range(len(x)): y[j] += a[i, j]", 1),
        ("for j in range(n): a.ravel()[i * a.shape[1] + j] += 1", 1),
        ("for j in range(n): a.reshape(-1)[i * a.shape[1] + j] += 1", 1),
        ("(y if x[i] else y[1:])[i] += 1", 1),
    ],
)
def test_only_updates_that_may_meet_are_atomic(body, atomics):
    kernel = written(f"def kernel(x, y, a, k, n):\n    for i in prange(len(x)):\n        {body}\n")
    assert atomics_in(kernel, (np.ones(2), np.ones(2), np.ones((2, 2)), np.ones(2, int), 0)) == atomics


def place(bins, cursors, out):
    for i in prange(len(bins)):
        out[cursors[bins[i]]] = i
        cursors[bins[i]] += 1


def test_a_single_loop_whose_iterations_may_meet_runs_in_order_unless_it_is_launched_by_hand():
    kernel = same_on_grid(place, lambda: (np.arange(12) % 3, np.array([0, 4, 8]), np.zeros(12, int)))
    args = np.array([2, 0, 1]), np.arange(3), np.zeros(3, int)
    kernel.launch((2,), (2,), [np.zeros(33, np.int64), *kernel.parameters(args)])
    assert args[2].tolist() == [1, 2, 0]


def truncates(x, out):
    for i in prange(len(x)):
        out[i % 2] += x[i]
    return 0


def weighs(x, particles):
    for i in prange(len(x)):
        particles[i % 2]["mass"] += x[i]
    return 0


def test_sums_that_cannot_be_atomic():
    assert "may meet" in refusal_on_grid(truncates, "(float64[::1], int64[::1])")
    assert "may meet" in refusal_on_grid(weighs, records.signature("(float64[::1], Packed[::1])"))
    assert Simulated(weighs, records.signature("(float64[::1], Aligned[::1])")).assemble().ptx.count("atom.") > 1


@pytest.mark.parametrize(
    ("body", "in_order"),
    [
        ("y[i % 3] = 2 * y[i % 3] + 1", True),
        ("y[i // 2] += 1; x[i] = y[i // 2]", True),
        ("for j in range(n): k[i + j] += max(i, 0.5)", True),
        ("for j in range(n): a[k[i], j] = a[k[i], j] / 2 + x[i]", True),
        ("for j in range(n): y[i + j] = max(x[j], y[i + j])", True),
        ("for j in range(n): y[i - j] /= x[j]", True),
        ("y[i] = y[i - 1] + x[i]", True),
        ("y[i + 1] += y[i]", True),
        ("for j in range(n): a[i, j] = a[i + 1, j]", True),
        ("y[i] += 1; y[i + 1] += 1", False),
        ("y[2 * i] = y[2 * i + 1]", False),
        ("if i % 2: y[i] = y[i - 1]", False),
        ("for j in range(i % 2, n, 2): a[i, j] = a[i - 1, j]", False),
        ("for j in range(n): a[i, j] = a[i, j - 1]", False),
        ("for j in range(n): y[i * n + j] = abs(y[i * n + j])", False),
        ("for j in range(n): a[i, i + j] = abs(a[i, i + j])", False),
        ("for j in range(k[i]): y[k[i + n] + j] = abs(y[k[i + n] + j])", False),
        ("a[i // n, i % n] = abs(a[i // n, i % n])", False),
        ("r, c = divmod(i - 1, n); a[r, c] = abs(a[r, c])", False),
        ("for j in range(k[i], k[i + 1]): y[j] = abs(y[j])", False),
        ("y[i - n] = abs(y[i - n])", False),
        ("y[k[i]] = y[i]", False),
    ],
)
def test_which_loops_are_in_doubt(body, in_order):
    kernel = written(f"def kernel(x, y, a, k, n):\n    for i in prange(len(x)):\n        {body}\n")
    signature = "(float64[::1], float64[::1], float64[:, :], int32[::1], int)"
    _, launch = llvm_text(program(kernel, signature, "loops"), TARGET, GROUPS["loops"], "kernel")
    assert (launch.entry, launch.steps is not None) == ("ky_kernel", in_order)

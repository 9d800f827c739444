"""Streams of random numbers, which after a seed are Numba's to the bit."""

import os
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba import njit, objmode

from kernelyard.tasks.resolve.callables import generated_function
from support.against_numba import as_numba
from support.compare import compiled, refusal

#: Each is drawn many times, with parameters that reach every branch of its method. `x` is 0.3, and `n` is 40.
CALLS = {
    "integers": """
        np.randint(n); np.randint(-n, 2**45); np.randint(7, 8); np.randint(0, 64); np.randint(0, 2**32)
        np.randint(0, 2**32 + 1); np.randint(int8(-3), uint32(n)); py.randint(1, 64); py.randrange(2**40)
        py.randrange(5, n); py.randrange(n, -n, -7); py.randrange(1, n, 3); py.getrandbits(5); py.getrandbits(64)
    """,
    "simple": """
        np.random(); np.rand(); np.ranf(); np.randn(); np.normal(n); np.normal(x, n); np.uniform(); np.uniform(x, n)
        np.lognormal(x, x); np.triangular(x, 2, n); np.exponential(x); np.standard_exponential(); np.pareto(x)
        np.weibull(n); np.power(x); np.rayleigh(x); np.gumbel(x, n); np.laplace(x); np.logistic(x, 2); np.wald(x, 2.5)
        np.standard_cauchy(); np.vonmises(x, 2.5); np.vonmises(x, 0.0); np.normal(float32(x), float32(x))
    """,
    "gammas": """
        np.gamma(x); np.gamma(n, x); np.standard_gamma(1); np.beta(x, n); np.chisquare(3); np.f(x, n); np.standard_t(n)
        np.noncentral_chisquare(x, n); np.noncentral_chisquare(n, x); np.negative_binomial(n, x)
    """,
    "counts": """
        np.binomial(n, x); np.binomial(n * 5, 1 - x); np.binomial(n**3, x); np.binomial(n**4, x / n**3)
        np.poisson(); np.poisson(float32(x)); np.poisson(n); np.poisson(10); np.poisson(0); np.geometric(x)
        np.geometric(2 * x); np.hypergeometric(n, 9, 12); np.hypergeometric(9, n, 30); np.logseries(3 * x)
        np.zipf(2 + x); np.binomial(n, 1)
    """,
    "beyond 32 bits": "np.zipf(1 + x)",
    "python": """
        py.random(); py.gauss(x, n); py.normalvariate(x, 2); py.uniform(x, n); py.triangular(x, n)
        py.triangular(x, n, 2); py.paretovariate(x)
        py.gammavariate(x, n); py.betavariate(n, x); py.expovariate(x); py.lognormvariate(x, x)
        py.weibullvariate(n, x); py.vonmisesvariate(x, x)
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("family", CALLS)
def test_distributions(family):
    if family == "beyond 32 bits" and np.long().itemsize == 4:
        pytest.skip("Numba draws again where C's `long` would not hold the number")
    calls = ", ".join(line.strip().replace(";", ",") for line in CALLS[family].strip().splitlines())
    text = f"def f(seed, x, n):\n np.seed(seed)\n py.seed(seed + 1)\n return [({calls}) for _ in range(1000)]\n"
    names = {"np": np.random, "py": random} | {name: getattr(np, name) for name in ("int8", "uint32", "float32")}
    function = generated_function("f", text, names)
    got, expected = compiled(function, "(int64, float64, int64)", "numba"), njit(function)
    for seed in (5, -1, 2**32 + 7):
        assert got(seed, 0.3, 40) == expected(seed, 0.3, 40)


@pytest.mark.slow
def test_arrays():
    def arrays(x, n):
        np.random.seed(n)
        random.seed(n)
        grid = np.arange(12).reshape(4, 3)
        np.random.shuffle(grid)
        random.shuffle(x)
        sized = (
            np.random.rand(2, n),
            np.random.normal(1, 2, size=(n, 2)),
            np.random.randint(np.uint32(1), np.uint32(9), n),
        )
        chosen = np.random.choice(x), np.random.choice(n, (2, 2)), np.random.choice(x, 2, replace=False)
        rows = np.random.multinomial(50, x, 2), np.random.dirichlet(x)
        return grid, sized, chosen, rows, np.random.permutation(n)

    as_numba((arrays, (np.array([0.2, 0.3, 0.1, 0.4]), 5), (np.array([0.5]), 1), (np.array([1.5, 0.1]), 0)))


@pytest.mark.slow
def test_a_generator_argument():
    def draws(rng):
        return rng.random(), rng.normal(1.0, 2.0, 3), rng.integers(0, 10, 4), rng.gamma(0.5), rng.permutation(5)

    kernel = compiled(draws, "(Generator,)", "numba")
    np.testing.assert_equal(kernel(np.random.default_rng(1)), njit(draws)(np.random.default_rng(1)))


def test_a_generator_in_integer_arithmetic():
    @njit("i4(i8[:])")
    def next_int(state):
        state[0] = (((state[0] & 4294967294) << 12) & 0xFFFFFFFF) ^ ((((state[0] << 13) & 0xFFFFFFFF) ^ state[0]) >> 19)
        state[1] = state[1] * 6364136223846793005 + 1442695040888963407
        return state[0] ^ state[1]

    @njit("f4(i8[:])")
    def next_float(state):
        return abs(float(next_int(state)) / 0x7FFFFFFF)

    def stream(state):
        return [next_float(state) for _ in range(100)]

    as_numba((stream, (np.array([-123456789, 42]),)))


@pytest.fixture(scope="module")
def draw():
    def draw(seed):
        if seed >= 0:
            np.random.seed(seed)
        return np.random.random() + 0 * random.random()

    return compiled(draw, "(int64,)", "numba")


def test_the_state_lasts_between_calls_and_is_not_the_modules(draw):
    before, expected = (np.random.get_state(), random.getstate()), np.random.RandomState(3).random(2)
    assert [draw(3), draw(-1)] == list(expected)
    np.testing.assert_equal((np.random.get_state(), random.getstate()), before)


def test_each_thread_has_its_own(draw):
    draw(3)
    with ThreadPoolExecutor(1) as pool:
        theirs = pool.submit(draw, -1).result()
    assert theirs != draw(-1) == np.random.RandomState(3).random(2)[1]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_child_of_a_fork_draws_other_numbers(draw):
    draw(3)
    read, write = os.pipe()
    if not (child := os.fork()):
        os.write(write, struct.pack("d", draw(-1)))
        os._exit(0)
    os.waitpid(child, 0)
    os.close(write)
    with open(read, "rb") as pipe:
        assert struct.unpack("d", pipe.read())[0] != draw(-1)


def test_object_mode_draws_from_the_module():
    def draw():
        with objmode(x="float64"):
            x = np.random.random()
        return x

    kernel = compiled(draw, "()", "numba")
    np.random.seed(4)
    assert kernel() == np.random.RandomState(4).random()


def test_what_numba_lacks_is_refused():
    def pick(n):
        return random.choice([1, n])

    assert "`random.choice` is not supported in group `numba`" in refusal(pick, "(int64,)", "numba")

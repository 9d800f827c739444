"""Random numbers against NumPy's and CPython's: the values, their types, and every source's state afterwards."""

import random
import sys
import threading
import warnings
from dataclasses import replace
from random import randint

import numpy as np
import pytest
from numpy.random import PCG64, Generator, default_rng

from kernelyard.tasks.codegen import codegen
from kernelyard.tasks.cuda.legality import require_launchable
from kernelyard.tasks.link.c_library import c_refusal
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.targets import DEVICES, host_target
from support.compare import agree, assert_same, compile_many, compiled, outcome, program, refusal
from support.stages import check_stages

prange = range
SIGNATURES = {}


def kernel(signature):
    def note(function):
        SIGNATURES[function] = signature
        return function

    return note


@pytest.fixture(scope="module")
def kernels():
    return dict(zip(SIGNATURES, compile_many(SIGNATURES.items()), strict=True))


def with_global_states(function):
    """Each source starts with a spare normal number."""

    def run(*args):
        np.random.seed(3)
        random.seed(4)
        np.random.standard_normal(), random.gauss(0, 1)
        result = outcome(function, args)
        return result[0], repr(result[1]), np.random.get_state(legacy=False), random.getstate()

    run.__module__ = function.__module__
    return run


@pytest.fixture
def check(kernels):
    def compare(function, *calls, **options):
        agree(with_global_states(kernels[function]), with_global_states(function), *calls, **options)

    return compare


def python_calls(function, *args):
    """How often a call passes through `random`'s Python code."""
    seen = []
    sys.setprofile(lambda frame, event, arg: seen.append(frame.f_code.co_filename))
    try:
        function(*args)
    finally:
        sys.setprofile(None)
    return seen.count(random.__file__)


#: Valid parameters, those at the edges, and invalid ones.
EDGES = 0.3, 1.0, 2.5, 40.0, 0.0, -0.0, -1.0, 1e-300, 1e300, np.inf, np.nan


def one_of(rng, k, a, b):
    match k:
        case 0:
            return rng.beta(a, b)
        case 1:
            return rng.binomial(100, a)
        case 2:
            return rng.chisquare(a)
        case 3:
            return rng.exponential(a)
        case 4:
            return rng.f(a, b)
        case 5:
            return rng.gamma(a, b)
        case 6:
            return rng.geometric(a)
        case 7:
            return rng.gumbel(a, b)
        case 8:
            return rng.laplace(a, b)
        case 9:
            return rng.logistic(a, b)
        case 10:
            return rng.lognormal(a, b)
        case 11:
            return rng.logseries(a)
        case 12:
            return rng.negative_binomial(a, b)
        case 13:
            return rng.noncentral_chisquare(a, b)
        case 14:
            return rng.noncentral_f(a, 3, b)
        case 15:
            return rng.normal(a, b)
        case 16:
            return rng.pareto(a)
        case 17:
            return rng.poisson(a)
        case 18:
            return rng.power(a)
        case 19:
            return rng.rayleigh(a)
        case 20:
            return rng.standard_gamma(a)
        case 21:
            return rng.standard_t(a)
        case 22:
            return rng.triangular(a, b, 3)
        case 23:
            return rng.uniform(a, b)
        case 24:
            return rng.vonmises(a, b)
        case 25:
            return rng.wald(a, b)
        case 26:
            return rng.weibull(a)
        case 27:
            return rng.zipf(a)


@kernel("(Generator, int, float, float)")
def one_of_generator(rng, k, a, b):
    return one_of(rng, k, a, b)


@kernel("(RandomState, int, float, float)")
def one_of_random_state(rng, k, a, b):
    return one_of(rng, k, a, b)


@pytest.mark.parametrize(
    ("function", "make"), [(one_of_generator, default_rng), (one_of_random_state, np.random.RandomState)]
)
def test_distributions_at_their_edges(kernels, function, make):
    ours, theirs = make(1), make(1)
    for k in range(28):
        # With a huge parameter, some releases never finish `vonmises` or `zipf`.
        edges = [x for x in EDGES if k not in (24, 27) or not x > 100]
        for a in edges:
            for b in edges:
                got, expected = outcome(kernels[function], (ours, k, a, b)), outcome(function, (theirs, k, a, b))
                assert repr(got) == repr(expected), (k, a, b)
    assert ours.random() == theirs.random()


@kernel("(Generator, int, int)")
def scalars(rng, low, high):
    made = []
    for k in range(12):
        reals = rng.random(), rng.standard_normal(), rng.standard_exponential(), rng.standard_cauchy(), rng.normal()
        rng.uniform()
        narrow = rng.random(dtype=np.float32), rng.integers(5, dtype=np.uint8), rng.integers(2, dtype=bool)
        whole = rng.integers(low, high), rng.integers(low, high, endpoint=k % 2 == 0), rng.integers(k + 1, dtype=int)
        made.append((reals, narrow, whole, rng.hypergeometric(k, 30, 12), rng.binomial(k * 9, 0.4), rng.choice(k + 1)))
    return made


@pytest.mark.parametrize("bits", [PCG64, np.random.MT19937, np.random.Philox, np.random.SFC64])
def test_scalars(check, bits):
    bounds = (0, 10), (-5, 2**40), (-(2**63), 2**63 - 1), (0, 2**32), (3, 4), (3, 3), (4, 3)
    check(scalars, *((Generator(bits(7)), *pair) for pair in bounds))


@kernel("(Generator, float64[:, :], int)")
def with_arrays(rng, x, n):
    rng.shuffle(x, axis=1)
    rng.shuffle(x[:, 0])
    out = np.empty((2, n)).T
    rng.standard_normal(out=out)
    return (
        (rng.random(n), rng.normal(x, 2.0), rng.uniform([0, 1], 3, (n, 2)), rng.poisson(3, size=x.shape), out),
        (rng.integers(0, 9, n, np.dtype("int16")), rng.random((), np.float32), rng.bytes(n), rng.choice(x[0])),
        (rng.choice(x, 2, axis=1), rng.choice(9, n, False), rng.choice([1, 2, 3], p=(0.5, 0.25, 0.25)), rng.choice(x)),
        (rng.permutation(n), rng.permutation(x), rng.permutation(x, 1), rng.permuted(x), rng.permuted(x, axis=0)),
        (rng.dirichlet((1, 2), n), rng.multinomial(n, [0.5, 0.5]), rng.multivariate_normal(x[0, :2], np.eye(2), 3)),
    )


def test_arrays(check):
    def arguments(n, order):
        return lambda: (default_rng(n + 5), np.arange(12.0).reshape(3, 4).copy(order), n)

    check(with_arrays, arguments(3, "C"), arguments(4, "F"), arguments(0, "C"), arguments(10, "C"), orders=True)


@kernel("(int, list[str])")
def made_inside(seed, words):
    rng = Generator(PCG64(seed))
    rng.shuffle(words)
    many = default_rng([seed, 1]).spawn(12)
    many += [rng, default_rng(rng)]
    many += [default_rng(child) for child in np.random.SeedSequence(seed).spawn(2)]
    many.append(default_rng(0x8C3C010CB4754C905776BDAC5EE7501))
    own = random.Random(seed)
    return [each.random() for _ in range(3) for each in many], rng, np.random.RandomState(seed).randn(), own.random()


def test_sources_made_in_a_kernel(check):
    check(made_inside, (5, list("abcdefg")), (6, []), (-1, ["a"]))


@kernel("(int, float64[:])")
def legacy(n, x):
    made = []
    for k in range(n):
        normal = np.random.randn(), np.random.normal(1, x[0]), np.random.lognormal(), np.random.randn(k % 2).sum()
        other = np.random.rand(), np.random.random_sample(), np.random.ranf(), np.random.exponential(2)
        made.append((normal, other, np.random.randint(k + 1), np.random.randint(-3, 2**40), np.random.choice(x)))
        if k == 20:
            np.random.seed(n)
    np.random.shuffle(x)
    pairs = [(1, 2), (3, 4), (5, 6)]
    np.random.shuffle(pairs)
    return made, pairs, np.random.rand(2, 3), np.random.permutation(x), np.random.randint(0, 5, 3), np.random.choice(n)


@pytest.mark.skipif(
    np.long().itemsize == 4, reason="`RandomState` has other dtypes and bounds where `long` has 32 bits"
)
def test_legacy_functions(check):
    check(legacy, (0, np.arange(5.0)), (1, np.arange(5.0)), (301, np.arange(1.0, 9)), (3, -np.ones(2)))


@kernel("(int, int, float)")
def of_python(n, high, x):
    made = []
    for k in range(n):
        whole = randint(-3, high), random.randrange(high), random.randrange(2, 90, 7), random.getrandbits(k % 64)
        quick = random.random(), random.uniform(1, x), random.gauss(x, 2), random.normalvariate(0, np.float64(x))
        rest = random.expovariate(x), random.betavariate(2, 3), random.triangular(0, 5, 1), random.lognormvariate(0, 1)
        made.append((whole, quick, rest, random.uniform(np.float32(0.1), 2), np.uint64(random.getrandbits(64))))
        if k == 70:
            random.seed("again")
    return made


def test_python_numbers(check):
    calls = (200, 10, 2.5), (9, 2**32, -1.0), (9, 2**63 - 1, 1e200), (9, 1, np.inf), (1, 0, 1.0), (1, 5, 0.0)
    check(of_python, *calls)


@kernel("(list[list[int]], int)")
def populations(rows, k):
    random.shuffle(rows)
    random.choice(rows).append(k)
    random.sample(rows, k)[0].append(-1)
    weighted = random.choices((1.5, 2.5), [1, 3], k=k)
    return random.choice("abc"), random.sample(range(5, 500, 5), k), weighted, random.choices(rows, k=2)


def test_populations(check):
    check(populations, ([[1], [2], [3], [4]], 2), ([[1]], 2), ([], 0))


@kernel("(int,)")
def circle(n):
    inside = 0
    for _ in range(n):
        inside += random.uniform(-1, 1) ** 2 + random.gauss(0, 1) ** 2 < random.normalvariate(1, 1) + randint(0, 1)
    return inside


def test_loops_do_not_call_python(kernels, check):
    check(circle, (1000,))
    assert python_calls(kernels[circle], 200_000) == 0


@kernel("(Generator, float)")
def caught(rng, scale):
    first = rng.random()
    try:
        return first, rng.normal(0, scale)
    except ValueError:
        return first, rng.random() - rng.random()


def test_errors_can_be_caught(check):
    check(caught, (default_rng(0), 1.0), (default_rng(0), -1.0))


@kernel("(Generator, float, int)")
def normals(rng, scale, n):
    return np.array([rng.normal(1, scale) - rng.standard_normal() for _ in range(n)])


def test_normal_numbers_reach_every_layer_and_the_tail(check):
    check(normals, (default_rng(0), 0.7, 40_000), (Generator(np.random.MT19937(1)), 3.0, 10_000))


def test_numpy_scalars_convert(check):
    check(normals, (default_rng(0), np.float64(2), np.int64(3)))


@kernel("(Generator, float64[:])")
def extreme(rng, x):
    return x * 2, rng.pareto(1e-300), rng.normal(1e308, 1e308), rng.gamma(1e-5)


def test_draws_report_no_floating_point_errors(kernels):
    with np.errstate(all="raise"), warnings.catch_warnings(action="error"):
        for seed in range(5):
            assert_same(kernels[extreme](default_rng(seed), np.ones(2)), extreme(default_rng(seed), np.ones(2)))


def test_draws_in_a_parallel_kernel_keep_their_order():
    def fill(rng, n):
        out = np.empty(n)
        for k in prange(n):
            out[k] = rng.random() + random.random()
        return np.sqrt(out + np.random.rand()), random.random()

    parallel = compiled(fill, "(Generator, int)", replace(GROUPS["numpy"], parallel=True))
    agree(with_global_states(parallel), with_global_states(fill), (default_rng(0), 100_000))


@kernel("(Generator, Generator, int)")
def interleaved(first, second, n):
    out = np.empty((4, n))
    for k in range(n):
        out[0, k], out[1, k], out[2, k], out[3, k] = first.random(), second.random(), np.random.rand(), random.random()
    return out


def test_threads_share_sources(kernels):
    """The threads take the locks in opposite orders, and one draws arrays without the GIL."""
    a, b, n, rounds = default_rng(1), default_rng(2), 5000, 8
    np.random.seed(3)
    random.seed(4)
    drawn = []

    def outside(first, second, n):
        return np.array([first.random(n), second.random(n), np.random.rand(n), [random.random() for _ in range(n)]])

    def work(function, *sources):
        drawn.extend([function(*sources, n) for _ in range(rounds)])

    jobs = (kernels[interleaved], a, b), (kernels[interleaved], b, a), (outside, a, b)
    threads = [threading.Thread(target=work, args=job, daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    np.random.seed(3)
    random.seed(4)
    expected = outside(default_rng(1), default_rng(2), n * rounds * len(jobs))
    assert_same(np.sort(drawn, axis=None), np.sort(expected, axis=None))


def test_sources_are_released(kernels):
    rng = default_rng(0)
    sharing = Generator(rng.bit_generator)
    before = sys.getrefcount(rng), sys.getrefcount(rng.bit_generator.lock)
    assert_same(kernels[interleaved](rng, sharing, 3)[:2].T.ravel(), default_rng(0).random(6))
    with pytest.raises(ValueError, match="low >= high"):
        kernels[scalars](rng, 1, 0)
    assert (sys.getrefcount(rng), sys.getrefcount(rng.bit_generator.lock)) == before
    other = threading.Thread(target=rng.random, daemon=True)
    other.start()
    other.join(10)
    assert not other.is_alive()


def test_interpreter():
    def draw(rng, n):
        x = rng.random(n)
        rng.shuffle(x)
        rng.random(out=x[:2])
        return x, rng.normal(1, 2), rng.integers(n)

    check_stages(draw, lambda: (default_rng(1), 4), lambda: (default_rng(1), 0), typed_only=True)


@pytest.mark.own_llvm
def test_c_libraries_and_gpus_refuse():
    def draw():
        return np.random.rand()

    built = program(draw, "()")
    assert "a C library has no Python" in c_refusal(codegen(built, host_target(), "ky_draw").interface)
    with pytest.raises(CompileError, match="draws random numbers"):
        require_launchable(built, DEVICES["cuda-sm_80"], GROUPS["numpy"])


RNG, PYTHONS = default_rng(0), random.Random(0)


def test_refusals():
    def of_global():
        return RNG.random()

    def of_python_global():
        return PYTHONS.gauss(0, 1)

    def passes_global():
        return caught(RNG, 1.0)

    def of_wrong_class(rng):
        return rng.randn()

    def of_wrong_dtype(rng):
        return rng.random(dtype=np.int32)

    def too_wide():
        return random.randint(0, 2**64)

    assert "may not fit in 64 bits" in refusal(too_wide, "()")
    assert "pass the generator in" in refusal(of_global, "()")
    assert "pass the generator in" in refusal(of_python_global, "()")
    assert "pass the generator in" in refusal(passes_global, "()")
    assert "`randn` of Generator" in refusal(of_wrong_class, "(Generator,)")
    assert "raises TypeError" in refusal(of_wrong_dtype, "(Generator,)")
    assert "draws random numbers" in refusal(circle, "(int,)", "loops")

"""Random numbers by the methods that Numba uses, in the Python that kernels are written in.

Each function takes the generator first. A stream matches only if the draws come in the same order and each formula
rounds alike, so the order of the operations here is not free.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import intrinsic, out_of_line, trusted
from kernelyard.tasks.dialects.twisters import NUMPY


@intrinsic
def word(source: int) -> int:
    raise NotImplementedError


@intrinsic
def unit(source: int) -> float:
    raise NotImplementedError


@intrinsic
def standard_normal(source: int) -> float:
    raise NotImplementedError


@intrinsic
def from_libm(name: str, *operands: float) -> float:
    """A function of the C library, which never raises."""
    raise NotImplementedError


@intrinsic
def width(n: Any) -> int:
    """The bit length of an `int64`."""
    raise NotImplementedError


def log(x: float) -> float:
    return from_libm("log", x)


def exp(x: float) -> float:
    return from_libm("exp", x)


def root(x: float) -> float:
    return float(np.sqrt(x))


def raised(x: float, y: float) -> float:
    return from_libm("pow", x, y)


def floor(x: float) -> int:
    """Beyond 64 bits it gives some int, as a cast does."""
    return int(np.floor(x).astype(np.int64))


def require(holds: bool, message: str) -> None:
    if not holds:
        raise ValueError(message)


# Integers


def _short(source: int, count: int) -> Any:
    """NumPy keeps a word's low bits, and Python its high ones."""
    drawn, unused = np.uint64(word(source)), np.uint64(32 - count)
    return drawn & np.uint64(0xFFFFFFFF) >> unused if source == NUMPY else drawn >> unused


def _bits(source: int, count: int) -> Any:
    if count <= 32:
        return _short(source, count)
    if source == NUMPY:
        return _short(source, count - 32) << np.uint64(32) | np.uint64(word(source))
    return np.uint64(word(source)) | _short(source, count - 32) << np.uint64(32)


def getrandbits(source: int, k: int) -> Any:
    if not 1 <= k <= 64:
        raise OverflowError("getrandbits() limited to 64 bits")
    return _bits(source, k)


def below(source: int, limit: Any) -> Any:
    require(limit > 0, "empty range for randrange()")
    count = width(limit - 1 if source == NUMPY else limit)
    drawn = np.int64(limit if count else 0)
    while drawn >= limit:
        drawn = _bits(source, count).astype(np.int64)
    return drawn


def randint(source: int, low: int, high: int | None = None) -> Any:
    return below(source, low) if high is None else np.int64(low) + below(source, np.int64(high) - np.int64(low))


def randrange(source: int, start: int, stop: int | None = None, step: int = 1) -> Any:
    if stop is None:
        return below(source, start)
    span = np.int64(stop) - np.int64(start)
    return start + below(source, -(-span // step) if step else span) * step


def randint_inclusive(source: int, a: int, b: int) -> Any:
    return randrange(source, a, b + 1)


# Continuous distributions


def normal(source: int, loc: float = 0.0, scale: float = 1.0) -> float:
    return loc + scale * standard_normal(source)


def gauss(source: int, mu: float = 0.0, sigma: float = 1.0) -> float:
    return normal(source, mu, sigma)


def lognormal(source: int, mean: float = 0.0, sigma: float = 1.0) -> float:
    return exp(normal(source, mean, sigma))


def lognormvariate(source: int, mu: float, sigma: float) -> float:
    return lognormal(source, mu, sigma)


def uniform(source: int, low: float = 0.0, high: float = 1.0) -> float:
    return low + (high - low) * unit(source)


def uniform_between(source: int, a: float, b: float) -> float:
    return uniform(source, a, b)


def _triangle(source: int, low: float, high: float, peak: float) -> float:
    """`peak` is a fraction of the way from `low` to `high`."""
    u = unit(source)
    return high + (low - high) * root((1 - u) * (1 - peak)) if u > peak else low + (high - low) * root(u * peak)


def triangular(source: int, left: float, mode: float, right: float) -> float:
    return left if left == right else _triangle(source, left, right, (mode - left) / (right - left))


def triangular_between(source: int, low: float, high: float, mode: float | None = None) -> float:
    return _triangle(source, low, high, 0.5) if mode is None else triangular(source, low, mode, high)


def standard_exponential(source: int) -> float:
    return -log(1 - unit(source))


def exponential(source: int, scale: float = 1.0) -> float:
    return standard_exponential(source) * scale


def expovariate(source: int, lambd: float) -> float:
    return standard_exponential(source) / lambd


def _gamma_by_cheng(source: int, shape: float) -> float:
    spread = root(2 * shape - 1)
    while True:
        first = unit(source)
        if 1e-7 < first < 0.9999999:
            bound = first * first * (1 - unit(source))
            logit = log(first / (1 - first)) / spread
            x = shape * exp(logit)
            excess = shape - log(4.0) + (shape + spread) * logit - x
            if excess + (1 + log(4.5)) - 4.5 * bound >= 0 or excess >= log(bound):
                return x


def _gamma_by_ahrens_and_dieter(source: int, shape: float) -> float:
    area = (math.e + shape) / math.e
    while True:
        place = area * unit(source)
        x = raised(place, 1 / shape) if place <= 1 else -log((area - place) / shape)
        if unit(source) <= (raised(x, shape - 1) if place > 1 else exp(-x)):
            return x


@out_of_line
def gamma(source: int, shape: float, scale: float = 1.0) -> float:
    require(shape > 0 and not scale <= 0, "gammavariate: alpha and beta must be > 0.0")
    if shape == 1:
        return exponential(source, scale)
    return (_gamma_by_cheng(source, shape) if shape > 1 else _gamma_by_ahrens_and_dieter(source, shape)) * scale


def standard_gamma(source: int, shape: float) -> float:
    return gamma(source, shape)


def gammavariate(source: int, alpha: float, beta: float) -> float:
    return gamma(source, alpha, beta)


def beta(source: int, a: float, b: float) -> float:
    share = gamma(source, a)
    return share / (share + gamma(source, b)) if share else 0.0


_beta = beta


def betavariate(source: int, alpha: float, beta: float) -> float:
    return _beta(source, alpha, beta)


def chisquare(source: int, df: float) -> float:
    return 2 * gamma(source, df / 2)


def noncentral_chisquare(source: int, df: float, nonc: float) -> float:
    require(not df <= 0, "df <= 0")
    require(not nonc < 0, "nonc < 0")
    if math.isnan(nonc):
        return math.nan
    if df <= 1:
        return chisquare(source, df + 2 * poisson(source, nonc / 2))
    central, shifted = chisquare(source, df - 1), standard_normal(source) + root(nonc)
    return central + shifted * shifted


def f(source: int, dfnum: float, dfden: float) -> float:
    return chisquare(source, dfnum) * dfden / (chisquare(source, dfden) * dfnum)


def standard_t(source: int, df: float) -> float:
    return root(df / 2) * standard_normal(source) / root(gamma(source, df / 2))


def standard_cauchy(source: int) -> float:
    return standard_normal(source) / standard_normal(source)


def paretovariate(source: int, alpha: float) -> float:
    return 1 / raised(1 - unit(source), 1 / alpha)


def pareto(source: int, a: float) -> float:
    return paretovariate(source, a) - 1


def weibull(source: int, a: float) -> float:
    return raised(standard_exponential(source), 1 / a)


def weibullvariate(source: int, alpha: float, beta: float) -> float:
    return alpha * weibull(source, beta)


def power(source: int, a: float) -> float:
    require(not a <= 0, "power(): a <= 0")
    return raised(1 - exp(-standard_exponential(source)), 1 / a)


def rayleigh(source: int, scale: float = 1.0) -> float:
    require(not scale <= 0, "rayleigh(): scale <= 0")
    return scale * root(2 * standard_exponential(source))


def gumbel(source: int, loc: float = 0.0, scale: float = 1.0) -> float:
    return loc - scale * log(standard_exponential(source))


def laplace(source: int, loc: float = 0.0, scale: float = 1.0) -> float:
    u = unit(source)
    return loc + scale * log(u + u) if u < 0.5 else loc - scale * log(2 - u - u)


def logistic(source: int, loc: float = 0.0, scale: float = 1.0) -> float:
    u = unit(source)
    return loc + scale * log(u / (1 - u))


def wald(source: int, mean: float, scale: float) -> float:
    require(not mean <= 0, "wald(): mean <= 0")
    require(not scale <= 0, "wald(): scale <= 0")
    z = standard_normal(source)
    square = mean * z * z
    lesser = mean + mean / (2 * scale) * (square - root(4 * scale * square + square * square))
    return lesser if unit(source) <= mean / (mean + lesser) else mean * mean / lesser


def vonmises(source: int, mu: float, kappa: float) -> float:
    """Best and Fisher's method."""
    if kappa <= 1e-6:
        return math.tau * unit(source)
    half = 0.5 / kappa
    radius = half + root(1 + half * half)
    while True:
        cosine = from_libm("cos", math.pi * unit(source))
        ratio, u = cosine / (radius + cosine), unit(source)
        if u < 1 - ratio * ratio or u <= (1 - ratio) * exp(ratio):
            angle = from_libm("acos", (1 / radius + cosine) / (1 + 1 / radius * cosine))
            return (mu + angle if unit(source) > 0.5 else mu - angle) % math.tau


# Counts


def geometric(source: int, p: float) -> int:
    require(0 < p <= 1, "geometric(): p outside of (0, 1]")
    if p < 1 / 3:
        return -floor(-(log(1 - unit(source)) / log(1 - p)))
    u, trials, term, total = unit(source), 1, p, p
    while u > total:
        term *= 1 - p
        trials, total = trials + 1, total + term
    return trials


def hypergeometric(source: int, ngood: int, nbad: int, nsample: int) -> int:
    """It follows the rarer kind through the draws."""
    left = rarer = min(ngood, nbad)
    for to_draw in range(nsample, 0, -1):
        if left <= 0:
            break
        left -= floor(unit(source) + float(left) / float(ngood + nbad - nsample + to_draw))
    return nsample - (rarer - left) if ngood > nbad else rarer - left


def logseries(source: int, p: float) -> int:
    """Kemp's second accelerated method."""
    require(0 < p <= 1, "logseries(): p outside of (0, 1]")
    u = unit(source)
    if u >= p:
        return 1
    ratio = 1 - exp(log(1 - p) * unit(source))
    return floor(1 + log(u) / log(ratio)) if u <= ratio * ratio else 1 if u >= ratio else 2


def zipf(source: int, a: float) -> int:
    require(a > 1, "zipf(): a <= 1")
    limit = raised(2.0, a - 1)
    while True:
        proposal, u = raised(1 - unit(source), -1 / (a - 1)), unit(source)
        if 1 <= proposal < 2.0**63:
            rank = floor(proposal)
            ratio = raised(1 + 1 / float(rank), a - 1)
            if u * rank * (ratio - 1) / (limit - 1) <= ratio / limit:
                return rank


@out_of_line
def _poisson_by_rejection(source: int, lam: float) -> int:
    """Hörmann's transformed rejection with a squeeze."""
    b = 0.931 + 2.53 * root(lam)
    a = -0.059 + 0.02483 * b
    while True:
        u, v = unit(source) - 0.5, unit(source)
        margin = 0.5 - abs(u)
        count = floor((2 * a / margin + b) * u + lam + 0.43)
        if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return count
        if count >= 0 and (margin >= 0.013 or v <= margin):
            hat = log(v) + log(1.1239 + 1.1328 / (b - 3.4)) - log(a / (margin * margin) + b)
            if hat <= -lam + count * log(lam) - _log_factorial(count):
                return count


#: The coefficients of Stirling's series, from the last to the first.
_STIRLING = (
    *(-1.39243221690590, 0.1796443723688307, -0.02955065359477124, 1 / 156, -691 / 360360),
    *(1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12),
)


def _log_factorial(n: int) -> float:
    if n < 2:
        return 0.0
    x, series = max(n + 1.0, 7.0), 0.0
    for coefficient in _STIRLING:
        series = series * (1 / (x * x)) + coefficient
    result = series / x + 0.5 * log(math.tau) + (x - 0.5) * log(x) - x
    for factor in range(6, n, -1):
        result -= log(float(factor))
    return result


def poisson(source: int, lam: Any = 1.0) -> int:
    """`lam` may be a `float32`, which shows in the limit."""
    require(lam >= 0, "poisson(): lambda < 0")
    if lam >= 10:
        return _poisson_by_rejection(source, float(lam))
    if lam == 0:
        return 0
    count, product, limit = 0, unit(source), exp(-lam)
    while product > limit:
        count, product = count + 1, product * unit(source)
    return count


def negative_binomial(source: int, n: float, p: float) -> int:
    require(not n <= 0, "negative_binomial(): n <= 0")
    require(0 <= p <= 1, "negative_binomial(): p outside of [0, 1]")
    return poisson(source, gamma(source, n, (1 - p) / p))


@out_of_line
def binomial(source: int, n: int, p: float) -> int:
    require(n >= 0, "binomial(): n <= 0")
    require(0 <= p <= 1, "binomial(): p outside of [0, 1]")
    if p in (0, 1):
        return n if p else 0
    rarer = 1 - p if p > 0.5 else p
    count = _binomial_by_btpe(source, n, rarer) if n * rarer > 30 else _binomial_by_inversion(source, n, rarer)
    return n - count if p > 0.5 else count


def _to_the(x: float, n: int) -> float:
    """As Numba's `**` of a float and an int."""
    if n > 2**16:
        return raised(x, float(n))
    result = 1.0
    while n:
        result, x, n = result * x if n & 1 else result, x * x, n >> 1
    return result


def _binomial_by_inversion(source: int, n: int, p: float) -> int:
    q = 1 - p
    of_none, bound = _to_the(q, n), min(float(n), n * p + 10 * root(n * p * q + 1))
    while True:
        u, count, chance = unit(source), 0, of_none
        while count <= bound:
            if u <= chance:
                return count
            u, count = u - chance, count + 1
            chance = (n - count + 1) * p * chance / (count * q)


def _binomial_by_btpe(source: int, n: int, p: float) -> int:
    """Kachitvichyanukul and Schmeiser's method. Its hat is a triangle, two parallelograms and two exponential tails."""
    q, peak = 1 - p, n * p + p
    mode = floor(peak)
    triangle = floor(2.195 * root(n * p * q) - 4.6 * q) + 0.5
    middle, height = mode + 0.5, 0.134 + 20.5 / (15.3 + mode)
    left, right = middle - triangle, middle + triangle
    left_rate, right_rate = _tail_rate((peak - left) / (peak - left * p)), _tail_rate((right - peak) / (right * q))
    body = triangle * (1 + 2 * height)
    with_left_tail = body + height / left_rate
    while True:
        u, v = unit(source) * (with_left_tail + height / right_rate), unit(source)
        if u <= triangle:
            return floor(middle - triangle * v + u)
        if u <= body:
            x = left + (u - triangle) / height
            count, v = floor(x), v * height + 1 - abs(mode - x + 0.5) / triangle
            is_inside = v <= 1
        elif u <= with_left_tail:
            count = floor(left + log(v) / left_rate)
            is_inside, v = count >= 0 and v != 0, v * (u - body) * left_rate
        else:
            count = floor(right - log(v) / right_rate)
            is_inside, v = count <= n and v != 0, v * (u - with_left_tail) * right_rate
        if is_inside and _is_under_binomial(v, count, mode, n, p):
            return count


def _tail_rate(slope: float) -> float:
    return slope * (1 + slope / 2)


def _is_under_binomial(v: float, count: int, mode: int, n: int, p: float) -> bool:
    """Whether `v` is at most the chance of `count`, over that of the mode."""
    q, distance = 1 - p, float(abs(count - mode))
    variance = n * p * q
    if not 20 < distance < variance / 2 - 1:
        odds, ratio = p / q, 1.0
        for k in range(min(mode, count) + 1, max(mode, count) + 1):
            factor = odds * (n + 1) / k - odds
            ratio = ratio * factor if mode < count else ratio / factor
        return v <= ratio
    slack = distance / variance * ((distance * (distance / 3 + 0.625) + 1 / 6) / variance + 0.5)
    estimate, level = -distance * distance / (2 * variance), log(v)
    if level < estimate - slack or level > estimate + slack:
        return level < estimate
    sizes = mode + 1.0, n + 1.0 - mode, count + 1.0, n - count + 1.0
    bound = (mode + 0.5) * log(sizes[0] / sizes[2]) + (n - mode + 0.5) * log(sizes[1] / sizes[3])
    bound += (count - mode) * log(sizes[3] * p / (sizes[2] * q))
    for size in sizes:
        square = size * size
        bound += (13680 - (462 - (132 - (99 - 140 / square) / square) / square) / square) / size / 166320
    return level <= bound


# Arrays


@trusted
def filled(draw: Any, size: Any, dtype: Any) -> Any:
    made = np.empty(size, dtype)
    flat = made.reshape(-1)
    for k in range(len(flat)):
        flat[k] = dtype(draw())
    return made


@trusted
def shuffle(source: int, x: Any) -> None:
    for last in range(len(x) - 1, 0, -1):
        other = below(source, last + 1)
        if x.ndim == 1:
            x[last], x[other] = x[other], x[last]
        else:
            x[last], x[other] = x[other].copy(), x[last].copy()


def permutation(source: int, x: Any) -> Any:
    made = x.copy() if isinstance(x, np.ndarray) else np.arange(x, dtype=np.int64)
    shuffle(source, made)
    return made


def choice(source: int, a: Any, size: Any = None, replace: bool = True) -> Any:
    count = len(a) if isinstance(a, np.ndarray) else int(a)
    if size is None:
        positions = below(source, count)
    elif replace:
        positions = filled(lambda: below(source, count), size, np.int64)
    else:
        positions = np.empty(size, np.int64)
        require(positions.size <= count, "Cannot take a larger sample than population when 'replace=False'")
        positions.reshape(-1)[:] = permutation(source, count)[: positions.size]
    return a[positions] if isinstance(a, np.ndarray) else positions


def _rows(size: Any, length: int, dtype: Any) -> Any:
    """An array of zeros with one more axis than `size` asks for, and the same as a matrix."""
    made = np.zeros((*(() if size is None else size if isinstance(size, tuple) else (size,)), length), dtype)
    return made, made.reshape(made.size // max(length, 1), length)


def multinomial(source: int, n: int, pvals: Any, size: Any = None) -> Any:
    made, rows = _rows(size, len(pvals), np.int64)
    for row in rows:
        chance, trials = 1.0, int(n)
        for k in range(len(pvals) - 1):
            row[k] = count = binomial(source, trials, float(pvals[k]) / chance)
            chance, trials = chance - float(pvals[k]), trials - count
            if trials <= 0:
                break
        row[-1] = max(trials, 0)
    return made


def dirichlet(source: int, alpha: Any, size: Any = None) -> Any:
    require(all(each > 0 for each in alpha), "dirichlet: alpha must be > 0.0")
    made, rows = _rows(size, len(alpha), np.float64)
    for row in rows:
        total = 0.0
        for k in range(len(alpha)):
            row[k] = drawn = gamma(source, float(alpha[k]))
            total += drawn
        for k in range(len(alpha)):
            row[k] = float(row[k]) / total
    return made

"""Where the Pythons and NumPys that `pyproject.toml` allows give different answers.

A kernel follows those that built it. Each fact here is a function that asks the running Python or NumPy, once, and its
docstring names the release from which it is true. Every key and the workers' handshake include both versions.

A lowering calls a fact. A function in the kernels' own language reads a global that was set from one, or
calls the primitive `fact`, which asks only when it is compiled.
"""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any

#: Every fact, by name.
FACTS: dict[str, Callable[[], bool]] = {}


def _about_python(probe: Callable[[], object]) -> Callable[[], bool]:
    FACTS[probe.__name__] = functools.cache(functools.wraps(probe)(lambda: bool(probe())))
    return FACTS[probe.__name__]


def _about_numpy(probe: Callable[[Any], object]) -> Callable[[], bool]:
    """NumPy is imported only to ask it, since a build with nothing to do has no need of it."""

    @functools.wraps(probe)
    def ask() -> object:
        import numpy

        with warnings.catch_warnings(action="ignore"), numpy.errstate(all="ignore"):
            return probe(numpy)

    return _about_python(ask)


def _raises(error: type[Exception], function: Callable[..., object], *args: object) -> bool:
    try:
        function(*args)
    except error:
        return True
    return False


# Python


@_about_python
def sum_compensates_floats() -> object:
    """3.12: `sum` carries the rounding errors of Python floats, for as long as its total is one."""
    return sum([1e100, 1.0, -1e100]) == 1


@_about_python
def sum_compensates_ints_among_floats() -> object:
    """3.14: it also carries the error of adding a Python int to such a total. Before, that sum is a plain one."""
    return sum([1e100, 1, -1e100]) == 1


@_about_python
def sum_compensates_complex() -> object:
    """3.14: it does the same for each part of a total that is a Python complex."""
    return sum([1e100 + 0j, 1 + 0j, -1e100 + 0j]) == 1


@_about_python
def complex_arithmetic_keeps_reals() -> object:
    """3.14: in `+ - * /`, a real number that meets a complex one is not first given an imaginary part of zero."""
    return (complex(math.inf, 1) * 2.0).imag == 2


@_about_python
def complex_arithmetic_recovers_infinities() -> object:
    """3.14: a complex product or quotient with NaN for both parts becomes the infinity or zero that C would give."""
    return math.isinf((complex(math.inf, math.nan) * complex(1, 1)).real)


@functools.cache
def jumps_past_second_test() -> bool:
    """Whether `(a or b) and c` tests a true `a` only once. It does in 3.11 and from 3.14, but not between."""
    tests = []

    class Counted:
        def __bool__(self) -> bool:
            tests.append(self)
            return True

    a = Counted()
    _ = (a or a) and a
    return len(tests) == 1


# NumPy


@_about_numpy
def unique_inverse_is_a_vector(np: Any) -> object:
    """2.0.1: with an `axis`, the inverse from `np.unique` is a vector. Before, it has the other axes, of length one."""
    return np.unique(np.ones((1, 1)), return_inverse=True, axis=0)[1].ndim == 1


@_about_numpy
def store_by_index_reads_first(np: Any) -> object:
    """2.0.1: `a[i] = v` copies `i` and `v` if they overlap `a`. Before, it reads each item when it comes to it."""
    a = np.arange(2)
    a[[0, 1]] = a[::-1]
    return a[1] == 0


@_about_numpy
def full_checks_python_ints(np: Any) -> object:
    """2.1: `np.full` and `np.full_like` raise OverflowError for a Python int that does not fit. Before, it wraps."""
    return _raises(OverflowError, np.full_like, np.zeros(1, np.uint8), 300)


@_about_numpy
def copyto_ignores_values(np: Any) -> object:
    """2.1: `np.copyto` judges a scalar's cast by its type, and raises OverflowError for a Python int that does not fit.

    Before, a scalar has the smallest type that holds its value. So into `uint8`, `np.int64(3)` is copied, 300 wraps
    and -1 raises TypeError.
    """
    return _raises(OverflowError, np.copyto, np.zeros(1, np.uint8), 300)


@_about_numpy
def clip_drops_wide_bounds(np: Any) -> object:
    """2.1: to `clip`, a Python int beyond the range of an integer dtype is no bound. Before, it is an OverflowError."""
    return not _raises(OverflowError, np.clip, np.zeros(1, np.uint8), -1, 300)


@_about_numpy
def clip_needs_no_bound(np: Any) -> object:
    """2.1: `clip` with None for both bounds copies. Before, it raises ValueError."""
    return not _raises(ValueError, np.clip, np.zeros(1), None, None)


@_about_numpy
def clip_takes_min_and_max(np: Any) -> object:
    """2.1: `np.clip` takes its bounds as `min` and `max` too. Before, it needs `a_min` and `a_max`."""
    return not _raises(TypeError, lambda: np.clip(np.zeros(1), min=0))


@_about_numpy
def nonzero_refuses_0d(np: Any) -> object:
    """2.1: `np.nonzero` of a number or a 0-d array raises ValueError. Before, that counts as a vector of one."""
    return _raises(ValueError, np.nonzero, np.array(1))


@_about_numpy
def fft_keeps_order(np: Any) -> object:
    """2.0.1: a Fourier transform has the memory order of its input. Before, it has C's."""
    return np.fft.fft(np.ones((2, 2), order="F")).flags.f_contiguous


@_about_numpy
def rfftn_goes_backwards(np: Any) -> object:
    """2.1.2: after its last axis, `rfftn` takes the others from last to first. Before, it takes them in order."""
    return len(np.fft.rfftn(np.ones((1, 1)), (1, 2, 1), (0, 0, 1))) == 1


@_about_numpy
def insert_takes_masks(np: Any) -> object:
    """2.1.2: `np.insert` takes an array of booleans as a mask. Before, they are the positions 0 and 1."""
    return len(np.insert(np.zeros(2), np.array([False, True]), 0)) == 3


@_about_numpy
def trim_zeros_takes_any_rank(np: Any) -> object:
    """2.2: `np.trim_zeros` trims an array of any rank, and has the parameter `axis`."""
    return not _raises(TypeError, lambda: np.trim_zeros(np.ones(1), axis=0))


@_about_numpy
def empty_array_has_no_truth(np: Any) -> object:
    """2.2: the truth of an empty array raises ValueError. Before, it is false."""
    return _raises(ValueError, bool, np.zeros(0))


@_about_numpy
def cov_transposes_one_row(np: Any) -> object:
    """2.2: with `rowvar=False`, a matrix of one row is one observation. Before, it is one variable."""
    return np.cov(np.ones((1, 2)), rowvar=False).ndim == 2


@_about_numpy
def bincount_takes_uint64(np: Any) -> object:
    """2.2: `np.bincount` counts an array of `uint64`. Before, it raises TypeError."""
    return not _raises(TypeError, np.bincount, np.zeros(1, np.uint64))


@_about_numpy
def unique_takes_sorted(np: Any) -> object:
    """2.3: `np.unique` has the keyword `sorted`."""
    return not _raises(TypeError, lambda: np.unique(np.zeros(1), sorted=True))


@_about_numpy
def count_nonzero_gives_intp(np: Any) -> object:
    """2.3: `np.count_nonzero` of a whole array is an `np.intp`. Before, it is a Python int."""
    return type(np.count_nonzero(np.zeros(1))) is not int


@_about_numpy
def power_operator_promotes(np: Any) -> object:
    """2.3: `array ** scalar` takes a short cut only for Python's 2, -1 and 0.5, and otherwise is `np.power`.

    Before, any real scalar that equals -1, 0, 0.5, 1 or 2 has one, and then an array of floats keeps its dtype. An
    array of integers has one for 2: it keeps its dtype, or becomes `float64` if the 2 is a float.
    """
    return (np.ones(1, np.float32) ** np.float64(2)).dtype == np.float64


@_about_numpy
def power_takes_square_roots(np: Any) -> object:
    """2.3: `np.power` with the one exponent 0.5 is `np.sqrt`, which differs from `pow` at -0.0 and at -inf."""
    return np.isnan(np.power(np.full(2, -np.inf), 0.5)[0])


@_about_numpy
def norm_of_nothing_is_zero(np: Any) -> object:
    """2.3: a norm that is a maximum is zero for an empty array. Before, it raises ValueError."""
    return not _raises(ValueError, np.linalg.norm, np.zeros(0), np.inf)


@_about_numpy
def empty_subscript_checks_indices(np: Any) -> object:
    """2.3: an index array must be in range even if another axis is empty, so that nothing is chosen."""
    return _raises(IndexError, np.zeros((0, 1)).__getitem__, (slice(None), [1]))


@_about_numpy
def cond_is_real(np: Any) -> object:
    """2.3.3: `np.linalg.cond` is real. Before, it is complex for a complex matrix and a `p` other than 2 or -2."""
    return np.linalg.cond(np.ones((1, 1), complex), 1).dtype.kind == "f"


@_about_numpy
def hermitian_svd_signs_zeros(np: Any) -> object:
    """2.4.6: with `hermitian=True`, an eigenvalue of zero has a sign. Before, its row of `Vh` is zero."""
    return np.linalg.svd(np.zeros((1, 1)), hermitian=True).Vh.any()


@_about_numpy
def rank_of_nothing_is_zero(np: Any) -> object:
    """2.4.5: the `matrix_rank` of an empty matrix is zero. Before, it raises ValueError unless `tol` is given."""
    return not _raises(ValueError, np.linalg.matrix_rank, np.zeros((0, 0)))


@_about_numpy
def round_copies_integers(np: Any) -> object:
    """2.4: `np.round` of an array of integers is a new array. Before, it is the array itself, if `decimals >= 0`."""
    integers = np.zeros(1, np.int64)
    return np.round(integers) is not integers


@_about_numpy
def quantile_keeps_q(np: Any) -> object:
    """2.4: `np.quantile` and `np.percentile` leave `q` its own type.

    Before, for an array of floats, the first casts an `int`, `float` or `np.float64` to the array's dtype, and the
    second divides by a 100 of that dtype.
    """
    return np.quantile(np.ones(1, np.float32), np.float64(0.5)).dtype == np.float64


@_about_numpy
def where_checks_python_ints(np: Any) -> object:
    """2.5: `np.where` raises OverflowError for a Python int that does not fit the result's dtype. Before, it wraps."""
    return _raises(OverflowError, np.where, np.ones(1, bool), np.zeros(1, np.uint8), 300)


@_about_numpy
def eig_is_always_complex(np: Any) -> object:
    """2.5: `eig` and `eigvals` give complex arrays. Before, they are real for a real matrix with real eigenvalues."""
    return np.linalg.eigvals(np.ones((1, 1))).dtype.kind == "c"


@_about_numpy
def cond_takes_nan(np: Any) -> object:
    """2.5.4: `np.linalg.cond` goes on if singular values do not converge. Before, it raises LinAlgError."""
    return not _raises(np.linalg.LinAlgError, np.linalg.cond, np.full((2, 2), np.nan))


@_about_numpy
def every_fft_uses_out(np: Any) -> object:
    """2.5: `hfft`, `ifft2` and `irfft2` write to `out`. Before, they ignore it."""
    out = np.zeros(2)
    return np.fft.hfft(np.ones(2), out=out) is out


@_about_numpy
def interp_of_nothing_needs_no_samples(np: Any) -> object:
    """2.5: `np.interp` at no points is empty even if `xp` is. Before, that raises ValueError."""
    return not _raises(ValueError, np.interp, [], [], [])


@_about_numpy
def cross_refuses_2_vectors(np: Any) -> object:
    """2.5: `np.cross` raises ValueError for vectors of length two. Before, their third component is zero."""
    return _raises(ValueError, np.cross, np.zeros(2), np.zeros(2))


@_about_numpy
def joining_checks_python_ints(np: Any) -> object:
    """2.6: `np.concatenate` and `np.choose` raise OverflowError for a Python int out of range. Before, it wraps."""
    return _raises(OverflowError, np.concatenate, (300, np.zeros(1, np.uint8)), None)


@_about_numpy
def take_writes_any_out(np: Any) -> object:
    """2.5: the `out` of `np.take` may have any dtype. Before, it must cast safely to the array's."""
    return not _raises(TypeError, np.take, np.zeros(1, np.uint8), [0], None, np.zeros(1))


@_about_numpy
def triu_wraps_unsigned_zero(np: Any) -> object:
    """2.5: `np.triu` takes one from `k` in its own dtype, so an unsigned zero keeps nothing. Before, it wraps back."""
    return not np.triu(np.ones((1, 1)), np.uint8(0)).any()


@_about_numpy
def ufunc_at_takes_weak_scalars(np: Any) -> object:
    """2.6: `ufunc.at` promotes a Python number as a call of the ufunc does. Before, it makes an array of it."""
    return _raises(OverflowError, np.add.at, np.zeros(1, np.uint8), 0, 300)


@_about_numpy
def i0_overflows_late(np: Any) -> object:
    """2.6: `np.i0` overflows only if its result does, and is infinite at infinity. Before, it is NaN there."""
    return np.i0(np.inf) == np.inf


@_about_numpy
def unwrap_is_a_ufunc(np: Any) -> object:
    """2.6: `np.unwrap` promotes first, and its axis is the result's fastest. Before, it starts from a copy."""
    return np.unwrap(np.zeros((2, 2)), axis=0).flags.f_contiguous


@_about_numpy
def nanquantile_of_nans_promotes(np: Any) -> object:
    """2.5.5: several quantiles of NaNs alone have the dtype that numbers would give. Before, they have the array's."""
    return np.nanquantile(np.full(1, np.nan, np.float32), np.ones(1)).dtype == np.float64


@_about_numpy
def pinv_promotes_integers(np: Any) -> object:
    """2.6: `pinv` takes integers as floats. Before, `rtol=None` raises, and an empty result keeps the dtype."""
    return np.linalg.pinv(np.zeros((0, 0), np.int8)).dtype.kind == "f"

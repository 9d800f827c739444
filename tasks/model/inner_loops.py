"""The table of NumPy's and SciPy's ufuncs whose inner loops a kernel runs. A package finds those at run time.

NumPy's are private, so each is used only if it has the name and the signature that are listed here.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from kernelyard.tasks.model.types import ScalarType

#: The start of the name of each of SciPy's ufuncs. They are elementwise, and need no rows.
SPECIAL = "scipy.special."


class Place(NamedTuple):
    """Where some releases keep a ufunc."""

    module: str
    name: str
    #: As `ufunc.signature`, and empty for an elementwise one.
    signature: str = ""


class Ufunc(NamedTuple):
    #: In the order in which to try them. The first gives the layout, whose first core lengths serve the others too.
    places: tuple[Place, ...]
    #: The message of the LinAlgError that it reports by the invalid flag. Its other flags then mean nothing. If this is
    #: empty, none means anything, and if it is None, they all go to the caller's `np.errstate`.
    failure: str | None = None
    #: Whether it writes its first input too.
    overwrites: bool = False


def _linalg(name: str, signature: str, failure: str | None, *older: str, overwrites: bool = False) -> Ufunc:
    """NumPy 2.0 has no length `p`, but one ufunc for wide matrices and one for tall ones, which share their loops."""
    places = [(name, signature), *((each, signature.replace("p", "n")) for each in older)]
    return Ufunc(tuple(Place("numpy.linalg._umath_linalg", *place) for place in places), failure, overwrites)


def _fft(name: str, signature: str) -> Ufunc:
    return Ufunc((Place("numpy.fft._pocketfft_umath", name, signature),))


_SINGULAR = "Singular matrix"
_INDEFINITE = "Matrix is not positive definite"
_EIGENVALUES = "Eigenvalues did not converge"
_SVD = "SVD did not converge"
_LEAST_SQUARES = "SVD did not converge in Linear Least Squares"
_QR = "Incorrect argument found while performing QR factorization"

UFUNCS = {
    "solve": _linalg("solve", "(m,m),(m,n)->(m,n)", _SINGULAR),
    "solve_vector": _linalg("solve1", "(m,m),(m)->(m)", _SINGULAR),
    "inv": _linalg("inv", "(m, m)->(m, m)", _SINGULAR),
    "inv_or_nan": _linalg("inv", "(m, m)->(m, m)", ""),
    "cholesky_lo": _linalg("cholesky_lo", "(m,m)->(m,m)", _INDEFINITE),
    "cholesky_up": _linalg("cholesky_up", "(m,m)->(m,m)", _INDEFINITE),
    "det": _linalg("det", "(m,m)->()", None),
    "slogdet": _linalg("slogdet", "(m,m)->(),()", None),
    "eig": _linalg("eig", "(m,m)->(m),(m,m)", _EIGENVALUES),
    "eigvals": _linalg("eigvals", "(m,m)->(m)", _EIGENVALUES),
    "eigh_lo": _linalg("eigh_lo", "(m,m)->(m),(m,m)", _EIGENVALUES),
    "eigh_up": _linalg("eigh_up", "(m,m)->(m),(m,m)", _EIGENVALUES),
    "eigvalsh_lo": _linalg("eigvalsh_lo", "(m,m)->(m)", _EIGENVALUES),
    "eigvalsh_up": _linalg("eigvalsh_up", "(m,m)->(m)", _EIGENVALUES),
    "svdvals": _linalg("svd", "(m,n)->(p)", _SVD, "svd_n"),
    "svdvals_or_nan": _linalg("svd", "(m,n)->(p)", "", "svd_n"),
    "svd_reduced": _linalg("svd_s", "(m,n)->(m,p),(p),(p,n)", _SVD, "svd_n_s"),
    "svd_full": _linalg("svd_f", "(m,n)->(m,m),(p),(n,n)", _SVD, "svd_n_f"),
    "qr_raw": _linalg("qr_r_raw", "(m,n)->(p)", _QR, "qr_r_raw_n", overwrites=True),
    "qr_reduced": _linalg("qr_reduced", "(m,n),(k)->(m,k)", _QR),
    "qr_complete": _linalg("qr_complete", "(m,n),(n)->(m,m)", _QR),
    "lstsq": _linalg("lstsq", "(m,n),(m,nrhs),()->(n,nrhs),(nrhs),(),(p)", _LEAST_SQUARES, "lstsq_n"),
    "fft": _fft("fft", "(n),()->(m)"),
    "ifft": _fft("ifft", "(m),()->(n)"),
    "rfft_even": _fft("rfft_n_even", "(n),()->(m)"),
    "rfft_odd": _fft("rfft_n_odd", "(n),()->(m)"),
    "irfft": _fft("irfft", "(m),()->(n)"),
}


class Loop(NamedTuple):
    """One ufunc's inner loop for some dtypes."""

    #: A key of `UFUNCS`, or the full name of one of SciPy's.
    name: str
    inputs: tuple[ScalarType, ...]
    outputs: tuple[ScalarType, ...]

    @property
    def needs_scipy(self) -> bool:
        return self.name.startswith(SPECIAL)

    @property
    def ufunc(self) -> Ufunc:
        if not self.needs_scipy:
            return UFUNCS[self.name]
        # With SciPy's support for other array libraries turned on, the public name is that of a wrapper.
        name = self.name.removeprefix(SPECIAL)
        return Ufunc((Place("scipy.special", name), Place("scipy.special._ufuncs", name)))

    @property
    def types(self) -> tuple[ScalarType, ...]:
        return self.inputs + self.outputs

    @property
    def cores(self) -> list[list[str]]:
        """The names of each operand's core axes."""
        groups = re.findall(r"\((.*?)\)", self.ufunc.places[0].signature) or [""] * len(self.types)
        return [re.findall(r"\w+", group) for group in groups]

    @property
    def lengths(self) -> list[str]:
        """Those names, each once, in the order in which the loop takes their lengths."""
        return list(dict.fromkeys(name for core in self.cores for name in core))

    @property
    def symbol(self) -> str:
        """Of the `ky_loop` that the link sets aside for it."""
        return "_".join(["ky_loop", self.name.replace(".", "_"), *map(str, self.types)])

import ctypes
import itertools
import math

import numpy as np
import pytest

from kernelyard.tasks.link.clang import compile_c
from kernelyard.tasks.link.linker import linker_of
from kernelyard.tasks.link.runtime import SOURCES
from kernelyard.tasks.model.targets import host_target
from support.compare import same


def rounded(x, digits):
    return round(x, digits)


def test_round_breaks_ties_to_even_at_every_place():
    ties = [(sign * odd / 2 ** (d + 1), d) for sign in (1, -1) for odd in (1, 3, 199, 2**53 - 1) for d in (0, 1, 2, 40)]
    whole = itertools.product((0.0, -0.3, 5.0, 5.5, 15.0, -25.0, 95.0, 994.9, 999.5, 2500.0, 2501.0), range(-5, 1))
    extreme = itertools.product((5e-324, 1.5e-300, 2.675, 1e22, 4.9e307), (-400, -308, -21, 2, 300, 323, 400))
    same(rounded, "(float, int)", *ties, *whole, *extreme)


NAMES = "sqrt exp log sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
SIZES = 0, 5e-324, 1e-200, 1e-9, 0.3, 0.8, 1, 1.7, 30, 710, 1e9, 1e200, 1.7e308, math.inf, math.nan


@pytest.fixture(scope="module")
def windows_functions(tmp_path_factory):
    """They are plain C, so they run here too."""
    folder, target = tmp_path_factory.mktemp("complex"), host_target()
    (folder / "table.c").write_text(
        '#include "systems/complex_functions.h"\n'
        '#define EACH(name) __attribute__((visibility("default"))) void on_##name(double *z, int64_t n) {'
        " for (; n--; z += 2) { ky_pair w = ky_##name(z[0], z[1]); z[0] = w.x, z[1] = w.y; } }\n"
        "KY_EACH_COMPLEX_FUNCTION(EACH)"
    )
    code, exported = compile_c("table.c", folder, target, SOURCES), [f"on_c{name}" for name in NAMES.split()]
    (folder / "table.so").write_bytes(linker_of(target).link_shared([code], exported, target, "table.so").binary)
    return ctypes.CDLL(folder / "table.so")


@pytest.mark.skipif(host_target().system != "linux", reason="glibc's functions are the reference")
@pytest.mark.parametrize("name", NAMES.split())
def test_the_complex_functions_for_windows_agree_with_glibc(windows_functions, name):
    parts = [sign * size for size in SIZES for sign in (1.0, -1.0)]
    z = np.array([complex(x, y) for x in parts for y in parts])
    if name == "acosh":  # NumPy 2.0 has a function of its own, which differs from C's here.
        z = z[~((z.real == 0) & np.isnan(z.imag))]
    with np.errstate(all="ignore"):
        expected, got = getattr(np, name)(z), z.copy()
    getattr(windows_functions, f"on_c{name}")(ctypes.c_void_p(got.ctypes.data), ctypes.c_int64(z.size))
    for part in (np.real, np.imag):
        # Beside a NaN, and for an infinite angle, the C standard leaves signs open.
        signed = ~np.isnan(expected) & ~np.isnan(z) & (np.isfinite(z) | name.startswith(("a", "log", "sqrt")))
        np.testing.assert_allclose(abs(part(got)), abs(part(expected)), rtol=2e-15, atol=1e-300)
        assert (np.signbit(part(got)) == np.signbit(part(expected)))[signed].all()

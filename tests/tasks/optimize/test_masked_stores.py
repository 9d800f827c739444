"""A masked store leaves the other elements unwritten, so threads with disjoint masks can share its target."""

import itertools
import mmap

import numpy as np
import pytest

from kernelyard.tasks.model.targets import fallbacks, host_target
from support import compare
from support.snippets import snippet, snippet_program

STORES = [
    "a[m] = 1",
    "a[m] = a[m] * b[m]",
    "np.add(b, b, out=a, where=m)",
    "np.copyto(a, b, where=m)",
    "np.multiply(a[::-1], b, out=a, where=m)",
]


@pytest.fixture(params=dict.fromkeys([host_target(), fallbacks(host_target())[-1]]), ids=lambda target: target.name)
def each_target(request, monkeypatch):
    monkeypatch.setattr(compare, "host_target", lambda: request.param)


@pytest.mark.linux("a private mapping that follows its file until a page is written")
@pytest.mark.usefixtures("each_target")
@pytest.mark.parametrize(
    ("code", "dtype"),
    [*itertools.product(STORES, ["uint8", "float64"]), ("a[m] = np.inf; np.nan_to_num(a, False)", "float64")],
)
def test_a_page_with_no_chosen_element_is_not_written(code, dtype, tmp_path):
    page = mmap.PAGESIZE // np.dtype(dtype).itemsize
    shared = np.memmap(tmp_path / "items", dtype, "w+", shape=2 * page)
    private = np.memmap(tmp_path / "items", dtype, "c").view(np.ndarray)
    # It starts three elements in, so that a vector lies across the two pages.
    a, b, m = private[3:], np.ones(2 * page - 3, dtype), np.arange(3, 2 * page) < page
    function = snippet_program(code, "a = b = m = 0").function()
    arguments = [{"a": a, "b": b, "m": m}[name] for name in function.__code__.co_varnames]
    compare.compiled(function, tuple(map(compare.type_of, arguments)))(*arguments)
    shared[:] = 7
    assert (a[m] != 7).all() and (a[~m] == 7).all()


@pytest.mark.parametrize(
    "arguments",
    [
        "2.5, where=m",
        "b, where=n > 2",
        "b[None], where=m[:, None]",
        "m, where=[True, False, True]",
        "b, where=m[:n]",
        "b[:n], where=m",
        "a.T, where=a.T > 2",
        "b, where=[1, 0, 2]",
        "b, where=n - 1",
        "b, where=False",
        "b, where=m[None, None]",
    ],
)
def test_copyto_broadcasts_its_source_and_its_mask(arguments):
    arrays = "a = np.arange(9.0).reshape(3, 3); b = -np.arange(3); m = np.array([True, False, True])"
    snippet(f"np.copyto(a, {arguments})", *(f"{arrays}; n = {n}" for n in (1, 2, 3)))


@pytest.mark.usefixtures("each_target")
@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "complex128"])
def test_the_chosen_elements_get_their_values(dtype):
    code = "\n".join(line.replace("a[", f"t[{k}][").replace("a,", f"t[{k}],") for k, line in enumerate(STORES))
    code += "\nt[5, ::-1][m] = 0\nt[6:].T[m] = 0\nnp.copyto(t[6, 1:], t[6, :-1], where=m[1:] ^ (t[6, :-1] == 0))"
    arrays = f"t = (np.arange(8 * n).reshape(8, n) % 5).astype('{dtype}'); b = t[1, ::-1].copy()"
    snippet(code, *(f"n = {n}; {arrays}; m = np.arange(n) % 7 % 3 > 0" for n in (2, 3, 64, 151)))


@pytest.mark.parametrize("store", ["t[t < 0] = 0", "np.copyto(t, 0, where=t < 0)", "np.add(t, 9, out=t, where=t < 0)"])
@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_a_masked_store_into_a_selection(store, dtype):
    """For integers the outer mask is a constant, and the inner one must not be taken for it."""
    code = f"ok = ~np.isnan(x); t = x[ok]; {store}; out[ok] = t"
    snippet(code, f"x = np.arange(70, dtype='{dtype}') % 5 - 2; out = np.full_like(x, 99)")


def test_copyto_refuses_an_array_of_numbers_as_a_mask():
    function = snippet_program("np.copyto(a, 0, where=a)", "a = 0").function()
    assert "booleans for `where`" in compare.refusal(function, "(int64[:],)")


def test_copyto_casts_no_element_that_it_leaves_out():
    function = snippet_program("np.copyto(a, b, where=b < 2)", "a = b = 0").function()
    kernel, a = compare.compiled(function, "(float32[::1], float64[::1])"), np.zeros(70, np.float32)
    with np.errstate(all="raise"):
        kernel(a, np.tile([1, 1e300], 35))
    assert a.tolist() == [1, 0] * 35


def test_nan_to_num_without_a_copy_needs_an_array_and_writes_no_integers():
    values = "3", "math.inf", "1j", "[1.0, math.nan]", "(1, 2)", "np.arange(3); x.flags.writeable = False"
    snippet("np.nan_to_num(x, copy)", *(f"copy = {copy}; x = {x}" for x in values for copy in (False, True)))

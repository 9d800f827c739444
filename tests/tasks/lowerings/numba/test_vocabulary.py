"""Numba's own functions and types, read from its objects and from their stand-ins. Numba is the oracle."""

import ctypes
import importlib
import re
import sys
import warnings
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.extending import intrinsic
from numba.np.linalg import _LAPACK

from kernelyard.pipeline import adopt
from support.against_numba import as_numba
from support.compare import agree, compile_many, compiled, refusal

pytestmark = pytest.mark.filterwarnings("ignore::numba.NumbaWarning")

TEXT = Path(__file__).with_name("vocabulary.py").read_text()
ARGUMENTS = np.array([1.5, 200, 3], np.float32), 2**32 + 300
COMPARED = "overloads", "object_mode", "types_and_loops", "lists", "dicts", "classes"


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    """The functions as they are written, and as an adopted package has them."""
    package = tmp_path_factory.mktemp("vocabulary") / "spoken"
    package.mkdir()
    (package / "_jit.py").write_text(Path(adopt.__file__).with_name("_jit.py").read_text())
    (package / "real.py").write_text(TEXT)
    adopted = re.sub(r"from numba\S* import", "from ._jit import", TEXT).replace("import numba", "from . import _jit")
    (package / "adopted.py").write_text(adopted)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(package.parent)
        yield {name: importlib.import_module(f"spoken.{name}") for name in ("real", "adopted")}
    for name in [name for name in sys.modules if name.partition(".")[0] == "spoken"]:
        del sys.modules[name]


@pytest.fixture(scope="module", params=["real", "adopted"])
def module(request, modules):
    return modules[request.param]


@pytest.mark.slow
@pytest.mark.parametrize("name", COMPARED)
def test_answers(modules, name):
    for kernel in compile_many([(getattr(each, name), "(float32[::1], int64)") for each in modules.values()], "numba"):
        agree(kernel, getattr(modules["real"], name), ARGUMENTS)


def test_typed_containers_are_returned_as_plain_ones(module):
    assert compiled(module.containers, "(int64,)", "numba")(2**16 + 300) == ({300: [44]}, [])


def test_warnings_name_the_callers_that_numba_does(modules):
    def caught(function):
        with warnings.catch_warnings(record=True) as found:
            warnings.simplefilter("always")
            (lambda: function(3))()
        return [(str(each.message), each.category, each.filename, each.lineno) for each in found]

    real = modules["real"].warns
    outcome(real)
    assert caught(compiled(modules["adopted"].warns, "(int64,)", "numba")) == caught(real) != []


def outcome(function):
    with warnings.catch_warnings(action="ignore"):
        return function(3)


def test_a_call_that_no_overload_takes(module):
    message = refusal(module.no_overload, "(int64,)", "numba")
    assert "no overload of `square_sum` takes (unicode_type)" in message
    assert "TypingError: cannot take" in message


def test_a_typed_container_refuses_the_losses_that_numba_does():
    def truncates(x):
        items = numba.typed.List([1])
        items.append(x)

    assert "holds int64, and is given float64" in refusal(truncates, "(float64,)", "numba")


def test_typed_globals_keep_their_types():
    items, table = numba.typed.List([np.float32(0.1)]), numba.typed.Dict.empty(numba.int8, numba.float32)
    table[1] = 0.1

    def read(n):
        return items[0] * items[0], table[n] * table[n]

    assert compiled(read, "(int64,)", "numba")(257) == (np.float32(0.1) ** 2,) * 2


def test_a_cfunc_converts_to_its_signature():
    @numba.cfunc("uint8(float32)")
    def rounded(x):
        return x + 256

    def call(x):
        return rounded(x)

    as_numba((call, (np.float32(2.5),)))


@pytest.mark.slow
def test_stencils():
    @numba.stencil
    def lopsided(a, scale):
        return (a[0, 1] + a[-2, 0]) * scale

    @numba.stencil(neighborhood=((-1, 2),), cval=7.5, standard_indexing=("weights",))
    def weighted(a, weights):
        total = a[-1:1].sum()
        for k in range(-1, 3):
            total += a[k] * weights[k + 1]
        return total

    def sweeps(grid, row):
        return lopsided(grid, 3), weighted(row, row), lopsided(grid, 0.5, out=np.ones(grid.shape))

    grid = np.arange(200, 212, dtype=np.uint8).reshape(4, 3)
    as_numba((sweeps, (grid, np.arange(6.0)), (grid[:2], np.arange(3.0))))


def test_a_method_that_only_an_extension_could_add():
    def call(x):
        return x.tenth()

    assert "make it a function with `@overload`" in refusal(call, "(float64[:],)", "numba")


@intrinsic
def _raw(context, x):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (_raw, "is an `@intrinsic`"),
        (_LAPACK, "use `np.linalg`"),
        (numba.carray, "pass an array"),
        (numba.stencil, "put `@stencil` on a function"),
        (ctypes.CFUNCTYPE(None)(print), "ctypes or cffi"),
        (numba.gdb, "only Numba can compile"),
    ],
)
def test_what_needs_numba_is_named_with_a_way_round(subject, words):
    def call(x):
        return subject(x)

    assert words in refusal(call, "(int64,)", "numba")

"""What Numba is timed on."""

import textwrap

import numpy as np
import pytest

from kernelyard.tasks.model.types import FLOAT64
from kernelyard.tasks.tools.trials.captured_calls import Call
from kernelyard.tasks.tools.trials.importing import KernelLocation, find
from kernelyard.tasks.tools.trials.numba_rivals import compile_time, uncompiled
from kernelyard.tasks.tools.trials.timing import sample_numba

pytestmark = pytest.mark.slow

SOURCE = """
    import numba

    def power(x, n):
        return 1.0 if n == 0 else x * power(x, n - 1)

    def scaled_by(factor, inner):
        def scaled(x):
            return factor * inner(x, 2)
        return scaled

    tripled = scaled_by(3, power)

    @numba.njit(fastmath=True, cache=True)
    def halved(x):
        return x / 2

    def both(x):
        return halved(tripled(x))
    """


@pytest.fixture(scope="module")
def at(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rivals")
    (folder / "rival_kernels.py").write_text(textwrap.dedent(SOURCE))
    return lambda name, **fields: KernelLocation((str(folder),), "rival_kernels", name, **fields)


def test_callees_of_every_kind_are_compiled_anew_and_the_module_is_left_alone(at):
    assert uncompiled(at("both"), (FLOAT64,))(2.0) == 6.0
    assert find(at("halved")).signatures == [] and find(at("tripled"))(2.0) == 12.0
    assert not hasattr(find(at("power")), "py_func")
    halved = uncompiled(at("halved"), (FLOAT64,))
    assert halved.targetoptions["fastmath"]
    for compiles in (True, False):
        with compile_time() as time:
            halved(1.0)
        assert (time.wall_s > 0) == compiles


def test_a_ufunc_is_compiled_once_for_all_its_sizes(at):
    location = at("tripled", layout="")
    first, second = (sample_numba(location, Call.of([np.ones(n)]), (FLOAT64,), False) for n in (3, 30))
    assert (first.size, second.size, second.compiling) == (3, 30, None) and first.compiling.wall_s > 0

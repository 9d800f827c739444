"""The kernels of `configs/cuda.toml` that reduce, count, nest or take several launches."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from support.grids import same_on_grid

pytestmark = [pytest.mark.linux("the ELF library that simulates a GPU"), pytest.mark.slow]

EXAMPLES = Path(__file__).parents[3] / "configs" / "kernels" / "grid_style.py"


def numbers(*shape, dtype=float):
    return np.random.default_rng(sum(shape)).uniform(-2, 2, shape).astype(dtype)


CALLS = {
    "dot": lambda n: (numbers(n), numbers(n + 1)),
    "extremes": lambda n: (np.where(np.arange(n) == 99, np.nan, numbers(n)),),
    "histogram": lambda n: (numbers(n), -1.0, 1.5, np.zeros(7, np.int64)),
    "transpose": lambda n: (numbers(n, 5, dtype=np.float32), np.zeros((5, n), np.float32)),
    "normalize": lambda n: (numbers(n),),
    "diffuse": lambda n: (numbers(n, 4, dtype=np.float32), np.zeros((n, 4), np.float32), n % 4),
}


@pytest.mark.parametrize("name", CALLS)
def test_it_agrees_with_python(name):
    calls = (lambda n=n: CALLS[name](n) for n in (3, 0, 150))
    same_on_grid(runpy.run_path(str(EXAMPLES))[name], *calls, rtol=1e-12, assemble=False)

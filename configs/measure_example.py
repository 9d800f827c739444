"""The workload of example.toml, which gives `kernelyard measure` and `kernelyard verify` their arguments."""

import runpy
from pathlib import Path

import numpy as np
from loop_style import algebra, grids, physics, sequences


def size(small, large):
    """Long enough to time when compiled, and short enough to repeat in Python."""
    return round((small * large) ** 0.5)


inputs = runpy.run_path(str(Path(__file__).parent / "inputs" / "example.py"))
for module in (algebra, grids, physics, sequences):
    for name in vars(module).keys() & inputs.keys():
        if name[0] != "_" and callable(inputs[name]):
            getattr(module, name)(*inputs[name](np.random.default_rng(0), size))

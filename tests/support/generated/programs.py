"""A generated kernel with its calls, as text, so that a failure prints its own reproduction."""

import functools
import linecache
import math
from dataclasses import dataclass

import numpy as np

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
#: The usual dtypes are listed more than once, to be drawn more often.
DTYPES = ["float64", "int64", "float32", "float64", "bool", *INTEGERS, "float64", "complex128", "complex64"]


def sample(seed, shape, dtype, wild=False):
    """Small multiples of a quarter, whose sums are exact in any order. A wild array has extreme values too."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    values = rng.integers(0 if dtype.kind in "bu" else -9, 2 if dtype.kind == "b" else 10, shape)
    if dtype.kind in "fc":
        values = values / 4 + (0.25j * rng.integers(-9, 10, shape) if dtype.kind == "c" else 0)
    values = np.array(values, dtype)
    if wild and dtype.kind in "iuf":
        extremes = [np.nan, np.inf, -np.inf, -0.0, 1e30, 0.1] if dtype.kind == "f" else _limits(dtype)
        np.copyto(values, rng.choice(np.array(extremes, dtype), shape), where=rng.random(shape) < 0.3)
    return values


def _limits(dtype):
    return [np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max // 2 + 1]


def namespace():
    return {"np": np, "math": math, "sample": sample, "nan": math.nan, "inf": math.inf}


@functools.lru_cache
def _code_of(call):
    return compile(call, "<call>", "exec")


@dataclass(frozen=True, repr=False)
class Program:
    parameters: tuple[str, ...]
    body: tuple[str, ...]
    #: For each call, statements that assign the parameters.
    calls: tuple[str, ...]
    #: Whether the results may differ in their last places.
    rounds: bool = False
    #: Classes that it names.
    classes: tuple[type, ...] = ()

    @property
    def source(self):
        return f"def kernel({', '.join(self.parameters)}):\n" + "".join(f"    {line}\n" for line in self.body)

    def __repr__(self):
        return f"\n{self.source}\n" + "".join(f"{call}\n" for call in self.calls)

    def function(self):
        path = f"<generated {hash(self.source)}>"
        linecache.cache[path] = (len(self.source), None, self.source.splitlines(keepends=True), path)
        scope = namespace() | {cls.__name__: cls for cls in self.classes}
        exec(compile(self.source, path, "exec"), scope)
        return scope["kernel"]

    def arguments(self, call):
        """New arguments for one of the calls, with their views and aliases."""
        scope = namespace()
        exec(_code_of(call), scope)
        return tuple(scope[name] for name in self.parameters)

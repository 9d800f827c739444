"""Give JAX the same array kernels, with `jax.numpy` in place of NumPy: on the CPU, on one thread, with float64."""

from __future__ import annotations

import functools
import os
import time
import warnings
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

#: Tracing unrolls Python's loops, and XLA may take many minutes over a trace of some thousand operations.
_MOST_OPERATIONS = 1500


@dataclass(frozen=True)
class Compiled:
    executable: Any
    #: The positions of the arguments that are not compiled in.
    traced: tuple[int, ...]
    #: The CPU that tracing and compiling took.
    seconds: float

    def place(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        """A user of JAX keeps arrays in its memory, so putting them there is not timed."""
        placed = (_jax().device_put(value) if k in self.traced else value for k, value in enumerate(arguments))
        return _jax().block_until_ready(tuple(placed))

    def __call__(self, *arguments: Any) -> Any:
        return _jax().block_until_ready(self.executable(*(arguments[k] for k in self.traced)))


def compile_with_jax(function: Any, arguments: tuple[Any, ...]) -> Compiled | None:
    """None if JAX refuses it, as it does a store to an array, and a branch or a shape that depends on the data."""
    jax = _jax()
    # An int counts the trips of a loop or sets a shape, and JAX must know those.
    traced = tuple(k for k, value in enumerate(arguments) if not isinstance(value, int))
    static = [k for k in range(len(arguments)) if k not in traced]
    start = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore"):
            trace = jax.jit(_with_jax_numpy(function), static_argnums=static).trace(*arguments)
    except Exception:  # It has no one class for refusals.
        return None
    if len(trace.jaxpr.eqns) > _MOST_OPERATIONS:
        print(f"JAX unrolls {function.__name__} into {len(trace.jaxpr.eqns)} operations, so it is not compiled.")
        return None
    return Compiled(trace.lower().compile(), traced, time.process_time() - start)


def _with_jax_numpy(function: Any) -> Any:
    namespace = {name: _jax().numpy if value is np else value for name, value in function.__globals__.items()}
    for name, value in function.__globals__.items():
        if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
            namespace[name] = FunctionType(value.__code__, namespace, name, value.__defaults__)
    return namespace[function.__name__]


@functools.cache
def _jax() -> Any:
    """It starts threads, so it is imported only once the harness has made its last fork."""
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_cpu_multi_thread_eigen=false".strip()
    os.environ["PJRT_NPROC"] = "1"  # XLA keeps one worker even so, and the timings count its CPU too.
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.jit(lambda x: jax.numpy.sum(2 * x + 1))(np.ones(3, np.float32))  # As warm as the other compilers.
    return jax

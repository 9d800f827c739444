"""Run an original again under small changes, to tell whether a difference from the kernel means anything."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from kernelyard.tasks.tools.trials.captured_calls import Call, arrays_in


def perturbed(call: Call, seed: int) -> Call:
    """The call, with each float moved by a few units in its last place."""
    rng = np.random.default_rng(seed)

    def factor(value: Any) -> Any:
        return 1 + np.finfo(np.asarray(value).dtype).eps * rng.integers(-8, 9, np.shape(value))

    def perturb(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(perturb, value))
        return type(value)(value * factor(value)) if isinstance(value, float | complex | np.inexact) else value

    values = call.values()
    with np.errstate(all="ignore"):
        for array in arrays_in(values):
            if array.dtype.kind in "fc" and array.flags.writeable:
                array *= factor(array)
        return Call.of(perturb(values))


@contextlib.contextmanager
def filling_empty_arrays(filler: int) -> Iterator[None]:
    def fill(array: Any, /, *args: Any, **keywords: Any) -> None:
        if array.dtype.kind in "biufc":
            array.fill(filler)

    with _after_each(("empty", "empty_like"), fill):
        yield


def searches_unsorted(run: Callable[[], object]) -> bool:
    """Whether it calls `np.searchsorted` on an array that is not in order."""
    in_order = []

    def note(places: Any, /, a: Any, v: Any, side: str = "left", sorter: Any = None) -> None:
        table = np.asarray(a) if sorter is None else np.take(a, sorter)
        in_order.append(np.array_equal(table, np.sort(table), equal_nan=table.dtype.kind in "fc"))

    with _after_each(("searchsorted",), note):
        run()
    return not all(in_order)


@contextlib.contextmanager
def _after_each(names: Sequence[str], action: Callable[..., None]) -> Iterator[None]:
    """Give `action` the result and the arguments of each call to these of NumPy's functions, wherever imported."""

    def watching(function: Callable[..., Any]) -> Callable[..., Any]:
        def watched(*args: Any, **keywords: Any) -> Any:
            result = function(*args, **keywords)
            action(result, *args, **keywords)
            return result

        return watched

    functions = {name: getattr(np, name) for name in names}
    scopes = [vars(module) for module in list(sys.modules.values()) if type(module) is ModuleType]
    places = [(scope, name) for scope in scopes for name in names if scope.get(name) is functions[name]]
    for scope, name in places:
        scope[name] = watching(functions[name])
    try:
        yield
    finally:
        for scope, name in places:
            scope[name] = functions[name]

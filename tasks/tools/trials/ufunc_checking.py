"""Compare one loop of a ufunc with its core function, which CPython or Numba calls once for each comparison."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any

import numpy as np

from kernelyard.tasks.model.groups import NUMBA
from kernelyard.tasks.resolve.callables import parameters
from kernelyard.tasks.tools.trials import checking
from kernelyard.tasks.tools.trials.captured_calls import Call
from kernelyard.tasks.tools.trials.checking import CheckResult, Difference, Subject, Trial
from kernelyard.tasks.tools.trials.importing import interpreting_dispatchers, original
from kernelyard.tasks.tools.trials.numba_checking import NumbaTrial
from kernelyard.tasks.tools.trials.numba_originals import NumbaMissing, NumbaRefuses, numba_original
from kernelyard.tasks.tools.trials.outcomes import Outcome
from kernelyard.tasks.tools.trials.ufunc_operands import Operands

#: An elementwise loop is given this many copies of the arguments, to reach its vectors and its remainder.
_COPIES = 37
#: So many of the cores in each of the workloads' calls are tried.
_CORES_OF_A_CALL = 4


def check(subject: Subject, recorded: Sequence[Call], examples: int) -> CheckResult:
    try:
        if (trial := _trial(subject, recorded, examples)) is None:
            return checking.NOT_BUILT
        with contextlib.nullcontext() if isinstance(trial, NumbaTrial) else interpreting_dispatchers():
            return trial.run()
    except (NumbaMissing, NumbaRefuses) as error:
        return CheckResult(0, 0, {}, Difference("", str(error)))


def _trial(subject: Subject, recorded: Sequence[Call], examples: int) -> Trial | None:
    ufunc, function = checking.built_kernel(subject), original(subject.location)
    operands = Operands(subject.location.layout or "", subject.signature)
    if not isinstance(ufunc, np.ufunc) or (dtypes := _loop_of(ufunc, operands)) is None:
        return None
    fitted = filter(None, (operands.of_call(call.values()) for call in recorded))
    cores = (core for given in fitted for core in itertools.islice(operands.cores(given), _CORES_OF_A_CALL))
    common = subject, _Core(ufunc, dtypes, operands, function), function, [*map(Call.of, cores)], examples
    if NUMBA not in subject.group.extensions:
        return _UfuncTrial(*common)
    return _NumbaTrial(*common, numba_original(subject.location))


def _loop_of(ufunc: np.ufunc, operands: Operands) -> tuple[np.dtype[Any], ...] | None:
    loops = (tuple(map(np.dtype, types.replace("->", ""))) for types in ufunc.types)
    return next((loop for loop in loops if [*loop[: len(operands.dtypes)]] == operands.dtypes), None)


class _Core:
    """Takes the core function's arguments and gives its result, by way of one loop of the ufunc."""

    def __init__(
        self, ufunc: np.ufunc, dtypes: tuple[np.dtype[Any], ...], operands: Operands, function: FunctionType
    ) -> None:
        self._run: Callable[..., Any] = functools.partial(ufunc, signature=dtypes)
        self._parameters = inspect.Signature(parameters(function))
        self.operands, self.results = operands, dtypes[ufunc.nin :]

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        given = self.operands.of_core([*self._parameters.bind(*args, **keywords).arguments.values()])
        if self.operands.layout:
            result = self._run(*given)
            return result if self.operands.returns else None
        columns = self._run(*(np.full(_COPIES, x) for x in given))
        return tuple(map(_common, columns)) if isinstance(columns, tuple) else _common(columns)


def _common(column: np.ndarray[Any, Any]) -> Any:
    """The value of all the copies, or else the copies themselves, which no original will agree with."""
    return column[0] if np.allclose(column, column[0], rtol=1e-5, atol=0, equal_nan=True) else column


class _UfuncTrial(Trial):
    kernel: _Core

    def _compare_call(self, call: Call, seconds: float, *, converted: bool = False) -> Difference | str:
        return super()._compare_call(Call.of(self.kernel.operands.conformed(call.values())), seconds)

    def _try_other_forms(self, call: Call, seconds: float, count: int) -> None:
        """It is NumPy that converts a ufunc's operands."""

    def _expect(self, call: Call, seconds: float) -> Outcome:
        """With the result as the outputs would hold it."""
        outcome = super()._expect(call, seconds)
        if outcome.error or not self.kernel.operands.returns:
            return replace(outcome, result=None)
        parts = outcome.result if isinstance(outcome.result, tuple) else (outcome.result,)
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                stored = tuple(map(self._stored, parts, self.kernel.results))
            except (TypeError, ValueError, OverflowError) as error:
                return replace(outcome, result=None, error=error)
        undefined = outcome.undefined or any("invalid value" in str(warning.message) for warning in caught or ())
        return replace(outcome, result=stored if stored[1:] else stored[0], undefined=undefined)

    def _stored(self, value: Any, dtype: np.dtype[Any]) -> Any:
        if value is None:
            raise TypeError("the function returns None")
        output = np.empty(np.shape(value), dtype)
        output[()] = np.asarray(value) if NUMBA in self.subject.group.extensions else value
        return output[()]


class _NumbaTrial(_UfuncTrial, NumbaTrial):
    @property
    def _maker(self) -> Callable[[Subject, Sequence[Call], int], Trial | None]:
        return _trial

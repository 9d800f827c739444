"""Compare one job of a built package with its Python original."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from kernelyard.tasks.ir.groups import Group
from kernelyard.tasks.ir.types import Signature
from kernelyard.tasks.resolve.callables import parameters
from kernelyard.tasks.trials.calls import Call, arrays_in
from kernelyard.tasks.trials.examples import generate, simplifications
from kernelyard.tasks.trials.outcomes import (
    Outcome,
    TooLong,
    attempt,
    brief,
    cpu_deadline,
    difference,
    memory_allowance,
)
from kernelyard.tasks.trials.recording import Origin, original
from kernelyard.tasks.trials.records import fit_with_records, typed_values

#: CPU seconds for the original on made-up arguments, which may never let its loops end, and on a cast real call.
_GENERATED_S, _CAST_S = 0.5, 10.0
#: A made-up integer may become an array's length.
_GENERATED_BYTES = 1 << 30
#: A job stops making up arguments once this many have run out of time.
_MAX_TOO_LONG = 5
_SHRINKING_S = 10.0
_NUDGES = 6
#: How a kernel's messages show that it stopped at one of the documented differences from Python.
_LIMITS = ("64 bits", "would be a float", "would be complex")
_RETURNED, _RAISED, _TOO_LONG = "returned", "raised", "the original took too long"


@dataclass(frozen=True)
class Subject:
    origin: Origin
    #: The package's folder, and the kernel's name in it.
    folder: str
    name: str
    signature: Signature
    group: Group


@dataclass(frozen=True)
class Difference:
    #: The smallest that were found to show it.
    arguments: str
    message: str


@dataclass(frozen=True)
class Findings:
    #: Comparisons in which both returned the same, and in which both raised the same.
    returned: int
    raised: int
    #: How many inputs could not be compared, by reason.
    skipped: dict[str, int]
    difference: Difference | None


def check(subject: Subject, recorded: Sequence[Call], examples: int) -> Findings:
    kernel = getattr(getattr(_package(subject.folder), subject.group.name, None), subject.name, None)
    if kernel is None:
        return Findings(0, 0, {}, Difference("", "the package does not have it; build it again"))
    trial = Trial(subject, kernel, original(subject.origin))
    _interpret_dispatchers()
    return trial.run(recorded, examples)


@dataclass(frozen=True)
class Trial:
    subject: Subject
    kernel: Callable[..., Any]
    function: FunctionType

    def run(self, recorded: Sequence[Call], examples: int) -> Findings:
        """Try the workloads' calls and then made-up ones, up to the first difference."""
        fitted = filter(None, (fit_with_records(call, self.subject.signature, self.function) for call in recorded))
        inputs = [(one.call, 0.0 if one.exact else _CAST_S) for one in fitted]
        inputs += (
            (call, _GENERATED_S)
            for call in generate(self.subject.signature, examples, extremes=self.subject.group.checked)
        )
        tally: Counter[str] = Counter()
        found = None
        for call, seconds in inputs:
            verdict = self._judge(call, seconds)
            if isinstance(verdict, Difference):
                found = self._shrink(call, verdict)
                break
            tally[verdict] += 1
            if seconds == _GENERATED_S and tally[_TOO_LONG] >= _MAX_TOO_LONG:
                break
        return Findings(tally.pop(_RETURNED, 0), tally.pop(_RAISED, 0), dict(tally), found)

    def _judge(self, call: Call, seconds: float) -> Difference | str:
        """A difference, or else how the call is to be counted. Only a workload's own call has no time limit."""
        arguments = self._spell(call)
        try:
            _leave_note(f"the original with {arguments}")
            expected = self._expect(call, seconds)
            if reason := self._why_not_to_run(expected):
                return reason
            _leave_note(f"the kernel with {arguments}")
            got = attempt(self.kernel, self.function, typed_values(call, self.subject.signature))
            message = difference(expected, got)
            if message is None:
                return _RAISED if expected.error else _RETURNED
            if seconds and any(limit in str(got.error) for limit in _LIMITS):
                return "a Python number would outgrow its type"
            if reason := self._why_unstable(call, expected, seconds):
                return reason
        except TooLong:
            return _TOO_LONG
        return Difference(arguments, message)

    def _shrink(self, call: Call, found: Difference) -> Difference:
        give_up = time.process_time() + _SHRINKING_S
        candidates = simplifications(call)
        while time.process_time() < give_up and (values := next(candidates, None)) is not None:
            smaller = fit_with_records(Call.of(values), self.subject.signature, self.function)
            if smaller and isinstance(verdict := self._judge(smaller.call, _GENERATED_S), Difference):
                found, candidates = verdict, simplifications(smaller.call)
        return found

    def _expect(self, call: Call, seconds: float) -> Outcome:
        allowance = memory_allowance(_GENERATED_BYTES) if seconds == _GENERATED_S else contextlib.nullcontext()
        with allowance, cpu_deadline(seconds):
            return attempt(self.function, self.function, typed_values(call, self.subject.signature))

    def _why_not_to_run(self, expected: Outcome) -> str | None:
        if isinstance(expected.error, MemoryError | RecursionError):
            return "the original ran out of memory or stack"
        if isinstance(expected.error, TypeError) and "Cannot interpret" in str(expected.error):
            return "the original runs only under Numba"
        unchecked = isinstance(expected.error, IndexError | OverflowError) and not self.subject.group.checked
        return "the answer is undefined" if unchecked or expected.undefined else None

    def _why_unstable(self, call: Call, expected: Outcome, seconds: float) -> str | None:
        """A difference says nothing where the original does not even agree with itself."""
        for filler in 0, 85:
            with _filling_empty_arrays(filler):
                if difference(expected, self._expect(call, seconds)):
                    return "the original reads memory that it has not written"
        for seed in range(_NUDGES):
            if difference(expected, self._expect(_nudged(call, seed), seconds)):
                return "the answer hangs on the last digits of the input"
        return None

    def _spell(self, call: Call) -> str:
        values = typed_values(call, self.subject.signature)
        names = [parameter.name for parameter in parameters(self.function)]
        spelt = []
        for place, value in enumerate(values):
            first = next(k for k, other in enumerate(values) if other is value)
            aliased = first < place and isinstance(value, np.ndarray)
            spelt.append(f"{names[place]}={names[first] if aliased else brief(value)}")
        return ", ".join(spelt)


def _leave_note(doing: str) -> None:
    """If the process crashes or hangs, its failure shows what it last printed."""
    with contextlib.suppress(OSError):
        os.ftruncate(2, 0)
    os.write(2, f"while calling {doing}\n".encode())


def _nudged(call: Call, seed: int) -> Call:
    """The call, with each float moved by a few units in its last place."""
    rng = np.random.default_rng(seed)

    def factor(value: Any) -> Any:
        return 1 + np.finfo(np.asarray(value).dtype).eps * rng.integers(-8, 9, np.shape(value))

    def nudge(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(nudge, value))
        return type(value)(value * factor(value)) if isinstance(value, float | complex | np.inexact) else value

    values = call.values()
    with np.errstate(all="ignore"):
        for array in arrays_in(values):
            if array.dtype.kind in "fc" and array.flags.writeable:
                array *= factor(array)
        return Call.of(nudge(values))


@contextlib.contextmanager
def _filling_empty_arrays(filler: int) -> Iterator[None]:
    def filling(allocate: Callable[..., Any]) -> Callable[..., Any]:
        def filled(*args: Any, **keywords: Any) -> Any:
            array = allocate(*args, **keywords)
            if array.dtype.kind in "biufc":
                array.fill(filler)
            return array

        return filled

    allocators = {name: getattr(np, name) for name in ("empty", "empty_like")}
    vars(np).update({name: filling(allocate) for name, allocate in allocators.items()})
    try:
        yield
    finally:
        vars(np).update(allocators)


def _interpret_dispatchers() -> None:
    """Run `@njit` callees in CPython too: Numba's answers are not the standard, and it does not check indices."""
    if registry := sys.modules.get("numba.core.registry"):
        registry.CPUDispatcher.__call__ = lambda self, /, *args, **keywords: self.py_func(*args, **keywords)


@functools.cache
def _package(folder: str) -> ModuleType:
    """Imported under another name, since the package may be called what the user's own module is."""
    spec = importlib.util.spec_from_file_location("kernelyard_verified", os.path.join(folder, "__init__.py"))
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

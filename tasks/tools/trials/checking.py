"""Compare one job of a built package with its Python original."""

from __future__ import annotations

import contextlib
import functools
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

import numpy as np

from kernelyard.tasks.host.output import forget_output
from kernelyard.tasks.model.groups import Group
from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.resolve.callables import parameters
from kernelyard.tasks.tools.trials.captured_calls import Call, arrays_in
from kernelyard.tasks.tools.trials.importing import KernelLocation, built_package, interpreting_dispatchers, original
from kernelyard.tasks.tools.trials.other_forms import other_forms
from kernelyard.tasks.tools.trials.outcomes import Outcome, attempt, brief, difference
from kernelyard.tasks.tools.trials.perturbations import filling_empty_arrays, perturbed, searches_unsorted
from kernelyard.tasks.tools.trials.random_arguments import generate, simplifications
from kernelyard.tasks.tools.trials.resource_limits import CpuTimeout, cpu_deadline, memory_allowance
from kernelyard.tasks.tools.trials.retyping import fit_with_records, typed_values

#: CPU seconds for the original on random arguments, which may never let its loops end, and on a cast real call.
_GENERATED_S, CAST_S = 0.5, 10.0
#: A random integer may become an array's length.
_GENERATED_BYTES = 1 << 30
#: A job stops generating arguments once this many have run out of time.
_MAX_TOO_LONG = 5
_SHRINKING_S = 10.0
_PERTURBATIONS = 6
_CONVERTED_CALLS = 5
_UNDEFINED = "the answer is undefined"
UNWRITTEN = "the original reads memory that it has not written"
#: How a kernel's messages show that it stopped at one of the documented differences from Python.
_LIMITS = {
    "a Python number would outgrow its type": ("64 bits", "would be complex"),
    "a type would depend on a value": ("depends on its being empty", "depends on its lengths", "whether a loop runs"),
    "a list that is sorted holds a NaN": ("with a NaN has no order",),
}
_RETURNED, _RAISED, TOO_LONG = "returned", "raised", "the original took too long"


@dataclass(frozen=True)
class Subject:
    location: KernelLocation
    #: The package's folder, and the kernel's name in it.
    folder: str
    name: str
    signature: Signature
    group: Group


@dataclass(frozen=True)
class Difference:
    #: The smallest arguments that were found to show it.
    arguments: str
    message: str


@dataclass(frozen=True)
class CheckResult:
    #: Comparisons in which both returned the same, and in which both raised the same.
    returned: int
    raised: int
    #: How many inputs could not be compared, by reason.
    skipped: dict[str, int]
    difference: Difference | None


NOT_BUILT = CheckResult(0, 0, {}, Difference("", "the package does not have it; build it again"))


def check(subject: Subject, recorded: Sequence[Call], examples: int) -> CheckResult:
    if (kernel := built_kernel(subject)) is None:
        return NOT_BUILT
    trial = Trial(subject, kernel, original(subject.location), recorded, examples)
    with interpreting_dispatchers():
        return trial.run()


def built_kernel(subject: Subject) -> Callable[..., Any] | None:
    return getattr(getattr(built_package(subject.folder), subject.group.name, None), subject.name, None)


@dataclass(frozen=True)
class Trial:
    subject: Subject
    kernel: Callable[..., Any]
    function: FunctionType
    recorded: Sequence[Call]
    examples: int

    def run(self) -> CheckResult:
        """Try the workloads' calls and then random ones, up to the first difference."""
        tally: Counter[str] = Counter()
        found = None
        for call, seconds in self._inputs:
            verdict = self._compare_call(call, seconds)
            if isinstance(verdict, Difference):
                found = self._shrink(call, verdict)
                break
            tally[verdict] += 1
            if seconds == _GENERATED_S and tally[TOO_LONG] >= _MAX_TOO_LONG:
                break
            if verdict == _RETURNED and (found := self._try_other_forms(call, seconds, tally[_RETURNED])):
                break
        return CheckResult(tally.pop(_RETURNED, 0), tally.pop(_RAISED, 0), dict(tally), found)

    @functools.cached_property
    def _inputs(self) -> list[tuple[Call, float]]:
        """The calls to try, each with the original's time limit."""
        signature = self.subject.signature
        fitted = filter(None, (fit_with_records(call, signature, self.function) for call in self.recorded))
        generated = generate(signature, self.examples, extremes=self._tries_extremes)
        return [(one.call, 0.0 if one.exact else CAST_S) for one in fitted] + [(one, _GENERATED_S) for one in generated]

    @property
    def _tries_extremes(self) -> bool:
        return self.subject.group.checked

    def _try_other_forms(self, call: Call, seconds: float, count: int) -> Difference | None:
        """The first few calls that ran to a result are made again, with arguments that the package must convert."""
        if seconds != _GENERATED_S or count > _CONVERTED_CALLS + len(self.recorded):
            return None
        verdicts = (self._compare_call(other, seconds, converted=True) for other in other_forms(call))
        return next((verdict for verdict in verdicts if isinstance(verdict, Difference)), None)

    def _compare_call(self, call: Call, seconds: float, *, converted: bool = False) -> Difference | str:
        """A difference, or else how the call is to be counted. Only a workload's own call has no time limit."""
        arguments = self._spell(call)
        try:
            note_progress(f"the original with {arguments}")
            expected = self._expect(call, seconds)
            if reason := self._skip_reason(expected):
                return reason
            note_progress(f"the kernel with {arguments}")
            got = attempt(self.kernel, self.function, typed_values(call, self.subject.signature))
            if converted and is_refusal(got.error):
                return self._judge_refusal(call, got)
            return self._judge(call, seconds, expected, got, scalar_types=not converted)
        except CpuTimeout:
            return TOO_LONG

    def _judge_refusal(self, call: Call, got: Outcome) -> Difference | str:
        """A call that is refused must have changed nothing."""
        expected = attempt(lambda *_, **__: None, self.function, typed_values(call, self.subject.signature))
        changed = difference(expected, replace(got, error=None))
        return Difference(self._spell(call), f"the call is refused, but {changed}") if changed else _RAISED

    def _judge(
        self, call: Call, seconds: float, expected: Outcome, got: Outcome, *, scalar_types: bool
    ) -> Difference | str:
        message = difference(expected, got, scalar_types=scalar_types)
        if message is None:
            return _RAISED if expected.error else _RETURNED
        for limit, phrases in _LIMITS.items():
            if seconds and any(phrase in str(got.error) for phrase in phrases):
                return limit
        if seconds and not self.subject.group.checked and _outgrows_int64(expected.result):
            return _UNDEFINED
        arguments = self._spell(call)
        note_progress(f"the original again, after {arguments}")
        return self._why_unstable(call, expected, seconds) or Difference(arguments, message)

    def _shrink(self, call: Call, found: Difference) -> Difference:
        give_up = time.process_time() + _SHRINKING_S
        candidates = simplifications(call)
        while time.process_time() < give_up and (values := next(candidates, None)) is not None:
            smaller = fit_with_records(Call.of(values), self.subject.signature, self.function)
            if smaller and isinstance(verdict := self._compare_call(smaller.call, _GENERATED_S), Difference):
                found, candidates = verdict, simplifications(smaller.call)
        return found

    def _expect(self, call: Call, seconds: float) -> Outcome:
        with allowance_for(seconds), cpu_deadline(seconds):
            outcome = attempt(self.function, self.function, typed_values(call, self.subject.signature))
        # Not every system enforces the allowance, and comparing a huge array of zeros would bring it into memory.
        if seconds == _GENERATED_S and sum(array.nbytes for array in arrays_in([outcome.result])) > _GENERATED_BYTES:
            return replace(outcome, result=None, error=MemoryError())
        return outcome

    def _skip_reason(self, expected: Outcome) -> str | None:
        if isinstance(expected.error, MemoryError | RecursionError):
            return "the original ran out of memory or stack"
        if isinstance(expected.error, TypeError) and "Cannot interpret" in str(expected.error):
            return "the original runs only under Numba"
        unchecked = isinstance(expected.error, IndexError | OverflowError) and not self.subject.group.checked
        return _UNDEFINED if unchecked or expected.undefined else None

    def _why_unstable(self, call: Call, expected: Outcome, seconds: float) -> str | None:
        """A difference says nothing where the original does not even agree with itself."""
        if reason := self._why_unrepeatable(call, expected, seconds):
            return reason
        for seed in range(_PERTURBATIONS):
            if difference(expected, self._expect(perturbed(call, seed), seconds)):
                return "the answer hangs on the last digits of the input"
        return None

    def _why_unrepeatable(self, call: Call, expected: Outcome, seconds: float) -> str | None:
        for filler in 0, 85:
            with filling_empty_arrays(filler):
                if difference(expected, self._expect(call, seconds)):
                    return UNWRITTEN
        return _UNDEFINED if seconds and searches_unsorted(lambda: self._expect(call, seconds)) else None

    def _spell(self, call: Call) -> str:
        values = typed_values(call, self.subject.signature)
        names = [parameter.name for parameter in parameters(self.function)]
        spelt = []
        for place, value in enumerate(values):
            first = next(k for k, other in enumerate(values) if other is value)
            aliased = first < place and isinstance(value, np.ndarray)
            spelt.append(f"{names[place]}={names[first] if aliased else brief(value) + _layout_of(value)}")
        return ", ".join(spelt)


def allowance_for(seconds: float) -> contextlib.AbstractContextManager[None]:
    """The limit on memory that goes with this one on time."""
    return memory_allowance(_GENERATED_BYTES) if seconds == _GENERATED_S else contextlib.nullcontext()


def _outgrows_int64(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(_outgrows_int64, value))
    return isinstance(value, int) and not -(2**63) <= value < 2**63


def is_refusal(error: Exception | None) -> bool:
    return isinstance(error, TypeError) and any(phrase in str(error) for phrase in ("signature", "would need a copy"))


def _layout_of(value: Any) -> str:
    """What `repr` leaves out of an array that is not in C order."""
    return f" with strides {value.strides}" if isinstance(value, np.ndarray) and not value.flags.c_contiguous else ""


def note_progress(doing: str) -> None:
    """If the process crashes or hangs, its failure shows what it last printed."""
    forget_output()
    os.write(2, f"while calling {doing}\n".encode())

"""Compare one job of group `numba` with what Numba makes of its original.

The kernel goes first, since it checks what Numba does not: an input that it finds out of bounds never reaches Numba.
"""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import FunctionType
from typing import Any, cast

from kernelyard.tasks.tools.trials import checking
from kernelyard.tasks.tools.trials.captured_calls import Call
from kernelyard.tasks.tools.trials.checking import CheckResult, Difference, Subject, Trial
from kernelyard.tasks.tools.trials.importing import find, interpreting_dispatchers, original
from kernelyard.tasks.tools.trials.isolation import Crash, Plan, isolated, made_once
from kernelyard.tasks.tools.trials.numba_originals import NumbaMissing, NumbaOriginal, NumbaRefuses
from kernelyard.tasks.tools.trials.outcomes import Outcome, attempt, difference
from kernelyard.tasks.tools.trials.perturbations import filling_empty_arrays
from kernelyard.tasks.tools.trials.resource_limits import CpuTimeout
from kernelyard.tasks.tools.trials.retyping import typed_values

_UNCHECKED = "an index, a shape or a variable is not valid, which Numba does not check"
_REFUSED = "Numba does not compile"
#: The kernel is said to hang once it has had this many times the limit that Numba kept to.
_SLACK = 20
#: For a function that uses `literally`, which only the call itself compiles.
_COMPILING_S = 10.0


def check(subject: Subject, recorded: Sequence[Call], examples: int) -> CheckResult:
    try:
        trial = _trial(subject, recorded, examples)
    except (NumbaMissing, NumbaRefuses) as error:
        return CheckResult(0, 0, {}, Difference("", str(error)))
    return trial.run() if trial else checking.NOT_BUILT


def _trial(subject: Subject, recorded: Sequence[Call], examples: int) -> NumbaTrial | None:
    if (kernel := checking.built_kernel(subject)) is None:
        return None
    function = original(subject.location)
    return NumbaTrial(subject, kernel, function, recorded, examples, NumbaOriginal(find(subject.location), function))


@dataclass(frozen=True)
class NumbaTrial(Trial):
    in_numba: NumbaOriginal

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled code does not pickle, so another process sets up a trial of its own."""
        return made_once, (pickle.dumps(partial(self._maker, self.subject, (), 0)),)

    @property
    def _maker(self) -> Callable[[Subject, Sequence[Call], int], Trial | None]:
        return _trial

    def run(self) -> CheckResult:
        result = super().run()
        refusal = next((reason for reason in result.skipped if reason.startswith(_REFUSED)), None)
        if refusal and not (result.returned or result.raised or result.difference):
            return CheckResult(0, 0, {}, Difference("", refusal))
        return result

    @property
    def _tries_extremes(self) -> bool:
        """With `fastmath`, Numba assumes that there are no NaNs or infinities."""
        return not self.in_numba.dispatcher.targetoptions.get("fastmath")

    def _compare_call(self, call: Call, seconds: float, *, converted: bool = False) -> Difference | str:
        arguments = self._spell(call)
        try:
            checking.note_progress(f"the kernel with {arguments}")
            got = self._run_kernel(call, seconds)
            if isinstance(got, str):
                return Difference(arguments, got)
            if converted and checking.is_refusal(got.error):
                return self._judge_refusal(call, got)
            if seconds and _is_unchecked_in_numba(got.error):
                return _UNCHECKED
            checking.note_progress(f"Numba with {arguments}")
            expected = self._expect(call, seconds)
            return self._skip_reason(expected) or self._judge(call, seconds, expected, got, scalar_types=True)
        except NumbaRefuses as refusal:
            return str(refusal)
        except Crash:
            return "Numba's code crashed"
        except CpuTimeout:
            return checking.TOO_LONG

    def _run_kernel(self, call: Call, seconds: float) -> Outcome | str:
        """Its outcome, or how it failed to have one."""
        try:
            with contextlib.suppress(CpuTimeout):
                return isolated(partial(self._plan_kernel, call, seconds))
        except Crash as crash:
            return f"the kernel crashes with {crash}"
        self._expect(call, seconds)
        try:
            return isolated(partial(self._plan_kernel, call, seconds, _SLACK))
        except (Crash, CpuTimeout):
            return "Numba comes to an end, and the kernel does not"

    def _expect(self, call: Call, seconds: float) -> Outcome:
        outcome = isolated(partial(self._plan_numba, call, seconds))
        error = outcome.error
        if error and (type(error).__module__.startswith("numba.") or "No matching definition" in str(error)):
            raise NumbaRefuses(error)
        return outcome

    def _why_unrepeatable(self, call: Call, expected: Outcome, seconds: float) -> str | None:
        if difference(expected, self._expect(call, seconds)):
            return "Numba's answer changes from one run to the next"
        plans = (partial(self._plan_python, call, seconds, filler) for filler in (0, 85))
        with contextlib.suppress(CpuTimeout):
            if difference(*(isolated(plan, spoils_process=True) for plan in plans)):
                return checking.UNWRITTEN
        return None

    def _plan_kernel(self, call: Call, seconds: float, slack: int = 1) -> Plan:
        values = typed_values(call, self.subject.signature)
        return Plan(partial(self._attempt, self.kernel, values, seconds), slack * seconds, self._plain)

    def _plan_numba(self, call: Call, seconds: float) -> Plan:
        values = self.in_numba.prepare(typed_values(call, self.subject.signature), self.subject.signature)
        limit = seconds if self.in_numba.dispatcher.signatures else seconds and seconds + _COMPILING_S
        return Plan(partial(self._attempt, self.in_numba.dispatcher, values, seconds), limit, self._plain)

    def _plan_python(self, call: Call, seconds: float, filler: int) -> Plan:
        def in_python() -> Outcome:
            self.in_numba.let_numpy_read_types()
            with interpreting_dispatchers(), filling_empty_arrays(filler):
                return self._attempt(self.function, typed_values(call, self.subject.signature), seconds)

        return Plan(in_python, checking.CAST_S, self._plain)

    def _attempt(self, function: Callable[..., Any], values: tuple[Any, ...], seconds: float) -> Outcome:
        with checking.allowance_for(seconds):
            return attempt(function, cast(FunctionType, self.function), values)

    def _plain(self, outcome: Outcome) -> Outcome:
        """This takes time, since Numba compiles the methods of a container as it is read."""
        plain = self.in_numba.plain
        return replace(outcome, result=plain(outcome.result), arguments=plain(outcome.arguments))


def _is_unchecked_in_numba(error: Exception | None) -> bool:
    about_shapes = isinstance(error, ValueError) and any(word in str(error) for word in ("shape", "broadcast"))
    return about_shapes or isinstance(error, IndexError | UnboundLocalError)

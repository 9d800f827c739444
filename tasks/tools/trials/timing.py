"""Time a compiled job, its Python original or Numba's code for it, on one call."""

from __future__ import annotations

import gc
import os
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from types import FunctionType
from typing import Any, cast

from kernelyard.tasks.host.clocks import refined_cpu_seconds
from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.resolve.stand_ins import role_of
from kernelyard.tasks.resolve.ufuncs import is_ufunc, read_ufunc
from kernelyard.tasks.tools.trials.captured_calls import Call, estimated_work
from kernelyard.tasks.tools.trials.coercion import Fitted, bind
from kernelyard.tasks.tools.trials.importing import KernelLocation, built_package, find, original
from kernelyard.tasks.tools.trials.isolation import Plan, isolated
from kernelyard.tasks.tools.trials.numba_originals import NumbaMissing, NumbaOriginal, NumbaRefuses
from kernelyard.tasks.tools.trials.numba_rivals import CompileTime, compile_time, uncompiled
from kernelyard.tasks.tools.trials.outcomes import Outcome, attempt
from kernelyard.tasks.tools.trials.random_arguments import generate
from kernelyard.tasks.tools.trials.resource_limits import CpuTimeout, cpu_deadline
from kernelyard.tasks.tools.trials.retyping import fit_with_records, typed_values
from kernelyard.tasks.tools.trials.sweeps import size_of, surplus
from kernelyard.tasks.tools.trials.ufunc_operands import Operands

#: How long a sample repeats its call, and a limit on its whole time, which includes copying the arguments.
_SAMPLE_S, _MAX_SAMPLE_S = 0.02, 0.1
#: The copies for one round of calls should stay in the cache, as one set of arguments that is used again does.
_ROUND_BYTES, _ROUND_CALLS = 256 << 10, 256
#: A loop that converges in float64 may never do so in float32. Cast data gets a multiple of the real data's time.
_CAST_SLACK, _CAST_MIN_S = 20, 3.0

_Arguments = tuple[tuple[Any, ...], dict[str, Any]]


@dataclass(frozen=True)
class BuiltKernel:
    """A job as an attribute of a package."""

    folder: str
    name: str


@dataclass(frozen=True)
class Sample:
    #: The mean for one call.
    wall_s: float
    cpu_s: float
    calls: int
    #: As `size_of` gives it.
    size: int
    #: Numba's, for the first sample of a kernel and signature in a process.
    compiling: CompileTime | None = None


#: Numba's code for the kernels that this process has timed.
_rivals: dict[tuple[KernelLocation, Signature], Any] = {}


def choose(location: KernelLocation, calls: Sequence[Call], signature: Signature) -> Call | str:
    """The heaviest call that the original returns from, preferring one that needs no cast; or why there is none."""
    function = original(location)
    if location.layout is not None:
        return _choose_operands(location, calls, signature)
    choices = [(fitted, call) for call in calls if (fitted := fit_with_records(call, signature, function))]
    choices.sort(key=lambda choice: (choice[0].exact, estimated_work(choice[0].call.values())), reverse=True)
    reason = "no call in the workloads fits its signature"
    for fitted, real in choices:
        try:
            if location.for_numba:
                if raised := isolated(partial(_plan_in_numba, location, fitted, signature)).error:
                    raise raised
                return fitted.call
            limit = 0.0 if fitted.exact else max(_CAST_MIN_S, _CAST_SLACK * _cpu_seconds(function, real, signature))
            with cpu_deadline(limit):
                _cpu_seconds(function, fitted.call, signature)
        except CpuTimeout:
            return "its Python original takes too long on the workloads' arguments once they are cast"
        except (NumbaMissing, NumbaRefuses) as error:
            return str(error)
        except Exception as error:
            reason = f"its Python original raises {type(error).__name__} on the workloads' arguments"
        else:
            return fitted.call
    return reason


def choose_sizes(location: KernelLocation, calls: Sequence[Call], signature: Signature) -> list[Call] | str:
    """What `choose` gives, and then a call for each other size."""
    heaviest = choose(location, calls, signature)
    if isinstance(heaviest, str):
        return heaviest
    by_size: dict[int, list[Call]] = defaultdict(list)
    for call in calls:
        by_size[size_of(call.values())].append(call)
    choices = (choose(location, alike, signature) for alike in by_size.values())
    chosen = {size_of(call.values()): call for call in (*choices, heaviest) if isinstance(call, Call)}
    while (size := surplus(chosen)) is not None:
        del chosen[size]
    return [heaviest, *(call for _, call in sorted(chosen.items()) if call is not heaviest)]


def _choose_operands(location: KernelLocation, calls: Sequence[Call], signature: Signature) -> Call | str:
    """For a ufunc, a call with all its operands."""
    operands = Operands(location.layout or "", signature)
    choices = filter(None, (operands.of_call(call.values()) for call in calls))
    reason = "no call in the workloads fits its signature"
    for call in map(Call.of, sorted(choices, key=estimated_work, reverse=True)):
        try:
            with _without_gc_or_warnings(), cpu_deadline(_CAST_SLACK * _CAST_MIN_S):
                _original_ufunc(location, signature)(*call.values())
        except CpuTimeout:
            return "its original takes too long on the workloads' arguments"
        except Exception as error:
            reason = f"its original raises {type(error).__name__} on the workloads' arguments"
        else:
            return call
    return reason


def _original_ufunc(location: KernelLocation, signature: Signature) -> Callable[..., Any]:
    """Numba's ufunc, if the kernel gives Numba's answers and has one, and otherwise a loop in Python."""
    value = find(location)
    if location.for_numba and is_ufunc(value):
        return cast(Callable[..., Any], value.in_numba() if role_of(value) else value)
    return Operands(location.layout or "", signature).in_python(original(location))


def _plan_in_numba(location: KernelLocation, fitted: Fitted, signature: Signature) -> Plan:
    function = original(location)
    in_numba = NumbaOriginal(find(location), function)
    values = in_numba.prepare(typed_values(fitted.call, signature), signature)

    def run() -> Outcome:
        return Outcome(None, attempt(in_numba.dispatcher, function, values).error, {}, undefined=False)

    return Plan(run, 0.0 if fitted.exact else _CAST_SLACK * _CAST_MIN_S)


def sample(
    location: KernelLocation, built: BuiltKernel | None, call: Call, signature: Signature, writes: bool
) -> Sample:
    """Time the job, or without one the original. If it `writes` to its arguments, each call gets a new copy."""
    python = original(location)
    # Each package holds one target, whatever the user's environment asks for.
    os.environ.pop("KERNELYARD_TARGET", None)
    of_ufunc = location.layout is not None
    in_numba = NumbaOriginal(find(location), python) if location.for_numba and not (built or of_ufunc) else None
    if built:
        function = getattr(built_package(built.folder), built.name)
    else:
        function = _original_ufunc(location, signature) if of_ufunc else in_numba.dispatcher if in_numba else python

    def fresh() -> _Arguments:
        values = typed_values(call, signature)
        if of_ufunc:
            return values, {}
        return bind(python, in_numba.prepare(values, signature) if in_numba else values)

    return _sample(function, fresh, call, writes)


def sample_numba(location: KernelLocation, call: Call, signature: Signature, writes: bool) -> Sample:
    """Time Numba's code for a kernel. Raises NumbaRefuses if there is none."""
    python, value, is_first = original(location), find(location), (location, signature) not in _rivals
    function: Any = None
    try:
        with warnings.catch_warnings(action="ignore"):
            function = uncompiled(location, signature) if is_first else _rivals[location, signature]
            in_numba = NumbaOriginal(function, python) if location.layout is None else None

            def fresh() -> _Arguments:
                values = typed_values(call, signature)
                return bind(python, in_numba.arguments(values, signature)) if in_numba else (values, {})

            args, keywords = fresh()
            with compile_time() as compiling:
                function(*args, **keywords)
    except Exception as error:
        if getattr(function, "signatures", None):  # It compiled, and the call raised.
            raise
        raise NumbaRefuses(error) from None
    _rivals[location, signature] = function
    if read_ufunc(value):
        function = value.in_numba() if role_of(value) else value  # Its author may have asked for threads.
    elif not in_numba:
        function = function.ufunc  # Without declared signatures, each call would first look for its own in Python.
    return replace(_sample(function, fresh, call, writes), compiling=compiling if is_first else None)


def compile_in_numba(location: KernelLocation, signature: Signature) -> CompileTime:
    """For a function that no workload calls. Made-up arguments give Numba the types, and no call is made."""
    in_numba = NumbaOriginal(uncompiled(location, signature), original(location))
    values = typed_values(next(generate(signature, 1, extremes=False)), signature)
    in_numba.plain(in_numba.arguments(values, signature))  # The code of Numba's containers is not the kernel's.
    with compile_time() as compiling:
        in_numba.prepare(values, signature)
    return compiling


def _sample(function: Callable[..., Any], fresh: Callable[[], _Arguments], call: Call, writes: bool) -> Sample:
    most = max(1, min(_ROUND_CALLS, _ROUND_BYTES // max(1, call.size))) if writes else 1 << 16
    shared = fresh()
    wall_s = cpu_s = 0.0
    calls, count = 0, 1
    with _without_gc_or_warnings():
        _time_round(function, [shared])
        give_up = time.perf_counter() + _MAX_SAMPLE_S
        while not calls or (wall_s < _SAMPLE_S and time.perf_counter() < give_up):
            arguments = [fresh() for _ in range(count)] if writes else [shared] * count
            wall, cpu = _time_round(function, arguments)
            wall_s, cpu_s, calls = wall_s + wall, cpu_s + cpu, calls + count
            count = min(most, 2 * count)
    return Sample(wall_s / calls, cpu_s / calls, calls, size_of(call.values()))


def _time_round(function: Callable[..., Any], arguments: Sequence[_Arguments]) -> tuple[float, float]:
    cpu, wall = time.process_time(), time.perf_counter()
    for args, keywords in arguments:
        function(*args, **keywords)
    wall = time.perf_counter() - wall
    return wall, refined_cpu_seconds(time.process_time() - cpu, wall)


def _cpu_seconds(function: FunctionType, call: Call, signature: Signature) -> float:
    with _without_gc_or_warnings():
        return _time_round(function, [bind(function, typed_values(call, signature))])[1]


@contextmanager
def _without_gc_or_warnings() -> Iterator[None]:
    gc.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        gc.enable()

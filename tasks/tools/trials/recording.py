"""Run the workloads, and keep the arguments of some of their calls to each kernel."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from kernelyard.tasks.resolve.callables import parameters
from kernelyard.tasks.resolve.declared import spell_value
from kernelyard.tasks.resolve.named_types import named_types
from kernelyard.tasks.resolve.recording import Calls, run_workload
from kernelyard.tasks.resolve.ufuncs import is_ufunc
from kernelyard.tasks.tools.trials.captured_calls import Call, estimated_work
from kernelyard.tasks.tools.trials.importing import KernelLocation, find, module_of, original
from kernelyard.tasks.tools.trials.sweeps import size_of, surplus

#: How many of the first calls are kept for each kernel and tuple of types, and how many bytes for them all.
_FIRST_CALLS = 8
_FIRST_BYTES = 256 << 20


def record(
    locations: Sequence[KernelLocation], workloads: Sequence[str], folder: str, sweep: bool = False
) -> list[list[Call]]:
    """For each kernel and each tuple of types that it was called with, the first few calls and the heaviest.

    With `sweep`, also calls of the sizes between.
    """
    budget = [_FIRST_BYTES]
    # A record or a namedtuple can be spelt only once its module has been searched for their types.
    for module in dict.fromkeys(map(module_of, locations)):
        named_types(vars(module), lambda annotation: None)
    watched = [_Arguments(find(location), original(location), budget, sweep) for location in locations]
    for path in workloads:
        os.chdir(folder)
        run_workload(path, watched)
    return [arguments.kept() for arguments in watched]


class _Arguments(Calls):
    def __init__(self, kernel: Any, function: FunctionType, budget: list[int], sweep: bool) -> None:
        super().__init__(kernel, function)
        self._declared = parameters(function)
        self._budget = budget
        self._first: dict[tuple[str | None, ...], list[Call]] = defaultdict(list)
        self._heaviest: dict[tuple[str | None, ...], tuple[tuple[int, int], Call]] = {}
        self._sweep = sweep
        self._by_size: dict[tuple[str | None, ...], dict[int, Call]] = defaultdict(dict)

    def note_call(self, args: Sequence[object], kwargs: Mapping[str, object]) -> None:
        if not is_ufunc(self.kernel):
            super().note_call(args, kwargs)
        elif kwargs.keys() <= {"out"}:  # The outputs may be left out, and any other keyword changes the meaning.
            out = kwargs.get("out", ())
            given = [*args, *(out if isinstance(out, tuple) else (out,))]
            if None not in (types := tuple(map(spell_value, given))):
                self._keep(given, types)

    def note(self, values: Mapping[str, object]) -> None:
        given = [values.get(parameter.name, parameter.default) for parameter in self._declared]
        types = tuple(map(spell_value, given))
        if None in types:
            # A default that no kernel can take is a constant, if everything after it is left alone too.
            count = types.index(None)
            if any(value is not p.default for value, p in zip(given[count:], self._declared[count:], strict=True)):
                return
            given, types = given[:count], types[:count]
        self._keep(given, types)

    def _keep(self, given: Sequence[object], types: tuple[str | None, ...]) -> None:
        call = None
        if len(self._first[types]) < _FIRST_CALLS and self._budget[0] > 0:
            call = Call.of(given)
            self._first[types].append(call)
            self._budget[0] -= call.size
        if self._sweep and (size := size_of(given)) not in (sized := self._by_size[types]):
            dropped = surplus([*sized, size])
            if dropped != size:
                sized[size] = call = call or Call.of(given)
                if dropped is not None:
                    del sized[dropped]
        if types not in self._heaviest or estimated_work(given) > self._heaviest[types][0]:
            self._heaviest[types] = estimated_work(given), call or Call.of(given)

    def kept(self) -> list[Call]:
        calls = [call for types, (_, last) in self._heaviest.items() for call in (*self._first[types], last)]
        calls += (call for sized in self._by_size.values() for call in sized.values())
        return list({id(call): call for call in calls}.values())

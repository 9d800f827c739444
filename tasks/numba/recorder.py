"""Record what Numba compiles in this process, as jobs and as entries for the pack."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.numba import portability, recipes, serialization
from kernelyard.tasks.numba.changes import ChangeWatch
from kernelyard.tasks.numba.classification import concerns_pack, foreign_reason, note_stencil_calls, outside_refusal
from kernelyard.tasks.numba.import_names import ImportNames
from kernelyard.tasks.numba.model import Compiled, Job, Refusal
from kernelyard.tasks.numba.recipes import Chain
from kernelyard.tasks.numba.scope import Scope
from kernelyard.tasks.numba.shipped import differences, hooks
from kernelyard.tasks.numba.shipped.entry_table import Entry, EntryTable
from kernelyard.tasks.numba.shipped.facts import facts_of, spell
from kernelyard.tasks.numba.shipped.fingerprint import Unstorable
from kernelyard.tasks.numba.shipped.hooks import Loop
from kernelyard.tasks.numba.shipped.origins import in_toolchain, module_of, package_of
from kernelyard.tasks.numba.shipped.requests import Request, settings
from kernelyard.tasks.numba.shipped.serving import EntryReference, Server, loop_key


@dataclass(eq=False)
class TrackedRequest:
    """A compile request and its result."""

    request: Request
    #: How many other requests had finished when it was made.
    position: int
    started_s: float = field(default_factory=time.thread_time)
    key: str = ""
    #: Taken at once, since the workload may go on to change what they describe.
    facts: bytes = b""
    refusal: Refusal | None = None
    #: None if it came from the entry table.
    result: Any = None
    #: The requests that finished while it was being compiled, at any depth.
    inner: list[TrackedRequest] = field(default_factory=list)
    seconds: float = 0.0
    #: By key: how each was asked for, and the loop unless it came from the entry table.
    loops: dict[str, tuple[Chain, Any]] = field(default_factory=dict)

    def refuse(self, reason: str, foreign: bool = False) -> Refusal:
        self.refusal = Refusal(self.request.name, spell(self.request.arguments), reason, foreign)
        return self.refusal


class Recorder(Server):
    """Loads what earlier builds have compiled, and records the rest as Numba compiles it."""

    def __init__(self, scope: Scope, known_entries: Iterable[Entry]) -> None:
        super().__init__(EntryTable(known_entries), _fail)
        self.scope = scope
        self.names = ImportNames(scope)
        self.settings = settings()
        #: In the order in which they finished, so callees come first.
        self.finished: list[TrackedRequest] = []
        #: The packages whose code is in something that was compiled.
        self.reached: set[str] = set()
        self._other_refusals: dict[Refusal, None] = {}
        self._open: dict[Request, TrackedRequest] = {}
        self._loops_of: dict[Any, tuple[TrackedRequest, Chain]] = {}
        self._libraries: dict[str, Any] = {}
        self._changes = ChangeWatch()
        portability.install(self.names)
        hooks.install(self)
        note_stencil_calls(scope, self._other_refusals)

    def wants(self, function: Any) -> bool:
        return True

    def outdates(self, request: Request) -> bool:
        return False

    def load(self, request: Request) -> Any:
        held = concerns_pack(self.scope, request.function, request.is_implementation, request.nested)
        if not held and in_toolchain(module_of(request.function)):
            return None
        tracked = TrackedRequest(request, len(self.finished))
        try:
            if held and (reason := foreign_reason(self.scope, request.function, request.arguments)):
                tracked.refuse(reason, foreign=True)
            tracked.key = request.identity.key
            # Functions that the pack will not hold are watched too, since they end up inside those that it does.
            self._changes.check(request)
        except Unstorable as reason:
            tracked.refusal = tracked.refusal or tracked.refuse(str(reason))
        if not held:
            return None
        result = None if tracked.refusal else super().load(request)
        if result is None:
            self._open[request] = tracked
            if not tracked.refusal:
                tracked.facts = differences.encode(facts_of(request))
        else:
            tracked.key = self.entry_of[result.library].key
            self._finish(tracked, result)
        return result

    def save(self, request: Request, result: Any) -> None:
        self._libraries[result.fndesc.mangled_name] = result.library
        if tracked := self._open.pop(request, None):
            tracked.result, tracked.inner = result, self.finished[tracked.position :]
            tracked.seconds = time.thread_time() - tracked.started_s - sum(inner.seconds for inner in tracked.inner)
            self._finish(tracked, result)
        elif module_of(request.function) == "__main__" and not request.is_part_of_caller:
            refusal = outside_refusal(self.scope, request.function, request.arguments)
            self._other_refusals.update({refusal: None} if refusal else {})

    def _finish(self, tracked: TrackedRequest, result: Any) -> None:
        self.finished.append(tracked)
        if not tracked.refusal:
            items = tracked.request.identity.items
            self.entry_of[result.library] = EntryReference(tracked.key, items)
            self._loops_of[result.library] = tracked, ()
            self.reached.update(package_of(module) for item in items if not in_toolchain(module := module_of(item)))

    def loop(self, loop: Loop, build: Callable[[], Any]) -> Any:
        tracked, chain = self._loops_of[loop.inner]
        inner, started_s = self.entry_of[loop.inner], time.thread_time()
        key, chain = loop_key(inner.key, loop.kind, loop.shape), (*chain, (loop.kind, loop.shape))
        info = super().loop(loop, build)
        built = key not in self.entry_table.entries
        if built:
            info.library.enable_object_caching()
            info.library._ensure_finalized()
            tracked.seconds += time.thread_time() - started_s
        tracked.loops.setdefault(key, (chain, info if built else None))
        self.entry_of[info.library] = EntryReference(key, inner.items)
        self._loops_of[info.library] = tracked, chain
        return info

    def entries(self, tracked: TrackedRequest) -> tuple[Entry, ...]:
        """The request's entries. Empty if it cannot be stored, and `tracked.refusal` then says why."""
        if tracked.refusal:
            return ()
        try:
            return tuple(self._entries(tracked))
        except Unstorable as reason:
            tracked.refuse(str(reason))
            return ()

    def _entries(self, tracked: TrackedRequest) -> Iterator[Entry]:
        request = tracked.request
        items = request.identity.items
        if tracked.result is None:
            yield self.entry_table.entries[tracked.key]
        else:
            known = set(map(id, items))
            callees = [
                (inner.request.owner, inner.request.identity.overload, inner.key)
                for inner in tracked.inner
                if not inner.refusal and id(inner.request.owner) in known
            ]
            data = serialization.function_data(tracked.result, items, callees, self._libraries)
            yield Entry(tracked.key, request.name, request.slot, data, tracked.facts)
        for key, (_, info) in tracked.loops.items():
            if info is None:
                yield self.entry_table.entries[key]
            else:
                yield Entry(key, request.name, request.slot, serialization.loop_data(info, items, self._libraries))

    def collect_jobs(self) -> tuple[list[Job], dict[tuple[str, ...], Compiled], list[Refusal]]:
        """The jobs, callers first; the code of those that were compiled here; and what cannot be stored."""
        jobs: dict[TrackedRequest, list[Job]] = {}
        code = {}
        for tracked in self.finished:
            entries = self.entries(tracked)
            try:
                jobs[tracked] = list(self._jobs(tracked, jobs)) if entries else []
            except Unstorable as reason:
                tracked.refuse(str(reason))
                continue
            if entries and any(entry.key not in self.entry_table.entries for entry in entries):
                code[jobs[tracked][0].keys] = Compiled(entries)
        distinct: dict[tuple[str, ...], Job] = {}
        for tracked in sorted(jobs, key=lambda tracked: (tracked.position, -len(tracked.inner))):
            for job in jobs[tracked]:
                distinct.setdefault(job.keys, job)
        refusals = dict.fromkeys(tracked.refusal for tracked in self.finished if tracked.refusal)
        return list(distinct.values()), code, [*refusals, *self._other_refusals]

    def _jobs(self, tracked: TrackedRequest, earlier: dict[TrackedRequest, list[Job]]) -> Iterator[Job]:
        request, chains = tracked.request, [chain for chain, _ in tracked.loops.values()]
        if tracked.key != request.identity.key:
            # It was loaded with options inherited from a caller, whose earlier recording has that job.
            yield job_for([request], chains, self.names)
            return
        related = [job.keys for inner in tracked.inner for job in earlier.get(inner, ())]
        # A user may call it directly before its caller, and it then inherits nothing.
        alone = [job_for([recipes.as_direct_call(request)], chains, self.names)] if request.inherited else []
        related += (job.keys for job in alone)
        own = job_for([request], chains, self.names)
        yield replace(own, related=tuple(related), seconds=tracked.seconds)
        yield from (replace(job, seconds=tracked.seconds) for job in alone)


def job_for(requests: list[Request], loops: list[Chain], names: ImportNames) -> Job:
    keys = []
    for request in requests:
        keys.append(request.identity.key)
        for chain in loops:
            key = request.identity.key
            for kind, shape in chain:
                key = loop_key(key, kind, shape)
            keys.append(key)
    first = requests[0]
    signature = spell(first.arguments)
    if first.inherited:
        signature += f" with its caller's {' and '.join(flag for flag, _ in first.inherited)}"
    pickled = tuple(recipes.write(request, loops, names) for request in requests)
    return Job(first.name, signature, tuple(keys), pickled)


def _fail(reason: str) -> NoReturn:
    raise CompileError(f"code from an earlier build is unusable: {reason}")

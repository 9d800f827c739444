"""Watch a process compile, and keep what the pack is to hold."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from numba.core.dispatcher import Dispatcher

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.numba import portability, recipes, serialization
from kernelyard.tasks.numba.classification import concerns_pack, foreign_reason, note_stencil_calls, spell
from kernelyard.tasks.numba.import_names import Names
from kernelyard.tasks.numba.model import Compiled, Job, Refusal
from kernelyard.tasks.numba.recipes import Chain
from kernelyard.tasks.numba.scope import Scope
from kernelyard.tasks.numba.shipped import hooks
from kernelyard.tasks.numba.shipped.entry_table import Entry, Shelf
from kernelyard.tasks.numba.shipped.fingerprint import MARK, Unstorable
from kernelyard.tasks.numba.shipped.hooks import Loop
from kernelyard.tasks.numba.shipped.origins import full_name, in_toolchain, module_of, package_of
from kernelyard.tasks.numba.shipped.requests import Request, settings
from kernelyard.tasks.numba.shipped.serving import Origin, Server, loop_key


@dataclass(eq=False)
class Answered:
    """A request, and what became of it."""

    request: Request
    #: How many others had been answered when it was made.
    position: int
    started_s: float = field(default_factory=time.thread_time)
    key: str = ""
    refusal: Refusal | None = None
    #: None if it came from the shelf.
    result: Any = None
    #: Those that were answered while it was being compiled, at any depth.
    inner: list[Answered] = field(default_factory=list)
    seconds: float = 0.0
    #: By key: how each was asked for, and the loop unless it came from the shelf.
    loops: dict[str, tuple[Chain, Any]] = field(default_factory=dict)

    def refuse(self, reason: str, foreign: bool = False) -> Refusal:
        self.refusal = Refusal(self.request.name, spell(self.request.arguments), reason, foreign)
        return self.refusal


class Recorder(Server):
    """Serves what earlier builds have compiled, and notes the rest."""

    def __init__(self, scope: Scope, seeds: Iterable[Entry]) -> None:
        super().__init__(Shelf(seeds), _fail)
        self.scope = scope
        self.names = Names(scope)
        self.settings = settings()
        #: In the order in which they finished, so callees come first.
        self.answered: list[Answered] = []
        #: The packages whose code is in something that was compiled.
        self.reached: set[str] = set()
        self._strays: dict[Refusal, None] = {}
        self._open: dict[Request, Answered] = {}
        self._loops_of: dict[Any, tuple[Answered, Chain]] = {}
        self._libraries: dict[str, Any] = {}
        self._states: dict[int, set[str]] = defaultdict(set)
        self._described: list[object] = []
        portability.install(self.names)
        hooks.install(self)
        note_stencil_calls(scope, self._strays)

    def wants(self, function: Any) -> bool:
        return True

    def outdates(self, request: Request) -> bool:
        return False

    def load(self, request: Request) -> Any:
        held = concerns_pack(self.scope, request.function, _is_implementation(request), request.nested)
        if not held and in_toolchain(module_of(request.function)):
            return None
        answer = Answered(request, len(self.answered))
        try:
            if held and (reason := foreign_reason(self.scope, request.function, request.arguments)):
                answer.refuse(reason, foreign=True)
            answer.key = request.identity.key
            # Functions that the pack will not hold are watched too, since they end up inside those that it does.
            self._check_steady(request)
        except Unstorable as reason:
            answer.refusal = answer.refusal or answer.refuse(str(reason))
        if not held:
            return None
        result = None if answer.refusal else super().load(request)
        if result is None:
            self._open[request] = answer
        else:
            answer.key = self.origins[result.library].key
            self._finish(answer, result)
        return result

    def save(self, request: Request, result: Any) -> None:
        self._libraries[result.fndesc.mangled_name] = result.library
        if answer := self._open.pop(request, None):
            answer.result, answer.inner = result, self.answered[answer.position :]
            answer.seconds = time.thread_time() - answer.started_s - sum(inner.seconds for inner in answer.inner)
            self._finish(answer, result)

    def _finish(self, answer: Answered, result: Any) -> None:
        self.answered.append(answer)
        if not answer.refusal:
            items = answer.request.identity.items
            self.origins[result.library] = Origin(answer.key, items)
            self._loops_of[result.library] = answer, ()
            self.reached.update(package_of(module) for item in items if not in_toolchain(module := module_of(item)))

    def loop(self, loop: Loop, build: Callable[[], Any]) -> Any:
        answer, chain = self._loops_of[loop.inner]
        inner, started_s = self.origins[loop.inner], time.thread_time()
        key, chain = loop_key(inner.key, loop.kind, loop.shape), (*chain, (loop.kind, loop.shape))
        info = super().loop(loop, build)
        built = key not in self.shelf.entries
        if built:
            info.library.enable_object_caching()
            info.library._ensure_finalized()
            answer.seconds += time.thread_time() - started_s
        answer.loops.setdefault(key, (chain, info if built else None))
        self.origins[info.library] = Origin(key, inner.items)
        self._loops_of[info.library] = answer, chain
        return info

    def _check_steady(self, request: Request) -> None:
        """A callee that was compiled before a global changed keeps the old value, which the key would not show."""
        fingerprint = request.identity.fingerprint
        self._described.append(fingerprint.items)
        changed = []
        for item, text in zip(fingerprint.items, fingerprint.texts, strict=True):
            if callable(item) and not isinstance(item, type):
                states = self._states[id(item)]
                states.add(re.sub(f"{MARK}(\\d+);", lambda found: str(id(fingerprint.items[int(found[1])])), text))
                afresh = item in (request.owner, request.function) and request.function not in fingerprint.recursive
                if len(states) > 1 and not afresh:
                    changed.append(full_name(item))
        if changed:
            raise Unstorable(f"an option or a global of {changed[0]} changed after Numba had compiled that function")

    def entries(self, answer: Answered) -> tuple[Entry, ...]:
        """Nothing if it turns out not to be storable; `answer.refusal` then says why."""
        if answer.refusal:
            return ()
        try:
            return tuple(self._entries(answer))
        except Unstorable as reason:
            answer.refuse(str(reason))
            return ()

    def _entries(self, answer: Answered) -> Iterator[Entry]:
        request = answer.request
        items = request.identity.items
        if answer.result is None:
            yield self.shelf.entries[answer.key]
        else:
            known = set(map(id, items))
            callees = [
                (inner.request.owner, inner.request.identity.overload, inner.key)
                for inner in answer.inner
                if not inner.refusal and id(inner.request.owner) in known
            ]
            data = serialization.function_data(answer.result, items, callees, self._libraries)
            yield Entry(answer.key, request.name, request.slot, data)
        for key, (_, info) in answer.loops.items():
            if info is None:
                yield self.shelf.entries[key]
            else:
                yield Entry(key, request.name, request.slot, serialization.loop_data(info, items, self._libraries))

    def harvest(self) -> tuple[list[Job], dict[tuple[str, ...], Compiled], list[Refusal]]:
        """The jobs, callers first; the code of those that were compiled here; and what cannot be stored."""
        jobs: dict[Answered, list[Job]] = {}
        code = {}
        for answer in self.answered:
            entries = self.entries(answer)
            try:
                jobs[answer] = list(self._jobs(answer, jobs)) if entries else []
            except Unstorable as reason:
                answer.refuse(str(reason))
                continue
            if entries and any(entry.key not in self.shelf.entries for entry in entries):
                code[jobs[answer][0].keys] = Compiled(entries)
        distinct: dict[tuple[str, ...], Job] = {}
        for answer in sorted(jobs, key=lambda answer: (answer.position, -len(answer.inner))):
            for job in jobs[answer]:
                distinct.setdefault(job.keys, job)
        refusals = dict.fromkeys(answer.refusal for answer in self.answered if answer.refusal)
        return list(distinct.values()), code, [*refusals, *self._strays]

    def _jobs(self, answer: Answered, earlier: dict[Answered, list[Job]]) -> Iterator[Job]:
        request, chains = answer.request, [chain for chain, _ in answer.loops.values()]
        if answer.key != request.identity.key:
            # It was served as its caller had left it, and that caller's earlier recording has the job.
            yield job_for([request], chains, self.names)
            return
        related = [job.keys for inner in answer.inner for job in earlier.get(inner, ())]
        # A user may call it directly before its caller, and it then inherits nothing.
        alone = [job_for([recipes.standing_alone(request)], chains, self.names)] if request.inherited else []
        related += (job.keys for job in alone)
        own = job_for([request], chains, self.names)
        yield replace(own, related=tuple(related), seconds=answer.seconds)
        yield from (replace(job, seconds=answer.seconds) for job in alone)


def job_for(requests: list[Request], loops: list[Chain], names: Names) -> Job:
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
    written = tuple(recipes.write(request, loops, names) for request in requests)
    return Job(first.name, signature, tuple(keys), written, nested=first.nested)


def _is_implementation(request: Request) -> bool:
    return isinstance(request.owner, Dispatcher) and bool(request.owner.targetoptions.get("no_cpython_wrapper"))


def _fail(reason: str) -> NoReturn:
    raise CompileError(f"code from an earlier build is unusable: {reason}")

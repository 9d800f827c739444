"""Run a graph: prune what the store has, divide the rest into batches, and record each result as it arrives."""

from __future__ import annotations

import pickle
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.scheduling import progress
from kernelyard.pipeline.scheduling.batching import BatchPlan, divide
from kernelyard.pipeline.scheduling.executors.executor import Executor, NamedBatch
from kernelyard.pipeline.scheduling.graph import Graph
from kernelyard.pipeline.scheduling.results import Fault, Results
from kernelyard.pipeline.store.rows import Status
from kernelyard.tasks.worker.protocol import Batch, Finished, Limits, Step, Timing, WorkerError

if TYPE_CHECKING:
    from kernelyard.pipeline.store.store import Store
    from kernelyard.pipeline.store.writer import Writer

#: How many of a library's earlier builds are searched for its jobs' times.
_PAST_RUNS = 5


class RunContext(Protocol):
    """The part of a `Session` that running a graph uses."""

    options: Options
    run_id: str
    client: str
    library: str | None
    writing: bool

    @property
    def store(self) -> Store: ...

    @property
    def writer(self) -> Writer: ...

    def count_workers(self, executor: Executor) -> int: ...

    def fetch_data(self, keys: Collection[str]) -> dict[str, bytes]: ...

    def recent_runs(self) -> Iterator[dict[str, Any]]: ...

    def record(
        self,
        stage: str,
        label: Label,
        status: Status,
        timing: Timing,
        key: str | None = None,
        message: str | None = None,
    ) -> None: ...


def run_graph(graph: Graph, session: RunContext, executor: Executor, reuse: bool) -> Results:
    writer = session.writer if session.writing else None
    started_at, cpu = time.time(), time.thread_time()
    pending, found = graph.prune(session.fetch_data if reuse else lambda keys: {})
    _record_skipped(graph, pending, found, session, started_at, time.thread_time() - cpu)
    results = Results(graph, {key: found[key] for key in graph.finals if key in found})
    if not pending:
        return results
    _warm(graph, pending, executor)
    workers = session.count_workers(executor)
    plans = divide(graph, pending, _costs(graph, pending, session, workers), workers)
    batches = list(_batches(graph, plans, found, session, reuse))
    del found
    finals = set(graph.finals).intersection(pending)
    stage = graph.nodes[pending[-1]].stage
    with progress.tracking(f"{session.library}: {stage}", len(finals)) as advance:
        try:
            executor.run(batches, _Receiver(results, finals, session, advance, writer if reuse else None).receive)
        except WorkerError as error:
            raise EnvironmentFailure(str(error)) from error
    session.count_workers(executor)  # Some may have joined.
    if writer:
        writer.flush()
    return results


def _record_skipped(
    graph: Graph,
    pending: Sequence[str],
    found: Mapping[str, bytes],
    session: RunContext,
    started_at: float,
    cpu_s: float,
) -> None:
    """Record a `cached` row for each pruned node. Those that were fetched share the time of the look-up."""
    share = 1 / max(1, len(found))
    fetched = Timing(session.client, started_at, (time.time() - started_at) * share, cpu_s * share, {})
    skipped = fetched._replace(wall_s=0.0, cpu_s=0.0)
    running = set(pending)
    for key, node in graph.nodes.items():
        if key not in running:
            timing = (
                fetched._replace(metrics={"result_bytes": len(found[key]), "store_hits": 1})
                if key in found
                else skipped
            )
            session.record(node.stage, node.label, "cached", timing, key, node.subject)


def _warm(graph: Graph, pending: Sequence[str], executor: Executor) -> None:
    """Start compile processes now, so that their imports overlap with that of Dask."""
    nodes = [graph.nodes[key] for key in pending]
    if not any(node.environment or node.fresh for node in nodes):
        affinities = {graph.nodes[key].affinity or key for key in set(graph.finals).intersection(pending)}
        executor.warm(list(dict.fromkeys(node.function.partition(":")[0] for node in nodes)), len(affinities))


def _costs(graph: Graph, pending: Sequence[str], session: RunContext, workers: int) -> dict[str, float]:
    """Each node's time when its stage of its job was last built, or else the engine's guess."""
    costs = {key: graph.nodes[key].cost for key in pending}
    unknown = {(graph.nodes[key].stage, *graph.nodes[key].label): key for key in pending}
    if len({graph.nodes[key].label for key in graph.finals if key in costs}) <= workers:
        return costs
    runs = (run["run_id"] for run in session.recent_runs() if run["built"])
    for _, run_id in zip(range(_PAST_RUNS), runs, strict=False):
        table = session.store.timings(["status", "wall_s", "library", "stage", *Label._fields], [run_id])
        for status, wall_s, library, *job in zip(*(column.to_pylist() for column in table.columns), strict=True):
            if status != "cached" and library == session.library and (key := unknown.pop(tuple(job), None)):
                costs[key] = wall_s
        if not unknown:
            break
    return costs


def _batches(
    graph: Graph, plans: Sequence[BatchPlan], found: Mapping[str, bytes], session: RunContext, reuse: bool
) -> Iterator[NamedBatch]:
    limits = Limits(session.options.timeout, session.options.memory_limit)
    wanted = set(graph.finals)
    for plan in plans:
        inside = set(plan.keys)
        wanted.update(need for key in plan.keys for need in graph.needs[key] if need not in inside)
    # A scheduler would answer a key that it has seen with the old result, which may be a timeout, and old timings.
    salt = f"{session.run_id} {time.monotonic_ns()}"
    names: list[str] = []
    pickles: dict[int, bytes] = {}

    def pickled(argument: object) -> bytes:
        if id(argument) not in pickles:
            pickles[id(argument)] = pickle.dumps(argument, protocol=5)
        return pickles[id(argument)]

    for plan in plans:
        nodes = [graph.nodes[key] for key in plan.keys]
        steps = tuple(
            Step(
                node.key,
                node.function,
                tuple(map(pickled, node.arguments)),
                graph.needs[node.key],
                node.key in wanted or (node.stored and reuse),
            )
            for node in nodes
        )
        inputs = {need: found[need] for step in steps for need in step.needs if need in found}
        batch = Batch(steps, inputs, limits, nodes[-1].environment, any(node.fresh for node in nodes))
        about = nodes[-1].label.kernel or nodes[-1].label.target or session.library or ""
        names.append(f"{nodes[-1].stage}-{re.sub(r'[^0-9A-Za-z_.]', '_', about)}-{digest(salt, *plan.keys)}")
        yield NamedBatch(names[-1], batch, tuple(names[number] for number in plan.after))


class _Receiver:
    def __init__(
        self,
        results: Results,
        finals: set[str],
        session: RunContext,
        advance: Callable[[int], None],
        writer: Writer | None,
    ) -> None:
        self._results = results
        self._finals = finals
        self._session = session
        self._advance = advance
        self._writer = writer
        self._submitted_at = time.time()
        self._finished_at: dict[str, float] = {}

    def receive(self, name: str, finished: Finished) -> None:
        session, graph = self._session, self._results.graph
        for startup in finished.startups:
            session.record("startup", Label(), "built", startup)
        for key, status, timing, data, message, error in finished.outcomes:
            if timing is None:
                continue
            node = graph.nodes[key]
            ready_at = max([self._submitted_at, *(self._finished_at.get(need, 0) for need in graph.needs[key])])
            timing.metrics["queue_wait_s"] = max(0.0, timing.started_at - ready_at)
            if node.stored and self._writer:
                timing.metrics["store_misses"] = 1
            self._finished_at[key] = timing.started_at + timing.wall_s
            if status == "failed":
                self._results.faults[key] = Fault(node.stage, message, error)
                session.record(node.stage, node.label, "failed", timing, key, message)
                continue
            session.record(node.stage, node.label, "built", timing, key, node.subject)
            if data is not None and node.stored and self._writer:
                self._writer.add_artifact(key, node.stage, node.label, data)
            if data is not None and key in self._finals:
                self._results.built[key] = data
        self._advance(sum(outcome.key in self._finals for outcome in finished.outcomes))

"""Divide the nodes that have to run into batches, each of which is one Dask task.

A task costs 0.4 ms on the local scheduler and 5 ms on `distributed`, and IR that changes process must be pickled. So
a node goes in the same batch as the nodes that read its result. One that several batches read runs once, in a first
wave that they wait for. A *chain* is the final nodes of one affinity, with the nodes that only they need.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernelyard.pipeline.scheduling.graph import Graph

#: Short batches waste the scheduler's time. Long ones unbalance the workers, and lose more when one dies.
_SHORTEST_S = 0.04
_LONGEST_S = 1.0


@dataclass(frozen=True)
class BatchPlan:
    """The nodes of one batch, in order."""

    keys: list[str]
    #: The positions of the plans that it waits for, which are earlier.
    after: list[int]


def divide(graph: Graph, pending: Sequence[str], costs: Mapping[str, float], workers: int) -> list[BatchPlan]:
    """The batches, in the order in which they should start: the first wave, then the longest first."""
    readers: dict[str, list[str]] = {key: [] for key in pending}
    for key in pending:
        for need in graph.needs[key]:
            if need in readers:
                readers[need].append(key)

    chains: dict[str, Hashable] = {}
    for key in pending:
        if not readers[key]:
            node = graph.nodes[key]
            chains[key] = (node.affinity or key, node.environment)
    _inherit_owners(chains, pending, readers)
    second = _pack(graph, _group_by_owner(chains, pending), costs, workers)

    owners: dict[str, Hashable] = {key: number for number, keys in enumerate(second) for key in keys}
    _inherit_owners(owners, pending, readers)
    shared = [key for key in pending if key not in owners]
    first = _pack(graph, _group_by_owner(_components(graph, shared), shared), costs, workers)

    places = {key: number for number, keys in enumerate(first) for key in keys}
    members = _group_by_owner(owners, pending)
    plans = [BatchPlan(keys, []) for keys in first]
    for number in range(len(second)):
        after = {places[need] for key in members[number] for need in graph.needs[key] if need in places}
        plans.append(BatchPlan(members[number], sorted(after)))
    return plans


def _inherit_owners(owners: dict[str, Hashable], pending: Sequence[str], readers: Mapping[str, list[str]]) -> None:
    """Assign each node to the chain or batch that owns its readers, if they all have the same owner."""
    for key in reversed(pending):
        if key not in owners:
            owner, *others = {owners.get(reader) for reader in readers[key]}
            if owner is not None and not others:
                owners[key] = owner


def _group_by_owner(owners: Mapping[str, Hashable], keys: Iterable[str]) -> dict[Hashable, list[str]]:
    members = defaultdict(list)
    for key in keys:
        if key in owners:
            members[owners[key]].append(key)
    return members


def _components(graph: Graph, keys: Sequence[str]) -> dict[str, Hashable]:
    """For each node, a representative of those that it is connected to."""
    parents = {key: key for key in keys}

    def root(key: str) -> str:
        while parents[key] != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    for key in keys:
        for need in graph.needs[key]:
            if need in parents:
                parents[root(key)] = root(need)
    return {key: root(key) for key in keys}


def _pack(
    graph: Graph, chains: Mapping[Hashable, list[str]], costs: Mapping[str, float], workers: int
) -> list[list[str]]:
    """Join whole chains into batches that get shorter towards the end, so that the workers finish together."""
    weighed = sorted(((sum(costs[key] for key in keys), keys) for keys in chains.values()), key=lambda pair: -pair[0])
    remaining = sum(cost for cost, _ in weighed)

    def batches() -> Iterator[list[str]]:
        nonlocal remaining
        filling: dict[Hashable, tuple[float, list[str]]] = {}
        for cost, keys in weighed:
            budget = min(_LONGEST_S, max(_SHORTEST_S, remaining / (3 * workers)))
            remaining -= cost
            environment = graph.nodes[keys[0]].environment
            filled, batch = filling.get(environment, (0.0, []))
            if any(graph.nodes[key].fresh for key in keys):
                yield keys
            elif batch and filled + cost <= budget:
                batch.extend(keys)
                filling[environment] = filled + cost, batch
            else:
                filling[environment] = cost, keys
                yield keys

    return list(batches())

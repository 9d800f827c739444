"""The graph of a build: a node for each stage of each job, whichever engine it belongs to."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from kernelyard.pipeline.model.labels import Label
from kernelyard.tasks.worker.protocol import Environment, Input, Inputs

__all__ = ["Graph", "Input", "Inputs", "Node"]


@dataclass(frozen=True, slots=True)
class Node:
    #: A hash of all that the result depends on.
    key: str
    stage: str
    #: `module:name`, which only a compile process imports.
    function: str
    #: An `Input` or `Inputs` among them stands for the results of other nodes, which have the same environment.
    arguments: tuple[object, ...] = ()
    label: Label = field(default_factory=Label)
    #: Whether the result goes to the store.
    stored: bool = False
    #: A guess in seconds, for when there are no past timings.
    cost: float = 0.01
    #: Final nodes of equal affinity and environment run in one process, in order.
    affinity: str | None = None
    #: Variables that its compile process is started with.
    environment: Environment = ()
    #: Whether its batch needs a process that runs nothing else.
    fresh: bool = False
    #: For the `message` of its timing row, where the label does not say what it works on.
    subject: str | None = None


class Graph:
    def __init__(self, nodes: Iterable[Node]) -> None:
        """Each node comes after those that it reads. Nodes of one key are the same work."""
        self.nodes: dict[str, Node] = {}
        self.needs: dict[str, tuple[str, ...]] = {}
        for node in nodes:
            known = self.nodes.get(node.key)
            if known is None:
                self.nodes[node.key] = node
                self.needs[node.key] = _needs(node)
            elif (label := known.label.common(node.label)) != known.label:
                self.nodes[node.key] = replace(known, label=label)
        read = {key for needs in self.needs.values() for key in needs}
        #: The nodes that no other reads: what the graph is run for.
        self.finals = [key for key in self.nodes if key not in read]

    def prune(self, fetch: Callable[[Collection[str]], Mapping[str, bytes]]) -> tuple[list[str], dict[str, bytes]]:
        """The nodes that have to run, in order, and the stored results that stand in for the rest."""
        found: dict[str, bytes] = {}
        pending: set[str] = set()
        wanted = set(self.finals)
        while wanted:
            if stored := [key for key in wanted if self.nodes[key].stored]:
                found.update(fetch(stored))
            missing = wanted.difference(found)
            pending |= missing
            wanted = {need for key in missing for need in self.needs[key] if need not in pending and need not in found}
        return [key for key in self.nodes if key in pending], found


def _needs(node: Node) -> tuple[str, ...]:
    keys: list[str] = []
    for argument in node.arguments:
        if isinstance(argument, Input):
            keys.append(argument.key)
        elif isinstance(argument, Inputs):
            keys.extend(argument.keys.values())
    return tuple(keys)

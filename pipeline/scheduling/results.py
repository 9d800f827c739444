"""The results and failures of a graph's final nodes."""

from __future__ import annotations

import pickle
from dataclasses import dataclass, field
from typing import Any

from kernelyard.pipeline.scheduling.graph import Graph
from kernelyard.pipeline.store.rows import Status
from kernelyard.tasks.model.diagnostics import CompileError


@dataclass(frozen=True)
class Fault:
    stage: str
    message: str
    #: None after a crash, a timeout or an exception that the stage did not mean to raise.
    error: CompileError | None


@dataclass(frozen=True)
class Results:
    graph: Graph
    #: Pickled results.
    cached: dict[str, bytes]
    built: dict[str, bytes] = field(default_factory=dict)
    faults: dict[str, Fault] = field(default_factory=dict)

    def status(self, key: str) -> Status:
        return "cached" if key in self.cached else "built" if key in self.built else "failed"

    def value(self, key: str) -> Any:
        return pickle.loads(self.cached[key] if key in self.cached else self.built[key])

    def failure(self, key: str) -> Fault:
        """The fault of the node itself, or of the nearest one that it needed."""
        keys = [key]
        for key in keys:
            if key in self.faults:
                return self.faults[key]
            keys += (need for need in self.graph.needs[key] if need not in self.cached)
        raise KeyError(f"{keys[0]} did not fail")

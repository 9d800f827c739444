"""The interface of an executor, and the Dask graph that every executor builds from batches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from kernelyard.tasks.worker.protocol import Batch, Finished


@dataclass(frozen=True)
class NamedBatch:
    #: Its Dask key.
    name: str
    batch: Batch
    #: The names of the batches whose results it reads.
    after: tuple[str, ...]


class Executor(Protocol):
    @property
    def workers(self) -> int:
        """How many batches can run at once, which is 0 for a cluster that has had no worker yet."""

    def warm(self, modules: Sequence[str], batches: int | None = None) -> None:
        """Start compile processes that import these modules. `batches`, if known, limits how many."""

    def run(self, batches: Sequence[NamedBatch], receive: Callable[[str, Finished], None]) -> None:
        """Start the batches in this order, and hand over each one's name and result in the calling thread."""

    def close(self) -> None:
        """End whatever still runs."""


def dask_graph(batches: Sequence[NamedBatch], call: Callable[[Batch], tuple[Any, ...]]) -> dict[str, Any]:
    """`call` gives the function that runs a batch, and its arguments up to the results of earlier batches."""
    from dask.task_spec import Task, TaskRef

    return {item.name: Task(item.name, *call(item.batch), *map(TaskRef, item.after)) for item in batches}

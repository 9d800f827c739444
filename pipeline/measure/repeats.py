"""A session whose rows say which repeat they belong to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.pipeline.scheduling.results import Results
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.pipeline.store.rows import Status
from kernelyard.tasks.worker.protocol import Timing

#: The stage of a node that takes one sample of a run time.
SAMPLING = "sampling"


@dataclass(frozen=True)
class Extras:
    """What to time beside the jobs and their originals."""

    numba: bool = False
    sweep: bool = False


class MeasuringSession(Session):
    def __init__(self, options: Options, extras: Extras, *, owns_process: bool) -> None:
        super().__init__(options, "measure", owns_process=owns_process)
        self.extras = extras
        self._repeat: int | None = None
        #: The timings of sampling nodes, by key. The engine records each once it has split off one call's time.
        self.sampling_timings: dict[str, Timing] = {}
        #: Every repeat's timing, by library, stage and label.
        self.series: dict[tuple[str | None, str, Label], list[Timing]] = defaultdict(list)

    @contextmanager
    def repeating(self, number: int) -> Iterator[None]:
        """Inside the block the store seems empty, and gets no artifact."""
        self._repeat = number
        try:
            yield
        finally:
            self._repeat = None

    def run(self, nodes: Iterable[Node], *, reuse: bool = True, local: bool = False) -> Results:
        return super().run(nodes, reuse=reuse and self._repeat is None, local=local)

    def fetch(self, keys: Iterable[str]) -> dict[str, Any]:
        return super().fetch(keys) if self._repeat is None else {}

    def record(
        self,
        stage: str,
        label: Label,
        status: Status,
        timing: Timing,
        key: str | None = None,
        message: str | None = None,
    ) -> None:
        if stage == SAMPLING and key is not None:
            self.sampling_timings[key] = timing
            return
        if self._repeat is not None:
            timing = timing._replace(metrics=timing.metrics | {"repeat": self._repeat})
            if status == "built":
                self.series[self.library, stage, label].append(timing)
        super().record(stage, label, status, timing, key, message)

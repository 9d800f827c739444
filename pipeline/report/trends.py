"""The times of a run's stages and kernels over the earlier runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from kernelyard.pipeline.report.runs import Catalogue, Run, rows_of
from kernelyard.pipeline.report.totals import WHILE_RECORDING, in_order
from kernelyard.pipeline.store.rows import PER_JOB, RunRow

#: Totals come from every run's one row. Detail needs their timings, so it goes back only so far.
_DETAILED_RUNS, _DETAILED_ROWS = 30, 300_000

Numbers = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Trends:
    #: Oldest first, ending with the run itself.
    runs: list[RunRow]
    #: The last few of them, for which the series below have a value each.
    recent: list[RunRow]
    #: CPU seconds.
    stages: dict[str, list[float]]
    #: The geometric mean of a job's seconds to compile, and to run. None where a run did neither.
    compile_s: dict[str, list[float | None]]
    run_s: dict[str, list[float | None]]


def trends_of(run: Run, catalogue: Catalogue, kernels: Sequence[str]) -> Trends:
    """`kernels` are named as `totals.kernel_name` does."""
    runs = catalogue.series(run.header)
    recent = runs[-min(_DETAILED_RUNS, max(2, _DETAILED_ROWS // max(1, len(run.rows)))) :]
    ids = [one.run_id for one in recent]
    columns = ["run_id", "library", "kernel", "stage", "status", "wall_s", "cpu_s"]
    of_pack = any(row.stage == "compile" for row in run.rows)
    table = catalogue.store.timings(columns + ["metrics"] * of_pack, ids)
    if not table.num_rows:
        return Trends(runs, recent, {}, {}, {})
    places = _Texts(table["run_id"]).places(ids)
    library, kernel, stage, status = (_Texts(table[name]) for name in ("library", "kernel", "stage", "status"))
    wall_s, cpu_s = _numbers(table["wall_s"]), _numbers(table["cpu_s"])
    recording_s = np.zeros(table.num_rows)
    if of_pack:
        recording_s[:] = [metrics.get(WHILE_RECORDING, 0.0) for (metrics,) in rows_of(table.select(["metrics"]))]
    logs = np.log(np.maximum(1e-10, recording_s + np.where(cpu_s > 0, np.minimum(wall_s, cpu_s), wall_s)))

    def sums(chosen: Numbers, values: Numbers | None = None) -> Numbers:
        return np.bincount(places[chosen], None if values is None else values[chosen], len(ids))

    def means(stages: Sequence[str]) -> dict[str, list[float | None]]:
        built = stage.among(stages) & status.among(["built"])
        found = {}
        for name in kernels:
            owner, _, own = name.rpartition(".") if len(run.header.libraries) > 1 else ("", "", name)
            chosen = built & kernel.among([own]) & (library.among([owner]) if owner else True)
            if chosen.any():
                pairs = zip(sums(chosen, logs), sums(chosen), strict=True)
                found[name] = [float(np.exp(total / count)) if count else None for total, count in pairs]
        return found

    stages = {name: sums(stage.among([name]), cpu_s) for name in in_order(filter(None, stage.values))}
    if {"record", "compile"} <= stages.keys():
        moved = np.minimum(sums(stage.among(["compile"]), recording_s), stages["record"])
        stages |= {"record": stages["record"] - moved, "compile": stages["compile"] + moved}
    return Trends(
        runs, recent, {name: seconds.tolist() for name, seconds in stages.items()}, means(PER_JOB), means(["run"])
    )


class _Texts:
    """A column of strings as numbers. Arrow's own grouping would import pandas, which takes longer than all of this."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        self.values: list[str | None] = encoded.dictionary.to_pylist()
        self._codes = _buffer(encoded.indices, np.int32)

    def among(self, wanted: Sequence[str]) -> Numbers:
        return np.array([value in wanted for value in self.values])[self._codes]

    def places(self, order: Sequence[str | None]) -> Numbers:
        return np.array([order.index(value) for value in self.values])[self._codes]


def _numbers(column: pa.ChunkedArray) -> Numbers:
    return np.nan_to_num(_buffer(column.combine_chunks().cast(pa.float64()), np.float64), posinf=0, neginf=0)


def _buffer(array: pa.Array, dtype: type) -> Numbers:
    return np.frombuffer(array.buffers()[1], dtype)[array.offset : array.offset + len(array)]

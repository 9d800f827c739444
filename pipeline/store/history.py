"""Reading the timings and runs of earlier builds.

A file's name starts with the id of the run that wrote it. Compaction writes `FIRST_LAST` for the runs that it merges,
and lists the files that it replaces, so that no row is counted twice before those are deleted.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.store.columns import table_of
from kernelyard.pipeline.store.dataset import Dataset
from kernelyard.pipeline.store.disk import Entry
from kernelyard.pipeline.store.rows import RUN_ID

REPLACES_KEY = "kernelyard.replaces"

_SPAN = re.compile(f"({RUN_ID})(?:_({RUN_ID}))?")


def span(entry: Entry) -> tuple[str, str]:
    """The first and last run ids that a file can hold."""
    match = _SPAN.match(entry.name)
    return (match[1], match[2] or match[1]) if match else ("", "~")


def is_merged(entry: Entry) -> bool:
    match = _SPAN.match(entry.name)
    return bool(match and match[2])


def replaced_by(file: pq.ParquetFile) -> list[str]:
    names: list[str] = json.loads((file.metadata.metadata or {}).get(REPLACES_KEY.encode(), "[]"))
    return names


def read(dataset: Dataset, columns: Sequence[str] | None = None, runs: Collection[str] | None = None) -> pa.Table:
    """Every row, or those of some runs. Damaged files are reported and left out."""
    for _ in range(5):
        try:
            tables = _tables(dataset, columns, runs)
        except FileNotFoundError:  # Compaction has moved its rows to a file that was not listed.
            continue
        empty = table_of([], dataset.schema)
        return pa.concat_tables(tables or [empty.select(columns or empty.column_names)], promote_options="permissive")
    raise EnvironmentFailure(f"the files of the store {dataset.disk.name} keep vanishing")


def _tables(dataset: Dataset, columns: Sequence[str] | None, runs: Collection[str] | None) -> list[pa.Table]:
    tables = {}
    replaced: set[str] = set()
    for entry in dataset.files():
        first, last = span(entry)
        if runs is not None and first not in runs and (first == last or not any(first <= run <= last for run in runs)):
            continue
        with dataset.guard(entry):
            file = dataset.open(entry)
            if runs is None or first == last:
                table = file.read(columns, use_threads=entry.size > 1 << 20)
            else:
                table = _rows_of(file, runs).select(columns or dataset.schema.names)
            replaced.update(replaced_by(file))
            tables[entry.name] = table.replace_schema_metadata(dataset.schema.metadata)
    return [table for name, table in tables.items() if name not in replaced]


def _rows_of(file: pq.ParquetFile, runs: Collection[str]) -> pa.Table:
    import pyarrow.compute as pc

    def may_hold(group: int) -> bool:
        statistics = file.metadata.row_group(group).column(0).statistics
        return statistics is None or any(statistics.min_raw <= run.encode() <= statistics.max_raw for run in runs)

    table = file.read_row_groups(list(filter(may_hold, range(file.num_row_groups))))
    wanted = table_of([(run,) for run in runs], pa.schema([("run_id", pa.string())]))["run_id"]
    return table.filter(pc.is_in(table["run_id"], wanted))

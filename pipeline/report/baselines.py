"""Compare a run with the accepted one.

A job that was added since then has no time in that run, and could become ever slower unseen. So until another run is
accepted, it is compared with the first run that had it. For the same reason, it is named if it disappears again.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from kernelyard.pipeline.report import formatting
from kernelyard.pipeline.report.comparison import Change, Comparison, Disappearance, Place, compare, place_of
from kernelyard.pipeline.report.runs import Catalogue, Run, rows_of
from kernelyard.pipeline.store.columns import table_of
from kernelyard.pipeline.store.rows import PER_JOB

_MEASURED = (*PER_JOB, "run")
_COLUMNS = ["run_id", "status", "stage", "library", "kernel", "signature", "dialect_group", "target"]
#: How many runs back a job that came and went is looked for. A year of them would be slow to read.
_RUNS_BACK = 30

#: A stage, and the job that it worked on.
_Work = tuple[str, Place]


def compare_with_accepted(catalogue: Catalogue, accepted: Run, run: Run) -> Comparison:
    found = compare(accepted, run)
    if run.header.command == "measure":
        for run_id, work in _first_runs(catalogue, accepted, run).items():
            found = _with_new_jobs(found, compare(catalogue.read(run_id), run), work)
    found.disappeared.extend(_added_and_gone(catalogue, accepted, run))
    if found.faster or found.smaller:
        found.notes.append("a gain can be lost again without a failure, until `kernelyard accept` marks a run with it")
    return found


def _work_of(run: Run, statuses: Sequence[str]) -> set[_Work]:
    return {(row.stage, place_of(row)) for row in run.rows if row.stage in _MEASURED and row.status in statuses}


def _first_runs(catalogue: Catalogue, accepted: Run, run: Run) -> dict[str, set[_Work]]:
    """The work that the accepted run lacks, by the id of the first run since then that did it on this CPU."""
    new = _work_of(run, ["built"]) - _work_of(accepted, ["built"])
    if not new:
        return {}
    between = [
        one.run_id
        for one in catalogue.runs
        if accepted.header.started_at < one.started_at < run.header.started_at
        and (one.command, one.cpu) == (run.header.command, run.header.cpu)
        and one.status in ("ok", "failed")
    ]
    first: dict[str, set[_Work]] = {}
    for run_id, status, stage, *place in _rows_with(catalogue, between, "kernel", {place[1] for _, place in new}):
        if status == "built" and (work := (stage, tuple(place))) in new:
            new.remove(work)
            first.setdefault(run_id, set()).add(work)
    return first


def _added_and_gone(catalogue: Catalogue, accepted: Run, run: Run) -> Iterator[Disappearance]:
    """The jobs that only the runs between the two had."""
    between = [
        one.run_id
        for one in catalogue.series(run.header)[:-1]
        if one.started_at > accepted.header.started_at and one.status in ("ok", "failed")
    ]
    if not between:
        return
    known = {place_of(row) for one in (accepted, run) for row in one.rows if row.stage in PER_JOB}
    last_run: dict[Place, str] = {}
    for run_id, status, _, *place in _rows_with(catalogue, between[-_RUNS_BACK:], "stage", PER_JOB):
        if status != "failed" and tuple(place) not in known:
            last_run[tuple(place)] = run_id
    for run_id in sorted(set(last_run.values())):
        gone = compare(catalogue.read(run_id), run).disappeared
        yield from (one for one in gone if last_run.get(place_of(one)) == run_id)


def _rows_with(
    catalogue: Catalogue, run_ids: Sequence[str], column: str, values: Iterable[str | None]
) -> list[tuple[Any, ...]]:
    """The `_COLUMNS` of the runs' rows that have one of the values in that column, oldest run first."""
    import pyarrow.compute as pc

    table = catalogue.store.timings(_COLUMNS, run_ids)
    wanted = table_of([(value,) for value in values], pa.schema([(column, pa.string())]))[column]
    return sorted(rows_of(table.filter(pc.is_in(table[column], wanted))), key=lambda row: row[0])


def _with_new_jobs(found: Comparison, since: Comparison, work: set[_Work]) -> Comparison:
    def joined(known: list[Change], more: list[Change]) -> list[Change]:
        new = [
            change
            for change in more
            if any((stage, place_of(change)) in work for stage in (["run"] if change.measure == "run" else PER_JOB))
        ]
        return sorted(known + new, key=lambda change: -abs(change.percent))

    names = formatting.first_few(sorted({place[1] or "" for _, place in work}), 5)
    return replace(
        found,
        slower=joined(found.slower, since.slower),
        faster=joined(found.faster, since.faster),
        bigger=joined(found.bigger, since.bigger),
        smaller=joined(found.smaller, since.smaller),
        notes=[*found.notes, f"the new jobs of {names} are compared with {since.before}, the first run that had them"],
    )

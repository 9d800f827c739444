"""Compare a run with the accepted one.

A job that was added since then has no time in that run, and could become ever slower unseen. So until another run is
accepted, it is compared with the first run that had it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from kernelyard.pipeline.report import formatting
from kernelyard.pipeline.report.comparison import Change, Comparison, Place, compare, place_of
from kernelyard.pipeline.report.runs import Catalogue, Run, rows_of
from kernelyard.pipeline.store.columns import table_of
from kernelyard.pipeline.store.rows import PER_JOB

_MEASURED = (*PER_JOB, "run")
_COLUMNS = ["run_id", "status", "stage", "library", "kernel", "signature", "dialect_group", "target"]

#: A stage, and the job that it worked on.
_Work = tuple[str, Place]


def compare_with_accepted(catalogue: Catalogue, accepted: Run, run: Run) -> Comparison:
    found = compare(accepted, run)
    if run.header.command == "measure":
        for run_id, work in _first_runs(catalogue, accepted, run).items():
            found = _with_new_jobs(found, compare(catalogue.read(run_id), run), work)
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
    import pyarrow.compute as pc

    between = [
        one.run_id
        for one in catalogue.runs
        if accepted.header.started_at < one.started_at < run.header.started_at
        and (one.command, one.cpu) == (run.header.command, run.header.cpu)
        and one.status in ("ok", "failed")
    ]
    table = catalogue.store.timings(_COLUMNS, between)
    kernels = table_of(list({(place[1],) for _, place in new}), pa.schema([("kernel", pa.string())]))["kernel"]
    first: dict[str, set[_Work]] = {}
    rows = rows_of(table.filter(pc.is_in(table["kernel"], kernels)))
    for run_id, status, stage, *place in sorted(rows, key=lambda row: row[0]):
        if status == "built" and (work := (stage, tuple(place))) in new:
            new.remove(work)
            first.setdefault(run_id, set()).add(work)
    return first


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

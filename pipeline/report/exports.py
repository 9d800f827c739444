"""A run for other tools: a Chrome trace, which Perfetto opens, and CSV."""

from __future__ import annotations

import csv
import io
import json
from datetime import UTC, datetime
from typing import Any

from kernelyard.pipeline.report.runs import Run
from kernelyard.pipeline.report.timeline import critical_path, spans_of
from kernelyard.pipeline.report.totals import subject
from kernelyard.pipeline.store.rows import TimingRow

_ARGUMENTS = ("library", "kernel", "signature", "dialect_group", "target", "status", "cpu_s", "key", "message")


def trace(run: Run) -> str:
    """A process for each host, and a thread for each worker."""
    spans = spans_of(run)
    critical = set(map(id, critical_path(spans)))
    hosts: dict[str, int] = {}
    lanes: dict[str, int] = {}
    events: list[dict[str, Any]] = []
    for span in spans:
        host, row = span.lane.rpartition(":")[0] or span.lane, span.row
        if host not in hosts:
            hosts[host] = len(hosts) + len(lanes) + 1
            events.append({"ph": "M", "name": "process_name", "pid": hosts[host], "tid": 0, "args": {"name": host}})
        place = {"pid": hosts[host], "tid": lanes.get(span.lane, len(hosts) + len(lanes) + 1)}
        if span.lane not in lanes:
            lanes[span.lane] = place["tid"]
            events.append({"ph": "M", "name": "thread_name", **place, "args": {"name": span.lane}})
        arguments = {name: value for name in _ARGUMENTS if (value := getattr(row, name)) is not None}
        # Both ends are rounded alike, since Perfetto drops a slice that overlaps its neighbour.
        start, end = round(span.start * 1e6), round(span.end * 1e6)
        events.append(
            {"ph": "X", "name": f"{row.stage} {subject(row)}".strip(), "cat": row.stage, **place}
            | {"ts": start, "dur": end - start, "args": {**row.metrics, **arguments, "critical": id(span) in critical}}
        )
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms", "otherData": {"run_id": run.header.run_id}})


def rows_as_csv(run: Run) -> str:
    """Each metric is a column."""
    names = sorted({name for row in run.rows for name in row.metrics})
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*TimingRow._fields[:-1], *(f"metrics.{name}" for name in names)])
    for row in run.rows:
        started_at = datetime.fromtimestamp(row.started_at, UTC).isoformat(timespec="microseconds")
        writer.writerow(map(_escape_formula, [row.run_id, started_at, *row[2:-1], *map(row.metrics.get, names)]))
    return text.getvalue()


def _escape_formula(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, even a quoted one, but not after an apostrophe."""
    if isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))):
        return f"'{cell}"
    return cell

"""When each worker did what, and the chain of work that decided how long the run took."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernelyard.pipeline.report.runs import Run
from kernelyard.pipeline.store.rows import TimingRow

#: The stage of a span that stands for many cached rows.
LOOKUP = "store look-up"

#: A row's start and length come from different clocks, and are rounded.
_SLACK_S = 2e-5


@dataclass(frozen=True)
class Span:
    row: TimingRow
    #: A worker, or a further track of one that did two things at once.
    lane: str
    #: Seconds since the run began.
    start: float
    end: float


def spans_of(run: Run) -> list[Span]:
    """In order of their start. Those of one lane do not overlap."""
    origin = min([run.header.started_at, *(row.started_at for row in run.rows[:1])])
    ends: dict[str, list[float]] = defaultdict(list)
    spans = []
    for row in sorted(_with_lookups_joined(run.rows), key=lambda row: (row.started_at, row.wall_s)):
        worker, start = row.worker or "unknown", row.started_at - origin
        tracks = ends[worker]
        track = next((number for number, end in enumerate(tracks) if end <= start + _SLACK_S), len(tracks))
        if track == len(tracks):
            tracks.append(0.0)
        start = max(start, tracks[track])
        tracks[track] = max(start, row.started_at - origin + row.wall_s)
        spans.append(Span(row, f"{worker} ({track + 1})" if track else worker, start, tracks[track]))
    return spans


def critical_path(spans: Sequence[Span]) -> list[Span]:
    """Walk back from the last span, each time to whichever ended later: its worker's previous span, or its input.

    Rows name no inputs, but `queue_wait_s` says when the last of them was ready, and so which it was.
    """
    by_end = sorted((span for span in spans if span.row.message != "unused"), key=lambda span: span.end)
    ends = [span.end for span in by_end]
    places = {id(span): place for place, span in enumerate(by_end)}
    on_lane: dict[str, int] = {}
    before_on_lane = []
    for place, span in enumerate(by_end):
        before_on_lane.append(on_lane.get(span.lane, -1))
        on_lane[span.lane] = place
    path = by_end[-1:]
    while path:
        span, place = path[-1], places[id(path[-1])]
        ready = span.start - span.row.metrics.get("queue_wait_s", 0.0)
        earlier = before_on_lane[place]
        if earlier < 0 or ends[earlier] < ready - _SLACK_S:
            earlier = max(earlier, bisect_right(ends, ready + _SLACK_S, hi=place) - 1)
        if earlier < 0:
            break
        path.append(by_end[earlier])
    return path[::-1]


def _with_lookups_joined(rows: Sequence[TimingRow]) -> Iterator[TimingRow]:
    """The cached rows of one visit to the store all start together, and each has a share of its time."""
    visits: dict[tuple[str | None, float], list[TimingRow]] = defaultdict(list)
    for row in rows:
        if row.status == "cached":
            visits[row.worker, row.started_at].append(row)
        else:
            yield row
    for first, *others in visits.values():
        if not others:
            yield first
            continue
        yield TimingRow(
            *(first.run_id, first.started_at, first.library, None, None, None, None, LOOKUP, "cached"),
            wall_s=sum(row.wall_s for row in (first, *others)),
            cpu_s=sum(row.cpu_s for row in (first, *others)),
            worker=first.worker,
            key=None,
            message=f"{1 + len(others):,} cached rows",
            metrics={},
        )

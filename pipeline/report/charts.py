"""The page's charts, as the data and layout that plotly.js draws. Its Python classes would only make this slower."""

from __future__ import annotations

import html
import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from kernelyard.pipeline.report import formatting, totals
from kernelyard.pipeline.report.rivals import AgainstNumba, SizedCall
from kernelyard.pipeline.report.runs import Run
from kernelyard.pipeline.report.timeline import LOOKUP, Span
from kernelyard.pipeline.report.trends import Trends
from kernelyard.pipeline.store.rows import PER_JOB, RunRow

Figure = dict[str, Any]

KERNELS = 20
#: A browser draws this many bars at once. Beyond that, short neighbours are joined.
_BARS = 1500
_LABEL_LENGTH = 44
_FAILED, _CRITICAL = "#d62728", "#111111"
_BLUES, _RED_TO_GREEN = ("#f3f7fc", "#6b9fd6"), ("#e8827f", "#f6f8fa", "#6cba70")
_STATUSES = {"cached": "#59a14f", "built": "#4e79a7", "failed": _FAILED}
_COLOURS = {
    "startup": "#bab0ac",
    "resolve": "#b07aa1",
    "record": "#9c755f",
    "parse": "#f1ce63",
    "rewrite": "#8cd17d",
    "analyze": "#f28e2b",
    "optimize": "#76b7b2",
    "codegen": "#4e79a7",
    "compile": "#4e79a7",
    "link": "#d37295",
    "package": "#499894",
    "choose": "#d7b5a6",
    "sampling": "#a0cbe8",
    "run": "#2f4b7c",
    "python": "#b6992d",
    "numba_compile": "#86bcb6",
    "numba": "#7b4fa8",
    "run_sweep": "#7f93b8",
    "python_sweep": "#d9c77f",
    "numba_sweep": "#bfa3da",
    "first_result": "#2f4b7c",
    "first_result_jit": "#7b4fa8",
    LOOKUP: "#59a14f",
    "failed": _FAILED,
}


def timeline(spans: Sequence[Span], path: Sequence[Span]) -> Figure | None:
    if not spans:
        return None
    lanes: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        lanes[span.lane].append(span)
    numbers = {lane: number for number, lane in enumerate(lanes)}
    shortest = sum(span.end - span.start for span in spans) / _BARS if len(spans) > _BARS else 0.0
    bars: dict[str, list[tuple[float, float, int, str]]] = defaultdict(list)
    for lane, own in lanes.items():
        for joined in _joined(own, shortest):
            kind, text = _describe(joined)
            bars[kind].append((joined[0].start, joined[-1].end - joined[0].start, numbers[lane], text))
    data = []
    for kind in totals.in_order(bars):
        starts, lengths, places, texts = zip(*bars[kind], strict=True)
        # A failure is outlined, so that it shows however short it was.
        marker = {"color": _colour(kind), "line": {"width": 2 * (kind == "failed"), "color": _FAILED}}
        data.append(_bars(kind, places, lengths, texts) | {"base": starts, "marker": marker, "width": 0.62})
    corners = _corners(path, numbers)
    data.append(
        {"type": "scatter", "mode": "lines", "name": "critical path", "hoverinfo": "skip"}
        | {"x": [x for x, _ in corners], "y": [y for _, y in corners], "line": {"color": _CRITICAL, "width": 2}}
    )
    every = math.ceil(len(lanes) / 32)
    y = _names(list(lanes)[::every]) | {
        "tickvals": list(range(0, len(lanes), every)),
        "range": [len(lanes) - 0.4, -0.5],
    }
    height = min(640, 120 + 34 * len(lanes))
    return _figure(data, height, "seconds since the start", y, barmode="overlay")


def stage_times(stages: Sequence[totals.StageTotal]) -> Figure | None:
    places = range(len(stages))
    texts = [
        _text(f"{s.stage}: {formatting.seconds(s.cpu_s)} of CPU in {formatting.seconds(s.wall_s)}") for s in stages
    ]
    marker = {"color": [_colour(stage.stage) for stage in stages]}
    cpu = _bars("CPU", places, [stage.cpu_s for stage in stages], texts) | {"marker": marker, "showlegend": False}
    wall: Figure = {"type": "scatter", "mode": "markers", "name": "wall time", "hoverinfo": "skip", "y": list(places)}
    wall |= {"x": [stage.wall_s for stage in stages], "marker": {"color": _CRITICAL, "symbol": "diamond-tall"}}
    return _rows([cpu, wall], [stage.stage for stage in stages], "CPU seconds")


def cache_hits(stages: Sequence[totals.StageTotal]) -> Figure | None:
    stages = [stage for stage in stages if stage.cached or stage.stage in (*totals.COMPILING, "link")]
    data = []
    for status, colour in _STATUSES.items():
        counts = [getattr(stage, status) for stage in stages]
        texts = [_text(f"{stage.stage}: {count:,} {status}") for stage, count in zip(stages, counts, strict=True)]
        data.append(_bars(status, range(len(stages)), counts, texts) | {"marker": {"color": colour}})
    return _rows(data, [stage.stage for stage in stages], "rows")


def slowest_kernels(kernels: Sequence[totals.KernelTotal]) -> Figure | None:
    kernels = kernels[:KERNELS]
    data = []
    for stage in totals.in_order(stage for kernel in kernels for stage in kernel.stages):
        seconds = [kernel.stages.get(stage, 0.0) for kernel in kernels]
        texts = [
            _text(
                k.kernel,
                f"{stage}: {formatting.seconds(own)} of {formatting.seconds(k.cpu_s)}",
                formatting.count(k.jobs, "job"),
            )
            for k, own in zip(kernels, seconds, strict=True)
        ]
        data.append(_bars(stage, range(len(kernels)), seconds, texts) | {"marker": {"color": _colour(stage)}})
    return _rows(data, [kernel.kernel for kernel in kernels], "CPU seconds to compile")


def compile_map(run: Run, kernels: Sequence[totals.KernelTotal]) -> Figure | None:
    cells = defaultdict(list)
    for row in run.rows:
        if row.stage in PER_JOB and row.status == "built" and row.kernel and row.target:
            cells[totals.kernel_name(run, row), row.target].append(totals.compile_seconds(row))
    medians = {cell: statistics.median(seconds) for cell, seconds in cells.items()}
    texts = {cell: formatting.seconds(value) for cell, value in medians.items()}
    return _heat_map([kernel.kernel for kernel in kernels if kernel.jobs], medians, texts, _BLUES)


def speedup_map(times: Sequence[totals.RunTime]) -> Figure | None:
    cells = defaultdict(list)
    for time in times:
        if time.speedup:
            cells[time.kernel, f"{time.dialect_group} {time.target}"].append(time.speedup)
    return _speedups(list(dict.fromkeys(time.kernel for time in times)), cells)


def _speedups(names: Sequence[str], cells: Mapping[tuple[str, str], Sequence[float]]) -> Figure | None:
    means = {cell: statistics.geometric_mean(ratios) for cell, ratios in cells.items()}
    texts = {cell: f"{formatting.figure(value)}x" for cell, value in means.items()}
    # Centred on 1x, so that a loss never looks like a gain. Full colour takes a factor of two at least.
    reach = max(abs(math.log(max(value, 1e-9))) for value in (2, *means.values()))
    return _heat_map(names, means, texts, _RED_TO_GREEN, zmin=-reach, zmax=reach)


def run_trend(trends: Trends) -> Figure | None:
    series = {"wall": [run.wall_s for run in trends.runs], "CPU": [run.cpu_s for run in trends.runs]}
    return _lines(trends.runs, series, {"title": {"text": "seconds"}, "rangemode": "tozero"})


def job_trend(trends: Trends) -> Figure | None:
    series = {status: [getattr(run, status) for run in trends.runs] for status in _STATUSES}
    return _stacks(trends.runs, series, _STATUSES, "jobs")


def stage_trend(trends: Trends) -> Figure | None:
    return _stacks(trends.recent, trends.stages, {stage: _colour(stage) for stage in trends.stages}, "CPU seconds")


def kernel_trend(trends: Trends, series: Mapping[str, Sequence[float | None]]) -> Figure | None:
    return _lines(trends.recent, series, _log_seconds([value for values in series.values() for value in values]))


def numba_map(jobs: Sequence[AgainstNumba], *, compiling: bool) -> Figure | None:
    cells = defaultdict(list)
    for job in jobs:
        ours, theirs = (job.compile_s, job.numba_compile_s) if compiling else (job.run_s, job.numba_run_s)
        if ours and theirs:
            cells[job.kernel, f"{job.dialect_group} {job.target}"].append(theirs / ours)
    return _speedups(list(dict.fromkeys(kernel for kernel, _ in cells)), cells)


def sweep(calls: Sequence[SizedCall]) -> Figure | None:
    """Of one kernel and signature: a line for each job, and a dashed one for each rival."""
    lines: dict[str, dict[str, tuple[int, float]]] = defaultdict(dict)
    for call in calls:
        lines[f"{call.dialect_group} {call.target}"][call.arguments] = call.size, call.seconds
    for call in calls:
        for name, seconds in (("Python", call.python_s), ("Numba", call.numba_s)):
            if seconds:
                lines[name][call.arguments] = call.size, seconds
    data = [
        {"type": "scatter", "mode": "lines+markers", "name": _label(name), "hoverinfo": "text"}
        | {"x": [max(1, size) for size, _ in points.values()], "y": [seconds for _, seconds in points.values()]}
        | {"hovertext": [_text(f"{name}: {formatting.seconds(s)}", on) for on, (_, s) in points.items()]}
        | ({"line": {"dash": "dash", "color": _colour(name.lower())}} if name in ("Python", "Numba") else {})
        for name, points in lines.items()
    ]
    x = _log_axis([max(1, call.size) for call in calls], _short_count) | {"title": {"text": "size"}, "automargin": True}
    y = _log_seconds([seconds for points in lines.values() for _, seconds in points.values()])
    return _figure(data, 330, "", y, xaxis=x)


def _log_seconds(values: Sequence[float | None]) -> Figure:
    return _log_axis([value for value in values if value], lambda tick: re.sub(r"\.0+ ", " ", formatting.seconds(tick)))


def _short_count(value: float) -> str:
    return f"{value:,.7g}" if value < 1e6 else f"{value / 1e6:,.0f}M"


def _log_axis(values: Sequence[float], spell: Callable[[float], str]) -> Figure:
    """A few round ticks. plotly's own crowd each other on a log scale, and know no units."""
    low, high = math.log10(min(values, default=1)), math.log10(max(values, default=1))
    # A range of a factor of four always holds two ticks.
    margin = max(0.05 * (high - low), (0.61 - (high - low)) / 2)
    low, high = low - margin, high + margin
    powers = range(math.floor(low), math.ceil(high) + 1)
    ticks = [step * 10.0**power for power in powers for step in ((1, 2, 5) if high - low < 2.1 else (1,))]
    ticks = [tick for tick in ticks if low <= math.log10(tick) <= high]
    ticks = ticks[:: math.ceil(len(ticks) / 7)]
    return {"type": "log", "range": [low, high], "tickvals": ticks, "ticktext": list(map(spell, ticks))}


def _joined(spans: Sequence[Span], shortest: float) -> Iterator[list[Span]]:
    """Merge runs of short spans into one bar. Long spans, failures and long gaps are never merged."""
    bar: list[Span] = []
    for span in spans:
        alone = span.row.status == "failed" or span.end - span.start >= shortest
        if bar and (alone or bar[-1].end - bar[0].start >= shortest or span.start - bar[-1].end >= shortest):
            yield bar
            bar = []
        if alone:
            yield [span]
        else:
            bar.append(span)
    if bar:
        yield bar


def _describe(spans: Sequence[Span]) -> tuple[str, str]:
    """A bar's colour, by name, and the text that goes with it."""
    row, length = spans[0].row, formatting.seconds(spans[-1].end - spans[0].start)
    if len(spans) == 1:
        text = _text(
            f"{row.stage}, {row.status}", totals.subject(row), f"{length}, {formatting.seconds(row.cpu_s)} of CPU"
        )
        return "failed" if row.status == "failed" else row.stage, text
    seconds: Counter[str] = Counter()
    for span in spans:
        seconds[span.row.stage] += round(1e6 * span.row.wall_s)
    stage = seconds.most_common(1)[0][0]
    kernels = list(dict.fromkeys(span.row.kernel for span in spans if span.row.kernel))
    return stage, _text(f"{len(spans):,} rows, mostly {stage}", formatting.first_few(kernels, 3), length)


def _corners(path: Sequence[Span], numbers: Mapping[str, int]) -> list[tuple[float, float]]:
    """A line under the bars, with a point only where it changes lane."""
    corners: list[tuple[float, float]] = []
    for span in path:
        y = numbers[span.lane] + 0.42
        if corners and corners[-1][1] == y:
            corners[-1] = span.end, y
        else:
            corners += (span.start, y), (span.end, y)
    return corners


def _heat_map(
    names: Sequence[str],
    values: Mapping[tuple[str, str], float],
    texts: Mapping[tuple[str, str], str],
    shades: Sequence[str],
    **limits: float,
) -> Figure | None:
    names = names[:KERNELS]
    columns = sorted({column for name, column in values if name in names})
    if not columns:
        return None
    cells = [[(name, column) for column in columns] for name in names]
    trace: Figure = {
        "type": "heatmap",
        "z": [[math.log(max(values[cell], 1e-9)) if cell in values else None for cell in row] for row in cells],
        "text": [[texts.get(cell, "") for cell in row] for row in cells],
        "hovertext": [[_text(*cell, texts.get(cell, "")) for cell in row] for row in cells],
        "colorscale": [[number / (len(shades) - 1), shade] for number, shade in enumerate(shades)],
        **limits,
    }
    trace |= {
        "texttemplate": "%{text}",
        "textfont": {"size": 11, "color": _CRITICAL},
        "hoverinfo": "text",
        "hoverongaps": False,
    }
    trace |= {"showscale": False, "xgap": 2, "ygap": 2}
    x = _names(columns) | {"range": [-0.5, len(columns) - 0.5], "side": "top"}
    return _figure([trace], 120 + 22 * len(names), "", _names(names), xaxis=x)


def _lines(runs: Sequence[RunRow], series: Mapping[str, Sequence[float | None]], y: Figure) -> Figure | None:
    mode = "lines+markers" if len(runs) <= 60 else "lines"
    data = [
        _over_runs(runs, name, values, [formatting.seconds(value or 0) for value in values])
        | {"type": "scatter", "mode": mode, "connectgaps": True}
        for name, values in series.items()
    ]
    return _figure(data, 330, "", y, xaxis=_dates(runs), showlegend=True) if data else None


def _stacks(
    runs: Sequence[RunRow], series: Mapping[str, Sequence[float]], colours: Mapping[str, str], unit: str
) -> Figure | None:
    data = [
        _over_runs(runs, name, values, [f"{round(value, 2):,} {unit}" for value in values])
        | {"type": "bar", "marker": {"color": colours[name], "line": {"width": 0}}}
        for name, values in series.items()
    ]
    layout = {"xaxis": _dates(runs), "barmode": "stack", "bargap": 0.2 * (len(runs) <= 60)}
    return _figure(data, 330, "", {"title": {"text": unit}}, **layout) if data else None


def _over_runs(runs: Sequence[RunRow], name: str, values: Sequence[float | None], shown: Sequence[str]) -> Figure:
    texts = [
        _text(f"{name}: {value}", run.run_id, f"commit {run.commit[:10]}" if run.commit else "")
        for run, value in zip(runs, shown, strict=True)
    ]
    return {"name": _label(name), "x": list(range(len(runs))), "y": values, "hovertext": texts, "hoverinfo": "text"}


def _dates(runs: Sequence[RunRow]) -> Figure:
    """Runs are evenly spaced, since ten in a minute and one a night are both usual."""
    places = range(len(runs) - 1, -1, -math.ceil(max(6, len(runs)) / 5))
    texts = [formatting.timestamp(runs[place].started_at).replace(" ", "<br>") for place in places]
    ticks = {"tickvals": list(places), "ticktext": texts, "tickangle": 0, "automargin": True}
    return ticks | {"range": [min(0, len(runs) - 6) - 0.6, len(runs) - 0.4], "zeroline": False}


def _bars(name: str, places: Sequence[int], lengths: Sequence[float], texts: Sequence[str]) -> Figure:
    bars = {"type": "bar", "orientation": "h", "name": _label(name), "hoverinfo": "text"}
    return bars | {"y": list(places), "x": lengths, "hovertext": texts}


def _rows(data: list[Figure], names: Sequence[str], unit: str) -> Figure | None:
    return _figure(data, 120 + 22 * len(names), unit, _names(names), barmode="stack") if names else None


def _names(names: Sequence[str]) -> Figure:
    """A numeric axis with names as tick labels. Given names, plotly would parse some as dates and merge equal ones."""
    axis = {"tickvals": list(range(len(names))), "ticktext": list(map(_label, names))}
    return axis | {"range": [len(names) - 0.5, -0.5], "automargin": True, "showgrid": False, "zeroline": False}


def _figure(data: list[Figure], height: int, x_title: str, y: Figure, **layout: Any) -> Figure:
    usual = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#24292f"},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": "closest",
        "hoverlabel": {"align": "left"},
        "xaxis": {"title": {"text": x_title}, "automargin": True, "showgrid": True, "rangemode": "tozero"},
        "yaxis": {"automargin": True, "ticklabelstandoff": 6} | y,
    }
    return {"data": data, "layout": usual | layout}


def _colour(stage: str) -> str:
    return _COLOURS.get(stage, "#79706e")


def _label(name: str) -> str:
    half = _LABEL_LENGTH // 2
    return _text(name if len(name) <= _LABEL_LENGTH else f"{name[:half]}…{name[-half:]}")


def _text(*lines: str) -> str:
    """plotly.js reads tags and links in any text, but decodes entities."""
    return "<br>".join(html.escape(line, quote=False) for line in lines if line)

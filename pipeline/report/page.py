"""A run as one HTML page that needs no network."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import resources

import jinja2

from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.report import charts, comparison_tables, formatting, rival_tables, rivals, totals
from kernelyard.pipeline.report.baselines import compare_with_accepted
from kernelyard.pipeline.report.comparison import compare
from kernelyard.pipeline.report.formatting import Table
from kernelyard.pipeline.report.runs import Catalogue, Run
from kernelyard.pipeline.report.timeline import Span, critical_path, spans_of
from kernelyard.pipeline.report.trends import trends_of

_TRENDING_KERNELS, _SWEEP_CHARTS, _TABLE_ROWS = 6, 6, 500
_FAILURES, _SUBJECTS, _MESSAGE_LENGTH = 500, 20, 10_000


@dataclass(frozen=True)
class Panel:
    id: str
    title: str
    caption: str
    figure: charts.Figure | None
    #: What stands in for a figure that would be empty.
    otherwise: str = "This run has no rows."
    wide: bool = False


@dataclass(frozen=True)
class Listing:
    id: str
    title: str
    lines: Sequence[str]
    tables: Sequence[Table]


def page(run: Run, catalogue: Catalogue) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    panels = _panels(run, catalogue)
    failure_groups = totals.failure_groups(run)
    return template.render(
        run=run,
        formatting=formatting,
        panels=panels,
        regressions=_regressions(run, catalogue),
        listings=[listing for listing in _listings(run) if listing.tables[0].rows],
        figures={panel.id: panel.figure for panel in panels if panel.figure},
        failures=[
            (
                one.stage,
                formatting.first_few(one.subjects, _SUBJECTS),
                formatting.printable(one.message[:_MESSAGE_LENGTH]),
            )
            for one in failure_groups[:_FAILURES]
        ],
        more_failures=max(0, len(failure_groups) - _FAILURES),
        plotly=resources.files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8"),
    )


def _regressions(run: Run, catalogue: Catalogue) -> Listing | None:
    """Since the accepted run, or else since the previous one of the same command and libraries."""
    try:
        accepted = catalogue.accepted_for(run.header, earlier=True)
    except EnvironmentFailure as error:
        return Listing("regressions", "Regressions", [f"warning: {error}"], [])
    if accepted:
        found, since = compare_with_accepted(catalogue, catalogue.read(accepted), run), "the accepted run"
    elif earlier := [one for one in catalogue.series(run.header)[:-1] if one.status in ("ok", "failed")]:
        found, since = compare(catalogue.read(earlier[-1].run_id), run), "the previous run"
    else:
        return None
    lines = [f"Since {since}, {found.before}: {comparison_tables.conclusion(found)}"]
    lines += ["This run has been accepted."] * (run.header.run_id in catalogue.marked)
    worse = replace(found, fixed=[], faster=[], smaller=[])
    tables = list(comparison_tables.tables(worse, _TABLE_ROWS))
    # The page's header has the run's own warnings.
    lines += (line for line in comparison_tables.remarks(found) if not line.startswith(f"warning: run {found.after}"))
    return Listing("regressions", "Regressions", lines, tables)


def _listings(run: Run) -> list[Listing]:
    return [
        Listing(
            "first-results",
            "Time to a first result",
            ["The median wall time from a library's import to the workload's end, in a new process."],
            [rival_tables.first_results(rivals.first_results(run), _TABLE_ROWS)],
        ),
        Listing(
            "numba",
            "Beside Numba",
            ["Medians. The calls that are slowest beside Numba's come first."],
            [rival_tables.against_numba(rivals.against_numba(run), _TABLE_ROWS)],
        ),
        Listing("sizes", "Calls by size", ["Medians."], [rival_tables.sweeps(rivals.sweeps(run), _TABLE_ROWS)]),
    ]


def _rival_panels(run: Run) -> list[Panel]:
    panels = []
    if jobs := rivals.against_numba(run):
        caption = "Numba's time over the job's: the geometric mean over a kernel's signatures."
        calls, compiles = (charts.numba_map(jobs, compiling=compiling) for compiling in (False, True))
        panels += [
            Panel("numba-calls", "Speed-up over Numba: a call", caption, calls, "This run timed no call."),
            Panel("numba-compiles", "Speed-up over Numba: compiling", caption, compiles),
        ]
    swept = defaultdict(list)
    for call in rivals.sweeps(run):
        swept[f"{call.kernel}{call.signature}"].append(call)
    slowest = sorted(swept, key=lambda name: -max(call.seconds for call in swept[name]))[:_SWEEP_CHARTS]
    caption = "A call's time, by the elements of its arrays plus its integers."
    return panels + [
        Panel(f"sweep-{number}", f"By size: {name}", caption, charts.sweep(swept[name]))
        for number, name in enumerate(slowest)
    ]


def _panels(run: Run, catalogue: Catalogue) -> list[Panel]:
    spans = spans_of(run)
    path = critical_path(spans)
    stages, kernels, times = totals.by_stage(run), totals.by_kernel(run), totals.run_times(run)
    slowest = [time.kernel for time in times] or [kernel.kernel for kernel in kernels]
    trends = trends_of(run, catalogue, list(dict.fromkeys(slowest))[:_TRENDING_KERNELS])
    alike = f"Runs of the same command and libraries: {len(trends.runs):,}."
    recent = f"The last {len(trends.recent)} runs." if len(trends.recent) > 1 else "There is no earlier run."
    among = f"The slowest {charts.KERNELS} of {len(kernels):,}. " * (len(kernels) > charts.KERNELS)
    notes = [f"Note: {note}" for note in totals.notes(run)]
    nothing = "This run compiled nothing."
    panels = [
        Panel("timeline", "Workers' timeline", _critical_path_caption(path), charts.timeline(spans, path), wide=True),
        Panel("stages", "Time by stage", " ".join(["Added up over all workers.", *notes]), charts.stage_times(stages)),
        Panel("cache", "Cache hits", "Each stage's rows, by status.", charts.cache_hits(stages), nothing),
        Panel(
            "kernels", "Slowest kernels", f"{among}All jobs, compiled once.", charts.slowest_kernels(kernels), nothing
        ),
        Panel(
            "targets",
            "Kernel by target heat map",
            f"{among}A job's median CPU time to make machine code.",
            charts.compile_map(run, kernels),
            nothing,
        ),
        Panel("run-trend", "Trend: time", alike, charts.run_trend(trends)),
        Panel("job-trend", "Trend: cache hits and failures", alike, charts.job_trend(trends)),
        Panel("stage-trend", "Trend: stages", recent, charts.stage_trend(trends)),
        Panel(
            "compile-trend",
            "Trend: the slowest kernels' time to make machine code",
            f"{recent} Each point names its commit.",
            charts.kernel_trend(trends, trends.compile_s),
            nothing,
        ),
    ]
    panels[5:5] = _rival_panels(run)
    if times:
        caption = "The geometric mean over a kernel's signatures, on the workloads' arguments."
        panels[5:5] = [
            Panel("speedups", "Speed-up over Python, by group and target", caption, charts.speedup_map(times)),
            Panel("call-trend", "Trend: the slowest kernels' calls", recent, charts.kernel_trend(trends, trends.run_s)),
        ]
    return panels


def _critical_path_caption(path: Sequence[Span]) -> str:
    if not path:
        return ""
    parts: dict[str, float] = defaultdict(float)
    for span in path:
        parts[span.row.stage] += span.end - span.start
    parts["scheduling and waiting"] = max(0.0, path[-1].end - sum(parts.values()))
    largest = sorted(parts.items(), key=lambda part: -part[1])[:4]
    shares = ", ".join(f"{name} {formatting.seconds(value)}" for name, value in largest)
    longest = max(path, key=lambda span: span.end - span.start)
    return (
        f"The line is the critical path: {shares}. "
        f"Its longest step is {longest.row.stage} ({totals.subject(longest.row)}), "
        f"{formatting.seconds(longest.end - longest.start)}. Drag to zoom."
    )

"""A run as one HTML page that needs no network."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

import jinja2

from kernelyard.pipeline.report import charts, formatting, totals
from kernelyard.pipeline.report.runs import Catalogue, Run
from kernelyard.pipeline.report.timeline import Span, critical_path, spans_of
from kernelyard.pipeline.report.trends import trends_of

_TRENDING_KERNELS = 6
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


def page(run: Run, catalogue: Catalogue) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    panels = _panels(run, catalogue)
    failure_groups = totals.failure_groups(run)
    return template.render(
        run=run,
        formatting=formatting,
        panels=panels,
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


def _panels(run: Run, catalogue: Catalogue) -> list[Panel]:
    spans = spans_of(run)
    path = critical_path(spans)
    stages, kernels, times = totals.by_stage(run), totals.by_kernel(run), totals.run_times(run)
    slowest = [time.kernel for time in times] or [kernel.kernel for kernel in kernels]
    trends = trends_of(run, catalogue, list(dict.fromkeys(slowest))[:_TRENDING_KERNELS])
    alike = f"Runs of the same command and libraries: {len(trends.runs):,}."
    recent = f"The last {len(trends.recent)} runs." if len(trends.recent) > 1 else "There is no earlier run."
    among = f"The slowest {charts.KERNELS} of {len(kernels):,}. " * (len(kernels) > charts.KERNELS)
    nothing = "This run compiled nothing."
    panels = [
        Panel("timeline", "Workers' timeline", _critical_path_caption(path), charts.timeline(spans, path), wide=True),
        Panel("stages", "Time by stage", "Added up over all workers.", charts.stage_times(stages)),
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

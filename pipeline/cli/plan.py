"""`kernelyard plan`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.commands.build import plan_all
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.model.summary import PlannedJob


@click.command("plan")
@flags.configs
@flags.targets
@flags.out
@flags.store
@flags.timeout
@flags.wait
@flags.as_json
def command(configs: tuple[str, ...], as_json: bool, **chosen: Any) -> None:
    """List the jobs, and why those that are not cached must be built."""
    plans = plan_all(configs, Options(**chosen))
    jobs = [job for planned in plans.values() for job in planned]
    if as_json:
        listed = [{"library": library, **vars(job)} for library, planned in plans.items() for job in planned]
        cached = sum(job.cached for job in jobs)
        flags.echo_json({"jobs": len(jobs), "cached": cached, "to_build": len(jobs) - cached, "plan": listed})
    else:
        for library, planned in plans.items():
            click.echo("\n".join(_lines(library, planned)))
    errors = dict.fromkeys(job.reason or "" for job in jobs if job.broken)
    for message in errors:
        click.echo(f"error: {message.removeprefix('error: ')}", err=True)
    if errors:
        raise SystemExit(1)


def _lines(library: str, jobs: Sequence[PlannedJob]) -> Iterator[str]:
    """One line for each job, however narrow the terminal, so that grep works."""
    rows = [("kernel", "signature", "group", "target", "state")]
    for job in jobs:
        reason = (job.reason or "").partition("\n")[0]
        state = "cached" if job.cached else f"{'fails' if job.broken else 'build'}: {reason}"
        rows.append((job.kernel or "-", job.signature or "-", job.dialect_group or "-", job.target or "-", state))
    widths = [min(60, max(map(len, column))) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    cached = sum(job.cached for job in jobs)
    yield f"{library}: {len(jobs)} job{'s' * (len(jobs) != 1)}, {cached} cached, {len(jobs) - cached} to build"

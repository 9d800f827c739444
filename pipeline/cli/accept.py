"""`kernelyard accept`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.cli.report import only_command, only_library
from kernelyard.pipeline.cli.store import open_store
from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.report import formatting

if TYPE_CHECKING:
    from kernelyard.pipeline.report.runs import Catalogue, Run


@click.command("accept")
@click.argument("run", required=False)
@flags.store
@only_command
@only_library
@click.option("--if-first", is_flag=True, help="Only if it had no failure, and no run like it has been accepted.")
@flags.wait
@flags.as_json
def command(
    run: str | None,
    store: str | None,
    only: str | None,
    library: str | None,
    if_first: bool,
    wait: float,
    as_json: bool,
) -> None:
    """Mark a run as the one that `accepted` names, and that `make nightly` compares with.

    RUN is an id or the start of one, a commit, `previous` or `latest`. The default is the latest run and, if that is a
    `measure` straight after a `build` of the same commit, that build too.
    """
    from kernelyard.pipeline.report.runs import Catalogue
    from kernelyard.pipeline.store import marks

    catalogue = Catalogue(open_store(store, wait, repair=False), only, library)
    runs = [catalogue.load("latest" if run is None else run)]
    if run is None:
        runs[:0] = _build_of_the_night(catalogue, runs[0])
    if if_first:
        runs = [one for one in runs if one.header.status == "ok" and not catalogue.accepted_for(one.header)]
    for one in runs:
        _require_complete(one)
    # A damaged file may hide the run that was meant.
    hidden = [path for path in catalogue.store.damage if path.startswith("runs/")]
    if runs and run in (None, "latest") and (later := [p for p in hidden if p[5:] > runs[-1].header.run_id]):
        raise EnvironmentFailure(f"cannot tell which run is the latest, because {later[0]} is damaged; give an id")
    for one in runs:
        header = one.header
        marks.mark(catalogue.store.disk, header.run_id)
        failures = [f"{formatting.count(header.failed, 'job')} failed in it"] * bool(header.failed)
        for warning in (*one.warnings, *failures):
            click.echo(formatting.printable(f"warning: run {header.run_id}: {warning}"), err=True)
        click.echo(formatting.printable(f"accepted {header.run_id}: {formatting.title(header)}"), err=as_json)
    if as_json:
        flags.echo_json({"accepted": [one.header.run_id for one in runs]})


def _build_of_the_night(catalogue: Catalogue, run: Run) -> list[Run]:
    header = run.header
    earlier = [one for one in catalogue.runs if one.started_at < header.started_at and one.command != "verify"]
    return [
        catalogue.read(one.run_id)
        for one in earlier[-1:]
        if (one.command, header.command, one.commit) == ("build", "measure", header.commit)
        and one.status in ("ok", "failed")
    ]


def _require_complete(run: Run) -> None:
    """What a run lacks could never be found to have regressed."""
    if run.lost:
        raise EnvironmentFailure(f"cannot accept run {run.header.run_id}, because {run.lost[0]} is damaged")
    if run.header.status not in ("ok", "failed"):
        raise ConfigError(f"cannot accept run {run.header.run_id}, which did not finish")

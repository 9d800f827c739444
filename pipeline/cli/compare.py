"""`kernelyard compare`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import click
import msgspec

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.cli.report import only_command, only_library
from kernelyard.pipeline.cli.store import open_store
from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.report import formatting

if TYPE_CHECKING:
    from kernelyard.pipeline.report.comparison import Comparison
    from kernelyard.pipeline.report.runs import Run


def percentage(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise click.BadParameter(f"`{text}` is not a percentage like 10 or 2.5")
    return value


@click.command("compare")
@click.argument("before", default="previous")
@click.argument("after", default="latest")
@flags.store
@only_command
@only_library
@click.option(
    "--format", "form", type=click.Choice(["table", "markdown", "json"]), default="table", help="How to print it."
)
@click.option("--markdown", is_flag=True, help="The same as --format markdown.")
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option(
    "--fail-over",
    type=percentage,
    metavar="PERCENT",
    help="Exit 1 if a job broke, or became slower or bigger by more than this.",
)
@click.option("--first-ok", is_flag=True, help="Exit 0 if there is no previous or accepted run yet.")
@flags.wait
def command(
    before: str,
    after: str,
    store: str | None,
    only: str | None,
    library: str | None,
    form: str,
    markdown: bool,
    as_json: bool,
    fail_over: float | None,
    first_ok: bool,
    wait: float,
) -> None:
    """List what became slower, faster, bigger or broken between two runs.

    Each is an id or the start of one, a commit, `accepted`, `previous` or `latest`. The default is `previous latest`.
    """
    from kernelyard.pipeline.report import comparison_tables
    from kernelyard.pipeline.report.baselines import compare_with_accepted
    from kernelyard.pipeline.report.comparison import compare
    from kernelyard.pipeline.report.runs import Catalogue

    if len({form, *["markdown"] * markdown, *["json"] * as_json} - {"table"}) > 1:
        raise click.UsageError("choose one of Markdown and JSON")
    catalogue = Catalogue(open_store(store, wait, repair=False), only, library)
    new = catalogue.load(after)
    if before == "accepted":
        accepted = catalogue.accepted_for(new.header)
        if first_ok and not accepted:
            return click.echo(f"there is no accepted run to compare {new.header.run_id} with", err=True)
        old = catalogue.read(accepted or catalogue.find(before))
    elif before != "previous":
        old = catalogue.load(before)
    elif previous := catalogue.previous(new.header.run_id):
        old = catalogue.read(previous)
    else:
        message = f"there is no run before {new.header.run_id} to compare it with"
        if first_ok:
            return click.echo(message, err=True)
        raise ConfigError(message)

    comparison = compare_with_accepted(catalogue, old, new) if before == "accepted" else compare(old, new)
    regressions = None if fail_over is None else comparison.regressions(fail_over)
    if as_json or form == "json":
        flags.echo_json(msgspec.to_builtins(comparison) | {"fail_over": fail_over, "regressions": regressions})
    elif markdown or form == "markdown":
        click.echo(comparison_tables.markdown(comparison))
    else:
        comparison_tables.show_table(comparison)
    if regressions:
        click.echo(f"failed: {formatting.count(regressions, 'regression')}, broken or over {fail_over:g}%", err=True)
        if before == "accepted":
            click.echo(f"  if that is as it should be: kernelyard accept {new.header.run_id}", err=True)
        raise SystemExit(1)
    if fail_over is not None:
        _require_complete(
            [old, new], [path for path in catalogue.store.damage if path.startswith("runs/")], before, after
        )
        if before == "accepted":
            _require_comparable(old, new, comparison)


def _require_comparable(accepted: Run, run: Run, comparison: Comparison) -> None:
    """The accepted run stays the baseline, so a change that blinds the gate would do so for good."""
    if accepted.header.command != run.header.command or set(accepted.header.libraries).isdisjoint(run.header.libraries):
        cause = f"no run like it has been accepted, only a {formatting.title(accepted.header)}"
    elif accepted.header.cpu != run.header.cpu:
        cause = f"the accepted run had another CPU, {accepted.header.cpu}"
    elif comparison.other_arguments:
        cause = f"the accepted run had other arguments for {formatting.first_few(comparison.other_arguments, 5)}"
    else:
        return
    advice = f"if that is as it should be: kernelyard accept {run.header.run_id}"
    raise EnvironmentFailure(formatting.printable(f"--fail-over cannot pass this run, because {cause}; {advice}"))


def _require_complete(runs: list[Run], lost_runs: list[str], *names: str) -> None:
    """Fail the gate if a run is unfinished or has lost rows, or if a damaged file may hide the run that was meant."""
    lost = [path for run in runs for path in run.lost]
    if {"previous", "latest"}.intersection(names):
        lost += (path for path in lost_runs if path.removeprefix("runs/") > min(run.header.run_id for run in runs))
    if lost:
        raise EnvironmentFailure(f"--fail-over cannot pass these runs, because {lost[0]} is damaged")
    for run in runs:
        if run.header.status not in ("ok", "failed"):
            raise EnvironmentFailure(f"--fail-over cannot pass run {run.header.run_id}, which did not finish")

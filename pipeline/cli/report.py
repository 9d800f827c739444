"""`kernelyard report`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.cli.store import open_store
from kernelyard.pipeline.package.folders import replace_file
from kernelyard.pipeline.report import formatting

if TYPE_CHECKING:
    from kernelyard.pipeline.report.runs import Catalogue, Run

_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

only_command = click.option(
    "--command", "only", metavar="NAME", help="Count only the runs of this command, such as build or measure."
)
only_library = click.option("--library", metavar="NAME", help="Count only the runs that include this library.")


@click.command("report")
@click.argument("run", default="latest")
@flags.store
@only_command
@only_library
@click.option("--html", type=_FILE, metavar="FILE", help="Write a page of charts that works offline.")
@click.option("--trace", type=_FILE, metavar="FILE", help="Write a Chrome trace, for Perfetto.")
@click.option("--csv", type=_FILE, metavar="FILE", help="Write the run's timing rows.")
@click.option("--list", "listing", is_flag=True, help="List the runs instead.")
@flags.wait
@flags.as_json
def command(
    run: str,
    store: str | None,
    only: str | None,
    library: str | None,
    listing: bool,
    wait: float,
    as_json: bool,
    **given: Path | None,
) -> None:
    """Say where a run's time went.

    RUN is an id or the start of one, a commit, `accepted`, `previous` or `latest` (the default). A FILE of - is stdout.
    """
    from kernelyard.pipeline.report import rivals, terminal, totals
    from kernelyard.pipeline.report.runs import Catalogue

    files = {kind: path for kind, path in given.items() if path}
    if listing and (files or run != "latest"):
        raise click.UsageError("--list goes with no RUN, --html, --trace or --csv")
    if len({path.resolve() for path in (*files.values(), *[Path("-")] * as_json)}) < len(files) + as_json:
        raise click.UsageError("two outputs cannot go to one file")
    catalogue = Catalogue(open_store(store, wait, repair=False), only, library)
    if listing:
        catalogue.find("latest")
        runs = catalogue.runs
        if as_json:
            return flags.echo_json({"runs": [one._asdict() for one in runs], "accepted": catalogue.marked})
        return terminal.show_runs(runs, catalogue.marked)

    found = catalogue.load(run)
    warnings = list(found.warnings)
    if run == "latest":
        later = [one for one in catalogue.unfinished if one > found.header.run_id]
        warnings += (f"a later run, {one}, was killed or is still going" for one in later[-1:])
    for warning in warnings:
        click.echo(f"warning: {formatting.printable(warning)}", err=True)
    for kind, path in files.items():
        _write(path, _render(kind, found, catalogue).encode(errors="backslashreplace"))
    if as_json:
        summary = {
            "stages": totals.by_stage(found),
            "kernels": totals.by_kernel(found),
            "run_times": totals.run_times(found),
            "against_numba": rivals.against_numba(found),
            "sweeps": rivals.sweeps(found),
            "first_results": rivals.first_results(found),
            "failures": totals.failure_groups(found),
            "notes": totals.notes(found),
        }
        flags.echo_json(found.header._asdict() | summary | {"warnings": warnings})
    elif Path("-") not in files.values():
        terminal.show_run(found)


def _render(kind: str, run: Run, catalogue: Catalogue) -> str:
    if kind == "html":
        from kernelyard.pipeline.report.page import page

        return page(run, catalogue)
    from kernelyard.pipeline.report import exports

    return exports.trace(run) if kind == "trace" else exports.rows_as_csv(run)


def _write(path: Path, data: bytes) -> None:
    if path == Path("-"):
        sys.stdout.buffer.write(data)
    elif path.is_symlink() or (path.exists() and not path.is_file()):
        path.write_bytes(data)  # Replacing a link, a pipe or a device would destroy it.
    else:
        replace_file(path, data)
        click.echo(f"wrote {path}", err=True)

"""`kernelyard adopt`."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.commands.adopt import Adoption, plan_adoption
from kernelyard.pipeline.engines.engine import Refused
from kernelyard.pipeline.model.options import Options
from kernelyard.tasks.host import system
from kernelyard.tasks.host.paths import relative


@click.command("adopt")
@click.argument("package_folder", type=click.Path(path_type=Path))
@click.option(
    "--workload",
    "workloads",
    multiple=True,
    metavar="W",
    help='A script, a folder of tests or a command such as "pytest tests", whose calls give signatures. Repeatable.',
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default="kernelyard.toml",
    show_default=True,
    metavar="CONFIG",
    help="The config to write, or to add to.",
)
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@flags.workers
@flags.timeout
@flags.memory_limit
def command(package_folder: Path, workloads: tuple[str, ...], output: Path, dry_run: bool, **chosen: Any) -> None:
    """Point a package's Numba imports at a small module of its own, and write a config for its functions."""
    try:
        adoption = plan_adoption(package_folder, workloads, output, Options(**chosen))
    except Refused as error:
        click.echo(f"error: {error}\nnothing was changed", err=True)
        raise SystemExit(1) from None
    changes = list(_changes(adoption, dry_run))
    if not dry_run:
        adoption.write()
    click.echo("\n".join([*_findings(adoption), *changes]))
    if not dry_run:
        option = f" --config {system.quote(str(output))}" * (output != Path("kernelyard.toml"))
        click.echo(f"next, build the package's wheel as usual, and run `kernelyard ship WHEEL{option}`")


def _findings(adoption: Adoption) -> Iterator[str]:
    compiled = dict.fromkeys(entry.function for entry in adoption.compiled)
    for function, problems in adoption.problems.items():
        yield f"{function}: {'some calls still need' if function in compiled else 'still needs'} Numba, or else Python"
        yield from (textwrap.indent(problem, "    ") for problem in problems)
    for path in adoption.from_numba:
        yield f"numba.{path} is Numba's own: Python code that calls it still needs Numba"
    yield from (f"note: {note}" for note in adoption.notes)
    if guessed := [entry.function for entry in adoption.compiled if entry.guessed]:
        yield f"no workload calls these, so their signatures are guessed: {', '.join(guessed)}"
    yield f"{len(compiled)} of {len({*compiled, *adoption.problems})} functions compile"
    if any(entry.jitted for entry in adoption.compiled):
        yield "Numba is now only the fallback for calls that have no kernel: you can make it an optional dependency"


def _changes(adoption: Adoption, dry_run: bool) -> Iterator[str]:
    for path in sorted(adoption.files):
        verbs = ("changed", "would change") if path.exists() else ("wrote", "would write")
        yield f"{verbs[dry_run]} {relative(path)}"
    if not adoption.files:
        yield "nothing to change"

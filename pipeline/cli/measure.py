"""`kernelyard measure`."""

from __future__ import annotations

import random
from pathlib import Path
from typing import Any

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.commands.failures import format_failures
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.report import formatting


@click.command("measure")
@flags.configs
@click.option("--repeat", type=click.IntRange(1), default=5, show_default=True, metavar="N", help="Samples of each.")
@click.option("--seed", type=int, metavar="N", help="Fixes the shuffled order.  [default: random]")
@click.option("--numba", is_flag=True, help="Also time Numba on the same kernels, to compile and to run.")
@click.option("--sweep", is_flag=True, help="Time the sizes that the workloads give, and not only the largest.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the code being timed is kept for a while.  [default: the temporary folder]",
)
@flags.store
@click.option("-j", "--workers", type=int, metavar="N", help="Compile processes. More are noisier.  [default: 1]")
@flags.scheduler
@flags.timeout
@flags.memory_limit
@flags.wait
@flags.as_json
def command(
    configs: tuple[str, ...],
    repeat: int,
    seed: int | None,
    numba: bool,
    sweep: bool,
    out: Path | None,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Add a run of repeated compile times and run times to the store."""
    from kernelyard.pipeline.commands.measure import measure
    from kernelyard.pipeline.measure.repeats import Extras

    if chosen["workers"] is None and not chosen["scheduler"]:
        chosen["workers"] = 1
    seed = random.getrandbits(32) if seed is None else seed
    made = measure(configs, Options(**chosen), Extras(numba, sweep), repeat, seed, out, flags.owns_process())
    for text in (*format_failures(made.failures), *made.notes):
        click.echo(text, err=True)
    if made.noise:
        click.echo(f"warning: the machine was too noisy: {'; '.join(made.noise)}", err=True)
    if as_json:
        flags.echo_json(made)
    click.echo(
        f"{formatting.count(made.jobs, 'job')}, {formatting.count(repeat, 'repeat')}: "
        f"{made.built:,} with compile times, {made.timed:,} with run times, {made.failed:,} failed\n"
        f"  kernelyard report {made.run_id}",
        err=as_json,
    )
    if made.failed:
        raise SystemExit(1)

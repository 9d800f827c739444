"""`kernelyard ship`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.cli.build import run_and_print
from kernelyard.pipeline.commands.ship import ship
from kernelyard.pipeline.model.options import Options


@click.command("ship")
@click.argument("pure_wheel", type=click.Path(path_type=Path), metavar="WHEEL")
@click.option("--config", metavar="CONFIG", help="The config.  [default: kernelyard.toml, or else pyproject.toml]")
@flags.targets
@flags.out
@flags.store
@flags.workers
@flags.scheduler
@flags.timeout
@flags.memory_limit
@flags.wait
@flags.allow_partial
@click.option("--wheel", is_flag=True, hidden=True, expose_value=False)  # One of build's options, and implied here.
@flags.c_library
@flags.depfile
@flags.as_json
def command(pure_wheel: Path, config: str | None, as_json: bool, **chosen: Any) -> None:
    """Turn a pure wheel into platform wheels in OUT/dist that hold its compiled kernels."""
    options = Options(**chosen)
    run_and_print(lambda: ship(pure_wheel, config, options, owns_process=flags.owns_process()), options, as_json)

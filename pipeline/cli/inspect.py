"""`kernelyard inspect`."""

from __future__ import annotations

from typing import Any

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.commands.configs import load_configs
from kernelyard.pipeline.engines.engine import JobSelector, Refused
from kernelyard.pipeline.engines.registry import engine_of, require_feature
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.scheduling.session import Session

STAGES = ("source", "parsed", "rewritten", "typed", "lowered", "llvm", "optimized", "asm")


@click.command("inspect")
@click.argument("config")
@click.argument("kernel")
@click.option("--stage", type=click.Choice(STAGES), default="source", help="What to show.  [default: source]")
@click.option("--signature", metavar="TYPES", help="Any signature.  [default: the kernel's first]")
@click.option("--group", metavar="NAME", help="One of its groups, or a built-in one.  [default: its first]")
@click.option("--target", metavar="NAME", help="Any target.  [default: the best of its own that runs here]")
@flags.out
@flags.store
@flags.timeout
@flags.memory_limit
def command(
    config: str, kernel: str, stage: str, signature: str | None, group: str | None, target: str | None, **chosen: Any
) -> None:
    """Show a kernel's source with its types and costs, or its code after a stage."""
    (loaded,) = load_configs([config])
    options, selector = Options(**chosen), JobSelector(kernel, signature, group, target)
    require_feature(loaded, "kernelyard inspect")
    with Session(options, "inspect", writing=False) as session:
        session.begin(loaded)
        try:
            click.echo(engine_of(loaded).inspect(loaded, session, selector, stage), nl=False)
        except Refused as error:
            click.echo(f"error: {str(error).removeprefix('error: ')}", err=True)
            raise SystemExit(1) from None

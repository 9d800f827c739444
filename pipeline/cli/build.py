"""`kernelyard build`."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.commands.build import build_all
from kernelyard.pipeline.commands.failures import format_failures
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.model.summary import Summary
from kernelyard.tasks.model.targets import DEVICES


@click.command("build")
@flags.configs
@flags.targets
@flags.out
@flags.store
@flags.workers
@flags.scheduler
@flags.timeout
@flags.memory_limit
@flags.wait
@flags.allow_partial
@click.option("--wheel", is_flag=True, help="Also write wheels to OUT/dist.")
@flags.c_library
@flags.depfile
@flags.as_json
def command(configs: tuple[str, ...], as_json: bool, **chosen: Any) -> None:
    """Compile each config's kernels into a package."""
    options = Options(**chosen)
    run_and_print(lambda: build_all(configs, options, owns_process=flags.owns_process()), options, as_json)


def run_and_print(build: Callable[[], Summary], options: Options, as_json: bool) -> None:
    """Print a build's failures and summary, and exit with status 1 if a job failed."""
    start = time.monotonic()
    if flags.owns_process():
        # Arrow imports NumPy, whose BLAS would start a thread for each core and let it spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    summary = build()
    for text in (*format_failures(summary.failures), *summary.notes):
        click.echo(text, err=True)
    if as_json:
        flags.echo_json(summary)
    counts = f"{summary.built} built, {summary.cached} cached, {summary.failed} failed"
    click.echo(
        f"{summary.jobs} job{'s' * (summary.jobs != 1)}: {counts} in {time.monotonic() - start:.1f} s", err=as_json
    )
    for output in _summarise_outputs(summary.outputs):
        click.echo(f"  {output}", err=as_json)
    if summary.failed:
        if not options.allow_partial:
            click.echo("a library with a failed job is left as it was; --allow-partial writes what did build", err=True)
        raise SystemExit(1)


def _summarise_outputs(outputs: Sequence[str]) -> Iterator[str]:
    """The paths to print. GPU files are counted instead, since every job has several."""
    on_devices: list[Path] = []
    for path in map(Path, outputs):
        if path.parent.name in DEVICES and path.suffix in (".ptx", ".cubin", ".json"):
            on_devices.append(path)
        else:
            yield str(path)
    if on_devices:
        count = len({path.parent for path in on_devices})
        yield f"{on_devices[0].parents[1]}: {len(on_devices):,} files for {count} GPU target{'s' * (count != 1)}"

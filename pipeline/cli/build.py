"""`kernelyard build`."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.commands.build import build_all
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.model.summary import Failure
from kernelyard.pipeline.report import formatting
from kernelyard.tasks.model.targets import DEVICES


@click.command("build")
@flags.configs
@flags.out
@flags.store
@flags.workers
@flags.scheduler
@flags.timeout
@flags.memory_limit
@flags.wait
@click.option("--allow-partial", is_flag=True, help="After a failure, still write what did build.")
@click.option("--wheel", is_flag=True, help="Also write wheels to OUT/dist.")
@click.option("--c-library", is_flag=True, help="Also write a header and libraries for C.")
@click.option("--depfile", type=click.Path(path_type=Path), metavar="FILE", help="List the sources read, for make.")
@flags.as_json
def command(configs: tuple[str, ...], as_json: bool, **chosen: Any) -> None:
    """Compile each config's kernels into a package."""
    start = time.monotonic()
    if flags.owns_process():
        # Arrow imports NumPy, whose BLAS would start a thread for each core and let it spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    summary = build_all(configs, Options(**chosen), owns_process=flags.owns_process())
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
        if not chosen["allow_partial"]:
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


def format_failures(failures: Sequence[Failure]) -> Iterator[str]:
    """One paragraph for each distinct message, naming the jobs that failed with it."""
    by_message: dict[tuple[str, str], list[Failure]] = defaultdict(list)
    for failure in failures:
        by_message[failure.stage, failure.message].append(failure)
    for (stage, message), stopped in by_message.items():
        facts = [
            _distinct_names([failure.kernel for failure in stopped]),
            _distinct_names([failure.signature for failure in stopped]),
            _distinct_names([failure.dialect_group for failure in stopped], "group "),
            _distinct_names([failure.target for failure in stopped], "target "),
        ]
        text = message if message.startswith("error: ") else f"error: {message}"
        yield f"{text}\n  {stage} failed for {'; '.join(filter(None, facts)) or 'the library'}\n"


def _distinct_names(values: Sequence[str | None], prefix: str = "") -> str:
    names = [value for value in dict.fromkeys(values) if value]
    return prefix + formatting.first_few(names, 3) if names else ""

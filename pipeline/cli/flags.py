"""The command-line options that several commands share, named as the fields of `Options` are."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import click
import msgspec

from kernelyard.pipeline.model.options import DEFAULT_MEMORY_LIMIT, DEFAULT_OUT, DEFAULT_TIMEOUT, DEFAULT_WAIT


def parse_size(text: str | int) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?)b?|b)?", str(text).strip().lower())
    if not match:
        raise click.BadParameter(f"`{text}` is not a size like 512MiB or 4GB")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


configs = click.argument("configs", nargs=-1, required=True, metavar="CONFIG...")
out = click.option(
    "--out",
    type=click.Path(path_type=Path),
    default=DEFAULT_OUT,
    metavar="DIR",
    help=f"Where packages go.  [default: {DEFAULT_OUT}]",
)
store = click.option(
    "--store", metavar="DIR|URL", help="Where artifacts and timings go.  [default: $KERNELYARD_STORE or .kernelyard]"
)
workers = click.option("-j", "--workers", type=int, metavar="N", help="Compile processes.  [default: one per core]")
scheduler = click.option("--scheduler", metavar="ADDRESS|FILE", help="Compile on this Dask cluster.")
timeout = click.option(
    "--timeout",
    type=float,
    default=DEFAULT_TIMEOUT,
    metavar="SECONDS",
    help=f"The limit for one stage of a job, one import or one workload.  [default: {DEFAULT_TIMEOUT:g}]",
)
memory_limit = click.option(
    "--memory-limit",
    type=parse_size,
    default=DEFAULT_MEMORY_LIMIT,
    metavar="SIZE",
    help=f"The limit for one compile process.  [default: {DEFAULT_MEMORY_LIMIT >> 30}GiB]",
)
wait = click.option(
    "--wait",
    type=float,
    default=DEFAULT_WAIT,
    metavar="SECONDS",
    help=f"How long to wait for a scheduler, a first worker or a remote store.  [default: {DEFAULT_WAIT:g}]",
)
allow_partial = click.option("--allow-partial", is_flag=True, help="After a failure, still write what did build.")
c_library = click.option("--c-library", is_flag=True, help="Also write a header and libraries for C.")
targets = click.option(
    "--target", "targets", multiple=True, metavar="NAME", help="A target in place of the config's. It may repeat."
)
depfile = click.option(
    "--depfile", type=click.Path(path_type=Path), metavar="FILE", help="List the sources read, for make."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")


def owns_process() -> bool:
    """Whether the process was started for this command, so that its start-up belongs to the run."""
    return bool((click.get_current_context().obj or {}).get("owns_process"))


def echo_json(value: Any) -> None:
    import json  # Unlike msgspec, it escapes the undecodable bytes of a path.

    click.echo(json.dumps(msgspec.to_builtins(value)))

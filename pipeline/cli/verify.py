"""`kernelyard verify`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from kernelyard.pipeline.cli import options
from kernelyard.pipeline.driver import load_configs
from kernelyard.pipeline.options import Options
from kernelyard.pipeline.pack.verification import Verdict, verify
from kernelyard.pipeline.session import Session


@click.command("verify")
@options.configs
@options.out
@options.store
@options.workers
@options.timeout
@options.memory_limit
@click.option("--allow", multiple=True, metavar="GLOB", help="Let the functions of this name compile. Repeatable.")
@options.as_json
def command(configs: tuple[str, ...], allow: tuple[str, ...], as_json: bool, **chosen: Any) -> None:
    """Check what was built: run a pack's workloads, and fail if Numba compiles anything of the library's."""
    loaded = load_configs(configs)
    for config in loaded:
        if config.engine != "numba":
            raise config.error("library.engine", f'`kernelyard verify` cannot check engine = "{config.engine}" yet')
    verdicts = []
    with Session(Options(**chosen), "verify", owns_process=options.owns_process()) as session:
        for config in loaded:
            session.begin(config)
            verdicts.append(verify(config, session, allow))
    passed = all(verdict.passed for verdict in verdicts)
    for verdict in verdicts:
        click.echo("\n".join(_lines(verdict)), err=as_json)
    if as_json:
        options.echo_json({"run_id": session.run_id, "passed": passed, "libraries": verdicts})
    if not passed:
        raise SystemExit(1)


def _lines(verdict: Verdict) -> Iterator[str]:
    for one in verdict.excused:
        yield f"allowed to compile: {one.kernel}{one.signature}: {one.reason or 'by --allow'}"
    for one in verdict.compiled:
        yield f"still compiled: {one.kernel}{one.signature}{f': {one.reason}' if one.reason else ''}"
    for error in verdict.errors:
        yield f"error: {error}"
    ran = f"{verdict.workloads} workload{'s' * (verdict.workloads != 1)}" if verdict.workloads else "the imports"
    if verdict.passed:
        yield f"{verdict.library}: passed, with {ran} on {verdict.target}"
    else:
        yield f"{verdict.library}: failed, with {len(verdict.compiled)} compiled and {len(verdict.errors)} in error"

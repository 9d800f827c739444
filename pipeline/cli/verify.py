"""`kernelyard verify`."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.commands.build import build_all, load_configs
from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.native import verification as native
from kernelyard.pipeline.engines.numba.verification import Verdict, verify
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.package.outputs import package_folder
from kernelyard.pipeline.scheduling.session import Session


@click.command("verify")
@flags.configs
@flags.out
@flags.store
@flags.workers
@flags.timeout
@flags.memory_limit
@click.option("--allow", multiple=True, metavar="GLOB", help="Let the functions of this name compile. Repeatable.")
@click.option(
    "--examples",
    type=click.IntRange(min=0),
    default=50,
    metavar="N",
    help="The inputs to make up for each native job, beside the workloads' own.  [default: 50]",
)
@flags.as_json
def command(configs: tuple[str, ...], allow: tuple[str, ...], examples: int, as_json: bool, **chosen: Any) -> None:
    """Check what was built: that native kernels answer as Python does, and that Numba compiles nothing of a pack's."""
    loaded, settings = load_configs(configs), Options(**chosen)
    verdicts: list[Verdict | native.Verdict] = []
    with tempfile.TemporaryDirectory(prefix="kernelyard-") as scratch:
        folders = {config.name: _package(config, settings, scratch) for config in loaded if config.engine == "native"}
        with Session(settings, "verify", owns_process=flags.owns_process()) as session:
            for config in loaded:
                session.begin(config)
                if config.engine == "native":
                    verdicts.append(native.verify(config, session, folders[config.name], examples))
                else:
                    verdicts.append(verify(config, session, allow))
    passed = all(verdict.passed for verdict in verdicts)
    for verdict in verdicts:
        click.echo("\n".join(_lines(verdict) if isinstance(verdict, Verdict) else verdict.lines()), err=as_json)
    if as_json:
        flags.echo_json({"run_id": session.run_id, "passed": passed, "libraries": verdicts})
    if not passed:
        raise SystemExit(1)


def _package(config: Config, settings: Options, scratch: str) -> Path:
    """The folder of the native package in --out. If there is none, one is built for the occasion."""
    folder = package_folder(settings.out, config.name)
    if (folder / "__init__.py").is_file():
        return folder
    click.echo(f"there is no package in {folder}, so a temporary one is built and checked", err=True)
    summary = build_all([config.path], replace(settings, out=Path(scratch)))
    if summary.failures:
        messages = "\n".join(dict.fromkeys(failure.message for failure in summary.failures))
        click.echo(f"{messages}\n{config.name}: failed, as it does not build", err=True)
        raise SystemExit(1)
    return package_folder(Path(scratch), config.name)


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

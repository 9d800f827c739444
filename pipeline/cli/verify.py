"""`kernelyard verify`."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.commands.build import build_all, with_chosen_targets
from kernelyard.pipeline.commands.configs import load_configs
from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.engine import Verdict, VerifyOptions
from kernelyard.pipeline.engines.registry import engine_of
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.package.outputs import package_folder
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model.targets import host_platform


@click.command("verify")
@flags.configs
@flags.targets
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
    options = Options(**chosen)
    loaded = [with_chosen_targets(config, options) for config in load_configs(configs)]
    verdicts: list[Verdict] = []
    with tempfile.TemporaryDirectory(prefix="kernelyard-", ignore_cleanup_errors=True) as scratch:
        folders = [_package(config, options, scratch) for config in loaded]
        with Session(options, "verify", owns_process=flags.owns_process()) as session:
            for config, folder in zip(loaded, folders, strict=True):
                session.begin(config)
                verdicts.append(engine_of(config).verify(config, session, folder, VerifyOptions(examples, allow)))
    passed = all(verdict.passed for verdict in verdicts)
    for verdict in verdicts:
        click.echo("\n".join(verdict.lines()), err=as_json)
    if as_json:
        flags.echo_json({"run_id": session.run_id, "passed": passed, "libraries": verdicts})
    if not passed:
        raise SystemExit(1)


def _package(config: Config, options: Options, scratch: str) -> Path:
    """The package's folder in --out. If there is none, and the engine allows it, one is built in `scratch`."""
    folder = package_folder(options.out, config.name)
    if (folder / "__init__.py").is_file() or not engine_of(config).builds_to_verify:
        return folder
    click.echo(f"there is no package in {folder}, so a temporary one is built and checked", err=True)
    # Another system's code could not run here.
    names = tuple(
        target.name for target in config.targets if target.is_device or target.system == host_platform().system
    )
    summary = build_all([config.path], replace(options, out=Path(scratch), targets=names or options.targets))
    if summary.failures:
        messages = "\n".join(dict.fromkeys(failure.message for failure in summary.failures))
        click.echo(f"{messages}\n{config.name}: failed, as it does not build", err=True)
        raise SystemExit(1)
    return package_folder(Path(scratch), config.name)

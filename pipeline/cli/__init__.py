"""The command line. Each command is a module here with a click command called `command`, imported when it is used."""

from __future__ import annotations

import contextlib
import gc
import importlib
import io
import os
import signal
import sys
from typing import Any, NoReturn

import click

from kernelyard.pipeline.commands.build import translated_errors
from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure
from kernelyard.tasks.host import system

COMMANDS = (
    "init",
    "adopt",
    "build",
    "ship",
    "plan",
    "inspect",
    "measure",
    "report",
    "compare",
    "accept",
    "store",
    "verify",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
            return command
        from kernelyard.pipeline.config.document import did_you_mean

        raise click.UsageError(f"no such command `{cmd_name}`; {did_you_mean(cmd_name, COMMANDS)}", ctx)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with translated_errors():
                return super().invoke(ctx)
        except (ConfigError, EnvironmentFailure) as error:
            click.echo(f"error: {error}", err=True)
            ctx.exit(2 if isinstance(error, ConfigError) else 3)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            ctx.exit(128 + signal.SIGINT)


@click.group("kernelyard", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kernelyard")
def cli() -> None:
    """Compile libraries of numeric Python kernels ahead of time.

    Exit status: 0 done, 1 a job or a check failed, 2 bad usage or config, 3 the environment failed.
    """


def _keep_patterns(words: list[str]) -> None:
    """On Windows, click expands each word that matches files: `lib.*` may, and `--allow=lib.*` does not."""
    while "--allow" in words[:-1]:
        place = words.index("--allow")
        words[place : place + 2] = [f"--allow={words[place + 1]}"]


def main() -> NoReturn:
    signal.signal(system.STOP_SIGNAL, signal.default_int_handler)
    # Windows writes redirected output in a legacy code page, which lacks most characters.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports and plans make many objects and few cycles.
    gc.set_threshold(200_000, 10, 10)
    _keep_patterns(sys.argv)
    status = 0
    try:
        cli.main(prog_name="kernelyard", obj={"owns_process": True})
    except SystemExit as ending:
        if not isinstance(ending.code, int):
            raise
        status = ending.code
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    # Everything is written by now, and a thread may still be stuck on a store or a scheduler that does not answer.
    os._exit(status)

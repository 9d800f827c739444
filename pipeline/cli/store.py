"""`kernelyard store info | check | compact | gc`."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.pipeline.model.options import require_not_empty, require_positive
from kernelyard.pipeline.scheduling import progress
from kernelyard.pipeline.store.location import locate

if TYPE_CHECKING:
    from kernelyard.pipeline.store.maintenance import Change
    from kernelyard.pipeline.store.store import Store


@click.group("store")
def command() -> None:
    """Look after the store. All of these are safe beside a running build."""


@command.command()
@flags.store
@flags.wait
@flags.as_json
def info(store: str | None, wait: float, as_json: bool) -> None:
    """Say what the store holds."""
    from kernelyard.pipeline.store import maintenance

    found = maintenance.info(open_store(store, wait, repair=False))
    if as_json:
        return flags.echo_json(found)
    click.echo(f"{found.location} (format {found.format})")
    for name, size in found.datasets.items():
        click.echo(f"  {name:<10}{size.rows:>12,} rows {size.files:>7,} files {_megabytes(size.bytes):>12}")
    if found.kinds:
        click.echo("  artifacts by kind: " + ", ".join(f"{kind} {count:,}" for kind, count in found.kinds.items()))
    click.echo(f"  last run: {found.last_run or 'none'}")
    if found.set_aside:
        click.echo(f"  damaged files set aside: {found.set_aside}")


@command.command()
@flags.store
@flags.wait
@flags.as_json
def check(store: str | None, wait: float, as_json: bool) -> None:
    """Read every file and set damaged ones aside. Exits 1 if there were any."""
    from kernelyard.pipeline.store import maintenance

    opened = open_store(store, wait, repair=True)
    sound = maintenance.check(opened)
    if as_json:
        flags.echo_json({"sound": sound, "damaged": opened.damage})
    else:
        click.echo(f"{opened.disk.name}: {sound} sound files, {len(opened.damage)} damaged")
    if opened.damage:
        raise SystemExit(1)


@command.command()
@flags.store
@flags.wait
@flags.as_json
def compact(store: str | None, wait: float, as_json: bool) -> None:
    """Join small files. No artifact or timing is lost."""
    from kernelyard.pipeline.store import maintenance

    _show(maintenance.compact(open_store(store, wait, repair=True)), as_json)


@command.command()
@flags.store
@click.option(
    "--keep-days",
    type=click.FloatRange(0, 36500),
    default=30,
    show_default=True,
    metavar="DAYS",
    help="Keep what runs have used in this time.",
)
@flags.wait
@flags.as_json
def gc(store: str | None, keep_days: float, wait: float, as_json: bool) -> None:
    """Remove artifacts that are no longer used. Timings and each library's last and accepted builds stay."""
    from kernelyard.pipeline.store import maintenance

    if math.isnan(keep_days):  # It passes click's range.
        raise ConfigError("--keep-days must be a number")
    _show(maintenance.collect_garbage(open_store(store, wait, repair=True), keep_days), as_json)


def open_store(store: str | None, wait: float, *, repair: bool) -> Store:
    """Open a store, and raise ConfigError rather than create a local one."""
    from kernelyard.pipeline.store.store import Store

    require_positive(wait=wait)
    require_not_empty(store=store)
    location = locate(store)
    if isinstance(location, Path) and not location.is_dir():
        raise ConfigError(f"there is no store at {location}; `kernelyard build` makes one")
    return Store(store, wait=wait, repair=repair, say=progress.say)


def _show(change: Change, as_json: bool) -> None:
    if as_json:
        return flags.echo_json(change)
    click.echo(
        f"{change.files_before:,} files ({_megabytes(change.bytes_before)}) became {change.files_after:,} "
        f"({_megabytes(change.bytes_after)}); {change.artifacts_removed:,} artifacts removed"
    )


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"

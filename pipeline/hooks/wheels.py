"""Add this machine's kernels to the wheel that a backend has made."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from pathlib import Path

from packaging.tags import sys_tags

from kernelyard.pipeline.commands.failures import format_failures
from kernelyard.pipeline.commands.ship import build_unpacked, make_room, unpacked
from kernelyard.pipeline.config import Config
from kernelyard.pipeline.hooks.editable import source_folders
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.package.contents import Package, package_files
from kernelyard.pipeline.package.folders import check_folder, replace_file
from kernelyard.pipeline.package.library_wheels import read_wheel
from kernelyard.pipeline.package.outputs import replace_package, wheel_tags
from kernelyard.tasks.link.systems import system_of
from kernelyard.tasks.model.targets import Target, fallbacks

_PURE = "KERNELYARD_PURE"


def tags_here(config: Config) -> list[str]:
    """The tags of the wheel that this machine builds. Empty if it gets no kernels."""
    targets = _targets_here(config)
    return wheel_tags(system_of(targets[0])) if targets else []


def complete_wheel(path: Path, config: Config, *, editable: bool, retag: bool) -> Path:
    """Write the wheel with its kernels, and return where. With `retag`, a pure one gets this platform's name."""
    wheel = make_room(read_wheel(path), config)
    if not (targets := _targets_here(config)):
        if not _pure_was_asked_for():
            problem = f"no target in {config.path.name} is for this machine and this Python"
            print(f"warning: {problem}, so `{config.name}` is not built", file=sys.stderr)
        replace_file(path, wheel.with_package(config.name, {})[1])
        return path

    with unpacked(wheel) as folder:
        roots, in_place = source_folders(folder, config.name) if editable else ((), None)
        if in_place:
            check_folder(in_place)

        def write(package: Package) -> list[Path]:
            if in_place:
                replace_package(in_place, package_files(package))
                return [path]
            tags = tags_here(config) if retag and not wheel.platform_tags else []
            name, data = wheel.with_package(config.name, package_files(package), tags)
            replace_file(path.with_name(name), data)
            return [path.with_name(name)]

        on_gpus = [target for target in config.targets if target.is_device and targets[0].system != "macos"]
        here = replace(config.with_targets([*targets, *on_gpus]), sources=(folder, *roots, *config.sources))
        summary = build_unpacked(wheel, folder, here, Options(out=folder), write)
    for note in summary.notes:
        print(note, file=sys.stderr)
    if summary.failures:
        raise SystemExit("\n".join(format_failures(summary.failures)))
    return Path(summary.outputs[0])


def _pure_was_asked_for() -> bool:
    return os.environ.get(_PURE, "") not in ("", "0")


def _targets_here(config: Config) -> list[Target]:
    """The CPU targets whose wheel this Python can install, which also rules out musl, PyPy and free threading."""
    if _pure_was_asked_for():
        return []
    supported = set(map(str, sys_tags()))
    on_cpus = [target for target in config.targets if not target.is_device]
    targets = [target for target in on_cpus if not supported.isdisjoint(wheel_tags(system_of(target)))]
    if targets and not config.explicit_targets:
        # `host` is this machine's CPU, and the wheel's tag promises every CPU of the platform.
        return list(dict.fromkeys([fallbacks(targets[0])[-1], *targets]))
    return targets

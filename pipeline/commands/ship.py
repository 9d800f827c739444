"""Build the kernels of a library's wheel, and write copies of the wheel that hold them."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kernelyard.pipeline.commands.build import (
    require_explicit_targets,
    run_builds,
    translated_errors,
    with_chosen_targets,
)
from kernelyard.pipeline.commands.configs import PathLike, default_config, load_config
from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.registry import engine_of
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.model.summary import Report, Summary
from kernelyard.pipeline.package.contents import Package, package_files
from kernelyard.pipeline.package.folders import check_parents, replace_file
from kernelyard.pipeline.package.library_wheels import LibraryWheel, read_wheel
from kernelyard.pipeline.package.outputs import by_platform, header_path, wheel_tags
from kernelyard.pipeline.package.wheels import WheelError
from kernelyard.pipeline.scheduling.session import Session


def ship(path: Path, config_path: PathLike | None, options: Options, *, owns_process: bool = False) -> Summary:
    """Write a wheel for each platform to `OUT/dist`. The pure wheel at `path` is only read."""
    with translated_errors():
        pure = read_wheel(path)
        if pure.platform_tags:
            raise ConfigError(
                f"{path}: already has a platform tag, {pure.platform_tags[0]}; "
                "`kernelyard ship` takes a pure wheel, whose name ends with -none-any.whl"
            )
        config = load_config(default_config(Path.cwd()) if config_path is None else config_path, needs_sources=False)
        config = with_chosen_targets(config, options)
        require_shippable(config, "`kernelyard ship`")
        require_explicit_targets(config, "`kernelyard ship`")
        wheel = make_room(pure, config)
        _check_modules(wheel, config)
        check_parents(options.out / "dist" / path.name)
        if options.c_library:
            header_path(options.out, config.name)

        with unpacked(wheel) as folder:

            def write(package: Package) -> list[Path]:
                _check_origins(wheel, folder, package)
                return _write_wheels(wheel, package, options.out / "dist")

            summary = build_unpacked(wheel, folder, replace(config, sources=(folder,)), options, write, owns_process)
    notes = _notes(pure, wheel, config) if summary.outputs else ()
    return replace(summary, notes=(*summary.notes, *notes))


def require_shippable(config: Config, asker: str) -> None:
    """Raise unless the config gives a package that can go inside a library's wheel."""
    if "kernelyard ship" not in engine_of(config).features:
        advice = "`kernelyard build --wheel` writes a wheel to install beside the library's"
        raise config.error("library.engine", f'{asker} does not take engine = "{config.engine}"; {advice}')
    if all(target.is_device for target in config.targets):
        raise config.error("library.targets", f"{asker} needs a CPU target, and there is none")


def make_room(wheel: LibraryWheel, config: Config) -> LibraryWheel:
    """The wheel without an earlier build of the config's package."""
    try:
        return wheel.without_package(config.name)
    except WheelError as error:
        raise config.error("library.name", str(error)) from None


@contextmanager
def unpacked(wheel: LibraryWheel) -> Iterator[Path]:
    """A temporary folder to import from. It has the metadata too, since many packages read their version there."""
    with tempfile.TemporaryDirectory(prefix="kernelyard-wheel-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        wheel.unpack(folder)
        yield folder


def build_unpacked(
    wheel: LibraryWheel,
    folder: Path,
    config: Config,
    options: Options,
    write: Callable[[Package], list[Path]],
    owns_process: bool = False,
) -> Summary:
    """Build a config that has the unpacked wheel among its sources. Messages and the depfile name the wheel instead."""
    # A compile error leaves the working folder out of a path.
    below_here = str(folder).removeprefix(os.path.join(os.getcwd(), ""))

    def renamed(message: str) -> str:
        return message.replace(str(folder), wheel.path.name).replace(below_here, wheel.path.name)

    def build_one(config: Config, session: Session) -> Report:
        report = engine_of(config).ship(config, session, write)
        return replace(
            report,
            failures=tuple(replace(failure, message=renamed(failure.message)) for failure in report.failures),
            sources=(wheel.path.absolute(), *(path for path in report.sources if not path.is_relative_to(folder))),
        )

    try:
        return run_builds([config], options, build_one, owns_process)
    except ConfigError as error:
        raise ConfigError(renamed(str(error))) from None


def _check_modules(wheel: LibraryWheel, config: Config) -> None:
    """An import alone would not tell, since it also finds what is installed."""
    for table in config.kernels:
        module = table.function.partition(":")[0]
        if not wheel.has_module(module):
            raise config.error(table.key("function"), f"there is no module `{module}` in {wheel.path.name}")


def _check_origins(wheel: LibraryWheel, folder: Path, package: Package) -> None:
    """Raise if an installed copy of the library has supplied code, as an editable install does for a missing file."""
    for sources in (package.sources, *package.copies.values()):
        for origin in sources.values():
            own = origin.file in wheel.files or f"{origin.file.rpartition('/')[0]}/__init__.py" in wheel.files
            if own and not origin.path.startswith("<") and not Path(origin.path).is_relative_to(folder):
                problem = "is hidden by" if origin.file in wheel.files else "is not in the wheel, and came from"
                raise ConfigError(f"{wheel.path}: {origin.file} {problem} an installed copy, {origin.path}")


def _write_wheels(wheel: LibraryWheel, package: Package, folder: Path) -> list[Path]:
    made = dict(
        wheel.with_package(package.name, package_files(part), wheel_tags(system))
        for system, part in by_platform(package).items()
    )
    for name, data in made.items():
        replace_file(folder / name, data)
    return [folder / name for name in made]


def _notes(pure: LibraryWheel, cleared: LibraryWheel, config: Config) -> Iterator[str]:
    if len(cleared.files) < len(pure.files):
        yield (
            f"{pure.path} holds an earlier build of `{config.name}`. The platform wheels have none of its files, "
            "but make the pure wheel again without it before you publish"
        )
    if pure.signed:
        yield f"the signature of {pure.path} does not cover the platform wheels, so they are unsigned"
    yield f"{pure.path} is unchanged: publish it too, as the fallback for other platforms"

"""Convert a config into the plain data that `tasks/numba` takes."""

from __future__ import annotations

from dataclasses import replace

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.config.model import Workload
from kernelyard.tasks.model.workloads import Command
from kernelyard.tasks.numba.inputs import ENVIRONMENT, PROJECT, Input, InputLocator
from kernelyard.tasks.numba.model import Declaration, Library
from kernelyard.tasks.resolve.signatures import SignatureError, expand


def library_of(config: Config) -> Library:
    return Library(config.name, config.modules, config.sources, config.path.parent)


def locator_of(config: Config) -> InputLocator:
    return InputLocator(config.sources, config.path.parent)


def library_with_files(config: Config, inputs: tuple[Input, ...]) -> Library:
    """The library with the files of its `sources`, for cluster workers. They must have the rest installed."""
    locator = locator_of(config)
    files = {}
    for package in {read.anchor for read in inputs} - {PROJECT, ENVIRONMENT}:
        if (home := locator.home(package)) and locator.in_sources(package):
            for path in home.rglob("*") if home.is_dir() else [home]:
                if path.is_file() and "__pycache__" not in path.parts:
                    files[path.relative_to(home.parent).as_posix()] = path.read_bytes()
    return replace(library_of(config), sources=(), project=None, files=files)


def command_of(workload: Workload) -> Command:
    return Command(workload.script, workload.module, workload.arguments)


def declarations_of(config: Config) -> tuple[Declaration, ...]:
    declarations = []
    for table in config.kernels:
        try:
            signatures = expand(table.signatures, table.where)
        except SignatureError as error:
            raise config.error(table.key("signatures"), str(error)) from None
        declarations.append(Declaration(table.index, table.function, signatures, not config.workloads))
    return tuple(declarations)


def uses_of(config: Config) -> list[tuple[str | None, Command | tuple[Declaration, ...]]]:
    """What a user's processes would do: each workload by its text, and the imports with the `[[kernel]]` tables."""
    declarations = declarations_of(config)
    imports = [(None, declarations)] if declarations or not config.workloads else []
    return [*((workload.text, command_of(workload)) for workload in config.workloads), *imports]

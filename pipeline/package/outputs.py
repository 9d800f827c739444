"""Where each output lands in the output folder."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelyard.pipeline.package.contents import Package, package_files
from kernelyard.pipeline.package.folders import MARKER, ForeignFolderError, replace_file, replace_folder
from kernelyard.pipeline.package.wheels import wheel
from kernelyard.tasks.link.systems import System, system_of
from kernelyard.tasks.model.interface import CLibrary, Extension


def package_folder(out: Path, name: str) -> Path:
    return out.joinpath(*name.split("."))


def write_package(out: Path, package: Package) -> Path:
    folder = package_folder(out, package.name)
    replace_package(folder, package_files(package))
    return folder


def is_built_package(files: Mapping[str, bytes]) -> bool:
    """Whether a folder with these files is a built package, or the part of one that a build backend picked up."""
    return (
        MARKER in files
        or any(name.startswith("_kernelyard/") for name in files)
        or b"_kernelyard_library" in files.get("__init__.py", b"")
    )


def replace_package(folder: Path, files: Mapping[str, bytes]) -> bool:
    """As `replace_folder`, and make this process's next import or reload read the new files."""
    if not replace_folder(folder, files):
        return False
    importlib.invalidate_caches()
    if sys.pycache_prefix:
        # Bytecode kept outside the folder outlives it, and passes for a new source of the same size and second.
        for source in (folder / name for name in files if name.endswith(".py")):
            Path(importlib.util.cache_from_source(source.absolute())).unlink(missing_ok=True)
    return True


def wheel_tags(system: System) -> list[str]:
    return [f"cp311-abi3-{platform}" for platform in system.platforms]


def by_platform(package: Package) -> dict[System, Package]:
    """For each platform, the package with only that platform's extensions. macOS has no CUDA driver."""
    by_system: dict[System, list[Extension]] = {}
    for extension in package.extensions:
        by_system.setdefault(system_of(extension.target), []).append(extension)
    return {
        system: replace(package, extensions=tuple(own), on_gpus=package.on_gpus * (own[0].target.system != "macos"))
        for system, own in by_system.items()
    }


def write_wheels(out: Path, package: Package) -> list[Path]:
    """One for each platform, or one for them all if it has code only for GPUs."""
    paths = []
    parts = [(wheel_tags(system), part) for system, part in by_platform(package).items()]
    for tags, part in parts or [(["py3-none-any"], package)]:
        files = package_files(part)
        placed = {f"{package.name.replace('.', '/')}/{name}": data for name, data in files.items()}
        requires = ["numpy>=2.0", *["scipy>=1.13"] * any(extension.needs_scipy for extension in part.extensions)]
        name, data = wheel(package.name, package.version, tags, placed, requires)
        paths.append(out / "dist" / name)
        replace_file(paths[-1], data)
    return paths


def write_c_library(out: Path, name: str, libraries: Sequence[CLibrary]) -> list[Path]:
    """The header, and a shared and a static library for each target."""
    # Headers differ only after a partial build. The shortest is then the least likely to declare a missing function.
    header = min((library.header for library in libraries), key=lambda text: (len(text), text))
    files = {header_path(out, name): header.encode()}
    for library in libraries:
        folder, form = out / "lib" / library.target.name, system_of(library.target).format
        files[folder / form.shared_library.format(name)] = library.shared
        files[folder / f"lib{name}.a"] = library.static
        if form.import_library:
            files[folder / form.import_library.format(name)] = library.imports
    for path, data in files.items():
        replace_file(path, data)
    return list(files)


def header_path(out: Path, name: str) -> Path:
    """Raises ForeignFolderError if a header is there that kernelyard did not write."""
    path = out / "include" / f"{name}.h"
    if path.exists() and b"compiled by kernelyard" not in path.read_bytes().partition(b"\n")[0]:
        raise ForeignFolderError(f"{path} was not written by kernelyard, so it stays; move it, or use another --out")
    return path

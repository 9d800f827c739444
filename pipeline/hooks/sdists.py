"""Make sure that an sdist holds what the kernels are built from, and nothing that was built."""

from __future__ import annotations

import gzip
import io
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.package.folders import replace_file
from kernelyard.pipeline.package.outputs import is_built_package
from kernelyard.pipeline.store.location import DEFAULT as DEFAULT_STORE


def complete_sdist(path: Path, config: Config, root: Path) -> Path:
    """Rewrite the archive at `path`, which was made from the project in `root`."""
    with tarfile.open(path) as archive:
        entries = {PurePosixPath(entry.name): entry for entry in archive}
        files = {
            name: file.read()
            for name, entry in entries.items()
            if entry.isfile()
            if (file := archive.extractfile(entry))
        }
    top = PurePosixPath(next(iter(files)).parts[0])
    built = {top / DEFAULT_STORE, *_built_packages(files, config.name)}
    kept = {name: entry for name, entry in entries.items() if built.isdisjoint((name, *name.parents))}

    held = {root / name.relative_to(top) for name in kept}
    missing = sorted(set(_inputs(config, root, held)) - held)
    if len(kept) == len(entries) and not missing:
        return path
    # With the time of the metadata, a reproducible sdist stays so.
    time = int(entries[top / "PKG-INFO"].mtime)
    for source in missing:
        name = top / source.relative_to(root).as_posix()
        files[name], kept[name] = source.read_bytes(), tarfile.TarInfo(str(name))
        kept[name].size, kept[name].mtime = len(files[name]), time

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, entry in kept.items():
            archive.addfile(entry, io.BytesIO(files.get(name, b"")))
    replace_file(path, gzip.compress(buffer.getvalue(), mtime=time))
    return path


def _built_packages(files: Mapping[PurePosixPath, bytes], name: str) -> Iterator[PurePosixPath]:
    last = name.rpartition(".")[2]
    for folder in {folder for path in files for folder in path.parents if folder.name == last}:
        inside = {str(path.relative_to(folder)): data for path, data in files.items() if folder in path.parents}
        if is_built_package(inside):
            yield folder


def _inputs(config: Config, root: Path, held: set[Path]) -> Iterator[Path]:
    """The files that the config names. `held` are those in the sdist."""
    scripts = [workload.script for workload in config.workloads if workload.script]
    for key, paths in {
        "library": [config.path],
        "library.sources": config.sources,
        "library.workloads": scripts,
    }.items():
        for path in paths:
            if not path.is_relative_to(root):
                raise config.error(key, f"{path} is outside the project, so no wheel could be built from the sdist")
    yield config.path
    yield from scripts
    for source in config.sources:
        # Where the backend has taken some of a folder, the project's own settings have chosen which.
        if not any(source in path.parents for path in held):
            yield from source.rglob("*.py")
        for table in config.kernels:
            stem = source.joinpath(*table.function.partition(":")[0].split("."))
            yield from filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py"))

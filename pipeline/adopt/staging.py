"""A copy of a package with the planned edits, so that it can be tried before any of the user's files changes."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kernelyard.pipeline.adopt.edits import PackageFolder
from kernelyard.pipeline.package.adopted_sources import is_built
from kernelyard.tasks.host import system


@dataclass(frozen=True)
class Stage:
    package: PackageFolder
    #: Holds the copy's import root, and whatever else is needed only for the trial.
    folder: Path

    @property
    def root(self) -> Path:
        return self.folder / "root"

    @property
    def top(self) -> Path:
        """The user's outermost package, which is what is copied."""
        return self.package.root / self.package.name.partition(".")[0]

    def path_of(self, path: Path) -> Path:
        """Where the copy has a file. One outside the package stays where it is."""
        return self.root / path.relative_to(self.package.root) if path.is_relative_to(self.top) else path

    def restored(self, message: str) -> str:
        """A message that names the user's files in place of the copy's."""
        return message.replace(f"{self.root}{os.sep}", "")


@contextmanager
def staged(package: PackageFolder, edits: Mapping[Path, bytes]) -> Iterator[Stage]:
    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name == "__pycache__" or is_built(Path(folder, name))]

    with tempfile.TemporaryDirectory(prefix="kernelyard-adopt-", ignore_cleanup_errors=True) as folder:
        stage = Stage(package, Path(folder).resolve())
        shutil.copytree(stage.top, stage.path_of(stage.top), ignore=left_out, copy_function=shutil.copyfile)
        # A package may read the files beside it, and pytest looks there for its settings.
        for neighbour in package.root.iterdir():
            if neighbour != stage.top:
                system.link(stage.root / neighbour.name, neighbour)
        for path, data in edits.items():
            stage.path_of(path).write_bytes(data)
        yield stage

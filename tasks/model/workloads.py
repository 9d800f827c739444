"""A workload, as a compile process is told of it."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Command:
    """A script or a module, and its arguments."""

    script: Path | None
    module: str | None
    arguments: tuple[str, ...]

    def __str__(self) -> str:
        return shlex.join([self.module or str(self.script), *self.arguments])

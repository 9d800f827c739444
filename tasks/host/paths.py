"""Paths that are shown or kept, spelt alike on every system."""

from __future__ import annotations

import os
from pathlib import Path


def relative(path: str | os.PathLike[str], start: str | os.PathLike[str] = os.curdir) -> str:
    """The way from `start` to the path, with forward slashes. It is absolute if they are on different drives."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return Path(os.path.abspath(path)).as_posix()

"""The file that takes a child's stdout and stderr. All its descriptors share one position, which stays at the end."""

from __future__ import annotations

import os
from contextlib import suppress


def output_tail(descriptor: int, most: int = 8000, start: int = 0) -> str:
    """Its last bytes, but none from before `start`."""
    os.lseek(descriptor, max(start, os.fstat(descriptor).st_size - most), os.SEEK_SET)
    data = os.read(descriptor, most)
    os.lseek(descriptor, 0, os.SEEK_END)
    return data.decode(errors="replace").replace("\r\n", "\n").strip()


def forget_output() -> None:
    """In a child, empty the file, so that a failure shows only what is printed from now on."""
    with suppress(OSError):
        os.ftruncate(2, 0)
        os.lseek(2, 0, os.SEEK_SET)

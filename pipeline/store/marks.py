"""The marks of `kernelyard accept`: a small file each, `accepted/NUMBER-RUN.txt`, which is never changed.

They lie beside the datasets, so compaction leaves them alone and a release that knows no marks still reads the store.
They are numbered and not dated, because the clocks of the machines that share a store may differ.
"""

from __future__ import annotations

import re
from datetime import UTC, datetime

from kernelyard.pipeline.store.disk import Disk

_FOLDER = "accepted"
_NAME = re.compile(r"([0-9]{6,})-(.+)\.txt")


def marked(disk: Disk) -> list[str]:
    """The ids of the accepted runs, in the order of their marks."""
    return [run_id for _, run_id in _marks(disk)]


def mark(disk: Disk, run_id: str) -> None:
    number = 1 + max((number for number, _ in _marks(disk)), default=0)
    text = f"{run_id} was accepted at {datetime.now(UTC).isoformat(timespec='seconds')}\n"
    disk.write(f"{_FOLDER}/{number:06}-{run_id}.txt", text.encode())


def _marks(disk: Disk) -> list[tuple[int, str]]:
    matches = (_NAME.fullmatch(entry.name) for entry in disk.entries(_FOLDER))
    return sorted((int(match[1]), match[2]) for match in matches if match)

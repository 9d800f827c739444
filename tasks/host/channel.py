"""Messages of bytes through a pipe, each after its length."""

from __future__ import annotations

from typing import BinaryIO


def write_message(pipe: BinaryIO, data: bytes) -> None:
    pipe.write(len(data).to_bytes(8, "little"))
    pipe.write(data)
    pipe.flush()


def read_message(pipe: BinaryIO) -> bytes | None:
    """None if the other end closed first."""
    header = pipe.read(8)
    size = int.from_bytes(header, "little")
    data = pipe.read(size)
    return data if len(header) == 8 and len(data) == size else None

"""Assemble text for a target."""

from __future__ import annotations

from kernelyard.tasks.link.systems import system_of
from kernelyard.tasks.link.toolchain import scratch, zig
from kernelyard.tasks.model.targets import Target

_ESCAPES = [chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}" for byte in range(256)]


def string_literal(data: bytes) -> str:
    """As both assembly and C spell it."""
    return f'"{data.decode("latin-1").translate(_ESCAPES)}"'


def assemble(text: str, target: Target) -> bytes:
    with scratch() as work:
        (work / "code.s").write_bytes(f"{text}\n{system_of(target).format.ending}\n".encode("ascii"))
        zig(["clang", "-cc1as", "-triple", target.triple, "-filetype", "obj", "code.s", "-o", "code.o"], work)
        return (work / "code.o").read_bytes()

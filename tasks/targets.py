"""Targets: small descriptions of what machine code is for."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    name: str
    #: As `platform.machine()` spells it.
    architecture: str
    #: LLVM's names.
    triple: str
    cpu: str
    features: str
    #: The widest vector that loops should use.
    vector_bits: int


def _x86(name: str, vector_bits: int) -> Target:
    return Target(name, "x86_64", "x86_64-unknown-linux-gnu", name, "", vector_bits)


#: Within an architecture, from the most portable to the best.
TARGETS = {
    target.name: target
    for target in (
        _x86("x86-64", 128),
        _x86("x86-64-v2", 128),
        _x86("x86-64-v3", 256),
        _x86("x86-64-v4", 512),
        Target("aarch64", "aarch64", "aarch64-unknown-linux-gnu", "generic", "+neon", 128),
    )
}

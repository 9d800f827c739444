"""The kernel, signature, group and target that a node, a timing row or an artifact belongs to."""

from __future__ import annotations

from typing import NamedTuple


class Label(NamedTuple):
    """What a piece of work belongs to. Shared work has None in what it does not depend on."""

    kernel: str | None = None
    signature: str | None = None
    dialect_group: str | None = None
    target: str | None = None

    def common(self, other: Label) -> Label:
        return Label(*(mine if mine == theirs else None for mine, theirs in zip(self, other, strict=True)))

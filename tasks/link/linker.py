"""Find the linker for a target's object format."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from kernelyard.tasks.link import elf, macho, pe
from kernelyard.tasks.link.inputs import SharedLibrary
from kernelyard.tasks.link.systems import system_of
from kernelyard.tasks.model.targets import Target


class Linker(Protocol):
    """What it links defines the C names in `exported` and no others, and needs only the system's libraries."""

    def stub_libraries(self, target: Target) -> dict[str, bytes]:
        """What stands for those libraries in a link, by file name."""

    def link_module(self, objects: Sequence[bytes], module: str, target: Target) -> bytes:
        """An extension module, from objects that define `ky_initialize`."""

    def link_shared(
        self, objects: Sequence[bytes], exported: Sequence[str], target: Target, file: str
    ) -> SharedLibrary:
        """A library that will have this file name."""

    def link_static(self, objects: Sequence[bytes], exported: Sequence[str], name: str) -> bytes:
        """Two of these in one program neither collide over the runtime's symbols nor share them."""


_LINKERS: dict[str, Linker] = {"elf": elf, "pe": pe, "macho": macho}


def linker_of(target: Target) -> Linker:
    return _LINKERS[system_of(target).format.linker]

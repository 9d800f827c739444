"""Make a static library that, like a shared one, defines only its public names.

Otherwise two of them in one program would collide over the runtime's symbols, or share the wrong ones.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence

from kernelyard.tasks.link.linker import write_objects
from kernelyard.tasks.link.toolchain import scratch, zig

# ELF64's section header, symbol and relocation.
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")
_SYMTAB, _RELA = 2, 4
_INFO_OFFSET = 44
_HIDDEN = 2


def _localized(elf: bytes) -> bytes:
    """The object with its hidden symbols made local, which lld does only in a final link."""
    data = bytearray(elf)
    (start,), (count,) = struct.unpack_from("<Q", data, 0x28), struct.unpack_from("<H", data, 0x3C)
    count = count or _SECTION.unpack_from(data, start)[5]  # where the count is when it is too large for the header
    sections = {at: _SECTION.unpack_from(data, at) for at in range(start, start + count * _SECTION.size, _SECTION.size)}
    header, (*_, offset, size, _, _, _, _) = next(item for item in sections.items() if item[1][1] == _SYMTAB)

    symbols = [
        (name, info & 0xF, 0, section, *rest) if section and other == _HIDDEN else (name, info, other, section, *rest)
        for name, info, other, section, *rest in _SYMBOL.iter_unpack(data[offset : offset + size])
    ]
    # Local symbols must come first, so the relocations' numbers for them change.
    order = sorted(range(len(symbols)), key=lambda number: symbols[number][1] >> 4 != 0)
    data[offset : offset + size] = b"".join(_SYMBOL.pack(*symbols[number]) for number in order)
    struct.pack_into("<I", data, header + _INFO_OFFSET, sum(symbol[1] >> 4 == 0 for symbol in symbols))
    renumbered = {old: new for new, old in enumerate(order)}
    for _, kind, _, _, offset, size, *_ in sections.values():
        if kind == _RELA:
            data[offset : offset + size] = b"".join(
                _RELOCATION.pack(place, how, renumbered[symbol], addend)
                for place, how, symbol, addend in _RELOCATION.iter_unpack(data[offset : offset + size])
            )
    return bytes(data)


def archive(objects: Iterable[bytes], exported: Sequence[str]) -> bytes:
    with scratch() as work:
        (work / "roots").write_text("".join(f"--undefined={name}\n" for name in exported))
        # Merging keeps the sections too few to need an extended index, which is ordered as the symbols are.
        merged = "".join(f".{name} 0 : {{ *(.{name} .{name}.*) }} " for name in ("text", "rodata", "data", "bss"))
        (work / "layout").write_text(f"SECTIONS {{ {merged}}}")
        options = ["-r", "--gc-sections", "--force-group-allocation", "--strip-debug", "--script=layout", "@roots"]
        zig(["ld.lld", *options, write_objects(objects, work), "-o", "joined.o"], work)
        (work / "kernels.o").write_bytes(_localized((work / "joined.o").read_bytes()))
        zig(["ar", "rcsD", "--format=gnu", "kernels.a", "kernels.o"], work)
        return (work / "kernels.a").read_bytes()

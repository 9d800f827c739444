"""Link ELF objects for Linux, with lld. See `Linker`."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence

from kernelyard.tasks.link import glibc
from kernelyard.tasks.link.inputs import SharedLibrary, archive, refuse_undefined, write_objects
from kernelyard.tasks.link.toolchain import scratch, zig
from kernelyard.tasks.model.targets import Target

_FLAGS = (
    *("-shared", "--gc-sections", "--as-needed", "--eh-frame-hdr", "--hash-style=gnu", "--build-id=sha1"),
    *("-z", "noexecstack", "-z", "now", "--strip-debug", "--threads=1"),
    # The threads that help with loops must not lose their code to dlclose.
    *("-z", "nodelete"),
    # Reported so that we can tell Python's symbols, which the interpreter defines, from mistakes.
    *("-z", "defs", "--warn-unresolved-symbols", "--error-limit=0"),
)

# ELF64's section header, symbol and relocation.
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")
_SYMTAB, _RELA = 2, 4
_INFO_OFFSET = 44
_HIDDEN = 2


stub_libraries = glibc.stub_libraries


def _link(objects: Sequence[bytes], exported: Sequence[str], target: Target, option: str) -> bytes:
    libraries = stub_libraries(target)
    with scratch() as work:
        for name, data in libraries.items():
            (work / name).write_bytes(data)
        listed = "".join(f'"{name}"; ' for name in exported)
        (work / "exported").write_text(f"{{ {'global: ' if listed else ''}{listed}local: *; }};", encoding="utf-8")
        inputs = [write_objects(objects, work), *libraries]
        warnings = zig(["ld.lld", *_FLAGS, option, "--version-script=exported", *inputs, "-o", "linked"], work)
        refuse_undefined(re.findall(r"undefined (?:\w+ )?symbol: (\S+)", warnings), "glibc 2.17")
        return (work / "linked").read_bytes()


def link_module(objects: Sequence[bytes], module: str, target: Target) -> bytes:
    entry = f"PyInit_{module}"
    return _link(objects, [entry], target, f"--defsym={entry}=ky_initialize")


def link_shared(objects: Sequence[bytes], exported: Sequence[str], target: Target, file: str) -> SharedLibrary:
    return SharedLibrary(_link(objects, exported, target, f"-soname={file}"))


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


def link_static(objects: Sequence[bytes], exported: Sequence[str], name: str) -> bytes:
    with scratch() as work:
        (work / "roots").write_text("".join(f"--undefined={root}\n" for root in exported))
        # Merging keeps the sections too few to need an extended index, which is ordered as the symbols are.
        merged = "".join(f".{part} 0 : {{ *(.{part} .{part}.*) }} " for part in ("text", "rodata", "data", "bss"))
        (work / "layout").write_text(f"SECTIONS {{ {merged}}}")
        options = ["-r", "--gc-sections", "--force-group-allocation", "--strip-debug", "--script=layout", "@roots"]
        zig(["ld.lld", *options, write_objects(objects, work), "-o", "joined.o"], work)
        return archive([_localized((work / "joined.o").read_bytes())], "gnu")

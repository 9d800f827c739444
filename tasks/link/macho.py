"""Link Mach-O objects for macOS, with zig's own linker and without an SDK. See `Linker`."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kernelyard.tasks.link.inputs import SharedLibrary, archive, refuse_undefined, write_objects
from kernelyard.tasks.link.systems import system_of
from kernelyard.tasks.link.toolchain import scratch, zig
from kernelyard.tasks.model.targets import Target

#: zig signs what it links for arm64, as the system demands there.
_FLAGS = (
    *("-dynamic", "-OReleaseFast", "-fno-compiler-rt", "-fno-ubsan-rt", "-lc", "--gc-sections"),
    # This leaves Python's symbols to the interpreter, and any mistake too.
    "-fallow-shlib-undefined",
    *("--cache-dir", "cache", "--global-cache-dir", "cache"),
)

_HEADER_BYTES, _SYMTAB = 32, 2
# A symbol: where its name is, its type, section, description and value.
_SYMBOL = struct.Struct("<IBBHQ")
_EXTERNAL, _KIND = 0x01, 0x0E
#: Its number among the libraries that a link's result needs.
_LIBSYSTEM = 1


class _Symbol(NamedTuple):
    place: int
    name: bytes
    is_defined: bool
    library: int


def _symbol_command(macho: bytes) -> int:
    """Where it is, or 0 in an object that has no symbols."""
    at, (count,) = _HEADER_BYTES, struct.unpack_from("<I", macho, 16)
    for _ in range(count):
        kind, size = struct.unpack_from("<II", macho, at)
        if kind == _SYMTAB:
            return at
        at += size
    return 0


def _external_symbols(macho: bytes) -> Iterator[_Symbol]:
    if not (command := _symbol_command(macho)):
        return
    first, count, strings = struct.unpack_from("<III", macho, command + 8)
    for at in range(first, first + count * _SYMBOL.size, _SYMBOL.size):
        name, kind, _, description, _ = _SYMBOL.unpack_from(macho, at)
        if kind & _EXTERNAL:
            start = strings + name
            yield _Symbol(at, macho[start : macho.index(0, start)], bool(kind & _KIND), description >> 8)


def _renamed(macho: bytes, names: Mapping[bytes, bytes]) -> bytes:
    """The table of strings ends an object's file, so new names go after it."""
    if not (changed := [symbol for symbol in _external_symbols(macho) if symbol.name in names]):
        return macho
    data, command = bytearray(macho), _symbol_command(macho)
    (strings,) = struct.unpack_from("<I", macho, command + 16)
    for symbol in changed:
        struct.pack_into("<I", data, symbol.place, len(data) - strings)
        data += names[symbol.name] + b"\0"
    data += bytes(-len(data) % 8)
    struct.pack_into("<I", data, command + 20, len(data) - strings)
    return bytes(data)


def stub_libraries(target: Target) -> dict[str, bytes]:
    """None, since zig carries libSystem's."""
    return {}


def link_module(objects: Sequence[bytes], module: str, target: Target) -> bytes:
    entry = f"PyInit_{module}"
    names = {b"_ky_initialize": f"_{entry}".encode()}
    renamed = [_renamed(data, names) if b"_ky_initialize" in data else data for data in objects]
    return link_shared(renamed, [entry], target, f"{module}.abi3.so").binary


def link_shared(objects: Sequence[bytes], exported: Sequence[str], target: Target, file: str) -> SharedLibrary:
    """The objects have already hidden all but `exported`."""
    with scratch() as work:
        options = ["-target", system_of(target).abi, "-install_name", f"@rpath/{file}", "-femit-bin=kernels"]
        zig(["build-lib", *_FLAGS, *options, "--name", "kernels", write_objects(objects, work)], work)
        binary = (work / "kernels").read_bytes()
    left = (symbol for symbol in _external_symbols(binary) if not symbol.is_defined and symbol.library != _LIBSYSTEM)
    refuse_undefined((symbol.name[1:].decode() for symbol in left), "macOS")
    return SharedLibrary(binary)


def link_static(objects: Sequence[bytes], exported: Sequence[str], name: str) -> bytes:
    """zig cannot make merged objects' symbols local, so what they share is made private by the library's name."""
    defined = {symbol.name for data in objects for symbol in _external_symbols(data) if symbol.is_defined}
    private = defined.difference(f"_{function}".encode() for function in exported)
    names = {symbol: f"_{name}.".encode() + symbol[1:] for symbol in private}
    return archive((_renamed(data, names) for data in objects), "darwin")

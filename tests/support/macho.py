"""Read from a Mach-O library what dyld reads: its segments, the pointers to fix, its exports and its signature."""

import io
import struct
from pathlib import Path
from typing import NamedTuple

from macholib.MachO import MachO

MAGIC = b"\xcf\xfa\xed\xfe"
#: In place of a library's number: the symbol may come from anything that the process has loaded.
FLAT_LOOKUP = -2


class Binding(NamedTuple):
    address: int
    #: Without the underscore that C's names get.
    name: str
    #: Its place in `Image.libraries`, from 1.
    library: int
    addend: int


class _Stream(io.BytesIO):
    def byte(self):
        return self.read(1)[0]

    def number(self, signed=False):
        """LEB128."""
        value = shift = 0
        while True:
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value

    def string(self):
        return bytes(iter(self.byte, 0)).decode()

    def instructions(self):
        """Each opcode, and the operand in its low bits."""
        while found := self.read(1):
            yield divmod(found[0], 16)


class Image:
    def __init__(self, path):
        self.data = Path(path).read_bytes()
        (whole,) = MachO(str(path)).headers
        self.header = whole.header
        #: By name, the fields of each load command, and what follows them.
        self.commands = {}
        for kind, fields, rest in whole.commands:
            self.commands.setdefault(kind.get_cmd_name(), []).append((fields, rest))
        self.segments = [fields for fields, _ in self.commands["LC_SEGMENT_64"]]
        self.sections = [section for _, sections in self.commands["LC_SEGMENT_64"] for section in sections]
        self.libraries = [name.rstrip(b"\0").decode() for _, name in self.commands.get("LC_LOAD_DYLIB", ())]

    def command(self, name):
        ((fields, _),) = self.commands[name]
        return fields

    def _table(self, name):
        info = self.command("LC_DYLD_INFO_ONLY")
        start = getattr(info, f"{name}_off")
        return _Stream(self.data[start : start + getattr(info, f"{name}_size")])

    def rebases(self):
        """The address of each pointer into the image itself."""
        stream, address = self._table("rebase"), 0
        for opcode, operand in stream.instructions():
            if opcode == 2:
                address = self.segments[operand].vmaddr + stream.number()
            elif opcode in (3, 4):
                address += stream.number() if opcode == 3 else 8 * operand
            elif opcode in (5, 6, 7, 8):
                count = operand if opcode == 5 else 1 if opcode == 7 else stream.number()
                step = 8 + (stream.number() if opcode >= 7 else 0)
                yield from range(address, address + count * step, step)
                address += count * step
            else:
                assert (opcode, operand) in ((0, 0), (1, 1)), "this is no rebase of a pointer"

    def bindings(self, tables=("bind", "lazy_bind")):
        for stream in map(self._table, tables):
            address, name, library, addend = 0, "", 0, 0
            for opcode, operand in stream.instructions():
                if opcode in (1, 2, 3):
                    library = operand if opcode == 1 else stream.number() if opcode == 2 else operand and operand - 16
                elif opcode == 4:
                    name = stream.string().removeprefix("_")
                elif opcode == 6:
                    addend = stream.number(signed=True)
                elif opcode == 7:
                    address = self.segments[operand].vmaddr + stream.number()
                elif opcode == 8:
                    address = (address + stream.number()) % 2**64
                elif opcode in (9, 10, 11, 12):
                    count = stream.number() if opcode == 12 else 1
                    skip = stream.number() if opcode in (10, 12) else 8 * operand
                    for _ in range(count):
                        yield Binding(address, name, library, addend)
                        address = (address + 8 + skip) % 2**64
                else:
                    assert (opcode, operand) in ((0, 0), (5, 1)), "this is no binding of a pointer"

    def exports(self):
        """Addresses by name, from a trie."""
        stream, found = self._table("export"), {}
        pending = [("", 0)]
        while pending:
            name, offset = pending.pop()
            stream.seek(offset)
            if size := stream.number():
                entry = _Stream(stream.read(size))
                _flags, found[name.removeprefix("_")] = entry.number(), entry.number()
            pending += [(name + stream.string(), stream.number()) for _ in range(stream.byte())]
        return found

    def code_directory(self):
        """The part of the signature that holds a hash of each page."""
        place = self.command("LC_CODE_SIGNATURE")
        signature = self.data[place.dataoff : place.dataoff + place.datasize]
        magic, _, count = struct.unpack_from(">3I", signature)
        assert magic == 0xFADE0CC0
        start = dict(struct.iter_unpack(">2I", signature[12 : 12 + 8 * count]))[0]
        magic, size = struct.unpack_from(">2I", signature, start)
        assert magic == 0xFADE0C02
        return signature[start : start + size]

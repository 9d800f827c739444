"""Link COFF objects for Windows, with lld and without an SDK. See `Linker`."""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence

from kernelyard.tasks.link.assembler import assemble
from kernelyard.tasks.link.clang import SOURCES
from kernelyard.tasks.link.inputs import SharedLibrary, archive, refuse_undefined, write_objects
from kernelyard.tasks.link.toolchain import LinkError, cached, scratch, zig, zig_folder
from kernelyard.tasks.model.fingerprints import source_digest
from kernelyard.tasks.model.targets import Target, fallbacks

_FLAGS = (
    *("-lldmingw", "-dll", "-noentry", "-nodefaultlib", "-machine:x64", "-auto-import:no"),
    *("-opt:ref", "-opt:noicf", "-Brepro", "-threads:1", "-errorlimit:0"),
)

#: The parts of the UCRT, each with its list of functions in MinGW's sources. The last has `memcpy`.
_UCRT = ("convert", "environment", "heap", "math", "runtime", "stdio", "string", "time", "utility", "private")

#: The directory by which the loader finds a DLL's thread-local variables. A program gets one from its C runtime.
_TLS_DIRECTORY = """
.section .tls,"dw"\n.p2align 4\nstart: .quad 0
.section .tls$ZZZ,"dw"\nend: .quad 0
.bss\n.p2align 2\n.globl _tls_index\n_tls_index: .long 0
.section .rdata,"dr"\n.p2align 3\n.globl _tls_used\n_tls_used: .quad start, end, _tls_index, 0\n.long 0, 0
"""

# COFF's symbol: its name or where that is, value, section, type, storage class, and number of further records.
_SYMBOL = struct.Struct("<8sIhHBB")
_EXTERNAL, _STATIC = 2, 3
# In the record after a section's symbol: the section that it goes with, and the rule by which a linker keeps it.
_COMDAT, _COMDAT_OFFSET = struct.Struct("<HB"), _SYMBOL.size + 12
_ASSOCIATIVE = 5


def _ucrt_functions(dll: str, target: Target) -> list[str]:
    mingw = zig_folder() / "lib/libc/mingw"
    (source,) = (mingw / "lib-common").glob(f"{dll}.def*")
    with scratch() as work:
        options = [f"--target={target.triple}", "-E", "-P", "-nostdinc", f"-I{mingw / 'def-include'}", "-xc"]
        zig(["clang", *options, str(source), "-o", "listed"], work)
        lines = (work / "listed").read_text(encoding="utf-8").partition("EXPORTS")[2]
    # MinGW marks as data the functions that it replaces, and adds other names for some with `==`.
    return re.findall(r"^ *(\w+)(?: +DATA)? *(?:;.*)?$", lines, re.MULTILINE)


def _functions_of(dll: str, target: Target) -> Iterable[str]:
    if dll == "python3":
        declared = (SOURCES / "python/cpython.h").read_text(encoding="utf-8").partition("visibility push")[2]
        return re.findall(r"\b(?!Py_ssize_t)(_?Py\w+)[(,;]", declared.partition("visibility pop")[0])
    if dll == "kernel32":
        return re.findall(r"\b([A-Z][a-z]\w+)\(", (SOURCES / "systems/windows.c").read_text(encoding="utf-8"))
    return _ucrt_functions(dll, target)


def _import_library(dll: str, target: Target) -> bytes:
    with scratch() as work:
        listed = "\n".join([f"LIBRARY {dll}.dll", "EXPORTS", *sorted(set(_functions_of(dll, target))), ""])
        (work / "listed.def").write_bytes(listed.encode())
        zig(["dlltool", "-m", "i386:x86-64", "-d", "listed.def", "-l", "out.lib"], work)
        return (work / "out.lib").read_bytes()


def stub_libraries(target: Target) -> dict[str, bytes]:
    baseline = fallbacks(target)[-1]
    dlls = ["python3", "kernel32", *(f"api-ms-win-crt-{part}-l1-1-0" for part in _UCRT)]
    makers = {f"{dll}.lib": functools.partial(_import_library, dll, baseline) for dll in dlls}
    makers["tls.o"] = functools.partial(assemble, _TLS_DIRECTORY, baseline)
    inputs = "pe", source_digest("link"), source_digest("runtime"), baseline.triple
    return {name: cached((*inputs, name), make) for name, make in makers.items()}


def _link(objects: Sequence[bytes], exports: Iterable[str], target: Target, file: str) -> SharedLibrary:
    libraries = stub_libraries(target)
    with scratch() as work:
        for name, data in libraries.items():
            (work / name).write_bytes(data)
        (work / "exported.def").write_bytes("\n".join([f'LIBRARY "{file}"', "EXPORTS", *exports, ""]).encode())
        options = ["-def:exported.def", "-out:linked.dll", "-implib:linked.lib"]
        try:
            zig(["lld-link", *_FLAGS, *options, write_objects(objects, work), *libraries], work)
        except LinkError as error:
            refuse_undefined(re.findall(r"undefined symbol: (?:__declspec\S+ )?(\S+)", str(error)), "Windows")
            raise
        return SharedLibrary((work / "linked.dll").read_bytes(), (work / "linked.lib").read_bytes())


def link_module(objects: Sequence[bytes], module: str, target: Target) -> bytes:
    return _link(objects, [f"PyInit_{module}=ky_initialize"], target, f"{module}.pyd").binary


def link_shared(objects: Sequence[bytes], exported: Sequence[str], target: Target, file: str) -> SharedLibrary:
    return _link(objects, exported, target, file)


def _symbols(coff: bytes, wanted_storage: int) -> Iterator[tuple[int, bytes, int]]:
    """Each one's place in the file, its name, and the number of its section, which is 0 if it is undefined."""
    at, count = struct.unpack_from("<II", coff, 8)
    strings = at + count * _SYMBOL.size
    while at < strings:
        name, _, section, _, storage, further = _SYMBOL.unpack_from(coff, at)
        if storage == wanted_storage:
            start = strings + int.from_bytes(name[4:], "little")
            yield at, name.rstrip(b"\0") if name[0] else coff[start : coff.index(0, start)], section
        at += (1 + further) * _SYMBOL.size


def _renamed(coff: bytes, names: Mapping[bytes, bytes]) -> bytes:
    """The table of strings ends the file, so new names go after it."""
    data = bytearray(coff)
    start, count = struct.unpack_from("<II", coff, 8)
    strings = start + count * _SYMBOL.size
    for at, name, _ in _symbols(coff, _EXTERNAL):
        if name in names:
            struct.pack_into("<II", data, at, 0, len(data) - strings)
            data += names[name] + b"\0"
    struct.pack_into("<I", data, strings, len(data) - strings)
    return bytes(data)


def _with_associated_unwind_data(coff: bytes) -> bytes:
    """MinGW ties `.pdata$f` and `.xdata$f` to `.text$f` by name alone.

    Microsoft's linker rejects that as corrupt (LNK1143), and lld-link drops the unwind data. This ties them by
    the section's number, as Microsoft's compiler does.
    """
    data = bytearray(coff)
    sections = {name: (at, number) for at, name, number in _symbols(coff, _STATIC)}
    for name, (at, _) in sections.items():
        if name.startswith((b".pdata$", b".xdata$")):
            _, code = sections[b".text$" + name.partition(b"$")[2]]
            _COMDAT.pack_into(data, at + _COMDAT_OFFSET, code, _ASSOCIATIVE)
    return bytes(data)


def link_static(objects: Sequence[bytes], exported: Sequence[str], name: str) -> bytes:
    """lld cannot merge COFF objects into one, so what they share is made private by the library's name."""
    defined = {symbol for coff in objects for _, symbol, section in _symbols(coff, _EXTERNAL) if section}
    names = {symbol: f"{name}.".encode() + symbol for symbol in defined.difference(map(str.encode, exported))}
    return archive((_renamed(_with_associated_unwind_data(coff), names) for coff in objects), "coff")

"""Stub libraries for an old glibc, to link against.

They hold only symbols and their versions. A library linked against them asks for those versions, and so loads on
that glibc and every later one.
"""

from __future__ import annotations

import functools
import io
from collections.abc import Iterator

from kernelyard.tasks.link.assembler import assemble
from kernelyard.tasks.link.systems import GLIBC, system_of
from kernelyard.tasks.link.toolchain import cached, scratch, zig, zig_folder
from kernelyard.tasks.model.fingerprints import source_digest
from kernelyard.tasks.model.targets import Target, fallbacks

Version = tuple[int, ...]

_LAST = 0x80


def _functions(abi: str) -> Iterator[tuple[str, str, Version]]:
    """Each function's library, name and version, from the table of glibc's history that zig carries."""
    table = io.BytesIO((zig_folder() / "lib/libc/glibc/abilists").read_bytes())

    def byte() -> int:
        return table.read(1)[0]

    def string() -> str:
        return bytes(iter(byte, 0)).decode()

    def run() -> Iterator[int]:
        """Seven-bit numbers, up to one with the top bit set."""
        while not (number := byte()) & _LAST:
            yield number
        yield number & ~_LAST

    def leb128() -> int:
        low = byte()
        return low & ~_LAST | leb128() << 7 if low & _LAST else low

    libraries = [string() for _ in range(byte())]
    versions = [tuple(table.read(3)) for _ in range(byte())]
    wanted = 1 << [string() for _ in range(byte())].index(abi)
    name = ""
    for _ in range(int.from_bytes(table.read(2), "little")):
        name = name or string()
        abis, library = leb128(), byte()
        for version in run():
            if abis & wanted:
                yield libraries[library & ~_LAST], name, versions[version]
        if library & _LAST:
            name = ""


@functools.cache
def _newest_versions(abi: str) -> dict[str, dict[str, Version]]:
    found: dict[str, dict[str, Version]] = {}
    for library, name, version in _functions(abi):
        if version <= GLIBC:
            names = found.setdefault(library, {})
            names[name] = max(version, names.get(name, version))
    return found


def function_names(target: Target) -> set[str]:
    return {name for names in _newest_versions(system_of(target).abi).values() for name in names}


def _stub_library(library: str, soname: str, target: Target) -> bytes:
    functions = _newest_versions(system_of(target).abi)[library]
    script = ""
    for version in sorted(set(functions.values())):
        label = ".".join(map(str, version if version[2] else version[:2]))
        names = "".join(f"{name}; " for name, since in functions.items() if since == version)
        script += f"GLIBC_{label} {{ {names}}};\n"
    text = "".join(f".globl {name}\n.type {name},%function\n{name}: nop\n" for name in functions)
    with scratch() as work:
        (work / "symbols.o").write_bytes(assemble(text, target))
        (work / "versions").write_text(script)
        zig(
            ["ld.lld", "-shared", "-s", "--version-script=versions", f"-soname={soname}", "symbols.o", "-o", "out"],
            work,
        )
        return (work / "out").read_bytes()


def stub_libraries(target: Target) -> dict[str, bytes]:
    """By file name, in the order in which to search them."""
    baseline = fallbacks(target)[-1]
    sonames = {"m": "libm.so.6", "c": "libc.so.6", "pthread": "libpthread.so.0", "ld": system_of(target).loader}
    inputs = "glibc", source_digest("link"), baseline.triple
    return {
        soname: cached((*inputs, soname), functools.partial(_stub_library, name, soname, baseline))
        for name, soname in sonames.items()
    }

"""What compiling and linking need to know of a target's operating system and architecture."""

from __future__ import annotations

from dataclasses import dataclass

from kernelyard.tasks.model.targets import Target


@dataclass(frozen=True)
class System:
    #: zig's name for the C library's ABI, and its folders of headers.
    abi: str
    headers: tuple[str, ...]
    #: The dynamic loader, which defines the functions behind thread-local variables.
    loader: str
    #: For the C compiler. `{cpu}` is the target's.
    flags: tuple[str, ...]
    #: A wheel's platform tags.
    platforms: tuple[str, ...]
    #: Assembly that jumps to `ky_plain_entry` with the address `{0}` in the register where that expects it.
    thunk: str


def _linux(architecture: str, family: str, loader: str, flags: tuple[str, ...], thunk: str) -> System:
    headers = (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any")
    platforms = (f"manylinux2014_{architecture}", f"manylinux_2_17_{architecture}")
    return System(f"{architecture}-linux-gnu", headers, loader, flags, platforms, thunk)


SYSTEMS = {
    ("linux", "x86_64"): _linux(
        "x86_64",
        family="x86",
        loader="ld-linux-x86-64.so.2",
        flags=("-march={cpu}",),
        thunk="lea {0}(%rip), %r10\njmp ky_plain_entry",
    ),
    ("linux", "aarch64"): _linux(
        "aarch64",
        family="aarch64",
        loader="ld-linux-aarch64.so.1",
        flags=("-mcpu={cpu}", "-mno-outline-atomics"),
        thunk="adrp x9, {0}\nadd x9, x9, :lo12:{0}\nb ky_plain_entry",
    ),
}


def system_of(target: Target) -> System:
    return SYSTEMS[target.system, target.architecture]

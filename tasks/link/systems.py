"""What compiling, linking and packaging need to know of each platform. `runtime/system.h` is the same for C."""

from __future__ import annotations

from dataclasses import dataclass

from kernelyard.tasks.model.targets import Platform, Target

#: manylinux2014's.
GLIBC = (2, 17, 0)


@dataclass(frozen=True)
class ObjectFormat:
    """How its assembly is spelt, and how its files are named. In a file's name, `{}` is the library's."""

    #: The module of this package that links it.
    linker: str
    #: What starts the symbol of a C name, and a label that no other object sees.
    symbol_prefix: str
    label_prefix: str
    #: Directives. `hidden` keeps the global symbol `{0}` inside the library, and `ending` closes each file.
    constants: str
    hidden: str
    ending: str
    #: Whether data can hold the distance to a symbol that another object defines.
    has_foreign_offsets: bool
    extension_suffix: str
    shared_library: str
    #: What a program links against to use the shared library, where that is another file.
    import_library: str = ""


ELF = ObjectFormat(
    linker="elf",
    symbol_prefix="",
    label_prefix=".L",
    constants='.section .rodata.ky_exports,"a"',
    hidden=".hidden {0}",
    # Without the note, a linker may take it that the code needs an executable stack.
    ending='.section .note.GNU-stack,"",%progbits',
    has_foreign_offsets=True,
    extension_suffix=".abi3.so",
    shared_library="lib{}.so",
)
PE = ObjectFormat(
    linker="pe",
    symbol_prefix="",
    label_prefix=".L",
    constants='.section .rdata,"dr"',
    hidden="",
    ending="",
    has_foreign_offsets=True,
    extension_suffix=".pyd",
    shared_library="{}.dll",
    import_library="{}.lib",
)
MACH_O = ObjectFormat(
    linker="macho",
    symbol_prefix="_",
    label_prefix="l",
    constants=".section __TEXT,__const",
    hidden=".private_extern {0}",
    ending="",
    has_foreign_offsets=False,
    extension_suffix=".abi3.so",
    shared_library="lib{}.dylib",
)


@dataclass(frozen=True)
class System:
    format: ObjectFormat
    #: zig's name for the platform, and its folders of headers.
    abi: str
    headers: tuple[str, ...]
    #: For the C compiler. `{cpu}` is the target's.
    flags: tuple[str, ...]
    #: A wheel's platform tags.
    platforms: tuple[str, ...]
    #: The instruction that jumps, and assembly that puts the address `{0}` where `ky_plain_entry` expects it.
    jump: str
    load_variant: str
    #: glibc's dynamic loader, which defines the functions behind thread-local variables.
    loader: str = ""

    def symbol(self, name: str) -> str:
        return self.format.symbol_prefix + name


_GLIBC_FLAGS = ("-fPIC", f"-D__GLIBC_MINOR__={GLIBC[1]}")
_MACOS_FLAGS = ("-Werror=unguarded-availability", "-D_FORTIFY_SOURCE=0", "-fno-stack-protector")
_X86_LOAD = "lea {0}(%rip), %r10"

SYSTEMS = {
    Platform("linux", "x86_64"): System(
        ELF,
        abi="x86_64-linux-gnu",
        headers=("x86-linux-gnu", "generic-glibc", "x86-linux-any", "any-linux-any"),
        flags=("-march={cpu}", *_GLIBC_FLAGS),
        platforms=("manylinux2014_x86_64", "manylinux_2_17_x86_64"),
        jump="jmp",
        load_variant=_X86_LOAD,
        loader="ld-linux-x86-64.so.2",
    ),
    Platform("linux", "aarch64"): System(
        ELF,
        abi="aarch64-linux-gnu",
        headers=("aarch64-linux-gnu", "generic-glibc", "aarch64-linux-any", "any-linux-any"),
        flags=("-mcpu={cpu}", "-mno-outline-atomics", *_GLIBC_FLAGS),
        platforms=("manylinux2014_aarch64", "manylinux_2_17_aarch64"),
        jump="b",
        load_variant="adrp x9, {0}\nadd x9, x9, :lo12:{0}",
        loader="ld-linux-aarch64.so.1",
    ),
    Platform("windows", "x86_64"): System(
        PE,
        abi="x86_64-windows-gnu",
        headers=("any-windows-any",),
        # The C runtime is Python's own, the UCRT. The headers' inline functions would need MinGW's libraries.
        flags=("-march={cpu}", "-D_UCRT", "-D__CRT__NO_INLINE", "-mno-incremental-linker-compatible"),
        platforms=("win_amd64",),
        jump="jmp",
        load_variant=_X86_LOAD,
    ),
    Platform("macos", "x86_64"): System(
        MACH_O,
        abi="x86_64-macos.11.0",
        headers=("any-darwin-any",),
        flags=("-march={cpu}", *_MACOS_FLAGS),
        platforms=("macosx_11_0_x86_64",),
        jump="jmp",
        load_variant=_X86_LOAD,
    ),
    Platform("macos", "aarch64"): System(
        MACH_O,
        abi="aarch64-macos.11.0",
        headers=("any-darwin-any",),
        flags=("-mcpu={cpu}", *_MACOS_FLAGS),
        platforms=("macosx_11_0_arm64",),
        jump="b",
        load_variant="adrp x9, {0}@PAGE\nadd x9, x9, {0}@PAGEOFF",
    ),
}


def system_of(target: Target) -> System:
    return SYSTEMS[target.platform]

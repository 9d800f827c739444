"""Cross-build for both kinds of Mac, check the files as the system would, and run their code through a test loader."""

import hashlib
import re
import struct
from pathlib import Path

import pytest

from kernelyard.pipeline.package.outputs import write_package
from kernelyard.tasks.link.systems import system_of
from kernelyard.tasks.link.toolchain import zig, zig_folder
from support import c_callers, conventions, cross, handmade
from support.macho import FLAT_LOOKUP, Image
from support.macos import Mac
from support.stable_abi import STABLE_ABI
from support.tools import output

pytestmark = pytest.mark.slow

CPU_TYPES = {"x86_64": 0x01000007, "aarch64": 0x0100000C}
PAGE_BYTES = {"x86_64": 4096, "aarch64": 16384}
LIBSYSTEM = "/usr/lib/libSystem.B.dylib"
DYNAMIC_LIBRARY, TWO_LEVEL_NAMES, EXECUTABLE_STACK, PLATFORM_MACOS = 6, 0x80, 0x20000, 1
WRITE, EXECUTE = 2, 4


@pytest.fixture(scope="module", params=CPU_TYPES)
def mac(request, tmp_path_factory):
    return Mac(request.param, tmp_path_factory.mktemp("mac"))


@pytest.fixture(scope="module")
def out(mac, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    write_package(folder, handmade.package("hand", mac.TARGET))
    return c_callers.write_libraries(folder, mac.TARGET)


@pytest.fixture(scope="module")
def images(out):
    """An extension module, the probe if there is one, and C libraries."""
    found = {path.name: Image(path) for path in (*out.rglob("*.so"), *out.rglob("*.dylib"))}
    assert {Path(name).suffix for name in found} == {".so", ".dylib"}
    return found


def test_the_headers(mac, images):
    architecture = mac.TARGET.architecture
    (tag,) = system_of(mac.TARGET).platforms
    major, minor = map(int, tag.split("_")[1:3])
    for image in images.values():
        assert (image.header.cputype, image.header.filetype) == (CPU_TYPES[architecture], DYNAMIC_LIBRARY)
        assert image.header.flags & (TWO_LEVEL_NAMES | EXECUTABLE_STACK) == TWO_LEVEL_NAMES
        version = image.command("LC_BUILD_VERSION")
        assert (version.platform, version.minos) == (PLATFORM_MACOS, major << 16 | minor << 8)
        assert image.libraries == [LIBSYSTEM]
        assert "LC_RPATH" not in image.commands and any(image.command("LC_UUID").uuid)

        end = 0
        for segment in image.segments:
            assert segment.vmaddr >= end and segment.filesize <= segment.vmsize
            assert segment.vmaddr % PAGE_BYTES[architecture] == segment.fileoff % PAGE_BYTES[architecture] == 0
            assert segment.initprot & (WRITE | EXECUTE) != WRITE | EXECUTE
            end = segment.vmaddr + segment.vmsize
        last = image.segments[-1]
        assert (last.segname.rstrip(b"\0"), last.fileoff + last.filesize) == (b"__LINKEDIT", len(image.data))


def test_the_layout_suits_dyld_and_codesign(images):
    for image in images.values():
        # From macOS 27, dyld refuses a library whose tables are not aligned.
        symbols, info = image.command("LC_SYMTAB"), image.command("LC_DYLD_INFO_ONLY")
        tables = [getattr(info, f"{name}_off") for name in ("rebase", "bind", "lazy_bind", "export")]
        assert not any(offset % 8 for offset in (symbols.symoff, symbols.stroff, *tables))
        read_only = 0x10
        assert all(each.flags & read_only for each in image.segments if each.segname.startswith(b"__DATA_CONST"))
        # codesign and install_name_tool add load commands. Without room, codesign overwrites the first code.
        first = min(section.offset for section in image.sections if section.offset)
        assert first - image.header.sizeofcmds > 1024


def test_the_signature_has_the_hash_of_every_page(mac, images):
    """Apple's CPUs run no code without one. Intel's need none, but one that is there must be right."""
    for image in images.values():
        if mac.TARGET.architecture == "x86_64" and "LC_CODE_SIGNATURE" not in image.commands:
            continue
        directory, place = image.code_directory(), image.command("LC_CODE_SIGNATURE")
        flags, hashes, _, _, pages, limit, size, kind, _, page_bits = struct.unpack_from(">6I4B", directory, 12)
        ad_hoc, sha256 = 0x2, 2
        assert flags & ad_hoc and (kind, size) == (sha256, 32)
        assert (limit, place.dataoff + place.datasize) == (place.dataoff, len(image.data))
        signed, step = image.data[:limit], 1 << page_bits
        expected = b"".join(hashlib.sha256(signed[start : start + step]).digest() for start in range(0, limit, step))
        assert directory[hashes : hashes + pages * size] == expected
        # Since version 2.4 it also says where the code is.
        assert struct.unpack_from(">2Q", directory, 64) == (image.segments[0].fileoff, image.segments[0].filesize)


def system_symbols(architecture):
    """What libSystem and its parts define, by the stubs that zig carries. Apple lists Arm's as arm64e or arm64."""
    text = (zig_folder() / "lib/libc/darwin/libSystem.tbd").read_text()
    wanted = r"\bx86_64-macos" if architecture == "x86_64" else r"\barm64e?-macos"
    lists = re.findall(r"- targets: +\[([^]]*)\]\s+symbols: +\[([^]]*)\]", text)
    names = (re.findall(r"[\w$.]+", listed) for targets, listed in lists if re.search(wanted, targets))
    return {name.removeprefix("_") for listed in names for name in listed}


def test_every_import_is_the_systems_or_in_the_stable_abi(mac, images):
    system = system_symbols(mac.TARGET.architecture)
    assert "malloc" in system and "sincos" not in system
    for name, image in images.items():
        bindings = list(image.bindings())
        anywhere = {binding.name for binding in bindings if binding.library == FLAT_LOOKUP}
        assert anywhere <= STABLE_ABI and bool(anywhere) == name.endswith(".so")
        assert {binding.name for binding in bindings} - anywhere <= system
        # dyld would replace a weak definition with any other library's of that name.
        assert not list(image.bindings(["weak_bind"]))


def test_only_the_entry_points_are_exported(images):
    for name, image in images.items():
        # The linker adds these two to every library.
        exported = image.exports().keys() - {"_mh_dylib_header", "__dso_handle"}
        stem = name.partition(".")[0]
        if name.endswith(".so"):
            assert exported == {f"PyInit_{stem}"}
        else:
            assert exported and all(each.startswith(f"{stem.removeprefix('lib')}_") for each in exported)


def test_the_runtime(mac, tmp_path):
    cross.run_runtime_tests(mac, tmp_path)


def test_plain_functions_take_arguments_as_clang_passes_them(mac, tmp_path):
    conventions.check(mac, tmp_path)


_RUN_CALLER = """import ctypes, sys
from support.macho_loader import load
others = {f"@rpath/lib{name}.dylib": load(f"{sys.argv[1]}/lib{name}.dylib") for name in ("hand", "other")}
sys.exit(ctypes.CFUNCTYPE(ctypes.c_int)(load("caller.dylib", others)["main"])())
"""


@pytest.mark.parametrize("suffix", ["dylib", "a"])
def test_c_code_calls_two_libraries(mac, out, tmp_path, suffix):
    """The loader runs no programs, so the caller too is a library."""
    folder = out / "lib" / mac.TARGET.name
    caller = c_callers.compile_caller(out, mac.TARGET, tmp_path)
    options = ["-dynamic", "-target", system_of(mac.TARGET).abi, "-OReleaseFast", "-fno-compiler-rt", "-lc"]
    options += ["--cache-dir", "cache", "--global-cache-dir", "cache", "-femit-bin=caller.dylib"]
    zig(["build-lib", *options, caller, *(str(folder / f"lib{name}.{suffix}") for name in ("hand", "other"))], tmp_path)
    printed = output(*mac.python(), "-c", _RUN_CALLER, folder, cwd=tmp_path, env=mac.environment(), encoding="utf-8")
    assert printed == c_callers.MESSAGES


def test_compiled_kernels_agree_with_numpy_there(mac, tmp_path):
    # A child process would not be emulated.
    pool = [] if mac.emulated else ["tests/tasks/runtime/test_pool.py"]
    cross.run_semantic_tests(mac, tmp_path, 40 if mac.emulated else 20, emulated=mac.emulated, also=pool)

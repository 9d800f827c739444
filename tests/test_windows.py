"""Cross-build for Windows, check the files, and run them under wine."""

import os
import subprocess

import pefile
import pytest

from kernelyard.pipeline.package.outputs import write_package, write_wheels
from kernelyard.tasks.link import pe
from kernelyard.tasks.link.clang import compile_c
from kernelyard.tasks.link.toolchain import zig
from kernelyard.tasks.model.targets import host_target
from support import c_callers, conventions, cross, handmade, windows
from support.stable_abi import STABLE_ABI
from support.tools import REPOSITORY, output

pytestmark = pytest.mark.slow

AMD64, RANDOM_ADDRESSES, NO_EXECUTABLE_DATA = 0x8664, 0x60, 0x100


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    write_package(folder, handmade.package("hand", windows.TARGET))
    return c_callers.write_libraries(folder, windows.TARGET)


def test_the_files_need_only_windows_and_the_stable_abi(out):
    paths = [*out.rglob("*.pyd"), *out.rglob("*.dll")]
    assert len(paths) == 4
    for path in paths:
        image = pefile.PE(data=path.read_bytes())
        wanted = RANDOM_ADDRESSES | NO_EXECUTABLE_DATA
        assert image.FILE_HEADER.Machine == AMD64 and image.OPTIONAL_HEADER.DllCharacteristics & wanted == wanted
        assert not any(section.IMAGE_SCN_MEM_WRITE and section.IMAGE_SCN_MEM_EXECUTE for section in image.sections)

        imports = {
            library.dll.decode().lower(): {symbol.name.decode() for symbol in library.imports}
            for library in image.DIRECTORY_ENTRY_IMPORT
        }
        python = imports.pop("python3.dll", set())
        assert python <= STABLE_ABI and bool(python) == (path.suffix == ".pyd")
        assert all(name == "kernel32.dll" or name.startswith("api-ms-win-") for name in imports)

        exported = [symbol.name.decode() for symbol in image.DIRECTORY_ENTRY_EXPORT.symbols]
        if python:
            assert exported == [f"PyInit_{path.stem}"]
        else:
            assert exported and all(name.startswith(f"{path.stem}_") for name in exported)


def test_the_runtime(tmp_path):
    cross.run_runtime_tests(windows, tmp_path)


def test_plain_functions_take_arguments_as_clang_passes_them(tmp_path):
    conventions.check(windows, tmp_path)


def test_pip_picks_the_wheel_for_windows_and_installs_it(tmp_path):
    write_wheels(tmp_path, handmade.package("hand", host_target(), windows.TARGET))
    site = tmp_path / "site packages é"
    options = ["--isolated", "--no-index", "--no-deps", "--no-compile", "--disable-pip-version-check"]
    options += ["--find-links", "dist", "--target", site.name]
    output(
        *windows.python(), "-m", "pip", "install", "--quiet", *options, "hand", cwd=tmp_path, env=windows.environment()
    )
    script = "import hand; print(hand.__target__, hand.root(6.25))"
    printed = output(*windows.python(), "-c", script, env=windows.environment(site))
    assert printed.split() == [windows.TARGET.name, "2.5"]


def test_a_package_for_linux_says_what_it_holds(tmp_path):
    write_package(tmp_path, handmade.package("hand", host_target()))
    command = [*windows.python(), "-c", "import hand"]
    done = subprocess.run(command, env=windows.environment(tmp_path), capture_output=True, text=True)
    assert f"ImportError: hand was built for {host_target().name}, which this machine (windows" in done.stderr


@pytest.mark.parametrize("library", ["{}.lib", "lib{}.a"], ids=["dll", "static"])
def test_a_program_calls_two_libraries(out, tmp_path, library):
    folder = out / "lib" / windows.TARGET.name
    files = pe.stub_libraries(windows.TARGET)
    del files["python3.lib"]
    files["start.o"] = compile_c("start_on_windows.c", REPOSITORY / "tests/support", windows.TARGET)
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    inputs = [c_callers.compile_caller(out, windows.TARGET, tmp_path), *files]
    inputs += [os.path.relpath(folder / library.format(name), tmp_path) for name in ("hand", "other")]
    zig(
        ["lld-link", "-lldmingw", "-nodefaultlib", "-entry:start", "-subsystem:console", "-out:caller.exe", *inputs],
        tmp_path,
    )
    # Nothing of Python's is on this path.
    environment = windows.environment(WINEPATH=windows.path(folder))
    assert output(windows.wine(), tmp_path / "caller.exe", env=environment, encoding="utf-8") == c_callers.MESSAGES


def test_a_static_library_keeps_its_unwind_data_under_microsofts_rules(out, tmp_path):
    """Without -lldmingw, lld-link drops the sections for which Microsoft's linker would refuse the library."""
    stubs = pe.stub_libraries(windows.TARGET)
    for name, data in stubs.items():
        (tmp_path / name).write_bytes(data)
    library = os.path.relpath(out / "lib" / windows.TARGET.name / "libhand.a", tmp_path)

    def functions_with_unwind_data(*options):
        options += ("-dll", "-noentry", "-nodefaultlib", "-machine:x64", "-opt:noref", "-out:whole.dll")
        zig(["lld-link", *options, f"-wholearchive:{library}", *stubs], tmp_path)
        return len(pefile.PE(data=(tmp_path / "whole.dll").read_bytes()).DIRECTORY_ENTRY_EXCEPTION)

    assert functions_with_unwind_data() == functions_with_unwind_data("-lldmingw") > 100


def test_compiled_kernels_agree_with_numpy_there(tmp_path):
    cross.run_semantic_tests(windows, tmp_path, sample=8, also=["tests/tasks/runtime/test_pool.py"])

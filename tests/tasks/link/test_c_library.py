import io

import pytest
from elftools.elf.elffile import ELFFile

from kernelyard.pipeline.package.folders import ForeignFolderError
from kernelyard.tasks.link.c_functions import c_functions
from kernelyard.tasks.link.c_library import c_refusal, link_c_library
from kernelyard.tasks.link.clang import compile_c
from kernelyard.tasks.link.toolchain import LinkError
from kernelyard.tasks.model.targets import host_target
from support import foreign, handmade
from support.c_callers import CALLER, FIT, MESSAGES, write_libraries
from support.tools import output, tool

STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return write_libraries(tmp_path_factory.mktemp("c"), host_target())


@pytest.mark.linux("this C toolchain")
@pytest.mark.parametrize("linking", ["static", "shared"])
@pytest.mark.parametrize("compiler", [("gcc", "-xc", "-std=c99"), ("g++", "-xc++", "-std=c++11")], ids=["c", "c++"])
def test_a_program_calls_two_libraries(out, tmp_path, compiler, linking):
    folder = out / "lib" / host_target().name
    static = [folder / "libhand.a", folder / "libother.a", "-lm", "-lpthread"]
    libraries = static if linking == "static" else [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lhand", "-lother"]
    # The sanitizer makes a leak, or a result that was freed too soon, a failure.
    flags = [*compiler[1:], *STRICT, "-Wl,--fatal-warnings", "-fsanitize=leak", f"-I{out / 'include'}"]
    output(tool(compiler[0]), *flags, CALLER, "-xnone", *libraries, "-o", tmp_path / "caller")
    assert output(tmp_path / "caller", encoding="utf-8") == MESSAGES


@pytest.mark.linux("this C toolchain")
def test_the_libraries_define_only_their_own_names_and_need_no_python(out):
    folder = out / "lib" / host_target().name
    for listing in (["-g", folder / "libhand.a"], ["-D", folder / "libhand.so"]):
        rows = [line.split()[-2:] for line in output(tool("nm"), *listing).splitlines() if " " in line]
        assert ["T", "hand_release"] in rows
        assert all(name.startswith("hand_") if kind != "U" else "Py" not in name for kind, name in rows)


def test_a_rebuild_gives_the_same_bytes(out, tmp_path):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    assert contents(write_libraries(tmp_path, host_target())) == contents(out) != {}


def test_a_header_of_the_users_own_is_not_replaced(out, tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "hand.h").write_text("int mine;")
    with pytest.raises(ForeignFolderError):
        write_libraries(tmp_path, host_target())
    assert (tmp_path / "include" / "hand.h").read_text() == "int mine;"
    write_libraries(out, host_target())


@pytest.mark.linux("this C toolchain")
def test_the_other_architecture_links_too(tmp_path):
    write_libraries(tmp_path, foreign.TARGET)
    program = compile_c(CALLER.name, CALLER.parent, foreign.TARGET, tmp_path / "include")
    library = (tmp_path / "lib" / foreign.TARGET.name / "libhand.so").read_bytes()
    assert ELFFile(io.BytesIO(library))["e_machine"] == ELFFile(io.BytesIO(program))["e_machine"]


def test_what_c_cannot_have_is_refused_by_name():
    reasons = {k.name: c_refusal(k.codes[0].interface) for k in handmade.KERNELS if k not in FIT}
    assert reasons.keys() == {"routine", "collect"}
    assert "NumPy's own `matmul`, `sort`" in reasons["routine"]
    assert "`list[(int, float64[::1])]`" in reasons["collect"]
    with pytest.raises(LinkError, match="`collect` cannot be in a C library"):
        link_c_library("hand", handmade.exports(host_target()), host_target())


@pytest.mark.parametrize(
    ("library", "kernel", "expected"),
    [
        ("static", "cast", "static_cast_kernel"),
        ("int8", "t", "int8_t_kernel"),
        ("posix", "memalign", "posix_memalign_kernel"),
        ("INT", "MAX", "INT_MAX_kernel"),
        ("lib", "release", "lib_release_kernel"),
        ("ky", "fail", "libky_fail"),
        ("mylib._kernels", "int", "mylib__kernels_int"),
    ],
)
def test_names_avoid_those_of_c(library, kernel, expected):
    (function,), _ = c_functions(library, [handmade.choice(f"{kernel}()", "()")])
    assert function.name == expected


def test_signatures_are_told_apart_by_what_differs():
    def names(*signatures):
        return [function.name for function in c_functions("a", [handmade.choice("f(x, y, z)", *signatures)])[0]]

    assert names("(int, f4[:], f4[:])", "(int, f8[:], f8[:])") == ["a_f_float32", "a_f_float64"]
    assert names("(int, f8[:], int)", "(int, f8[:, ::1], int)") == ["a_f_float64_1a", "a_f_float64_2c"]


def test_two_kernels_of_one_c_name_are_refused():
    kernels = [handmade.choice("fast_f()", "()"), handmade.choice("f()", "()", group="fast", primary=False)]
    with pytest.raises(LinkError, match="would both be `a_fast_f`"):
        c_functions("a", kernels)

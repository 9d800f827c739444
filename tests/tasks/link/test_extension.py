import io
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from elftools.elf.elffile import ELFFile

from kernelyard.tasks.link import glibc, toolchain
from kernelyard.tasks.link.assembler import assemble
from kernelyard.tasks.link.extension import link
from kernelyard.tasks.link.toolchain import LinkError
from kernelyard.tasks.model.targets import TARGETS, host_target
from support import foreign, handmade, loading

REAL = """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 fabs fdim
floor fma fmax fmin fmod frexp hypot ldexp lgamma llrint log log10 log1p log2 logb lrint modf nearbyint nextafter pow
remainder rint round roundeven scalbn sin sincos sinh sqrt tan tanh tgamma trunc"""
COMPLEX = "cabs cacos cacosh carg casin casinh catan catanh ccos ccosh cexp clog cpow csin csinh csqrt ctan ctanh"


def referring_to(names, target):
    table = "".join(f".quad {name}\n" for name in names)
    code = assemble(f'.section .data.rel.ro,"aw"\n.globl entry\n.hidden entry\nentry:\n{table}', target)
    return [handmade.kernel("f()", replace(handmade.code("entry", "()", "None"), object=code))]


@pytest.mark.parametrize("target", [host_target(), foreign.TARGET], ids=lambda target: target.name)
def test_every_symbol_is_pythons_or_bound_to_an_old_glibc(target):
    names = [name + suffix for name in f"{REAL} {COMPLEX}".split() for suffix in ("", "f")]
    names += ["memcpy", "memmove", "memset", "bcmp", "__divti3", "__muloti4", "__powisf2", "__floattidf"]
    extension = link(referring_to(names, target), target)
    elf = ELFFile(io.BytesIO(extension.binary))
    libraries = elf.get_section_by_name(".gnu.version_r").iter_versions()
    needs = {library.name: [version.name for version in versions] for library, versions in libraries}
    assert {tag.needed for tag in elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")} == set(needs)
    assert {"libc.so.6", "libm.so.6"} <= set(needs)
    for version in (version for versions in needs.values() for version in versions):
        assert tuple(map(int, version.removeprefix("GLIBC_").split("."))) <= (2, 17)

    versions = elf.get_section_by_name(".gnu.version").iter_symbols()
    symbols = list(zip(elf.get_section_by_name(".dynsym").iter_symbols(), versions, strict=True))[1:]
    defined = [symbol.name for symbol, _ in symbols if symbol["st_shndx"] != "SHN_UNDEF"]
    assert defined == [f"PyInit_{extension.module}"]
    assert all(symbol.name.startswith(("Py", "_Py")) for symbol, version in symbols if isinstance(version["ndx"], str))
    (stack,) = elf.iter_segments("PT_GNU_STACK")
    assert not stack["p_flags"] & 1


def test_an_undefined_symbol_fails_the_link():
    with pytest.raises(LinkError, match="defines fminmag, no_such_function"):
        link(referring_to(["no_such_function", "fminmag", "sin"], host_target()), host_target())


def test_the_order_of_the_exports_does_not_matter():
    assert link(handmade.exports(host_target())[::-1], host_target()) == handmade.extension(host_target())


def test_thousands_of_objects(tmp_path):
    template = assemble(".text\n.globl entry0000\n.hidden entry0000\n.set entry0000, .\nret", host_target())
    exports = []
    for number in range(2000):
        symbol = f"entry{number:04}"
        code = replace(handmade.code(symbol, "()", "None"), object=template.replace(b"entry0000", symbol.encode()))
        exports.append(handmade.kernel(f"f{number}()", code, doc=symbol))
    module = loading.load([*exports, *handmade.exports(host_target())], tmp_path)
    assert [getattr(module, f"f{number}").__doc__ for number in (0, 77, 1999)] == [
        "entry0000",
        "entry0077",
        "entry1999",
    ]
    assert module.root(4) == 2


def test_a_damaged_or_unwritable_cache_costs_only_time(tmp_path, monkeypatch):
    def fetch(value):
        monkeypatch.setattr(toolchain, "_remembered", {})
        return toolchain.cached(["key"], lambda: value)

    monkeypatch.setenv("KERNELYARD_CACHE", str(tmp_path))
    assert (fetch(b"first"), fetch(b"second")) == (b"first", b"first")
    (entry,) = (tmp_path / "runtime").iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert (fetch(b"third"), fetch(b"fourth")) == (b"third", b"third")
    monkeypatch.setenv("KERNELYARD_CACHE", str(entry))
    assert fetch(b"fifth") == b"fifth"


@pytest.mark.linux("glibc")
def test_the_stub_libraries_are_made_again_when_their_recipe_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELYARD_CACHE", str(tmp_path))
    monkeypatch.setattr(toolchain, "_remembered", {})
    for recipe in (b"old", b"new"):
        monkeypatch.setattr(glibc, "source_digest", lambda folder, recipe=recipe: recipe.hex())
        monkeypatch.setattr(glibc, "_stub_library", lambda *_, recipe=recipe: recipe)
        assert set(glibc.stub_libraries(host_target()).values()) == {recipe}


@pytest.mark.slow
def test_builds_that_race_to_fill_a_cache_agree_and_hold_no_path(tmp_path):
    script = (
        "import sys; from support import handmade; from kernelyard.tasks.model.targets import TARGETS; "
        "sys.stdout.buffer.write(handmade.extension(TARGETS['x86-64-v3']).binary)"
    )
    variables = {"KERNELYARD_CACHE": str(tmp_path), "TMPDIR": str(tmp_path), "CPATH": str(tmp_path), "PATH": ""}
    (tmp_path / "string.h").write_text("#error the environment leaked in")
    options = {"env": os.environ | variables, "cwd": foreign.REPOSITORY / "tests", "stdout": subprocess.PIPE}
    builds = [subprocess.Popen([sys.executable, "-c", script], **options) for _ in range(3)]
    (binary,) = {build.communicate()[0] for build in builds}
    assert binary == handmade.extension(TARGETS["x86-64-v3"]).binary
    assert not any(os.fsencode(path) in binary for path in (tmp_path, foreign.REPOSITORY, sys.prefix))

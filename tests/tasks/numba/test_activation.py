"""When a pack is used, and what happens when it cannot be."""

import os
import platform
import shutil
import subprocess
import sys
import zipfile
from functools import partial

import pytest

from kernelyard.tasks.model.targets import host_platform
from kernelyard.tasks.numba.shipped.activation import PackedTarget, Unsuitable, _choose, versions
from kernelyard.tasks.numba.shipped.entry_table import Entry, EntryTable
from support.packs import BASELINE, small

packed = partial(PackedTarget, system=sys.platform)
CALL = "import demo, library; print(library.eager(1), demo.__target__)"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return small(tmp_path_factory.mktemp("small"), version="2.0").built(wheel=True)


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_it_works_from_any_read_only_path_and_writes_nothing(project, tmp_path):
    home = shutil.copytree(project.out / "demo", tmp_path / "a b é" / "demo")
    for path in snapshot(home):
        path.chmod(0o555)
    before = snapshot(home)
    code = """
import sys
sys.modules["kernelyard"] = None
import demo
assert "numba" not in sys.modules
sys.dont_write_bytecode = False
import library
print(library.caller(2), sum(library.caller.stats.cache_hits.values()), library.callee.signatures, demo.__target__)
"""
    shutil.copy(project.folder / "library.py", tmp_path)
    environment = {"PYTHONPATH": f"{home.parent}:{tmp_path}"}
    output = subprocess.check_output([sys.executable, "-W", "error", "-c", code], env=environment, text=True)
    assert output == f"106 1 [] {BASELINE}\n"
    assert snapshot(home) == before


@pytest.mark.linux("manylinux tags")
def test_its_wheel_switches_it_on_and_loads_nothing_before_the_library(project, tmp_path):
    (wheel,) = (project.out / "dist").iterdir()
    assert wheel.name == f"demo-2.0-py3-none-manylinux_2_17_{platform.machine()}.whl"
    zipfile.ZipFile(wheel).extractall(tmp_path)
    code = f"""
import site, sys
before = set(sys.modules)
site.addsitedir({str(tmp_path)!r})
print(sorted(name for name in set(sys.modules) - before if not name.startswith("encodings")))
import library
print(library.caller(2), [sum(f.stats.cache_hits.values()) for f in (library.eager, library.caller)])
print(type(library.__loader__).__name__, type(sys.modules["numba"].__spec__.loader).__name__)
"""
    lines = subprocess.check_output([sys.executable, "-B", "-c", code], cwd=project.folder, text=True).splitlines()
    assert lines == ["['_demo_switch']", "106 [1, 1]", "SourceFileLoader SourceFileLoader"]


def test_its_wheel_requires_what_it_was_built_with(project):
    (wheel,) = (project.out / "dist").iterdir()
    metadata = zipfile.ZipFile(wheel).read("demo-2.0.dist-info/METADATA").decode().splitlines()
    numba, llvmlite, numpy = (versions()[tool] for tool in ("Numba", "llvmlite", "NumPy"))
    assert [line.removeprefix("Requires-Dist: ") for line in metadata if line.startswith("Requires-Dist")] == [
        f"numba=={numba}",
        f"llvmlite=={llvmlite}",
        f"numpy=={numpy}.*",
    ]


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


def pretend(tool):
    def edit(pack):
        text = (pack / "__init__.py").read_text()
        (pack / "__init__.py").write_text(text.replace(f"'{tool}': '{versions()[tool]}'", f"'{tool}': '0.1'"))

    return edit


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda pack: flip_a_bit(pack / f"{BASELINE}.pack"), "is damaged (its checksum is wrong)"),
        (pretend("Numba"), f'Numba 0.1, and this is {versions()["Numba"]}; run `pip install "numba==0.1" "llvmlite=='),
        pytest.param(pretend("Python"), "built with Python 0.1", marks=pytest.mark.slow),
        pytest.param(pretend("NumPy"), "built with NumPy 0.1", marks=pytest.mark.slow),
        pytest.param(lambda pack: (pack / f"{BASELINE}.pack").unlink(), "is damaged", marks=pytest.mark.slow),
        pytest.param(lambda pack: os.truncate(pack / "serving.py", 90), "is damaged", marks=pytest.mark.slow),
        pytest.param(lambda pack: (pack / "import_hook.py").unlink(), "is damaged", marks=pytest.mark.slow),
    ],
)
def test_an_unusable_pack_gives_one_warning_and_leaves_it_to_the_jit(project, tmp_path, spoil, reason):
    spoilt = project.copy_to(tmp_path / "spoilt")
    spoil(spoilt.out / "demo")
    use = spoilt.use(CALL)
    assert (use.lines, use.compiled) == (["2 None"], ["library.eager"])
    (warning,) = use.warnings
    assert warning.startswith("the pack demo is not used") and reason in warning


@pytest.mark.slow
def test_a_cpu_that_lacks_a_feature_gets_the_jit(project, tmp_path):
    spoilt = project.copy_to(tmp_path / "spoilt")
    spoilt.edit("build/kernels/demo/__init__.py", "'', False,", "'feature-of-the-future', False,")
    use = spoilt.use(CALL)
    assert (use.lines, use.compiled) == (["2 None"], ["library.eager"])
    assert ["this CPU runs none of its targets" in warning for warning in use.warnings] == [True]


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["KERNELYARD_NO_PACKS", "NUMBA_DISABLE_JIT"])
def test_it_can_be_switched_off_quietly(project, variable):
    use = project.use(CALL, **{variable: "1"})
    assert (use.lines, use.warnings) == (["2 None"], [])


@pytest.mark.slow
def test_other_libraries_and_other_signatures_keep_numbas_cache(tmp_path):
    project = small(tmp_path)
    project.edit("library.py", "@njit\ndef apart", "@njit(cache=True)\ndef apart")
    project.write("mine.py", "import library, numba\nf = numba.njit(cache=True)(lambda x: library.caller(x) + 1)")
    code = "import library, mine; print(mine.f(2), library.apart(1), library.apart(1.5))"
    assert project.built().use(code)[:2] == (["107 -1 -1.5"], ["mine.<lambda>", "library.apart"])
    assert project.use(code)[:2] == (["107 -1 -1.5"], [])
    assert project.use(code, pack="").lines == ["107 -1 -1.5"]


@pytest.mark.slow
def test_two_packs_work_together(project, tmp_path):
    other = small(tmp_path, name="second", modules=["twin"], workloads=["twin_work.py"])
    other.write("twin.py", "import numba\nf = numba.vectorize(['int64(int64)'])(lambda x: x * 11)")
    other.write("twin_work.py", "import twin")
    shutil.copytree(project.out / "demo", other.built().out / "demo")
    use = other.use("import second, library, twin; print(library.caller(2), twin.f(2))")
    assert (use.lines, use.linked) == (["106 22"], [])


class TestChoice:
    TARGETS = (
        packed("low", host_platform().architecture, "low", ""),
        packed("middle", host_platform().architecture, "middle", "avx"),
        packed("high", host_platform().architecture, "high", "avx wide"),
        packed("exact", host_platform().architecture, "exact", "avx rare", supplement=True),
    )

    @pytest.fixture
    def choose(self, monkeypatch):
        def choose(features, targets=self.TARGETS, asked="", **settings):
            monkeypatch.setattr("llvmlite.binding.get_host_cpu_features", lambda: dict.fromkeys(features.split(), True))
            monkeypatch.setenv("KERNELYARD_TARGET", asked)
            for name, value in ({"ENABLE_AVX": 1, "CPU_NAME": None, "CPU_FEATURES": None} | settings).items():
                monkeypatch.setattr(f"numba.config.{name}", value)
            return " ".join(target.name for target in _choose(targets))

        return choose

    def test_the_best_that_runs(self, choose):
        chosen = [choose(features) for features in ("", "wide", "avx", "avx wide", "avx rare")]
        assert chosen == ["low", "low", "middle", "high", "middle exact"]

    def test_the_users_wishes(self, choose):
        assert choose("avx wide", asked="Middle") == "middle"
        baseline = packed("x86-64", host_platform().architecture, "x86-64", "")
        assert choose("avx", (baseline, self.TARGETS[1]), asked="AMD64") == "x86-64"
        assert choose("avx wide", ENABLE_AVX=0) == "low"
        assert choose("avx wide", CPU_FEATURES="+avx,-wide") == "middle"
        assert choose("avx wide rare", CPU_NAME="generic") == "low"

    def test_none_suits(self, choose):
        with pytest.raises(Unsuitable, match="runs none"):
            choose("", self.TARGETS[1:])
        with pytest.raises(Unsuitable, match="runs none"):
            choose("avx", [packed("far", "riscv64", "generic", "")])
        with pytest.raises(Unsuitable, match=r"another system than \w+ \(abroad\)"):
            choose("avx", [packed("abroad", host_platform().architecture, "generic", "", system="sunos5")])
        with pytest.raises(Unsuitable, match="KERNELYARD_TARGET is high"):
            choose("avx", asked="high")
        with pytest.raises(Unsuitable, match="NUMBA_CPU_NAME is znver1"):
            choose("avx", CPU_NAME="znver1")


def test_an_entry_table_notices_any_damage_and_another_targets_file():
    entry = Entry("key", "library.f", "slot", b"machine\ncode", b"facts")
    data = EntryTable([entry]).encode("low")
    assert EntryTable.decode(data, "low").entries == {"key": entry}
    with pytest.raises(ValueError, match="holds code for low"):
        EntryTable.decode(data, "high")
    for position in range(len(data)):
        for damaged in (data[:position], data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]):
            with pytest.raises(ValueError, match="checksum"):
                EntryTable.decode(damaged, "low")

import pytest
from llvmlite.binding import get_host_cpu_features

from kernelyard.tasks.model.targets import (
    TARGETS,
    TargetError,
    fallbacks,
    find_target,
    host_platform,
    host_target,
    runs_here,
)

SPELLINGS = {
    "x86-64": ["x86_64", "AMD64", "x86-64-v1", "linux-x86_64", "x86_64-unknown-linux-gnu", "linux-64"],
    "x86-64-v3": ["x86_64-v3", "X86-64-V3", "x86_64_v3", " amd64v3 "],
    "aarch64": ["arm64", "AArch64", "aarch64-linux-gnu", "manylinux2014_aarch64", "manylinux_2_17_aarch64"],
    "windows-x86-64": ["win_amd64", "win-64", "win32-x64", "Windows", "x86_64-pc-windows-msvc", "x86_64-w64-mingw32"],
    "windows-x86-64-v3": ["windows_x86_64_v3", "win-amd64-v3", "x86_64-v3-windows"],
    "macos-x86-64": ["osx-64", "darwin-amd64", "macosx_10_13_x86_64", "x86_64-apple-darwin", "macOS-x86-64-v1"],
    "macos-arm64": ["osx-arm64", "darwin-arm64", "macosx_11_0_arm64", "aarch64-apple-darwin23.1", "macos-aarch64"],
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_other_spellings(name):
    assert {find_target(spelling) for spelling in (name, *SPELLINGS[name])} == {TARGETS[name]}


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("arch64", "did you mean `aarch64`"),
        ("riscv", "the targets are x86-64, "),
        ("macos", "use macos-arm64, macos-x86-64 or both"),
        ("macosx_11_0_universal2", "is for both kinds of Mac"),
        ("win_arm64", "is for Windows on Arm"),
        ("win32", "is for 32-bit Windows"),
        ("x86_64-linux-musl", "is for Linux with musl"),
    ],
)
def test_what_is_not_there_is_refused_by_name(spelling, message):
    with pytest.raises(TargetError, match=message):
        find_target(spelling)


def test_the_host_is_the_best_target_whose_features_llvm_finds():
    features = get_host_cpu_features()
    family = [target for target in TARGETS.values() if target.platform == host_platform()]
    runnable = [t for t in family if all(features[name] for lower in fallbacks(t) for name in lower.needs)]
    assert find_target("HOST") == host_target() == runnable[-1]
    assert list(filter(runs_here, TARGETS.values())) == runnable


def test_fallbacks_stay_within_a_platform():
    assert [target.name for target in fallbacks(TARGETS["x86-64-v2"])] == ["x86-64-v2", "x86-64"]
    assert [target.name for target in fallbacks(TARGETS["macos-x86-64-v2"])] == ["macos-x86-64-v2", "macos-x86-64"]
    assert fallbacks(TARGETS["macos-arm64"]) == (TARGETS["macos-arm64"],)


def test_a_triple_names_the_lowest_target_of_its_platform():
    for target in TARGETS.values():
        assert find_target(target.triple) == fallbacks(target)[-1]

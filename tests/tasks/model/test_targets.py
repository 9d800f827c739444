import platform

import pytest
from llvmlite.binding import get_host_cpu_features

from kernelyard.tasks.model.targets import TARGETS, TargetError, fallbacks, find_target, host_target, runs_here

SPELLINGS = {
    "x86-64": ["x86_64", "AMD64", "x86-64-v1", "linux-x86_64", "x86_64-unknown-linux-gnu"],
    "x86-64-v3": ["x86_64-v3", "X86-64-V3", "x86_64_v3", " amd64v3 "],
    "aarch64": ["arm64", "AArch64", "aarch64-linux-gnu"],
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_other_spellings(name):
    assert {find_target(spelling) for spelling in (name, *SPELLINGS[name])} == {TARGETS[name]}


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("arch64", "did you mean `aarch64`"),
        ("riscv", "the targets are x86-64, "),
        ("arm64-apple-darwin", "is for macOS"),
        ("win_amd64", "is for Windows"),
        ("x86_64-linux-musl", "is for Linux with musl"),
    ],
)
def test_what_is_not_there_is_refused_by_name(spelling, message):
    with pytest.raises(TargetError, match=message):
        find_target(spelling)


def test_the_host_is_the_best_target_whose_features_llvm_finds():
    features = get_host_cpu_features()
    family = [target for target in TARGETS.values() if target.architecture == platform.machine()]
    runnable = [t for t in family if all(features[name] for lower in fallbacks(t) for name in lower.needs)]
    assert find_target("HOST") == host_target() == runnable[-1]
    assert list(filter(runs_here, TARGETS.values())) == runnable


def test_fallbacks_stay_within_an_architecture():
    assert [target.name for target in fallbacks(TARGETS["x86-64-v2"])] == ["x86-64-v2", "x86-64"]
    assert fallbacks(TARGETS["aarch64"]) == (TARGETS["aarch64"],)

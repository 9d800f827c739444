from importlib import metadata

from kernelyard.tasks import toolchain


def test_versions_are_those_that_pip_reports():
    for name in ("numpy", "llvmlite", "pytest", "pytest-xdist", "kernelyard"):
        assert toolchain.version(name) == metadata.version(name)
    assert toolchain.version("no-such-package") == "not installed"

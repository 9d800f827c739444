from importlib import metadata

import pytest

from kernelyard.tasks.model import fingerprints


def test_versions_are_those_that_pip_reports():
    for name in ("numpy", "llvmlite", "pytest", "pytest-xdist", "kernelyard"):
        assert fingerprints.version(name) == metadata.version(name)
    assert fingerprints.version("no-such-package") == "not installed"


def test_a_missing_source_folder_is_an_error():
    assert fingerprints.source_digest("link") != fingerprints.source_digest("numba")
    with pytest.raises(FileNotFoundError, match=r"there is no source in .*moved_away"):
        fingerprints.source_digest("link", "moved_away")

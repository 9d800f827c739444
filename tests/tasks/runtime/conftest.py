"""The package of handmade kernels. Tests that need only it and NumPy also run against an installed wheel."""

import gc
import importlib
import os

import pytest


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    if installed := os.environ.get("HANDMADE_PACKAGE"):
        return importlib.import_module(installed)
    from kernelyard.tasks.model.targets import host_target
    from support import handmade, loading

    return loading.load(handmade.exports(host_target()), tmp_path_factory.mktemp("handmade"))


@pytest.fixture
def k(package):
    """The package, in a test that must leave none of its memory allocated."""
    live_blocks = package._kernelyard_library.native.live_blocks
    before = live_blocks()
    yield package
    if live_blocks() != before:
        gc.collect()
    assert live_blocks() <= before

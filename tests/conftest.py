import signal
import sys
import tempfile
import zlib

import pytest


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, default=1, metavar="N", help="run one in N of each file's tests")
    parser.addoption("--whole", action="append", default=[], metavar="PATH", help="run all of these despite --sample")
    parser.addoption("--system", default=sys.platform, help="what the kernels are built for, if not this system")


def pytest_configure():
    # A shell starts a background job with SIGINT ignored. The processes that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if (marker := item.get_closest_marker("linux")) and item.config.getoption("--system") != "linux":
        pytest.skip(f"only Linux has {marker.args[0]}")


@pytest.fixture
def every_legal_loop(monkeypatch):
    """Nests run in blocks wherever that is sound, whether or not they gain."""
    monkeypatch.setattr("kernelyard.tasks.codegen.nests.MIN_GAIN", 0)
    monkeypatch.setattr("kernelyard.tasks.codegen.nests._MIN_GAIN_IF_SERIAL", 0)


@pytest.fixture
def own_libraries(monkeypatch):
    """What the test builds is deleted when it ends. A fuzz run would otherwise keep tens of gigabytes."""
    with (folder := tempfile.TemporaryDirectory(prefix="kernelyard-tests-", ignore_cleanup_errors=True)):
        monkeypatch.setattr("support.compare._folder", folder)
        yield


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """The sample is the same on every run, has a test of every file, and hardly changes when tests are added."""
    by_file = {}
    for item in items:
        by_file.setdefault(item.nodeid.partition("::")[0], []).append(item)
    dropped = set()
    for file, tests in by_file.items():
        if not file.startswith(tuple(config.getoption("--whole"))):
            tests.sort(key=lambda item: zlib.crc32(item.nodeid.encode()))
            dropped.update(tests[-(-len(tests) // config.getoption("--sample")) :])
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]

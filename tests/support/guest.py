"""A pytest plugin (`-p support.guest`) that has `support.cross`, in another process, build the tests' kernels."""

import functools
import os
import sys
from multiprocessing.connection import Client
from pathlib import Path
from unittest import mock


def _compile_many(builder, jobs, group="numpy"):
    from kernelyard.tasks.model.groups import GROUPS
    from support import compare, loading

    kernels = []
    for function, given in jobs:
        describer = compare.describer_for(group)
        key = describer.describe(function).key
        signatures = [compare.signature_of(each, function, describer) for each in compare.signatures_in(given)]
        kernels.append((key, dict(describer.functions), signatures))
    builder.send((kernels, GROUPS.get(group, group), compare.host_target().vector_bits))
    answer = builder.recv()
    if isinstance(answer, Exception):
        raise answer
    module = loading.import_package(Path(answer), Path(answer).name)
    return [getattr(module, f"kernel{number}") for number in range(len(kernels))]


def pytest_addoption(parser):
    parser.addoption("--without-llvm", action="store_true", help="the installed LLVM is for another architecture")


def pytest_configure(config):
    if config.getoption("--without-llvm"):
        sys.modules["llvmlite"] = sys.modules["llvmlite.binding"] = mock.MagicMock()
    from support import compare

    port, key = os.environ["CROSS_BUILDER"].split()
    builder = Client(("127.0.0.1", int(port)), authkey=key.encode())
    config.add_cleanup(builder.close)
    target = builder.recv()
    config.option.system = target.system
    compare.host_target = lambda: target
    compare.compile_many = functools.partial(_compile_many, builder)


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not item.get_closest_marker("own_llvm")]

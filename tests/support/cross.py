"""Let tests that run under emulation have their kernels cross-built by a native process.

As a pytest plugin (`-p support.cross`), it replaces `support.compare.compile_many`. As a program, it is that process.
"""

import functools
import os
import pickle
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.targets import find_target


def build(jobs, group, target):
    from kernelyard.tasks.analyze import analyze
    from kernelyard.tasks.codegen import codegen
    from kernelyard.tasks.link.extension import link
    from kernelyard.tasks.optimize import optimize
    from kernelyard.tasks.parse import parse
    from kernelyard.tasks.rewrite import rewrite
    from support.loading import export

    exports = []
    for number, (key, functions, signature) in enumerate(jobs):
        units = {each.key: rewrite(parse(each), group) for each in functions.values()}
        code = codegen(optimize(analyze(units, key, signature, group), group), target, f"ky_job{number}")
        exports.append(export(functions[key], [code], name=f"kernel{number}"))
    return link(exports, target)


def serve():
    while sys.stdin.buffer.peek(1):
        try:
            answer = build(*pickle.load(sys.stdin.buffer))
        except CompileError as error:
            answer = error
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()


@functools.cache
def _builder():
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPATH")}
    command = [os.environ["NATIVE_PYTHON"], "-m", __name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, cwd=Path(__file__).parents[1], env=environment, **pipes)


def compile_many(folder, jobs, group="numpy"):
    from kernelyard.pipeline.package.contents import Package
    from kernelyard.pipeline.package.outputs import write_package
    from kernelyard.tasks.model.groups import GROUPS
    from kernelyard.tasks.resolve.describe import Describer
    from support.compare import signature_of
    from support.loading import import_package

    described = []
    for function, signature in jobs:
        describer = Describer()
        types = signature_of(signature, function, describer)
        described.append((describer.describe(function).key, dict(describer.functions), types))
    pickle.dump((described, GROUPS.get(group, group), find_target(platform.machine())), _builder().stdin)
    _builder().stdin.flush()
    answer = pickle.load(_builder().stdout)
    if isinstance(answer, CompileError):
        raise answer
    name = f"crossed_{len(os.listdir(folder))}"
    module = import_package(write_package(folder, Package(name, None, (answer,))), name)
    return [getattr(module, f"kernel{number}") for number in range(len(described))]


def pytest_configure(config):
    # The installed LLVM is for the native machine, and importing the compiler must not load it.
    sys.modules["llvmlite"] = sys.modules["llvmlite.binding"] = mock.MagicMock()
    from support import compare

    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    compare.compile_many = functools.partial(compile_many, Path(folder.name))


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not item.get_closest_marker("own_llvm")]


if __name__ == "__main__":
    serve()

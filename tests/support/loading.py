"""Link machine code into a package and import it, with no config, graph or store."""

import functools
import importlib.util
import itertools
import marshal
import os
import sys
from pathlib import Path

from kernelyard.pipeline.package.contents import Package
from kernelyard.pipeline.package.outputs import write_package
from kernelyard.tasks.link.extension import link
from kernelyard.tasks.link.parameters import parameters_of
from kernelyard.tasks.model.interface import Export
from kernelyard.tasks.model.targets import host_target

_numbers = itertools.count()


def export(function, codes, *, name=None, group="numpy", doc=None):
    """Offer a resolved function's machine code, one for each signature."""
    return Export(name or function.name, group, True, doc, parameters_of(function), tuple(codes))


def import_package(path, name):
    spec = importlib.util.spec_from_file_location(name, path / "__init__.py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load(exports, folder, target=None):
    """The package has a fresh name, so that it replaces no other in `sys.modules`."""
    name = f"loaded_{os.getpid()}_{next(_numbers)}"
    package = Package(name, None, (link(exports, target or host_target()),))
    path = write_package(folder, package)
    for source in path.glob("_kernelyard/*.py"):
        (cached := Path(importlib.util.cache_from_source(source))).parent.mkdir(parents=True, exist_ok=True)
        cached.write_bytes(_bytecode(source.read_bytes()))
    return import_package(path, name)


@functools.cache
def _bytecode(source):
    """A `.pyc` file that is checked by its source's hash (PEP 552). Every package has the same loader, and to compile
    that each time would take a sixth of a small test."""
    header = importlib.util.MAGIC_NUMBER + (0b11).to_bytes(4, "little") + importlib.util.source_hash(source)
    return header + marshal.dumps(compile(source, "<loader>", "exec", dont_inherit=True))


def live_blocks(module):
    """How many arrays and lists the package's runtime has allocated and not freed."""
    return module._kernelyard_library.native.live_blocks()

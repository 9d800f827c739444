"""The files of a pack, and of its wheel."""

from __future__ import annotations

import importlib.util
import marshal
import sys
from collections.abc import Mapping, Sequence
from importlib import resources

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.numba.targets import is_supplement, needs_of
from kernelyard.tasks.link.systems import system_of
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.numba.model import SWITCH_OFF, Refusal
from kernelyard.tasks.numba.shipped.activation import PackedTarget, label
from kernelyard.tasks.numba.shipped.entry_table import EntryTable

_SHIPPED = resources.files("kernelyard.tasks.numba.shipped")
#: The flags of a `.pyc` that Python checks against a hash of the source, and so accepts after any copy.
_CHECKED_HASH = (0b11).to_bytes(4, "little")
#: An unchanged pack must have the same bytes. Later versions of marshal's format record which strings are interned,
#: and before Python 3.13 that depends on what the process has run. From 3.14, code holds slices, which need version 5.
_MARSHAL_VERSION = 2 if sys.version_info < (3, 14) else marshal.version

_WHEEL_SWITCH = """

def _switch_on() -> None:
    try:
        __import__({name!r})
    except Exception as error:
        if isinstance(error, Warning) or sys.modules["os"].environ.get("KERNELYARD_PACKS") == "strict":
            raise
        import warnings

        message = f"the pack {name} is damaged, so Numba will compile: {{error!r}}; install the pack again"
        warnings.warn(message, RuntimeWarning, stacklevel=2)


if sys.modules["os"].environ.get({off!r}, "") in ("", "0"):
    watch({modules!r}, _switch_on)
"""


def pack_files(
    config: Config,
    built_with: Mapping[str, str],
    entry_tables: Mapping[Target, EntryTable],
    refusals: Sequence[Refusal] = (),
) -> dict[str, bytes]:
    files = {path.name: path.read_bytes() for path in _SHIPPED.iterdir() if path.name.endswith(".py")}
    targets = [tuple(_packed(target)) for target in entry_tables]
    ending = f"\n__version__ = {config.version!r}\n" if config.version else "\n"
    reasons = dict(sorted((one.kernel, one.reason) for one in refusals if not one.foreign))
    arguments = config.modules, dict(built_with), targets, reasons
    ending += "".join(["_start(\n", *(f"    {argument!r},\n" for argument in arguments), ")\n"])
    files["__init__.py"] = files.pop("pack_init.py") + ending.encode()
    for target, entry_table in entry_tables.items():
        files[f"{target.name}.pack"] = entry_table.encode(label(target.name, built_with))
    return dict(sorted(files.items()))


def with_bytecode(config: Config, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Add `.pyc` files, so that Python neither writes into the pack nor compiles a read-only one at each start."""
    compiled = {}
    for name, source in files.items():
        if name.endswith(".py"):
            code = compile(source, "/".join([*config.name.split("."), name]), "exec", dont_inherit=True, optimize=0)
            data = importlib.util.MAGIC_NUMBER + _CHECKED_HASH + importlib.util.source_hash(source)
            data += marshal.dumps(code, _MARSHAL_VERSION)
            compiled[f"__pycache__/{name[:-3]}.{sys.implementation.cache_tag}.pyc"] = data
    return {**files, **compiled}


def wheel_files(config: Config, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The pack, and a `.pth` file whose import hook activates it when the library is imported."""
    switch = f"_{config.name.replace('.', '_')}_switch"
    ending = _WHEEL_SWITCH.format(name=config.name, modules=config.modules, off=SWITCH_OFF)
    folder = config.name.replace(".", "/")
    return {
        **{f"{folder}/{name}": data for name, data in files.items()},
        f"{switch}.py": files["import_hook.py"] + ending.encode(),
        f"{switch}.pth": f"import {switch}\n".encode(),
    }


def wheel_tags(targets: Sequence[Target]) -> list[str]:
    """Any Python 3 may install it, and is told at run time if it is the wrong one. The code links to no library."""
    return [f"py3-none-{system_of(targets[0]).platforms[-1]}"]


def _packed(target: Target) -> PackedTarget:
    needs = " ".join(needs_of(target))
    system = {"windows": "win32", "macos": "darwin"}.get(target.system, target.system)
    return PackedTarget(target.name, target.architecture, target.cpu, needs, is_supplement(target), system)

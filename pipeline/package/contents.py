"""The files of a built package.

    __init__.py, __init__.pyi     each kernel from its first group
    <group>.py, <group>.pyi       each group's kernels
    _kernelyard/                  the runtime's Python half, the CPU probe, each function's
                                  lines, and an extension module per target
    _kernelyard/cuda/             PTX and cubins, if there are GPU targets

No file holds the package's name or place, so it can be moved, renamed and nested. An extension module's name ends with
a hash of its code, so that a running process can load a rebuilt package.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from kernelyard.pipeline.package.gpu_files import GpuExport, gpu_files
from kernelyard.pipeline.package.stubs import stub
from kernelyard.tasks.link.runtime import SOURCES, probe
from kernelyard.tasks.link.systems import system_of
from kernelyard.tasks.model.diagnostics import KEY_PREFIX
from kernelyard.tasks.model.interface import Extension
from kernelyard.tasks.model.targets import PLATFORMS, TARGETS
from kernelyard.tasks.resolve.results import SourceMap

_SUPPORT = "_kernelyard"

#: What the package's modules hold beside kernels and groups.
RESERVED_NAMES = frozenset({_SUPPORT, "_kernelyard_library"})

_INIT = '''"""Kernels compiled by kernelyard."""

from ._kernelyard.library import Library as _kernelyard_library

_kernelyard_library = _kernelyard_library(__name__, {modules}, {runtime!r}{on_gpus})
_kernelyard_library.expose(globals())
{version}{groups}'''

_GROUP = '''"""The kernels as compiled in group `{group}`."""

from . import _kernelyard_library

_kernelyard_library.expose_group(globals(), {modules}{on_gpus})
'''

_EXTENSION_IMPORTS = '''

def _never_called():
    """Tools that freeze an application, such as PyInstaller, bundle only the modules that they see imported."""
    from . import {modules}  # noqa: F401
'''


@dataclass(frozen=True)
class Package:
    name: str
    version: str | None
    extensions: tuple[Extension, ...]
    #: Where the functions were written, for tracebacks.
    sources: SourceMap = field(default_factory=dict)
    #: Identical functions share an entry in `sources`. By a kernel's name, the other copies that it reaches.
    copies: Mapping[str, SourceMap] = field(default_factory=dict)
    #: For the kernels of an adopted package, the text that fills in the tables of `shipped/adoption.py`.
    adoption: str = ""
    on_gpus: tuple[GpuExport, ...] = ()


def _table(sources: SourceMap) -> dict[str, object]:
    return {key[:KEY_PREFIX]: (origin.file, origin.lines) for key, origin in sources.items()}


def _lines(package: Package) -> str:
    """The tables are JSON. Python would compile a literal 20 times more slowly, while the first exception waits."""
    tables = _table(package.sources), {name: _table(copies) for name, copies in package.copies.items() if copies}
    text = json.dumps(tables, sort_keys=True, separators=(",", ":"))
    return f"\nimport json\n\nFUNCTIONS, COPIES = json.loads({text!r})\n"


def package_files(package: Package) -> dict[str, bytes]:
    """By path inside the package."""
    order = list(TARGETS)
    extensions = sorted(package.extensions, key=lambda extension: order.index(extension.target.name))
    shipped = sorted((SOURCES / "shipped").glob("*.py"), key=lambda path: path.name)
    # As text, because a checkout on Windows may have changed the line ends.
    files = {f"{_SUPPORT}/{path.name}": path.read_text(encoding="utf-8").encode() for path in shipped}
    runtime = hashlib.sha256(b"\0".join(files.values())).hexdigest()[:16]
    on_gpus = [each.export for each in package.on_gpus]
    on_cpus = [export for extension in extensions for export in extension.exports]
    if not any(export.has_objects for export in (*on_cpus, *on_gpus)):
        del files[f"{_SUPPORT}/objects.py"]
    listing, for_gpus = gpu_files(package.on_gpus)
    files |= {f"{_SUPPORT}/cuda/{name}": data for name, data in for_gpus.items()}
    if not listing:
        files = {name: data for name, data in files.items() if not name.startswith(f"{_SUPPORT}/cuda_")}
    listed = f", {listing!a}" if listing else ""
    files[f"{_SUPPORT}/lines.py"] += _lines(package).encode()
    files[f"{_SUPPORT}/adoption.py"] += package.adoption.encode()
    modules: dict[str, dict[str, str | None]] = {}
    binaries: list[str] = []
    for extension in extensions:
        target, parts = extension.target, [(extension.module, extension.binary)]
        if (platform := " ".join(target.platform)) not in modules:
            modules[platform] = dict.fromkeys(other.name for other in PLATFORMS[target.platform])
            parts[:0] = filter(None, [probe(target)])
        modules[platform][target.name] = extension.module
        for module, binary in parts:
            binaries.append(module)
            files[f"{_SUPPORT}/{module}{system_of(target).format.extension_suffix}"] = binary
    files[f"{_SUPPORT}/__init__.py"] += _EXTENSION_IMPORTS.format(modules=", ".join(["adoption", *binaries])).encode()
    if any(extension.needs_scipy for extension in extensions):
        files[f"{_SUPPORT}/__init__.py"] += b"    import scipy.special  # noqa: F401\n"

    # A higher target has every signature that a lower one has, so the last export of a name is the complete one.
    exports = {(export.name, export.group): export for export in on_cpus}
    groups = sorted({export.group for export in (*exports.values(), *on_gpus)})
    texts = {
        "__init__.py": _INIT.format(
            version=f"__version__ = {package.version!r}\n" if package.version else "",
            modules=modules,
            runtime=runtime,
            on_gpus=listed,
            groups=f"\nfrom . import {', '.join(groups)}  # noqa: E402\n" if groups else "",
        ),
        "__init__.pyi": stub(
            [export for export in exports.values() if export.primary],
            groups,
            versioned=bool(package.version),
            on_gpus=[export for export in on_gpus if export.primary],
        ),
        "py.typed": "",
    }
    for group in groups:
        texts[f"{group}.py"] = _GROUP.format(group=group, modules=modules, on_gpus=listed)
        texts[f"{group}.pyi"] = stub(
            [export for export in exports.values() if export.group == group],
            on_gpus=[export for export in on_gpus if export.group == group],
        )
    return files | {name: text.encode() for name, text in texts.items()}

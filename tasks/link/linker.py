"""Link ELF objects into a shared library."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from kernelyard.tasks.link.glibc import stub_libraries
from kernelyard.tasks.link.toolchain import LinkError, scratch, zig
from kernelyard.tasks.model.targets import Target

_FLAGS = (
    *("-shared", "--gc-sections", "--as-needed", "--eh-frame-hdr", "--hash-style=gnu", "--build-id=sha1"),
    *("-z", "noexecstack", "-z", "now", "--strip-debug", "--threads=1"),
    # The threads that help with loops must not lose their code to dlclose.
    *("-z", "nodelete"),
    # Reported so that we can tell Python's symbols, which the interpreter defines, from mistakes.
    *("-z", "defs", "--warn-unresolved-symbols", "--error-limit=0"),
)


def write_objects(objects: Iterable[bytes], folder: Path) -> str:
    """Write the objects, and return the argument that names them all, however many there are."""
    names = []
    for number, data in enumerate(objects):
        names.append(f"{number}.o")
        (folder / names[-1]).write_bytes(data)
    (folder / "objects").write_text("\n".join(names))
    return "@objects"


def link_shared(objects: Iterable[bytes], exported: Sequence[str], target: Target, *options: str) -> bytes:
    """A library that defines `exported` and nothing else, and needs only glibc and the Python that loads it."""
    libraries = stub_libraries(target)
    with scratch() as work:
        for name, data in libraries.items():
            (work / name).write_bytes(data)
        listed = "".join(f'"{name}"; ' for name in exported)
        (work / "exported").write_text(f"{{ {'global: ' if listed else ''}{listed}local: *; }};", encoding="utf-8")
        inputs = [write_objects(objects, work), *libraries]
        warnings = zig(["ld.lld", *_FLAGS, *options, "--version-script=exported", *inputs, "-o", "linked"], work)
        undefined = set(re.findall(r"undefined (?:\w+ )?symbol: (\S+)", warnings))
        if missing := sorted(name for name in undefined if not name.startswith(("Py", "_Py"))):
            raise LinkError(f"neither the runtime nor glibc 2.17 defines {', '.join(missing)}")
        return (work / "linked").read_bytes()


def link_module(objects: Iterable[bytes], module: str, target: Target) -> bytes:
    """An extension module, from objects that define `ky_initialize`."""
    entry = f"PyInit_{module}"
    return link_shared(objects, [entry], target, f"--defsym={entry}=ky_initialize")

"""The runtime's C code, compiled once for each target and then taken from the per-user cache."""

from __future__ import annotations

import functools
import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kernelyard.tasks import runtime
from kernelyard.tasks.link.clang import compile_c, flags_for
from kernelyard.tasks.link.glibc import stub_libraries
from kernelyard.tasks.link.linker import link_module
from kernelyard.tasks.link.toolchain import cached
from kernelyard.tasks.model.fingerprints import source_digest
from kernelyard.tasks.model.targets import Target, fallbacks

SOURCES = Path(runtime.__file__).parent


@functools.cache
def _headers() -> bytes:
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sorted(SOURCES.rglob("*.h")))).digest()


def _object(path: Path, target: Target) -> bytes:
    name = path.relative_to(SOURCES).as_posix()
    inputs = (name, hashlib.sha256(path.read_bytes()).digest(), _headers(), flags_for(target))
    return cached(inputs, lambda: compile_c(name, SOURCES, target))


@functools.cache
def objects(pattern: str, target: Target, but: str = "") -> tuple[bytes, ...]:
    """The object code of the runtime's files that match."""
    paths = sorted(path for path in SOURCES.glob(pattern) if path.name != but)
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return tuple(pool.map(lambda path: _object(path, target), paths))


def extension_objects(target: Target, *, containers: bool = True) -> tuple[bytes, ...]:
    """All that an extension module needs beside its kernels. The CPython side gains nothing from a better CPU."""
    python = objects("python/*.c", fallbacks(target)[-1], "without_containers.c" if containers else "containers.c")
    return (*objects("*.c", target), *objects("routines/*.c", target), *python)


def prepare(target: Target) -> None:
    """Fill the cache ahead of the link."""
    stub_libraries(target)
    extension_objects(target)
    extension_objects(target, containers=False)
    probe(target)


def probe(target: Target) -> tuple[str, bytes] | None:
    """The name and code of the module that tests the CPU, where the architecture has several targets."""
    baseline = fallbacks(target)[-1]
    code = objects(f"probe/{target.architecture}.c", baseline)
    if not code:
        return None
    name = f"probe_{target.architecture}"
    return name, cached((name, code, source_digest("link")), lambda: link_module(code, name, baseline))

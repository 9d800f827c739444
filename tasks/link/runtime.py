"""The runtime's C code, compiled once for each target and then taken from the per-user cache."""

from __future__ import annotations

import contextvars
import functools
import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kernelyard.tasks.link.clang import SOURCES as SOURCES
from kernelyard.tasks.link.clang import compile_c, flags_for
from kernelyard.tasks.link.linker import linker_of
from kernelyard.tasks.link.toolchain import cached
from kernelyard.tasks.model.fingerprints import source_digest
from kernelyard.tasks.model.targets import Target, fallbacks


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
    context = contextvars.copy_context()  # It holds the stage's metrics, which a new thread would not see.
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return tuple(pool.map(lambda path: context.copy().run(_object, path, target), paths))


def _system_objects(target: Target) -> tuple[bytes, ...]:
    return objects(f"systems/{target.system}.c", fallbacks(target)[-1])


def core_objects(target: Target) -> tuple[bytes, ...]:
    """What kernels need, with Python or without."""
    return (*objects("*.c", target), *_system_objects(target))


def extension_objects(target: Target, *, containers: bool = True) -> tuple[bytes, ...]:
    """All that an extension module needs beside its kernels. The CPython side gains nothing from a better CPU."""
    python = objects("python/*.c", fallbacks(target)[-1], "without_containers.c" if containers else "containers.c")
    return (*core_objects(target), *objects("routines/*.c", target), *python)


def prepare(target: Target) -> None:
    """Fill the cache ahead of the link."""
    linker_of(target).stub_libraries(target)
    extension_objects(target)
    extension_objects(target, containers=False)
    probe(target)


def probe(target: Target) -> tuple[str, bytes] | None:
    """The name and code of the module that tests the CPU, where the platform has several targets."""
    baseline = fallbacks(target)[-1]
    code = objects(f"probe/{target.architecture}.c", baseline)
    if not code:
        return None
    code += _system_objects(target)
    name = f"probe_{baseline.name.replace('-', '_')}"
    return name, cached(
        (name, code, source_digest("link")), lambda: linker_of(target).link_module(code, name, baseline)
    )

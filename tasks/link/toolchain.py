"""Run the compiler and linker in the `ziglang` wheel, and keep what they make in the per-user cache."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from kernelyard.tasks.host import system
from kernelyard.tasks.model import metrics

_FULL_DISK = "no space left", "not enough space", "quota exceeded", "file too large"


class ToolchainError(Exception):
    """The environment kept a tool from doing its work."""


class LinkError(Exception):
    """A tool rejected what it was given."""


@functools.cache
def zig_folder() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise ToolchainError("the `ziglang` package, which links the kernels, is not installed")
    return Path(spec.origin).parent


@functools.cache
def linker_version() -> str:
    # importlib.metadata takes longer to import than a small link takes.
    records = list(zig_folder().parent.glob("ziglang-*.dist-info"))
    if len(records) == 1:
        return records[0].name.removeprefix("ziglang-").removesuffix(".dist-info")
    from importlib.metadata import version

    return version("ziglang")


def zig(arguments: Sequence[str], folder: Path) -> str:
    """Run one of zig's tools in a folder, and return its warnings."""
    command = [str(zig_folder() / f"zig{system.PROGRAM_SUFFIX}"), *arguments]
    try:
        # Without the user's environment, variables such as CPATH cannot change the result.
        done = subprocess.run(
            command, cwd=folder, env=system.ESSENTIAL_VARIABLES, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise ToolchainError(f"cannot run zig: {error}") from error
    messages = done.stderr.decode(errors="replace").strip()
    if system.cause_of_crash(done.returncode) or any(sign in messages.lower() for sign in _FULL_DISK):
        raise ToolchainError(f"zig {arguments[0]} stopped with status {done.returncode}: {messages}")
    if done.returncode:
        raise LinkError(f"zig {arguments[0]} failed:\n{messages}")
    return messages


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder. Tools name their files relative to it, so that no path gets into what they make."""
    try:
        with tempfile.TemporaryDirectory(prefix="kernelyard-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        raise ToolchainError(f"cannot work in the temporary folder: {error}") from error


def cache_folder() -> Path:
    if chosen := os.environ.get("KERNELYARD_CACHE"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("kernelyard")


_remembered: dict[str, bytes] = {}


def cached(inputs: Sequence[object], make: Callable[[], bytes]) -> bytes:
    """What `make` returns, which depends only on zig and on the reprs of `inputs`.

    Builds that race write the same bytes, so there is no lock. A cache that is damaged or read-only costs only time.
    """
    key = hashlib.sha256(repr((linker_version(), *inputs)).encode()).hexdigest()[:32]
    if key not in _remembered:
        path = cache_folder() / "runtime" / key
        data = _read_checked(path)
        if data is None:
            data = make()
            metrics.add("runtime_files_compiled")
            _write_checked(path, data)
        _remembered[key] = data
    return _remembered[key]


def _read_checked(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, data = stored[:32], stored[32:]
    return data if hashlib.sha256(data).digest() == digest else None


def _write_checked(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.urandom(8).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(hashlib.sha256(data).digest() + data)
        partial.replace(path)
    except OSError:
        with suppress(OSError):
            partial.unlink()

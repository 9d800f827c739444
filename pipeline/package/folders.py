"""Put outputs in place whole or not at all, and leave those that have not changed untouched."""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

#: The file by which we know a folder as ours to replace.
MARKER = ".kernelyard-output"
_NOTICE = b"kernelyard wrote this folder, and each build replaces it whole.\n"

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


class ForeignFolderError(Exception):
    """An output would replace something that kernelyard did not write."""


def check_folder(path: Path) -> None:
    """Raise unless `replace_folder` may write here."""
    for parent in path.parents:
        if os.path.lexists(parent) and not parent.is_dir():
            raise ForeignFolderError(f"cannot write {path}, because {parent} is not a folder")
    if os.path.lexists(path) and not (path.is_dir() and ((path / MARKER).is_file() or not any(path.iterdir()))):
        raise ForeignFolderError(f"{path} was not written by kernelyard, so it stays; move it, or use another --out")


def replace_folder(path: Path, files: Mapping[str, bytes]) -> bool:
    """Make the folder hold just these files, and say whether that changed it."""
    files = {**files, MARKER: _NOTICE}
    check_folder(path)
    path = path.resolve()  # a link to the folder stays a link
    if _holds(path, files):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with _staging(path) as staged:
        for name, data in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            _write(staged / name, data)
        _swap(staged, path)
    return True


def replace_file(path: Path, data: bytes) -> bool:
    """Make the file hold this, and say whether that changed it. A process that has the old one mapped is unharmed."""
    if _has_contents(path, data):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with _staging(path) as staged:
        _write(staged, data)
        staged.replace(path)
    return True


def _write(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    if path.suffix == ".so":
        mode = path.stat().st_mode
        path.chmod(mode | (mode & 0o444) >> 2)


def _has_contents(path: Path, data: bytes) -> bool:
    try:
        return path.stat().st_size == len(data) and path.read_bytes() == data
    except OSError:
        return False


def _holds(path: Path, files: Mapping[str, bytes]) -> bool:
    found = (file.relative_to(path) for file in path.rglob("*") if not file.is_dir())
    strays = [name for name in found if name.as_posix() not in files and "__pycache__" not in name.parts]
    return not strays and all(_has_contents(path / name, data) for name, data in files.items())


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    """A free name beside the path, under a lock on its folder. Whatever ends up there is removed."""
    prefix = f".{path.name}.kernelyard-"
    descriptor = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        # Some network file systems have no locks, and there a leftover may be a running build's.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            for name in os.listdir(path.parent):
                if name.startswith(prefix):
                    shutil.rmtree(path.parent / name, ignore_errors=True)
        work = path.with_name(prefix + os.urandom(6).hex())
        work.mkdir()
        try:
            yield work / path.name
        finally:
            shutil.rmtree(work, ignore_errors=True)
    finally:
        os.close(descriptor)


def _swap(staged: Path, path: Path) -> None:
    if not path.exists():
        staged.rename(path)
    elif not _exchange(staged, path):
        previous = staged.with_name(f"{staged.name}.previous")
        try:
            path.rename(previous)
            staged.rename(path)
        except BaseException:
            if not path.exists():
                previous.rename(path)
            raise


def _exchange(first: Path, second: Path) -> bool:
    """Swap two names in one step, if the C library and the file system can."""
    import ctypes

    rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if rename is None:
        return False
    if rename(_AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second), _RENAME_EXCHANGE) == 0:
        return True
    number = ctypes.get_errno()
    if number in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP, errno.EPERM):
        return False
    raise OSError(number, os.strerror(number), str(second))

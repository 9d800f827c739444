"""Replace output files and folders atomically, and leave unchanged ones untouched.

Builds on several hosts may share the output folder, and a lock need not reach them all. So there is none: each build
writes in a staging folder of its own, and publishes by renaming.
"""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

#: Marks a folder that kernelyard wrote, and so may replace.
MARKER = ".kernelyard-output"
_NOTICE = b"kernelyard wrote this folder, and each build replaces it whole.\n"

#: A staging folder this old was left by a build that was killed.
_ABANDONED_SECONDS = 86400

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


class ForeignFolderError(Exception):
    """An output would replace something that kernelyard did not write."""


def check_parents(path: Path) -> None:
    """Raise if a file stands where one of the path's folders must be."""
    for parent in path.parents:
        if os.path.lexists(parent) and not parent.is_dir():
            raise ForeignFolderError(f"cannot write {path}, because {parent} is not a folder")


def check_folder(path: Path) -> None:
    """Raise unless `replace_folder` may write here."""
    check_parents(path)
    if _is_foreign(path):
        raise ForeignFolderError(f"{path} was not written by kernelyard, so it stays; move it, or use another --out")


def _is_foreign(path: Path) -> bool:
    try:
        listed, names = path.stat(), os.listdir(path)
        # A folder that another build has just swapped out loses its marker as it is deleted.
        return bool(names) and MARKER not in names and os.path.samestat(listed, path.stat())
    except FileNotFoundError:
        return path.is_symlink()
    except NotADirectoryError:
        return True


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
        if not _holds(staged, files):
            raise OSError(f"cannot write {path}, because another process has changed {staged}")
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
    found = (Path(folder, name).relative_to(path) for folder, _, names in os.walk(path) for name in names)
    strays = [name for name in found if name.as_posix() not in files and "__pycache__" not in name.parts]
    return not strays and all(_has_contents(path / name, data) for name, data in files.items())


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    """A temporary path, inside a new folder next to `path`. The folder is removed afterwards with all that it holds."""
    prefix = f".{path.name}.kernelyard-"
    work = path.with_name(prefix + os.urandom(6).hex())
    work.mkdir()
    try:
        now = work.stat().st_mtime  # The file system's own clock.
        for name in os.listdir(path.parent):
            with suppress(OSError):  # Another build got there first, or it is another user's.
                if name.startswith(prefix) and now - (path.parent / name).lstat().st_mtime > _ABANDONED_SECONDS:
                    # It goes in one step, so a build that was only suspended finds all of its files or none.
                    (path.parent / name).rename(work / name)
        yield work / path.name
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _swap(staged: Path, path: Path) -> None:
    """Another build may fill or empty the path between any two steps, and then we try again."""
    previous = None
    try:
        while not _rename_if_free(staged, path):
            with suppress(FileNotFoundError):
                if _exchange(staged, path):
                    return
                previous = staged.with_name(f"previous-{os.urandom(6).hex()}")
                path.rename(previous)
    except BaseException:
        if previous and previous.exists():
            _rename_if_free(previous, path)
        raise


def _rename_if_free(folder: Path, path: Path) -> bool:
    """Rename it unless a folder with contents is there, and say whether it did."""
    try:
        folder.rename(path)
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    return True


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

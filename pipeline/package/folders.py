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
from functools import partial
from pathlib import Path

from kernelyard.tasks.host import system
from kernelyard.tasks.host.files import when_free

#: Marks a folder that kernelyard wrote, and so may replace.
MARKER = ".kernelyard-output"
_NOTICE = b"kernelyard wrote this folder, and each build replaces it whole.\n"

#: A staging folder this old was left by a build that was killed.
_ABANDONED_SECONDS = 86400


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
    if when_free(partial(_is_foreign, path)):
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


def _destination(path: Path) -> Path:
    """A link to the folder, or a junction, stays one.

    Only a link is resolved. Windows would give a folder's letter case on disk, though `import` needs ours, and would
    follow one that another build is moving aside.
    """
    try:
        os.readlink(path)
    except (OSError, ValueError):
        return path.parent.resolve() / path.name
    return path.resolve()


def replace_folder(path: Path, files: Mapping[str, bytes]) -> bool:
    """Make the folder hold just these files, and say whether that changed it."""
    files = {**files, MARKER: _NOTICE}
    check_folder(path)
    path = _destination(path)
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
        try:
            staged.replace(path)
        except PermissionError:
            if not path.is_file():
                raise
            _swap(staged, path)  # Windows does not replace a library that is loaded, but lets it be renamed.
    return True


def _write(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    if path.suffix in (".so", ".dylib"):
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
                    _discard((path.parent / name).rename(path.with_name(prefix + os.urandom(6).hex())))
        yield work / path.name
    finally:
        _discard(work)


def _discard(work: Path) -> None:
    """Windows does not delete a library that is loaded. Then the folder is dated back, for the next build to clear."""
    shutil.rmtree(work, ignore_errors=True)
    with suppress(OSError):
        abandoned_at = work.stat().st_mtime - 2 * _ABANDONED_SECONDS
        os.utime(work, (abandoned_at, abandoned_at))


def _swap(staged: Path, path: Path) -> None:
    """Another build may fill or empty the path between any two steps, and then we try again."""
    previous = None
    try:
        while not _rename_if_free(staged, path):
            with suppress(FileNotFoundError):
                if system.exchange(staged, path):
                    return
                previous = staged.with_name(f"previous-{os.urandom(6).hex()}")
                _move_aside(path, previous)
    except BaseException:
        if previous and previous.exists():
            _rename_if_free(previous, path)
        raise


def _move_aside(path: Path, to: Path) -> None:
    try:
        when_free(partial(path.rename, to))
    except PermissionError as error:
        raise PermissionError(f"cannot replace {path}, which another program may have open: {error}") from error


def _rename_if_free(folder: Path, path: Path) -> bool:
    """Rename it unless a folder with contents is there, and say whether it did."""
    try:
        when_free(partial(folder.rename, path))
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    return True

import errno
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kernelyard.pipeline.package import folders
from kernelyard.pipeline.package.folders import MARKER, ForeignFolderError, replace_file, replace_folder
from kernelyard.tasks.host import system

OLD, NEW = {"a.py": b"old", "inner/b.so": b"gone"}, {"a.py": b"new"}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MARKER)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def package(tmp_path):
    assert replace_folder(tmp_path / "out" / "package", OLD)
    return tmp_path / "out" / "package"


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_folder_is_replaced_whole(package, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(system, "exchange", lambda first, second: False)
    assert replace_folder(package, NEW)
    assert contents(package) == NEW
    assert os.listdir(package.parent) == ["package"]


def test_an_unchanged_folder_is_not_touched(package):
    (package / "__pycache__").mkdir()
    (package / "__pycache__" / "a.pyc").touch()
    before = [path.stat().st_mtime_ns for path in (package.parent, *package.rglob("*"))]
    assert not replace_folder(package, OLD)
    assert not replace_file(package / "a.py", b"old")
    assert [path.stat().st_mtime_ns for path in (package.parent, *package.rglob("*"))] == before


def test_damage_and_strays_count_as_changes(package):
    for name in ("a.py", "stray"):
        (package / name).write_bytes(b"odd")
        assert replace_folder(package, OLD)
        assert contents(package) == OLD


@pytest.mark.linux("symbolic links on every machine")
def test_what_someone_else_wrote_is_never_replaced(tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "file").write_bytes(b"precious")
    (tmp_path / "link").symlink_to("theirs")
    (tmp_path / "dangling").symlink_to("nothing")
    for name in ("theirs", "theirs/file", "theirs/file/below", "link", "dangling"):
        with pytest.raises(ForeignFolderError):
            replace_folder(tmp_path / name, NEW)
    assert contents(tmp_path / "theirs") == {"file": b"precious"}


@pytest.mark.linux("symbolic links on every machine")
def test_an_empty_folder_and_a_link_to_ours_will_do(package, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to(package)
    assert replace_folder(tmp_path / "empty", NEW) and replace_folder(tmp_path / "link", NEW)
    assert (tmp_path / "link").is_symlink() and contents(package) == contents(tmp_path / "empty") == NEW


def test_a_failed_write_leaves_the_previous_folder(package, monkeypatch):
    def full(path, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OSError, match="No space"):
        replace_folder(package, NEW)
    assert contents(package) == OLD
    assert os.listdir(package.parent) == ["package"]


def test_a_library_that_cannot_be_replaced_or_deleted_is_moved_aside(package, monkeypatch):
    """As Windows treats one that is loaded."""

    def refuse(path, to):
        raise PermissionError

    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", refuse)
        windows.setattr(system, "exchange", lambda first, second: False)
        windows.setattr(folders.shutil, "rmtree", lambda path, ignore_errors: None)
        windows.setattr(folders, "_rename_if_free", lambda file, path: not path.exists() and file.rename(path))
        assert replace_file(package / "a.py", b"new")
    (leftover,) = package.glob(".a.py.kernelyard-*")
    assert [*contents(leftover).values(), (package / "a.py").read_bytes()] == [b"old", b"new"]
    assert replace_file(package / "a.py", b"old")
    assert contents(package) == OLD


def test_a_folder_that_another_program_holds_stays_as_it_was(package, monkeypatch):
    real = Path.rename

    def rename(path, to):
        if path == package:
            raise PermissionError("Access is denied")
        return real(path, to)

    monkeypatch.setattr(system, "exchange", lambda first, second: False)
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(PermissionError, match="another program may have open"):
        replace_folder(package, NEW)
    assert contents(package) == OLD
    assert os.listdir(package.parent) == ["package"]


def after_first_write(monkeypatch, action):
    """Run `action` with the first file that the next build stages."""
    real = folders._write

    def write(path, data):
        monkeypatch.setattr(folders, "_write", real)
        real(path, data)
        action(path)

    monkeypatch.setattr(folders, "_write", write)


def test_what_a_killed_build_left_is_cleared_once_it_is_old(package):
    for name in ("0123", "4567"):
        (package.parent / f".package.kernelyard-{name}" / "package").mkdir(parents=True)
    os.utime(package.parent / ".package.kernelyard-0123", (1, 1))
    replace_folder(package, NEW)
    assert sorted(os.listdir(package.parent)) == [".package.kernelyard-4567", "package"]


def test_a_build_on_another_host_leaves_this_one_its_files(package, monkeypatch):
    mine = {"a.py": b"first", "b.py": b"second"}
    after_first_write(monkeypatch, lambda staged: replace_folder(package, NEW))
    assert replace_folder(package, mine)
    assert contents(package) == mine


def test_a_build_that_was_taken_for_dead_publishes_nothing(package, monkeypatch):
    def a_day_later(staged):
        os.utime(staged.parents[1], (1, 1))
        replace_folder(package, NEW)

    after_first_write(monkeypatch, a_day_later)
    with pytest.raises(OSError, match="another process has changed"):
        replace_folder(package, {"a.py": b"first", "b.py": b"second"})
    assert contents(package) == NEW
    assert os.listdir(package.parent) == ["package"]


@pytest.mark.parametrize("renames_before", [0, 1, 2])
def test_another_build_may_publish_between_any_two_renames(package, monkeypatch, renames_before):
    real, renames = Path.rename, itertools.count()

    def rename(path, to):
        if next(renames) == renames_before:
            assert replace_folder(package, {"theirs.py": b""})
        return real(path, to)

    monkeypatch.setattr(system, "exchange", lambda first, second: False)
    monkeypatch.setattr(Path, "rename", rename)
    assert replace_folder(package, NEW)
    assert next(renames) > 3
    assert contents(package) == NEW
    assert os.listdir(package.parent) == ["package"]


def test_an_interrupt_between_two_renames_puts_the_previous_folder_back(package, monkeypatch):
    real = Path.rename

    def rename(path, to):
        real(path, to)
        if path == package:
            raise KeyboardInterrupt

    monkeypatch.setattr(system, "exchange", lambda first, second: False)
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(KeyboardInterrupt):
        replace_folder(package, NEW)
    assert contents(package) == OLD


@pytest.mark.parametrize("can_exchange", [True, False])
def test_builds_that_race_leave_one_whole_folder(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(system, "exchange", lambda first, second: False)
    versions = [{f"{name}.py": bytes([number]) for name in "abcdef"} for number in range(64)]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda files: replace_folder(tmp_path / "package", files), versions))
    assert contents(tmp_path / "package") in versions
    assert os.listdir(tmp_path) == ["package"]

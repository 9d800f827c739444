import ast
import sys
import time
from pathlib import Path

import pytest

from kernelyard.tasks import host
from kernelyard.tasks.host import system
from kernelyard.tasks.host.files import when_free
from kernelyard.tasks.host.paths import relative


def public_names(module):
    body = ast.parse(Path(host.__file__).with_name(f"{module}.py").read_bytes()).body
    body += [member for node in body if isinstance(node, ast.ClassDef) for member in node.body]
    names = [node.targets[0].id for node in body if isinstance(node, ast.Assign) and hasattr(node.targets[0], "id")]
    names += [node.target.id for node in body if isinstance(node, ast.AnnAssign)]
    names += [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    return {name for name in names if not name.startswith("_")}


def test_both_systems_define_the_same_names():
    assert public_names("posix") - {"LINUX"} == public_names("windows")


def test_an_alarm_counts_cpu_time_and_ends_with_its_block():
    rung = []
    with system.cpu_alarm(0.2, lambda *_: rung.append(time.process_time())):
        start = time.process_time()
        while not rung:
            pass
    assert rung[0] - start > 0.15
    with system.cpu_alarm(0.2, lambda *_: rung.append(0)):
        time.sleep(0.3)
    assert len(rung) == 1


def test_a_busy_file_is_tried_again_for_a_while(monkeypatch):
    monkeypatch.setattr(system, "BUSY_FILE_S", 0.3)
    refusals = [PermissionError()] * 2

    def rename():
        if refusals:
            raise refusals.pop()
        return "done"

    assert when_free(rename) == "done"
    refusals += [PermissionError()] * 100
    with pytest.raises(PermissionError):
        when_free(rename)


def test_a_folder_and_a_file_are_linked_without_privileges(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "file").write_text("text")
    system.link(tmp_path / "one", tmp_path / "folder")
    system.link(tmp_path / "two", tmp_path / "folder" / "file")
    assert (tmp_path / "one" / "file").read_text() == (tmp_path / "two").read_text() == "text"


def test_paths_in_commands_and_configs(tmp_path):
    script = str(Path("my tests", "run.py"))
    words = [script, str(Path("a", "b")), "not slow", "#1"]
    assert system.split_command(f"{system.quote(script)} {words[1]} 'not slow' #1") == words
    assert relative(tmp_path / "a" / "b", tmp_path / "c") == "../a/b"
    if sys.platform == "win32":
        assert relative(r"D:\data\set", r"C:\project") == "D:/data/set"

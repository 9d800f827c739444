"""What adoption does to a package's text."""

import ast
import subprocess
import sys

import pytest

from kernelyard.pipeline.adopt import _jit
from kernelyard.pipeline.adopt.config_file import ConfigFile, Entry
from kernelyard.pipeline.adopt.edits import PackageFolder, plan_edits
from kernelyard.pipeline.adopt.stand_in import Names, stand_in_text
from kernelyard.pipeline.model.errors import ConfigError


def plan(tmp_path, files):
    for name, data in {"__init__.py": b"", "sub/__init__.py": b"", **files}.items():
        (tmp_path / "lib" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "lib" / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return plan_edits(PackageFolder.at(tmp_path / "lib"), "lib._kernels", {})


def edited(tmp_path, data, name="a.py"):
    edits = plan(tmp_path, {name: data})
    for path, contents in edits.files.items():
        path.write_bytes(contents)
    assert plan(tmp_path, {}).files == {}
    return (tmp_path / "lib" / name).read_bytes()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import numba\n", "from . import _jit as numba\n"),
        ("import numba.extending  # why\n", "from . import _jit as numba  # why\n"),
        ("if 1:\n\timport os, numba as nb\n", "if 1:\n\timport os\n\tfrom . import _jit as nb\n"),
        ("é = 1; import numba, os\n", "é = 1; from . import _jit as numba; import os\n"),
        ("import numba.core.types as t\n", "from ._jit import types as t\n"),
        ("from numba import (njit,  # one\n  prange as p)\n", "from ._jit import (njit,  # one\n  prange as p)\n"),
        ("from \\\n numba.typed import Dict, List\n", "from \\\n ._jit import Dict, List\n"),
        ("from numba.core.types import List, int64\n", "from ._jit import core_types_List as List, int64\n"),
        ("from numba.cuda import jit\n", "from ._jit import cuda_jit as jit\n"),
        ("from numba import *\nnjit(f8[:])\n", "from ._jit import f8, njit\nnjit(f8[:])\n"),
        ("import numbagg\n'import numba'\nfrom .numba import x\n",) * 2,
        (
            "import numba\nif __name__ == '__main__': 0\n",
            "from lib import _jit as numba\nif __name__ == '__main__': 0\n",
        ),
        (
            '"""Doc."""\nimport os\n\n#pythran export f(int)\ndef f(n): return g(n)\ndef g(n): return n\n',
            '"""Doc."""\nimport os\nfrom . import _jit\n\n#pythran export f(int)\n@_jit.kernel\ndef f(n): return g(n)\n'
            "def g(n): return n\n",
        ),
        (
            "def f(n): 0\n#pythran export f(int)",
            "from . import _jit\n@_jit.kernel\ndef f(n): 0\n#pythran export f(int)",
        ),
    ],
)
def test_only_the_imports_change(tmp_path, before, after):
    assert edited(tmp_path, before).decode() == after


def test_an_import_is_relative_only_where_that_works(tmp_path):
    assert edited(tmp_path, "from numba import njit", "sub/a.py") == b"from .._jit import njit"
    assert edited(tmp_path, "from numba import njit", "loose/a.py") == b"from lib._jit import njit"


@pytest.mark.parametrize(
    ("header", "encoding", "newline"),
    [("", "utf-8-sig", "\r\n"), ("# coding: latin-1\n", "latin-1", "\n"), ("", "utf-8", "\r")],
)
def test_a_file_keeps_its_encoding_and_line_endings(tmp_path, header, encoding, newline):
    def saved(imports):
        return f"{header}\f\ns = 'é'\n{imports}\nt = 'ü'".replace("\n", newline).encode(encoding)

    assert edited(tmp_path, saved("import os, numba")) == saved("import os\nfrom . import _jit as numba")


def test_a_file_that_is_not_python_is_named_and_left(tmp_path):
    edits = plan(tmp_path, {"a.py": "import numba\nprint 1", "b.py": "import numba"})
    assert [path.name for path in edits.files] == ["b.py", "_jit.py"]
    assert "a.py is left as it is" in edits.notes[0]


def test_a_stand_in_that_was_edited_stays_and_a_foreign_one_is_refused(tmp_path):
    edited(tmp_path, "from numba import njit")
    stand_in = tmp_path / "lib" / "_jit.py"
    assert "class Ufunc" not in stand_in.read_text()
    assert b"class Ufunc" in plan(tmp_path, {"b.py": "from numba import vectorize"}).files[stand_in]
    stand_in.write_text(stand_in.read_text() + "# mine\n")
    edits = plan(tmp_path, {})
    assert stand_in not in edits.files and "has been edited" in edits.notes[0]
    with pytest.raises(ConfigError, match="of its own"):
        plan(tmp_path, {"_jit.py": "x = 1"})


def test_every_part_of_the_stand_in_brings_what_it_needs(tmp_path):
    for name in _jit._NAMES:
        text = stand_in_text([name], Names(""), "._kernels")
        (tmp_path / f"with_{name}.py").write_text(text)
        ast.parse(text, feature_version=(3, 9))
        exec(text, namespace := {"__name__": "lib._jit"})
        assert name in namespace
    ruff = subprocess.run([sys.executable, "-m", "ruff", "check", "--isolated", "--select=F,E3", "--preview", tmp_path])
    assert ruff.returncode == 0


@pytest.mark.parametrize(("name", "prefix"), [("kernelyard.toml", ""), ("pyproject.toml", "tool.kernelyard.")])
def test_a_config_keeps_its_lines_and_gains_what_it_lacks(tmp_path, name, prefix):
    before = f'# mine\n[{prefix}library]\nname = "x"  # why\n'
    before += f'\n[[{prefix}kernel]]\nfunction = "a:f"\nsignatures = ["(int)"]\n'
    (path := tmp_path / name).write_bytes(before.replace("\n", "\r\n").encode("utf-8-sig"))
    file = ConfigFile(path)
    file.add(Entry("a:f", False, ("(int,)",)))
    assert file.contents() == path.read_bytes()
    file.add(Entry("a:f", False, ("(float,)",)))
    file.add(Entry("b:f", True))
    added = f'\n[[{prefix}kernel]]\nfunction = "b:f"\nname = "b_f"\ngroups = ["numba"]\n'
    after = before.replace('"(int)"', '"(int)", "(float,)"') + added
    assert file.contents() == after.replace("\n", "\r\n").encode("utf-8-sig")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("from numba import types\nclass T(types.Type): 0", "derives a class from `types.Type`"),
        ("import numba\nkind = Node.class_type.instance_type", "uses `class_type`"),
        ("import importlib\nnb = importlib.import_module('numba')", "a.py:2 looks for Numba by its name"),
        ("try:\n from numba import cuda\nexcept ImportError:\n cuda = None", ""),
        ("try:\n from numba.targets.registry import CPUDispatcher\nexcept ImportError:\n pass", ""),
    ],
)
def test_what_only_numba_can_serve_is_left(tmp_path, text, note):
    edits = plan(tmp_path, {"a.py": text})
    assert [path.name for path in edits.files] == ["_jit.py"]
    assert note in "".join(edits.notes)


def test_the_types_have_numbas_submodules_and_no_other_attributes():
    assert isinstance(_jit.f4, _jit.types.scalars.Float) and _jit.from_numba("core.types.misc.none") == _jit.void
    assert not hasattr(_jit.types, "py_func")


def test_stand_ins_make_unions():
    either = _jit.from_numba("core.dispatcher.Dispatcher") | _jit.types.UnicodeType | None
    assert [isinstance(x, either) for x in (_jit.njit(edited), _jit.types.unicode_type, None, 1)] == [1, 1, 1, 0]

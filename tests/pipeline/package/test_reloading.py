"""A process that has imported a package, and then rebuilds it."""

import sys
import textwrap

import pytest

from support.packs import BEST, small
from support.tools import output

#: What each script starts with. It runs in the project's folder.
PRELUDE = """
import importlib, os, pickle, sys
from pathlib import Path
from kernelyard.pipeline import build

def rebuild(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))
    assert not build("demo.toml", store=".kernelyard", workers=1).failures

sys.path.insert(0, os.path.abspath("build/kernels"))
import demo
"""


def printed(project, script):
    code = PRELUDE + textwrap.dedent(script)
    environment = project.environment | {"PYTHONDONTWRITEBYTECODE": ""}
    return output(sys.executable, "-c", code, cwd=project.folder, env=environment).splitlines()


@pytest.mark.parametrize(
    "again",
    [
        "importlib.reload(demo)",
        "importlib.reload(fast)",
        "del sys.modules['demo']",
        "[sys.modules.pop(name) for name in list(sys.modules) if name.startswith('demo')]",
    ],
)
def test_a_rebuilt_package_gives_the_new_code(built, again):
    script = f"""
        first = demo.double
        for old, new in [("2 * n", "3 * n"), ("3 * n", "2 * n")]:
            from demo import fast
            print(demo.double(5), fast.double(5))
            rebuild("kernels.py", old, new)
            {again}
            import demo.fast
            print(demo.double(5), demo.fast.double(5), first(5))
            assert all(pickle.loads(pickle.dumps(kernel)) is kernel for kernel in (demo.double, demo.fast.double))
        """
    assert printed(built, script) == ["10 10", "15 15 10", "15 15", "10 10 10"]


def test_tracebacks_follow_a_function_that_has_moved(built):
    script = """
        import traceback
        for _ in range(2):
            try:
                demo.double(2**62)
            except OverflowError as error:
                print(traceback.extract_tb(error.__traceback__)[-1].lineno)
            rebuild("kernels.py", "def double", "# Moved.\\ndef double")
            importlib.reload(demo)
        """
    before, after = map(int, printed(built, script))
    assert after == before + 1


def test_a_reload_drops_what_the_config_no_longer_has(built):
    script = """
        fast, demo.mine = demo.fast, 7
        print(fast.double(1), demo.scaled(1.0), demo.__version__)
        Path("demo.toml").write_text(Path("demo.toml").read_text().replace('version = "1.2"', ""))
        Path("demo.toml").write_text(Path("demo.toml").read_text().replace('"scalar", "fast"', '"scalar"'))
        rebuild("demo.toml", '"kernels:scaled"', '"kernels:scaled"\\nname = "renamed"')
        importlib.reload(demo)
        print(demo.renamed(1.0), demo.mine, [name for name in ("scaled", "fast", "__version__") if hasattr(demo, name)])
        print(hasattr(fast, "double"), importlib.util.find_spec("demo.fast"))
        """
    assert printed(built, script) == ["2 4.0 1.2", "4.0 7 []", "False None"]


def test_bytecode_kept_outside_the_package_does_not_bring_back_the_old_code(built, tmp_path):
    script = f"""
        sys.pycache_prefix = {str(tmp_path / "bytecode")!r}
        importlib.reload(demo)
        before = os.stat(demo.__file__)
        rebuild("kernels.py", "2 * n", "3 * n")
        os.utime(demo.__file__, (before.st_atime, before.st_mtime))  # as if both builds ended in one second
        print(importlib.reload(demo).double(5))
        """
    assert printed(built, script) == ["15"]


def test_a_reload_refuses_to_mix_two_runtimes(built):
    script = """
        import shutil
        from kernelyard.pipeline.package import contents

        shutil.copytree(contents.SOURCES / "shipped", "later/shipped")
        contents.SOURCES = Path("later")
        rebuild("later/shipped/kernel.py", "import sys", "import sys, os")
        try:
            importlib.reload(demo)
        except ImportError as error:
            print(error)
        """
    assert printed(built, script) == ["another version of kernelyard has rebuilt demo; restart Python"]


@pytest.mark.slow
def test_a_rebuilt_pack_never_serves_the_old_code(tmp_path):
    script = """
        def call():
            import library
            importlib.reload(library)
            print(library.caller(2), "compiled" if library.caller.stats.cache_misses else "served")

        sys.dont_write_bytecode = True
        call()
        rebuild("library.py", "SCALE = 3", "SCALE = 40")
        call()
        importlib.reload(demo)
        call()
        """
    assert printed(small(tmp_path, targets=[BEST]).built(), script) == ["106 served", "180 compiled", "180 served"]

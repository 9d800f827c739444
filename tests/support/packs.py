"""Small Numba libraries, their packs, and fresh processes that use them."""

import json
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

from kernelyard.tasks.model.targets import fallbacks, host_target
from support.projects import Project

LIBRARIES = Path(__file__).parent / "libraries"
BASELINE = fallbacks(host_target())[-1].name
#: The same target twice on a machine that has only one.
BEST = host_target().name

#: Counts what reaches Numba's compiler and LLVM, in a way that owes nothing to the pack or to `verify`.
_WATCHED = """
import atexit, json, sys, warnings

pack, code = sys.argv[1:]
seen = {"compiled": [], "linked": [], "warnings": []}
atexit.register(lambda: print(json.dumps(seen)))
warnings.simplefilter("always")
warnings.showwarning = lambda message, *rest: seen["warnings"].append(str(message))
if pack:
    __import__(pack)

from numba.core.codegen import CPUCodeLibrary
from numba.core.compiler import CompilerBase

def compile_core(self, real=CompilerBase._compile_core):
    seen["compiled"].append(f"{self.state.func_id.modname}.{self.state.func_id.func_qualname}")
    return real(self)

def finalize(self, real=CPUCodeLibrary.finalize):
    seen["linked"] += [self.name] * (self.name != "nrt")
    real(self)

CompilerBase._compile_core, CPUCodeLibrary.finalize = compile_core, finalize
exec(compile(code, "<user>", "exec"), {"__name__": "__main__", "__builtins__": __builtins__})
"""


class Use(NamedTuple):
    lines: list[str]
    #: The functions that Numba compiled, and the libraries that it gave LLVM, which include ufunc loops.
    compiled: list[str]
    linked: list[str]
    warnings: list[str]

    @property
    def results(self):
        """Each line's rest, by its first word."""
        return dict(line.partition(" ")[::2] for line in self.lines)


class PackProject(Project):
    """Its pack is called `demo`."""

    def __init__(self, folder, files=None, *, copy=(), modules=("library",), tables="", **keys):
        super().__init__(folder, files or {})
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in copy:
            (shutil.copytree if (LIBRARIES / name).is_dir() else shutil.copy)(LIBRARIES / name, self.folder / name)
        self._keys = {"name": "demo", "engine": "numba", "modules": modules, "targets": [BASELINE]}
        self.configure(tables=tables, **keys)

    def configure(self, tables="", **keys):
        self._keys |= keys
        lines = (f"{key} = {json.dumps(value)}" for key, value in self._keys.items())
        self.write("demo.toml", "\n".join(["[library]", *lines, textwrap.dedent(tables)]))

    def copy_to(self, folder):
        shutil.copytree(self.folder, folder)
        return PackProject(folder, **self._keys)

    def built(self, **options):
        self.summary = self.build(**options)
        assert not self.summary.failures, self.summary.failures[0].message
        return self

    def use(self, code, *, pack="demo", python=sys.executable, **variables):
        """Run some code, or the project's script of that name, in a fresh process."""
        if code.endswith(".py"):
            code = (self.folder / code).read_text()
        paths = {"PYTHONPATH": f"{self.out}:{self.folder}", "NUMBA_CACHE_DIR": str(self.folder / "numba-cache")}
        command = [python, "-P", "-B", "-c", _WATCHED, pack, textwrap.dedent(code)]
        result = subprocess.run(command, env=self.environment | paths | variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        *lines, seen = result.stdout.splitlines()
        return Use(lines, **json.loads(seen))


def zoo(folder, **keys):
    return PackProject(folder, copy=["zoo", "use_zoo.py"], modules=["zoo"], workloads=["use_zoo.py"], **keys)


#: What `use_zoo.py` prints under the JIT.
ZOO_RESULTS = {
    "lazy": "3 2.5",
    "eager": "0.3333333432674408 44",
    "namedtuple": "Couple(low=5.0, high=0.0) True",
    "parallel": "15.0",
    "threads": "True",
    "vectorize": "[ 1.  3.  5.  7.  9. 11.] [ 0.  1.  4.  9. 16. 25.]",
    "guvectorize": "[ 3. 12.] [[0.0, 2.0, 4.0], [6.0, 8.0, 10.0]]",
    "cfunc": "8.0",
    "structref": "5 6",
    "closures": "11 12",
    "lambda": "9",
    "arguments": "81 13 16",
    "generator": "[3, 2, 1]",
    "recursion": "5 6 False True",
    "inherited": "inf inf",
    "overload": "72",
    "exception": 'below zero raise Negative("below zero")',
}

#: The smallest library: one eager function and one lazy one with a callee. Its workload counts its own runs.
SMALL = {
    "library.py": """
        from numba import njit

        SCALE = 3

        @njit("int64(int64)")
        def eager(x):
            return x + 1

        @njit
        def callee(x):
            return SCALE * x

        @njit
        def caller(x):
            return callee(x) + 100

        @njit
        def apart(x):
            return -x
        """,
    "work.py": """
        import library

        print(library.eager(1), library.caller(2), library.apart(3))
        with open(library.__file__ + ".runs", "a") as runs:
            runs.write("x")
        """,
}


def small(folder, **keys):
    return PackProject(folder, SMALL, **{"workloads": ["work.py"]} | keys)


def runs_of(project):
    return len((project.folder / "library.py.runs").read_text())

"""Import a user's modules and run their workloads in a compile process that does nothing else."""

from __future__ import annotations

import importlib.util
import os
import runpy
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path

from kernelyard.tasks.host.output import output_tail
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.workloads import Command


class TestsFailed(CompileError):
    """pytest has run to its end, and some tests did not pass."""


def import_modules(modules: Iterable[str]) -> None:
    for module in modules:
        try:
            importlib.import_module(module)
        except (Exception, SystemExit) as error:
            raise CompileError(f"importing {module} failed\n{_explain(error)}") from None


def run_command(command: Command) -> None:
    """Run a workload as `python` would."""
    arguments, module = list(command.arguments), command.module
    if command.script and _is_test_path(command.script):
        arguments, module = [str(command.script), *arguments], "pytest"
    if module == "pytest":
        # Its cache would be written to the project, and workers of its own would not be recorded.
        arguments = ["-p", "no:cacheprovider", *arguments, *(["-n0"] if importlib.util.find_spec("xdist") else [])]
    sys.argv = [module or str(command.script), *arguments]
    pid = os.getpid()
    try:
        if module:
            sys.path.insert(0, os.getcwd())
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        else:
            assert command.script
            sys.path.insert(0, str(command.script.parent))
            runpy.run_path(str(command.script), run_name="__main__")
    except SystemExit as ending:
        if ending.code not in (None, 0):
            status = int(ending.code) if isinstance(ending.code, int) else f"1: {ending.code}"
            failure = TestsFailed if module == "pytest" and status == 1 else CompileError
            raise failure(f"it exited with status {status}\n{output_tail(2)}".strip()) from None
    except Exception as error:
        raise CompileError(f"it raised an exception\n{_explain(error)}") from None
    finally:
        if os.getpid() != pid:  # A child that the workload forked must not answer in its place.
            os._exit(0)


def _is_test_path(path: Path) -> bool:
    """Whether running it as a script would do nothing, because it is for pytest to collect."""
    if path.is_dir():
        return not (path / "__main__.py").exists()
    if not (path.name.startswith("test_") or path.stem.endswith("_test")):
        return False
    source = path.read_bytes()
    return b"def test" in source and b"__main__" not in source


def _explain(error: BaseException) -> str:
    """The traceback from the user's first frame on."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_globals.get("__name__", "").startswith(("kernelyard.", "runpy", "importlib")):
        trace = trace.tb_next
    return "".join(traceback.format_exception(type(error), error, trace, limit=-20)).strip()

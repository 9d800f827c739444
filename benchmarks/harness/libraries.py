"""Build the same kernels ahead of time with each compiler, as whole commands on two cores, and load what they made."""

from __future__ import annotations

import importlib
import os
import pickle
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.harness import level, sources
from benchmarks.harness.cases import Case

CORES = 2

# Without bytecode, every process would translate its compiler's source again.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

_CALL = """
import importlib, pickle, sys, time
import numpy
calls = pickle.load(sys.stdin.buffer)
start = time.perf_counter()
for module, kernel, arguments in calls:
    getattr(importlib.import_module(module), kernel)(*arguments)
print(time.perf_counter() - start)
"""

# pycc knows no defaults, so it exports a function that passes on the arguments given.
_EXPORT = """
import importlib, os, pickle, sys
import numba, numba.pycc
compiler = numba.pycc.CC(sys.argv[1])
compiler.output_dir, compiler.target_cpu = ".", os.environ.get("LEVEL") or "host"
for module, kernel, arguments in pickle.load(sys.stdin.buffer):
    names = ", ".join(f"a{k}" for k in range(len(arguments)))
    namespace = {"__name__": "__main__", "jitted": getattr(importlib.import_module(module), kernel)}
    exec(f"def {kernel}({names}): return jitted({names})", namespace)
    compiler.export(kernel, tuple(map(numba.typeof, arguments)))(namespace[kernel])
compiler.compile()
"""


@dataclass
class Library:
    folder: Path
    #: The module of each kernel that was built.
    modules: dict[str, str]
    #: How long each build took.
    seconds: list[float]
    #: For a compiler that takes one kernel at a time, the CPU seconds for each.
    cpu: dict[str, float] = field(default_factory=dict)

    def load(self, kernel: str) -> Callable[..., Any]:
        sys.path.insert(0, str(self.folder))
        try:
            return getattr(importlib.import_module(self.modules[kernel]), kernel)
        finally:
            sys.path.remove(str(self.folder))

    def first_results(self, cases: Sequence[Case]) -> float:
        """Seconds for a new process, once it has NumPy, to import these kernels and call each on small arguments."""
        return float(_python(self.folder, "-c", _CALL, stdin=_calls(cases, self.modules)))


def with_kernelyard(cases: Sequence[Case], folder: Path, repeats: int) -> tuple[Library, float]:
    """Each build has an empty store. Also gives the time of the very first, which compiles the runtime too."""
    modules = _write(cases, folder, "plain", sources.plain)
    tables = [
        f'[[kernel]]\nfunction = "{modules[c.name]}:{c.name}"\nsignatures = "{sources.signature(c)}"' for c in cases
    ]
    library = f'[library]\nname = "built"\ntargets = ["{level.target().name}"]'
    (folder / "built.toml").write_text("\n".join([library, *tables]))

    def build() -> float:
        for made in ("built", ".kernelyard"):
            shutil.rmtree(folder / made, ignore_errors=True)
        command = "-m", "kernelyard.pipeline", "build", "built.toml", "--out", ".", "-j", str(CORES)
        return _timed(lambda: _python(folder, *command, KERNELYARD_CACHE=str(folder / "cache")))

    first = build()
    return Library(folder, dict.fromkeys(modules, "built"), [build() for _ in range(repeats)]), first


def with_numba_cache(cases: Sequence[Case], folder: Path, costs: Mapping[str, float]) -> Library:
    modules = _write(cases, folder, "cached", sources.for_numba)
    shares = _shares(cases, costs)
    seconds = together(lambda share: _python(folder, "-c", _CALL, stdin=_calls(share, modules)), shares)
    return Library(folder, modules, [seconds])


def with_pycc(cases: Sequence[Case], folder: Path, costs: Mapping[str, float]) -> Library:
    jitted = _write(cases, folder, "exported", sources.for_numba)
    shares = {f"pycc_{number}": share for number, share in enumerate(_shares(cases, costs))}
    seconds = together(lambda name: _python(folder, "-c", _EXPORT, name, stdin=_calls(shares[name], jitted)), shares)
    return Library(folder, {case.name: name for name, share in shares.items() for case in share}, [seconds])


def _write(cases: Sequence[Case], folder: Path, prefix: str, source: Callable[[Case], str]) -> dict[str, str]:
    folder.mkdir()
    modules = {case.name: f"{prefix}_{case.name}" for case in cases}
    for case in cases:
        (folder / f"{modules[case.name]}.py").write_text(source(case))
    return modules


def _shares(cases: Sequence[Case], costs: Mapping[str, float]) -> list[list[Case]]:
    """An even part of the work for each core."""
    shares: list[list[Case]] = [[] for _ in range(min(CORES, len(cases)))]
    for case in sorted(cases, key=lambda case: -costs[case.name]):
        min(shares, key=lambda share: sum(costs[other.name] for other in share)).append(case)
    return shares


def _calls(cases: Sequence[Case], modules: Mapping[str, str]) -> bytes:
    return pickle.dumps([(modules[case.name], case.name, case.arguments(large=False)) for case in cases])


def _python(folder: Path, *arguments: str, stdin: bytes = b"", **environment: str) -> bytes:
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, input=stdin, env=ENVIRONMENT | environment, capture_output=True)
    if done.returncode:
        raise SystemExit(f"a command failed in {folder.name}:\n{done.stderr.decode()[-3000:]}")
    return done.stdout


def together(work: Callable[[Any], object], items: Any) -> float:
    with ThreadPoolExecutor(CORES) as pool:
        return _timed(lambda: list(pool.map(work, items)))


def _timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start

"""Build kernels with Pythran, and keep the extensions under build/, since each takes seconds."""

from __future__ import annotations

import functools
import hashlib
import importlib.metadata
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import level, sources
from benchmarks.harness.cases import CONFIGS, Case
from benchmarks.harness.libraries import ENVIRONMENT, Library, together

FLAGS = os.environ.get("PYTHRAN_FLAGS", f"-O3 -march={level.LEVEL or 'native'}")
CACHE = CONFIGS.parent / "build" / "pythran"


def with_pythran(cases: Sequence[Case], *, cold: bool) -> Library:
    """A module for each kernel, so that one which Pythran refuses costs only itself. A cold build reuses none."""
    texts = {case.name: sources.for_pythran(case) for case in cases}
    modules = {name: f"{name}_{_key(text)}" for name, text in texts.items()}
    missing = [name for name, module in modules.items() if cold or not _record(module).exists()]
    CACHE.mkdir(parents=True, exist_ok=True)
    seconds = together(lambda name: _build(modules[name], texts[name]), missing)
    records = {name: json.loads(_record(module).read_text()) for name, module in modules.items()}
    cpu = {name: record["cpu"] for name, record in records.items() if record["built"]}
    return Library(CACHE, {name: modules[name] for name in cpu}, [seconds] if cold else [], cpu)


def _record(module: str) -> Path:
    return CACHE / f"{module}.json"


def _key(text: str) -> str:
    return hashlib.sha256(f"{_toolchain()}\n{text}".encode()).hexdigest()[:16]


@functools.cache
def _toolchain() -> str:
    """All that an extension depends on besides its source."""
    try:
        versions = [importlib.metadata.version(name) for name in ("pythran", "scipy-openblas64", "numpy")]
        # The compiler's macros give its version, and the features that `-march=native` stands for.
        options = [flag for flag in FLAGS.split() if flag.startswith("-m")]
        command = [*os.environ.get("CXX", "g++").split(), *options, "-dM", "-E", "-x", "c++", os.devnull]
        macros = subprocess.check_output(command, text=True)
    except (importlib.metadata.PackageNotFoundError, FileNotFoundError) as error:
        raise SystemExit(f"Pythran needs the `bench` extra and a C++ compiler: {error}") from None
    return "\n".join([FLAGS, sysconfig.get_config_var("EXT_SUFFIX"), *versions, *sorted(macros.splitlines())])


def _build(module: str, text: str) -> None:
    """A refusal is kept too, with Pythran's reason."""
    command = sys.executable, "-m", "pythran.run", *FLAGS.split(), "--config", "compiler.blas=scipy-openblas"
    with tempfile.TemporaryDirectory(dir=CACHE) as folder, open(Path(folder, "log"), "w+") as log:
        Path(folder, f"{module}.py").write_text(text)
        with subprocess.Popen([*command, f"{module}.py"], cwd=folder, env=ENVIRONMENT, stdout=log, stderr=log) as child:
            _, status, usage = os.wait4(child.pid, 0)
        if os.WIFSIGNALED(status):
            raise SystemExit(f"Pythran was killed while it built {module}")
        for extension in Path(folder).glob("*.so"):
            extension.replace(CACHE / extension.name)
        log.seek(0)
        record = {"built": status == 0, "cpu": usage.ru_utime + usage.ru_stime, "log": log.read()[-2000:]}
    _record(module).write_text(json.dumps(record))

"""Run tests in another Python, the guest, while this process cross-builds their kernels for it.

A guest is a module or an object with `TARGET`, `python()`, `environment(*paths, **variables)` and `path(local)`:
`support.foreign`, `support.windows`, or a `support.macos.Mac`. `support.guest` is the other end.
"""

import contextlib
import itertools
import os
import pickle
import re
import secrets
import shlex
import threading
import traceback
from dataclasses import replace
from multiprocessing.connection import Listener

from kernelyard.pipeline.package.contents import Package
from kernelyard.pipeline.package.outputs import write_package
from kernelyard.tasks.analyze import analyze
from kernelyard.tasks.codegen import codegen
from kernelyard.tasks.link.extension import link
from kernelyard.tasks.optimize import optimize
from kernelyard.tasks.parse import parse
from kernelyard.tasks.rewrite import rewrite
from support import handmade
from support.loading import export
from support.tools import REPOSITORY, output, source_view

#: The tests that need only NumPy and the package that HANDMADE_PACKAGE names.
STANDALONE_TESTS = [
    f"tests/tasks/runtime/test_{topic}.py"
    for topic in ("arrays", "calls", "memory", "plain_functions", "routines", "scalars")
]

#: The tests that compare compiled kernels with Python.
SEMANTIC_TESTS = [
    *(f"tests/tasks/{name}" for name in ("semantics", "lowerings", "codegen/test_vectors.py")),
    *(
        f"tests/tasks/runtime/test_{topic}.py"
        for topic in ("copies", "copied_arguments", "error_state", "python_calls")
    ),
    "tests/tasks/optimize/test_threads.py",
    "tests/tasks/codegen/test_nests.py::test_answers_and_writes_before_an_exception",
]

#: Where architectures and systems differ most. No sample leaves these out.
ALWAYS = ["tests/tasks/semantics/test_traps.py"]

#: These import Hypothesis, SciPy or Numba, which an emulated Python does not have.
NEED_NATIVE_LIBRARIES = [
    "tests/tasks/semantics/test_generated*",
    "tests/tasks/lowerings/test_special.py",
    "tests/tasks/lowerings/test_user_ufuncs.py",
    "tests/tasks/lowerings/numba",
]


def _link(kernels, group, target, vector_bits):
    """Each kernel is a function's key, the functions that it reaches, and its signatures."""
    exports = []
    for number, (key, functions, signatures) in enumerate(kernels):
        units = {each.key: rewrite(parse(each), group) for each in functions.values()}
        programs = (optimize(analyze(units, key, signature, group), group) for signature in signatures)
        tuned = replace(target, vector_bits=vector_bits)
        codes = [codegen(program, tuned, f"ky_job{number}_{k}") for k, program in enumerate(programs)]
        exports.append(export(functions[key], codes, name=f"kernel{number}"))
    return link(exports, target)


def _serve(listener, guest, folder):
    with contextlib.suppress(EOFError, ConnectionError), listener.accept() as connection:
        connection.send(guest.TARGET)
        for number in itertools.count():
            request = connection.recv_bytes()
            try:
                kernels, group, vector_bits = pickle.loads(request)
                extension = _link(kernels, group, guest.TARGET, vector_bits)
                answer = guest.path(write_package(folder, Package(f"crossed_{number}", None, (extension,))))
            except Exception as error:
                error.add_note(traceback.format_exc())
                answer = error
            connection.send(answer)


@contextlib.contextmanager
def _builder(guest, folder):
    """Serve one guest, and give the variable by which it finds this process. Wine shares no pipe with its parent."""
    key = secrets.token_hex(16)
    with Listener(("127.0.0.1", 0), authkey=key.encode()) as listener:
        threading.Thread(target=_serve, args=(listener, guest, folder), daemon=True).start()
        yield {"CROSS_BUILDER": f"{listener.address[1]} {key}"}


def _pytest(guest, arguments, paths, variables):
    """How many tests passed. None may fail."""
    command = [
        *guest.python(),
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "--assert=plain",
        "-p",
        "no:cacheprovider",
        *arguments,
    ]
    printed = output(*command, cwd=REPOSITORY, env=guest.environment(*paths, **variables))
    print(printed)
    return int(re.search(r"(\d+) passed", printed)[1])


def run_runtime_tests(guest, folder):
    write_package(folder, handmade.package("hand", guest.TARGET))
    assert _pytest(guest, STANDALONE_TESTS, [folder], {"HANDMADE_PACKAGE": "hand"}) > 100


def run_semantic_tests(guest, folder, sample, *, emulated=False, also=()):
    """One in `sample` of the quick ones, or as the Makefile's SAMPLE and TESTS say."""
    sample = os.environ.get("SAMPLE") or sample
    chosen = [*SEMANTIC_TESTS, *also, *(f"--whole={path}" for path in (*ALWAYS, *also))]
    chosen += ["-m", ""] if sample == "all" else [f"--sample={sample}"]
    chosen = shlex.split(os.environ.get("TESTS", "")) or chosen
    ignored = [f"--ignore-glob={pattern}" for pattern in NEED_NATIVE_LIBRARIES if emulated]
    options = ["-p", "support.guest", *ignored, *["--without-llvm"] * emulated]
    with _builder(guest, folder) as variables:
        passed = _pytest(guest, [*options, *chosen], [source_view(), REPOSITORY / "tests"], variables)
    assert passed > 50 or os.environ.get("TESTS")

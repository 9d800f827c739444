"""Run a kernel's GPU lowering on the CPU, one simulated thread after another.

The LLVM text is the one that becomes PTX. Only the triple differs, the C library stands in for libdevice, and the
thread registers are read from an array that the launch fills.
"""

import ctypes
import itertools
import linecache
import random
import re
import struct
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from kernelyard.tasks.codegen import llvm
from kernelyard.tasks.cuda import codegen, functions
from kernelyard.tasks.cuda.model import STATUS_WORDS
from kernelyard.tasks.cuda.program import llvm_text
from kernelyard.tasks.link.toolchain import zig
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.targets import DEVICES, host_target
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.render import render
from kernelyard.tasks.resolve.signatures import parse_signature
from support.compare import assert_same, outcome, program, type_of
from support.generated.programs import namespace

TARGET = DEVICES["cuda-sm_80"]

#: Grids and blocks: one thread, fewer threads than iterations, more, and every axis in use.
SHAPES = [((1,), (1,)), ((3,), (2,)), ((5,), (32,)), ((2, 3, 2), (3, 2, 2))]

_REGISTERS = [f"{name}.{axis}" for name in ("ctaid", "tid", "nctaid", "ntid") for axis in "xyz"]
_folder = tempfile.TemporaryDirectory(prefix="kernelyard-tests-")


def _for_cpu(text):
    def reader(match):
        address = f"getelementptr (i32, ptr @registers, i64 {_REGISTERS.index(match[1])})"
        return f"define internal i32 @read.{match[1]}() {{\n%value = load i32, ptr {address}\nret i32 %value\n}}"

    text = re.sub(r"^declare i32 @llvm\.nvvm\.read\.ptx\.sreg\.([\w.]+)\(\).*", reader, text, flags=re.MULTILINE)
    text = text.replace("@llvm.nvvm.read.ptx.sreg.", "@read.").replace(f"@{functions.PREFIX}", "@")
    return text.replace("ptx_kernel ", "") + "\n@registers = global [12 x i32] zeroinitializer"


def _c_value(value):
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return np.ctypeslib.as_ctypes_type(value.dtype)(value.item())


def ptx_parameter_sizes(ptx):
    (declared,) = re.findall(r"\.entry \w+\((.*?)\)", ptx, re.DOTALL)
    return [int(bits) // 8 for bits in re.findall(r"\.param \.[a-z](\d+)", declared)]


class Simulated:
    def __init__(self, function, signature):
        self.function = function
        self.program = program(function, signature, "loops")
        cpu = host_target()
        disguised = replace(TARGET, triple=cpu.triple, cpu=cpu.cpu, features=cpu.features)
        text, self.convention = llvm_text(self.program, disguised, GROUPS["loops"], function.__name__)
        folder = Path(tempfile.mkdtemp(dir=_folder.name))
        (folder / "kernel.o").write_bytes(llvm.object_code(_for_cpu(text), cpu))
        zig(["ld.lld", "-shared", "-o", "kernel.so", "kernel.o"], folder)
        self._library = ctypes.CDLL(str(folder / "kernel.so"))

    def assemble(self, target=TARGET):
        """The real thing, whose parameters must be those that the simulation takes."""
        code = codegen(self.program, target, GROUPS["loops"], self.function.__name__)
        sizes = [8 if slot.type == "pointer" else np.dtype(slot.type).itemsize for slot in code.launch.slots]
        assert code.launch == self.convention
        assert ptx_parameter_sizes(code.ptx) == [8, *sizes]
        assert code.cubin.startswith(b"\x7fELF")
        assert code.launch.entry.encode() in code.cubin
        return code

    def launch(self, grid, block, parameters, only=None):
        """As CuPy would, from arrays and NumPy scalars. Threads run in no order; `only` picks some by their number."""
        grid, block = (*grid, 1, 1)[:3], (*block, 1, 1)[:3]
        threads = [place[::-1] for place in itertools.product(*map(range, (*block, *grid)[::-1]))]
        threads = random.Random(0).sample(threads, len(threads)) if only is None else [threads[k] for k in only]
        registers = (ctypes.c_int32 * len(_REGISTERS)).in_dll(self._library, "registers")
        entry, values = self._library[self.convention.entry], list(map(_c_value, parameters))
        for place in threads:
            registers[:] = (*place[3:], *place[:3], *grid, *block)
            entry(*values)

    def __call__(self, args, shape=SHAPES[1], only=None):
        """The exception's name and message, or None."""
        parameters = [status := np.zeros(STATUS_WORDS, np.int64)]
        for slot in self.convention.slots:
            value = eval(f"argument{slot.path}", {"argument": args[slot.argument]})
            parameters.append(value if slot.type == "pointer" else np.dtype(slot.type).type(value))
        self.launch(*shape, parameters, only)
        if status[0]:
            raised = self.convention.errors[status[0] - 1]
            return raised.exception, raised.message.format(*struct.unpack_from(raised.values, status, 8))
        return None


def written(source):
    """The function `kernel` that this text defines."""
    path = f"<grid {hash(source)}>"
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    scope = {**namespace(), "prange": range}
    exec(compile(source, path, "exec"), scope)
    return scope["kernel"]


def same_on_grid(function, *calls, signature=None, rtol=0.0, atol=0.0):
    """Assemble a kernel, and compare its simulated launches with CPython. Each call is a factory of arguments."""
    kernel = Simulated(function, signature or tuple(map(type_of, calls[0]())))
    kernel.assemble()
    for make in calls:
        _, error = outcome(function, theirs := make())
        for shape in SHAPES:
            raised = kernel(ours := make(), shape)
            assert (raised and raised[0]) == (error and error.__name__), f"{raised} for the arguments {make()!r}"
            if error is None:
                assert_same(ours, theirs, rtol, atol)
    return kernel


def refusal_on_grid(function, signature, group="loops"):
    """The error as the kernel's author would see it. It must come while the LLVM text is written, or before."""
    describer = Describer()
    with pytest.raises(CompileError) as caught:
        llvm_text(program(function, signature, group, describer), TARGET, GROUPS[group], function.__name__)
    return render(caught.value, describer.sources, function.__name__, parse_signature(signature))

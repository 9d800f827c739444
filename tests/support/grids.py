"""Run a kernel's GPU lowering on the CPU, one simulated thread after another.

The LLVM text is the one that becomes PTX. Only the triple differs, the C library stands in for libdevice, and the
thread registers are read from an array that the launch fills.
"""

import ctypes
import functools
import linecache
import math
import re
import struct
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from kernelyard.tasks.codegen import llvm
from kernelyard.tasks.cuda import codegen, functions
from kernelyard.tasks.cuda.atomics import UPDATE
from kernelyard.tasks.cuda.grid import GRID
from kernelyard.tasks.cuda.kernel import Kernel
from kernelyard.tasks.cuda.model import FINISHED_WORD, STATUS_WORDS
from kernelyard.tasks.cuda.plan import map_to_grids
from kernelyard.tasks.cuda.program import llvm_text
from kernelyard.tasks.ir.builder import Builder, building
from kernelyard.tasks.link.clang import compile_c
from kernelyard.tasks.link.runtime import SOURCES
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
    entries = re.findall(r"^define ptx_kernel void @(\w+)\((.*?)\)", text, flags=re.MULTILINE)
    launchers = [_launcher(*entry) for entry in entries]
    text = text.replace("ptx_kernel void", "void").replace('syncscope("device") ', "")
    return "\n".join([text, "@registers = global [12 x i32] zeroinitializer", *launchers])


def _launcher(entry, declared):
    """A function that runs an entry once for each row of registers, on parameters that lie a word apart."""
    loads, args = [], []
    for k, parameter in enumerate(declared.split(", ")):
        kind = parameter.split()[0]
        loads += [f"%at{k} = getelementptr i64, ptr %words, i64 {k}", f"%arg{k} = load {kind}, ptr %at{k}"]
        args.append(f"{kind} %arg{k}")
    return f"""
        define void @launch.{entry}(ptr %words, ptr %rows, i64 %count) {{
        entry:
          {chr(10).join(loads)}
          br label %thread
        thread:
          %k = phi i64 [0, %entry], [%next, %thread]
          %row = getelementptr [12 x i32], ptr %rows, i64 %k
          %values = load [12 x i32], ptr %row
          store [12 x i32] %values, ptr @registers
          call void @{entry}({", ".join(args)}) noinline
          %next = add i64 %k, 1
          %more = icmp ult i64 %next, %count
          br i1 %more, label %thread, label %end
        end:
          ret void
        }}"""


def _raw(value):
    return struct.pack("P", value.ctypes.data) if isinstance(value, np.ndarray) else value.tobytes()


def _decoded(result, head):
    if result.type in ("none", "tuple"):
        return tuple(_decoded(item, head) for item in result.items) if result.type == "tuple" else None
    if result.type == "union":
        return _decoded(result.items[head[result.word]], head)
    dtype = np.dtype(result.type.removeprefix("numpy."))
    size = dtype.itemsize // (parts := 2 if dtype.kind == "c" else 1)
    (number,) = np.frombuffer(b"".join(head[result.word + k].tobytes()[:size] for k in range(parts)), dtype)
    return number if result.type.startswith("numpy.") else number.item()


def ptx_parameter_sizes(ptx, entry=r"\w+"):
    declared = re.search(rf"\.entry {entry}\((.*?)\)", ptx, re.DOTALL)[1]
    return [int(bits) // 8 for bits in re.findall(r"\.param \.[a-z](\d+)", declared)]


@functools.cache
def _intrinsics():
    """A CPU calls a routine for a division of 128 bits, which LLVM writes out for a GPU."""
    return compile_c("intrinsics.c", SOURCES, host_target())


class Simulated:
    def __init__(self, function, signature):
        self.function = function
        self.program = program(function, signature, "loops")
        cpu = host_target()
        disguised = replace(TARGET, triple=cpu.triple, cpu=cpu.cpu, features=cpu.features)
        text, self.convention = llvm_text(self.program, disguised, GROUPS["loops"], function.__name__)
        folder = Path(tempfile.mkdtemp(dir=_folder.name))
        (folder / "kernel.o").write_bytes(llvm.object_code(_for_cpu(text), cpu))
        (folder / "intrinsics.o").write_bytes(_intrinsics())
        zig(["ld.lld", "-shared", "--gc-sections", "-o", "kernel.so", "kernel.o", "intrinsics.o"], folder)
        self.library_path = folder / "kernel.so"
        self._library = ctypes.CDLL(str(self.library_path))
        types = [slot.type for slot in self.convention.slots]
        self.parameter_sizes = [8, *(8 if kind == "pointer" else np.dtype(kind).itemsize for kind in types)]
        self._orders = np.random.default_rng(0)

    def assemble(self, target=TARGET):
        """The real thing, whose parameters must be those that the simulation takes."""
        code = codegen(self.program, target, GROUPS["loops"], self.function.__name__)
        assert code.launch == self.convention
        steps = code.launch.steps
        entries = list(filter(None, [code.launch.entry, steps and steps.control, steps and steps.grid]))
        assert all(ptx_parameter_sizes(code.ptx, entry) == self.parameter_sizes for entry in entries)
        assert code.cubin.startswith(b"\x7fELF")
        assert all(entry.encode() in code.cubin for entry in entries)
        return code

    def launch_raw(self, entry, grid, block, parameters, only=None):
        """From each parameter's bytes. Threads run in a new order each time; `only` picks some by their number."""
        assert list(map(len, parameters)) == self.parameter_sizes
        grid, block = (*grid, 1, 1)[:3], (*block, 1, 1)[:3]
        threads = self._orders.permutation(math.prod(grid + block)) if only is None else only
        places = np.unravel_index(threads, block + grid, order="F")
        rows = np.empty((len(threads), len(_REGISTERS)), np.int32)
        rows[:, :6], rows[:, 6:] = np.transpose(places[3:] + places[:3]), grid + block
        words = b"".join(parameter.ljust(8, b"\0") for parameter in parameters)
        self._library[f"launch.{entry}"](words, ctypes.c_void_p(rows.ctypes.data), ctypes.c_int64(len(rows)))

    def launch(self, grid, block, parameters, only=None, entry=None):
        """As CuPy would, from arrays and NumPy scalars."""
        self.launch_raw(entry or self.convention.entry, grid, block, list(map(_raw, parameters)), only)

    def parameters(self, args):
        """The value of each slot."""
        slots = self.convention.slots
        values = [eval(f"argument{slot.path}", {"argument": args[slot.argument]}) for slot in slots]
        return [x if s.type == "pointer" else np.dtype(s.type).type(x) for s, x in zip(slots, values, strict=True)]

    def run(self, args, shape=SHAPES[1], only=None):
        """The result, and the exception's name and message or None."""
        steps, result = self.convention.steps, None
        if steps is None:
            self.launch(*shape, [state := np.zeros(STATUS_WORDS, np.int64), *self.parameters(args)], only)
        else:
            state = np.full(steps.state_words, 0x5A5A5A5A5A5A5A5A)
            state[: steps.head_words] = 0
            parameters = [state, *self.parameters(args)]
            self.launch((1,), (1,), parameters, entry=steps.control)
            self.batches = 0
            while not (self.batches and state[FINISHED_WORD]):
                self.batches += 1
                for _ in range(steps.rounds):
                    self.launch(*shape, parameters, only, steps.grid)
                    self.launch((1,), (1,), parameters, entry=steps.control)
            result = None if state[0] else _decoded(steps.result, state[: steps.head_words])
        if not state[0]:
            return result, None
        raised = self.convention.errors[state[0] - 1]
        return None, (raised.exception, raised.message.format(*struct.unpack_from(raised.values, state, 8)))

    def __call__(self, args, shape=SHAPES[1], only=None):
        """The exception's name and message, or None."""
        return self.run(args, shape, only)[1]


def written(source):
    """The function `kernel` that this text defines."""
    path = f"<grid {hash(source)}>"
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    scope = {**namespace(), "prange": range}
    exec(compile(source, path, "exec"), scope)
    return scope["kernel"]


def same_on_grid(function, *calls, signature=None, rtol=0.0, atol=0.0, assemble=True):
    """Assemble a kernel, and compare its simulated launches with CPython. Each call is a factory of arguments."""
    kernel = Simulated(function, signature or tuple(map(type_of, calls[0]())))
    if assemble:
        kernel.assemble()
    for make in calls:
        expected, error = outcome(function, theirs := make())
        for shape in SHAPES:
            result, raised = kernel.run(ours := make(), shape)
            assert (raised and raised[0]) == (error and error.__name__), f"{raised} for the arguments {make()!r}"
            if error is None:
                assert_same((result, ours), (expected, theirs), rtol, atol)
    return kernel


def atomics_in(function, args):
    """How many atomic updates the kernel's first parallel loop has."""
    kernel = Kernel(program(function, tuple(map(type_of, args)), "loops"))
    with building(Builder(GROUPS["loops"])):
        map_to_grids(kernel, 0)
    first = next(s for s, _ in kernel.walk(kernel.entry.region) if s.op is GRID)
    return sum(s.op is UPDATE for s, _ in kernel.walk(first.regions[0]))


def refusal_on_grid(function, signature, group="loops"):
    """The error as the kernel's author would see it. It must come while the LLVM text is written, or before."""
    describer, parsed = Describer(), parse_signature(signature) if isinstance(signature, str) else signature
    with pytest.raises(CompileError) as caught:
        llvm_text(program(function, signature, group, describer), TARGET, GROUPS[group], function.__name__)
    return render(caught.value, describer.sources, function.__name__, parsed)

"""The exports of handmade.c."""

import functools
import re
from pathlib import Path

import numpy as np

from kernelyard.pipeline.package.contents import Package
from kernelyard.tasks.link.assembler import assemble
from kernelyard.tasks.link.clang import compile_c
from kernelyard.tasks.link.extension import link
from kernelyard.tasks.link.parameters import parameters_of
from kernelyard.tasks.link.runtime import SOURCES
from kernelyard.tasks.link.toolchain import scratch
from kernelyard.tasks.model import types
from kernelyard.tasks.model.functions import Callee, External, Function, NamedTuple
from kernelyard.tasks.model.interface import Export, Interface, MachineCode, NumPyRoutine
from kernelyard.tasks.resolve.signatures import parse_signature

VECTOR, STRIDED = "float64[::1]", "float64[:]"
DOC = 'Add up `x`: "naïvely".\n\n    Ends */ no /* comment ??/\n    or line \\\n    #error nor """ a string.\0'

CONSTANTS = {
    "tolerance": 0.0,
    "count": 3,
    "mode": "fast",
    "limit": float("inf"),
    "missing": float("nan"),
    "pair": (1, 2j),
    "point": NamedTuple(("x", "y"), (1.0, 2.0)),
    "single": np.float32(0.1),
    "weights": np.asfortranarray(np.arange(6, dtype=np.int16).reshape(2, 3)),
    "dtype": External("numpy", "float32"),
    "function": Callee("key"),
}


def code(symbol, parameters, result, written=(), returned=(), lengthy=False, recursive=False, routines=()):
    """With no object: all the kernels are in one, which `exports` adds."""
    result = parse_signature(f"({result},)")[0] if isinstance(result, str) else result
    usage = frozenset(written), frozenset(returned)
    interface = Interface(parse_signature(parameters), result, *usage, lengthy, recursive, frozenset(routines))
    return MachineCode(symbol, b"", interface)


def kernel(header, *codes, group="numpy", primary=True, doc=None, **defaults):
    function = Function("", "", f"def {header}:\n    pass", {}, defaults, ())
    return Export(re.match(r"\w+", header)[0], group, primary, doc, parameters_of(function), codes)


def choice(header, *signatures, **options):
    """A kernel that returns the number of the signature that was chosen."""
    return kernel(header, *(code(f"number_{k}", each, "int") for k, each in enumerate(signatures)), **options)


def _echo(name, scalar):
    return kernel(f"{name}(x)", code(f"echo_{2 if scalar.kind == 'c' else 1}", f"({scalar},)", scalar))


def _routine(dtype):
    m = f"{dtype}[:, :]"
    routines = map(NumPyRoutine, ("matmul", "sort"), ("matmul", "sort"))
    return code("routine", f"(int, int, {m}, {m}, uint8[:, ::1])", "None", [2], lengthy=True, routines=routines)


_NUMBERED = parse_signature(f"(int, {VECTOR})")
_PAIRS = ", ".join(["(int, float)"] * 10)
_NESTED = f"(int, None, (complex64, {STRIDED}), ())"
_TWO = f"{VECTOR}, {VECTOR}"

KERNELS = (
    *(_echo(f"echo_{name}", scalar) for name, scalar in types.SCALARS.items()),
    kernel("nested(x)", code("echo_7", f"({_NESTED},)", _NESTED, returned=[0])),
    kernel("same_matrix(x)", code("echo_6", "(int64[:, :],)", "int64[:, :]", returned=[0])),
    kernel("same_0d(x)", code("echo_2", "(float32[()],)", "float32[()]", returned=[0])),
    kernel("binding(a, /, b, *, c)", code("echo_3", "(int, int, float)", "(int, int, float)"), b=2, c=0.5),
    kernel("größe(ä, int, register)", code("echo_3", "(int, int, int)", "(int, int, int)"), register=3),
    choice(f"constants(x, {', '.join(CONSTANTS)})", "(int,)", **CONSTANTS),
    choice("by_scalar(x)", "(int8,)", "(float32,)", "(float,)", "(int64,)"),
    choice("by_layout(x)", "(float64[:, :],)", "(float64[:, ::1],)", "(float32[::1, :],)", "(float32[:],)"),
    choice("by_both(x, s)", f"({VECTOR}, float32)", f"({STRIDED}, float64)", f"({VECTOR}, float)"),
    choice("by_count(x, y)", "(int,)", "(int, int)", f"(int, {VECTOR})", y=None),
    choice("grouped()", "()"),
    kernel("grouped()", code("number_1", "()", "int"), group="fast", primary=False),
    choice("sum()", "()", group="fast"),
    kernel("total(x)", code("total", f"({STRIDED},)", "float64", lengthy=True), doc=DOC),
    kernel("below_c(x)", code("below_c", "(float64[:, ::1],)", "float")),
    kernel("below_f(x)", code("below_f", "(float64[::1, :],)", "float")),
    kernel("last_complex(x)", code("last_complex", "(complex128[:],)", "complex")),
    kernel("accumulate(source, target)", code("accumulate", f"({_TWO})", "None", [1])),
    kernel("accumulate_from(source, target, start)", code("accumulate_from", f"({_TWO}, int)", VECTOR, [1], [1])),
    kernel("accumulate_and_view(source, target)", code("accumulate_and_view", f"({_TWO})", VECTOR, [1], [0])),
    kernel("reverse(x)", code("reverse", f"({STRIDED},)", STRIDED, returned=[0])),
    kernel("constant()", code("constant", "()", VECTOR)),
    kernel("zeros(rows, columns)", code("zeros", "(int, int)", "float64[:, ::1]")),
    kernel("shared(n)", code("shared", "(int,)", f"({_TWO}, {VECTOR})")),
    kernel("maybe(n)", code("maybe", "(int,)", types.OptionalType(types.TupleType(_NUMBERED)))),
    kernel("time_steps(steps, n)", code("time_steps", "(int, int)", "(int, float)", lengthy=True)),
    kernel("collect(n, fail)", code("collect", "(int, bool)", types.ListType(types.TupleType(_NUMBERED)))),
    kernel("fail(which)", code("fail", "(int,)", "None")),
    kernel("descend(n)", code("descend", "(int,)", "int", lengthy=True, recursive=True)),
    kernel("rendezvous(flags)", code("rendezvous", "(int64[::1],)", "int", [0], lengthy=True)),
    kernel("root(x)", code("root", "(float,)", "float")),
    kernel("weigh(pairs)", code("weigh", f"(({_PAIRS}),)", "float")),
    kernel("library_calls(x, n)", code("library_calls", "(float, int)", f"({'float, ' * 7})")),
    kernel("wide(a, b, c)", code("wide", "(int, int, int)", "(int, int, float, int)")),
    kernel("routine(which, dtype, a, b, out)", *map(_routine, types.DTYPES)),
)


@functools.cache
def _objects(target, with_numpy):
    """Some linkers refuse an undefined symbol even in code that nothing calls."""
    with scratch() as work:
        (work / "chosen.c").write_text("#define WITHOUT_NUMPY\n" * (not with_numpy) + '#include "handmade.c"')
        return compile_c("chosen.c", work, target, SOURCES, Path(__file__).parent), assemble("", target)


def exports(target, kernels=KERNELS):
    """The link wants an object for each symbol, so the first gets the real one and the others an empty one."""
    real, empty = _objects(target, any(kernel.name == "routine" for kernel in kernels))
    first = kernels[0].codes[0].symbol

    def filled(each):
        return MachineCode(each.symbol, real if each.symbol == first else empty, each.interface)

    return [Export(e.name, e.group, e.primary, e.doc, e.parameters, tuple(map(filled, e.codes))) for e in kernels]


@functools.cache
def extension(target):
    return link(exports(target), target)


def package(name, *targets, version="1.0"):
    return Package(name, version, tuple(map(extension, targets)))

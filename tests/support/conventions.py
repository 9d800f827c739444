"""Calls of plain C functions as clang makes them for a target, with more arguments than any has registers.

Systems differ in which registers they use, in whether a narrow argument takes a whole word of the stack, and in who
widens it. Each `callee_N` is a kernel that checks what it was passed, and `caller_N` calls its address from C.
"""

import random
import tempfile
from dataclasses import replace
from pathlib import Path

from kernelyard.pipeline.package.contents import Package
from kernelyard.pipeline.package.outputs import write_package
from kernelyard.tasks.link.assembler import assemble
from kernelyard.tasks.link.clang import compile_c
from kernelyard.tasks.link.extension import link
from kernelyard.tasks.link.runtime import SOURCES
from support.handmade import code, kernel
from support.tools import output

INTEGERS = {f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)}
C_TYPES = {"bool": "_Bool", **INTEGERS, "float32": "float", "float64": "double"}
VECTOR = "float64[:]"

_choices = random.Random(0)
#: The parameters of each function. Their results take each type in turn.
PROTOTYPES = [
    *([name] * 12 for name in C_TYPES),
    ["float32", "int8"] * 11,
    ["int64"] * 8 + ["float64"] * 8 + ["int8", "float32", "int16", "bool", "float64", "uint8", VECTOR, "uint16"],
    *(_choices.choices([*C_TYPES, VECTOR], k=count) for count in range(1, 33)),
]


def _value(name, place):
    """A C expression that no other argument equals. A signed one is negative, and an unsigned one has its top bit."""
    number = {"bool": place % 2, "float32": place + 0.25, "float64": place + 0.1}.get(name, -2 - place)
    return f"({C_TYPES[name]}){number}"


def _functions(number, parameters, result):
    c_types, arguments, checks, word = [], [], [], 0
    for place, name in enumerate(parameters):
        if name == VECTOR:
            word += 1  # Its owner comes from no argument.
            parts = [("double *", f"(double *){4096 + 8 * place}"), *(("int64_t", f"{k + place}") for k in (100, 200))]
        else:
            parts = [(C_TYPES[name], _value(name, place))]
        for c_type, value in parts:
            c_types.append(c_type)
            arguments.append(value)
            checks.append(f"if (*({c_type} const *)(in + {word}) != {value}) wrong = {place + 1};")
            word += 1
    returned = _value(result, 1)
    return f"""
KERNEL(callee_{number}) {{
    wrong = 0;
    {" ".join(checks)}
    *({C_TYPES[result]} *)out = {returned};
    return 0;
}}
KERNEL(caller_{number}) {{
    wrong = NOT_CALLED;
    double got = (({C_TYPES[result]} (*)({", ".join(c_types)}))in->pointer)({", ".join(arguments)});
    out->integer = wrong ? wrong : got == (double){returned} ? 0 : WRONG_RESULT;
    return 0;
}}
"""


_PRELUDE = """#include "kernelyard.h"
#define KERNEL(name) int32_t name(ky_call *call, const ky_word *in, ky_word *out)
enum { NOT_CALLED = -1, WRONG_RESULT = -2 };
/* Which argument, from 1. */
static volatile int wrong;
"""


def _package(target):
    text, exports = _PRELUDE, []
    for number, parameters in enumerate(PROTOTYPES):
        result = list(C_TYPES)[number % len(C_TYPES)]
        text += _functions(number, parameters, result)
        names = ", ".join(f"a{place}" for place in range(len(parameters)))
        callee = code(f"callee_{number}", f"({', '.join(parameters)},)", result)
        exports.append(kernel(f"callee_{number}({names})", callee))
        exports.append(kernel(f"caller_{number}(address)", code(f"caller_{number}", "(int,)", "int")))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "calls.c").write_text(text)
        objects = [compile_c("calls.c", Path(folder), target, SOURCES), *[assemble("", target)] * (len(exports) - 1)]
    filled = [replace(e, codes=(replace(e.codes[0], object=data),)) for e, data in zip(exports, objects, strict=True)]
    return Package("conventions", None, (link(filled, target),))


_SCRIPT = f"""import conventions as c
print(*(getattr(c, f"caller_{{k}}")(getattr(c, f"callee_{{k}}").address()) for k in range({len(PROTOTYPES)})))
"""


def check(guest, folder):
    """Insist that every call's arguments arrive, and that its result comes back."""
    write_package(folder, _package(guest.TARGET))
    printed = output(*guest.python(), "-c", _SCRIPT, env=guest.environment(folder))
    outcomes = zip(printed.split(), PROTOTYPES, strict=True)
    wrong = [f"{outcome} for {', '.join(parameters)}" for outcome, parameters in outcomes if outcome != "0"]
    assert not wrong, "\n".join(["the place of an argument that did not arrive, or -2 for a wrong result:", *wrong])

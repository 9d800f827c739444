"""Define the functions that a C library's header declares. Each only hands its arguments to the runtime."""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.link.assembler import string_literal
from kernelyard.tasks.link.c_functions import CFunction, identifier
from kernelyard.tasks.link.systems import system_of
from kernelyard.tasks.link.type_trees import parameter_tree, result_tree
from kernelyard.tasks.model.targets import Target


def _wrapper(function: CFunction, target: Target) -> str:
    interface, symbol = function.code.interface, system_of(target).symbol(function.code.symbol)
    parameters = [f"{value.c_type} a{k}" for k, value in enumerate(function.parameters)]
    parameters += [f"{value.c_type} *r{k}" for k, value in enumerate(function.results)]
    arguments = "".join(f"&a{k}, " for k in range(len(function.parameters)))
    results = "".join(f"r{k}, " for k in range(len(function.results)))
    return f"""
__attribute__((visibility("hidden"))) ky_entry ky_{function.name}_entry __asm__("{symbol}");
ky_status {function.name}({", ".join([*parameters, "ky_error *error"])}) {{
    static _Alignas(ky_type) const char parameters[] = {string_literal(parameter_tree(interface, {}))};
    static _Alignas(ky_type) const char result[] = {string_literal(result_tree(interface, {}))};
    return ky_call_from_c(ky_{function.name}_entry, {interface.recursive:d}, (const ky_type *)parameters,
                          (const ky_type *)result, (void *[]){{{arguments}0}}, (void *[]){{{results}0}}, error);
}}
"""


def c_wrappers(library: str, header: str, functions: Sequence[CFunction], target: Target) -> str:
    return (
        '#include "c_library/library.h"\n'
        f"#pragma GCC visibility push(default)\n{header}#pragma GCC visibility pop\n"
        f"void {identifier(library)}_release(void *owner) {{ ky_drop(0, owner); }}\n"
        + "".join(_wrapper(function, target) for function in functions)
    )

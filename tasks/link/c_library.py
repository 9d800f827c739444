"""Link a library's kernels for one target into shared and static libraries that need no Python."""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.link import runtime
from kernelyard.tasks.link.c_functions import c_functions, identifier
from kernelyard.tasks.link.c_header import c_header
from kernelyard.tasks.link.c_wrappers import c_wrappers
from kernelyard.tasks.link.clang import compile_c
from kernelyard.tasks.link.extension import kernel_objects
from kernelyard.tasks.link.linker import linker_of
from kernelyard.tasks.link.systems import system_of
from kernelyard.tasks.link.toolchain import LinkError, scratch
from kernelyard.tasks.link.type_trees import leaves
from kernelyard.tasks.model.interface import CLibrary, Export, Interface
from kernelyard.tasks.model.object_types import is_plain
from kernelyard.tasks.model.record_types import RecordsType
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.model.types import ArrayType, OptionalType, ScalarType, TupleType, Type


def _foreign_types(type_: Type) -> list[Type]:
    return [
        foreign
        for leaf in leaves(type_)
        if not isinstance(leaf, ScalarType | ArrayType | RecordsType)
        for foreign in (_foreign_types(leaf.present) if isinstance(leaf, OptionalType) else [leaf])
    ]


def c_refusal(interface: Interface) -> str | None:
    """Why a job cannot be in a C library, if it cannot."""
    needed = {
        "SciPy": {loop.name for loop in interface.loops if loop.needs_scipy},
        "NumPy": {routine.name for routine in interface.routines} | {loop.name for loop in interface.loops},
    }
    for library, names in needed.items():
        if names:
            listed = ", ".join(f"`{name}`" for name in sorted(names))
            return f"it calls {library}'s own {listed} at run time, and a C library has no {library}"
    if interface.python_calls:
        function = interface.python_calls[0].arguments.items[0]
        return f"it calls Python's own {function} at run time, and a C library has no Python"
    given = [kind for kind in leaves(TupleType(interface.parameters)) if not is_plain(kind)]
    if foreign := given or _foreign_types(interface.result):
        return f"a C function cannot take or return a `{foreign[0]}`; use an array"
    return None


def link_c_library(name: str, exports: Sequence[Export], target: Target) -> CLibrary:
    functions, types = c_functions(name, exports)
    for function in functions:
        if reason := c_refusal(function.code.interface):
            raise LinkError(f"`{function.export.name}` cannot be in a C library: {reason}")
    header = c_header(name, functions, types)
    with scratch() as work:
        (work / "wrappers.c").write_text(c_wrappers(name, header, functions, target), encoding="utf-8")
        wrappers = compile_c("wrappers.c", work, target, runtime.SOURCES)
    core = (*runtime.core_objects(target), *runtime.objects("c_library/*.c", target))
    objects = [*core, wrappers, *kernel_objects(exports)]
    exported = [f"{identifier(name)}_release", *(function.name for function in functions)]
    linker = linker_of(target)
    shared = linker.link_shared(objects, exported, target, system_of(target).format.shared_library.format(name))
    static = linker.link_static(objects, exported, identifier(name))
    return CLibrary(target, header, shared.binary, static, shared.imports)

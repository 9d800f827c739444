"""From LLVM text to an object file."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.targets import Target

#: The first line of a module that gains nothing by the optimiser, and is only tidied.
FEW_PASSES = "; Vectorised already.\n"
_SWITCHES = threading.Lock()
#: That of one which needs its scalar code optimised, but nothing vectorised.
SCALAR_PASSES = "; Vectorised elsewhere.\n"
#: Starts a further module, which is optimised alone and then linked in. What it defines is for the first one only.
NEXT_MODULE = "\n; The next module.\n"


@cache
def _disable_faulty_passes() -> None:
    # LLVM 22 turns a bitwise CRC into a table and shortens its loop, so any other value that leaves the loop is wrong.
    if llvm.llvm_version_info >= (22,):
        llvm.set_option("kernelyard", "--disable-loop-idiom-hashrecognize")


@cache
def _machine(target: Target) -> Any:
    # An older llvmlite may be installed for the sake of an older Numba's packs.
    if tuple(map(int, llvmlite.__version__.split(".")[:2])) < (0, 49):
        raise CompileError(
            f"native kernels need llvmlite 0.49 or later, and this is {llvmlite.__version__}",
            "build them in an environment that has Numba 0.67 or later, or no Numba",
        )
    _disable_faulty_passes()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=3, reloc="pic", codemodel="small"
    )


def optimized(text: str, target: Target, library: bytes = b"") -> Any:
    """`library` is bitcode that defines functions which the text declares."""
    # A context of its own, so that the code does not depend on what this process compiled before.
    context, (first, *others) = llvm.create_context(), text.split(NEXT_MODULE)
    module = _optimized(first, target, context, library)
    for other in others:
        part = _optimized(other, target, context)
        defined = [f.name for f in part.functions if not f.is_declaration and f.linkage == llvm.Linkage.external]
        module.link_in(part)
        for name in defined:
            module.get_function(name).linkage = "internal"
    return module


def _optimized(text: str, target: Target, context: Any, library: bytes = b"") -> Any:
    machine = _machine(target)
    with metrics.timed("llvm_parse"):
        module = llvm.parse_assembly(f'target datalayout = "{machine.target_data}"\n{text}', context)
        if library:
            linked = llvm.parse_bitcode(library, context)
            linked.triple, linked.data_layout = module.triple, module.data_layout
            module.link_in(linked)
        module.verify()
    with metrics.timed("llvm_optimize"):
        vectorises = not text.startswith(SCALAR_PASSES)
        tuning = llvm.create_pipeline_tuning_options(speed_level=3 if vectorises else 1)
        tuning.slp_vectorization = tuning.loop_vectorization = vectorises
        builder = llvm.create_pass_builder(machine, tuning)
        passes = _few_passes() if text.startswith(FEW_PASSES) else builder.getModulePassManager()
        passes.run(module, builder)
    return module


def _few_passes() -> Any:
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    return passes


@contextmanager
def _back_end_for(text: str) -> Iterator[None]:
    """Our vector loops index every array by one counter already, so strength reduction would take a quarter of the
    time and find nothing. Its switch is global, and Numba may be using the same LLVM, so it is put back."""
    with _SWITCHES:
        llvm.set_option("kernelyard", f"--disable-lsr={int(text.startswith(FEW_PASSES))}")
        try:
            yield
        finally:
            llvm.set_option("kernelyard", "--disable-lsr=0")


def object_code(text: str, target: Target) -> bytes:
    module = optimized(text, target)
    with metrics.timed("llvm_emit"), _back_end_for(text):
        return bytes(_machine(target).emit_object(module))


def assembly(text: str, target: Target, library: bytes = b"") -> str:
    module = optimized(text, target, library)
    with _back_end_for(text):
        return str(_machine(target).emit_assembly(module))

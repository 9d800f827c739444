"""The functions that a GPU kernel can call: LLVM's exact intrinsics, libdevice, and two of the runtime's own."""

from __future__ import annotations

import re
from functools import lru_cache

import llvmlite.binding as llvm

from kernelyard.tasks.cuda import toolkit

PREFIX = "__nv_"

_LIBM = """
    acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 fdim fma fmax fmin fmod hypot
    j0 j1 ldexp lgamma log log10 log1p log2 logb nextafter pow remainder sin sinh tan tanh tgamma y0 y1
"""
#: The C library's functions that libdevice has, with the same parameters, under its prefix.
LIBDEVICE = frozenset(name + suffix for name in _LIBM.split() for suffix in ("", "f"))

#: Those that become instructions. LLVM aborts on one that would need the C library.
INTRINSIC = re.compile(
    r"llvm\.(nvvm|assume|expect|fabs|copysign|floor|ceil|trunc|rint|round|roundeven|sqrt|fma|fmuladd|m(in|ax)(imum|num)"
    r"|abs|[su]m(in|ax)|ctpop|ctlz|cttz|bswap|bitreverse|fsh[lr]|[su](add|sub|mul)\.with\.overflow|[su](add|sub)\.sat)"
    r"(\.|$)"
)

#: What `runtime/numbers.c` is to a CPU. Their prefix keeps them apart from the entry of a kernel called `frexp`.
RUNTIME = {
    "ky_true_divide": """
        define internal double @runtime.ky_true_divide(double %rough, i64 %x, i64 %y) noinline {
        entry:
          %top = call i64 @llvm.abs.i64(i64 %x, i1 false)
          %bottom = call i64 @llvm.abs.i64(i64 %y, i1 false)
          %least = call i64 @llvm.umin.i64(i64 %top, i64 %bottom)
          %trivial = icmp eq i64 %least, 0
          br i1 %trivial, label %give_up, label %divide
        give_up:
          ret double %rough
        divide:
          %whole = udiv i64 %top, %bottom
          %left = urem i64 %top, %bottom
          br label %test
        test:  ; Long division, to a few bits more than a double has.
          %quotient = phi i64 [%whole, %divide], [%longer, %step]
          %rest = phi i64 [%left, %divide], [%smaller, %step]
          %unit = phi double [1.0, %divide], [%half, %step]
          %short = icmp ult i64 %quotient, u0x80000000000000
          br i1 %short, label %step, label %round
        step:
          %doubled = shl i64 %rest, 1
          %fits = icmp uge i64 %doubled, %bottom
          %bit = zext i1 %fits to i64
          %shifted = shl i64 %quotient, 1
          %longer = or i64 %shifted, %bit
          %taken = select i1 %fits, i64 %bottom, i64 0
          %smaller = sub i64 %doubled, %taken
          %half = fmul double %unit, 0.5
          br label %test
        round:
          %sticky = call i64 @llvm.umin.i64(i64 %rest, i64 1)
          %bits = or i64 %quotient, %sticky
          %rounded = uitofp i64 %bits to double
          %size = fmul double %rounded, %unit
          %signed = call double @llvm.copysign.f64(double %size, double %rough)
          ret double %signed
        }""",
    "ky_frexp": """
        declare double @__nv_frexp(double, ptr)
        define internal <2 x double> @runtime.ky_frexp(double %x) {
          %place = alloca i32
          %split = call double @__nv_frexp(double %x, ptr %place)
          %stored = load i32, ptr %place
          %size = call double @llvm.fabs.f64(double %x)
          %finite = fcmp olt double %size, 0x7FF0000000000000
          %fraction = select i1 %finite, double %split, double %x
          %whole = select i1 %finite, i32 %stored, i32 0
          %exponent = sitofp i32 %whole to double
          %first = insertelement <2 x double> poison, double %fraction, i32 0
          %pair = insertelement <2 x double> %first, double %exponent, i32 1
          ret <2 x double> %pair
        }""",
}


def with_libdevice_names(text: str) -> str:
    return re.sub(r"@(\w+)\(", lambda found: f"@{PREFIX}{found[1]}(" if found[1] in LIBDEVICE else found[0], text)


def library_for(text: str) -> bytes:
    """Bitcode for the functions of libdevice that a module declares."""
    names = frozenset(re.findall(rf"^\s*declare [^@\n]*@({PREFIX}\w+)", text, re.MULTILINE))
    return _extract(names) if names else b""


@lru_cache(maxsize=64)
def _extract(names: frozenset[str]) -> bytes:
    """Reading all of libdevice takes longer than the rest of a job, and a kernel's jobs need the same few functions."""
    library = llvm.parse_bitcode(toolkit.libdevice(), llvm.create_context())
    for function in library.functions:
        if not function.is_declaration and function.name not in names:
            function.linkage = "internal"
    llvm.initialize_all_targets()
    # libdevice asks for this setting as it is inlined, and without it takes approximate square roots of float32.
    llvm.set_option("kernelyard", "--nvvm-reflect-add=__CUDA_PREC_SQRT=1")
    machine = llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(library, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    for name in names:
        library.get_function(name).linkage = "linkonce_odr"  # So that it leaves the PTX once it is inlined.
    return bytes(library.as_bitcode())

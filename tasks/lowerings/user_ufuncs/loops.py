"""Analyse a core function inside the loop that a ufunc runs, so that it is inlined and vectorised as in any kernel.

    def f(x):                       def f(count, a0, s0, a1, s1):
        return 2 * x      gets          if s0 == 1 and s1 == 1:
                                            for i in range(count):
                                                store_result(core(argument(a0, i, 1, t0)), spec, i, (a1, 1))
                                        else:
                                            the same, with s0 and s1

`runtime/python/ufuncs.c` calls the loop, and `model/ufuncs.py` says with what.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from kernelyard.tasks.analyze import analyze
from kernelyard.tasks.analyze.calls import profile
from kernelyard.tasks.analyze.float_errors import reported_errors
from kernelyard.tasks.ir.units import Program, Unit
from kernelyard.tasks.lowerings.user_ufuncs import operands
from kernelyard.tasks.model.diagnostics import CompileError, Site
from kernelyard.tasks.model.functions import Callee, External, Function
from kernelyard.tasks.model.groups import NUMBA, Group
from kernelyard.tasks.model.interface import FLOAT_ERRORS
from kernelyard.tasks.model.jitted import JitOptions
from kernelyard.tasks.model.types import INT64, STRONG, ArrayType, ScalarType, Signature, Type
from kernelyard.tasks.model.ufuncs import MAX_OPERANDS, LoopSpec, parse_layout
from kernelyard.tasks.parse import parse
from kernelyard.tasks.resolve.keys import digest
from kernelyard.tasks.rewrite import rewrite

#: A core of so few statements gets a second copy for lengths so short, whose loops LLVM unrolls. The set-up of a vector
#: loop would take longer than the work.
_SMALL_CORE, _SHORT = 40, 4


def analyze_loop(units: Mapping[str, Unit], entry: str, signature: Signature, group: Group, spec: LoopSpec) -> Program:
    """As `analyze`, for the core function of a ufunc."""
    ranks = [*map(len, parse_layout(spec.layout).operands)] if spec.layout else [0] * len(signature)
    given = [*map(_first_core, signature, ranks)]
    returns = not spec.layout or len(signature) < len(ranks)
    returned = _returned(units, entry, signature, group, spec, ranks[len(signature) :]) if returns else []
    function = _loop(units[entry], signature, [*given, *returned], spec, NUMBA in group.dialects)
    parameters = (INT64, *(kind for core in (*given, *returned) for kind in (core, INT64)))
    try:
        program = analyze({**units, function.key: rewrite(parse(function), group)}, function.key, parameters, group)
    except CompileError as error:
        analyze(units, entry, signature, group)  # If the fault is the core's own, it is told without the loop.
        raise CompileError(error.message, error.hint, Site(entry, 1, 0, 1, 0)) from None
    errors = FLOAT_ERRORS if NUMBA in group.dialects else reported_errors(units.values(), signature)
    return replace(program, uses="", float_errors=errors)


def _first_core(kind: Type, rank: int) -> ArrayType:
    if isinstance(kind, ScalarType):
        return ArrayType(STRONG[kind], 0, "C")
    assert isinstance(kind, ArrayType)
    return kind if rank else ArrayType(kind.dtype, 0, "C")


def _returned(
    units: Mapping[str, Unit], entry: str, signature: Signature, group: Group, spec: LoopSpec, ranks: Sequence[int]
) -> list[ArrayType]:
    """The outputs that take the function's result. Only a layout says how many there are."""
    results = spec.results or operands.results_of(result := analyze(units, entry, signature, group).result)
    ranks = ranks or [0] * len(results)
    try:
        if len(results) != len(ranks):
            raise CompileError(f"the function returns {result}, and the layout has {len(ranks)} outputs")
        if len(signature) + len(ranks) > MAX_OPERANDS:
            raise CompileError(f"a ufunc may have {MAX_OPERANDS} inputs and outputs")
        dtypes = spec.results or [*map(operands.dtype_of, results, ranks)]
    except CompileError as error:
        raise CompileError(error.message, error.hint, Site(entry, 1, 0, 1, 0)) from None
    return [ArrayType(dtype, rank, "A" if rank else "C") for dtype, rank in zip(dtypes, ranks, strict=True)]


def _loop(core: Unit, signature: Signature, cores: Sequence[ArrayType], spec: LoopSpec, as_numba: bool) -> Function:
    parameters = core.entry.parameters
    dimensions = parse_layout(spec.layout).operands if spec.layout else [()] * len(cores)
    lengths: dict[str, str] = {}
    for k, names in enumerate(dimensions):
        for axis, name in enumerate(names):
            lengths.setdefault(name, name if name.isdigit() else f"a{k}.shape[{axis}]")

    def argument(k: int, step: str) -> str:
        keyword = f"{parameters.names[k]}=" if k >= parameters.positional else ""
        return (
            f"{keyword}argument({', '.join([f'a{k}', 'i', step, f't{k}', *map(lengths.__getitem__, dimensions[k])])})"
        )

    def loop(steps: Sequence[str], indent: str) -> str:
        call = f"core({', '.join(map(argument, range(len(signature)), steps))})"
        outputs = ", ".join(f"(a{k}, {steps[k]})" for k in range(len(signature), len(cores)))
        body = f"store_result({call}, spec, i, {outputs})" if outputs else call
        return f"{indent}for i in range(count):\n{indent}    {body}\n"

    steps = [f"s{k}" for k in range(len(cores))]
    text = f"def loop(count, {', '.join(f'a{k}, s{k}' for k in range(len(cores)))}):\n"
    if lengths:
        is_small = profile(core.entry).size <= _SMALL_CORE
        tests = [f"{length} <= {_SHORT}" for length in lengths.values() if is_small and not length.isdigit()]
    else:
        tests = [f"{step} == 1" for step in steps]
    if tests:
        text += f"    if {' and '.join(tests)}:\n{loop(steps if lengths else ['1'] * len(cores), ' ' * 8)}    else:\n"
    text += loop(steps, " " * (8 if tests else 4))
    references = {
        "core": Callee(core.key),
        "range": External("builtins", "range"),
        "spec": spec,
        **{name: External(operands.__name__, name) for name in ("argument", "store_result")},
        **{f"t{k}": kind for k, kind in enumerate(signature)},
    }
    options = JitOptions(checks_division=False) if as_numba else None
    return Function(
        digest(text, repr((references, options))), core.entry.name, text, references, {}, (core.key,), options
    )

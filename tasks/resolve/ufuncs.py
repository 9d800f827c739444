"""Read what `@vectorize` and `@guvectorize` have made: Numba's own objects, and the stand-ins of a `_jit.py`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from kernelyard.tasks.model.ufuncs import Identity, Ufunc, compact, parse_layout
from kernelyard.tasks.resolve.numba_types import spell_signature
from kernelyard.tasks.resolve.parallel_ufuncs import builder_of
from kernelyard.tasks.resolve.spelling import spell_array, spell_tuple
from kernelyard.tasks.resolve.stand_ins import is_numbas, role_of

#: By NumPy's codes, which Numba's builders keep.
_IDENTITIES: dict[int, Identity] = {0: 0, 1: 1, -1: None, -2: "reorderable"}


@dataclass(frozen=True, eq=False)
class Core:
    """A ufunc's core function, in the form of a dispatcher's stand-in, so that it is read with its options."""

    _kernelyard_role = "dispatcher"

    py_func: FunctionType
    declared: Sequence[Any]
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Decorated:
    ufunc: Ufunc
    core: Core
    #: In our spelling, with the result of an elementwise one where that is given. Empty if it compiles at each call.
    declared: tuple[str, ...]


#: Holding each value stops its id from being reused.
_read: dict[int, tuple[object, Decorated]] = {}


def is_ufunc(value: object) -> bool:
    return (
        role_of(value) == "ufunc"
        or is_numbas(value, "numba.np.ufunc.dufunc", "DUFunc")
        or is_numbas(value, "numba.np.ufunc.gufunc", "GUFunc")
        or builder_of(value) is not None
    )


def read_ufunc(value: Any) -> Decorated | None:
    if not is_ufunc(value):
        return None
    if id(value) not in _read:
        _read[id(value)] = value, _read_anew(value)
    return _read[id(value)][1]


def core_of(value: object) -> object:
    """A ufunc's core function, and any other value as it is."""
    decorated = read_ufunc(value)
    return decorated.core if decorated else value


def _read_anew(value: Any) -> Decorated:
    if role_of(value):
        function, options, declared = value.py_func, value.options, value.declared
        ufunc = Ufunc(compact(value.layout or ""), options.get("identity"), options.get("target") == "parallel")
    elif builder := _builder(value):
        function, declared = builder.py_func, () if getattr(value, "is_dynamic", False) else builder._sigs
        options = {**builder.nb_func.targetoptions, **getattr(builder, "targetoptions", {})}
        layout = compact(getattr(builder, "signature", ""))
        ufunc = Ufunc(layout, _IDENTITIES[builder.identity], builder is builder_of(value))
    else:
        function, declared = value._dispatcher.py_func, _compiled(value) if value._frozen else ()
        options = value.targetoptions
        ufunc = Ufunc("", "reorderable" if value.reorderable and value.identity is None else value.identity)
    options = {**options, "error_model": "numpy", "parallel": False, "inline": "never"}
    if not ufunc.layout:  # Numba takes them for `@vectorize`, and never applies them.
        options.pop("locals", None)
    core = Core(getattr(function, "py_func", function), () if ufunc.layout else tuple(declared), options)
    return Decorated(ufunc, core, _spelt(declared, results=not ufunc.layout))


def _builder(value: Any) -> Any:
    return builder_of(value) or getattr(value, "gufunc_builder", None)


def _compiled(value: Any) -> list[Any]:
    """The signatures that one of Numba's own objects has loops for."""
    builder = _builder(value)
    return list(builder._sigs) if builder else [each.signature for each in value._dispatcher.overloads.values()]


def _spelt(signatures: Sequence[Any], results: bool) -> tuple[str, ...]:
    """Those that a kernel's can express."""
    spellings = ((given, result if results else None) for given, result in map(spell_signature, signatures))
    return tuple(f"{result or ''}{spell_tuple([*map(str, given)])}" for given, result in spellings if all(given))


def used_signatures(value: Any) -> list[str]:
    """Those that its calls have needed. The narrowest are first, as NumPy takes the first that it can cast to."""
    import numpy as np

    decorated = read_ufunc(value)
    assert decorated is not None
    if role_of(value):
        loops = {loop for each in value._by_loops for loop in each}
    else:
        loops = {tuple(np.dtype(str(getattr(kind, "dtype", kind))) for kind in each.args) for each in _compiled(value)}
    usable = [loop for loop in loops if all(dtype.char in "?bhilqBHILQfdFD" for dtype in loop)]
    ordered = sorted(usable, key=lambda loop: [dtype.num for dtype in loop])
    return [*dict.fromkeys(core_signature(decorated.ufunc.layout, [dtype.name for dtype in loop]) for loop in ordered)]


def core_signature(layout: str, dtypes: Sequence[str]) -> str:
    """As Numba makes one for the dtypes of a call's operands."""
    names = ["boolean" if name == "bool" else name for name in dtypes]
    if not layout:
        return spell_tuple(names)
    inputs, outputs = parse_layout(layout)
    ranks = [*map(len, inputs), *(len(core) or 1 for core in outputs)]
    return spell_tuple(
        [spell_array(name, rank, "A") if rank else name for name, rank in zip(names, ranks, strict=False)]
    )

"""What a kernel calls when it calls a ufunc, or its `reduce`: a function that hands the core to an intrinsic."""

from __future__ import annotations

import functools
from types import MethodType
from typing import Any

from kernelyard.tasks.model.ufuncs import call_ufunc, parse_layout, reduce_ufunc
from kernelyard.tasks.resolve.ufuncs import read_ufunc

#: The name that the text defines.
NAME = "ufunc"

_REDUCE = f"""def {NAME}(array, axis=0, *, initial=None):
    return _reduce(_core, _declared, _identity, array, axis, initial)
"""


def source_of_call(value: Any) -> tuple[str, dict[str, Any]] | None:
    """The function's text and its globals. None for any other value."""
    owner = _owner_of_reduce(value)
    decorated = read_ufunc(value if owner is None else owner)
    if decorated is None:
        return None
    layout, function = decorated.ufunc.layout, decorated.core.py_func
    namespace = {"_core": decorated.core, "_declared": decorated.declared}
    if owner is not None:
        return (
            None if layout else (_REDUCE, namespace | {"_reduce": reduce_ufunc, "_identity": decorated.ufunc.identity})
        )
    counts = map(len, parse_layout(layout)) if layout else (function.__code__.co_argcount, 1)
    inputs, outputs = ([f"{letter}{k}" for k in range(count)] for letter, count in zip("xy", counts, strict=True))
    header = ", ".join([*inputs, *(f"{name}=None" for name in outputs), "*", "out=None"])
    text = f"def {NAME}({header}):\n    return _call(_core, _declared, _layout, out, {', '.join(inputs + outputs)})\n"
    return text, namespace | {"_call": call_ufunc, "_layout": layout}


def _owner_of_reduce(value: Any) -> object:
    """A stand-in's methods are partials."""
    if type(value) is functools.partial and type(value.func) is MethodType:
        is_reduce = len(value.args) == 1 and type(value.args[0]) is str and value.args[0] == "reduce"
        return value.func.__self__ if is_reduce else None
    is_method = type(value) is MethodType or type(value) is type(len)
    return value.__self__ if is_method and getattr(value, "__name__", "") == "reduce" else None

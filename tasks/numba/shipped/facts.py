"""List what went into an entry's key, so that a miss can be explained. Nothing is ever served by these facts."""

from __future__ import annotations

import dis
import enum
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core import types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher

from .bytecode import nested
from .differences import UNSHOWN, Facts, opaque
from .fingerprint import MARK, Fingerprint
from .origins import full_name, in_toolchain, module_of
from .requests import Request, settings

SIGNATURE = "the signature"
_LONGEST_VALUE = 60
_MOST_MEMBERS = 100
#: From Python 3.14, a small int is an instruction's own operand.
_LOAD_SMALL_INT = dis.opmap.get("LOAD_SMALL_INT")


def facts_of(request: Request) -> Facts:
    """Raises Unstorable."""
    found = [
        (SIGNATURE, spell(request.arguments)),
        ("the return type", str(request.return_type)),
        ("the options that it takes from its caller", _options(dict(request.inherited))),
        ("the ufunc's options", _options(request.options)),
        *_in_fingerprint(request.identity.fingerprint),
        *((f"Numba's setting {name}", value) for name, value in re.findall(r"(\w+)=(\S+)", settings())),
    ]
    seen: Counter[str] = Counter()
    facts = {}
    for name, value in found:
        facts[f"{name}{UNSHOWN}{seen[name]}" if seen[name] else name] = value
        seen[name] += 1
    return facts


def _in_fingerprint(fingerprint: Fingerprint) -> Iterator[tuple[str, str]]:
    for path, value, text in fingerprint.reads:
        yield path, _show(value) or _opaque(text)
    for (number, name), text in fingerprint.named_attributes():
        holder = fingerprint.items[number]
        # Pickle's state of any other object is an item, and is listed below.
        if callable(holder) or isinstance(holder, Mapping):
            yield f"{fingerprint.path_to(number)}.{name}", _show(vars(holder)[name]) or opaque(text)
    item: Any
    for number, (item, text) in enumerate(zip(fingerprint.items, fingerprint.texts, strict=True)):
        if isinstance(item, FunctionType):
            if item in fingerprint.outlined:
                yield from _in_function(item)
            elif item not in fingerprint.stubs and not in_toolchain(module_of(item)):
                yield f"the version of {full_name(item)}", text.rpartition("==")[2]
        elif isinstance(item, type | ModuleType):
            if not in_toolchain(item.__name__ if isinstance(item, ModuleType) else module_of(item)):
                yield _show(item) or item.__name__, _opaque(text)
        elif type(item) is dict and len(item) <= _MOST_MEMBERS:
            for key, value in item.items():
                yield fingerprint.path_to(number, key), _show(value) or opaque(full_name(type(value)))
        elif type(item) is list:
            yield fingerprint.path_to(number), _show(tuple(item)) or _opaque(text)
        elif isinstance(item, Dispatcher | CFunc):
            how = item._compiler
            declared = {name: kind for name, kind in how.locals.items() if name.isidentifier()}
            yield f"the options of {full_name(how.py_func)}", _options({**how.targetoptions, **declared})
        else:
            yield fingerprint.path_to(number), _opaque(text)


def _in_function(function: FunctionType) -> Iterator[tuple[str, str]]:
    name, codes = full_name(function), list(nested(function.__code__))
    steps = opaque(ascii([(_steps(code), code.co_names, code.co_varnames) for code in codes]))
    yield f"the code of {name}", steps
    # Constants correspond only while the rest of the code is the same.
    for constant in (constant for code in codes for constant in _constants(code)):
        if constant is not None and not isinstance(constant, CodeType | frozenset):
            yield f"a constant in {name}{steps}", _show(constant) or opaque(ascii(constant))
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    for default in defaults:
        yield f"a default of {name}", _show(default) or opaque(full_name(type(default)))


def _steps(code: CodeType) -> list[tuple[int, int]]:
    """Each instruction and its operand, unless that is a constant."""
    pairs = zip(code.co_code[::2], code.co_code[1::2], strict=True)
    return [(op, 0 if op == _LOAD_SMALL_INT else operand) for op, operand in pairs]


def _constants(code: CodeType) -> list[object]:
    small = [
        operand for op, operand in zip(code.co_code[::2], code.co_code[1::2], strict=True) if op == _LOAD_SMALL_INT
    ]
    # The first constant stays in the table even if nothing loads it from there.
    return [*(one for one in code.co_consts if not (type(one) is int and one in small)), *small]


def _opaque(text: str) -> str:
    """Items are numbered differently once anything before them has changed."""
    return opaque(re.sub(f"{MARK}\\d+;", "", text))


def _options(options: Mapping[str, Any]) -> str:
    shown = (
        f"{name}={sorted(value) if isinstance(value, set) else _show(value) or type(value).__name__}"
        for name, value in sorted(options.items())
    )
    return f"({', '.join(shown)})"


def _show(value: Any) -> str | None:
    """None unless it is short and alike in every process."""
    function = value.py_func if isinstance(value, Dispatcher) else value
    if isinstance(function, FunctionType | type):
        return full_name(function)
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, np.ndarray) and value.size <= 8 and value.dtype.kind in "biufc":
        text = f"{value.dtype}{value.tolist()}"
    elif isinstance(value, tuple) and len(value) <= 8:
        parts = [part for member in value if (part := _show(member))]
        text = _tuple(parts) if len(parts) == len(value) else ""
    elif isinstance(value, types.Number | types.Boolean | np.dtype):
        text = str(value)
    elif isinstance(value, str):
        # It could be a path of the machine that built the pack.
        text = "" if "/" in value or "\\" in value else repr(value)
    else:
        text = repr(value) if value is None or isinstance(value, int | float | complex | np.number) else ""
    return text if 0 < len(text) <= _LONGEST_VALUE else None


def spell(arguments: Sequence[Any]) -> str:
    """A signature as a config would have it, as far as that goes, and without addresses."""
    return _tuple([_spell(argument) for argument in arguments])


def _tuple(parts: Sequence[str]) -> str:
    return f"({', '.join(parts)}{',' * (len(parts) == 1)})"


def _spell(kind: Any) -> str:
    if type(kind) is types.Array:
        axes = [":"] * kind.ndim
        if axes and kind.layout in ("C", "F"):
            axes[-1 if kind.layout == "C" else 0] = "::1"
        return f"{'' if kind.mutable else 'readonly '}{_spell(kind.dtype)}[{', '.join(axes) or '()'}]"
    if isinstance(kind, types.Dispatcher):
        return full_name(kind.dispatcher.py_func)
    if isinstance(kind, types.Omitted):
        return f"default {getattr(kind.value, '__name__', None) or repr(kind.value)}"
    if isinstance(kind, types.BaseAnonymousTuple):
        return spell(kind.types)
    if isinstance(kind, types.ClassInstanceType):
        return str(kind.classname)
    return {types.none: "None", types.boolean: "boolean"}.get(kind) or str(kind)

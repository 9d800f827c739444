"""Make Numba emit code that means the same in another process, or mark it where that cannot be done."""

from __future__ import annotations

import io
import os
import re
import sys
import uuid
from pathlib import Path
from types import MethodType
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import base, config, consts, serialize, types
from numba.core.dispatcher import Dispatcher, LiftedCode

from kernelyard.tasks.numba.import_names import ImportNames
from kernelyard.tasks.numba.shipped import loading
from kernelyard.tasks.numba.shipped.origins import full_name

#: Follows a pickle inside machine code, where unpickling ignores it. Inlining carries it into every caller.
_PROBLEM_MARKER = re.compile(rb"<not portable: ([ -=?-~]+)>")


def install(names: ImportNames) -> None:
    _load_thread_count()
    _bind_addresses_late()
    _pickle_by_name(names)


def portability_problem(machine_code: bytes) -> str | None:
    found = _PROBLEM_MARKER.search(machine_code)
    return found[1].decode() if found else None


def _late_symbol(builder: Any, symbol: str, kind: Any, held: object = None) -> Any:
    loading.bind(symbol, held)
    return builder.module.globals.get(symbol) or ir.GlobalVariable(builder.module, kind, symbol)


def _load_thread_count() -> None:
    """Numba would freeze `numba.config.NUMBA_NUM_THREADS`, and the code would suit only machines of one size."""
    get_getattr, infer_getattr = base.BaseContext.get_getattr, consts.ConstantInference._infer_getattr

    def load(context: Any, builder: Any, *_: object) -> Any:
        return builder.load(_late_symbol(builder, loading.THREAD_COUNT, ir.IntType(64)))

    def lower(context: Any, owner: Any, attribute: str) -> Any:
        if attribute == "NUMBA_NUM_THREADS" and isinstance(owner, types.Module) and owner.pymod is config:
            return load
        return get_getattr(context, owner, attribute)

    def infer(inference: Any, owner: object, expression: Any) -> Any:
        if owner is config and expression.attr == "NUMBA_NUM_THREADS":
            inference._fail(expression)
        return infer_getattr(inference, owner, expression)

    base.BaseContext.get_getattr = lower
    consts.ConstantInference._infer_getattr = infer


def _bind_addresses_late() -> None:
    """A dispatcher that is passed on, and `get_num_threads`, are addresses that another process can supply."""
    embed, get_constant = base.BaseContext.add_dynamic_addr, base.BaseContext.get_constant_generic
    symbols: dict[object, str] = {}

    def constant(context: Any, builder: Any, kind: Any, value: object) -> Any:
        if not (isinstance(kind, types.Dispatcher) and isinstance(value, Dispatcher)):
            return get_constant(context, builder, kind, value)
        symbol = symbols.setdefault(value, loading.LATE + uuid.uuid4().hex)
        return _late_symbol(builder, symbol, ir.IntType(8), value)

    def address(context: Any, builder: Any, number: int, info: str) -> Any:
        for function in loading.THREADING:
            if number == llvm.address_of_symbol(function):
                return _late_symbol(builder, loading.LATE + function, ir.IntType(8))
        return embed(context, builder, number, info)

    base.BaseContext.get_constant_generic = constant
    base.BaseContext.add_dynamic_addr = address


def _pickle_by_name(names: ImportNames) -> None:
    """Machine code holds pickles of the classes that it raises and returns. A copy of a class is another class."""

    class Pickler(serialize.NumbaPickler):  # type: ignore[misc]
        problem = ""

        def reducer_override(self, thing: object) -> Any:
            if isinstance(thing, MethodType) and getattr(thing.__self__, thing.__name__, None) == thing:
                return getattr, (thing.__self__, thing.__name__)
            if isinstance(thing, LiftedCode):
                self.problem = "it has an `objmode` block, which Numba compiles when it first runs"
            elif isinstance(thing, type | Dispatcher) and not self.problem:
                default = super().reducer_override(thing) if isinstance(thing, type) else None
                if default is NotImplemented or (isinstance(thing, type) and thing.__module__ == "builtins"):
                    return default
                if reduced := names.reduce(thing):
                    return reduced
                self.problem = f"it hands Python {full_name(thing)}, which no import can name"
            return super().reducer_override(thing)

    def dumps(thing: object) -> bytes:
        buffer = io.BytesIO()
        pickler = Pickler(buffer, protocol=4)
        pickler.dump(_without_build_path(thing))
        if pickler.problem:
            plain = pickler.problem.replace("<", "(").replace(">", ")").encode("ascii", "backslashreplace")
            buffer.write(b"<not portable: %b>" % plain)
        return buffer.getvalue()

    serialize.dumps = dumps


def _without_build_path(thing: object) -> object:
    """An exception comes with the place that raises it. Tracebacks find a relative path through `sys.path`."""
    match thing:
        case tuple((exception, arguments, tuple((str(function), str(file), int(line))))):
            path = Path(os.path.abspath(file))
            roots = [root for root in map(os.path.abspath, sys.path) if path.is_relative_to(root)]
            relative = str(path.relative_to(max(roots, key=len))) if roots else path.name
            return exception, arguments, (function, relative, line)
    return thing

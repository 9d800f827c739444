"""The plain Python function behind a dispatcher, a ufunc, a static method or a `functools.partial`."""

from __future__ import annotations

import functools
import inspect
import linecache
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from kernelyard.tasks.model.jitted import JitOptions
from kernelyard.tasks.resolve import ufunc_calls
from kernelyard.tasks.resolve.dispatchers import is_dispatcher
from kernelyard.tasks.resolve.lazy_annotations import annotations_of

#: How the file name of a function that we wrote starts. Errors skip its frame.
GENERATED = "<kernelyard generated"

_Parameter = inspect.Parameter


@dataclass(frozen=True)
class WithOptions:
    """A function that is to be described together with the options of its Numba decorator."""

    function: FunctionType
    options: JitOptions


def python_function(value: Any) -> FunctionType | None:
    """A function that does what calling `value` does in CPython. `__wrapped__` is never followed.

    That of a ufunc can only be compiled.
    """
    if isinstance(value, FunctionType):
        return value
    if is_dispatcher(value):
        return python_function(value.py_func)
    if source := ufunc_calls.source_of_call(value):
        return generated_function(ufunc_calls.NAME, *source)
    if type(value) is staticmethod:
        return python_function(value.__func__)
    if type(value) is functools.partial:
        return _expand_partial(value)
    return None


def parameters(function: FunctionType) -> list[inspect.Parameter]:
    """The parameters that the code has, whatever `__signature__` or `__wrapped__` claim."""
    return list(inspect.signature(_undecorated(function)).parameters.values())


def _undecorated(function: FunctionType) -> FunctionType:
    bare = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    bare.__kwdefaults__ = function.__kwdefaults__
    bare.__annotations__ = {}
    return bare


def generated_function(name: str, text: str, namespace: dict[str, Any]) -> FunctionType:
    """The function that a text defines, with source that can be read like any other's."""
    path = f"{GENERATED} {text!r}>"
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    exec(compile(text, path, "exec"), namespace)
    function: FunctionType = namespace.pop(name)
    return function


def _expand_partial(partial: functools.partial[Any]) -> FunctionType | None:
    """Write `partial(f, 2, tol=0.1)` as `def f(x, *, tol=0.1): return _function(_bound0, x, tol=tol)`."""
    target = python_function(partial.func)
    if target is None:
        return None
    try:
        signature = inspect.signature(functools.partial(_undecorated(target), *partial.args, **partial.keywords))
    except ValueError:
        return None
    remaining = list(signature.parameters.values())
    namespace: dict[str, Any] = {"_function": partial.func}
    namespace.update({f"_bound{index}": value for index, value in enumerate(partial.args)})
    if any(p.kind in (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD) or p.name in namespace for p in remaining):
        return None
    arguments = list(namespace)[1:]
    arguments += [f"{p.name}={p.name}" if p.kind is _Parameter.KEYWORD_ONLY else p.name for p in remaining]
    header = inspect.Signature([p if p.default is p.empty else p.replace(default=None) for p in remaining])
    text = f"def partial{header}:\n    return _function({', '.join(arguments)})\n"
    function = generated_function("partial", text, namespace)
    defaulted = [p for p in remaining if p.default is not p.empty]
    function.__defaults__ = tuple(p.default for p in defaulted if p.kind is not _Parameter.KEYWORD_ONLY)
    function.__kwdefaults__ = {p.name: p.default for p in defaulted if p.kind is _Parameter.KEYWORD_ONLY}
    function.__annotations__ = {name: kind for name, kind in annotations_of(target).items() if name != "return"}
    function.__doc__ = vars(partial).get("__doc__", target.__doc__)
    return function

"""Find the kernels that a pattern names in a module, and describe each."""

from __future__ import annotations

import sys
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, cast

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, Opaque
from kernelyard.tasks.model.ufuncs import Ufunc
from kernelyard.tasks.resolve.callables import parameters, python_function
from kernelyard.tasks.resolve.declared import Unspellable, annotated_signature, naming_of, spells_objects, types_of
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.dispatchers import eager_signatures, is_dispatcher
from kernelyard.tasks.resolve.importing import Missing
from kernelyard.tasks.resolve.named_types import Naming
from kernelyard.tasks.resolve.pythran import export_of, exports_around
from kernelyard.tasks.resolve.results import Failure, Kernel, Parameter
from kernelyard.tasks.resolve.suggestions import suggestion
from kernelyard.tasks.resolve.ufuncs import core_of, read_ufunc


def matches(module: ModuleType, pattern: str) -> dict[str, object]:
    """The objects that a name or a glob picks, by name. Raises Missing if there are none."""
    if any(character in pattern for character in "*?["):
        found = {
            name: value
            for name, value in list(vars(module).items())
            if fnmatchcase(name, pattern) and _is_exported(module, name, value, private=pattern.startswith("_"))
        }
        if not found:
            raise Missing(f"no function that module `{module.__name__}` defines matches `{pattern}`")
        return found
    owner: Any = module
    path = pattern.split(".")
    for place, name in enumerate(path):
        if not hasattr(owner, name):
            where = ".".join([module.__name__, *path[:place]])
            known = (other for other in dir(owner) if not other.startswith("__"))
            raise Missing(f"`{where}` has no function `{name}`{suggestion(name, known)}")
        owner = getattr(owner, name)
    return {path[-1]: owner}


def _is_exported(module: ModuleType, name: str, value: object, private: bool) -> bool:
    """A glob takes a module's `__all__`, or else the public functions that it or its submodules make."""
    function = python_function(core_of(value))
    if function is None or (name.startswith("_") and not private):
        return False
    if hasattr(module, "__all__") and not private:
        return name in module.__all__
    home = sys.modules.get(function.__module__)
    if home is None or f"{home.__name__}.".startswith(f"{module.__name__}."):
        return True
    return not any(other is value for other in list(vars(home).values()))


def describe_kernel(describer: Describer, module: str, name: str, value: Any) -> Kernel | Failure:
    decorated, value = read_ufunc(value), core_of(value)
    failure = partial(Failure, name, is_ufunc=decorated is not None)
    try:
        constant = describer.constant(value)
    except CompileError as error:
        return failure(error.message)
    if not isinstance(constant, Callee):
        reason = constant.reason if isinstance(constant, Opaque) else "is not a Python function of your own"
        return failure(f"`{module}:{name}` cannot be a kernel: it {reason}")
    function = python_function(value)
    assert function is not None
    defaults = describer.functions[constant.key].defaults
    described = []
    for parameter in parameters(function):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            hint = "; a decorator added that, so name the undecorated function" if _is_wrapper(function) else ""
            starred = parameter.replace(annotation=parameter.empty)
            return failure(f"`{module}:{name}` cannot be a kernel: it takes `{starred}`{hint}")
        kind = cast(Any, parameter.kind.name.lower())
        described.append(Parameter(parameter.name, kind, parameter.name in defaults, defaults.get(parameter.name)))
    types = types_of(*namespaces_of(module, function))
    docstring = function.__doc__ if isinstance(function.__doc__, str) else None
    signatures, fallback, reason = _own_signatures(value, function, naming_for(module, function))
    jitted = is_dispatcher(value)
    key = constant.key
    kernel = Kernel(
        module, name, docstring, tuple(described), key, signatures, reason, jitted, types, fallback=fallback
    )
    if decorated:
        declared = decorated.declared
        return replace(kernel, ufunc=decorated.ufunc, declared=declared, signatures=declared or signatures, fallback=())
    export = export_of(function)
    return replace(kernel, ufunc=Ufunc()) if export and export.ufunc else kernel


def naming_for(module: str, function: FunctionType) -> Naming:
    """What the signatures of this kernel of this module call each dtype and namedtuple class."""
    return naming_of(*namespaces_of(module, function))


def namespaces_of(module: str, function: FunctionType) -> tuple[dict[str, Any], ...]:
    return function.__globals__, vars(sys.modules[module]) if module in sys.modules else function.__globals__


def _is_wrapper(function: FunctionType) -> bool:
    return hasattr(function, "__wrapped__")


def _own_signatures(
    value: object, function: FunctionType, naming: Naming
) -> tuple[tuple[str, ...], tuple[str, ...], str]:
    """Its signatures and their fallback, or why it has none."""
    reason = ""
    eager = tuple(eager_signatures(value)) if is_dispatcher(value) else ()
    try:
        annotated, fixed = (annotated_signature(function, naming, fixing_objects=fix) for fix in (False, True))
        # Under Numba, `list[float]` is often a loose word for an array.
        if annotated and fixed and not (eager and spells_objects(fixed, naming)):
            return (annotated,), (fixed,) if fixed != annotated else (), ""
    except Unspellable as error:
        reason = str(error)
    except NameError as error:
        reason = f"its annotations cannot be read: {error}"
    if eager:
        return eager, (), ""
    if export := export_of(function):
        return () if export.problem else export.signatures, (), export.problem
    nameless = exports_around(function).get("")
    return (), (), reason or (nameless.problem if nameless else "")

"""Pickle a compile request as a *recipe*, which another process can replay without running the workload."""

from __future__ import annotations

import contextlib
import functools
import importlib
import io
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from numba.core import compiler, serialize, types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu_options import FastMathOptions
from numba.core.dispatcher import Dispatcher
from numba.core.extending import overload
from numba.core.registry import CPUDispatcher
from numba.core.targetconfig import ConfigStack
from numba.core.typing import signature, templates
from numba.np.ufunc import parallel, ufuncbuilder, wrappers

from kernelyard.tasks.numba.import_names import ImportNames
from kernelyard.tasks.numba.shipped.bytecode import KEY
from kernelyard.tasks.numba.shipped.fingerprint import Fingerprint, Unstorable
from kernelyard.tasks.numba.shipped.plain_data import plain_attributes
from kernelyard.tasks.numba.shipped.requests import Inherited, Request

#: A ufunc loop: the kind and shape of each wrapper, from the kernel outwards.
Chain = tuple[tuple[str, tuple[Any, ...]], ...]

#: The type of a dispatcher that is passed as an argument holds it only weakly.
_copies: list[object] = []
_ABSENT = object()


@dataclass(frozen=True)
class Recipe:
    key: str
    #: Makes a dispatcher like the one that was asked: a callable and its arguments.
    maker: tuple[Callable[..., Any], tuple[Any, ...]]
    #: The dispatcher itself, if importing makes it. Its callers then need not compile it again.
    named: Any
    arguments: tuple[Any, ...]
    return_type: Any
    options: Mapping[str, object]
    inherited: Inherited
    loops: Sequence[Chain]
    #: Pickled, by module, name and any attributes or keys. They matter only if the workload changed them.
    globals: Mapping[tuple[str, ...], bytes]


def write(request: Request, loops: Sequence[Chain], names: ImportNames) -> bytes:
    values = {}
    for place, value in request.identity.fingerprint.globals.items():
        if not isinstance(value, ModuleType):
            with contextlib.suppress(Unstorable):
                values[place] = _dumps(value, names)
    named = request.owner if isinstance(request.owner, Dispatcher) and names.of(request.owner) else None
    signature_parts = request.arguments, request.return_type, request.options, request.inherited
    return _dumps(Recipe(request.identity.key, _maker(request.owner), named, *signature_parts, loops, values), names)


def replay(data: bytes, *, recorded_globals: bool) -> Request:
    """Compile what a recipe describes, and return the request that this made of Numba."""
    recipe: Recipe = pickle.loads(data)
    request = _request(recipe)
    if recorded_globals and request.identity.key != recipe.key:
        _restore_globals(recipe)
        request = _request(recipe)
    owner = request.owner
    wanted = recipe.arguments if recipe.return_type is None else signature(recipe.return_type, *recipe.arguments)
    with global_compiler_lock, _as_callee(recipe.inherited):
        result = owner.compile() if isinstance(owner, CFunc) else owner.compile(wanted, **recipe.options)
    for chain in recipe.loops:
        _build_loop(request, result, chain)
    return request


def _request(recipe: Recipe) -> Request:
    def asking(owner: Any) -> Request:
        function = owner.py_func if isinstance(owner, ufuncbuilder.UFuncDispatcher) else owner._compiler.py_func
        return Request(owner, function, recipe.arguments, recipe.return_type, recipe.options, recipe.inherited, False)

    named = recipe.named
    if named is not None and named._can_compile and recipe.arguments not in named.overloads and not recipe.inherited:
        request = asking(named)
        if request.identity.key == recipe.key:
            return request
    make, arguments = recipe.maker
    return asking(make(*arguments))


def _restore_globals(recipe: Recipe) -> None:
    for (module, *steps), data in recipe.globals.items():
        holder: Any = functools.reduce(_take, steps[:-1], sys.modules.get(module, _ABSENT))
        if holder is _ABSENT:
            continue
        step, value = steps[-1], pickle.loads(data)
        if (present := _take(holder, step)) is not _ABSENT and not _differ(present, value):
            continue
        # If it cannot be set, the key differs, and the job is refused for that.
        with contextlib.suppress(Exception):
            if step.startswith(KEY):
                holder[step.removeprefix(KEY)] = value
            else:
                setattr(holder, step, value)


def _take(holder: Any, step: str) -> object:
    if step.startswith(KEY):
        return holder.get(step.removeprefix(KEY), _ABSENT) if isinstance(holder, dict) else _ABSENT
    return getattr(holder, step, _ABSENT)


def _differ(present: object, recorded: object) -> bool:
    """A value that cannot be hashed whole, such as an overloaded function with such a body, is left as it is."""
    try:
        return present is not recorded and _digest(present) != _digest(recorded)
    except Unstorable:
        return False


def _digest(value: object) -> str:
    fingerprint = Fingerprint()
    return fingerprint.digest(fingerprint.describe(value))


@contextlib.contextmanager
def _as_callee(inherited: Inherited) -> Iterator[None]:
    if not inherited:
        yield
        return
    flags = compiler.Flags()
    flags.nrt = True
    for flag, value in inherited:
        setattr(flags, flag, FastMathOptions(set(value)) if flag == "fastmath" else value)
    with ConfigStack().enter(flags):
        yield


def _build_loop(request: Request, kernel: Any, chain: Chain) -> None:
    library, context, info = kernel.library, kernel.target_context, None
    for kind, shape in chain:
        if kind == "ufunc":
            types_ = ufuncbuilder._finalize_ufunc_signature(kernel, request.arguments, request.return_type)
            name = kernel.fndesc.llvm_func_name
            info = ufuncbuilder.build_ufunc_wrapper(library, context, name, types_, *shape, kernel)
        elif kind == "gufunc":
            info = wrappers.build_gufunc_wrapper(request.function, kernel, *map(list, shape), False, False)
        else:
            parallel._launch_threads()
            info = parallel.build_gufunc_kernel(library, context, info, kernel.signature, *shape)


def _maker(owner: Any) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    if isinstance(owner, ufuncbuilder.UFuncDispatcher):
        return ufuncbuilder.UFuncDispatcher, (owner.py_func, dict(owner.locals), dict(owner.targetoptions))
    how = owner._compiler
    parts = dict(how.locals), dict(how.targetoptions), how.pipeline_class
    if isinstance(owner, CFunc):
        return CFunc, (how.py_func, (owner._sig.args, owner._sig.return_type), *parts)
    return _dispatcher, (plain_attributes(owner), how.py_func, *parts)


def _dispatcher(attributes: Mapping[str, object], *arguments: object) -> Any:
    made = CPUDispatcher(*arguments)
    vars(made).update(attributes)
    return made


class _Pickler(serialize.NumbaPickler):  # type: ignore[misc]
    """By name where there is one. A function that is copied keeps its module's real globals, and its overloads."""

    names: ImportNames

    def reducer_override(self, thing: Any) -> Any:
        default = super().reducer_override(thing)
        copied = isinstance(thing, type | FunctionType) and default is not NotImplemented
        if not copied and not isinstance(thing, serialize.ReduceMixin | CFunc):
            return default
        if reduced := self.names.reduce(thing):
            return reduced
        if isinstance(thing, CFunc):
            return _compiled, (_maker(thing), None)
        if isinstance(thing, Dispatcher):
            fixed = [] if thing._can_compile else [result.signature for result in thing.overloads.values()]
            return _compiled, (_maker(thing), fixed)
        if isinstance(thing, FunctionType):
            return _reduce_function(thing) or default
        return default


def _dumps(thing: object, names: ImportNames) -> bytes:
    buffer = io.BytesIO()
    pickler = _Pickler(buffer, protocol=5)
    pickler.names = names
    try:
        pickler.dump(thing)
    except Exception as error:
        raise Unstorable(f"another process could not make it again ({error})") from None
    return buffer.getvalue()


def _compiled(maker: tuple[Callable[..., Any], tuple[Any, ...]], fixed_signatures: Sequence[Any] | None) -> Any:
    owner = maker[0](*maker[1])
    _copies.append(owner)
    if fixed_signatures is None:
        owner.compile()
    elif fixed_signatures:
        for fixed in fixed_signatures:
            owner.compile(fixed)
        owner.disable_compile()
    return owner


def _reduce_function(function: FunctionType) -> tuple[Any, ...] | None:
    module = function.__globals__.get("__name__", "")
    if getattr(sys.modules.get(module), "__dict__", None) is not function.__globals__:
        return None
    attributes = "__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__"
    cells = {}
    for number, cell in enumerate(function.__closure__ or ()):
        with contextlib.suppress(ValueError):
            cells[number] = cell.cell_contents
    overloads = [
        (
            template._overload_func,
            template._jit_options,
            template._strict,
            template._inline.value,
            template.prefer_literal,
        )
        for subject, declared in templates.builtin_registry.globals
        if subject is function and isinstance(declared, types.Function)
        for template in declared.templates
        if hasattr(template, "_overload_func")
    ]
    # Cells can lead back to the function, so they are filled once it exists.
    made = (
        function.__code__,
        module,
        {name: getattr(function, name) for name in attributes} | plain_attributes(function),
    )
    return _empty_function, made, (cells, overloads), None, None, _fill_function


def _empty_function(code: CodeType, module: str, attributes: Mapping[str, object]) -> FunctionType:
    cells = tuple(CellType() for _ in code.co_freevars)
    function = FunctionType(code, vars(importlib.import_module(module)), closure=cells)
    for name, value in attributes.items():
        setattr(function, name, value)
    return function


def _fill_function(function: FunctionType, state: tuple[Mapping[int, object], Sequence[tuple[Any, ...]]]) -> None:
    cells, overloads = state
    for number, cell in enumerate(function.__closure__ or ()):
        if number in cells:
            cell.cell_contents = cells[number]
    for implementation, *options in overloads:
        overload(function, *options)(implementation)


def as_direct_call(request: Request) -> Request:
    """The request that a direct call would make."""
    return replace(request, inherited=(), nested=False)

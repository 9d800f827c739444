"""Turn `[[kernel]]` tables into jobs, without compiling them."""

from __future__ import annotations

import fnmatch
import inspect
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from numba.core import types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc
from numpy import ufunc

from kernelyard.tasks.model import types as ours
from kernelyard.tasks.numba.model import Declaration, Job, Refusal
from kernelyard.tasks.numba.recipes import Chain
from kernelyard.tasks.numba.recorder import Recorder, job_for
from kernelyard.tasks.numba.scope import Scope
from kernelyard.tasks.numba.shipped.facts import spell
from kernelyard.tasks.numba.shipped.fingerprint import Unstorable
from kernelyard.tasks.numba.shipped.requests import Request
from kernelyard.tasks.resolve.suggestions import suggestion

_PYTHON_SCALARS = {"bool": "boolean", "int": "int64", "float": "float64", "complex": "complex128"}


class DeclarationError(Exception):
    def __init__(self, key: str, message: str) -> None:
        self.key, self.message = key, message


def jobs_of(declaration: Declaration, recorder: Recorder) -> Iterator[Job | Refusal]:
    for _, requests, loops in _declared(declaration, recorder.scope):
        try:
            yield replace(job_for(requests, loops, recorder.names), table=declaration.index)
        except Unstorable as reason:
            yield Refusal(requests[0].name, spell(requests[0].arguments), str(reason))


def request_all(declaration: Declaration, scope: Scope) -> None:
    """Ask each kernel for its signatures, as calls with such arguments would."""
    for kernel, requests, _ in _declared(declaration, scope):
        for request in requests:
            if isinstance(kernel, Dispatcher):
                kernel.compile(request.arguments)
            elif not any(known.args == request.arguments for known in request.owner.overloads):
                kernel.add(request.arguments if isinstance(kernel, DUFunc) else request.return_type(*request.arguments))
                kernel.build_ufunc()


def _declared(declaration: Declaration, scope: Scope) -> Iterator[tuple[Any, list[Request], list[Chain]]]:
    for name, kernel in _matching(declaration).items():
        if not _takes_new_signatures(kernel):
            continue  # Importing has compiled all that it will ever have.
        if not scope.holds((kernel if isinstance(kernel, Dispatcher) else kernel._dispatcher).py_func):
            raise DeclarationError("function", f"`{name}` belongs to {kernel.__module__}, which is outside `modules`")
        if declaration.sole_source and not declaration.signatures:
            raise DeclarationError("signatures", f"`{name}` has no signatures: list some, or call it from a workload")
        for signature in declaration.signatures:
            yield kernel, *_requests(name, kernel, signature)


def _matching(declaration: Declaration) -> dict[str, Any]:
    module, _, pattern = declaration.pattern.partition(":")
    members = vars(sys.modules[module])
    jitted = {
        name: value
        for name, value in members.items()
        if isinstance(value, Dispatcher | DUFunc | GUFunc | CFunc | ufunc)
    }
    if not set(pattern) & set("*?["):
        found = sys.modules[module]
        for part in pattern.split("."):
            found = getattr(found, part, None)  # type: ignore[assignment]
        if isinstance(found, Dispatcher | DUFunc | GUFunc | CFunc | ufunc):
            return {pattern: found}
        if found is not None:
            raise DeclarationError("function", f"`{pattern}` in {module} is not compiled by Numba")
    # A glob is for the module's own functions, not for those that it imports.
    matches = {
        name: value
        for name, value in jitted.items()
        if fnmatch.fnmatchcase(name, pattern) and (getattr(value, "__module__", None) or module).startswith(module)
    }
    if not matches:
        raise DeclarationError("function", f"{module} has no Numba function `{pattern}`{suggestion(pattern, jitted)}")
    return matches


def _takes_new_signatures(kernel: Any) -> bool:
    if isinstance(kernel, Dispatcher):
        return bool(kernel._can_compile)
    return isinstance(kernel, DUFunc | GUFunc) and not kernel._frozen


def _requests(name: str, kernel: Any, signature: ours.Signature) -> tuple[list[Request], list[Chain]]:
    owner = kernel if isinstance(kernel, Dispatcher) else kernel._dispatcher

    def request(arguments: tuple[Any, ...], return_type: Any = None, **options: object) -> Request:
        return Request(owner, owner.py_func, arguments, return_type, options, (), False)

    def folded(contiguous: bool) -> tuple[Any, ...]:
        given = [_numba_type(kind, contiguous) for kind in signature]
        try:
            inspect.signature(owner.py_func).bind(*given)
        except TypeError as error:
            raise DeclarationError("signatures", f"`{ours.spell(signature)}` does not fit `{name}`: {error}") from None
        return tuple(kernel.fold_argument_types(given, {})[1] if owner is kernel else given)

    if isinstance(kernel, Dispatcher):
        # Numba compiles for the exact layout of each call, and most arrays are in C order.
        return [request(arguments) for arguments in dict.fromkeys((folded(False), folded(True)))], []
    if isinstance(kernel, DUFunc):
        scalars = tuple(getattr(kind, "dtype", kind) for kind in folded(False))
        return [request(scalars, **kernel.targetoptions)], [(("ufunc", (False,)),)]
    builder, kinds = kernel.gufunc_builder, kernel._get_function_type(*folded(False))
    shape = tuple(map(tuple, builder.sin)), tuple(map(tuple, builder.sout))
    return [request(kinds.args, kinds.return_type, **builder.targetoptions)], [(("gufunc", shape),)]


def _numba_type(kind: ours.Type, contiguous: bool) -> Any:
    match kind:
        case ours.ScalarType():
            return getattr(types, _PYTHON_SCALARS.get(kind.name, kind.name))
        case ours.ArrayType():
            layout = "C" if kind.ndim == 0 or (contiguous and kind.layout == "A") else kind.layout
            return types.Array(_numba_type(kind.dtype, contiguous), kind.ndim, layout)
        case ours.TupleType():
            return types.BaseTuple.from_types([_numba_type(item, contiguous) for item in kind.items])
        case ours.NoneType():
            return types.none
    raise DeclarationError("signatures", f"a pack's signatures cannot have the type {kind}; use a workload")

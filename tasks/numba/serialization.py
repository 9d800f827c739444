"""Serialise what Numba has compiled as an entry's data. `shipped/loading.py` does the reverse."""

from __future__ import annotations

import copy
import io
import zlib
from collections.abc import Iterator, Mapping, Sequence
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
from numba.core import serialize, types
from numba.core.ccallback import CFunc
from numba.core.codegen import RuntimeLinker
from numba.core.environment import lookup_environment
from numba.core.runtime import rtsys

from kernelyard.tasks.numba.portability import portability_problem
from kernelyard.tasks.numba.shipped import loading
from kernelyard.tasks.numba.shipped.fingerprint import Unstorable
from kernelyard.tasks.numba.shipped.loading import Code, Payload
from kernelyard.tasks.numba.shipped.origins import full_name, in_toolchain, module_of

_ADDRESS = "its code holds an address, as for a ctypes function or a global array that is large or not contiguous"


def function_data(
    result: Any, items: Sequence[object], callees: Sequence[tuple[object, str, str]], libraries: Mapping[str, Any]
) -> bytes:
    """`libraries` are those of the functions compiled in this process, by symbol."""
    if result.lifted:
        kind = "an `objmode` block" if all(part.can_cache for part in result.lifted) else "object-mode loops"
        raise Unstorable(f"it has {kind}, which Numba compiles on first use")
    generator = None
    if isinstance(result.signature.return_type, types.Generator) and not result.objectmode:
        generator = _plain(result.target_context.get_generator_desc(result.signature.return_type))
    signature = result.signature.replace(pysig=None)
    codes = _codes(result.library, libraries)
    return _pack(Payload(codes, _plain(result.fndesc), signature, result.objectmode, generator, callees), items)


def loop_data(info: Any, items: Sequence[object], libraries: Mapping[str, Any]) -> bytes:
    return _pack(Payload(_codes(info.library, libraries), info.name), items)


def _plain(descriptor: Any) -> Any:
    descriptor = copy.copy(descriptor)
    descriptor.typemap = descriptor.calltypes = descriptor.global_dict = None
    descriptor.doc = ""
    return descriptor


def _codes(library: Any, libraries: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    """A recursive call to another signature or function goes to that one's own library, which has to come along."""
    codes = [_code(library)]
    followed: set[str] = {symbol for symbol, other in libraries.items() if other is library}
    for code in codes:
        for symbol in _recursive_calls(code):
            if symbol in followed:
                continue
            followed.add(symbol)
            if symbol in loading.loaded:
                codes.append(loading.loaded[symbol])
            elif symbol in libraries:
                codes.append(_code(libraries[symbol]))
            else:
                raise Unstorable("it takes part in recursion with a function that the pack does not hold")
    return [tuple(code) for code in codes]


def _recursive_calls(code: Code) -> Iterator[str]:
    if code.recursive:
        for variable in llvm.parse_bitcode(code.library[2][1]).global_variables:
            if variable.name.startswith(RuntimeLinker.PREFIX):
                yield variable.name.removeprefix(RuntimeLinker.PREFIX)


def _code(library: Any) -> Code:
    _, kind, (machine_code, bitcode) = library.serialize_using_object_code()
    if problem := portability_problem(machine_code):
        raise Unstorable(problem)
    if any(not symbol.startswith(loading.LATE) for symbol in library._dynamic_globals):
        raise Unstorable(_ADDRESS)
    module = library._final_module
    variables = list(module.global_variables)
    declared = [value.name for value in (*module.functions, *variables) if value.is_declaration]
    used = [name for name in declared if not name.startswith("llvm.") and name.encode() + b"\0" in machine_code]
    recursive = [name for name in used if name.startswith(RuntimeLinker.PREFIX)]
    runtime = {function.name for function in rtsys.library.get_defined_functions()}
    externals = [name for name in used if name not in recursive and name not in runtime]
    for symbol in externals:
        if not llvm.address_of_symbol(symbol):
            raise Unstorable(f"it calls {symbol}, which exists only in the process that compiled it")
    environments = [
        (variable.name, environment.globals.get("__name__"), list(environment.consts))
        for variable in variables
        if (environment := lookup_environment(variable.name)) is not None
    ]
    late = {symbol: loading.late_objects[symbol] for symbol in externals if symbol in loading.late_objects}
    # A loop's library is named by the `repr` of its builder.
    name = library.name.partition(" object at ")[0]
    return Code((name, kind, (machine_code, bitcode)), externals, late, environments, bool(recursive))


class _Pickler(serialize.NumbaPickler):  # type: ignore[misc]
    """Refers to a fingerprint's items by number. The process that loads the entry has its own."""

    numbers: Mapping[int, int]

    def persistent_id(self, thing: object) -> int | None:
        return self.numbers.get(id(thing))

    def reducer_override(self, thing: object) -> Any:
        reduced = super().reducer_override(thing)
        copied = isinstance(thing, type | FunctionType) and reduced is not NotImplemented
        if isinstance(thing, serialize.ReduceMixin | CFunc) or (copied and not in_toolchain(module_of(thing))):
            raise Unstorable(f"it refers to {full_name(thing)}, which is made while it is compiled")
        return reduced


def _pack(payload: Payload, items: Sequence[object]) -> bytes:
    buffer = io.BytesIO()
    pickler = _Pickler(buffer, protocol=5)
    pickler.numbers = {id(item): number for number, item in enumerate(items)}
    try:
        pickler.dump(tuple(payload))
    except Unstorable:
        raise
    except Exception as error:
        raise Unstorable(f"its constants cannot be pickled ({error})") from None
    return zlib.compress(buffer.getvalue())

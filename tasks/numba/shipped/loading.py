"""Turn an entry's data back into code in Numba's execution engine.

Numba's own cache first refreshes its contexts, which imports all its implementations and takes longer than
everything here. So this sets up only what the code's external symbols need.
"""

from __future__ import annotations

import ctypes
import importlib.util
import io
import pickle
import sys
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from numba.core import config
from numba.core.compiler import CompileResult
from numba.core.environment import Environment, lookup_environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typed_passes import _reload_parfors
from numba.np.ufunc.wrappers import _wrapper_info

#: Symbols that stand for an address in the running process. Numba's cache refuses code that has a global of this
#: prefix, as it must: only a pack knows how to bind them.
LATE = "numba.dynamic.globals.late."
THREAD_COUNT = LATE + "thread_count"
#: Functions of the threading layer, which exist only once it has started.
THREADING = frozenset(
    {
        *("numba_parallel_for", "do_scheduling_signed", "do_scheduling_unsigned", "allocate_sched", "deallocate_sched"),
        *("get_num_threads", "set_num_threads", "get_thread_id"),
        *("get_parallel_chunksize", "set_parallel_chunksize", "get_sched_size"),
    }
)

#: The Python object behind each late symbol, which this keeps alive.
late_objects: dict[str, object] = {}
#: The stored form of each function that recursive calls elsewhere may lead to, by symbol.
loaded: dict[str, Code] = {}
_thread_count = ctypes.c_int64()
_environments: list[Any] = []


class Code(NamedTuple):
    """A library of Numba's. It is stored as a plain tuple, since this module has another name in each pack."""

    library: Any
    #: The symbols that the process must supply.
    externals: Sequence[str]
    late: Mapping[str, object]
    #: For each function in it: symbol, module and constants.
    environments: Sequence[tuple[str, str | None, list[object]]]
    #: Whether it makes calls that Numba's run-time linker completes.
    recursive: bool


class Payload(NamedTuple):
    #: The entry's own code, then any that its recursive calls lead to.
    codes: Sequence[Any]
    #: A loop's symbol, or a function's descriptor.
    descriptor: Any
    signature: Any = None
    objectmode: bool = False
    generator: Any = None
    #: What compiling it left in other dispatchers: (dispatcher, overload, key).
    callees: Sequence[tuple[object, str, str]] = ()


class MissingSymbol(Exception):
    """The code needs something that this process lacks. LLVM would abort."""


class _Unpickler(pickle.Unpickler):
    items: Sequence[object]

    def persistent_load(self, number: int) -> object:
        return self.items[number]


def unpack(data: bytes, items: Sequence[object]) -> Payload:
    unpickler = _Unpickler(io.BytesIO(zlib.decompress(data)))
    unpickler.items = items
    return Payload(*unpickler.load())


def load_function(payload: Payload) -> Any:
    context, descriptor = cpu_target.target_context, payload.descriptor
    library = _load(payload)
    environment = lookup_environment(descriptor.env_name)
    if payload.generator is not None:
        context.insert_generator(payload.signature.return_type, payload.generator, [library])
    _register_for_recursion(descriptor.mangled_name, Code(*payload.codes[0]))
    return CompileResult(
        **dict.fromkeys(CompileResult._fields)
        | {
            "typing_context": context.typing_context,
            "target_context": context,
            "entry_point": context.get_executable(library, descriptor, environment),
            "type_annotation": "(precompiled)",
            "signature": payload.signature,
            "objectmode": payload.objectmode,
            "lifted": (),
            "fndesc": descriptor,
            "library": library,
            "environment": environment,
            "reload_init": list(library._reload_init),
        }
    )


def load_loop(payload: Payload, environment: Any) -> Any:
    return _wrapper_info(library=_load(payload), env=environment, name=payload.descriptor)


def bind(symbol: str, held: object = None) -> None:
    """Give a late symbol its address in this process."""
    if symbol == THREAD_COUNT:
        _thread_count.value = config.NUMBA_NUM_THREADS
        llvm.add_symbol(symbol, ctypes.addressof(_thread_count))
    elif symbol.removeprefix(LATE) in THREADING:
        llvm.add_symbol(symbol, llvm.address_of_symbol(symbol.removeprefix(LATE)))
    else:
        late_objects[symbol] = held
        llvm.add_symbol(symbol, id(held))


def _load(payload: Payload) -> Any:
    context = cpu_target.target_context
    codegen = context.codegen()
    rtsys.initialize(context)
    codes = [Code(*code) for code in payload.codes]
    threaded = any(symbol.removeprefix(LATE) in THREADING for code in codes for symbol in code.externals)
    if threaded:
        _reload_parfors()
    for code in codes:
        _bind_externals(code)
    libraries = []
    for code in codes:
        if code.recursive:
            _, _, (_, bitcode) = code.library
            codegen._rtlinker.scan_unresolved_symbols(llvm.parse_bitcode(bitcode), codegen._engine)
        library = codegen.unserialize_library(code.library)
        for symbol, module, constants in code.environments:
            codegen.set_env(symbol, _environment(symbol, module, constants))
        libraries.append(library)
    if any(code.recursive for code in codes):
        for library in libraries:
            codegen._rtlinker.scan_defined_symbols(library._shared_module)
        codegen._rtlinker.resolve(codegen._engine)
    # Numba 0.61's libraries do not have this set.
    vars(libraries[0]).setdefault("_reload_init", set()).update([_reload_parfors] * threaded)
    return libraries[0]


def _register_for_recursion(symbol: str, code: Code) -> None:
    """Let a signature that is compiled later call this one recursively."""
    loaded[symbol] = code
    cpu_target.target_context.codegen()._rtlinker._defined.add(symbol)


def _bind_externals(code: Code) -> None:
    for symbol in code.externals:
        if symbol.startswith(LATE):
            bind(symbol, code.late.get(symbol))
        elif symbol.startswith("_numba_hashsecret_"):
            importlib.import_module("numba.cpython.hashing")
        elif symbol.startswith(("numba_xx", "numba_ez_", "numba_xgesv")) and not importlib.util.find_spec("scipy"):
            raise MissingSymbol("SciPy's BLAS")
        if not llvm.address_of_symbol(symbol):
            cpu_target.target_context.refresh()
            if not llvm.address_of_symbol(symbol):
                raise MissingSymbol(symbol)


def _environment(symbol: str, module: str | None, constants: list[object]) -> Any:
    environment = lookup_environment(symbol)
    if environment is None:
        # Only object mode reads the globals, and then the module has been imported.
        environment = Environment(vars(sys.modules[module]) if module in sys.modules else {})
        environment.consts[:] = constants
        environment.env_name = symbol
        Environment._memo[symbol] = environment
        _environments.append(environment)
    return environment

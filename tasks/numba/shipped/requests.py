"""What Numba is about to compile, and the key under which a pack would hold it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import FunctionType
from typing import Any, NamedTuple

from numba.core import config, entrypoints
from numba.core.dispatcher import Dispatcher
from numba.core.targetconfig import ConfigStack

from .fingerprint import Fingerprint, Unstorable
from .origins import full_name

#: The options that a function takes from its first caller unless it sets them, as (name, value).
Inherited = tuple[tuple[str, Any], ...]

#: Numba's settings that change the code.
_SETTINGS = (
    "BOUNDSCHECK DEBUGINFO_DEFAULT DEBUG_ARRAY_OPT_RUNTIME DEBUG_JIT DEBUG_NRT DIFF_IR EXTEND_VARIABLE_LIFETIMES "
    "JIT_COVERAGE LLVM_REFPRUNE_FLAGS LLVM_REFPRUNE_PASS LOOP_VECTORIZE OPT PARFOR_MAX_TUPLE_SIZE SLP_VECTORIZE "
    "USING_SVML"
)


def settings() -> str:
    config.reload_config()
    return " ".join(f"{name}={getattr(config, name, None)!r}" for name in _SETTINGS.split())


def inherited_by(options: Mapping[str, object]) -> Inherited:
    """What a function with these options would take from the one being compiled now, where that is unusual."""
    caller = ConfigStack.top_or_none()
    if caller is None:
        return ()
    offers = (
        ("fastmath", "fastmath", tuple(sorted(caller.fastmath.flags)) if caller.fastmath else (), ()),
        ("error_model", "error_model", caller.error_model, "python"),
        ("forceinline", "forceinline", caller.forceinline, False),
        ("nrt", "_nrt", caller.nrt, True),
    )
    return tuple((flag, value) for flag, option, value, usual in offers if option not in options and value != usual)


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:40]


class Identity(NamedTuple):
    #: Covers the function and its argument types. A dispatcher holds one compiled result for each.
    overload: str
    #: Covers the return type and the inherited options too.
    key: str
    #: What stored code may refer to by number. Equal overloads have corresponding items.
    items: tuple[object, ...]
    fingerprint: Fingerprint


@dataclass(frozen=True, eq=False)
class Request:
    #: A Dispatcher, UFuncDispatcher or CFunc.
    owner: Any
    function: FunctionType
    arguments: tuple[Any, ...]
    return_type: Any
    #: What a ufunc's builder adds to the owner's options.
    options: Mapping[str, object]
    inherited: Inherited
    #: Whether Numba needs it for a function that it is compiling.
    nested: bool

    @property
    def name(self) -> str:
        return full_name(self.function)

    @property
    def is_implementation(self) -> bool:
        """Whether only compiled code can call it, as with an overload's implementation."""
        return isinstance(self.owner, Dispatcher) and bool(self.owner.targetoptions.get("no_cpython_wrapper"))

    @property
    def is_part_of_caller(self) -> bool:
        return self.nested and self.is_implementation

    @cached_property
    def slot(self) -> str:
        return digest(self.name, Fingerprint().describe(self.arguments))

    @cached_property
    def identity(self) -> Identity:
        """Raises Unstorable. The first use fixes it, so that comes before the compilation."""
        # Numba does this before it compiles, and it can register extensions.
        entrypoints.init_all()
        fingerprint = Fingerprint()
        try:
            root = fingerprint.refer(self.owner), fingerprint.options(self.options)
            overload = digest(fingerprint.digest(*root, fingerprint.describe(self.arguments)), settings())
            items = (*fingerprint.items, *self.arguments)
            key = digest(overload, fingerprint.digest(fingerprint.describe(self.return_type)), self.inherited)
        except RecursionError:
            raise Unstorable("it reaches data that is nested too deeply to check") from None
        return Identity(overload, key, items, fingerprint)

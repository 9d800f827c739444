"""Read functions as group `numba` does: with their decorators' options, and with Numba's names as themselves."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kernelyard.tasks.model.functions import Opaque
from kernelyard.tasks.model.jitted import Declared, JitOptions
from kernelyard.tasks.model.types import Type
from kernelyard.tasks.resolve.callables import WithOptions, python_function
from kernelyard.tasks.resolve.dispatchers import declared_signatures, is_jitted
from kernelyard.tasks.resolve.numba_types import OMITTED, spell_signature, spell_type
from kernelyard.tasks.resolve.signatures import SignatureError, parse_signature
from kernelyard.tasks.resolve.stand_ins import role_of


def as_numba_sees(value: Any) -> object:
    """What to describe in the place of a value."""
    if not is_jitted(value) or (function := python_function(value)) is None:
        return value
    given = value.options if role_of(value) else {**value.targetoptions, "locals": value.locals}
    options = jit_options(given, declared_signatures(value))
    return options if isinstance(options, Opaque) else WithOptions(function, options)


def jit_options(given: Mapping[str, Any], signatures: list[Any]) -> JitOptions | Opaque:
    """From a decorator's keywords and signatures."""
    if given.get("forceobj"):
        return Opaque("runs in Numba's object mode, as Python does; take its decorator off to compile it")
    variables = []
    for name, declared in sorted((given.get("locals") or {}).items()):
        if (kind := parsed(spell_type(declared))) is None:
            return Opaque(f"declares `{name}` as {declared}, a type that only Numba has; take it out of `locals`")
        variables.append((name, kind))
    spellings = map(spell_signature, signatures)
    own = {} if given.get("inline") == "always" else given  # Its body becomes a part of its caller's.
    return JitOptions(
        signatures=tuple(Declared(tuple(map(parsed, parameters)), parsed(result)) for parameters, result in spellings),
        locals=tuple(variables),
        checks_division=own["error_model"] != "numpy" if "error_model" in own else None,
        fastmath=_allows_reordering(own["fastmath"]) if "fastmath" in own else None,
        parallel=bool(given.get("parallel")),
    )


def _allows_reordering(fastmath: Any) -> bool:
    """It is a bool, or some of LLVM's flags."""
    if isinstance(fastmath, dict):
        fastmath = {flag for flag, enabled in fastmath.items() if enabled}
    return fastmath is True or (
        isinstance(fastmath, set) and ("fast" in fastmath or {"reassoc", "contract"} <= fastmath)
    )


def parsed(spelling: str | None) -> Type | None:
    with suppress(SignatureError):
        return parse_signature(f"({spelling},)")[0] if spelling and spelling != OMITTED else None
    return None

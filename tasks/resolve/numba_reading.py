"""Read functions as group `numba` does: with their decorators' options, and with Numba's names as themselves."""

from __future__ import annotations

import sys
import typing
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from types import FunctionType, NoneType, UnionType
from typing import Any

from kernelyard.tasks.model.functions import Opaque, UserClass, UserException, ancestry
from kernelyard.tasks.model.jitted import SPEC, Declared, JitOptions, Overload, Overloaded, Stencil
from kernelyard.tasks.model.numba_types import CONSTRUCTORS, NumbaType, number
from kernelyard.tasks.model.types import DTYPES, Type
from kernelyard.tasks.resolve.callables import WithOptions, python_function
from kernelyard.tasks.resolve.constants import Composed, Verbatim
from kernelyard.tasks.resolve.dispatchers import declared_signatures, is_jitted
from kernelyard.tasks.resolve.externals import is_library
from kernelyard.tasks.resolve.keys import digest
from kernelyard.tasks.resolve.numba_names import numba_name
from kernelyard.tasks.resolve.numba_types import OMITTED, read_type, spell_signature, spell_type
from kernelyard.tasks.resolve.signatures import SignatureError, parse_signature
from kernelyard.tasks.resolve.stand_ins import is_numbas, role_of
from kernelyard.tasks.resolve.ufunc_calls import source_of_call


def as_numba_sees(value: Any) -> object:
    """What to describe in the place of a value."""
    if is_jitted(value) and (function := python_function(value)):
        given = value.options if role_of(value) else {**value.targetoptions, "locals": value.locals}
        return _with_options(function, given, declared_signatures(value))
    if source_of_call(value):  # A ufunc, whose core function comes back here.
        return value
    for read in (_typed_container, _type, _exception, _cfunc, _stencil, _jitclass, _overloaded):
        if (found := read(value)) is not None:
            return found
    return numba_name(value) or value


def _with_options(function: FunctionType, given: Mapping[str, Any], signatures: list[Any]) -> WithOptions | Opaque:
    options = jit_options(given, signatures)
    return options if isinstance(options, Opaque) else WithOptions(function, options)


def _typed_container(value: Any) -> list[object] | dict[object, object] | None:
    def typed(item: Any, kind: NumbaType) -> object:
        """Numba gives Python's numbers for those of every width."""
        if kind.is_a("BaseAnonymousTuple"):
            return tuple(map(typed, item, kind))
        return sys.modules["numpy"].dtype(kind.name).type(item) if kind.scalar else item

    if is_numbas(value, "numba.typed.typedlist", "List"):
        return [typed(item, read_type(value._dtype)) for item in value]
    if is_numbas(value, "numba.typed.typeddict", "Dict"):
        kind = read_type(value._dict_type)
        return {typed(key, kind.key_type): typed(item, kind.value_type) for key, item in value.items()}
    return None


#: The kinds of number in each of the sets that `numba.types` has.
_DOMAINS = {"signed": "i", "unsigned": "u", "integer": "iu", "real": "f", "complex": "c", "number": "iufc"}


def _type(value: Any) -> NumbaType | frozenset[NumbaType] | None:
    if role_of(value) != "type":
        is_type = is_numbas(value, "numba.core.types", "Type")
        return read_type(value) if is_type and not is_numbas(value, "numba.core.types", "ExternalFunction") else None
    name = repr(value)
    if name.endswith("_domain") and (kinds := _DOMAINS.get(name.removesuffix("_domain"))):
        return frozenset(number(kind) for kind in DTYPES if kind.kind in kinds)
    return None if name.isidentifier() and (name[0].isupper() or name == "optional") else read_type(value)


def _exception(value: Any) -> UserException | None:
    if isinstance(value, type) and issubclass(value, BaseException) and value.__module__ == "numba.core.errors":
        return UserException(value.__module__, value.__qualname__, ancestry(value))
    return None


def _is_made_by(value: Any, decorator: str) -> bool:
    return role_of(value) == "name" and value.numba_name == decorator and "py_func" in vars(value)


def _cfunc(value: Any) -> WithOptions | Opaque | None:
    if _is_made_by(value, "cfunc"):
        return _with_options(value.py_func, {"error_model": "python", **value.options}, [*value.arguments[:1]])
    if not is_numbas(value, "numba.core.ccallback", "CFunc"):
        return None
    given = {"error_model": "python", **value._compiler.targetoptions, "locals": value._compiler.locals}
    return _with_options(value._pyfunc, given, [value._sig])


def _stencil(value: Any) -> Composed | None:
    if _is_made_by(value, "stencil"):
        given, function = value.options, value.py_func
    elif is_numbas(value, "numba.stencils.stencil", "StencilFunc"):
        given, function = value.options, value.kernel_ir.func_id.func
    else:
        return None
    neighborhood = tuple(map(tuple, given["neighborhood"])) if given.get("neighborhood") else None
    return Composed(Stencil, (function, neighborhood, given.get("cval"), tuple(given.get("standard_indexing", ()))))


def _jitclass(value: Any) -> Composed | None:
    if is_numbas(value, "numba.experimental.jitclass.base", "JitClassType"):
        spec = {name: read_type(kind) for name, kind in value.class_type.struct.items()}
    elif isinstance(value, type) and "_kernelyard_spec" in vars(value):
        spec = {name: _annotated(hint) for name, hint in typing.get_type_hints(value).items()}
        spec |= {name: read_type(kind) for name, kind in dict(vars(value)["_kernelyard_spec"] or ()).items()}
    else:
        return None
    return Composed(_with_spec, (Verbatim(value.__base__), tuple(spec.items())))


def _annotated(hint: Any) -> NumbaType:
    """The type that a jitclass gives an annotated field."""
    origin, parts = typing.get_origin(hint), [*map(_annotated, typing.get_args(hint))]
    if origin is tuple:
        return CONSTRUCTORS["Tuple"](parts)
    if origin in (typing.Union, UnionType):
        return CONSTRUCTORS["Optional"](next(part for part in parts if part.cls != "NoneType"))
    names = {bool: "boolean", int: "int64", float: "float64", complex: "complex128", str: "string", NoneType: "none"}
    return read_type(names.get(hint, hint))


def _with_spec(cls: object, spec: object) -> object:
    if not isinstance(cls, UserClass):
        return cls
    (name, members), *others = cls.layers
    return replace(cls, digest=digest(cls.digest, repr(spec)), layers=((name, {**members, SPEC: spec}), *others))


def _overloaded(value: Any) -> Composed | WithOptions | Opaque | None:
    own = vars(value) if callable(value) and hasattr(value, "__dict__") else {}
    if "_kernelyard_options" in own and isinstance(value, FunctionType):
        return _with_options(value, own["_kernelyard_options"], [])
    overloads = []
    for choose, keywords in own.get("_kernelyard_overloads") or _registered(value):
        given = dict(keywords.get("jit_options", {}))
        if choose is None:
            return _with_options(value, given, [])
        if given.get("locals"):
            return Opaque("has an overload with `locals`; cast those variables in its implementation")
        if isinstance(options := jit_options(given, []), Opaque):
            return options
        if keywords.get("target", "cpu") in ("cpu", "generic", "CPU"):
            overloads.append(Composed(Overload, (choose, options, bool(keywords.get("prefer_literal")))))
    return Composed(Overloaded, (Verbatim(value), tuple(overloads))) if overloads else None


def _registered(function: object) -> Iterator[tuple[FunctionType | None, dict[str, Any]]]:
    """The uses of the real `@overload` outside Numba, with their keywords. `register_jitable` has None first."""
    registry = getattr(sys.modules.get("numba.core.typing.templates"), "builtin_registry", None)
    if registry is None or not callable(function) or numba_name(function):
        return
    for template in (
        each for subject, kind in registry.globals if subject is function for each in getattr(kind, "templates", ())
    ):
        if isinstance(choose := getattr(template, "_overload_func", None), FunctionType):
            keywords = {"jit_options": template._jit_options, "prefer_literal": template.prefer_literal}
            if choose.__qualname__.startswith("register_jitable.") and not is_library(function.__globals__):  # type: ignore[attr-defined]
                yield None, keywords
            elif not numba_name(choose):
                yield choose, keywords | template.metadata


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

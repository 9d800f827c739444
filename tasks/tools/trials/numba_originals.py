"""A kernel's original as Numba runs it, and its arguments and results in the forms that Numba has for them."""

from __future__ import annotations

import importlib
import re
import sys
import warnings
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from kernelyard.tasks.model.object_types import HashTableType
from kernelyard.tasks.model.types import ListType, OptionalType, Signature, TupleType, Type
from kernelyard.tasks.resolve.dispatchers import declared_signatures, is_dispatcher
from kernelyard.tasks.resolve.stand_ins import role_of
from kernelyard.tasks.resolve.ufuncs import is_ufunc, read_ufunc
from kernelyard.tasks.tools.trials.coercion import bind
from kernelyard.tasks.tools.trials.importing import KernelLocation, find, original
from kernelyard.tasks.tools.trials.random_arguments import generate
from kernelyard.tasks.tools.trials.retyping import typed_values

_CORE_OPTIONS = "error_model", "fastmath", "locals"


class NumbaMissing(Exception):
    pass


class NumbaRefuses(Exception):
    """Numba does not compile the function, or not for these arguments."""

    def __init__(self, error: Exception) -> None:
        lines = re.sub(r"\x1b\[[\d;]*m", "", str(error)).splitlines()
        cause = [line.strip() for line in lines if line.strip() and not line.startswith("Failed in ")]
        first = " ".join(cause[: 2 if cause and cause[0].endswith(":") else 1])
        super().__init__(f"Numba does not compile the original: {first or type(error).__name__}")


class NumbaOriginal:
    def __init__(self, value: Any, function: FunctionType, is_core: bool = False) -> None:
        """`value` is the kernel as its module has it, and `function` the Python behind that, or its core function."""
        try:
            self._numba = importlib.import_module("numba")
        except ImportError as error:
            advice = "install it with `pip install numba`"
            raise NumbaMissing(f"group `numba` is compared with Numba, which is missing ({error}); {advice}") from None
        self._function = function
        try:
            with warnings.catch_warnings(action="ignore"):
                value = self._core(value) if is_core or is_ufunc(value) else value
                real = value.in_numba() if role_of(value) else value
            self.dispatcher = real if is_dispatcher(real) else self._numba.njit(function)
        except Exception as error:
            raise NumbaRefuses(error) from None
        declared = (kind for signature in declared_signatures(self.dispatcher) for kind in signature.args)
        self._reflects_lists = any(isinstance(kind, self._numba.types.List) for kind in declared)

    def _core(self, value: Any) -> Any:
        """A dispatcher for a core function, with the options that a ufunc gives it."""
        if decorated := read_ufunc(value):
            signatures, given = list(decorated.core.declared), decorated.core.options
        else:
            signatures, given = [], getattr(value, "options" if role_of(value) else "targetoptions", None) or {}
        options = {"error_model": "numpy"} | {name: given[name] for name in _CORE_OPTIONS if name in given}
        home = sys.modules[type(value).__module__] if role_of(value) else self._numba
        return home.njit(signatures or None, **options)(self._function)

    def prepare(self, values: Sequence[Any], signature: Signature) -> tuple[Any, ...]:
        """Compile for these arguments, and give them in Numba's own containers."""
        try:
            with warnings.catch_warnings(action="ignore"):
                values = self.arguments(values, signature)
                self.plain(values)  # This compiles what reads the containers, once for all forked calls.
                args, keywords = bind(self._function, values)
                types = {name: self._numba.typeof(value) for name, value in keywords.items()}
                self.dispatcher.get_call_template(tuple(map(self._numba.typeof, args)), types)
        except self._numba.core.errors.ForceLiteralArg:
            pass  # Only the call itself can compile for an argument's value.
        except Exception as error:
            raise NumbaRefuses(error) from None
        return tuple(values)

    def arguments(self, values: Sequence[Any], signature: Signature) -> tuple[Any, ...]:
        """In Numba's own containers."""
        return tuple(map(self._argument, values, signature))

    def _argument(self, value: Any, kind: Type) -> Any:
        typed = importlib.import_module("numba.typed")
        match kind:
            case OptionalType() if value is not None:
                return self._argument(value, kind.present)
            case TupleType() if type(value) is tuple:
                return tuple(map(self._argument, value, kind.items))
            case ListType() if not self._reflects_lists:
                items = typed.List.empty_list(self._type(kind.element))
                for item in value:
                    items.append(self._argument(item, kind.element))
                return items
            case HashTableType() if kind.name == "dict":
                keys, values = (column.parts[0] for column in kind.columns[2:])
                entries = typed.Dict.empty(self._type(keys), self._type(values))
                entries.update({key: self._argument(item, values) for key, item in value.items()})
                return entries
        return value

    def _type(self, kind: Type) -> Any:
        """A container may be empty, so the type of its items is read from one that is made up."""
        [example] = typed_values(next(generate((kind,), 1, extremes=False)), (kind,))
        return self._numba.typeof(self._argument(example, kind))

    def plain(self, value: Any) -> Any:
        """With Python's lists and dicts in place of Numba's."""
        typed = importlib.import_module("numba.typed")
        if isinstance(value, typed.Dict) or type(value) is dict:
            return {key: self.plain(item) for key, item in value.items()}
        if isinstance(value, typed.List) or type(value) is list:
            return [*map(self.plain, value)]
        return tuple(map(self.plain, value)) if type(value) is tuple else value

    def let_numpy_read_types(self) -> None:
        """Let `np.empty(n, numba.float64)` run in CPython. Numba itself is unfit for use afterwards."""
        for cls in self._numba.types.Number, self._numba.types.Boolean:
            cls.dtype = property(lambda kind: np.dtype(kind.name.replace("boolean", "bool")))


def numba_original(location: KernelLocation) -> NumbaOriginal:
    return NumbaOriginal(find(location), original(location), is_core=location.layout is not None)

"""Functions that dialects write in the supported subset of Python. Each is parsed when it is first needed."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model.functions import Callee
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.parse import parse
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.rewrite import rewrite

_describer = Describer()

#: The functions whose indices need no checks.
TRUSTED: set[Callable[..., Any]] = set()
#: Those that are never inlined.
OUT_OF_LINE: set[Callable[..., Any]] = set()


@cache
def callee(function: Callable[..., Any]) -> Callee:
    return Callee(_describer.describe(function).key)


def contains(identity: Hashable) -> bool:
    return identity in _describer.functions


def _is_among(key: str, functions: set[Callable[..., Any]]) -> bool:
    name = _describer.functions[key].name
    return any(callee(function).key == key for function in functions if function.__name__ == name)


@cache
def is_trusted(key: str) -> bool:
    return _is_among(key, TRUSTED)


@cache
def is_out_of_line(key: str) -> bool:
    return _is_among(key, OUT_OF_LINE)


@cache
def unit(key: str) -> Unit:
    return rewrite(parse(_describer.functions[key]), GROUPS["numpy"])

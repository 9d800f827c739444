"""The attributes of a caught exception. Any code may have raised it, so their types are not known at build time."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.terms import Handle, Iteration, Mode, PythonObject, Static, Term, python_int
from kernelyard.tasks.ir.core import ZERO
from kernelyard.tasks.lowerings.python.calling_python import call_python
from kernelyard.tasks.lowerings.python.exceptions import is_caught
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.object_types import PYTHON_OBJECT, STR
from kernelyard.tasks.model.types import BOOL, INT, Type


def _attribute(name: str, caught: Handle) -> Term:
    if not is_caught(caught):
        raise arguments.wrong(caught, "an exception")
    analysis().lists.turn_on([Mode.EXACT_EXCEPTIONS])
    return call_python(getattr, (caught, Static(name)), result=PYTHON_OBJECT)


# Those that a user's class sets are left out, since a built package may not have that class.
for _name in ("args", "errno", "strerror", "filename", "filename2"):
    lowers((Handle, f".{_name}"))(partial(_attribute, _name))


def _by_python(function: Callable[..., Any], result: Type, *operands: Term) -> Term:
    return call_python(function, operands, result=result)


for _name, _function, _result in (
    ("__getitem__", operator.getitem, PYTHON_OBJECT),
    ("__contains__", operator.contains, BOOL),
    ("__len__", len, INT),
    ("__bool__", bool, BOOL),
):
    lowers((PythonObject, _name))(partial(_by_python, _function, _result))
lowers((PythonObject, ".__name__"))(lambda cls: _by_python(getattr, STR, cls, Static("__name__")))
lowers((PythonObject, "compare"))(lambda function, x, y: _by_python(function, BOOL, x, y))


@lowers((PythonObject, "__iter__"))
def _iterate(whole: PythonObject) -> Iteration:
    items = _by_python(tuple, PYTHON_OBJECT, whole)
    return Iteration(ZERO, arguments.index(apply(len, items)), lambda k: apply(operator.getitem, items, python_int(k)))

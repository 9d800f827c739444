"""`callable` and `hasattr`, where what a kernel knows of an object settles them."""

from __future__ import annotations

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import refuse_operands
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Closure,
    ConstantObject,
    Deque,
    DictView,
    Generator,
    HashTable,
    Instance,
    Iteration,
    List,
    ListLiteral,
    Method,
    Range,
    Scalar,
    Slice,
    Static,
    Term,
    Tuple,
    VariableTuple,
    class_of,
    is_big,
    kind_of,
    python_bool,
    string_type_of,
)
from kernelyard.tasks.lowerings.python.fields import is_set
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, Opaque, Shipped, UserClass, UserException, Wrapped
from kernelyard.tasks.model.object_types import InstanceType

#: The special methods that a class has only if its author wrote them.
_PROTOCOLS = "__len__", "__iter__", "__next__", "__getitem__", "__setitem__", "__contains__", "__call__"
#: NumPy's classes have these, and reading one from an instance may raise.
_UNREADABLE = "mT", "ptp", "itemset", "newbyteorder"
_ABSENT = object()


def _is_built_in(x: Term) -> bool:
    """Whether its class is known, and has all of its attributes."""
    if isinstance(x, Tuple):
        return x.cls is None
    is_data = isinstance(x, Scalar | Array | VariableTuple | List | ListLiteral | HashTable | Deque | Range | Slice)
    return is_data or x is NOTHING or is_big(x) or bool(string_type_of(x))


def declared_attributes(x: Instance) -> list[tuple[str, ...]]:
    """For each type of argument that it may be, the attributes that the signature names. It may have others."""
    (held,) = x.items
    assert isinstance(held, List)
    return [origin.names for origin in held.origins if isinstance(origin, InstanceType)]


@lowers(callable)
def _callable(x: Term, /) -> Term:
    if cls := class_of(x):
        return python_bool(cls.member("__call__", _ABSENT) is not _ABSENT)
    if isinstance(x, Static) and not isinstance(x.value, Opaque):
        return python_bool(isinstance(x.value, Callee | Shipped | UserClass | UserException) or callable(x.value))
    if not isinstance(x, Closure | Method | Generator | Iteration | DictView) and not _is_built_in(x):
        refuse_operands(x)
    return python_bool(isinstance(x, Closure | Method))


@lowers(hasattr)
def _hasattr(x: Term, name: Term, /) -> Term:
    wanted = arguments.known(name, "the name")
    if not isinstance(wanted, str):
        raise arguments.wrong(name, "a string")
    if isinstance(x, Instance | ConstantObject):
        return _object_has(x, wanted)
    if isinstance(x, Generator | Iteration) and wanted in _PROTOCOLS:
        return python_bool(wanted in ("__iter__", "__next__"))
    if isinstance(x, DictView) and wanted in _PROTOCOLS:
        return python_bool(hasattr(getattr({}, x.shows)(), wanted))
    if isinstance(x, Tuple) and x.cls is not None and (wanted in x.cls or wanted in ("__len__", "_fields")):
        return python_bool(True)
    if not _is_built_in(x) or wanted in _UNREADABLE:
        raise CompileError(f"`hasattr` cannot tell whether this has `{wanted}`", "use `isinstance`")
    return python_bool(any(wanted in vars(cls) for cls in kind_of(x).python_class(x).__mro__))


def _object_has(x: Instance | ConstantObject, name: str) -> Term:
    assert x.cls is not None
    member = x.cls.member(name, _ABSENT)
    if isinstance(member, Opaque) or (isinstance(member, Wrapped) and member.how.endswith("property")):
        raise CompileError(f"only reading `{x.cls}.{name}` would tell whether it is there", "read it in a `try`")
    if member is not _ABSENT:
        return python_bool(True)
    if name.startswith(("__", "_abc_", "_is_protocol")) and name not in _PROTOCOLS:
        raise CompileError(f"`hasattr` cannot tell whether `{x.cls}` has `{name}`")
    if isinstance(x, ConstantObject):
        return python_bool(name in x.names)
    if name not in _PROTOCOLS and any(name not in names for names in declared_attributes(x)):
        hint = "annotate it, or name it in the signature"
        raise CompileError(f"an instance of `{x.cls}` that is passed in may have `{name}` unseen", hint)
    return python_bool(is_set(x, name))

"""What the dispatcher needs to know about unusual values: defaults, array subclasses, and how to name any of them."""

from __future__ import annotations

import builtins
import collections
import functools
import importlib
import sys
from itertools import islice
from typing import Any

import numpy as np

#: As `ky_fit` in C.
EXACT, CONVERTED, UNFIT = 0, 4, 8

#: DLPack's device types for a GPU's own memory, and for CUDA's managed memory.
DLPACK_CUDA, DLPACK_CUDA_MANAGED = 2, 13
NEVER_ON_A_GPU = int, float, complex, np.generic, np.ndarray, type, type(None)

_HELD = {"builtins": builtins, "numpy": np}


class Absent:
    """Stands for a default that cannot be shipped, such as a function that was compiled into the kernel."""

    def __init__(self, label: str) -> None:
        self.label = label

    def __repr__(self) -> str:
        return f"<{self.label}>"


def look_up(module: str, name: str) -> Any:
    path = name.split(".") if name else []
    try:
        found = importlib.import_module(module)
    except ImportError:  # While Python shuts down nothing can be imported, but a kernel may still raise.
        package, *inner = module.split(".")
        if package not in _HELD:
            raise
        found, path = _HELD[package], inner + path
    return functools.reduce(getattr, path, found)


def _external(module: str, name: str) -> object:
    try:
        return look_up(module, name)
    except (ImportError, AttributeError):
        return Absent(f"{module}.{name}")


def _array(dtype: Any, shape: tuple[int, ...], order: Any, data: str) -> Any:
    return np.frombuffer(bytearray.fromhex(data), dtype).reshape(shape, order=order)


@functools.cache
def _stand_in(module: str, name: str, fields: tuple[str, ...]) -> Any:
    make: Any = collections.namedtuple
    return make(name, fields, rename=True, module=module)


def _named_tuple(fields: tuple[str, ...], items: tuple[object, ...]) -> object:
    return _stand_in(__name__, "default", fields)(*items)


class NamedTuples:
    """The namedtuple class of a parameter or a result."""

    def __init__(self, module: str, name: str, fields: tuple[str, ...]) -> None:
        self.module, self.name, self.fields = module, name, fields

    def accepts(self, value: object) -> bool:
        return getattr(value, "_fields", None) == self.fields

    def make(self, items: tuple[object, ...]) -> object:
        """As with exceptions, the class's module is never imported."""
        cls: Any = sys.modules.get(self.module)
        for name in self.name.split("."):
            cls = getattr(cls, name, None)
        if not (isinstance(cls, type) and issubclass(cls, tuple) and self.accepts(cls)):
            cls = _stand_in(self.module, self.name.rpartition(".")[2], self.fields)
        return tuple.__new__(cls, items)


def adapter(name: str, *arguments: object) -> Any:
    from . import objects  # Most kernels take and return only numbers and arrays.

    return getattr(objects, name)(*arguments)


#: The names that a kernel's description may use, beside the builtins.
VOCABULARY = {
    "NamedTuples": NamedTuples,
    "adapter": adapter,
    "absent": Absent,
    "array": _array,
    "dtype": np.dtype,
    "external": _external,
    "named": _named_tuple,
}


def _kind(value: object) -> int | None:
    kinds = ((bool, np.bool), (int, np.integer), (float, np.floating), (complex, np.complexfloating))
    if isinstance(value, np.timedelta64):
        return None
    return next((rank for rank, classes in enumerate(kinds) if isinstance(value, classes)), None)


def _same_number(value: Any, constant: Any) -> bool:
    """Equality that takes a NaN for a NaN, and tells the two zeros apart."""
    value, constant = (x.item() if isinstance(x, np.generic) else x for x in (value, constant))
    return all(
        (a == b and (a != 0 or np.signbit(a) == np.signbit(b))) or (a != a and b != b)
        for a, b in ((value.real, constant.real), (value.imag, constant.imag))
    )


def constant_fit(value: Any, constant: Any) -> int:
    """Whether a value may be passed for a parameter that was compiled as this constant."""
    if value is constant:
        return EXACT
    kind, wanted = _kind(value), _kind(constant)
    if wanted is not None:
        if kind is None or kind > wanted or not _same_number(value, constant):
            return UNFIT
        return EXACT if type(value) is type(constant) else CONVERTED
    if isinstance(constant, tuple | list):
        if not isinstance(value, tuple if isinstance(constant, tuple) else list) or len(value) != len(constant):
            return UNFIT
        return max(map(constant_fit, value, constant), default=EXACT)
    if type(value) is not type(constant):
        return UNFIT
    if isinstance(constant, np.ndarray):
        same = (value.dtype, value.shape, value.tobytes()) == (constant.dtype, constant.shape, constant.tobytes())
        return EXACT if same else UNFIT
    return EXACT if value == constant else UNFIT


#: What a subclass of ndarray may define for itself, because no value in a kernel would depend on it.
_HARMLESS = frozenset(
    f"__{name}__"
    for names in (
        "new init init_subclass class_getitem module doc dir hash sizeof setattr delattr repr str format",
        "copy deepcopy reduce reduce_ex getstate setstate array_finalize array_priority",
    )
    for name in names.split()
)


def is_plain_array(array: Any) -> bool:
    """Whether a subclass computes as ndarray does. A memory map does; masks, matrices and units do not."""
    classes = type(array).__mro__
    return not any(
        name not in _HARMLESS and (name in vars(np.ndarray) or name == "__getattribute__")
        for cls in classes[: classes.index(np.ndarray)]
        if cls is not np.memmap and cls is not np.recarray
        for name in vars(cls)
    )


def is_swapped(dtype: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """Whether two structured dtypes differ only in byte order."""
    return dtype.names == wanted.names and dtype.newbyteorder("=") == wanted


def dlpack_place(value: Any) -> tuple[int, int] | None:
    """DLPack's device type and id, for an array on one of NVIDIA's GPUs."""
    if not hasattr(value, "__dlpack_device__"):
        return None
    try:
        kind, ordinal = value.__dlpack_device__()
    except Exception:  # PyTorch has the method even for tensors whose device DLPack cannot name.
        return None
    return (int(kind), int(ordinal)) if kind in (DLPACK_CUDA, DLPACK_CUDA_MANAGED) else None


def is_on_a_gpu(value: object) -> bool:
    if isinstance(value, NEVER_ON_A_GPU):
        return False
    return bool(dlpack_place(value)) or hasattr(value, "__cuda_array_interface__")


def spell_axes(array: Any) -> str:
    axes = [":"] * array.ndim
    if axes and (array.flags.c_contiguous or array.flags.f_contiguous):
        axes[-1 if array.flags.c_contiguous else 0] = "::1"
    return f"[{', '.join(axes) or '()'}]"


def describe(value: object, depth: int = 0) -> str:
    """A value's type, spelt as in a signature."""
    if isinstance(value, np.ndarray):
        spelling = dtype_name(value.dtype) + spell_axes(value)
        return spelling if is_plain_array(value) else f"{type(value).__name__} of {spelling}"
    if isinstance(value, np.generic):
        return dtype_name(value.dtype)
    if isinstance(value, tuple) and len(value) <= 32 and depth < 8:
        name = type(value).__name__ if hasattr(value, "_fields") else ""
        return f"{name}({', '.join(describe(item, depth + 1) for item in value)}{',' if len(value) == 1 else ''})"
    if type(value) in (list, set, frozenset, dict) and value and depth < 8:
        items: Any = value
        columns = [items, items.values()] if type(value) is dict else [items]
        types = (dict.fromkeys(describe(item, depth + 1) for item in islice(column, 1000)) for column in columns)
        return f"{type(value).__name__}[{', '.join(map(' | '.join, types))}]"
    return "None" if value is None else type(value).__name__


def dtype_name(dtype: np.dtype[Any]) -> str:
    if dtype.names is not None:
        return f"records of {str(dtype)[:400]}"
    return "boolean" if dtype.kind == "b" else dtype.name

"""Numba's decorators and types, for a package whose functions kernelyard compiles ahead of time.

A decorated function runs as the first of these that can take the call:

1. its compiled kernel, from the wheel;
2. Numba, if it was written for Numba and that is installed;
3. Python, after one RuntimeWarning that says why.

`kernelyard adopt` wrote this file, which you may ship under your package's own licence.
"""

from __future__ import annotations

import functools
import importlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from types import CellType, CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any, ClassVar, NamedTuple

import numpy  # Not as `np`, which is one of Numba's modules.

_KERNELS = "._kernels"


def _compiled(lookup: str, *arguments: Any) -> Any:
    """Ask the compiled package for something. Raises LookupError, with the reason, if that cannot be had."""
    try:
        return getattr(importlib.import_module(f"{_KERNELS}._kernelyard.adoption", __package__), lookup)(*arguments)
    except LookupError:
        raise
    except Exception as error:
        absent = isinstance(error, ModuleNotFoundError) and str(error.name).endswith(_KERNELS)
        problem = "this install has no compiled code" if absent else f"its compiled code cannot be loaded: {error}"
        raise LookupError(problem) from None


# Functions


class _Decorated:
    # Python calls whatever this slot holds, so a call that has a kernel runs none of this module's code.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Callable[..., Any]
    __qualname__: str

    def __init__(self, function: Any, signatures: Any, options: dict[str, Any] | None) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self.options = getattr(function, "py_func", function), options
        self.declared = signatures if isinstance(signatures, list) else [] if signatures is None else [signatures]
        self._first_globals = _globals_of(self._function) if self.declared else {}
        self._first_globals.pop(self._function.__name__, None)
        self.made_by_numba: Any = None
        self._has_warned = self._is_ready = False

    @functools.cached_property
    def py_func(self) -> Any:
        """Numba compiles declared signatures at once, so they do not see a later assignment to a global."""
        if all(self._function.__globals__.get(name) is value for name, value in self._first_globals.items()):
            return self._function
        made = _with_globals(self._function, lambda value: value)
        made.__globals__.update(self._first_globals)
        return made

    def _runs_in_numba(self, reason: str) -> bool:
        """Whether Numba can take a call that no kernel can. If not, warn."""
        if self.options is not None and _numba():
            return True
        if not self._has_warned:
            slow = "slowly" if self.options is None else "slowly, and without Numba's fixed-width arithmetic"
            frame, level = sys._getframe(), 1
            while frame.f_back and frame.f_globals["__name__"].startswith((__name__, __package__ + _KERNELS)):
                frame, level = frame.f_back, level + 1
            message = f"{self.__module__}.{self.__qualname__} runs in Python, {slow}, because {reason}"
            warnings.warn(message, RuntimeWarning, stacklevel=level)
            self._has_warned = True
        return False

    def in_numba(self) -> Any:
        """What Numba's own decorator makes of the function."""
        if not self._is_ready:
            with _numba().core.compiler_lock.global_compiler_lock:
                if self.made_by_numba is None:
                    self._hand_to_numba()
                    self._is_ready = True
        return self.made_by_numba

    def _hand_to_numba(self) -> None:
        raise NotImplementedError

    @functools.cached_property
    def _in_python(self) -> Any:
        return _with_globals(self.py_func, _for_python) if self.options is not None else self.py_func

    @property
    def _numba_type_(self) -> Any:
        """Lets a user's own Numba code call this."""
        return _numba_type_of(self)

    def __reduce__(self) -> Any:
        module: Any = sys.modules.get(self.__module__)
        for path in (self.__qualname__, *getattr(module, "__dict__", ())):
            if functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), module) is self:
                return path
        if "<" in self.__qualname__ and self.options is not None and _numba():  # Only Numba pickles a closure.
            return self.in_numba().__reduce__()
        layout = [vars(self)["layout"]] if "layout" in vars(self) else []
        return type(self), (self.py_func, self.declared, self.options, *layout)

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {self.__module__}.{self.__qualname__}>"


class Dispatcher(_Decorated):
    """What `@njit`, `@jit` and `@kernel` make."""

    _kernelyard_role = "dispatcher"

    def __init__(self, function: Any, signatures: Any, options: dict[str, Any] | None) -> None:
        super().__init__(function, signatures, options)
        self.__call__ = self._first_call

    def _first_call(self, /, *args: Any, **kwargs: Any) -> Any:
        self.__call__ = self._kernel_or(self._fall_back)
        return self(*args, **kwargs)

    def _kernel_or(self, otherwise: Callable[..., Any]) -> Any:
        """`otherwise` takes a reason, and then a call's arguments."""
        # Without declared signatures Numba compiles for each call's own types, so no number may be converted.
        exact = self.options is not None and not self.declared
        try:
            return _compiled("kernel_for", self, otherwise, exact)
        except LookupError as error:
            return functools.partial(otherwise, str(error))

    def _fall_back(self, reason: str, /, *args: Any, **kwargs: Any) -> Any:
        if self._runs_in_numba(reason):
            try:
                return self._run_numba(*args, **kwargs)
            except _numba().core.errors.NumbaError as error:  # The package's `except` clauses have the stand-ins.
                kind = type(error)
                ours = [globals()[each.__name__] for each in kind.__mro__ if each.__name__ in globals()]
                if ours and not isinstance(error, ours[0]):
                    error.__class__ = type(kind.__name__, (kind, *ours), {})
                raise
        return self._run_python(reason, *args, **kwargs)

    def _run_numba(self, /, *args: Any, **kwargs: Any) -> Any:
        """Where Numba returns a typed container, a kernel returns a plain one, which may come here next."""
        given = [*args, *kwargs.values()]
        passed = given if (self.options or {}).get("forceobj") else [*map(_typed, given)]
        try:
            return self.in_numba()(*passed[: len(args)], **dict(zip(kwargs, passed[len(args) :])))
        finally:
            for plain, typed in zip(given, passed):
                if typed is not plain:
                    _copy_back(typed, plain)

    def _run_python(self, reason: str, /, *args: Any, **kwargs: Any) -> Any:
        if self.options is None:
            return self.py_func(*args, **kwargs)
        with numpy.errstate(over="ignore"):
            return self._in_python(*map(_for_python, args), **kwargs)

    def _hand_to_numba(self) -> None:
        # It is kept before its globals are converted, since one of them may lead back here.
        function = _with_globals(self.py_func, lambda value: value)
        self.made_by_numba = made = _numba().jit(**_for_numba(self.options or {}))(function)
        try:
            _replace_globals(function, _for_numba)
            if made is not function:  # As it is under NUMBA_DISABLE_JIT.
                for signature in self.declared:
                    made.compile(_for_numba(signature))
                made.disable_compile(bool(self.declared))
        except BaseException:
            self.made_by_numba = None
            raise

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        theirs = name.startswith(("inspect_", "get_")) or name in _DISPATCHER_ATTRIBUTES.split()
        return getattr(self.in_numba(), name) if theirs and _numba() else object.__getattribute__(self, name)


_DISPATCHER_ATTRIBUTES = (
    "signatures nopython_signatures overloads compile recompile disable_compile enable_caching targetoptions locals "
    "stats parallel_diagnostics"
)


def jit(signature_or_function: Any = None, **options: Any) -> Any:
    if isinstance(signature_or_function, (FunctionType, Dispatcher)):
        return Dispatcher(signature_or_function, None, options)
    return lambda function: Dispatcher(function, signature_or_function, options)


def njit(signature_or_function: Any = None, **options: Any) -> Any:
    return jit(signature_or_function, **{**options, "nopython": True})


def jit_module(**options: Any) -> None:
    scope = sys._getframe(1).f_globals
    for name, value in list(scope.items()):
        if isinstance(value, FunctionType) and value.__module__ == scope["__name__"]:
            scope[name] = jit(value, **options)


def kernel(function: Any) -> Any:
    """For a plain Python function, whose kernel gives Python's and NumPy's answers."""
    return Dispatcher(function, None, None)


# Ufuncs


class Ufunc(_Decorated):
    """What `@vectorize` and `@guvectorize` make. It passes calls and attributes on to a real ufunc."""

    _kernelyard_role = "ufunc"

    def __init__(self, function: Any, signatures: Any, options: dict[str, Any], layout: str | None = None) -> None:
        super().__init__(function, signatures, options)
        self.layout = self.signature = layout and "".join(layout.split())
        sides = [side[1:-1].split("),(") if side else [] for side in (self.layout or "").partition("->")[::2]]
        #: The names of each operand's core dimensions.
        self._cores = [core.split(",") if core else [] for side in sides for core in side]
        self.nin: int = len(sides[0]) if layout else self._function.__code__.co_argcount
        self.nout = len(sides[1]) if layout else 1
        self.nargs, self.identity = self.nin + self.nout, options.get("identity")
        self._by_loops: dict[Any, Any] = {}
        self.__call__ = functools.partial(self._apply, "__call__")

    def _apply(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        for x in args:
            # Dask and xarray are given this object, which unlike the real ufunc can be pickled.
            if not isinstance(x, numpy.ndarray) and getattr(type(x), "__array_ufunc__", None):
                result = x.__array_ufunc__(self, method, *args, **kwargs)
                if result is not NotImplemented:
                    return result
        return getattr(self._ufunc(self._declared_loops or self._loop_for(method, args, kwargs)), method)(
            *args, **kwargs
        )

    @functools.cached_property
    def _declared_loops(self) -> Any:
        """The dtypes of each."""
        return tuple(_loop_of(signature, self.layout) for signature in self.declared)

    def _loop_for(self, method: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Without declared signatures, Numba makes a loop for a call's own dtypes."""
        count, out = self.nargs if self.layout else self.nin, kwargs.get("out", ())
        operands = (*args, *(out if isinstance(out, tuple) else (out,)))
        if method != "__call__":
            operands = (args[0], args[-1] if method in ("outer", "at") and count > 1 else args[0])
        if len(operands) < count:
            raise TypeError(f"{self.__qualname__} has no declared signatures, so it needs all its {count} operands")
        return (tuple(numpy.asarray(x).dtype for x in operands[:count]),)

    def _ufunc(self, loops: Any) -> Any:
        if loops not in self._by_loops:
            try:
                self._by_loops[loops] = _compiled("ufunc_for", self, loops)
            except LookupError as error:
                self._by_loops[loops] = self.in_numba() if self._runs_in_numba(str(error)) else _InPython(self, loops)
        return self._by_loops[loops]

    def _hand_to_numba(self) -> None:
        decorator = _numba().vectorize if self.layout is None else _numba().guvectorize
        arguments = [each for each in (_for_numba(self.declared), self.layout) if each]
        function = _with_globals(self.py_func, _for_numba)
        self.made_by_numba = decorator(*arguments, **_for_numba(self.options))(function)

    def __getattr__(self, name: str) -> Any:
        if name in ("reduce", "accumulate", "reduceat", "outer", "at"):
            return functools.partial(self._apply, name)
        if name in ("ntypes", "types", "ufunc") and self.declared:
            ufunc = self._ufunc(self._declared_loops)
            return getattr(ufunc, name, ufunc) if name == "ufunc" else getattr(ufunc, name)
        return object.__getattribute__(self, name)


def _loop_of(signature: Any, layout: str | None) -> tuple[Any, ...]:
    found: Any = eval(signature, {}, types) if isinstance(signature, str) else signature
    result = [found.return_type] if layout is None and isinstance(found, Signature) else []
    parameters: Any = found.args if isinstance(found, Signature) else found if isinstance(found, tuple) else (found,)
    kinds: Any = (*parameters, *result)
    return tuple(numpy.dtype(kind.dtype) for kind in kinds)


class _InPython:
    """A ufunc whose loops run the Python function."""

    def __init__(self, owner: Ufunc, loops: Any) -> None:
        self.function, self.loops, self.signature = owner._in_python, loops, owner.layout
        self.nin, self.nout, self.cores, identity = owner.nin, owner.nout, owner._cores, owner.identity
        self.identity = {} if identity is None else {"identity": None if identity == "reorderable" else identity}

    def _loop(self, inputs: Sequence[Any]) -> Any:
        def takes(x: Any, dtype: Any) -> bool:
            weak = type(x) in (int, float, complex) and any(hasattr(other, "dtype") for other in inputs)
            return bool(numpy.result_type(x if weak or hasattr(x, "dtype") else numpy.asarray(x), dtype) == dtype)

        for loop in self.loops:
            if all(map(takes, inputs, loop)):
                return loop
        raise TypeError(f"ufunc {self.function.__name__!r} is not supported for the input types")

    def _elementwise(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        loop = self._loop(args[: self.nin] if method in ("__call__", "outer") else args[:1] * self.nin)

        def item(*operands: Any) -> Any:
            return self.function(*(dtype.type(x) for x, dtype in zip(operands, loop)))

        ufunc = numpy.frompyfunc(item, self.nin, 1, **self.identity)
        if method == "__call__" and ("out" in kwargs or args[self.nin :]):
            return ufunc(*args, **{**kwargs, "casting": "unsafe"})
        result = getattr(ufunc, method)(*args, **kwargs)
        dtype = loop[-1] if loop[self.nin :] else numpy.array(numpy.asarray(result).tolist()).dtype
        return result if result is None else result.astype(dtype) if hasattr(result, "astype") else dtype.type(result)

    def __getattr__(self, name: str) -> Any:
        if name in ("reduce", "accumulate", "reduceat", "outer", "at"):
            return functools.partial(self._elementwise, name)
        raise AttributeError(name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._generalised(*args, **kwargs) if self.signature else self._elementwise("__call__", *args, **kwargs)

    def _generalised(self, *args: Any, out: Any = (), axis: int | None = None, axes: Any = None) -> Any:
        loop = self._loop(args[: self.nin])
        given = [
            *map(numpy.asarray, args[: self.nin], loop),
            *args[self.nin :],
            *(out if type(out) is tuple else [out]),
        ]
        given += [None] * (len(self.cores) - len(given))
        ends = [range(-len(core), 0) for core in self.cores]
        places = [*(axes or [end if axis is None else [axis] * len(end) for end in ends]), *ends[len(axes or ends) :]]
        views: Any = [x if x is None else numpy.moveaxis(x, place, end) for x, place, end in zip(given, places, ends)]
        sizes: dict[str, int] = {}
        for view, core in zip(views, self.cores):
            for name, size in zip(core[::-1], () if view is None else view.shape[::-1]):
                if sizes.setdefault(name, size) != size:
                    raise ValueError(f"the core dimension {name} is both {sizes[name]} and {size}")
        outer = numpy.broadcast_shapes(
            *(x.shape[: x.ndim - len(c)] for x, c in zip(views, self.cores) if x is not None)
        )
        for k, core in enumerate(self.cores):
            shape = (*outer, *(sizes[name] for name in core))
            if views[k] is None:
                views[k] = numpy.empty(shape, loop[k])
                given[k] = numpy.moveaxis(views[k], ends[k], places[k])
            views[k] = views[k] if views[k].shape == shape else numpy.broadcast_to(views[k], shape)
            views[k] = views[k] if core or k < self.nin else views[k][..., None]
        with numpy.errstate(all="ignore"):
            for index in numpy.ndindex(outer):
                self.function(*(view[index] for view in views))
        results = tuple(x if x.ndim else x[()] for x in given[self.nin :])
        return results[0] if self.nout == 1 else results


def vectorize(signatures_or_function: Any = None, **options: Any) -> Any:
    if isinstance(signatures_or_function, (FunctionType, Dispatcher)):
        return Ufunc(signatures_or_function, None, options)
    listed = [signatures_or_function] if isinstance(signatures_or_function, str) else [*(signatures_or_function or ())]
    return lambda function: Ufunc(function, listed, options)


def guvectorize(*signatures_and_layout: Any, **options: Any) -> Any:
    signatures, layout = [(), *signatures_and_layout][-2], signatures_and_layout[-1]
    return lambda function: Ufunc(function, [signatures] if type(signatures) is str else [*signatures], options, layout)


# Types


class _StandIn:
    """What a type and any other name of Numba's have in common."""

    def __or__(self, other: object) -> Any:
        return _Either((self, other or type(None)))

    __ror__ = __or__

    @property
    def _numba_type_(self) -> Any:
        return _numba_type_of(self)


class _Either(_StandIn, tuple):  # type: ignore[type-arg]
    """`A | B`, for annotations and for `isinstance`."""


class Type(_StandIn):
    """A type of Numba's. Its `repr` makes the real one from the names in `numba.types`."""

    _kernelyard_role = "type"

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (self.name[0].isupper() and self.name.isidentifier()) or self.name == "optional":
            return Type(f"{self}({', '.join([*map(repr, args), *(f'{k}={v!r}' for k, v in kwargs.items())])})")
        return Signature(self, args)

    def __getitem__(self, axes: Any) -> Array:
        steps = [axis.step for axis in (axes if isinstance(axes, tuple) else (axes,))]
        return Array(self, len(steps), "C" if steps[-1] == 1 else "F" if steps[0] == 1 else "A")

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __instancecheck__(self, kind: object) -> bool:
        classes = {"none": "NoneType", "unicode_type": "UnicodeType", "Tuple": "Tuple UniTuple BaseTuple"}
        made_by = repr(kind).partition("(")[0]
        return isinstance(kind, Type) and self.name in classes.get(made_by, made_by).split()


class Signature(Type):
    def __init__(self, return_type: Type, args: tuple[Type, ...]) -> None:
        super().__init__(f"{return_type}({', '.join(map(repr, args))})")
        self.return_type, self.args = return_type, args


class Array(Type):
    def __init__(self, dtype: Type, ndim: int, layout: str, readonly: bool = False, aligned: bool = True) -> None:
        super().__init__(f"Array({dtype}, {ndim}, {layout!r}, readonly={readonly}, aligned={aligned})")
        self.dtype, self.ndim, self.layout, self.mutable = dtype, ndim, layout, not readonly


class _Scalar(Type):
    def __init__(self, dtype: Any) -> None:
        super().__init__("boolean" if dtype.kind == "b" else dtype.name)
        self.dtype, self.bitwidth, self.signed = dtype, 8 * dtype.itemsize, dtype.kind != "u"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Of types it makes a signature, and a number it casts."""
        if not args or isinstance(args[0], Type):
            return Signature(self, args)
        return numpy.array(*args).astype(self.dtype)[()]


Boolean, Number = type("Boolean", (_Scalar,), {}), type("Number", (_Scalar,), {})
Integer, Float, Complex = (type(name, (Number,), {}) for name in ("Integer", "Float", "Complex"))
_AS_IN_NUMPY = (
    "i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16 b1 int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 "
    "complex64 complex128 bool short ushort intc uintc intp uintp longlong ulonglong double"
)
_DTYPES = {"boolean": "?", "bool_": "?", "byte": "u1", "char": "i1", "uchar": "u1", "int_": "i8", "uint": "u8"}
_DTYPES.update({name: name for name in _AS_IN_NUMPY.split()}, size_t="uintp", ssize_t="intp", long_="l", ulong="L")


def from_dtype(dtype: Any) -> Any:
    dtype = numpy.dtype(dtype)
    classes = {"b": Boolean, "i": Integer, "u": Integer, "f": Float, "c": Complex}
    if not dtype.isnative or dtype.kind not in classes:
        return from_numba("from_dtype")(dtype)
    return classes[dtype.kind](dtype)


def as_dtype(kind: Any) -> Any:
    return (
        numpy.dtype(kind) if isinstance(kind, (_Scalar, numpy.dtype)) else from_numba("np.numpy_support.as_dtype")(kind)
    )


def typeof(value: Any) -> Any:
    if isinstance(value, numpy.ndarray):
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return Array(from_dtype(value.dtype), value.ndim, layout, not value.flags.writeable)
    if isinstance(value, (int, float, complex, numpy.generic)):
        return from_dtype(numpy.asarray(value).dtype)
    if type(value) is tuple:
        return types.Tuple([*map(typeof, value)])
    return types.none if value is None else types.unicode_type if type(value) is str else from_numba("typeof")(value)


class _Types:
    """Stands for `numba.types`."""

    def __getattr__(self, name: str) -> Any:
        if name in ["abstract", "common", "containers", "functions", "iterators", "misc", "npytypes", "scalars"]:
            return self
        if not (name[0].isupper() or name in _TYPE_NAMES or name in _OTHER_TYPES.split()):
            theirs = _numba() if name.endswith(("_type", "_types", "_domain")) and name[0] != "_" else None
            return getattr(theirs.types, name) if theirs else object.__getattribute__(self, name)
        if name in ("Type", "Array", "Boolean", "Number", "Integer", "Float", "Complex"):
            return globals()[name]
        return from_dtype(_DTYPES[name]) if name in _DTYPES else Type("none" if name == "void" else name)

    __getitem__ = __getattr__


_OTHER_TYPES = "unicode_type string slice2_type slice3_type ellipsis pyobject voidptr float16 undefined unknown"
types: Any = _Types()


# The rest of Numba


class _Name(_StandIn):
    """A function, class or module of Numba's. `in_python` does its work where Python calls it."""

    _kernelyard_role = "name"

    def __init__(self, numba_name: str, in_python: Any = None, **members: Any) -> None:
        self.numba_name, self._in_python = numba_name, in_python
        vars(self).update({name: _Name(f"{numba_name}.{name}", member) for name, member in members.items()})

    def in_numba(self) -> Any:
        if not _numba():
            raise ImportError(f"this needs numba.{self.numba_name}, and Numba is not installed", name="numba")
        return importlib.import_module("pkgutil").resolve_name(f"numba.{self.numba_name}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._in_python:
            return self._in_python(*args, **kwargs)
        return self.in_numba()(*_for_numba(args), **_for_numba(kwargs))

    def __getattr__(self, name: str) -> Any:
        # Tools probe any object for these. Whether a private name exists, only Numba can say.
        is_probe = name.startswith(("__", "pytest", "_pytest", "py_func"))
        if is_probe or (name[0] == "_" and sys.modules.get("numba") and not _is_in_numba(f"{self.numba_name}.{name}")):
            raise AttributeError(name)
        return from_numba(f"{self.numba_name}.{name}")

    def __instancecheck__(self, value: object) -> bool:
        if isinstance(value, _Decorated):
            return self.numba_name.endswith("Dispatcher" if isinstance(value, Dispatcher) else "UFunc")
        return bool(sys.modules.get("numba")) and isinstance(value, self.in_numba())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Name) and self.numba_name == other.numba_name

    def __hash__(self) -> int:
        return hash(self.numba_name)


def _is_in_numba(path: str) -> bool:
    with suppress(AttributeError, ImportError):
        _Name(path).in_numba()
        return True
    return False


def from_numba(path: str) -> Any:
    """The stand-in for what Numba has at a path such as `np.linalg._LAPACK`. One that is not here needs Numba."""
    home, _, name = path.rpartition(".")
    if "types" in home.split(".") or (not home and name in _TYPE_NAMES):
        return getattr(types, name, None) or _Name(path)
    if name in _NAMES & globals().keys() and not home.startswith("cuda"):
        return globals()[name]
    if name.endswith(("Error", "Warning")):
        made = _Category(name, (Warning,), {}) if name.endswith("Warning") else type(name, (Exception,), {})
        return globals().setdefault(name, made)
    return _Name(path)


class _Category(type):
    """Makes a filter for one of Numba's warnings match the real one."""

    def __subclasscheck__(cls, other: type) -> bool:
        return any(each.__name__ == cls.__name__ for each in other.__mro__)


def __getattr__(name: str) -> Any:
    if name == "__version__":  # That of the Numba whose answers the kernels give.
        return getattr(sys.modules.get("numba"), name, "0.68.0")
    if name in _TYPE_NAMES or name in _NAMES or name in _OTHER_NAMES.split() or name.endswith(("Error", "Warning")):
        return from_numba(name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@contextmanager
def _unchanged(*args: Any, **kwargs: Any) -> Iterator[None]:
    yield


def _thread_count() -> int:
    return int(_numba().get_num_threads() if sys.modules.get("numba") else config.threads or config.NUMBA_NUM_THREADS)


def _set_thread_count(count: int) -> None:
    """For Numba alone. KERNELYARD_NUM_THREADS, or else NUMBA_NUM_THREADS, gives the kernels' count."""
    if not 1 <= count <= config.NUMBA_NUM_THREADS:
        raise ValueError(f"the number of threads must be between 1 and {config.NUMBA_NUM_THREADS}")
    vars(config)["threads"] = count
    _once_numba_is_imported(lambda: _numba().set_num_threads(count))


class _Config(SimpleNamespace):
    """Stands for `numba.config`, which learns of what is assigned here."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_numba().config, name) if name.isupper() and _numba() else object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value
        _once_numba_is_imported(lambda: setattr(_numba().config, name, value))

    @property
    def _numba_type_(self) -> Any:
        return _numba_type_of(_numba().config)


class _Version(NamedTuple):
    major: int
    minor: int
    patch: int
    short: tuple[int, int]


class _Container(_Name):
    """`typed.List` or `typed.Dict`, which is Python's own class where Numba is not installed."""

    def __init__(self, numba_name: str, plain: type, constructor: str) -> None:
        def new(*args: Any, **kwargs: Any) -> Any:
            return self.in_numba()(*args, **kwargs) if _numba() else plain(*args, **kwargs)

        def empty(*args: Any, **kwargs: Any) -> Any:
            if _numba():
                return getattr(self.in_numba(), constructor)(*_for_numba(args), **_for_numba(kwargs))
            kinds = [kind for kind in (*args, *kwargs.values()) if isinstance(kind, _Scalar)]
            # It holds Python's numbers, so a kernel would take narrower ones for those. No kernel takes a subclass.
            is_narrow = any(kind.name not in ("boolean", "int64", "float64", "complex128") for kind in kinds)
            return type(numba_name, (plain,), {})() if is_narrow else plain()

        super().__init__(numba_name, new, **{constructor: empty})

    def __getitem__(self, item_types: Any) -> Any:
        """For annotations."""
        return self


version_info = _Version(0, 68, 0, (0, 68))
config = _Config(
    threads=None,
    DISABLE_JIT=0,
    NUMBA_NUM_THREADS=int(os.environ.get("NUMBA_NUM_THREADS") or os.cpu_count() or 1),
    THREADING_LAYER=os.environ.get("NUMBA_THREADING_LAYER", "default"),
    THREADING_LAYER_PRIORITY=["tbb", "omp", "workqueue"],
)
prange = _Name("prange", range)
objmode = _Name("objmode", _unchanged)
literal_unroll = _Name("literal_unroll", lambda items: items)
is_jitted = _Name("extending.is_jitted", lambda value: isinstance(value, from_numba("core.dispatcher.Dispatcher")))
literally = _Name("literally", lambda value: value)
get_num_threads = _Name("get_num_threads", _thread_count)
set_num_threads = _Name("set_num_threads", _set_thread_count)
get_thread_id = _Name("get_thread_id", lambda: 0)
pndindex = _Name("pndindex", numpy.ndindex)
List = _Container("typed.List", list, "empty_list")
Dict = _Container("typed.Dict", dict, "empty")


def jitclass(cls_or_spec: Any = None, spec: Any = None) -> Any:
    if not isinstance(cls_or_spec, type):
        return lambda cls: jitclass(cls, spec if cls_or_spec is None else cls_or_spec)
    plain = cls_or_spec

    @functools.cache
    def in_numba() -> Any:
        def converted(member: Any) -> Any:
            if isinstance(member, property):
                return property(converted(member.fget), converted(member.fset))
            if isinstance(member, staticmethod):
                return staticmethod(converted(member.__func__))
            return _with_globals(member, _for_numba) if isinstance(member, FunctionType) else member

        found = {name: each for base in plain.__mro__[-2::-1] for name, each in vars(base).items()}
        members = {name: converted(each) for name, each in found.items() if name not in ("__dict__", "__weakref__")}
        members["__annotations__"] = _for_numba(importlib.import_module("typing").get_type_hints(plain))
        theirs = importlib.import_module("numba.experimental").jitclass
        return theirs(type(plain.__name__, (), members), _for_numba(dict(spec or ())))

    @functools.cache
    def warn() -> None:
        message = f"{plain.__module__}.{plain.__qualname__} runs in Python, slowly, because Numba is not installed"
        warnings.warn(message, RuntimeWarning, stacklevel=3)

    def new(cls: type, /, *args: Any, **kwargs: Any) -> Any:
        if _numba():
            return in_numba()(*args, **kwargs)
        warn()
        return object.__new__(cls)

    class JitClass(type(plain)):  # type: ignore[misc]
        class_type = property(lambda cls: in_numba().class_type)

        def __instancecheck__(cls, value: object) -> bool:
            return cls in type(value).__mro__ or bool(in_numba.cache_info().currsize and isinstance(value, in_numba()))

    own = {"__new__": new, "_kernelyard_spec": spec, "_in_numba": in_numba}
    own.update({name: getattr(plain, name) for name in ("__module__", "__qualname__", "__doc__")})
    return JitClass(plain.__name__, (plain,), own)


class _Deferred(_Name):
    """What one of Numba's other decorators makes of a function. Numba is imported only when that is needed."""

    def __init__(self, numba_name: str, function: Any, arguments: Any, options: dict[str, Any]) -> None:
        super().__init__(numba_name)
        self.py_func, self.arguments, self.options = function, arguments, options

    @functools.cache  # noqa: B019
    def in_numba(self) -> Any:
        decorator = super().in_numba()
        if self.arguments or self.options:
            decorator = decorator(*_for_numba(self.arguments), **_for_numba(self.options))
        return decorator(_with_globals(self.py_func, _for_numba))

    def __getattr__(self, name: str) -> Any:
        return object.__getattribute__(self, name) if name[0] == "_" else getattr(self.in_numba(), name)

    __eq__, __hash__ = object.__eq__, object.__hash__


def _deferring(numba_name: str, *, registers: bool = False) -> Any:
    def decorator(*arguments: Any, **options: Any) -> Any:
        def decorate(function: Any, arguments: Any = arguments) -> Any:
            made = _Deferred(numba_name, function, arguments, options)
            if registers:
                _once_numba_is_imported(made.in_numba)
            return made

        return decorate(arguments[0], ()) if arguments and isinstance(arguments[0], FunctionType) else decorate

    return decorator


stencil, cfunc, intrinsic = _deferring("stencil"), _deferring("cfunc"), _deferring("extending.intrinsic")
overload_method = _deferring("extending.overload_method", registers=True)
overload_attribute = _deferring("extending.overload_attribute", registers=True)


def overload(function: Any, **options: Any) -> Callable[[Any], Any]:
    def register(choose: Any) -> Any:
        @functools.wraps(choose)
        def choose_for_numba(*args: Any, **kwargs: Any) -> Any:
            chosen = _with_globals(choose, _for_numba)(*args, **kwargs)
            return _with_globals(chosen, _for_numba) if isinstance(chosen, FunctionType) else chosen

        with suppress(AttributeError):  # NumPy's own functions take no attributes.
            function._kernelyard_overloads = [*getattr(function, "_kernelyard_overloads", ()), (choose, options)]
        _once_numba_is_imported(lambda: _Name("extending.overload")(function, **options)(choose_for_numba))
        return choose

    return register


def register_jitable(function: Any = None, **options: Any) -> Any:
    if function is None:
        return functools.partial(register_jitable, **options)
    function._kernelyard_options = options
    register = functools.partial(_Name("extending.overload"), function, jit_options=options, strict=False)
    _once_numba_is_imported(lambda: register()(lambda *args, **kwargs: _with_globals(function, _for_numba)))
    return function


_NAMES = {"jit", "njit", "vectorize", "guvectorize", "types", "from_dtype", "as_dtype", "typeof", "config", "prange"}
_NAMES |= {"objmode", "literal_unroll", "literally", "get_num_threads", "List", "Dict", "overload", "register_jitable"}
_NAMES |= {"is_jitted", "jitclass", "stencil", "cfunc", "intrinsic", "overload_method", "overload_attribute"}
_NAMES |= {"pndindex", "set_num_threads", "get_thread_id", "jit_module", "version_info"}
_OTHER_NAMES = (
    "carray core cpython cuda errors experimental extending farray misc np parfors pycc threading_layer typed "
    "get_parallel_chunksize set_parallel_chunksize parallel_chunksize deferred_type stencils cloudpickle gdb gdb_init "
    "gdb_breakpoint ffi ffi_forced_object ForbiddenConstruct ForceLiteralArg RequireLiteralValue"
)
_TYPE_NAMES = {*_DTYPES, "void", "none", "optional"}


# Handing a function to Numba, or to Python


@functools.cache
def _numba() -> Any:
    """The module, or None if it is not installed."""
    try:
        return importlib.import_module("numba")
    except ImportError:
        return None


def _numba_type_of(stand_in: Any) -> Any:
    return _numba().core.registry.cpu_target.typing_context.resolve_value_type(_for_numba(stand_in))


def _for_numba(value: Any) -> Any:
    if isinstance(value, type) and "_kernelyard_spec" in vars(value):
        return vars(value)["_in_numba"]()
    if isinstance(value, (_Decorated, _Name)):
        return value.in_numba()
    if isinstance(value, Type):
        return eval(repr(value), {}, vars(_numba().types))
    if isinstance(value, type) and value.__module__ == __name__:
        return getattr(_numba().core.errors if issubclass(value, Exception) else _numba().types, value.__name__)
    if type(value) in (tuple, list, dict, _Either):
        return type(value)(map(_for_numba, value.items() if type(value) is dict else value))
    if isinstance(value, FunctionType) and value.__module__ == __name__:
        return getattr(_numba().np.numpy_support if value is as_dtype else _numba(), value.__name__, value)
    return _numba().types if value is types else _numba() if value is sys.modules[__name__] else value


def _typed(value: Any, is_item: bool = False) -> Any:
    """A typed copy of a dict or a nested list, which Numba does not take as they are."""
    if type(value) is dict and value:
        return importlib.import_module("numba.typed").Dict([(key, _typed(item, True)) for key, item in value.items()])
    if type(value) is list and value and (is_item or type(value[0]) in (list, dict)):
        return importlib.import_module("numba.typed").List([_typed(item, True) for item in value])
    return value


def _copy_back(typed: Any, plain: Any) -> Any:
    """Returns `plain`, whose inner containers stay the same objects."""
    old = plain.copy() if type(plain) is dict else dict(enumerate(plain))
    items = dict(typed.items() if type(plain) is dict else enumerate(typed))
    for key in items.keys() & old.keys():
        if type(old[key]) in (list, dict):
            items[key] = _copy_back(items[key], old[key])
    plain.clear()
    if type(plain) is dict:
        plain.update(items)
    else:
        plain.extend(items.values())
    return plain


def _for_python(value: Any) -> Any:
    if isinstance(value, Dispatcher):  # Its caller has given the warning.
        return value._kernel_or(value._run_python)
    overloads = getattr(value, "_kernelyard_overloads", None) if isinstance(value, FunctionType) else None

    def overloaded(*args: Any, **kwargs: Any) -> Any:
        for choose, _ in overloads or ():
            if chosen := choose(*map(typeof, args), **{name: typeof(x) for name, x in kwargs.items()}):
                return _with_globals(chosen, _for_python)(*args, **kwargs)
        raise from_numba("TypingError")(f"no overload of {value.__name__} takes these arguments")

    return overloaded if overloads else value


def _with_globals(function: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy of a function, in which each global, closure variable and default has been converted."""
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    made = FunctionType(function.__code__, dict(function.__globals__), function.__name__, function.__defaults__, cells)
    made.__kwdefaults__, made.__qualname__ = function.__kwdefaults__, function.__qualname__
    _replace_globals(made, convert)
    return made


def _globals_of(function: Any) -> dict[str, Any]:
    """Those that it may read."""
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    scope = function.__globals__
    return {name: scope[name] for code in codes for name in code.co_names if name in scope}


def _replace_globals(function: Any, convert: Callable[[Any], Any]) -> None:
    function.__globals__.update({name: convert(value) for name, value in _globals_of(function).items()})
    for cell in function.__closure__ or ():
        cell.cell_contents = convert(cell.cell_contents)
    function.__defaults__ = function.__defaults__ and tuple(map(convert, function.__defaults__))


def _once_numba_is_imported(action: Callable[[], object]) -> None:
    if sys.modules.get("numba"):
        action()
        return
    if not _ImportWatch.waiting:
        sys.meta_path.insert(0, _ImportWatch)
    _ImportWatch.waiting.append(action)


class _ImportWatch:
    """Whoever imports Numba, it must learn of this package's overloads."""

    waiting: ClassVar[list[Callable[[], object]]] = []
    _searching = False

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "numba" or cls._searching:
            return None
        cls._searching = True
        try:
            spec: Any = find_spec(name)
        finally:
            cls._searching = False
        if spec:
            run = spec.loader.exec_module

            def run_and_register(module: Any) -> None:
                run(module)
                while cls.waiting:
                    cls.waiting.pop(0)()

            spec.loader.exec_module = run_and_register
        return spec

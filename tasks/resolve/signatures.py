"""Parse signatures, spelt as in Numba: `(int, float64[:, ::1])`, `void(f8[:], i4)`. Nothing is evaluated."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from kernelyard.tasks.model.layouts import records_type
from kernelyard.tasks.model.object_types import BYTES, FOREIGN_TYPES, SLICE, STR, EnumType, HashTableType, InstanceType
from kernelyard.tasks.model.record_types import NamedTupleType, RecordsType, RecordType
from kernelyard.tasks.model.types import (
    BOOL,
    COMPLEX,
    DTYPES,
    FLOAT,
    INT,
    NONE,
    SCALARS,
    ArrayType,
    Layout,
    ListType,
    OptionalType,
    ScalarType,
    Signature,
    TupleType,
    Type,
    spell,
)
from kernelyard.tasks.resolve.limits import MAX_ITEMS, MAX_NESTING, MAX_SIGNATURES, MAX_UNPACKED
from kernelyard.tasks.resolve.named_types import Annotated, AnnotatedClass, Named
from kernelyard.tasks.resolve.suggestions import suggestion

if TYPE_CHECKING:
    from kernelyard.tasks.resolve.results import Kernel

_MAX_LENGTH = 20_000
#: NumPy's own limit.
_MAX_RANK = 64
#: As many as a union may have.
_MAX_MEMBERS = 256
#: Levels of syntax, which bound our own recursion. A level of tuples takes at most two, and what is innermost a few.
_MAX_SYNTAX_LEVELS = 4 * MAX_NESTING
_TOO_NESTED = f"it is nested more than {MAX_NESTING} levels deep"

# Every target is 64-bit Linux, which fixes the sizes of C's types. Numba's `byte` is unsigned, unlike NumPy's.
_ALIASES = {
    "boolean": "bool_",
    "int8": "char",
    "int16": "short",
    "int32": "intc",
    "int64": "intp int_ long_ longlong ssize_t",
    "uint8": "byte uchar",
    "uint16": "ushort",
    "uint32": "uintc",
    "uint64": "uintp uint ulong ulonglong size_t",
    "float32": "single",
    "float64": "double",
}
_NAMES: dict[str, Type] = {
    **SCALARS,
    **{f"{dtype.kind}{dtype.itemsize}": dtype for dtype in DTYPES},
    **{alias: SCALARS[name] for name, aliases in _ALIASES.items() for alias in aliases.split()},
    "none": NONE,
    "void": NONE,
}
#: A module's own name hides one of these.
_OBJECTS: dict[str, Type] = {"str": STR, "unicode_type": STR, "bytes": BYTES, "slice": SLICE, **FOREIGN_TYPES}
#: Each container, with the number of types in its brackets.
_CONTAINERS = {"list": 1, "set": 1, "frozenset": 1, "dict": 2}
#: As NumPy reads `dtype=float`.
_AS_DTYPE = {BOOL: "boolean", INT: "int64", FLOAT: "float64", COMPLEX: "complex128"}
_PREFIXES = ("numba", "nb", "types", "numba.types", "nb.types", "numpy", "np", "numpy.random", "np.random")
_TUPLES = ("Tuple", "UniTuple")


class SignatureError(ValueError):
    """A signature is misspelt, or does not fit its kernel."""


class UnknownTypeError(SignatureError):
    """A name that is no built-in type. Until the kernel's module has been read, it may yet be one of that module's."""


#: What each name means.
Names = Mapping[str, Type | Named]


def is_built_in(name: str) -> bool:
    return any(name in names for names in (_NAMES, _OBJECTS, _CONTAINERS, _TUPLES, ("Array", "tuple", "None")))


def parse_signature(text: str, types: Mapping[str, Named] | None = None) -> Signature:
    return expand([text], {}, types)[0]


def expand(
    texts: Sequence[str], where: Mapping[str, Sequence[str]], types: Mapping[str, Named] | None = None
) -> tuple[Signature, ...]:
    """The distinct signatures that the texts stand for, each over the product of the variables that it uses."""
    variables = tuple((variable, tuple(spellings)) for variable, spellings in where.items())
    return _expand(tuple(texts), variables, tuple((types or {}).items()))


@lru_cache(maxsize=1024)
def _expand(
    texts: tuple[str, ...], where: tuple[tuple[str, tuple[str, ...]], ...], types: tuple[tuple[str, Named], ...]
) -> tuple[Signature, ...]:
    own = {
        name: records_type(named, None, name=name) if isinstance(named, RecordType) else named for name, named in types
    }
    known: Names = {**_OBJECTS, **own, **_NAMES}
    choices = {variable: _choices(variable, spellings, known) for variable, spellings in where}
    signatures: dict[Signature, None] = {}
    for text in texts:
        try:
            parameters = _parameters(_expression(text), choices, known)
            mentioned = {node.id for item in parameters for node in ast.walk(item) if isinstance(node, ast.Name)}
            used = [variable for variable in choices if variable in mentioned]
            count = len(signatures) + math.prod(len(choices[variable]) for variable in used)
            if count > MAX_SIGNATURES:
                raise SignatureError(f"it expands to {count:,} signatures, and a kernel may have {MAX_SIGNATURES:,}")
            for values in itertools.product(*(choices[variable] for variable in used)):
                names = {**known, **dict.fromkeys(choices, NONE), **dict(zip(used, values, strict=True))}
                signatures[tuple(_type(parameter, names) for parameter in parameters)] = None
        except SignatureError as error:
            raise type(error)(f"in signature `{_brief(text)}`: {error}") from None
    return tuple(signatures)


def signatures_of(kernel: Kernel, texts: Sequence[str], where: Mapping[str, Sequence[str]]) -> tuple[Signature, ...]:
    """The signatures to build: those of the config, or else the kernel's own."""
    signatures = expand(texts or kernel.signatures, where, kernel.types)
    if not signatures:
        reason = f" ({kernel.no_signature_reason})" if kernel.no_signature_reason else ""
        raise SignatureError(
            f"`{kernel.name}` has no signatures{reason}: list `signatures` in the config, annotate its parameters, "
            "give it a `#pythran export` line, or call it from one of the `workloads`"
        )
    names = [parameter.name for parameter in kernel.parameters]
    for signature in signatures:
        if len(signature) > len(names):
            raise SignatureError(
                f"signature `{spell(signature)}` has more types than `{kernel.name}({', '.join(names)})` has parameters"
            )
        for parameter in kernel.parameters[len(signature) :]:
            if not parameter.has_default:
                raise SignatureError(
                    f"signature `{spell(signature)}` gives no type for `{parameter.name}` "
                    f"in `{kernel.name}({', '.join(names)})`, and it has no default"
                )
    return signatures


def _brief(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:200]}..."


def _choices(variable: str, spellings: Sequence[str], names: Names) -> list[Type]:
    try:
        if not variable.isidentifier() or variable in _NAMES or variable == "None":
            raise SignatureError("a variable needs a name that is not a type's, such as `T`")
        if not spellings:
            raise SignatureError("it lists no types")
        return list(dict.fromkeys(_type(_expression(spelling), names) for spelling in spellings))
    except SignatureError as error:
        raise type(error)(f"in `where` variable `{variable}`: {error}") from None


def _expression(text: str) -> ast.expr:
    if len(text) > _MAX_LENGTH:
        raise SignatureError(f"it is longer than {_MAX_LENGTH:,} characters")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise SignatureError("it is not well formed; a signature looks like `(int, float64[:, ::1])`") from None
    level: list[ast.AST] = [tree]
    for _ in range(_MAX_SYNTAX_LEVELS):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise SignatureError(_TOO_NESTED)
    return tree.body


def _parameters(node: ast.expr, variables: Mapping[str, object], names: Names) -> list[ast.expr]:
    if isinstance(node, ast.Tuple):
        return node.elts
    if isinstance(node, ast.Call) and isinstance(names.get(_name(node.func) or ""), Annotated | AnnotatedClass):
        return [node]
    if isinstance(node, ast.Call) and not node.keywords and _name(node.func) not in (*_TUPLES, "Array"):
        # The result's type is inferred, as CPython would give it, but a misspelling is still an error.
        _type(node.func, {**names, **dict.fromkeys(variables, FLOAT)})
        return node.args
    return [node]


def _name(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute) and ast.unparse(node.value) in _PREFIXES:
        numpy_spelling = {"bool": "boolean", "byte": "int8"} if ast.unparse(node.value) in ("np", "numpy") else {}
        return numpy_spelling.get(node.attr, node.attr)
    return ast.unparse(node) if isinstance(node, ast.Name | ast.Attribute) else None


def _type(node: ast.expr, names: Names) -> Type:
    if name := _name(node):
        if name not in names:
            hint = suggestion(name, names) or ("; is it missing from `where`?" if name[0].isupper() else "")
            if name in _CONTAINERS:
                raise SignatureError(f"`{name}` needs its items' types, as in `{_example(name)}`")
            if name in ("float16", "f2", "half", "float128", "longdouble"):
                hint = "; the floating-point types are `float32` and `float64`"
            raise UnknownTypeError(f"`{name}` is not a type{hint}")
        return _named(name, names)
    match node:
        case ast.Constant(value=None):
            return NONE
        case ast.Tuple(elts=items):
            return _within_limits(TupleType(tuple(_type(item, names) for item in items)))
        case ast.Subscript(value=ast.Name(id="tuple"), slice=index):
            return _type(index if isinstance(index, ast.Tuple) else ast.Tuple([index], ast.Load()), names)
        case ast.Subscript(value=ast.Name(id=name), slice=index) if name in _CONTAINERS and name not in names:
            return _container(name, index, names)
        case ast.Subscript(value=ast.Name(id="function"), slice=index):
            path = ast.unparse(index)
            if not isinstance(index, ast.Slice) or not (index.lower and index.upper):
                raise SignatureError("a function is named as in `function[package.module:name]`")
            if path not in names:
                raise UnknownTypeError(f"`{path}` is not a function that the config names")
            return _named(path, names)
        case ast.Call(func=cls, args=[], keywords=given) if isinstance(names.get(ast.unparse(cls)), AnnotatedClass):
            return _instance(ast.unparse(cls), names, {str(each.arg): each.value for each in given})
        case ast.Call(func=cls, keywords=[_, *_]) if (name := _name(cls)) and not is_built_in(name):
            _type(cls, names)  # It says so if the name is unknown, or cannot be used.
        case ast.BinOp(op=ast.BitOr(), left=left, right=right):
            sides = {_type(left, names), _type(right, names)}
            if len(sides - {NONE}) != 1 or NONE not in sides:
                raise SignatureError(f"`{ast.unparse(node)}` is a union; only `T | None` is one type, so list each")
            return OptionalType((sides - {NONE}).pop())
        case ast.Subscript(value=dtype, slice=axes):
            return _array(_type(dtype, names), *_rank_and_layout(axes))
        case ast.Call(func=function, args=arguments, keywords=[]):
            match _name(function), arguments:
                case "Tuple", [ast.Tuple(elts=items) | ast.List(elts=items)]:
                    return _within_limits(TupleType(tuple(_type(item, names) for item in items)))
                case "UniTuple", [item, ast.Constant(value=int(count))]:
                    if count > MAX_UNPACKED:
                        raise SignatureError(f"a `UniTuple` may have {MAX_UNPACKED:,} items")
                    return _within_limits(TupleType((_type(item, names),) * count))
                case "Array", [dtype, ast.Constant(value=int(rank)), ast.Constant(value="C" | "F" | "A" as layout)]:
                    return _array(_type(dtype, names), rank, layout)
                case str(name), _ if name not in (*_NAMES, *_TUPLES, "Array"):
                    return _named(name, names, arguments) if name in names else _type(function, names)
    raise SignatureError(f"`{ast.unparse(node)}` is not a type; write a scalar, an array, a tuple or `None`")


def _example(container: str) -> str:
    return "dict[str, float]" if container == "dict" else f"{container}[int]"


def _container(name: str, index: ast.expr, names: Names) -> Type:
    items = index.elts if isinstance(index, ast.Tuple) else [index]
    if _CONTAINERS[name] == 1 and isinstance(index, ast.Tuple):  # Python reads `[(int, int)]` as `[int, int]`.
        items = [index]
    if len(items) != _CONTAINERS[name]:
        raise SignatureError(f"`{name}` takes two types, as in `{_example(name)}`")
    types = [_type(item, names) for item in items]
    if name == "list":
        return ListType(types[0])
    if not _is_hashable(types[0]):
        raise SignatureError(f"`{types[0]}` cannot be hashed, so it cannot be in a set or be a key")
    return HashTableType.of(name, *types)


def _is_hashable(kind: Type) -> bool:
    if isinstance(kind, HashTableType):
        return kind.name == "frozenset"
    if isinstance(kind, InstanceType):
        return kind.cls.member("__hash__") is not None
    return not isinstance(kind, ArrayType | RecordsType | ListType) and all(map(_is_hashable, kind.parts))


def _named(name: str, names: Names, fields: Sequence[ast.expr] | None = None) -> Type:
    """What a name stands for. A namedtuple's `fields` may be given after it, and otherwise are its annotations."""
    found = names[name]
    if isinstance(found, str):
        raise SignatureError(f"`{name}` cannot be used: {found}")
    if isinstance(found, AnnotatedClass):
        if len(fields or ()) > len(found.fields):
            raise SignatureError(f"`{name}` takes its attributes' types by name, as in `{name}(x=float)`")
        return _instance(
            name, names, {field: node for (field, _), node in zip(found.fields, fields or (), strict=False)}
        )
    if not isinstance(found, Annotated):
        if fields is not None:
            raise SignatureError(f"`{name}` is not a namedtuple, so it takes no types")
        return found
    if fields is None and found.fields is not None:
        fields, names = list(map(_expression, found.fields)), {**names, name: "it holds itself"}
    if fields is None or len(fields) != len(found.cls.fields):
        example = f"{name}({', '.join(['float'] * len(found.cls.fields))})"
        raise SignatureError(f"`{name}` needs a type for each field, from its annotations or as in `{example}`")
    items = tuple(_type(field, names) for field in fields)
    return _within_limits(NamedTupleType(items, replace(found.cls, defaults=())))


def _instance(name: str, names: Names, given: Mapping[str, ast.expr]) -> Type:
    """An enum's member, or an instance whose attributes have the given types, and otherwise their annotations'."""
    found = names[name]
    assert isinstance(found, AnnotatedClass)
    if found.cls.enum_bases:
        values = tuple(dict.fromkeys(value for _, value in found.cls.enum_values))
        if given or not 0 < len(values) <= _MAX_MEMBERS:
            raise SignatureError(f"`{name}` is an enum, which takes no types and may have 1 to {_MAX_MEMBERS} members")
        return EnumType(found.cls, values)
    if unknown := next((field for field, spelling in found.fields if not spelling and field not in given), None):
        raise SignatureError(f"the annotation of `{name}.{unknown}` is not a type; write `{name}({unknown}=...)`")
    nodes = {field: _expression(spelling) for field, spelling in found.fields if spelling} | dict(given)
    inner = {**names, name: "it holds itself"}
    return InstanceType(found.cls, tuple(sorted(nodes)), tuple(_type(nodes[field], inner) for field in sorted(nodes)))


def _within_limits(kind: TupleType) -> Type:
    level, count = [kind], 0
    for _ in range(MAX_NESTING):
        count += sum(len(each.items) for each in level)
        if count > MAX_ITEMS:
            raise SignatureError(f"a tuple may have {MAX_ITEMS:,} items")
        level = [item for each in level for item in each.items if isinstance(item, TupleType)]
    if level:
        raise SignatureError(_TOO_NESTED)
    return kind


def _array(dtype: Type, rank: int, layout: Layout) -> Type:
    if rank > _MAX_RANK:
        raise SignatureError(f"an array may have {_MAX_RANK} axes")
    if rank == 0 or (rank == 1 and layout == "F"):
        layout = "C"
    if isinstance(dtype, RecordsType) and dtype.single and isinstance(dtype.element, RecordType):
        return records_type(dtype.element, rank, layout, dtype.name)
    if not isinstance(dtype, ScalarType):
        raise SignatureError(f"an array holds numbers, not `{dtype}`; write a matrix as `float64[:, :]`")
    return ArrayType(SCALARS[_AS_DTYPE.get(dtype, dtype.name)], int(rank), layout)


def _rank_and_layout(index: ast.expr) -> tuple[int, Layout]:
    axes = [ast.unparse(axis) for axis in (index.elts if isinstance(index, ast.Tuple) else [index])]
    for axis in axes:
        if axis not in (":", "::1"):
            raise SignatureError(f"an axis is `:`, or `::1` if it is contiguous, and not `{axis}`")
    contiguous = [place for place, axis in enumerate(axes) if axis == "::1"]
    if not contiguous:
        return len(axes), "A"
    if contiguous == [len(axes) - 1]:
        return len(axes), "C"
    if contiguous == [0]:
        return len(axes), "F"
    raise SignatureError("`::1` goes on the last axis alone for C order, or on the first alone for Fortran order")

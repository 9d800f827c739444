"""Terms: what analysis knows of a Python object.

A term has the object's structure, fixed at compile time, with IR values wherever a number is known only at run time.
Each kind of value is a module here, with its term, its type and a `Kind`.
"""

from kernelyard.tasks.analyze.terms.arrays import Array, extent, is_product, packed_strides
from kernelyard.tasks.analyze.terms.compounds import (
    Closure,
    Compound,
    CompoundType,
    ExceptionObject,
    Flags,
    Method,
    Range,
    Slice,
    Tuple,
)
from kernelyard.tasks.analyze.terms.deques import Deque
from kernelyard.tasks.analyze.terms.handles import Handle, PythonObject
from kernelyard.tasks.analyze.terms.hash_tables import ColumnsType, Dict, DictView, HashTable, Set
from kernelyard.tasks.analyze.terms.lists import (
    FEW_ITEMS,
    GLOBAL_LIST,
    AnyListType,
    HeapLists,
    HeapListType,
    List,
    ListLiteral,
    ListLiteralType,
    Mode,
    Outdated,
    heap_lists,
    is_long_constant,
    is_sequence,
)
from kernelyard.tasks.analyze.terms.numbers import LiteralType
from kernelyard.tasks.analyze.terms.objects import ConstantObject, Generator, Instance, class_of, described_by
from kernelyard.tasks.analyze.terms.optionals import Maybe
from kernelyard.tasks.analyze.terms.poison import POISON
from kernelyard.tasks.analyze.terms.protocol import (
    Conflict,
    ConflictType,
    Kind,
    Term,
    assemble,
    flatten,
    from_signature,
    holds,
    join,
    kind_of,
    to_result,
    type_of,
)
from kernelyard.tasks.analyze.terms.records import Carried, Packed, Records, carried
from kernelyard.tasks.analyze.terms.scalars import Scalar, numpy_scalar, python_bool, python_float, python_int, scalar
from kernelyard.tasks.analyze.terms.statics import NOTHING, UNBOUND, UNBOUND_TYPE, Static, StaticType, is_big, static
from kernelyard.tasks.analyze.terms.strings import Field, String, Text, as_string, string_type_of
from kernelyard.tasks.analyze.terms.transient import Either, Iteration
from kernelyard.tasks.analyze.terms.tuples import VariableTuple, VariableTupleType
from kernelyard.tasks.analyze.terms.unions import Union
from kernelyard.tasks.analyze.terms.wide import Wide

__all__ = [
    "FEW_ITEMS",
    "GLOBAL_LIST",
    "NOTHING",
    "POISON",
    "UNBOUND",
    "UNBOUND_TYPE",
    "AnyListType",
    "Array",
    "Carried",
    "Closure",
    "ColumnsType",
    "Compound",
    "CompoundType",
    "Conflict",
    "ConflictType",
    "ConstantObject",
    "Deque",
    "Dict",
    "DictView",
    "Either",
    "ExceptionObject",
    "Field",
    "Flags",
    "Generator",
    "Handle",
    "HashTable",
    "HeapListType",
    "HeapLists",
    "Instance",
    "Iteration",
    "Kind",
    "List",
    "ListLiteral",
    "ListLiteralType",
    "LiteralType",
    "Maybe",
    "Method",
    "Mode",
    "Outdated",
    "Packed",
    "PythonObject",
    "Range",
    "Records",
    "Scalar",
    "Set",
    "Slice",
    "Static",
    "StaticType",
    "String",
    "Term",
    "Text",
    "Tuple",
    "Union",
    "VariableTuple",
    "VariableTupleType",
    "Wide",
    "as_string",
    "assemble",
    "carried",
    "class_of",
    "described_by",
    "extent",
    "flatten",
    "from_signature",
    "heap_lists",
    "holds",
    "is_big",
    "is_long_constant",
    "is_product",
    "is_sequence",
    "join",
    "kind_of",
    "numpy_scalar",
    "packed_strides",
    "python_bool",
    "python_float",
    "python_int",
    "scalar",
    "static",
    "string_type_of",
    "to_result",
    "type_of",
]

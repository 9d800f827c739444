"""What a kernel leaves to Python's own code at run time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.terms import (
    GLOBAL_LIST,
    HashTable,
    HeapListType,
    Static,
    Term,
    Tuple,
    assemble,
    flatten,
    to_result,
    type_of,
)
from kernelyard.tasks.dialects import cpython
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.object_types import PythonCall
from kernelyard.tasks.model.types import NONE, ListType, TupleType, Type


def call_python(
    function: object,
    args: Sequence[Term],
    keywords: Mapping[str, Term] | None = None,
    result: Type = NONE,
    *,
    mutates: bool = False,
) -> Term:
    """The function is a library's, or an `External`. If its result is not of the given type, that is a TypeError.

    By default its result is dropped.
    It is given copies of lists and dicts, and views of arrays, which it may write only if `mutates` says so.
    """
    a, keywords = analysis(), keywords or {}
    given = Tuple([Static(function), *map(a.lists.refreshed, (*args, *keywords.values()))])
    kind = type_of(given)
    a.lowerings[HashTable, "passed out"](kind)
    try:
        passed = TupleType(tuple(map(to_result, kind.parts)))
    except CompileError as error:
        raise CompileError(error.message.replace("a kernel cannot return", f"`{a.label}` cannot be given")) from None
    op = cpython.MUTATE if mutates else cpython.CALL
    leaves = iter(a.append(op, flatten(given, kind), result.leaves, PythonCall(passed, result, tuple(keywords))))
    if isinstance(result, ListType):  # The copy may be changed, and given items of other types.
        return apply(list, assemble(HeapListType(result.element, GLOBAL_LIST), leaves))
    return assemble(result, leaves)


@lowers(print)
@takes_unions
def _print(*values: Term, **options: Term) -> Term:
    if unknown := options.keys() - {"sep", "end", "flush"}:
        raise CompileError(f"`print` does not support the keyword `{min(unknown)}`")
    return call_python(print, values, options)

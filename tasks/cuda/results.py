"""Where a kernel's result lies in the state: one word for each leaf."""

from __future__ import annotations

from itertools import accumulate

from kernelyard.tasks.cuda.model import RESULT_WORD, Result
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import BOOLEAN, NONE, UINT, OptionalType, ScalarType, TupleType, Type, UnionType


def describe_result(whole: Type) -> Result:
    def describe(kind: Type, word: int) -> Result:
        if kind is NONE:
            return Result("none")
        if isinstance(kind, ScalarType) and kind is not UINT:
            return Result(kind.name if kind.weak else "numpy.bool" if kind is BOOLEAN else f"numpy.{kind}", word)
        if isinstance(kind, OptionalType):
            return Result("union", word, (Result("none"), describe(kind.present, word + 1)))
        if isinstance(kind, UnionType):
            return Result("union", word, tuple(map(describe, kind.members, (word + k for k in kind.offsets))))
        if type(kind) is TupleType:
            words = accumulate((len(item.leaves) for item in kind.items), initial=word)
            return Result("tuple", word, tuple(map(describe, kind.items, words)))
        shown = "an int that may need all 64 bits" if kind is UINT else whole
        raise CompileError(
            f"the kernel returns {shown}, and a GPU returns only numbers, None and plain tuples of them",
            "return a NumPy scalar, or write the result into an array that is passed in",
        )

    return describe(whole, RESULT_WORD)

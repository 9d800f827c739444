"""Typed IR as a Python function."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from kernelyard.tasks.dialects.memory import Buffer, no_leaks
from kernelyard.tasks.interpret.boxing import box, unbox
from kernelyard.tasks.interpret.interpreter import Interpreter
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.model.types import BOOL, BUFFER, FLOAT, INT, Role, TupleType


def runnable(program: Program) -> Callable[..., Any]:
    """A function of arguments that have the program's types. If its references are explicit, a leak is an error."""
    interpreter = Interpreter(lambda c: Buffer() if c.type is BUFFER else c.value, explicit=program.explicit)
    entry, parameters, result = interpreter.entry(program.entry), TupleType(program.parameters), program.result

    def run(*arguments: Any) -> Any:
        by_leaf = dict(zip((word.leaf for word in parameters.words), unbox(parameters, arguments), strict=True))
        leaves = entry(*(by_leaf[leaf] for leaf in range(len(parameters.leaves))))
        words = [
            word.implied(leaves, int, operator.mul) if word.leaf is None else leaves[word.leaf] for word in result.words
        ]
        made = box(result, iter(words))
        for word, value in zip(result.words, words, strict=True):
            if word.role is Role.OWNER and program.explicit:
                value.release()
        return made

    def run_on_numbers(*arguments: Any) -> Any:
        """Python's own real numbers are their own leaves."""
        for position in ints:
            if not -(2**63) <= arguments[position] < 2**63:
                return run(*arguments)
        return entry(*arguments)[0]

    ints = [position for position, kind in enumerate(program.parameters) if kind is INT]
    chosen = run_on_numbers if {*program.parameters, result} <= {BOOL, INT, FLOAT} else run
    procedures = program.entry.reachable()
    if program.explicit and any(s.op.effects.allocates for each in procedures for s in each.region.walk()):
        chosen = no_leaks()(chosen)
    return deep_recursion()(chosen) if len(procedures) > 1 or program.entry.recursive else chosen

"""Typed IR as a Python function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from kernelyard.tasks.dialects import cpython
from kernelyard.tasks.dialects.memory import Buffer, no_leaks
from kernelyard.tasks.interpret.boxing import Boxing, leaves_of, release, words_of
from kernelyard.tasks.interpret.interpreter import Frame, Interpreter, Step, Translation, stepping
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.model.types import BOOL, BUFFER, FLOAT, INT, NONE, TupleType


def runnable(program: Program) -> Callable[..., Any]:
    """A function of arguments that have the program's types. If its references are explicit, a leak is an error."""
    interpreter = Interpreter(lambda c: Buffer() if c.type is BUFFER else c.value, explicit=program.explicit)
    entry, declared, result = interpreter.entry(program.entry), TupleType(program.parameters), program.result
    parameters = TupleType(program.storage or program.parameters)

    def run(*arguments: Any) -> Any:
        boxing = Boxing()
        given = boxing.unbox(parameters, arguments, declared)
        try:
            words = words_of(result, entry(*leaves_of(parameters, given)))
            made = boxing.box(result, iter(words))
        finally:
            boxing.write_back()
            release(parameters, given)
        if program.explicit:
            release(result, words)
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


@stepping(cpython.CALL, cpython.MUTATE)
def _call_python(t: Translation, s: Statement) -> Step:
    (given, result, keywords), read, write = s.detail, t.reader(s.args), t.writer(t.results(s))

    def step(frame: Frame) -> None:
        boxing = Boxing(lasting=False)
        function, *args = boxing.box(given, iter(words_of(given, read(frame))))
        count = len(args) - len(keywords)
        value = function(*args[:count], **dict(zip(keywords, args[count:], strict=True)))
        write(frame, leaves_of(result, boxing.unbox(result, None if result is NONE else value)))

    return step

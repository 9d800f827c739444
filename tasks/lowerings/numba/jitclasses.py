"""The fields of a jitclass, which have declared types. In all else it is a plain class."""

from __future__ import annotations

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.terms import Static, Term, class_of
from kernelyard.tasks.lowerings.numba.declared import as_declared
from kernelyard.tasks.lowerings.numba.numbers import typed
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.lowerings.numba.type_values import declared_type
from kernelyard.tasks.lowerings.python import dialect as python
from kernelyard.tasks.model.jitted import SPEC


@lowers(setattr)
@takes_anything
def _set_field(owner: Term, name: Term, value: Term, /) -> Term:
    def store(one: Term) -> Term:
        spec = dict(cls.member(SPEC, ())) if (cls := class_of(one)) else {}
        kind = spec.get(arguments.known(name, "the name"))
        stored = value if kind is None else as_declared(typed(value), Static(declared_type(kind)))
        return python.lowerings[setattr](one, name, stored)  # type: ignore[no-any-return]

    return analysis().each_type(owner, store, AttributeError)

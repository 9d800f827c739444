"""Calling a function that `@overload` has given other bodies, and `literally`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.terms import NOTHING, Closure, Static, Term, Tuple, Union
from kernelyard.tasks.ir.builder import Diverged
from kernelyard.tasks.lowerings.numba.declared import converted
from kernelyard.tasks.lowerings.numba.flags import Flags, flags, under
from kernelyard.tasks.lowerings.numba.numbers import typed
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.lowerings.numba.statements import call
from kernelyard.tasks.lowerings.numba.type_values import declared_type, typeof
from kernelyard.tasks.lowerings.numba.typing_functions import Declined
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, External, Opaque
from kernelyard.tasks.model.jitted import NumbaName, Overload, Overloaded

_NEEDS_LITERAL = "`literally` needs a constant here, to choose an overload by"


@contextmanager
def _with_flags(given: Flags) -> Iterator[None]:
    a = analysis()
    outer, site = a.context, a.site
    a.context = None if given == Flags() else given
    try:
        yield
    except CompileError as error:
        error.site = error.site or a.site
        raise
    finally:
        a.context, a.site = outer, site


def _usable(function: object, role: str = "") -> Term:
    if isinstance(function, Opaque):
        raise CompileError(f"{role}`{analysis().label}` {function.reason}")
    return lift(function)


def _call_overloaded(function: Overloaded, /, *args: Term, **keywords: Term) -> Term:
    a, original = analysis(), function.original
    if flags().python_depth or flags().typing:
        return a.call(_usable(original), args, keywords)
    args, keywords = tuple(map(typed, args)), {name: typed(term) for name, term in keywords.items()}
    terms = [*args, *keywords.values()]
    if union := next((term for term in terms if isinstance(term, Union)), None):

        def again(cases: Sequence[Term]) -> Term:
            return _call_overloaded(
                function, *cases[: len(args)], **dict(zip(keywords, cases[len(args) :], strict=True))
            )

        return a.split(union, terms, again)
    ours = isinstance(original, External) and a.lowerings.get(getattr(lift(original), "value", None))
    if ours and original.module in ("builtins", "operator"):  # type: ignore[attr-defined]
        return call(lift(original), args, keywords)  # These are overloaded for types that only Numba has.
    reason = None
    for number, overload in enumerate(function.overloads):
        for literals in (overload.prefer_literal, not overload.prefer_literal):
            mark = a.mark()
            try:
                with a.unrolled_copy((number, literals)):
                    if (result := _try(overload, literals, args, keywords)) is not None:
                        return result
            except CompileError as error:
                if not isinstance(error, Declined) and (literals or error.message != _NEEDS_LITERAL):
                    raise
                reason = error.message
            a.undo(mark)
    if ours:
        return call(lift(original), args, keywords)
    raise CompileError(f"no overload of `{a.label}` takes ({', '.join(str(typeof(term)) for term in terms)})", reason)


lowers((Overloaded, "__lowering__"))(lambda function: takes_anything(partial(_call_overloaded, function)))


def _try(overload: Overload, literals: bool, args: Sequence[Term], keywords: Mapping[str, Term]) -> Term | None:
    """The result of the implementation that it chooses, if it does."""
    a, choose = analysis(), _usable(overload.choose, "the typing function of ")
    types = [Static(typeof(arg, literals)) for arg in args]
    named = {name: Static(typeof(term, literals)) for name, term in keywords.items()}
    if isinstance(choose, Static) and isinstance(choose.value, Callee):
        try:
            a.bind(a.unit(choose.value.key), types, named)
        except CompileError as error:
            raise Declined(error.message) from None
    with _with_flags(Flags(typing=True)), a.unrolled_copy("typing"):
        try:
            chosen = a.call(choose, types, named, inline=True)
        except Diverged:
            raise CompileError("this typing function raises an exception") from None
    if chosen is NOTHING:
        return None
    if isinstance(chosen, Tuple) and len(chosen.items) == 2 and isinstance(chosen.items[0], Static):
        signature, chosen = chosen.items[0].value, chosen.items[1]
        args = [*map(converted, args, map(declared_type, signature.args)), *args[len(signature.args) :]]
    if not isinstance(chosen, Closure) and not (isinstance(chosen, Static) and isinstance(chosen.value, Callee)):
        raise CompileError(f"the typing function of `{a.label}` does not return one function, known at compile time")
    with _with_flags(under(overload.options, flags())._replace(unliteral=not literals)):
        return call(chosen, args, keywords)


@lowers(NumbaName("literally"))
@takes_anything
def _literally(obj: Term) -> Term:
    """Numba compiles again for each value. That changes no answer, unless an overload is chosen by the value."""
    if flags().unliteral:
        raise CompileError(_NEEDS_LITERAL)
    return obj

"""Calls of compiled functions: binding arguments, and choosing between inlining and a shared specialisation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

from kernelyard.tasks.analyze.terms import Array, Term, Tuple
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.ir.core import Constant, Procedure, Region, Statement, Value
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, External
from kernelyard.tasks.model.types import OBJECT

#: A function without loops is inlined up to this many statements, its callees' included. Array expressions then
#: fuse across the call, and the limit keeps a deep call graph linear. On arrays, each statement may be a loop nest.
_INLINE_LIMIT, _INLINE_LIMIT_ON_ARRAYS = 80, 40


def bind(
    procedure: Procedure,
    args: Sequence[Term],
    keywords: Mapping[str, Term],
    default: Callable[[str], Term | None],
    label: str,
) -> list[Term]:
    """The term for each parameter, by Python's rules."""
    parameters = procedure.parameters
    names = parameters.names[: -1 if parameters.variadic else None]
    if len(args) > parameters.positional and not parameters.variadic:
        raise CompileError(
            f"`{label}` takes at most {parameters.positional} positional arguments here, not {len(args)}"
        )
    bound = dict(zip(names[: parameters.positional], args, strict=False))
    for name, term in keywords.items():
        if name not in names[parameters.positional_only :]:
            raise CompileError(f"`{label}` does not support the keyword `{name}`")
        if name in bound:
            raise CompileError(f"`{label}` is given `{name}` twice")
        bound[name] = term

    terms = []
    for name in names:
        found = bound[name] if name in bound else default(name)
        if found is None:
            raise CompileError(f"`{label}` is missing its argument `{name}`")
        terms.append(found)
    return [*terms, Tuple(args[parameters.positional :])] if parameters.variadic else terms


@dataclass(frozen=True)
class Profile:
    size: int
    loops: bool
    returns_from_loop: bool
    callees: tuple[str, ...]


_profiles: WeakKeyDictionary[Procedure, Profile] = WeakKeyDictionary()


def compilable(region: Region) -> list[Statement]:
    """The statements of `region.walk()` that do not follow unsupported code, and so may end up in a kernel."""
    return _up_to(region, _is_refused)


def usual(region: Region) -> list[Statement]:
    """Less also what follows output, a dict, a set or a `try` in a branch, which is most often turned off by a flag."""

    def is_aside(s: Statement) -> bool:
        prints = s.op is untyped.CALL and _is_print(s.args[0])
        return prints or s.op in (untyped.UNSUPPORTED, untyped.DICT, untyped.SET, untyped.ATTEMPT)

    return _up_to(region, is_aside)


def _is_print(callee: Value) -> bool:
    return (
        isinstance(callee, Constant)
        and type(callee.value) is External
        and callee.value == External("builtins", "print")
    )


def _is_refused(s: Statement) -> bool:
    return s.op is untyped.UNSUPPORTED


def _up_to(region: Region, ends_branch: Callable[[Statement], bool]) -> list[Statement]:
    dropped: set[Statement] = set()
    statements = region.walk()
    inner = ((each, ends_branch if s.op is flow.IF else _is_refused) for s in statements for each in s.regions)
    for each, is_last in ((region, _is_refused), *inner):
        last = next((k for k, s in enumerate(each.body) if is_last(s)), None)
        if last is not None:
            dropped.update(Region((), each.body[last + 1 :]).walk())
    return [s for s in statements if s not in dropped]


@lru_cache(maxsize=1024)
def captured(body: Region) -> list[Value]:
    """Each round of inference asks this of the same untyped loops."""
    return body.captured()


def profile(procedure: Procedure) -> Profile:
    found = _profiles.get(procedure)
    if found is None:
        statements = usual(procedure.region)
        loops = [s.regions[0] for s in compilable(procedure.region) if s.op.loop]
        found = _profiles[procedure] = Profile(
            len(statements),
            any(s.op.loop for s in statements),
            any(s.op is flow.RETURN for loop in loops for s in compilable(loop)),
            tuple(
                arg.value.key
                for s in statements
                for arg in s.args
                if isinstance(arg, Constant) and isinstance(arg.value, Callee)
            ),
        )
    return found


def is_small(procedure: Procedure, args: Sequence[Term], find: Callable[[str], Procedure]) -> bool:
    """Whether it is worth inlining. A cycle of calls spends the budget like any other large graph."""
    budget = _INLINE_LIMIT_ON_ARRAYS if any(isinstance(arg, Array) for arg in args) else _INLINE_LIMIT
    pending = [procedure]
    while pending:
        shape = profile(pending.pop())
        budget -= shape.size
        if shape.loops or shape.returns_from_loop or budget < 0:
            return False
        pending += map(find, shape.callees)
    return True


def as_procedure(body: Region) -> tuple[Procedure, list[Value]]:
    """A loop's body, which is left only at its end, as a function that returns the carried values.

    It takes the body's parameters and then the values that the body captures, which are given too.
    """
    outer, carried = captured(body), Value(OBJECT)
    *statements, last = body.body
    statements.append(Statement(untyped.TUPLE, last.args, (False,) * len(last.args), (), last.site, (carried,)))
    statements.append(Statement(flow.RETURN, (carried,), None, (), last.site))
    return Procedure("loop", Region([*body.params, *outer], statements)), outer

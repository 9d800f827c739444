"""Structured control flow, calls and exceptions. The regions and their terminators serve untyped IR too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from kernelyard.tasks.ir.builder import counter, current
from kernelyard.tasks.ir.core import FALSE, NULL, TRUE, Region, Statement, Value
from kernelyard.tasks.ir.operations import Dialect, Trait

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("flow")

_EFFECTS = Trait.READS | Trait.RAISES

#: The detail of a `loop` that never continues, and exists to be broken out of.
ONCE = "once"
#: Details of an `if` that nearly always goes one way: how often it runs its first region.
RARELY, USUALLY = "rarely", "usually"


class Failure(NamedTuple):
    """An exception to raise, in the terms of the runtime's `ky_fail`."""

    exception: str
    arguments: tuple[str, ...]

    @staticmethod
    def of(exception: type[BaseException], *arguments: str) -> Failure:
        return Failure(f"{exception.__module__}:{exception.__name__}", arguments)


class Hints(NamedTuple):
    """What is known of a loop."""

    #: It seldom runs, or runs briefly: make it small.
    cold: bool = False
    #: No iteration touches memory that another writes.
    independent: bool = False
    #: The author wrote `prange`, so a threaded or GPU build may run its iterations in any order.
    parallel: bool = False
    #: The kernel's author wrote it, not a dialect.
    authored: bool = False
    #: It runs along the rows of arrays with several axes, where an operand may well be a broadcast column.
    rows: bool = False


class _If:
    """Runs its first region or its second. Their `yield`s give its results."""

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        labels, end = (out.label(), out.label()), out.join()
        out.line(f"br i1 {out[s.args[0]]}, label %{labels[0]}, label %{labels[1]}{out.weights(s.detail)}")
        for label, region in zip(labels, s.regions, strict=True):
            out.block(label)
            out.region(region, yields=(end, s.results))
        out.arrive(end, s.results)


IF = dialect.define("if", _EFFECTS, _If)


class _Loop:
    """Repeats its region, from the operands and then from each `continue`, until a `break` gives its results."""

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        body = s.regions[0]
        head, end = out.join(), out.join()
        out.jump(head, body.params, s.args)
        out.arrive(head, body.params)
        out.region(body, continues=(head, body.params), breaks=(end, s.results))
        out.arrive(end, s.results)


LOOP = dialect.define("loop", _EFFECTS | Trait.LOOP, _Loop)


class _For:
    """A `loop` that also counts from its first operand, and ends just before its second."""

    @staticmethod
    def counters(operands: Sequence[Value]) -> Sequence[tuple[Value, Value]]:
        return [(operands[0], operands[1])]

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        # Already rotated, with the test at the bottom: that is the form LLVM would work towards.
        (start, stop, *initial), body = s.args, s.regions[0]
        index, carried = body.params[0], body.params[1:]
        head, latch, end = out.join(), out.join(), out.join()
        entered = out.temporary(f"icmp slt i64 {out[start]}, {out[stop]}")
        out.fork(entered, (head, body.params, [start, *initial]), (end, s.results, initial))
        out.arrive(head, body.params)

        following = out.stand_ins(carried)
        out.region(body, continues=(latch, following), breaks=(end, s.results))
        out.arrive(latch, following)
        stepped = Value(index.type)
        out.define(stepped, f"add nsw i64 {out[index]}, 1")
        more = out.temporary(f"icmp slt i64 {out[stepped]}, {out[stop]}")
        metadata = out.back_edge(s.detail or Hints())
        out.fork(more, (head, body.params, [stepped, *following]), (end, s.results, following), metadata)
        out.arrive(end, s.results)


FOR = dialect.define("for", _EFFECTS | Trait.LOOP, _For)


def _leaving(destination: str) -> Callable[[Emitter, Statement], None]:
    return lambda out, s: out.jump(*out.destinations[destination], s.args)


YIELD = dialect.define("yield", Trait.TERMINATOR, emit=_leaving("yields"))
CONTINUE = dialect.define("continue", Trait.TERMINATOR, emit=_leaving("continues"))
BREAK = dialect.define("break", Trait.TERMINATOR, emit=_leaving("breaks"))
RETURN = dialect.define("return", Trait.TERMINATOR, emit=lambda out, s: out.give_back(s.args))
UNREACHABLE = dialect.define("unreachable", Trait.TERMINATOR, emit=lambda out, s: out.line("unreachable"))
#: Raises the `Failure` in its detail, with its operands in the message.
FAIL = dialect.define("fail", Trait.TERMINATOR | Trait.RAISES, emit=lambda out, s: out.fail(s.detail, s.args))
#: Calls the `Procedure` in its detail.
CALL = dialect.define(
    "call",
    _EFFECTS | Trait.WRITES,
    written=lambda s: s.args,
    emit=lambda out, s: out.invoke(s.detail, s.args, s.results),
)


class _Check:
    """A `fail` unless its first operand holds."""

    @staticmethod
    def simplify(failure: Failure, condition: Value, *values: Value) -> Value | None:
        builder = current()
        if condition is FALSE:
            builder.terminate(FAIL, values, failure)
        if condition is TRUE or (CHECK, condition) in builder.known:
            return NULL
        builder.known[CHECK, condition] = NULL
        return None

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        with out.unless(out[s.args[0]]):
            out.fail(s.detail, s.args[1:])


CHECK = dialect.define("check", Trait.RAISES, _Check)


def check(condition: Value, exception: type[BaseException], message: str, *values: Value) -> None:
    """Raise unless the condition holds. The message is a template over `values`."""
    if condition is not TRUE:
        CHECK(condition, *values, detail=Failure.of(exception, message))


def fail(exception: type[BaseException], message: str, *values: Value) -> NoReturn:
    current().terminate(FAIL, values, Failure.of(exception, message))


def choose(
    condition: Value,
    then: Callable[[], Sequence[Value]],
    otherwise: Callable[[], Sequence[Value]] = tuple,
    likelihood: str | None = None,
) -> Sequence[Value]:
    """Emit an `if` whose branches give values of the same types."""
    if condition is TRUE or condition is FALSE:
        return then() if condition is TRUE else otherwise()
    builder = current()
    regions = Region(), Region()
    given = None
    for region, branch in zip(regions, (then, otherwise), strict=True):
        with builder.inside(region):
            given = branch()
            builder.append(YIELD, given)
    results = builder.append(IF, (condition,), [value.type for value in given or ()], likelihood, regions)
    if given is None:
        builder.terminate(UNREACHABLE)
    return results


def rarely(condition: Value, then: Callable[[], object]) -> None:
    def branch() -> Sequence[Value]:
        then()
        return ()

    choose(condition, branch, likelihood=RARELY)


def repeat(
    start: Value, stop: Value, step: Callable[..., Sequence[Value] | None], *carried: Value, hints: Hints | None = None
) -> Sequence[Value]:
    """Emit a `for`. `step` takes the counter and the carried values, and gives the next of those."""
    builder = current()
    types = [value.type for value in carried]
    region = Region([counter(start, stop), *map(Value, types)])
    with builder.inside(region):
        builder.append(CONTINUE, step(*region.params) or ())
    return builder.append(FOR, (start, stop, *carried), types, hints, (region,))


def repeat_while(test: Callable[..., Value], step: Callable[..., Sequence[Value]], *carried: Value) -> Sequence[Value]:
    """Emit a `loop` that steps the carried values for as long as they pass the test."""
    builder = current()
    types = [value.type for value in carried]
    region = Region([*map(Value, types)])
    with builder.inside(region):
        break_if(~test(*region.params), *region.params)
        builder.append(CONTINUE, step(*region.params))
    return builder.append(LOOP, carried, types, None, (region,))


def break_if(condition: Value, *results: Value) -> None:
    choose(condition, lambda: current().terminate(BREAK, results))

"""Structured control flow, calls and exceptions. The regions and their terminators serve untyped IR too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from kernelyard.tasks.dialects.arith import ADD, SUB, is_float
from kernelyard.tasks.ir.builder import counter, current
from kernelyard.tasks.ir.core import FALSE, NULL, TRUE, Constant, Region, Statement, Value
from kernelyard.tasks.ir.effects import PURE, UNKNOWN, Effects, Trait
from kernelyard.tasks.ir.operations import Dialect, Operation
from kernelyard.tasks.model import limit_errors
from kernelyard.tasks.model.functions import ancestry
from kernelyard.tasks.model.types import BOOLEAN
from kernelyard.tasks.runtime.shipped import errors

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("flow")

_RAISES = Effects(raises=True)
#: In a loop with no more statements than this, counting the trips is much of the work.
_SMALL_BODY = 12

#: The detail of a `loop` that never continues, and exists to be broken out of.
ONCE = "once"
#: Details of an `if` that nearly always goes one way: how often it runs its first region.
RARELY, USUALLY = "rarely", "usually"


class ExceptionClass(NamedTuple):
    module: str
    name: str
    #: For any class but Python's and NumPy's own: its other ancestors as `module:name`, with colons between. The first
    #: and the last are its nearest built-in base, which serves a built package that cannot find the class.
    base: str = ""

    @staticmethod
    def of(cls: type[BaseException]) -> ExceptionClass:
        if cls.__module__ == limit_errors.__name__:
            return ExceptionClass(errors.LIMIT, cls.__bases__[0].__name__)
        if cls.__module__.partition(".")[0] in ("builtins", "numpy"):
            return ExceptionClass(cls.__module__, cls.__name__)
        return ExceptionClass(cls.__module__, cls.__qualname__, ancestry(cls))

    def __str__(self) -> str:
        """As `ky_fail` spells it."""
        return ":".join(filter(None, self))


class Failure(NamedTuple):
    """An exception to raise. Where it is raised is the site of its statement."""

    exception: ExceptionClass
    #: Each is a template over the statement's values, in one of the forms that `ky_fail` describes.
    arguments: tuple[str, ...]
    #: Whether a `catching.cause` comes just before.
    caused: bool = False

    @staticmethod
    def of(exception: type[BaseException], *arguments: str) -> Failure:
        return Failure(ExceptionClass.of(exception), arguments)

    @property
    def text(self) -> bytes:
        return "".join(f"{argument}\x1e" for argument in self.arguments).encode(errors="replace") + b"^" * self.caused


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
    #: It runs only the iterations that blocks of them leave over, so it is not worth vectorising.
    spare: bool = False


_NO_HINTS = Hints()


class _If:
    """Runs its first region or its second. Their `yield`s give its results."""

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        labels, end = (out.label(), out.label()), out.join()
        out.line(f"br i1 {out[s['condition']]}, label %{labels[0]}, label %{labels[1]}{out.weights(s.detail)}")
        for label, region in zip(labels, s.regions, strict=True):
            out.block(label)
            out.region(region, yields=end)
        out.arrive(end, s.results)


IF = dialect.define("if", "condition", PURE, _If, traits=Trait.BRANCH)


class _Loop:
    """Repeats its region, from the operands and then from each `continue`, until a `break` gives its results."""

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        body = s.regions[0]
        head, end = out.join(), out.join()
        out.jump(head, s.args)
        out.arrive(head, body.params)
        out.region(body, continues=head, breaks=end)
        out.arrive(end, s.results)


LOOP = dialect.define("loop", "*initial", PURE, _Loop, traits=Trait.LOOP)


def _is_triangular_sum(loop: Statement) -> bool:
    """Whether it only adds up floats, in order, from a constant to an outer loop's counter, so that it grows long."""
    is_triangular = isinstance(loop["start"], Constant) and loop["stop"].span is not None  # Only counters have spans.
    *body, end = loop.regions[0].body
    if not is_triangular or len(end.args) != 1 or not is_float(end.args[0].type):
        return False
    addition = end.args[0].source
    if addition is None or addition.op not in (ADD, SUB) or loop.regions[0].params[-1] not in addition.args:
        return False
    is_ordered = addition.detail is None  # Any detail lets LLVM reassociate the sum, and so vectorise it.
    return is_ordered and len(body) <= _SMALL_BODY and all(s.op.removable for s in body)


class _For:
    """A `loop` that also counts from its first operand, and ends just before its second."""

    @staticmethod
    def counters(operands: Sequence[Value]) -> Sequence[tuple[Value, Value]]:
        return [(operands[0], operands[1])]

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        # Already rotated, with the test at the bottom: that is the form LLVM would work towards.
        start, stop, initial, body = s["start"], s["stop"], s.rest, s.regions[0]
        index, carried = body.params[0], body.params[1:]
        head, latch, end = out.join(), out.join(), out.join()
        entered = out.temporary(f"icmp slt i64 {out[start]}, {out[stop]}")
        out.fork(entered, (head, [start, *initial]), (end, initial))
        out.arrive(head, body.params)

        following = [Value(value.type) for value in carried]
        out.region(body, continues=latch, breaks=end)
        out.arrive(latch, following)
        stepped = Value(index.type)
        out.define(stepped, f"add nsw i64 {out[index]}, 1")
        more = out.temporary(f"icmp slt i64 {out[stepped]}, {out[stop]}")
        metadata = out.back_edge(hints_of(s), is_long=_is_triangular_sum(s))
        out.fork(more, (head, [stepped, *following]), (end, following), metadata)
        out.arrive(end, s.results)


FOR = dialect.define("for", "start stop *initial", PURE, _For, traits=Trait.LOOP)


def _terminator(name: str, emit: Callable[[Emitter, Statement], None]) -> Operation:
    return dialect.define(name, "*values", PURE, traits=Trait.TERMINATOR, emit=emit)


def _leaving(destination: str) -> Callable[[Emitter, Statement], None]:
    return lambda out, s: out.jump(out.destinations[destination], s.args)


YIELD = _terminator("yield", _leaving("yields"))
CONTINUE = _terminator("continue", _leaving("continues"))
BREAK = _terminator("break", _leaving("breaks"))
RETURN = _terminator("return", lambda out, s: out.return_values(s.args))
UNREACHABLE = _terminator("unreachable", lambda out, s: out.line("unreachable"))
#: The terminators that stay in the procedure.
JUMPS = frozenset((YIELD, CONTINUE, BREAK))


def hints_of(s: Statement) -> Hints:
    """What is known of a statement as a loop, which for any other is nothing."""
    return s.detail if isinstance(s.detail, Hints) else _NO_HINTS


def repeats(s: Statement) -> bool:
    """Whether it is a loop whose body may run more than once."""
    return s.op.loop and s.detail != ONCE


def exits_early(body: Region, *, nested: bool = False) -> bool:
    """Whether a loop's body has a `return`, or a `break` of its own."""
    return any(
        s.op is RETURN
        or (s.op is BREAK and not nested)
        or any(exits_early(inner, nested=nested or s.op.loop) for inner in s.regions)
        for s in body.body
    )


def emit_call(out: Emitter, s: Statement) -> None:
    out.succeeds(s, out.invoke(s.detail, s.args, s.results[:-1]))


CALL = dialect.define("call", "*arguments", UNKNOWN, traits=Trait.CALL, emit=emit_call)


# Exceptions. A raised exception leaves the procedure, which releases every reference that it holds.


class _Fail:
    """Raises the `Failure` in its detail."""

    @staticmethod
    def evaluate(kind: None, failure: Failure, *values: Any) -> NoReturn:
        error = errors.exception(str(failure.exception), failure.text, list(values))
        vars(error)["is_limit"] = failure.exception.module == errors.LIMIT
        raise error

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        out.fail(s.detail, s.args, s.site)


FAIL = dialect.define("fail", "*values", _RAISES, _Fail, traits=Trait.TERMINATOR)


class _Check:
    """A `fail` unless its first operand holds."""

    @staticmethod
    def evaluate(kind: None, failure: Failure, condition: bool, *values: Any) -> None:
        if not condition:
            _Fail.evaluate(None, failure, *values)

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
        with out.unless(out[s["condition"]]):
            out.fail(s.detail, s.rest, s.site)


CHECK = dialect.define("check", "condition *values", _RAISES, _Check, traits=Trait.UNWINDS)


def _emit_propagate(out: Emitter, s: Statement) -> None:
    if s["status"] in out.names:  # Or the statement cannot fail, or its `emit` rule has left by itself.
        out.propagate(out[s["status"]], s.site)


#: Follows a statement that may fail, and takes its status. If that is false, the exception goes on to the caller.
PROPAGATE = dialect.define("propagate", "status", _RAISES, traits=Trait.UNWINDS, emit=_emit_propagate)

#: Whether the stack has room for the procedure's frame and for the runtime's routines.
STACK_LEFT = dialect.define(
    "stack_left",
    "",
    Effects(opaque=True),
    infer=lambda detail: BOOLEAN,
    evaluate=lambda kind, detail: True,  # Python has its own limit.
    emit=lambda out, s: out.alias(s.result, out.has_stack()),
)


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


def repeat_forever(step: Callable[..., Sequence[Value]], *carried: Value) -> Sequence[Value]:
    """Emit a `loop` that only a `break` in its step ends."""
    return repeat_while(lambda *values: TRUE, step, *carried)


def break_if(condition: Value, *results: Value) -> None:
    choose(condition, lambda: current().terminate(BREAK, results))

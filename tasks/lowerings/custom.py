"""The operations of users' dialects, as statements.

Two operations stand for all of them. A statement's detail carries the user's code, so that a stored program can be
folded, interpreted and compiled by a process that has never seen the dialect.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Term, type_of
from kernelyard.tasks.analyze.terms.casting import operand
from kernelyard.tasks.dialects.llvm_syntax import LLVM
from kernelyard.tasks.ir import effects
from kernelyard.tasks.ir.builder import Diverged
from kernelyard.tasks.ir.core import Statement, Value
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.lowerings.numpy import arrays
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Shipped
from kernelyard.tasks.model.types import MACHINE, STRONG, ScalarType, Type
from kernelyard.tasks.resolve.extension import declarations
from kernelyard.tasks.resolve.extension.numbers import CLASSES, converts, scalar_type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("custom")

_MAX_REWRITES = 100


@dataclass(frozen=True)
class Use:
    """A user's operation, for these types."""

    name: str
    operands: tuple[ScalarType, ...]
    result: ScalarType | None
    #: The operation itself, or the one whose rule named it.
    shipped: Shipped = field(compare=False)

    @property
    def operation(self) -> declarations.Operation:
        return _unpack(self.shipped)[self.name]

    def run(self, numbers: Sequence[Any]) -> Any:
        """The evaluator's result, as a plain number."""
        classes = [CLASSES[kind] for kind in self.operands]
        result = self.operation._run(classes, CLASSES[self.result] if self.result else None, numbers)
        return result.item() if hasattr(result, "item") else result


def _unpack(shipped: Shipped) -> dict[str, declarations.Operation]:
    from kernelyard.tasks.resolve.extension.shipping import unpack

    with _blaming(f"loading `{shipped.name}`"):
        return unpack(shipped)


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    """Report a fault in the dialect's code at the line of that code."""
    try:
        yield
    except (CompileError, Diverged):
        raise
    except Exception as error:
        from kernelyard.tasks.resolve.importing import is_installed

        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not is_installed(frame.filename)]
        place = f"see `{frames[-1].name}`, on line {frames[-1].lineno}" if frames else None
        raise CompileError(f"{what} raised {type(error).__name__}: {error}", place) from error


# The statements


def _evaluate(kind: Type | None, use: Use, *numbers: Any) -> Any:
    with _blaming(f"the evaluator of `{use.name}`, given ({', '.join(map(repr, numbers))}),"):
        return use.run(numbers)


class _Instructions:
    """The `Emitter` that a dialect's author sees. It keeps what it wrote, so that LLVM can check that alone."""

    def __init__(self, out: Emitter, pure: bool) -> None:
        self._out, self._pure, self._start = out, pure, len(out.lines)
        self._called: set[str] = set()

    def __call__(self, instruction: str) -> str:
        return self._out.temporary(instruction)

    def call(self, function: str, result: str, *arguments: str) -> str:
        self._called.add(function)
        return self._out.call(function, result, *arguments, pure=self._pure and not function.startswith("llvm."))

    def verify(self, name: str, operands: Sequence[declarations.Register], returned: str) -> None:
        import llvmlite.binding as llvm

        parameters = dict.fromkeys(f"{register.type} {register}" for register in operands if register[0] == "%")
        lines = [self._out.module.declarations[function] for function in self._called]
        lines += [f"define {returned.split()[0]} @operation({', '.join(parameters)}) {{"]
        lines += [*map(str, self._out.lines[self._start :]), f"ret {returned}", "}", "attributes #1 = { nounwind }"]
        try:
            llvm.parse_assembly("\n".join(lines), llvm.create_context()).verify()
        except RuntimeError as error:
            raise CompileError(f"LLVM refuses what the emitter of `{name}` wrote: {str(error).strip()}") from None


def _emit(out: Emitter, s: Statement) -> None:
    use: Use = s.detail
    emit = use.operation._emit
    if emit is None:
        raise CompileError(f"`{use.name}` has no emitter", f"declare one with `@{use.operation.__name__}.emitter`")
    registers = [declarations.Register(out[arg]) for arg in s.args]
    for register, arg in zip(registers, s.args, strict=True):
        register.type = LLVM[arg.type]
    instructions = _Instructions(out, s.op.pure)
    with _blaming(f"the emitter of `{use.name}`"):
        result = emit(instructions, *registers)
    if s.results and not isinstance(result, str):
        raise CompileError(f"the emitter of `{use.name}` returned {result!r}", "return the name of its result")
    instructions.verify(use.name, registers, f"{LLVM[s.result.type]} {result}" if s.results else "void")
    if s.results:
        out.alias(s.result, str(result))


def _infer(use: Use, *operands: Value) -> Type | None:
    return MACHINE[use.result] if use.result else None


PURE = dialect.define("pure", "*operands", effects.PURE, infer=_infer, evaluate=_evaluate, emit=_emit)
EFFECT = dialect.define(
    "effect", "*operands", effects.Effects(opaque=True), infer=_infer, evaluate=_evaluate, emit=_emit
)


# From calls to statements


class _Operand(declarations.Operand):
    def __init__(self, term: Scalar, shipped: Shipped, depth: int) -> None:
        self.term, self._shipped, self._depth = term, shipped, depth

    @property
    def type(self) -> type:
        return CLASSES[self.term.type]

    @property
    def constant(self) -> Any:
        return None if self.term.literal is None else self.type(self.term.literal)

    def operands_of(self, operation: declarations.Operation) -> tuple[declarations.Operand, ...] | None:
        source = self.term.value.source
        if source is None or source.op is not PURE or source.detail.name != repr(operation):
            return None
        terms = (Scalar(kind, (arg,)) for kind, arg in zip(source.detail.operands, source.args, strict=True))
        return tuple(_Operand(term, self._shipped, self._depth) for term in terms)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Operand):
            raise TypeError("an operand compares only with another; compare its `constant` with a number")
        return self.term.value is other.term.value

    def __hash__(self) -> int:
        return hash(self.term.value)

    def _apply(self, function: Callable[..., Any], operands: Sequence[Any]) -> declarations.Operand:
        terms = [x.term if isinstance(x, _Operand) else lift(x) for x in operands]
        if isinstance(function, declarations.Operation):
            result = _call(function, self._shipped, terms, self._depth)
        else:
            result = apply(function, *terms)
        return _Operand(arguments.number(result), self._shipped, self._depth)


@dialect.lowers(Shipped)
def _lower(shipped: Shipped, /, *args: Term, **keywords: Term) -> Term:
    operation = _unpack(shipped)[shipped.name]
    try:
        bound = operation.__signature__.bind(*args, **keywords)
    except TypeError as error:
        raise CompileError(f"`{analysis().label}` cannot be called like this: {error}") from None
    bound.apply_defaults()
    return _call(operation, shipped, [x if isinstance(x, Term) else lift(x) for x in bound.args], 0)


def _call(operation: declarations.Operation, shipped: Shipped, terms: Sequence[Term], depth: int) -> Term:
    given = [x if isinstance(x, Array) and x.ndim else arguments.number(x) for x in terms]
    whole = any(isinstance(x, Array) for x in given)
    with _blaming(f"the type rule of `{operation}`"):
        try:
            classes, result = operation._types([CLASSES.get(arrays.type_of_items(x), complex) for x in given], whole)
        except TypeError as error:
            spelt = ", ".join(str(type_of(x)) for x in given)
            raise CompileError(f"`{operation}` does not take ({spelt}): {error}") from None
    use = Use(repr(operation), tuple(map(scalar_type, classes)), scalar_type(result) if result else None, shipped)

    def item(*items: Any) -> Any:
        return _statement(use, [operand(x, kind) for x, kind in zip(items, use.operands, strict=True)], depth)

    if not whole or use.result is None:
        return item(*given) or NOTHING
    # A Python int that does not fit raises here, since the work for an element may not.
    given = [x if isinstance(x, Array) else operand(x, kind) for x, kind in zip(given, use.operands, strict=True)]
    dtype = STRONG[use.result]
    return arrays.elementwise(dtype, lambda *items: Scalar(dtype, item(*items).parts), *given)


def _statement(use: Use, operands: Sequence[Scalar], depth: int) -> Scalar | None:
    traits = use.operation._traits
    pure = declarations.Trait.PURE in traits
    if use.result is not None and not (pure and all(x.literal is not None for x in operands)):
        swaps = declarations.Trait.COMMUTATIVE in traits and use.operands[0] is use.operands[1]
        for rule in use.operation._rules:
            for ordered in (operands, operands[::-1]) if swaps else (operands,):
                if (simpler := _rewritten(use, use.result, rule, ordered, depth)) is not None:
                    return simpler
    value = (PURE if pure else EFFECT)(*(x.value for x in operands), detail=use)
    return Scalar(use.result, (value,)) if use.result else None


def _rewritten(
    use: Use, kind: ScalarType, rule: Callable[..., Any], operands: Sequence[Scalar], depth: int
) -> Scalar | None:
    what = f"the rule `{getattr(rule, '__name__', rule)}` of `{use.name}`"
    if depth > _MAX_REWRITES:
        raise CompileError(f"{what} never stops rewriting", "a rule must give something simpler than it was given")
    with _blaming(what):
        result = rule(*(_Operand(x, use.shipped, depth + 1) for x in operands))
        if result is None:
            return None
        cls = result.type if isinstance(result, _Operand) else type(result)
        if not converts(cls, CLASSES[kind]):
            raise CompileError(f"{what} gave {scalar_type(cls)} in the place of {kind}")
    return operand(result.term if isinstance(result, _Operand) else arguments.number(lift(result)), kind)

"""The IR that passes between stages, and its compact pickled form."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from kernelyard.tasks.ir.core import Constant, Procedure, Region, Statement, Value, constant
from kernelyard.tasks.ir.operations import OPERATIONS, load_dialect
from kernelyard.tasks.model.interface import FLOAT_ERRORS, Convention
from kernelyard.tasks.model.jitted import JitOptions
from kernelyard.tasks.model.types import OBJECT, Signature, Type


@dataclass(frozen=True, eq=False)
class _Compact:
    entry: Procedure

    def __reduce__(self) -> tuple[Any, ...]:
        rest = [getattr(self, each.name) for each in fields(self)[1:]]
        return _restore, (type(self), _flatten(self.entry), rest)

    @property
    def size(self) -> int:
        return sum(1 for procedure in self.entry.reachable() for _ in procedure.region.walk())


@dataclass(frozen=True, eq=False)
class Unit(_Compact):
    """One function before type analysis."""

    key: str
    defaults: Mapping[str, object]
    #: As in its `Function`. They are no part of the IR's text.
    options: JitOptions | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class Program(_Compact):
    """One kernel for one signature, with all that it calls."""

    parameters: Signature
    result: Type
    #: As the group's option of that name.
    enzyme_types: bool = False
    #: Whether its references and error paths are explicit, as they are after the optimize stage.
    explicit: bool = False
    #: As in its `Interface`.
    visible: tuple[int, ...] = ()
    #: The floating-point errors that the caller's `np.errstate` applies to.
    float_errors: tuple[str, ...] = FLOAT_ERRORS
    #: As in its `Interface`. It is no part of the IR's text.
    uses: str = field(default="", repr=False)
    #: As in its `Interface`.
    storage: Signature = ()
    #: As in its `Interface`.
    convention: Convention = field(default=Convention.PYTHON, repr=False)
    #: Whether one of its functions asks for threads, whatever the group says.
    parallel: bool = False


def _flatten(entry: Procedure) -> list[tuple[Any, ...]]:
    procedures = {procedure: index for index, procedure in enumerate(entry.reachable())}
    numbers: dict[Value, int] = {}

    def operands(values: Any) -> list[Any]:
        return [(value.type, value.value) if isinstance(value, Constant) else numbers[value] for value in values]

    def define(values: Any) -> list[tuple[Any, ...]]:
        for value in values:
            numbers[value] = len(numbers)
        return [(value.type, value.low, value.high, value.span and operands(value.span)) for value in values]

    def statement(s: Statement) -> tuple[Any, ...]:
        args = operands(s.args)
        callee = procedures[s.detail] if isinstance(s.detail, Procedure) else None
        detail = s.detail if callee is None else None
        site = None if s.op.dialect.name == "arith" else s.site  # Any other may raise, or be refused.
        return s.op.name, args, detail, callee, [region(inner) for inner in s.regions], site, define(s.results)

    def region(r: Region) -> tuple[Any, ...]:
        return define(r.params), [statement(s) for s in r.body]

    flat = []
    for procedure in procedures:
        numbers.clear()
        header = procedure.name, procedure.parameters, procedure.results, procedure.recursive
        flat.append((header, region(procedure.region)))
    return flat


def _restore(kind: Any, flat: list[tuple[Any, ...]], rest: list[Any]) -> Any:
    procedures = [Procedure(name, Region(), *others) for (name, *others), _ in flat]
    values: list[Value] = []

    def define(specs: list[Any], source: Statement | None) -> list[Value]:
        for kind, low, high, span in specs:
            values.append(value := Value(kind, source))
            value.low, value.high, value.span = low, high, span and (operand(span[0]), operand(span[1]))
        return values[len(values) - len(specs) :]

    def operand(arg: Any) -> Value:
        if type(arg) is int:
            return values[arg]
        return Constant(*arg) if arg[0] is OBJECT else constant(*arg)

    def statement(name: str, args: Any, detail: Any, callee: Any, regions: Any, site: Any, types: Any) -> Statement:
        if name not in OPERATIONS:
            load_dialect(name.rpartition(".")[0])
        detail = detail if callee is None else procedures[callee]
        made = Statement(OPERATIONS[name], [operand(arg) for arg in args], detail, [region(*r) for r in regions], site)
        made.results = define(types, made)
        return made

    def region(params: list[Any], body: list[Any]) -> Region:
        return Region(define(params, None), [statement(*s) for s in body])

    for procedure, (_, body) in zip(procedures, flat, strict=True):
        values.clear()
        procedure.region = region(*body)
    return kind(procedures[0], *rest)

"""Operations, the dialects that declare them, and each group's dispatch tables."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ZERO, Value
from kernelyard.tasks.ir.effects import ALL, UNKNOWN, Effects, Trait
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.groups import Group

F = TypeVar("F", bound=Callable[..., Any])


class View(NamedTuple):
    """Elements of a buffer, by their size in bytes, the lengths of the axes, and strides that count elements."""

    buffer: Value
    itemsize: int
    shape: Sequence[Value]
    strides: Sequence[Value]
    offset: Value = ZERO


class Operation:
    """The descriptor of one kind of statement. Calling it emits such a statement and returns the result.

    `operands` names them, with spaces between. The last may be variadic, as in `"start stop *initial"`.

    An operation borrows its operands. A buffer that a pure one returns is a view of its operand, or a constant. A
    buffer that any other returns comes with a reference of its own.

    `cost` is its time in simple operations, where that is well above one. Each rule is optional:

    - `infer(detail, *operands)` gives the result's type, or None if there is no result;
    - `evaluate(type, detail, *operands)` computes it, for the interpreter and, if it is pure, the constant folder.
      With a region, it is given that as a function, before the operands;
    - `folds(detail, *numbers)` says whether `evaluate` gives what every target would. By default it does;
    - `simplify(detail, *operands)` gives an equal and simpler value, or None;
    - `bounds(detail, *operands)` gives an interval that holds an integer result;
    - `limits(statement, side)` gives `(value, offset)` pairs that bound it from above (side 1) or below (side -1);
    - `counters(operands)` gives the start and stop of each loop counter among its region's parameters;
    - `yields(detail)` gives the types that its region yields, unless it is a branch or a loop;
    - `touches(statement)` gives the `View`s that it reads or writes. A buffer that is not among them may be touched
      anywhere, which keeps more loops off threads;
    - `emit(out, statement)` writes LLVM text.
    """

    def __init__(
        self,
        dialect: Dialect,
        name: str,
        operands: str,
        effects: Effects,
        traits: Trait,
        cost: float,
        rules: dict[str, Callable[..., Any]],
    ) -> None:
        self.dialect = dialect
        self.name = f"{dialect.name}.{name}"
        self.effects, self.traits, self.cost = effects, traits, cost

        self.operands = tuple(operands.replace("*", "").split())
        self.variadic = "*" in operands
        #: How many operands come before the variadic ones.
        self.fixed = len(self.operands) - self.variadic
        self.positions = {operand: position for position, operand in enumerate(self.operands[: self.fixed])}

        # Passes ask all of these of every statement, so each is worked out once.
        self.terminator = Trait.TERMINATOR in traits
        self.branch = Trait.BRANCH in traits
        self.loop = Trait.LOOP in traits
        self.call = Trait.CALL in traits
        self.commutative = Trait.COMMUTATIVE in traits
        self.lanewise = Trait.LANEWISE in traits
        self.guarded = Trait.GUARDED in traits
        self.trivial = Trait.TRIVIAL in traits
        self.counted = Trait.UNCOUNTED not in traits
        self.read_only = Trait.READ_ONLY in traits

        self.reads, self.writes = self._select(effects.reads), self._select(effects.writes)
        self.keeps, self.aliases = self._select(effects.keeps), self._select(effects.aliases)
        self.raises, self.opaque = effects.raises, effects.opaque
        control = self.terminator or self.branch or self.loop
        #: Whether it has a status as its last result, once errors are explicit.
        self.has_status = effects.raises and not control and Trait.UNWINDS not in traits
        self.removable = not (control or effects.writes or effects.keeps or effects.raises or effects.opaque)
        self.pure = self.removable and not (effects.reads or effects.allocates or effects.fetches)
        #: Whether a buffer that it returns is certain to be new.
        self.allocates = effects.allocates and not (effects.aliases or effects.fetches)
        #: The operands that may be used after the statement, under another name.
        self.escapes = self._select(ALL) if control else () if self.pure else (*self.keeps, *self.aliases)

        self.infer: Callable[..., Any] = rules.pop("infer", lambda detail, *operands: None)
        self.evaluate = rules.pop("evaluate", None)
        self.folds = rules.pop("folds", None)
        self.simplify = rules.pop("simplify", None)
        self.bounds = rules.pop("bounds", None)
        self.limits = rules.pop("limits", None)
        self.counters = rules.pop("counters", None)
        self.yields = rules.pop("yields", None)
        self.touches = rules.pop("touches", None)
        self.emit = rules.pop("emit", None)
        if rules:
            raise TypeError(f"operation {self.name} has unknown rules: {', '.join(rules)}")

    def _select(self, names: str) -> tuple[slice, ...]:
        """The parts of a statement's operands that have these names."""
        if names == ALL:
            return (slice(None),)
        if unknown := set(names.split()).difference(self.operands):
            raise TypeError(f"the effects of {self.name} name `{min(unknown)}`, which is not one of its operands")
        starts = map(self.operands.index, names.split())
        return tuple(slice(start, start + 1 if start < self.fixed else None) for start in starts)

    def __call__(self, *operands: Value, detail: Any = None) -> Value:
        return current().emit(self, operands, detail)

    def __repr__(self) -> str:
        return self.name


#: Every operation declared so far, by its full name.
OPERATIONS: dict[str, Operation] = {}


class Dialect:
    """A set of operations, and of lowerings that give Python's functions and attributes a meaning in them."""

    def __init__(
        self,
        name: str,
        *,
        part_of: Dialect | None = None,
        refusal: str = "is in another dialect",
        hint: str | None = None,
    ) -> None:
        self.name = name
        #: The dialect that a group must name to allow this one's operations.
        self.listed_as = part_of or self
        #: Why a group without this dialect turns a statement down, and what to do about it.
        self.refusal = refusal
        self.hint = hint
        #: The dialect whose refusal and hint explain that of this one's operations.
        self.as_refused: Dialect = self if hint else self.listed_as
        self.lowerings: dict[object, Any] = {}

    def define(
        self,
        name: str,
        operands: str,
        effects: Effects = UNKNOWN,
        holder: type = object,
        /,
        *,
        traits: Trait = Trait.NONE,
        cost: float = 0.0,
        **rules: Callable[..., Any],
    ) -> Operation:
        """Declare an operation. Its rules are keywords or, when they are longer, the functions of a class."""
        rules |= {key: getattr(holder, key) for key in vars(holder) if key[0] != "_"}
        operation = Operation(self, name, operands, effects, traits, cost, rules)
        OPERATIONS[operation.name] = operation
        return operation

    def lowers(self, *subjects: object) -> Callable[[F], F]:
        """Make the decorated function, which takes and gives terms, the meaning of each subject.

        A subject is a Python function, an untyped operation, `(term class, "name")` for a method, or
        `(term class, ".name")` for an attribute. For `(class, "__lowering__")`, the decorated function instead takes a
        function of that class that has no lowering of its own, and gives one or None.
        """

        def register(lowering: F) -> F:
            for subject in subjects:
                self.lowerings[subject] = lowering
            _tables.clear()
            return lowering

        return register


class _Lowerings(dict[object, Any]):
    """Finds the lowerings of functions that cannot be listed without importing their library."""

    def get(self, subject: object, default: Any = None, /) -> Any:
        if subject in self:
            return self[subject]
        key = type(subject), "__lowering__"
        return (key in self and self[key](subject)) or default


@dataclass(frozen=True, eq=False)
class Tables:
    """A group's dispatch tables: built once, shared, and dropped when any dialect registers more."""

    dialects: frozenset[Dialect]
    lowerings: Mapping[object, Any]


_tables: dict[Group, Tables] = {}


def load_dialect(name: str) -> Dialect:
    module, _, attribute = name.partition(":")
    if not attribute:
        folder = "lowerings" if name in ("python", "numpy", "numba", "custom") else "dialects"
        module, attribute = f"kernelyard.tasks.{folder}.{name}", "dialect"
    dialect = getattr(importlib.import_module(module), attribute)
    if not isinstance(dialect, Dialect):
        raise TypeError(f"{name} is not a dialect")
    return dialect


def tables(group: Group) -> Tables:
    found = _tables.get(group)
    if found is None:
        metrics.add("tables_built")
        dialects = [load_dialect(name) for name in group.dialects]
        lowerings = {subject: lowering for dialect in dialects for subject, lowering in dialect.lowerings.items()}
        found = _tables[group] = Tables(frozenset(dialects), MappingProxyType(_Lowerings(lowerings)))
    return found

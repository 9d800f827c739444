"""Operations, the dialects that declare them, and each group's dispatch tables."""

from __future__ import annotations

import enum
import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, TypeVar

from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.groups import Group

F = TypeVar("F", bound=Callable[..., Any])


class Trait(enum.Flag):
    """What passes may assume of an operation. They ask this, never which operation it is."""

    #: The result depends on the operands alone: it may be folded, shared, moved and removed.
    PURE = enum.auto()
    #: The result depends on memory: it may be removed when unused.
    READS = enum.auto()
    #: It changes the memory of its first operand, or of the operands that `Operation.written` names.
    WRITES = enum.auto()
    RAISES = enum.auto()
    #: A buffer that it returns is new.
    ALLOCATES = enum.auto()
    #: It ends a region.
    TERMINATOR = enum.auto()
    #: Its region repeats. The last operands, the last parameters and the results are the carried values.
    LOOP = enum.auto()
    COMMUTATIVE = enum.auto()
    #: Its `emit` rule serves for vectors too, because it takes every type's name from the emitter.
    LANEWISE = enum.auto()


class Operation:
    """The descriptor of one kind of statement. Calling it emits such a statement and returns the result.

    Each rule is optional:

    - `infer(detail, *operands)` gives the result's type, or None if there is no result;
    - `evaluate(type, detail, *numbers)` computes it;
    - `simplify(detail, *operands)` gives an equal and simpler value, or None;
    - `bounds(detail, *operands)` gives an interval that holds an integer result;
    - `counters(operands)` gives the start and stop of each loop counter among its region's parameters;
    - `written(statement)` gives the buffers that it changes;
    - `emit(out, statement)` writes LLVM text.
    """

    def __init__(self, dialect: Dialect, name: str, traits: Trait, **rules: Callable[..., Any] | None) -> None:
        self.dialect = dialect
        self.name = f"{dialect.name}.{name}"
        self.traits = traits
        # Flag arithmetic is slow, and passes ask these of every statement.
        self.pure = Trait.PURE in traits
        self.writes = Trait.WRITES in traits
        self.allocates = Trait.ALLOCATES in traits
        self.terminator = Trait.TERMINATOR in traits
        self.loop = Trait.LOOP in traits
        self.commutative = Trait.COMMUTATIVE in traits
        self.lanewise = Trait.LANEWISE in traits
        self.removable = bool(traits & (Trait.PURE | Trait.READS)) and not traits & (Trait.WRITES | Trait.RAISES)

        self.infer: Callable[..., Any] = rules.pop("infer", None) or (lambda detail, *operands: None)
        self.evaluate = rules.pop("evaluate", None)
        self.simplify = rules.pop("simplify", None)
        self.bounds = rules.pop("bounds", None)
        self.counters = rules.pop("counters", None)
        self.written: Callable[..., Sequence[Value]] = rules.pop("written", None) or (lambda s: s.args[:1])
        self.emit = rules.pop("emit", None)
        if rules:
            raise TypeError(f"operation {self.name} has unknown rules: {', '.join(rules)}")

    def __call__(self, *operands: Value, detail: Any = None) -> Value:
        return current().emit(self, operands, detail)

    def __repr__(self) -> str:
        return self.name


#: Every operation declared so far, by its full name.
OPERATIONS: dict[str, Operation] = {}


class Dialect:
    """A set of operations, and of lowerings that give Python's functions and attributes a meaning in them."""

    def __init__(self, name: str, *, refusal: str = "is in another dialect", hint: str | None = None) -> None:
        self.name = name
        #: Why a group without this dialect turns a statement down, and what to do about it.
        self.refusal = refusal
        self.hint = hint
        self.lowerings: dict[object, Any] = {}

    def define(
        self, name: str, traits: Trait, holder: type = object, /, **rules: Callable[..., Any] | None
    ) -> Operation:
        """Declare an operation. Its rules are keywords or, when they are longer, the functions of a class."""
        rules |= {key: getattr(holder, key) for key in vars(holder) if key[0] != "_"}
        operation = Operation(self, name, traits, **rules)
        OPERATIONS[operation.name] = operation
        return operation

    def lowers(self, *subjects: object) -> Callable[[F], F]:
        """Make the decorated function, which takes and gives terms, the meaning of each subject.

        A subject is a Python function, an untyped operation, `(term class, "name")` for a method, or
        `(term class, ".name")` for an attribute.
        """

        def register(lowering: F) -> F:
            for subject in subjects:
                self.lowerings[subject] = lowering
            _tables.clear()
            return lowering

        return register


@dataclass(frozen=True, eq=False)
class Tables:
    """A group's dispatch tables: built once, shared, and dropped when any dialect registers more."""

    dialects: frozenset[Dialect]
    lowerings: Mapping[object, Any]


_tables: dict[Group, Tables] = {}


def load_dialect(name: str) -> Dialect:
    module, _, attribute = name.partition(":")
    if not attribute:
        folder = "lowerings" if name in ("python", "numpy", "custom") else "dialects"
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
        found = _tables[group] = Tables(frozenset(dialects), MappingProxyType(lowerings))
    return found

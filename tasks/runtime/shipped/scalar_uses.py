"""Follows NumPy scalars through a kernel's uses of its parameters, which `analyze/uses.py` recorded as a graph.

A node is `(rule, detail, *operands)`, and its rule is the method of `Trail` with that name. Its value is all that it
may be: `Case`s with their intervals, and the numbers of the nodes that make tuples and other sequences.
"""

from __future__ import annotations

import builtins
import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from . import scalar_cases as cases
from .scalar_cases import ANY, OTHER, REWORDED, Case, Interval, Known, State, TellsError, holds, kind, limits, within
from .values import look_up

Node = tuple[Any, ...]
#: For a class that the kernel may return, what makes Python's value of it. `tuple` stands for namedtuples too.
Retyping = dict[type, Callable[[Any], object]]
Found = Iterator[tuple[Case | int, Interval]]

_LENGTHS = 0, 2**48
#: They keep Python's int as it is, and make a float of NumPy's.
_THROUGH_FLOAT = ("math", "floor"), ("math", "ceil")
#: A value that has grown this often is taken to go on growing.
PATIENCE = 4
#: One that grows by at most this step stays well within 64 bits, since no loop has more trips than these.
_STEP, _TRIPS = 2**20, 2**40


def class_named(name: str) -> Any:
    """The class of a scalar type, as a signature spells it."""
    if name in ("bool", "int", "float", "complex", "object"):
        return getattr(builtins, name)
    return np.bool if name == "boolean" else np.dtype(name).type


class Bound:
    """One end of an interval that may go on growing, as those in loops do."""

    def __init__(self) -> None:
        self.growths = self.jumps = 0
        #: It has room for a step of this size in every trip.
        self.step = 0

    def widened(self, old: Any, new: Any, limit: Any) -> Any:
        self.growths += new != old
        if new == old or self.growths <= PATIENCE:
            return new
        if limit < 0 <= new:  # A count that falls is likely to stop there.
            return 0
        if abs(limit) < _TRIPS:
            return limit
        if (step := abs(new - old)) > _STEP:  # Perhaps another bound in the loop has just been given room.
            self.jumps += 1
            return new if self.jumps <= 2 * PATIENCE else limit
        if step <= self.step:
            return old
        self.step = 2 ** int(step).bit_length()
        return min(new + self.step * _TRIPS, limit) if limit > 0 else max(new - self.step * _TRIPS, limit)


class Trail:
    """Raises `TellsError` if the kernel could tell these arguments, given by their nodes, from converted ones."""

    def __init__(self, nodes: Sequence[Node], arguments: Mapping[int, Known]) -> None:
        self.nodes, self.arguments = nodes, arguments
        self.values: list[dict[Case | int, Interval]] = [{} for _ in nodes]
        #: What the kernel may raise where Python would not, by the node that raises it, or None for any.
        self.raised: dict[int | None, set[type[Exception]]] = defaultdict(set)
        #: The operands of the quotients and comparisons that agree with Python's only below 2**53.
        self.must_be_small: set[int] = set()
        self._bounds: dict[tuple[int, Case, int], Bound] = {}
        while sum(map(self._update, range(len(nodes)))):
            pass

    def _update(self, number: int) -> bool:
        rule, detail, *operands = self.nodes[number]
        self._raising = self.raised[number]
        if rule in ("tuple", "many"):
            found: list[tuple[Case | int, Interval]] = [(number, ANY)]
        elif rule == "parameter":
            found = [self.arguments[number]]
        else:
            found = list(getattr(self, f"_{rule}")(detail, *operands) or ())
        value = self.values[number]
        before = dict(value)
        for key, (low, high) in found:
            old = value.get(key, (low, high))
            value[key] = min(low, old[0]), max(high, old[1])
        for key, old in before.items():
            # A number that goes round a loop passes a join, or else is an item of a sequence that does.
            if rule in ("join", "item") and isinstance(key, Case) and value[key] != old:
                most = (-(2**63), 2**63 - 1) if key.actual is int else limits(key.actual)
                most = most if within(value[key], most) else (-(2**130), 2**130)
                ends = (self._bounds.setdefault((number, key, k), self._new_bound(key)) for k in range(2))
                low, high = (end.widened(old[k], value[key][k], most[k]) for k, end in enumerate(ends))
                value[key] = low, high
        return value != before

    def _new_bound(self, case: Case) -> Bound:
        return Bound()

    def _unknown(self, interval: Interval) -> Interval:
        """What to assume of a number or a length that does not follow from the arguments: here, the worst."""
        return interval

    def _known(self, node: int) -> list[Known]:
        return [(key, span) if isinstance(key, Case) else (OTHER, ANY) for key, span in self.values[node].items()]

    def _leaves(self, *nodes: int) -> list[Known]:
        """The numbers and arrays in some values, however deep."""
        found: list[Known] = []
        pending, seen = list(nodes), set(nodes)
        while pending:
            for key, interval in self.values[pending.pop()].items():
                if isinstance(key, Case):
                    found.append((key, interval))
                else:
                    pending += (new := set(self.nodes[key][2:]) - seen)
                    seen |= new
        return found

    def _differing(self, *nodes: int) -> list[Known]:
        return [known for known in self._leaves(*nodes) if known[0].differs]

    # Where values come from

    def _given(self, detail: Sequence[tuple[Any, ...]]) -> Found:
        for name, ndim, *interval in detail:
            cls = class_named(name)
            widest = (interval[0], interval[1]) if interval else _LENGTHS if ndim else limits(cls)
            yield Case(cls, cls, ndim), self._unknown(widest)

    def _join(self, detail: None, *operands: int) -> Found:
        for operand in operands:
            yield from self.values[operand].items()

    def _guarded(self, name: str, operand: int, other: int) -> Found:
        """An integer that has passed a comparison with another, or has been an index for this length."""
        for (case, (low, high)), (_, (least, most)) in itertools.product(self._known(operand), self._known(other)):
            if name == "ne":
                low, high = low + (low == least == most), high - (high == least == most)
            elif name == "index":
                low, high = max(low, -most), min(high, most - 1)
            else:
                low = max(low, least + (name == "gt")) if name in ("gt", "ge", "eq") else low
                high = min(high, most - (name == "lt")) if name in ("lt", "le", "eq") else high
            if low <= high:
                yield case, (low, high)

    def _among(self, detail: None, given: int, kept: int) -> Found:
        """An item of a list: one of its own type, or anything of that type that any list has been given."""
        own = {key.declared if isinstance(key, Case) else tuple for key in self.values[given]}
        yield from self.values[given].items()
        for key, interval in self.values[kept].items():
            if (key.declared if isinstance(key, Case) else tuple) in own:
                yield key, interval

    def _item(self, index: int | None, owner: int, *given: int) -> Found:
        for key in self.values[owner]:
            if not isinstance(key, Case):
                rule, _, *items = self.nodes[key]
                if rule == "tuple" and index is not None:
                    items = items[index : index + 1 or None]
                yield from self._join(None, *items)
            elif key.differs:
                raise TellsError
            elif given:
                yield from self.values[given[0]].items()
            else:
                ndim = max(key.ndim - 1, 0)
                yield key._replace(ndim=ndim), self._unknown(_LENGTHS if ndim else limits(key.actual))

    def _length(self, detail: None, owner: int) -> Found:
        for case, interval in self._known(owner):
            yield Case(int, int), (0, interval[1]) if case.ndim else self._unknown(_LENGTHS)

    def _shaped(self, detail: None, shape: int, given: int) -> Found:
        """A new array with this shape, or with that of this array."""
        for key, (_, size) in self.values[shape].items():
            if not isinstance(key, Case):
                rule, _, *items = self.nodes[key]
                lengths = (max([1, *(high for _, (_, high) in self._known(item))]) for item in items)
                size = math.prod(lengths) if rule == "tuple" else self._unknown(_LENGTHS)[1]
            for case, _ in self._known(given):
                yield case, (0, min(max(size, 1), _LENGTHS[1]))

    def _counter(self, detail: None, *bounds: int) -> Found:
        """An item of a range."""
        intervals = [(0, 0)] * (len(bounds) == 1)
        for position, bound in enumerate(bounds[:2]):
            for case, (low, high) in self._known(bound):
                short = int(len(bounds) < 3 and position == len(bounds) - 1)
                whole = kind(case.actual) in "bi"
                intervals.append((max(low - short, 0) if len(bounds) == 1 else low, high - short) if whole else ANY)
        if intervals:
            low, high = min(low for low, _ in intervals), max(high for _, high in intervals)
            yield Case(int, int), (max(low, -(2**63)), min(high, 2**63 - 1))

    def _whole(self, detail: None, operand: int, given: int) -> Found:
        """The result of `int`, `round`, `math.floor` or the like."""
        for case, interval in self._known(operand):
            if kind(case.actual) in "bi" and not case.ndim:
                yield Case(int, int), interval
            else:
                yield from self.values[given].items()

    def _operate(self, detail: tuple[str, str, str, bool, bool], *operands: int) -> Found:
        module, name = detail[:2]
        if module == "numpy" and not isinstance(getattr(np, name, None), np.ufunc):
            module = "scipy.special"
        operation = cases.Operation(look_up(module, name), *detail[2:])
        for known in itertools.product(*map(self._known, operands)):
            if (result := cases.apply(operation, known, self._raising)) is not None:
                yield result
                if cases.rounds_an_int(operation.name, known):
                    self.must_be_small.update(operands)
                if result[0].state is State.WRAPPED:  # The kernel raises where it has to keep it.
                    self.raised[None].add(OverflowError)
                if operation.name == "pow" and result[0].actual is int and known[1][1][0] < 0:
                    yield Case(float, float), ANY  # Python's ints give one for a negative exponent.

    def _ordered(self, detail: None, left: int, right: int, given: int) -> Found:
        """`<` or the like of two sequences gives what it does for their first unequal items, perhaps NumPy's bool."""
        yield from self.values[given].items()
        for (a, _), (b, _) in itertools.product(self._leaves(left), self._leaves(right)):
            if (a.differs or b.differs) and (result := cases.answers(operator.lt, (a, b))):
                yield result._replace(ndim=0), limits(bool)

    def _attribute(self, name: str, owner: int, given: int) -> Found:
        """An attribute such as `.real`, or the call of a method such as `.item()`."""
        for case, interval in self._known(owner):
            if not case.differs:
                yield from self.values[given].items()
            elif case.state is not State.EQUAL or case.actual is object or not hasattr(case.actual, name):
                raise TellsError
            elif hasattr(case.declared, name):
                found = (getattr(cls(1), name) for cls in case[:2])
                declared, actual = (type(each() if callable(each) else each) for each in found)
                yield Case(declared, actual), (min(interval[0], 0), max(interval[1], 1))

    def _text(self, shows_class: bool, *operands: int) -> Found:
        yield OTHER, ANY
        for case, _ in self._differing(*operands):
            alike = kind(case.declared) == kind(case.actual) == "i" or np.dtype(case.declared) == np.dtype(case.actual)
            if shows_class or not alike or case.state is not State.EQUAL or case == REWORDED:
                yield REWORDED, ANY

    # Where they end

    def _tell(self, detail: None, *operands: int) -> None:
        if self._differing(*operands):
            raise TellsError

    def _value(self, function: tuple[str, str] | None, *operands: int) -> None:
        """Only the number counts, and the result is of one class whatever the operands'."""
        for case, interval in self._differing(*operands):
            if case.state in (State.WRAPPED, State.ROUNDED) or case.actual is object:
                raise TellsError
            if function in _THROUGH_FLOAT and kind(case.actual) == "i" and not holds(float, case.actual, interval):
                raise TellsError
            if function and (result := cases.answers(look_up(*function), (case,))) and result.differs:
                raise TellsError

    def _index(self, how: str, *operands: int) -> None:
        """`how` is "view" if an array would give a copy, and "count" if NumPy may compute with it as it is."""
        for case, _ in self._differing(*operands):
            if kind(case.actual) != "i" or kind(case.declared) != "i" or case.state is State.ROUNDED:
                raise TellsError
            if (how == "view" and case.state is State.BOXED) or (
                how == "count" and case.actual not in (np.int32, np.int64)
            ):
                raise TellsError

    def _store(self, dtypes: Sequence[str], *operands: int) -> None:
        """It is cast to one of these."""
        for (case, interval), target in itertools.product(self._differing(*operands), map(class_named, dtypes)):
            if case.state is State.WRAPPED or case.actual is object:
                raise TellsError
            if case.state is State.ROUNDED and np.dtype(target) != np.dtype(case.declared):
                raise TellsError
            if target is object:  # A record's field may be a narrow integer.
                self._raising.update((OverflowError, ValueError))
            elif kind(target) == "i" and not holds(target, case.actual, interval):
                if kind(case.declared) != kind(case.actual) or case.state is State.BOXED:
                    raise TellsError
                self._raising.update((OverflowError, ValueError))

    def _compare(self, detail: None, *operands: int) -> None:
        for pair in itertools.combinations(self._leaves(*operands), 2):
            if any(case.differs for case, _ in pair):
                cases.compare(pair)
                if cases.rounds_an_int("eq", pair):
                    self.must_be_small.update(operands)

    def _instance(self, classes: Sequence[str], operand: int) -> None:
        """The classes are the names of all those that the test is true of."""
        true = {*map(class_named, classes)}
        for case, _ in self._known(operand):
            if case.differs and (case.state is State.BOXED or (case.declared in true) != (case.actual in true)):
                raise TellsError

    def _numpy(self, how: str, *operands: int) -> None:
        """The operands of a NumPy function, which may promote any with any other, or else "promotes" them all."""
        self._value(None, *operands)
        rows = [[case for case, _ in self._leaves(operand) if case.actual is not object] for operand in operands]
        if not self._differing(*operands):
            return
        self._raising.add(ArithmeticError)
        if how == "promotes" and not any(isinstance(key, int) for operand in operands for key in self.values[operand]):
            groups = list(itertools.product(*filter(None, rows)))
        else:
            every = {case for row in rows for case in row}
            groups = [*itertools.combinations(every, 1), *itertools.combinations(every, 2)]
            if any(case.state is State.BOXED for case in every):
                raise TellsError
        if any(cases.promotion(group, 0) is not cases.promotion(group, 1) for group in groups):
            raise TellsError

    def _sought(self, detail: None, operand: int) -> None:
        """It is made an array, and only compared with numbers or interpolated."""
        self._value(None, operand)
        for case, interval in self._differing(operand):
            if np.dtype(case.declared) != np.dtype(case.actual) and not holds(float, case.actual, interval):
                raise TellsError

    def _arange(self, detail: None, *operands: int) -> None:
        """It computes with its arguments as they are, and gives at least an int64."""
        leaves = self._leaves(*operands)
        signed = all(case.actual in (int, np.int32, np.int64) and kind(case.declared) == "i" for case, _ in leaves)
        if signed and all(within(interval, (-(2**29), 2**29)) for _, interval in leaves):
            self._value(None, *operands)
            if self._differing(*operands):  # Only Python's zero raises it as a step.
                self._raising.add(ZeroDivisionError)
        else:
            self._numpy("", *operands)

    def _result(self, detail: None, operand: int) -> Found:
        if any(case.state is not State.EQUAL or case.actual is object for case, _ in self._differing(operand)):
            raise TellsError
        yield from self.values[operand].items()

    def retyping(self, *nodes: int, depth: int = 0) -> Retyping:
        """How to give these values Python's classes, where those are certain."""
        keys = {key for node in nodes for key in self.values[node]}
        found: Retyping = {}
        for case in (numbers := [key for key in keys if isinstance(key, Case) and not key.ndim]):
            if case.differs and all(other.actual is case.actual for other in numbers if other[0] is case[0]):
                real = kind(case.declared) == "c" and kind(case.actual) != "c"
                found[case.declared] = partial(_real_part, case.actual) if real else case.actual
        made = [self.nodes[key] for key in keys if isinstance(key, int)]
        if depth < 8 and made and all(node[0] == "tuple" and len(node) == len(made[0]) for node in made):
            items = [self.retyping(*column, depth=depth + 1) for column in zip(*(n[2:] for n in made), strict=True)]
            found |= {tuple: partial(_retyped_items, items)} if any(items) else {}
        return found


def _real_part(cls: type, number: complex) -> object:
    return cls(number.real)


def _retyped_items(retypings: Sequence[Retyping], items: tuple[Any, ...]) -> object:
    if len(items) != len(retypings):
        return items
    retyped = list(items)
    for position, item in enumerate(items):
        if function := retypings[position].get(tuple if isinstance(item, tuple) else type(item)):
            retyped[position] = function(item)
    return tuple.__new__(type(items), retyped)

"""Random loop nests, two to four deep, with their calls.

Each iteration of a loop stores to elements of its own and reads only inputs, so that iterations can run side by side.
Some programs then get one of `HAZARDS`, which forbids that, or makes it harder.
"""

import contextlib
import itertools
import re
from dataclasses import dataclass

from support.generated.nest_calls import EXTENTS, Array, carve, draw_call, numbers
from support.generated.programs import Program, namespace

HAZARDS = (
    "dependence",  # An iteration reads what another stores.
    "shared store",  # Several iterations store to one element.
    "carried",  # A variable passes from one outer iteration to the next.
    "shared scratch",  # They all use one temporary array.
    "exit",  # The nest may end early, by `break`, `return` or `raise`.
    "raises",  # A division, a conversion or a function of `math` may raise.
    "overflow",  # A Python int may outgrow 64 bits.
)
_CALLS = 10
_FLOATS, _INTEGERS = ["float64", "float64", "float32"], ["int64", "int32", "uint8"]

#: Subscripts made of a counter `c` below `e`, each with the length of axis that it needs.
_SHIFTED = [
    ("{c} + 1", "{e} + 1"),
    ("{c} + 2", "{e} + 2"),
    ("{c} - 1", "{e}"),
    ("{c} + k", "{e} + abs(k)"),
    ("2 * {c}", "2 * {e} - 1"),
    ("{e} - 1 - {c}", "{e}"),
    ("-1 - {c}", "{e}"),
    ("({c} + 1) * ({c} + 1) - {c} * {c}", "2 * {e}"),
]
#: Those that give one element for several values of the counter, or that are not linear in it.
_FOLDED = [
    ("{c} // 2", "({e} + 1) // 2"),
    ("({c} + 1) % {e}", "{e}"),
    ("{c} % 3", "3"),
    ("min({c} + 1, {e} - 1)", "{e}"),
    ("max({c} - 1, 0)", "{e}"),
    ("0", "1"),
    ("-1", "1"),
]
#: Elements of slices of an array `a` that move with the counter, each with the length that it needs.
_SLICED = [
    ("({a}[{c}:][-1] - {a}[{c}:][2])", "{e} + 2"),
    ("({a}[{c}:][0] + {a}[{c}:][-3])", "{e} + 2"),
    ("({a}[: {c} + 2][-2] - {a}[: {c} + 2][1])", "{e} + 1"),
    ("({a}[{c} : {c} + 3][-1] - {a}[{c} : {c} + 3][1])", "{e} + 2"),
    ("{a}[{c} :: 2][1]", "{e} + 2"),
    ("{a}[{c} :: -1][-1]", "{e}"),
]
#: With a second counter `d` below `f`.
_PAIRED = [("{c} + {d}", "{e} + {f} - 1"), ("{c} - {d}", "max({e}, {f} - 1)"), ("{c} * {f} + {d}", "{e} * {f}")]
#: The distances of dependences. The larger ones are longer than some vectors and shorter than others.
_DISTANCES = [1, 1, 1, 1, 2, 3, 4, 7, 8, 16]

_REAL = [
    *["({x} + {y})", "({x} - {y})", "({x} * {y})"] * 5,
    *("abs({x})", "(-{x})", "min({x}, {y})", "max({x}, {y})", "({x} if {test} else {y})", "({x} / 3.0)"),
    *("({x} / (1.0 + abs({y})))", "math.sqrt(abs({x}))", "np.sqrt({x} * 1.0)", "float({x})", "clipped({x}, {y})"),
    *("np.float32({x})", "np.floor({x} * 1.0)", "({x} * {whole})", "np.maximum({x}, {y})"),
]
#: A field that stands twice is the same expression, so the last three have terms that cancel.
_WHOLE = [
    *["({x} + {y})", "({x} - {y})", "({x} * {y})"] * 3,
    *("abs({x})", "min({x}, {y})", "max({x}, {y})", "({x} if {test} else {y})", "({x} // 2)", "({x} % 7)"),
    *("({x} & 15)", "({x} ^ {y})", "({x} >> 1)", "int({test})"),
    *("({x} + {y} - {x})", "({x} - ({x} + {counter}))", "({x} * ({counter} + 1) - {x} * {counter})"),
]
_RAISING_REAL = [
    *("(float({x}) / float({y}))", "(1.0 / float({x}))", "math.sqrt({x})", "math.sqrt({x} + 2.0)"),
    *("(w / ({counter} - k - 9))", "(float({x}) % float({y}))", "(math.floor({x}) * 0.5)", "math.fmod({x}, {y})"),
]
_RAISING_WHOLE = ["(int({x}) // int({y}))", "(int({x}) % ({counter} - k - 9))", "int({real})", "round({real})"]
_ROUNDING = [
    *("math.exp(-abs({}))", "math.exp(min({}, 3.0))", "math.sin({})", "np.cos({})", "math.log({})", "np.tanh({})"),
    *("math.log(1.0 + abs({}))", "({} ** 2)", "math.atan2({}, w)"),
]


@dataclass(frozen=True, repr=False)
class Nest(Program):
    signature: str = ""
    hazards: tuple[str, ...] = ()

    def __repr__(self):
        return f"\n# {self.signature}, with {' and '.join(self.hazards) or 'no hazard'}\n{self.source}"

    def variables(self, call):
        """The arguments of one of the calls, and the buffers that its arrays lie in."""
        scope = namespace() | {"numbers": numbers, "carve": carve}
        exec(call, scope)
        return scope

    def arguments(self, call):
        return tuple(map(self.variables(call).get, self.parameters))


def nest_program(random):
    return _Writer(random).program()


@dataclass(frozen=True)
class _Counter:
    name: str
    #: An expression that its values are below. None of them is negative.
    extent: str
    #: At most how many values it takes.
    trips: str
    #: Whether `continue` may be used: it would skip the step of a `while`.
    is_for: bool = True


@dataclass(frozen=True)
class _Element:
    array: Array
    #: For each axis, the subscript and the length that it needs.
    subscripts: tuple[tuple[str, str], ...]
    text: str


class _Writer:
    def __init__(self, random):
        self.random = random
        self.rounds = self.chance(0.08)
        # A difference in the last place must not reach a test, so a program that rounds reads back nothing.
        hazards = ("raises", "exit") if self.rounds else ("dependence", "dependence", "raises", *HAZARDS)
        self.hazards = tuple(sorted(set(random.choices(hazards, k=random.choice([0, 0, 0, 0, 1, 1, 1, 2])))))
        self.dtype = random.choice(_FLOATS * 3 + _INTEGERS * (not self.rounds))
        self.layouts = random.choice(["C", "C", "C", "C", "A", "CCF", "CFA"])
        self.chained = self.chance(0.25)
        self.arrays, self.costs, self.lines, self.before, self.results = [], [], [], [], []
        self.indent = 0
        self.serial = itertools.count()
        # What is in scope. A view is its name, its array, and the axis of that which it runs along.
        self.counters, self.values, self.targets, self.views = [], [], [], []

    def chance(self, probability):
        return self.random.random() < probability

    def risks(self, hazard, probability):
        return hazard in self.hazards and self.chance(probability)

    def name(self, prefix):
        return f"{prefix}{next(self.serial)}"

    def write(self, *lines):
        self.lines += ["    " * self.indent + line for line in lines]

    @contextlib.contextmanager
    def block(self, head):
        scopes = [(scope, len(scope)) for scope in (self.counters, self.values, self.targets, self.views)]
        self.write(head)
        self.indent += 1
        yield
        self.indent -= 1
        for scope, length in scopes:
            del scope[length:]

    def program(self):
        for _ in range(2 if self.chance(0.08) else 1):
            self.map_loop(self.random.choice([2, 2, 2, 2, 3, 3, 3, 4]))
        made = [array for array in self.arrays if array.role == "local"]
        self.before += [f"{a.name} = np.zeros(({', '.join(a.lengths)},), np.{a.dtype})" for a in made]
        if any("clipped(" in line for line in self.lines):
            self.before += ["def clipped(x, top):", "    if x > top:", "        return top", "    return 0.5 * x"]
        results = "".join(f"{name}, " for name in (*self.results, *(array.name for array in made)))
        body = [line.replace("RESULTS", f"({results})") for line in (*self.before, *self.lines, "return RESULTS")]
        used = set(re.findall(r"\w+", "\n".join(body)))
        types = {array.name: array.spelling for array in self.arrays if array.role != "local"}
        types |= {name: "float" if name == "w" else "int" for name in (*EXTENTS, "k", "w") if name in used}
        calls = [
            draw_call(self.random, self.arrays, self.costs, faulty=number >= _CALLS // 2, rounds=self.rounds)
            for number in range(_CALLS)
        ]
        signature = f"({', '.join(types.values())},)"
        return Nest(tuple(types), tuple(body), tuple(calls), self.rounds, signature=signature, hazards=self.hazards)

    # Arrays

    def array(self, role, rank, dtype=None, limit=None):
        dtype = dtype or (self.dtype if self.chance(0.85) else self.random.choice(_FLOATS + _INTEGERS))
        name = self.name({"input": "a", "indices": "at", "bounds": "ends"}.get(role, "out"))
        array = Array(name, dtype, [set() for _ in range(rank)], role, self.random.choice(self.layouts), limit)
        self.arrays.append(array)
        return array

    def element(self, array, subscripts):
        for needs, (_, need) in zip(array.needs, subscripts, strict=True):
            needs.add(need)
        separator = "][" if self.chained else ", "
        return _Element(array, tuple(subscripts), f"{array.name}[{separator.join(text for text, _ in subscripts)}]")

    def measured(self, extent, rank):
        """A new input, and one of its axes that has just this length."""
        array = self.array("input", rank)
        axis = self.random.randrange(rank)
        for other, needs in enumerate(array.needs):
            needs.add(extent if other == axis else "1")
        array.pinned.add(axis)
        return array, axis

    def subscript(self, counter, *, plain=0.7, distinct=False):
        """If it must be `distinct`, no two values of the counter give the same."""
        if self.chance(plain):
            return counter.name, counter.extent
        if not distinct and self.chance(0.15):
            return self.indirect(counter)
        other = self.random.choice(self.counters)
        forms = _SHIFTED if distinct else _SHIFTED + _FOLDED + _PAIRED * 4 * (other is not counter)
        return self.spell(self.random.choice(forms), counter, other)

    def spell(self, form, counter, other=None):
        fields = {"c": counter.name, "e": counter.extent} | ({"d": other.name, "f": other.extent} if other else {})
        return tuple(template.format(**fields) for template in form)

    def indirect(self, counter):
        limit = f"{self.random.choice(EXTENTS[:2])} + 1"
        indices = self.array("indices", 1, self.random.choice(_INTEGERS), limit)
        return self.element(indices, [(counter.name, counter.extent)]).text, limit

    def load(self, whole):
        """An element of an input, which is an integer if it must be `whole`."""

        def fits(array):
            return not whole or "int" in array.dtype

        if (targets := [target for target in self.targets if fits(target.array)]) and self.risks("dependence", 0.3):
            return self.neighbour(self.random.choice(targets))
        counters = self.counters[-1:] * 2 + self.counters
        if (views := [view for view in self.views if fits(view[1])]) and self.chance(0.5):
            name, array, axis = self.random.choice(views)
            text, need = self.subscript(self.random.choice(counters))
            array.needs[axis].add(need)
            return self.widened(f"{name}[{text}]", array)
        if self.chance(0.04):
            return self.sliced(self.random.choice(counters), "int64" if whole else "float64")
        rank = min(self.random.choice([1, 1, 2, 2, 2, 3]), len(self.counters))
        chosen = self.random.sample(self.counters, rank) if rank > 1 else [self.random.choice(counters)]
        subscripts = [self.subscript(counter) for counter in chosen]
        known = [
            array
            for array in self.arrays
            if array.role == "input" and len(array.needs) == rank and fits(array)
            if all(subscripts[axis][1] in array.needs[axis] for axis in array.pinned)
        ]
        if known and self.chance(0.7):
            array = self.random.choice(known)
        else:
            array = self.array("input", rank, self.integer_dtype() if whole else None)
        return self.widened(self.element(array, subscripts).text, array)

    def sliced(self, counter, dtype):
        array, (text, need) = self.array("input", 1, dtype), self.random.choice(_SLICED)
        array.needs[0].add(need.format(e=counter.extent))
        return text.format(a=array.name, c=counter.name)

    def integer_dtype(self):
        return self.dtype if "int" in self.dtype else self.random.choice(_INTEGERS)

    def widened(self, text, array):
        """A uint8 raises if it meets a negative Python int, which would end most calls early."""
        return f"int({text})" if "int" in array.dtype and self.chance(0.9 if array.dtype == "uint8" else 0.1) else text

    def neighbour(self, target):
        """An element of the target's array that other iterations store to."""
        subscripts = list(target.subscripts)
        for axis in self.random.sample(range(len(subscripts)), self.random.randint(1, len(subscripts))):
            (text, need), distance = subscripts[axis], self.random.choice(_DISTANCES)
            longer = f"{need} + {distance}"
            before = f"{text} - {distance}", longer if "-" in text else f"max({need}, {distance})"
            after = f"{text} + {distance}", longer
            anywhere = self.subscript(self.random.choice(self.counters))
            subscripts[axis] = self.random.choice(
                [before, before, after, (f"{text} + k", f"{need} + abs(k)"), anywhere]
            )
            if subscripts[axis][0].startswith("at"):  # Arithmetic on a uint8 index would wrap or raise.
                subscripts[axis] = text, need
        if self.chance(0.1):
            subscripts.reverse()
        return self.widened(self.element(target.array, subscripts).text, target.array)

    def target(self, dtype=None):
        """An element of a new output, which only this iteration of the loops so far stores to."""
        counters = self.counters[-3:] if self.chance(0.7) else self.random.sample(self.counters, len(self.counters))[:3]
        subscripts = [self.subscript(counter, plain=0.8, distinct=True) for counter in counters]
        if len(counters) == 2 and self.chance(0.08):
            subscripts = [self.spell(_PAIRED[-1], *counters)]
        elif self.risks("shared store", 0.7):
            axis = self.random.randrange(len(counters))
            folded = self.spell(self.random.choice(_FOLDED), counters[axis])
            paired = self.spell(_PAIRED[0], counters[axis], self.counters[-1])
            subscripts[axis : axis + 1] = self.random.choice(
                [[], [], [folded], [paired], [self.indirect(counters[axis])]]
            )
        subscripts = subscripts or [("0", "1")]
        if len(subscripts) == 1 and self.chance(0.1):
            subscripts.append(self.random.choice([("0", "3"), ("2", "3"), ("-1", "2")]))
        array = self.array("local" if self.chance(0.2) else "output", len(subscripts), dtype)
        if self.rounds and "int" in array.dtype:
            array.dtype = "float64"
        target = self.element(array, subscripts)
        self.targets.append(target)
        if len(subscripts) == 2 and self.chance(0.1):
            row = self.name("row")
            self.write(f"{row} = {array.name}[{subscripts[0][0]}]")
            return _Element(array, target.subscripts, f"{row}[{subscripts[1][0]}]")
        return target

    # Expressions

    def value(self, whole, depth=1):
        """An integer if it must be `whole`, and otherwise a float, for the most part."""
        if depth == 0 or self.chance(0.15):
            return self.leaf(whole)
        forms = _WHOLE if whole else _REAL
        if self.risks("raises", 0.3):
            forms = _RAISING_WHOLE if whole else _RAISING_REAL
        parts = {
            "x": lambda: self.value(whole, depth - 1) if depth > 1 else self.load(whole),
            "y": lambda: self.value(whole, depth - 1),
            "test": self.test,
            "whole": lambda: self.leaf(True),
            "real": lambda: self.load(False),
            "counter": lambda: self.random.choice(self.counters).name,
        }
        form = self.random.choice(forms)
        return form.format(**{field: parts[field]() for field in dict.fromkeys(re.findall(r"\{(\w+)\}", form))})

    def leaf(self, whole):
        names = [name for name, is_whole in self.values if is_whole or not whole]
        if names and self.chance(0.4):
            return self.random.choice(names)
        if self.chance(0.7):
            return self.load(whole)
        counter = self.random.choice(self.counters).name
        return self.random.choice([counter, counter, "1", "3", "k"] if whole else [counter, "w", "w", "0.1", "2.0"])

    def test(self, simple=False):
        whole, compare = "int" in self.dtype, self.random.choice(["<", "<=", ">", ">="])
        form = self.random.randrange(7 if simple else 9)
        if form < 2:
            return (
                f"{self.load(whole)} {compare} {self.random.choice(['1', '2', '5'] if whole else ['0.5', 'w', '1.0'])}"
            )
        if form < 4:
            return f"{self.load(whole)} {self.random.choice([compare, compare, '!='])} {self.leaf(whole)}"
        last, other = self.counters[-1], self.random.choice(self.counters)
        if form < 6 and other is not last:
            return f"{last.name} {self.random.choice([compare, '==', '!='])} {other.name}"
        if form < 7:
            tests = "{c} % 3 == 1", "{c} > 0", "{c} == {e} - 1", "{c} + k < {e}", "{c} >= 5"
            return self.spell([self.random.choice(tests)], other)[0]
        return f"({self.test(True)} {self.random.choice(['and', 'or', 'and not'])} {self.test(True)})"

    def whole(self):
        """Whether the next variable holds integers."""
        return self.chance(0.9 if "int" in self.dtype else 0.1)

    def storable(self, value, whole, array):
        """Casting a NumPy float that is out of an integer's range is undefined, where `int` raises."""
        if "float" in array.dtype:
            return value
        if not whole:
            return f"int({value}) % 100" if self.risks("raises", 0.7) else f"int({value} > 0.5)"
        return f"int({value}) % 100" if array.dtype == "uint8" and not self.risks("raises", 0.5) else value

    # Loops

    @contextlib.contextmanager
    def loop(self):
        depth = len(self.counters)
        name, extent = self.name("ijlr"[min(depth, 3)]), EXTENTS[min(depth, 3)]
        counter, head, bound = self.range(name, extent)
        if self.chance(0.06):
            self.live_on(name, "-1")
        if not counter.is_for:
            self.write(f"{name} = 0")
        with self.block(head):
            self.counters.append(counter)
            self.costs.append(" * ".join(f"max({each.trips}, 1)" for each in self.counters))
            for scope, entry in bound:
                scope.append(entry)
            yield counter
            if not counter.is_for:
                self.write(f"{name} += 1")

    def range(self, c, e):
        """The counter, the head of its loop, and what else that brings into scope."""
        form, counter = self.random.randrange(20 if self.counters else 14), _Counter(c, e, e)
        outer = self.random.choice(self.counters) if self.counters else None
        if form < 7:
            return counter, f"for {c} in range({e}):", []
        if form < 9:
            array, axis = self.measured(e, self.random.choice([1, 2]))
            return counter, f"for {c} in range({f'{array.name}.shape[1]' if axis else f'len({array.name})'}):", []
        if form < 12:
            ranges = ["range(1, {e})", "range(1, {e} - 1)", "range(0, {e}, 2)", "range(1, {e}, 3)"]
            ranges += ["range({e} - 1, -1, -1)", "reversed(range({e}))", "range({e} - 1, 0, -2)", "range(abs(k), {e})"]
            return counter, f"for {c} in {self.random.choice(ranges).format(e=e)}:", []
        if form == 12:
            array, axis = self.measured(e, self.random.choice([1, 2]))
            if len(array.needs) == 2:
                row = self.name("row")
                head = f"for {c}, {row} in enumerate({array.name}{'.T' * axis}):"
                return counter, head, [(self.views, (row, array, 1 - axis))]
            item = self.name("x")
            bound = [] if array.dtype == "uint8" else [(self.values, (item, "int" in array.dtype))]
            return counter, f"for {c}, {item} in enumerate({array.name}):", bound
        if form == 13:
            also = f" and {self.test(True)}" if outer and self.chance(0.3) else ""
            return _Counter(c, e, e, is_for=False), f"while {c} < {e}{also}:", []
        o, f = outer.name, outer.extent
        if form < 17:
            bounds = self.random.choice([o, f"{o} + 1", f"{o}, {f}", f"{o} + 1, {f}", f"{o}, -1, -1"])
            return _Counter(c, f, f), f"for {c} in range({bounds}):", []
        if form == 17:
            if self.chance(0.5):
                return _Counter(c, f"({f} + {e} - 1)", e), f"for {c} in range({o}, {o} + {e}):", []
            return _Counter(c, f, "5"), f"for {c} in range(max(0, {o} - 2), min({f}, {o} + 3)):", []
        if form == 18:
            trips = self.random.choice("235")
            return _Counter(c, trips, trips), f"for {c} in range({trips}):", []
        ends = self.array("bounds", 1, self.random.choice(_INTEGERS), f"{e} + 1")
        places = [(o, f), (f"{o} + 1", f"{f} + 1")][: self.random.randint(1, 2)]
        return counter, f"for {c} in range({', '.join(self.element(ends, [place]).text for place in places)}):", []

    def live_on(self, name, start):
        """Return the variable's last value. One that has no first value is unbound after a loop of no trips."""
        if self.chance(0.9):
            self.before.append(f"{name} = {start}")
        self.results.append(name)

    def preamble(self, counter, *, breaks):
        """What a loop's body may start with: a guard, a view and a temporary."""
        jumps = ["continue"] * 2 * counter.is_for + ["break"] * breaks
        if jumps and self.chance(0.2):
            self.write(f"if {self.test()}:", f"    {self.random.choice(jumps)}")
        if self.chance(0.12):
            array, axis, name = self.array("input", 2), self.random.choice([1, 1, 0]), self.name("row")
            text, need = self.subscript(counter)
            array.needs[1 - axis].add(need)
            array.needs[axis].add("1")
            self.write(f"{name} = {array.name}[{text if axis else f':, {text}'}]")
            self.views.append((name, array, axis))
        if self.chance(0.3):
            name, whole = self.name("t"), self.whole()
            self.write(f"{name} = {self.value(whole)}")
            self.define(name, whole)
        self.exit()

    def define(self, name, whole):
        self.values.append((name, whole))
        if self.chance(0.1):
            self.live_on(name, "0" if whole else "0.0")

    def exit(self):
        if self.risks("exit", 0.4):
            counter = self.random.choice(self.counters).name
            rare = [f"{self.load(False)} > 1.9", f"{counter} == 13 + k", f"{counter} > 9 and {self.test(True)}"]
            jumps = "break", "return RESULTS", "raise ValueError('stop')", f"assert {counter} % 2"
            self.write(f"if {self.random.choice(rare)}:", f"    {self.random.choice(jumps)}")

    def map_loop(self, depth):
        """A loop that stores in each iteration, with `depth - 1` loops inside it."""
        with self.loop() as counter:
            self.preamble(counter, breaks=len(self.counters) > 1)
            if depth > 1 and self.chance(0.6 if depth > 2 else 0.1):
                self.map_loop(depth - 1)
                if self.chance(0.75):
                    return
                depth = 2
            target = self.target()
            if depth > 1 and not self.rounds and self.chance(0.25):
                self.reduce_in_element(target, depth - 1)
                results = [(target.text, "int" in target.array.dtype)] if self.chance(0.3) else []
            elif depth > 1:
                results = self.inner(depth - 1)
                if not self.rounds and self.chance(0.15):
                    self.values += results
                    results = self.inner(1)
            else:
                whole = self.whole()
                results = [(self.value(whole, 2), whole)]
            for number, (result, whole) in enumerate(results):
                self.store(self.target("int64" if whole else None) if number else target, result, whole)
                self.carry(result, whole)
            self.exit()

    def store(self, target, value, whole):
        if self.chance(0.3):
            value = f"({value} {self.random.choice('+-*')} {self.leaf(whole)})"
        if self.rounds:
            return self.write(f"{target.text} = {value}")
        operator = self.random.choice(["=", "=", "=", "+=", "-="] if target.array.dtype != "uint8" else ["=", "+="])
        line = f"{target.text} {operator} {self.storable(value, whole, target.array)}"
        if self.chance(0.75):
            self.write(line)
        else:
            self.write(f"if {self.random.choice([self.test(), f'{value} > {target.text}'])}:", f"    {line}")
            if self.chance(0.4):
                self.write("else:", f"    {target.text} = {self.storable(self.leaf(whole), whole, target.array)}")
        if len(target.subscripts) == 2 and self.risks("shared store", 0.3):
            self.write(f"{self.element(target.array, target.subscripts[::-1]).text} = {target.text}")

    def carry(self, value, whole):
        if not self.risks("carried", 0.8):
            return
        name, form = self.name("total"), self.random.randrange(5)
        self.before.append(f"{name} = {'0' if whole or form == 4 else '0.0'}")
        self.results.append(name)
        if form < 2:
            self.write(f"{name} += {value}")
        elif form == 2:
            self.write(f"{name} = max({name}, {value})")
        elif form == 3:
            self.store(self.target(), name, whole)
            self.write(f"{name} = {value}")
        else:
            every = " * ".join(f"max({each.trips}, 0)" for each in self.counters)
            kept = self.element(self.array("output", 1, "float64"), [(name, every)])
            self.write(f"if {self.test()}:", f"    {kept.text} = {value}", f"    {name} += 1")

    # What stands inside a loop. Each gives the variables that it leaves, and whether they are integers.

    def inner(self, depth):
        if self.rounds:
            return self.rounded_sum(depth)
        if self.risks("overflow", 0.7):
            return self.growing_int(depth)
        if self.risks("shared scratch", 0.8):
            return self.scratch(depth)
        kinds = [self.total] * 5 + [self.extreme, self.position, self.recurrence] * 2
        return self.random.choice([*kinds, self.search, self.converge, self.converge, self.scratch])(depth)

    @contextlib.contextmanager
    def terms(self, depth, whole):
        """The innermost body of `depth` loops, and a term to reduce there."""
        with self.loop() as counter:
            self.preamble(counter, breaks=True)
            if depth == 1:
                yield self.value(whole, self.random.choice([0, 1, 1, 1, 2]))
            elif self.rounds or self.chance(0.5):
                with self.terms(depth - 1, whole) as term:
                    yield term
            else:
                results = self.inner(depth - 1)
                self.values += results
                term, is_whole = results[0]
                yield term if is_whole or not whole else f"int({term} > 0.5)"
            if self.chance(0.05):
                self.write(f"if {self.test()}:", "    break")

    def accumulator(self, whole, *starts):
        name = self.name("s")
        self.write(f"{name} = {self.random.choice(starts) if self.chance(0.8) else self.load(whole)}")
        if self.chance(0.1):
            self.live_on(name, starts[0])
        return name

    def total(self, depth):
        whole = self.whole()
        name = self.accumulator(whole, *(["0"] if whole else ["0.0", "0.0", "0.0", "0", "np.float32(0)"]))
        count = self.accumulator(True, "0") if self.chance(0.2) else None
        with self.terms(depth, whole) as term:
            forms = ["{0} += {1}"] * 4 + ["{0} -= {1}", "{0} = {1} + {0}", "{0} ^= {1}" if whole else "{0} *= {1}"]
            lines = [self.random.choice(forms).format(name, term), *([f"{count} += 1"] if count else [])]
            self.write(*([f"if {self.test()}:", *(f"    {line}" for line in lines)] if self.chance(0.2) else lines))
        if count and self.risks("raises", 0.7):
            return [(f"({name} / {count})", False)]
        return [(name, whole), *([(count, True)] if count else [])]

    def rounded_sum(self, depth):
        name = self.name("s")
        self.write(f"{name} = 0.0")
        with self.terms(depth, False) as term:
            self.write(f"{name} += {self.random.choice(_ROUNDING).format(f'np.float64({term})')}")
        return [(name, False)]

    def extreme(self, depth):
        whole, (function, compare, sign) = self.whole(), self.random.choice([("min", "<", ""), ("max", ">", "-")])
        name = self.accumulator(whole, f"{sign}1000" if whole else f"{sign}math.inf")
        with self.terms(depth, whole) as term:
            self.write(*self.improved(name, term, function, compare))
        return [(name, whole)]

    def improved(self, best, term, function, compare):
        calls = [[f"{best} = {function}({best}, {term})"], [f"{best} = {function}({term}, {best})"]]
        return self.random.choice([*calls, [f"if {term} {compare} {best}:", f"    {best} = {term}"]])

    def position(self, depth):
        whole, (compare, sign) = self.whole(), self.random.choice([("<", ""), ("<=", ""), (">", "-"), (">=", "-")])
        best, where = self.accumulator(whole, f"{sign}1000" if whole else f"{sign}math.inf"), self.name("where")
        self.write(f"{where} = -1")
        with self.terms(depth, whole) as term:
            candidate = self.name("t")
            self.write(f"{candidate} = {term}", f"if {candidate} {compare} {best}:", f"    {best} = {candidate}")
            self.write(f"    {where} = {self.counters[-1].name}")
            extent = self.counters[-1].extent
        if self.chance(0.2):
            found = self.element(self.array("input", 1, "float64"), [(where, f"max({extent}, 1)")])
            return [(found.text, False)]
        return [(best, whole), (where, True)]

    def recurrence(self, depth):
        whole = self.whole()
        name, other = (self.accumulator(whole, "1" if whole else "0.5") for _ in range(2))
        with self.terms(depth, whole) as term:
            if whole:
                forms = "{0} = (int({0}) * 31 + int({2})) % 1009", "{0}, {1} = {1}, ({0} + {1} + {2}) & 127"
            else:
                forms = "{0} = {0} * w + {2}", "{0} += 0.1 * ({2} - {0})", "{0}, {1} = {1}, 0.5 * {0} - w * {1} + {2}"
            self.write(self.random.choice(forms).format(name, other, term))
            if self.chance(0.4):
                self.store(self.target(), name, whole)
        return [(name, whole)]

    def search(self, depth):
        name, in_else = self.name("where"), self.chance(0.4)
        self.write(*[f"{name} = -1"] * (not in_else))
        with self.loop() as counter:
            test = f"{self.inner(depth - 1)[0][0]} > 1" if depth > 1 else self.test()
            self.write(f"if {test}:", f"    {name} = {counter.name}", "    break")
        self.write(*["else:", f"    {name} = -2"] * in_else)
        return [(name, True)]

    def converge(self, depth):
        """A `while` whose trip count differs from one outer iteration to the next."""
        name, steps, whole = self.name("s"), self.name("steps"), self.whole()
        limit = EXTENTS[min(len(self.counters), 3)]
        start = f"abs(int({self.load(True)})) % 1000" if whole else self.value(False)
        self.write(f"{name} = {start}", f"{steps} = 0")
        going = f"{name} > 1" if whole else self.random.choice([f"abs({name}) > 0.1", f"{name} * {name} < 4.0"])
        tests, by_break = self.random.sample([going, f"{steps} < {limit}"], 2), self.chance(0.3)
        with self.block(f"while {'True' if by_break else ' and '.join(tests)}:"):
            self.write(*[f"if not ({' and '.join(tests)}):", "    break"] * by_break)
            self.counters.append(_Counter(steps, limit, limit, is_for=False))
            self.costs.append(" * ".join(f"max({each.trips}, 1)" for each in self.counters))
            term, is_whole = self.inner(depth - 1)[0] if depth > 1 else (self.leaf(whole), whole)
            if whole:
                extra = f"int({term}) % 2" if is_whole else f"int({term} > 0.5)"
                self.write(f"{name} = 3 * {name} + 1 if {name} % 2 else {name} // 2 + {extra}")
            else:
                forms = "{0} = 0.6 * {0} + 0.01 * {1}", "{0} = {0} * {0} + 0.3 * {1}", "{0} -= w * {1}"
                self.write(self.random.choice(forms).format(name, term))
            self.write(f"{steps} += 1")
        return self.random.sample([(name, whole), (steps, True)], self.random.randint(1, 2))

    def scratch(self, depth):
        """One loop fills a temporary array, and another reads it."""
        name, total, length = self.name("work"), self.name("s"), EXTENTS[min(len(self.counters), 3)]
        shared = "shared scratch" in self.hazards
        (self.before.append if shared else self.write)(f"{name} = np.zeros({length})")
        fill, read = self.name("f"), self.name("g")
        with self.block(f"for {fill} in range({length}):"):
            self.counters.append(_Counter(fill, length, length))
            self.costs.append(" * ".join(f"max({each.trips}, 1)" for each in self.counters))
            term = self.inner(depth - 1)[0][0] if depth > 1 else self.value(False)
            earlier = self.random.choice(["", "", f" + 0.5 * {name}[{fill} - 1]", f" - {name}[{fill}]"])
            self.write(f"{name}[{fill}] = {term}{earlier}")
        self.write(f"{total} = 0.0", f"for {read} in range({length}):")
        self.write(f"    {total} += {name}[{read}] * {name}[{self.random.choice([read, f'-1 - {read}', '0'])}]")
        return [(total, False)]

    def growing_int(self, depth):
        name = self.name("h")
        self.write(f"{name} = {self.random.choice(['1', self.counters[0].name, f'int({self.load(True)})'])}")
        with self.terms(depth, True) as term:
            factor = self.random.choice(["31", "1000003", "2", f"({self.counters[0].name} + 1)"])
            forms = f"{name} = {name} * {factor} + int({term})", f"{name} += int({term}) * 2**57"
            self.write(self.random.choice(forms))
        return [(name, True)]

    def reduce_in_element(self, target, depth):
        whole, text = "int" in target.array.dtype, target.text
        if self.chance(0.4):
            self.write(f"{text} = 0")
        with self.terms(depth, whole) as term:
            term = self.storable(term, whole, target.array)
            if self.chance(0.7):
                self.write(f"{text} {self.random.choice(['+=', '+=', '+=', '-=', '='])} {term}")
            else:
                self.write(*self.improved(text, term, *self.random.choice([("min", "<"), ("max", ">")])))

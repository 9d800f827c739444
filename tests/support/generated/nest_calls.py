"""The arguments of a generated nest: sizes, contents and layouts, and the faults that some calls have.

An array is just as long as its subscripts need, so a check that is off by one shows. It lies in a larger buffer, so a
store beside it shows too.
"""

import math
from dataclasses import dataclass, field

import numpy as np

#: The parameters that give the trip counts, from the outermost loop inwards.
EXTENTS = "n", "m", "p", "q"
_BARE = [{name} for name in (*EXTENTS, "1", "2", "3")]
#: Trip counts that fill some blocks of 4 to 32 iterations, and leave a remainder or none.
_LONG = [4, 7, 8, 9, 15, 16, 17, 20, 24, 31, 32, 33, 37, 40, 48, 63, 64, 65, 70]
_SHORT = [0, 1, 1, 2, 2, 3, 3, 3, 4, 5, 5, 6, 8, 9, 13, 17, 35]
#: The most iterations in a call, which CPython has to run.
_BUDGET = 2500
_MARGIN = 8
_FAULTS = "overlap", "overlap", "overlap", "read-only", "short", "short", "poison", "poison", "bad index"


@dataclass(eq=False)
class Array:
    name: str
    dtype: str
    #: For each axis, expressions of the extents. Its length is the greatest of them.
    needs: list[set[str]]
    #: "input", "output", "local" for an output that the kernel makes, "indices", or "bounds" for the ends of ranges.
    role: str
    layout: str = "C"
    #: For indices and bounds, an expression that all its values are below.
    limit: str | None = None
    #: The axes whose length is a loop's trip count, and so must not grow.
    pinned: set[int] = field(default_factory=set)

    @property
    def spelling(self):
        axes = [":"] * len(self.needs)
        if self.layout != "A":
            axes[-1 if self.layout == "C" else 0] = "::1"
        return f"{self.dtype}[{', '.join(axes)}]"

    @property
    def lengths(self):
        return [min(needs) if needs in _BARE else f"max({', '.join(sorted(needs))}, 0)" for needs in self.needs]


def numbers(seed, size, dtype, kind):
    """Most floats have all their bits, so that a sum in another order is another number."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if isinstance(kind, int):
        return rng.integers(0, max(kind, 1), size).astype(dtype)
    if dtype.kind != "f":
        low, high = {"positive": (1, 10), "ties": (0, 3)}.get(kind, (-9, 10) if dtype.kind == "i" else (0, 256))
        values = rng.integers(low, high, size).astype(dtype)
        extremes = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    else:
        draws = {"positive": rng.uniform(0.05, 2, size), "ties": rng.integers(0, 5, size) / 2}
        values = draws.get(kind, rng.standard_normal(size)).astype(dtype)
        extremes = [np.nan, np.inf, -np.inf, -0.0, 0.0, 1e30]
    if kind == "wild":
        np.copyto(values, rng.choice(np.array(extremes, dtype), size), where=rng.random(size) < 0.05)
    return values


def carve(buffer, start, shape, layout):
    """A view of the buffer, which takes at most `span(shape)` items."""
    rest = buffer[start:]

    def block(*shape):
        return rest[: math.prod(shape)].reshape(shape)

    match layout:
        case "F":
            return block(*shape[::-1]).T
        case "stepped":
            return block(*shape[:-1], 2 * shape[-1])[..., ::2]
        case "inset":
            return block(*shape[:-1], shape[-1] + 2)[..., 1:-1]
        case "reversed":
            return block(*shape)[::-1]
        case "repeated":
            return np.lib.stride_tricks.as_strided(rest, shape, (0, *block(*shape).strides[1:]))
    return block(*shape)


def span(shape):
    return math.prod(shape[:-1]) * (2 * shape[-1] + 2)


def draw_call(random, arrays, costs, *, faulty, rounds):
    """Statements that assign the parameters. Each of `costs` is the number of times that some statement runs."""
    call = _Call(random, [array for array in arrays if array.role != "local"], _sizes(random, arrays, costs), rounds)
    for fault in random.choices(_FAULTS, k=random.choice([1, 1, 1, 2])) if faulty else ():
        call.plant(fault)
    return call.text()


def _sizes(random, arrays, costs):
    sizes = {name: random.choice(_SHORT) for name in EXTENTS}
    favoured = random.choice("nnnnnmmmp")
    sizes[favoured] = random.choice(_LONG) if random.random() < 0.7 else random.randint(0, 70)
    sizes["k"] = random.choice([0, 1, -1, 2, 3, -3, 4, 7, -8, 16, 31])
    costs = [*costs, *(f"{' * '.join(array.lengths)} // 20" for array in arrays)]
    work = compile(f"max({', '.join(costs)}, 0)", "<costs>", "eval")
    while eval(work, dict(sizes)) > _BUDGET:
        name = max(EXTENTS, key=lambda name: (name != favoured and sizes[name] > 3, sizes[name]))
        sizes[name] = sizes[name] * 2 // 3
    return sizes


class _Call:
    def __init__(self, random, arrays, sizes, rounds):
        self.random, self.arrays, self.sizes, self.rounds = random, arrays, sizes, rounds
        self.shapes = {array: [eval(length, dict(sizes)) for length in array.lengths] for array in arrays}
        #: For an array that lies in another's buffer: that other, and how many items after it it starts.
        self.hosts = {}
        self.layouts = {array: self.layout(array) for array in arrays}
        #: Arrays, each with the value that one of its elements gets.
        self.poisoned = []
        self.read_only = []

    def layout(self, array):
        if array.layout != "A":
            return array.layout
        return self.random.choice(["C", "F", "stepped", "inset", "reversed"] * 2 + ["repeated"] * (not self.rounds))

    def among(self, *roles):
        return [array for array in self.arrays if array.role in roles]

    def plant(self, fault):
        choice = self.random.choice
        if fault == "overlap" and not self.rounds:
            self.overlap()
        elif fault == "read-only" and self.arrays:
            self.read_only.append(choice(self.among("output") * 3 + self.arrays))
        elif fault == "bad index" and self.among("indices", "bounds"):
            array = choice(self.among("indices", "bounds"))
            limit = eval(array.limit, dict(self.sizes))
            values = [limit, limit + 1, limit + 40] + [-1, -limit, -limit - 1] * (array.dtype != "uint8")
            self.poisoned.append((array, str(min(choice(values), 255))))
        elif fault == "poison" and self.among("input"):
            array = choice(self.among("input"))
            floats, ints = ["0.0", "0.0", "-1.5", "nan", "inf", "1e30"], ["0", f"np.iinfo('{array.dtype}').max"]
            self.poisoned.append((array, choice(floats if "float" in array.dtype else ints)))
        elif self.arrays:
            shape = self.shapes[choice(self.arrays)]
            axis = self.random.randrange(len(shape))
            shape[axis] = max(0, shape[axis] - choice([1, 1, 1, 2, 5, shape[axis] // 2]))

    def overlap(self):
        # Bounds take no part: a store to them could make a loop run for ever.
        free = [a for a in self.among("input", "output", "indices") if a not in self.hosts]
        pairs = [(a, b) for a in free for b in free if a.role == "output" and a is not b and a.dtype == b.dtype]
        if pairs and not self.hosts:
            guest, host = self.random.choice(pairs)
            ours, theirs = math.prod(self.shapes[guest]), math.prod(self.shapes[host])
            row = self.shapes[host][-1]
            edges = [theirs, theirs - 1, -ours, 1 - ours]
            self.hosts[guest] = host, self.random.choice([0, 0, 0, 1, 1, -1, 2, -3, 5, 9, 17, row, -row, *edges])

    def text(self):
        random = self.random
        lines = [f"{name} = {size}" for name, size in self.sizes.items()]
        lines.append(f"w = {random.choice([0.7, 0.7, 1.3, 0.5, -0.3, 1.0, 0.0])}")
        starts = {}
        kinds = ["positive"] * 4 + ["signed"] * 3 + ["ties"] * 2 + ["wild"] * (not self.rounds)
        kind = random.choice(kinds)
        for array in self.arrays:
            if array in self.hosts:
                continue
            group = {array: 0} | {guest: shift for guest, (host, shift) in self.hosts.items() if host is array}
            first = _MARGIN - min(group.values())
            starts |= {member: (array.name, first + shift) for member, shift in group.items()}
            size = max(first + shift + span(self.shapes[member]) for member, shift in group.items()) + _MARGIN
            contents = eval(array.limit, dict(self.sizes)) if array.limit else kind
            lines.append(f"_{array.name} = numbers({random.randrange(1000)}, {size}, '{array.dtype}', {contents!r})")
        for array, (buffer, start) in starts.items():
            lines.append(f"{array.name} = carve(_{buffer}, {start}, {self.shapes[array]}, '{self.layouts[array]}')")
        for array, value in self.poisoned:
            if size := math.prod(self.shapes[array]):
                lines.append(f"{array.name}.flat[{random.randrange(size)}] = {value}")
        lines += [f"{array.name}.flags.writeable = False" for array in self.read_only]
        return "; ".join(lines)

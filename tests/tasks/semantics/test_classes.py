"""Plain classes, dataclasses and enums: made in a kernel, passed in, returned, and as globals."""

import enum
import functools
import math
from dataclasses import InitVar, dataclass, field

import numpy as np
import pytest

from support.compare import compiled, refusal, same
from support.stages import check_stages


class Sets:
    created = 0

    def __init__(self, n: int):
        self.parent: "int64[::1]" = np.arange(n)  # noqa: F821, UP037
        self.count: int = n
        self.log: list[tuple[int, int]] = []

    def find(self, k):
        if self.parent[k] != k:
            self.parent[k] = self.find(self.parent[k])
        return self.parent[k]

    def union(self, a, b):
        if (x := self.find(a)) != (y := self.find(b)):
            self.parent[x] = y
            self.count -= 1
            self.log.append((a, b))

    def __len__(self):
        return self.count

    def __iter__(self):
        for k in range(len(self.parent)):
            if self.parent[k] == k:
                yield k


def components(n, step):
    sets = Sets(n)
    for k in range(0, n - 1, 2):
        sets.union(k, k + step)
    return sets, len(sets), bool(sets), list(sets), 1 in sets, sets.created


def test_an_instance_is_made_and_returned():
    same(components, "(int, int)", (7, 1), (0, 1), (6, 2))


def test_the_interpreter_agrees():
    check_stages(components, lambda: (7, 1), lambda: (6, 2))


def test_changes_to_an_argument_reach_the_caller():
    def kernel(sets, other, k):
        sets.union(0, k)
        sets.created += 0.5
        return other is sets, other.count

    same(kernel, "(Sets, Sets, int)", (Sets(3), Sets(2), 1), lambda: (one := Sets(4), one, 2), (Sets(2), Sets(2), 5))


@dataclass(frozen=True, order=True)
class Vector:
    x: float
    y: float = 0.0

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y) if isinstance(other, Vector) else NotImplemented

    def __rmul__(self, k):
        return Vector(k * self.x, k * self.y)

    def __neg__(self):
        return -1 * self

    def __abs__(self):
        return math.hypot(self.x, self.y)

    @classmethod
    def diagonal(cls, size):
        return cls(size, y=size)


@dataclass(slots=True)
class Body:
    place: Vector
    mass: float = 1.0
    trail: list[float] = field(default_factory=list, repr=False)
    scale: InitVar[float] = 1.0

    def __post_init__(self, scale):
        self.mass *= scale

    @property
    def height(self):
        return self.place.y

    @height.setter
    def height(self, value):
        self.trail.append(self.height)
        self.place = Vector(self.place.x, value)


GRAVITY = Vector(0.0, -9.8)


def test_dataclasses():
    def kernel(bodies, dt):
        bodies.append(Body(Vector.diagonal(dt), scale=2.0))
        for body in bodies:
            body.place += dt * GRAVITY
            body.height -= abs(-body.place)
        seen = {Vector(1.0): 1, Vector(1.0, 0.0): 2}
        match bodies[0].place:
            case Vector(0.0, y):
                seen[Vector(y)] = 3
        if dt > 5:
            bodies[0].place.x = 1.0
        return min(body.place for body in bodies), f"{bodies[-1]}", bodies[0] != bodies[-1], seen

    same(kernel, "(list[Body], float)", ([Body(Vector(0.0, 2.0))], 0.5), ([], 1.0), ([], 6.0))


class Shape:
    def __init__(self, name):
        self.name = name

    @staticmethod
    def unit():
        return "m2"

    @functools.cached_property
    def label(self):
        return f"{self.name}: {self.area():.1f} {self.unit()}"


class Circle(Shape):
    def __init__(self, radius):
        super().__init__("circle")
        self.radius = radius

    def area(self):
        return math.pi * self.radius**2


class Square(Shape):
    def __init__(self, side):
        super().__init__(name=type(self).__name__)
        self.side = side

    def area(self):
        return self.side * self.side

    def __call__(self, k):
        return k * self.side


def test_inheritance():
    def kernel(n):
        shapes = [Circle(k / 2) if k % 2 else Square(k) for k in range(n)]
        return [(s.label, s.area(), isinstance(s, Shape), type(s) is Circle) for s in shapes], Square(2)(n)

    same(kernel, "(int,)", (3,), (0,))


class Countdown:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return self

    def __next__(self):
        if self.n == 0:
            raise StopIteration
        self.n -= 1
        if self.n == 2:
            self.seen = True
        return self.n


def test_an_iterator_and_an_attribute_that_may_be_missing():
    def kernel(n):
        down = Countdown(n)
        return next(down, -1), list(down), down.seen

    same(kernel, "(int,)", (4,), (1,))


class Mode(enum.Enum):
    WRAP, CLIP, ZERO = "wrap", "clip", "zero"
    ALIAS = "wrap"

    def following(self):
        return Mode.CLIP if self is Mode.WRAP else Mode.ZERO


class Axis(enum.IntEnum):
    X, Y = 0, 1


class Planet(enum.Enum):
    EARTH, MARS = (5.97, 6.37), (0.64, 3.39)

    def __init__(self, mass, radius):
        self.mass, self.radius = mass, radius


COSTS = {Mode.WRAP: 1, Mode.CLIP: 2}


def test_enums():
    def kernel(mode, axis, a, modes):
        modes.append(mode.following())
        match mode:
            case Mode.WRAP | Mode.ZERO:
                a[axis] += axis + 1
        facts = mode.name, mode.value, mode == "wrap", axis == 1, str(mode), f"{axis}", len(Mode), COSTS.get(mode)
        return facts, list(Mode), Axis(int(a[0])), Mode[mode.name], a.sum(axis=Axis.X), [p.mass for p in Planet]

    calls = [(mode, axis, np.zeros(2), [Mode.ZERO]) for mode in Mode for axis in Axis]
    same(kernel, "(Mode, Axis, float64[:], list[Mode])", *calls, (Mode.WRAP, Axis.X, np.ones(2), []))


class Access(enum.IntFlag):
    READ, WRITE = 1, 2


def test_flags():
    def kernel(n):
        granted = Access.READ | Access.WRITE if n else Access.READ
        return granted, bool(granted & Access.WRITE), granted.value + n, granted + n

    same(kernel, "(int,)", (0,), (1,))


def square(x):
    return x * x


def test_a_function_as_an_argument():
    def kernel(f, g, x):
        return (f if x > 1 else g)(x)

    kernel = same(kernel, f"(function[{__name__}:square], function[math:sqrt], float)", (square, math.sqrt, 0.25))
    with pytest.raises(TypeError, match="has no signature"):
        kernel(math.sqrt, math.sqrt, 2.0)


def test_a_wrong_attribute_is_named():
    with pytest.raises(TypeError, match=r"body\.place\.x is 'far'"):
        compiled(lambda body: body.mass, "(Body,)")(Body(Vector("far")))


class Link:
    def __init__(self, following):
        self.following = following


class Lazy:
    def __getattr__(self, name):
        return 0


def chain(n):
    head = None
    for _ in range(n):
        head = Link(head)


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (chain, "cannot hold itself"),
        (lambda n: Circle(n).side, "`Circle` has no attribute `side`"),
        (lambda n: Lazy().x, "`Lazy` is a class that has its own `__getattr__`"),
        (lambda n: Circle(n) + 1, "not supported for an instance of `Circle` and int"),
        (lambda n: {Circle(n)}, "no `__hash__`"),
        (lambda n: GRAVITY, "cannot return a global object"),
    ],
)
def test_refusals(kernel, reason):
    assert reason in refusal(kernel, "(int,)")


class Unequal:
    def __eq__(self, other):
        return False


def test_containers_look_for_the_same_object_first():
    def search(n):
        wanted = Unequal()
        items = [Unequal() for _ in range(n)] + [wanted]
        return wanted in items, items.index(wanted), items.count(wanted), items == items[:], (wanted,) == (wanted,)

    same(search, None, (2,))


def test_looking_for_a_nan_among_nans_raises():
    kernel = same(lambda x, y: x in [1.0, y] * 40, None, (2.0, np.nan), (np.nan, 2.0), (2.0, 2.0))
    with pytest.raises(ValueError, match="identity"):
        kernel(np.nan, np.nan)


class Hidden:
    def __init__(self):
        self.__size = 1

    def __doubled(self):
        return 2 * self.__size

    def __getitem__(self, k):
        return range(self.__doubled())[k]


class AlsoHidden(Hidden):
    def __init__(self, size):
        super().__init__()
        self.__size = size
        self.__size += 1


def test_private_names_and_a_loop_by_subscripts():
    same(lambda n: (list(AlsoHidden(n)), AlsoHidden(n)._AlsoHidden__size), None, (5,))


class Slotted:
    __slots__ = ("__hidden", "x")

    def __init__(self, x):
        self.x = self.__hidden = x


class MoreSlots(Slotted):
    __slots__ = "y"


class WithDict(Slotted):
    pass


@dataclass(slots=True)
class SlottedFields:
    x: int


@pytest.mark.parametrize("cls", [Slotted, MoreSlots, WithDict, SlottedFields])
def test_slots_limit_the_attributes(cls):
    def kernel(n):
        made = cls(n)
        made.x += 1
        if n == 1:
            made.y = 5
        if n == 2:
            made.z = 6
        return made.x

    same(kernel, None, (0,), (1,), (2,))


class Draining:
    def __init__(self, n):
        self.items = list(range(n))

    @property
    def top(self):
        return self.items.pop()

    def __neg__(self):
        return self.items.pop()


def test_a_star_takes_its_items_before_a_property_or_an_operator_changes_them():
    def kernel(n):
        z = Draining(n)
        return [*z.items, z.top], (*z.items, -z), [*(n, 1), z.top]

    same(kernel, None, (5,), (2,))

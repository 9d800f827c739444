"""Functions in Numba's own vocabulary. `test_vocabulary.py` also loads this text with an adopted package's imports."""

import time
import warnings

import numba as nb
import numpy as np
from numba import boolean, float32, float64, literal_unroll, literally, njit, objmode, pndindex, typeof, types
from numba.core.errors import TypingError
from numba.experimental import jitclass
from numba.extending import overload, register_jitable
from numba.np.numpy_support import as_dtype
from numba.typed import Dict, List

# Overloads


def square_sum(a):
    pass


@overload(square_sum, jit_options={"cache": False})
def _square_sum(a):
    if isinstance(a, types.Number):
        return lambda a: a**2
    if isinstance(a, types.Array):
        return _square_sum_of_array
    raise TypingError(f"cannot take {a}")


def _square_sum_of_array(a):
    total = 0
    for x in a.flat:
        total += x**2
    return total


@overload(square_sum)
def _square_sum_of_tuple(a):
    if isinstance(a, types.BaseTuple) and all(isinstance(item, (types.Integer, types.Float)) for item in a):
        last = len(a) - 1
        return lambda a: square_sum(a[0]) + square_sum(a[last])
    return None


LETTERS = {types.float32: "s", types.float64: "d"}


def describe(a, scale=None):
    raise NotImplementedError


def _is_absent(kind):
    return kind is None or isinstance(kind, (types.NoneType, types.Omitted))


@overload(describe)
def _describe(a, scale=None):
    item = a.dtype
    for rank, kinds in enumerate([types.real_domain, (types.uint8, types.int16)]):  # noqa: B007
        if item in kinds:
            break
    code = ord(LETTERS[item]) if isinstance(item, types.Float) else item.bitwidth + item.signed
    facts = code, rank, a.ndim, a.layout == "C", item == types.float64, item == np.float64, as_dtype(item).itemsize
    wide = types.float64 if item.bitwidth > 8 else np.int16
    if _is_absent(scale):

        def implementation(a, scale=None):
            return facts, np.zeros(1, item), wide(a.sum())
    else:

        def implementation(a, scale=None):
            return facts, np.ones(1, item), wide(a.sum()) * scale

    return implementation


def pick(items, position):
    pass


@overload(pick)
def _pick(items, position):
    if not isinstance(position, types.IntegerLiteral):
        return lambda items, position: literally(position)
    value = position.literal_value - 1
    return lambda items, position: items[value]


def ratio(x, y):
    return "Python's"


@overload(ratio, jit_options={"error_model": "numpy"})
def _ratio(x, y):
    return lambda x, y: x / y


@register_jitable(error_model="numpy")
def inverse(x):
    return 1 / x


@overload(np.busday_count)
def _busday_count(first, last):
    return lambda first, last: last - first + 100


@njit
def overloads(x, n):
    sums = square_sum(x), square_sum(n), square_sum((n, 1, 2.5))
    facts = describe(x), describe(x.astype(np.uint8).reshape(1, -1), scale=n), describe(x[::2], None)
    return sums, facts, pick((1, 2.5), 2), ratio(n, 0), inverse(n - n), np.busday_count(1, n)


@njit
def no_overload(x):
    return square_sum("text")


# Object mode


def _slowly(n):
    return n * n // 2**40, type(n) is int


@njit
def object_mode(x, n):
    small = x[0]
    with objmode(wide="float64", narrow=types.uint8, halves="float32[:]", plain=boolean, start="f8"):
        wide = small + 0.1
        narrow, plain = _slowly(n)
        halves = x / 2
        start = time.perf_counter()
    with objmode(end=float64):
        end = time.perf_counter()
    return wide, narrow, plain, halves, end >= start, small * small, n * n


def _complain():
    warnings.warn("from a function", UserWarning, stacklevel=2)


@njit
def warns(n):
    with objmode():
        warnings.warn(f"old {n}", DeprecationWarning, stacklevel=2)
        _complain()
    return n


# Types and loops

ROW = float32[::1]
PAIR = types.UniTuple(nb.int16, 2)
INDEX = typeof(np.int32(0))


@njit
def types_and_loops(x, n):
    casts = nb.uint8(n), nb.types.intp(2.7), boolean(n), INDEX(n * 2**30), float32(0.1), types.complex64(n)
    arrays = np.zeros(2, nb.int16), np.ones(1, dtype=boolean), x.astype(types.uint8), np.arange(2).astype(INDEX)
    total = 0
    for item in literal_unroll((2**53 + 1, 2.5, np.uint8(7), 1.5)):
        total += np.int64(item)
        if item == 7:
            break
    for at in pndindex((2, 3)):
        total += at[0] * at[1]
    return casts, arrays, total, nb.get_num_threads(), nb.get_thread_id()


# Containers. They share a few types, since Numba takes seconds to compile the methods of each.

INNER = types.ListType(types.uint8)


@njit
def lists(x, n):
    singles = List.empty_list(float32)
    singles.append(0.1)
    singles.extend([n, 2])
    singles.insert(0, True)
    copy = singles.copy()
    copy.append(1 / 3)
    first = List()
    first.append(np.uint8(1))
    first.append(n)
    given = List([np.uint8(1), np.uint8(2)])
    given.append(np.uint64(2**63 + 5))
    given[0] = True
    pairs = List.empty_list(PAIR)
    pairs.append((np.int16(n), np.int16(1)))
    rows = List.empty_list(ROW)
    rows.append(x)
    nested = List.empty_list(INNER)
    nested.append(List.empty_list(types.uint8))
    nested[0].append(n)
    plain, zeros = [1], [0] * 3
    plain.append(2.5)
    zeros[1] = 2.75
    found = 0.1 in singles, singles.index(0.1)
    return list(copy), list(first), list(given), pairs[0], rows[0], nested[0][0], plain, zeros, found


@njit
def dicts(x, n):
    table = Dict.empty(key_type=types.uint8, value_type=float32)
    table[n] = 0.1
    table[n + 256] += 1
    default = table.setdefault(3, 0.7)
    first = Dict()
    first[np.uint8(1)] = x[0]
    first[n] = n
    display = {np.uint8(1): x[0], 259: 0.1}
    display[5] = 6
    empty = {}
    empty[np.uint8(1)] = x[0]
    empty[258] = 0.1
    nested = Dict.empty(types.int64, INNER)
    nested[0] = List.empty_list(types.uint8)
    nested[0].append(n)
    found = n - 256 in table, table.get(259), table.pop(259), default, nested[0][0]
    return list(table.items()), list(first.items()), list(display.items()), list(empty.items()), found


@njit
def containers(n):
    made = Dict.empty(types.int16, INNER)
    made[n] = List([np.uint8(n)])
    return made, List.empty_list(float32)


# Classes


@jitclass([("count", types.uint8), ("values", float32[:]), ("last", types.optional(float32))])
class Tally:
    mean: float

    def __init__(self, count, values):
        self.count, self.values, self.mean, self.last = count, values, 0, None

    def add(self, n):
        self.count += n
        self.last = n / 7
        return self.count * self.count

    @property
    def first(self):
        return self.values[0]

    @first.setter
    def first(self, value):
        self.values[0] = value

    @staticmethod
    def twice(n):
        return 2 * n

    def __len__(self):
        return self.count


@njit
def classes(x, n):
    tally = Tally(n, x)
    before = tally.last is None
    tally.first = 0.1
    return before, tally.add(250), tally.count, tally.mean, tally.last, tally.first, tally.twice(2**62), len(tally)

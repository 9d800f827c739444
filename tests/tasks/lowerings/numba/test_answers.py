"""Functions whose answers under Numba are not Python's. Numba is the oracle."""

import collections
import math
import warnings

import numpy as np
import pytest
from numba import float32, float64, int32, int64, njit, prange, uint8
from numba.core.errors import TypingError

from kernelyard.tasks.ir.text import show
from kernelyard.tasks.model.targets import TARGETS
from kernelyard.tasks.tools.views.nests import nests
from support.against_numba import as_numba
from support.compare import compiled, program, refusal
from support.snippets import snippet_program

Pair = collections.namedtuple("Pair", "left right")
BYTES = np.array([200, 100, 3], np.uint8)
SINGLES = np.array([2**24, 1, 1], np.float32)


def test_integers_widen_and_wrap():
    def total(x):
        s = 0
        for v in x:
            s += v
        return s, sum(x), x[2] - x[0], -x[2], ~x[2], x[0] << 4

    def generator(state):
        state[0] = (((state[0] & 4294967294) << 12) & 0xFFFFFFFF) ^ (state[0] >> 19)
        return np.int32(state[0] * 6364136223846793005 + 1), state[0] ** 7, 2 ** -state[1], np.uint8(state[0])

    def stores(x, n):
        x[0] = n
        x[1:] = n + 1
        x[2] += 250.5
        return [i - x[0] for i in range(x[2] // x[2])]

    as_numba((total, (BYTES,)), (generator, (np.array([2**40 + 12345, 1]),)), (stores, (BYTES, 300)))


def test_a_variable_has_one_type():
    def first_positive(x, flag):
        best = 0
        for v in x:
            if v > 1e9:
                best = v
        items = [1]
        items.append(x[0])
        return best, 1 if flag else 2.5, min(x[1], 7), max(3, 2.0), items, [1, 2.5], x[0] + 1.0

    @njit
    def either(x, flag):
        if flag:
            return 1
        return x

    def constant_argument(x):
        return either(x, True)

    as_numba((first_positive, (SINGLES, True)), (constant_argument, (1.5,)))


def test_a_result_keeps_the_types_that_it_had_before_the_variables_settled():
    def mixed(h, data):
        for c in data:
            h = h * h + c
        return h

    def afterwards(h, data):
        for c in data:
            h = h * 31 + c
        return h, h * h

    def left_early(h, data):
        early = late = h
        for c in data:
            early += c
            if c == 2:
                break
            late += c
        return early * early, late * late

    def floored(z, data):
        total = 1
        for c in data:
            total *= math.floor(z)
            z = z / c
        return total

    @njit
    def square(h):
        return h * h % 1000

    @njit
    def widened(h, data):
        for c in data:
            h += c
        return h

    def after_a_call(h, data):
        return widened(h, data) * h

    def in_a_callee(h, data):
        for c in data:
            h = square(h) + c
        return h

    calls = (np.uint32(40503), np.arange(1, 4)), (np.uint32(7), np.arange(0))
    jobs = [(function, *calls) for function in (mixed, afterwards, left_early, in_a_callee, after_a_call)]
    as_numba(*jobs, (floored, (np.uint64(9), np.arange(1, 4))))


def test_a_declared_variable_takes_a_result_before_it_is_widened():
    @njit(locals={"direct": int64, "copied": int64})
    def hashed(h, data):
        for c in data:
            h = h * 1000003 + c
        direct = h ^ np.uint32(0x9E3779B9)
        passing = h ^ np.uint32(0x9E3779B9)
        copied = passing
        return direct, copied

    as_numba((hashed, (np.uint32(5381), np.arange(1, 4))))


def test_a_parallel_loop_sees_only_the_final_types_of_a_loop_before_it_or_in_it():
    @njit(parallel=True)
    def hashes(data):
        out, before = np.zeros((2, 2), np.int64), np.uint32(1)
        for c in data:
            before = before * 1000003 + c
        for i in prange(2):
            h = np.uint32(1)
            for c in data:
                h = h * 1000003 + c
            out[i, 0], out[i, 1] = h * h, before * before
        return out

    as_numba((hashes, (np.arange(1, 5),)))


def test_a_function_that_numba_refuses_for_an_earlier_type_keeps_its_integers():
    def fnv(data):
        h = np.uint32(2166136261)
        for c in data:
            h = ((h ^ c) * 16777619) & 0xFFFFFFFF
        return h

    data = np.frombuffer(b"a", np.uint8).copy()
    with pytest.raises(TypingError):
        njit(fnv)(data)
    assert compiled(fnv, "(uint8[::1],)", "numba")(data) == 0xE40C292C


def test_a_type_that_cannot_reach_a_place_has_no_say_there():
    def until(n, x):
        while True:
            x, n = n, n - 1
            if n < 0:
                break
        return x

    def on_the_way_out(n, x):
        k = twice = 0
        for i in range(n):
            twice, k = k * 2, k + 1
            if i == 5:
                k = x
                break
        return twice, k

    def always_else(n, x):
        for _ in range(n):
            for _ in range(n):
                x += 1
                break
        else:
            x = n
        return x

    as_numba(*((function, (2, 1.5), (9, 1.5)) for function in (until, on_the_way_out, always_else)))


@pytest.mark.parametrize(
    "code",
    [
        "(x or n) and n, (x and n) or n, (x and n) and n, (x or n) or n",
        "(x or 2.0) and n, (x or 0.0) and n, (n and 2.0) and n, (n and 0.0) or n",
        "((n or x) or n) and n, (n and (x or n)) and n, (n or (x and n)) and n",
        "(n if x else (x or n)) and n, ((x or n) if x else n) and n",
        "(n or 3) or x, (n and 0) and x, ((n or -1) and 2) or x",
        "x if n and False else n, n if x or True else x, x if (n and 0) or (x and 0) else n",
    ],
)
def test_an_operand_that_is_only_tested_may_have_no_say_in_a_type(code):
    as_numba((snippet_program(code, "n, x = 3, 1.5").function(), (3, 1.5), (0, 1.5), (3, 0.0), (0, 0.0)))


def test_the_first_sweep_reaches_an_else_from_before_the_loop():
    def widened_before_the_break(n, x):
        for i in range(n):
            x |= n
            if i == 5:
                break
        else:
            x += np.uint16(1)
        return x

    def widened_after_it(n, x):
        for i in range(n):
            if i == 5:
                break
            x |= n
        else:
            return x * x
        return 0

    as_numba(*((f, (3, np.uint32(4)), (9, np.uint32(4))) for f in (widened_before_the_break, widened_after_it)))


def test_a_loop_may_grow_a_string_from_literals():
    def appended(n):
        text = ""
        for _ in range(n):
            text += "ab"
        return text

    def doubled(n):
        text = "a"
        for _ in range(n):
            text = 2 * text
        return text

    def in_a_tuple(n):
        pair = "a", 0
        for _ in range(n):
            pair = "c" + pair[0], pair[1] + 1
        return pair

    def by_methods(n):
        text = "a"
        for _ in range(n):
            text = "-".join((text.replace("a", "ba"), "c"))
        return text

    def formatted(n):
        text = "a"
        for _ in range(n):
            text = f"({text})"
        return text

    as_numba(*((function, (0,), (3,)) for function in (appended, doubled, in_a_tuple, by_methods, formatted)))


def test_an_else_and_the_break_that_skips_it_each_have_their_own_types():
    def searched(n, x):
        for i in range(n):
            if i == 5:
                x = 0.5
                break
        else:
            return x + 1
        return -1

    def counted_down(n, x):
        y, z = 0.5, x
        while n > 0:
            n -= 1
            if n == 5:
                y, z = x, 1.5
                break
        else:
            y = z + 1
        return y

    def found_or_left(n, x):
        y = 0.5
        for i in range(n):
            if i == 5:
                y = x
                break
        else:
            return -1
        return y + 1

    def first_set_inside(n, x):
        for i in range(n):
            y = x + i
            if i == 5:
                y = 0.5
                break
        else:
            x = y + 1
        return x

    def both_go_on(n, x):
        y = 0
        for i in range(n):
            if i == 5:
                x = 0.5
                break
        else:
            y = x + 1
        return x, y

    def in_a_tuple(n, x):
        pair = x, 1
        for i in range(n):
            if i == 5:
                pair = 0.5, 1
                break
        else:
            return pair[0] + 1
        return -1

    def in_a_namedtuple(n, x):
        pair = Pair(0.5, 1)
        while True:
            n -= 1
            if n < 0:
                pair = Pair(x, 1)
                break
        return pair.left + 1

    def never_left(n, x):
        y = 0.5
        while False:
            break
        else:
            y = x
        return y

    functions = (
        searched,
        counted_down,
        found_or_left,
        first_set_inside,
        both_go_on,
        in_a_tuple,
        in_a_namedtuple,
        never_left,
    )
    as_numba(*((function, (2, 2**53 + 2), (9, 2**53 + 2)) for function in functions))


def test_only_what_python_folds_has_pythons_meaning():
    def in_variables(n):
        top, flag, one, odd = 2**63 - 1, True, 1, 2**53 + 1
        return top * 2 + n, ~flag, ~(one < 2), one << 63, odd / 3, odd == 2.0**53, n + (one + one)

    def in_literals(n):
        return 2**64 - 1, (1 << 70) >> 68, (2**53 + 1) / 3, 2**70 >> 60, n + 2**64 // 2**60

    def powers(n):
        return n * 10**-3, (n >> 1) * 2**-53, 1.1**10, 0.1**7, (2**62, 1)[0] * 4 // 16 + n, 10**-n

    def inverted_bool(n):
        return ~True + n

    as_numba(*((function, (5,)) for function in (in_variables, in_literals, powers, inverted_bool)))


def test_a_prange_that_leaves_early_is_swept_as_a_range():
    @njit(parallel=True)
    def squared_hash(data):
        h = np.uint32(123456789)
        for i in prange(len(data)):
            if data[i] == 0:
                break
            h = h * 31 + data[i]
        return h * h

    with warnings.catch_warnings(action="ignore"):  # Numba says that nothing runs in parallel.
        as_numba((squared_hash, (BYTES,)))


def test_a_division_that_is_sure_to_fail_has_a_say_in_the_types():
    def remainder(y, flag):
        if flag:
            y = round(2.0) % 0.0
        return y

    def power(y, flag):
        if flag:
            y = 0.0**-1
        return y

    as_numba((remainder, (np.uint8(2), False)), (power, (np.uint8(2), False)))


def test_a_class_of_numbers_stands_for_one_type():
    def classes(x):
        ints = isinstance(len(x), int), isinstance(1, int), isinstance(x[0], int), isinstance(x[0] > 1, int)
        others = isinstance(x[0] > 1, bool), isinstance(x[0] / 2, float), isinstance(np.float32(1), (float, int))
        return ints, others, isinstance(x[0], (str, np.uint8)), isinstance(1j, complex), isinstance([1], list)

    def attributes(x):
        return hasattr(x, "shape"), hasattr(x[0], "shape"), hasattr(x[0], "real"), getattr(x[0], "size", 7)

    as_numba((classes, (BYTES,)), (attributes, (BYTES,)))


def test_array_expressions_are_computed_as_numbers_are():
    def blend(a, b, x):
        total = a + b
        return (a + b) // 2, total // 2, a * 2, x * 2, x * 2.0, np.sqrt(a), a**-1, -a, a / 0, np.abs(a - b) > 5

    as_numba((blend, (BYTES, BYTES[::-1].copy(), SINGLES)))


def test_a_function_has_its_own_error_model_or_its_callers():
    @njit(error_model="numpy")
    def lenient(a, b):
        return a / b, a // b, a % b

    @njit(error_model="python")
    def strict(a, b):
        return a / b

    @njit
    def inheriting(a, b):
        for _ in range(2):
            a /= b
        return a

    @njit(parallel=True)
    def threaded(x):
        for i in prange(len(x)):
            x[i] = 1 / x[i]

    @njit(error_model="numpy")
    def outer(x, which):
        return strict(x[0], x[1]) if which else inheriting(x[0], x[1])

    def functions(x):
        return math.sqrt(x), math.log(x + 1), math.exp(-1000 * x), x**0.5, math.floor(x / 3), round(x * 2.5)

    def whole(n):
        return math.floor(n), math.ceil(n), math.trunc(n)

    pair = np.array([1.0, 0.0])
    as_numba(
        (whole, (2**53 + 1,), (-7,)),
        (whole, (np.uint64(2**63 + 1),)),
        (lenient, (1.0, 0.0)),
        (lenient, (1, 0), (-7, 2)),
        (outer, (pair, True), (pair, False)),
        (functions, (-1.0,)),
        (threaded, (pair,)),
    )


def test_declared_types_count():
    @njit(locals={"s": float64, "k": uint8, "n": int32})
    def wide_sum(x, n):
        s, k = 0, 250
        for v in x:
            s += v
            k += 3
        return s, k, n

    @njit(["f4(f4, f4)", "f8(f8, f8)"])
    def gap(a, b):
        return abs(a - b) / 3

    def gaps(x):
        return gap(x[2], x[0]), gap(x[0], 1), gap(float32(x[0]), x[1])

    @njit("UniTuple(i4, 2)(i8)")
    def low_word(a):
        return a * 65536, a / 2

    as_numba((wide_sum, (SINGLES, 2**32 + 5)), (gaps, (BYTES,)), (low_word, (65537,), (np.uint8(3),), (7.9,), (True,)))


def test_a_declared_argument_must_fit_a_word_of_its_sign():
    @njit("(u1, i4, b1)")
    def passed(unsigned, signed, flag):
        return unsigned, signed, flag

    fitting = (np.uint8(1), np.int32(1), True), (2**63 + 300, -(2**40) - 1, math.nan), (-0.5, 1e10, 2**63)
    as_numba((passed, *fitting, (-1, 0, 0), (np.int8(-3), 0, 0), (-1.5, 0, 0), (0, 2**63, 0)))


def test_a_call_takes_the_signature_that_numba_would():
    @njit(["f4(f4)", "f8(f8)", "i2(i2)"])
    def third(x):
        return x * 1001 / 3

    kernel = compiled(third, ["(float32,)", "(float64,)", "(int16,)"], "numba")
    for value in 1, 1.5, np.int8(100), np.uint16(100), np.int32(100), np.float32(1), np.uint64(7):
        assert repr(kernel(value)) == repr(third(value))


def test_a_numpy_scalar_of_another_type_is_refused_without_a_declared_signature():
    kernel = compiled(njit(lambda x: x + x), "(float,)", "numba")
    assert type(kernel(np.float64(1))) is type(kernel(1)) is float
    with pytest.raises(TypeError, match="has no signature"):
        kernel(np.float32(1))


def test_indices_are_still_checked():
    with pytest.raises(IndexError):
        compiled(njit(lambda x: x[3]), "(uint8[:],)", "numba")(BYTES)


def test_a_callee_with_declared_signatures_takes_no_others():
    inner = njit("f8(f8[:])")(lambda x: x[0])
    assert "none of the signatures" in refusal(lambda x: inner(x), "(uint8[:],)", "numba")


def test_parallel_and_fastmath_count():
    def total(x):
        s = 0.0
        for i in prange(len(x)):
            s += x[i] * 2
        return s

    plain, tuned = (
        show(program(njit(**options)(total), "(float64[::1],)", "numba"))
        for options in ({}, {"parallel": True, "fastmath": True})
    )
    assert "threads." in tuned and "relaxed" in tuned
    assert "threads." not in plain and "relaxed" not in plain


def test_a_parallel_nest_runs_in_blocks_though_its_counter_is_unsigned():
    @njit(parallel=True)
    def gaps(y, shift):
        sums = np.zeros(len(y))
        for i in prange(len(y)):
            for j in range(len(y)):
                sums[i] += abs(y[i - shift] - y[j])
        return sums

    notes = nests(program(gaps, "(float64[::1], int64)", "numba"), TARGETS["x86-64-v3"])
    assert any("side by side" in note.text for note in notes)
    y = np.random.default_rng(0).random(333)
    as_numba((gaps, (y, 0), (y, 5), (y[:3], 1), (y[:0], 0)))

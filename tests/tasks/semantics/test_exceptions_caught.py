"""`try`, with `except`, `else` and `finally`."""

import numpy as np
import pytest

from support.compare import compiled, refusal, same
from support.snippets import snippet, snippet_program
from support.stages import check_stages

CALLS = [f"a, k = np.arange(4.0), {k}" for k in (0, 1, 3, 9, -9)]
PROGRAMS = {
    "value": "try: x = 1 / k\nexcept ZeroDivisionError: x = -1.0\nx",
    "by base": "try: return a[k] // k\nexcept (KeyError, LookupError): return 0",
    "not caught": "try: x = a[k] + 1 // k\nexcept IndexError: x = 0\nelse: x = 1 // (k - 1)\nx",
    "what was assigned": """
n, b = 0, a
try:
    b = a * 2
    for i in range(k):
        n += 1
        b[i] = -1.0
    c = 6 // k
except IndexError:
    n = -n
except ArithmeticError:
    pass
n, b, c""",
    "loops": """
log = []
for i in range(-2, 6):
    try:
        if i == k: continue
        if i == 2 * k: break
        if i == 5 - k: return log
        log.append(12 // i + int(a[i]))
    except ZeroDivisionError:
        log.append(-1)
        continue
    finally:
        log.append(i)
        a[0] += 1
    log.append(100)
log + [0]""",
    "returns": "try:\n  for x in a:\n    if x == k: return x\n  a[k] = 1\nfinally:\n  if k < 0: return -1.0\n0.5",
    "nested": """
try:
    try:
        try: x = [1, 2][k]
        finally: a[0] = 7
    except IndexError as error:
        try: 1 // 0
        except ZeroDivisionError: a[1] = 8
        if k > 5: raise
        raise ValueError(k) from error
except ValueError as error:
    return str(error), isinstance(error, (TypeError, ValueError)), isinstance(error, KeyError)
'', False, x == 2""",
    "Python's own": "try: return float('1.5' * k)\nexcept ValueError as error: return len(repr(error)) + 0.0",
    "NumPy's own": "try: return np.linalg.inv(np.eye(2) * k)[0] + np.ones(k)\nexcept ValueError: return a",
    "the name is unbound": "e = 0\ntry: 1 // k\nexcept ZeroDivisionError as e: pass\ne",
    "a key": "d = {'a': 1}\ntry: return d['a' * k]\nexcept KeyError: return len(d) + 1",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_agrees_with_python(name):
    snippet(PROGRAMS[name], *CALLS)


@pytest.mark.parametrize("name", ["what was assigned", "loops", "nested"])
def test_the_interpreter_agrees(name):
    program = snippet_program(PROGRAMS[name], *CALLS)
    check_stages(program.function(), *(lambda call=call: program.arguments(call) for call in CALLS))


class Failure(ArithmeticError):
    pass


class Diverged(Failure, KeyError):
    pass


def converge(k):
    if k > 0:
        raise Diverged(k)
    raise Failure("slow")


def test_the_users_classes():
    def kernel(k):
        try:
            try:
                converge(k)
            except LookupError:
                if k > 1:
                    raise
                return 1
        except Diverged:
            return 2
        except Failure:
            if k:
                raise
            return 3

    same(kernel, "(int,)", (0,), (1,), (2,), (-1,))


@pytest.mark.parametrize("code", ["k * k", "int(k * 1e30)", "(-1.5) ** (1 / k)", "len({k * np.nan})"])
def test_a_limit_of_compiled_code_is_not_caught(code):
    program = snippet_program(f"try: return {code}\nexcept: return 0\nfinally: a[0] = 1", "k, a = 0, 0")
    with pytest.raises((OverflowError, ValueError)):
        compiled(program.function(), "(int, float64[:])")(2**40, a := np.zeros(1))
    assert a[0] == 1


def test_a_simple_try_needs_no_heap():
    snippet(PROGRAMS["value"], "k = 0", "k = 2", group="scalar")


def test_a_numpy_scalar_that_could_change_the_path_is_refused():
    with pytest.raises(TypeError, match="signature"):
        compiled(snippet_program(PROGRAMS["value"], "k = 0").function(), "(float,)")(np.float64(0))


def test_only_classes_can_be_caught():
    assert "a class of exceptions" in refusal(
        snippet_program("try: 1 / k\nexcept k: pass", "k = 0").function(), "(int,)"
    )


@pytest.mark.parametrize(
    "code",
    [
        "n = m = 0\ntry: n, a[k] = 5, 1\nexcept IndexError: pass\ntry: m = a[k] = 6\nexcept IndexError: pass\nn, m",
        "n = 0\ndef read(): return n\ntry:\n  n = 1\n  a[k]\nexcept IndexError: return read()\n-1",
        "for n in range(2):\n  try:\n    n = 7\n    a[k]\n  except IndexError:\n    if k > 0: break\n    raise\nn",
        "try: raise OSError(k + 1, 'no')\nexcept FileNotFoundError: return 1\nexcept OSError: return 2",
    ],
    ids=["several targets", "read by a closure", "a handler that may break", "a subclass by errno"],
)
def test_what_a_handler_sees(code):
    snippet(code, *CALLS)


@pytest.mark.parametrize(
    "code",
    [
        "try: raise ValueError(None, (1, k), b'a', 'b', [k])\nexcept ValueError as e: return e.args, e.args[0] is None",
        "try: {1: 2}[k]\nexcept KeyError as e:\n  (key,) = e.args\n  return int(key), key == 3, type(e).__name__",
        "try: raise OSError(k, 'no', 'file')\nexcept OSError as e: return e.errno, e.filename, '%s %s' % e.args",
    ],
)
def test_the_attributes_of_a_caught_exception(code):
    snippet(code, *CALLS)


def _looked_up(table, k):
    try:
        return table[k] + int("1" * k)
    except (IndexError, ValueError) as error:
        raise KeyError(k) from error


def _with_causes(table, k, name):
    for _ in range(3):
        try:
            return _looked_up(table, k)
        except KeyError as error:
            last = error
    if k == 7:
        raise TypeError(name) from last
    if k == 8:
        raise TypeError("no cause") from None
    raise LookupError(f"nothing at {k}") from last


def _causes(function, *args):
    with pytest.raises((TypeError, LookupError)) as caught:
        function(*args)
    chain = [caught.value]
    while chain[-1].__cause__:
        chain.append(chain[-1].__cause__)
    return [(type(error), error.args) for error in chain]


def test_a_caught_exception_becomes_a_cause():
    calls = [([1, 2], k, "name") for k in (0, 1, 7, 8, 9)]
    kernel = same(_with_causes, "(list[int], int, str)", *calls)
    for call in calls[:1] + calls[2:]:
        assert _causes(kernel, *call) == _causes(_with_causes, *call)

import collections
import contextlib
import copy
import gc
import inspect
import pickle
import pydoc
import sys
import threading
import time
import types

import numpy as np
import pytest


def test_the_exact_signature_wins_and_then_the_first_that_converts(k):
    exact = [np.int8(1), np.float32(1), 1.0, np.int64(1), np.longlong(1)]
    assert [k.by_scalar(x) for x in exact] == [0, 1, 2, 3, 3]
    assert [k.by_scalar(x) for x in (True, 1, np.int32(1), np.float64(1))] == [0, 0, 0, 1]
    with pytest.raises(OverflowError):
        k.by_scalar(300)


def test_the_closest_layout_wins(k):
    double, single = np.zeros((3, 4)), np.zeros((3, 4), np.float32)
    assert [k.by_layout(x) for x in (double.T, double[:, ::2], double, single, single.T, single[0])] == [
        0,
        0,
        1,
        2,
        2,
        3,
    ]


def test_scalar_types_count_for_more_than_layouts(k):
    dense, strided = np.zeros(4), np.zeros(8)[::2]
    assert [k.by_both(dense, s) for s in (np.float32(1), np.float64(1), 1.0, 1)] == [0, 1, 2, 0]
    assert [k.by_both(strided, s) for s in (np.float32(1), np.float64(1), 1.0, 1)] == [0, 1, 2, 1]


def test_keywords_and_defaults(k):
    assert k.binding(1) == (1, 2, 0.5)
    assert k.binding(1, 5) == k.binding(1, b=5) == (1, 5, 0.5)
    assert k.binding(1, c=2, b=3) == (1, 3, 2.0)
    assert k.größe(**{"".join(["in", "t"]): 2, "ä": 1}) == (1, 2, 3)
    assert [k.by_count(1), k.by_count(1, None), k.by_count(1, 2), k.by_count(y=np.zeros(1), x=1)] == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [((), {}), ((1, 2, 3.0), {}), ((), {"a": 1}), ((1, 2), {"b": 2}), ((1,), {"d": 1}), ((1.5,), {}), ((1, None), {})],
)
def test_a_wrong_call_lists_the_signatures(k, arguments, keywords):
    with pytest.raises(TypeError, match=r"(?s)binding\(a, /, b=2, \*, c=0.5\).*\n  \(int, int, float\)"):
        k.binding(*arguments, **keywords)


def test_a_parameter_beyond_the_signature_takes_only_its_default(k):
    bound = inspect.signature(k.constants).bind(1)
    bound.apply_defaults()
    weights = np.arange(6, dtype=np.int16).reshape(2, 3)
    assert k.constants(1) == k.constants(*bound.args) == 0
    equal = {"tolerance": 0, "count": np.int8(3), "mode": "".join("fast"), "limit": np.inf, "missing": np.nan}
    equal |= {"pair": (1, 2j), "point": (1.0, 2.0), "single": np.float32(0.1), "weights": weights, "dtype": np.float32}
    assert k.constants(1, **equal) == 0
    others = [("tolerance", -0.0), ("tolerance", 1e-9), ("tolerance", np.zeros(1)), ("count", 3.0), ("mode", "slow")]
    others += [("missing", 0.0), ("pair", (1,)), ("single", 0.1), ("weights", weights + 1), ("weights", weights * 1.0)]
    for name, value in [*others, ("dtype", np.float64), ("function", abs), ("count", None)]:
        with pytest.raises(TypeError, match="fixed at its default"):
            k.constants(1, **{name: value})


def test_tuples_and_none(k):
    x = np.zeros(2)
    result = k.nested((1, None, collections.namedtuple("Pair", "z x")(2j, x), ()))
    assert result == (1, None, (2j, x), ())
    assert type(result[2][0]) is np.complex64
    for wrong in [(1, None, (2j, x)), (1, 0, (2j, x), ()), [1, None, (2j, x), ()]]:
        with pytest.raises(TypeError):
            k.nested(wrong)


def test_a_kernel_looks_like_its_function(k):
    assert (k.total.__name__, k.total.__qualname__, k.total.__module__) == ("total", "total", k.__name__)
    assert k.total.__doc__.startswith('Add up `x`: "naïvely".\n\n    Ends')
    assert k.binding.__doc__ is None
    assert str(inspect.signature(k.größe)) == "(ä, int, register=3)"
    assert k.by_scalar.signatures == ("(int8,)", "(float32,)", "(float,)", "(int64,)")
    assert "total(x)\n    Add up" in pydoc.plain(pydoc.render_doc(k.total))
    assert type("Metres", (float,), {"root": k.root})(4).root() == 2


def test_groups_are_submodules(k):
    assert (k.grouped(), k.numpy.grouped(), k.fast.grouped()) == (0, 0, 1)
    assert k.grouped is k.numpy.grouped and k.sum is k.fast.sum
    assert k.fast.__all__ == ["grouped", "sum"]
    assert {"total", "sum", "fast", "__target__"} <= set(dir(k))
    assert not any(hasattr(k.fast, name) for name in ("total", "", "sum\0", "\ud800"))


def test_a_kernel_pickles_by_name(k):
    for kernel in (k.total, k.fast.grouped, k.fast.sum, k.größe):
        assert pickle.loads(pickle.dumps(kernel)) is kernel
        assert copy.deepcopy(kernel) is kernel


def test_exceptions_carry_their_values(k):
    expected = [
        (0, IndexError, ("-3 18446744073709551615 True 1e-07 0.1 {é}",)),
        (1, KeyError, (7, "text", 2500.0)),
        (3, AssertionError, ()),
        (4, TypeError, (np.add,)),
    ]
    for which, exception, arguments in expected:
        with pytest.raises(exception) as caught:
            k.fail(which)
        assert caught.value.args == arguments


def test_a_users_exception_is_the_real_class_once_its_module_is_loaded(k, monkeypatch):
    with pytest.raises(ValueError, match="too far") as caught:
        k.fail(2)
    assert (caught.type.__module__, caught.type.__name__) == ("users_module", "Diverged")
    diverged = type("Diverged", (ValueError,), {})
    solver = types.SimpleNamespace(Diverged=diverged)
    monkeypatch.setitem(sys.modules, "users_module", types.SimpleNamespace(Solver=solver))
    with pytest.raises(diverged):
        k.fail(2)


def test_runaway_recursion_raises_on_any_thread(k):
    outcomes = []

    def recurse():
        outcomes.append(k.descend(100))
        try:
            k.descend(-1)
        except RecursionError:
            outcomes.append("raised")

    recurse()
    assert k.descend(5_000) == 5_001  # It fills three quarters of the 2 MB that Python has on Windows.
    previous = threading.stack_size(256 << 10)
    try:
        thread = threading.Thread(target=recurse)
        thread.start()
        thread.join()
    finally:
        threading.stack_size(previous)
    assert outcomes == [101, "raised"] * 2


def test_python_runs_while_a_kernel_does(k):
    flags, answered = np.zeros(2, np.int64), []
    thread = threading.Thread(target=lambda: answered.append(k.rendezvous(flags)))
    thread.start()
    while thread.is_alive() and not flags[0]:
        time.sleep(0.001)
    flags[1] = 1
    thread.join()
    assert answered == [1]


def test_no_call_leaks_a_python_object(k):
    x, strided = np.ones(4), np.ones(8)[::2]
    calls = [
        lambda: k.nested((1, None, (np.longdouble(2), x), ())),
        lambda: k.reverse(x=x),
        lambda: k.accumulate_from(x, strided, 0),
        lambda: k.accumulate_from(x, strided, 1),
        lambda: k.echo_complex(np.complex64(1)),
        lambda: k.echo_int8(2**70),
        lambda: k.constants(1, count=np.int8(3)),
        lambda: (k.collect(3, False), k.shared(3), k.constant()),
        lambda: k.fail(0),
        lambda: k.total(x.view(np.recarray), 1),
    ]

    def run(times):
        for call in calls * times:
            with contextlib.suppress(TypeError, IndexError, OverflowError):
                call()
        gc.collect()
        # It keeps the last few thousand method names that were looked up.
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        return sys.getallocatedblocks(), [sys.getrefcount(each) for each in (x, strided, x.dtype)]

    (blocks, counts), (later_blocks, later_counts) = run(50), run(400)
    assert later_counts == counts
    assert later_blocks - blocks < 200

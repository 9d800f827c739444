import ctypes
import math
import sys

import numpy as np
import pytest


def pointer(array):
    return array.ctypes.data_as(ctypes.POINTER(ctypes.c_double))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("bool", True),
        ("int8", -5),
        ("uint16", 65535),
        ("int32", -7),
        ("int", -(2**63)),
        ("float32", 1.5),
        ("float", 0.1),
    ],
)
def test_scalars(k, name, value):
    assert getattr(k, f"echo_{name}").c_function()(value) == value


def test_more_arguments_than_registers(k):
    pairs = tuple((n * n, n / 4) for n in range(10))
    assert k.weigh.c_function()(*(x for pair in pairs for x in pair)) == k.weigh(pairs) != 0


def test_an_array_is_a_pointer_its_lengths_and_any_free_strides(k):
    x, y = np.arange(6.0), np.ones(6)
    assert k.total.c_function()(pointer(x), 3, 2) == 6
    assert k.below_c.c_function()(pointer(x), 2, 3) == 3
    assert k.accumulate.c_function()(pointer(x), 6, pointer(y), 6) is None
    assert y.tolist() == [1, 2, 3, 4, 5, 6]


def test_a_failure_is_reported_and_gives_nan(k, monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append((report.exc_type, report.object)))
    assert math.isnan(k.root.c_function()(-1.0))
    assert math.isnan(k.total.c_function()(None, -1, 1))
    assert k.descend.c_function()(-1) == 0
    assert reports == [(ValueError, k.root), (ValueError, k.total), (RecursionError, k.descend)]


def test_choosing_a_signature(k):
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_float)(k.by_scalar.address("(float32)"))(1.0) == 1
    for signature in (None, "(int16,)"):
        with pytest.raises(ValueError, match=r"name one of the signatures.*\(int8,\)"):
            k.by_scalar.address(signature)
    for kernel in (k.zeros, k.echo_complex, k.binding):
        with pytest.raises(TypeError, match="not a plain C function"):
            kernel.c_function()

"""Run a function in CPython and compiled, and insist that the two agree.

same(f, "(float64[:], int)", lambda: (np.arange(3.0), 2))     # arguments from a factory, for views and aliases
same(f, None, (1, 2.0), (3, 0.0))                             # or as tuples; None takes the signature from the first
"""

import copy
import enum
import importlib
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest

from kernelyard.tasks.analyze import analyze
from kernelyard.tasks.analyze.terms.casting import from_dtype
from kernelyard.tasks.codegen import codegen
from kernelyard.tasks.interpret import boxing
from kernelyard.tasks.model import types
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.groups import GROUPS, NUMBA
from kernelyard.tasks.model.targets import host_target
from kernelyard.tasks.optimize import optimize
from kernelyard.tasks.parse import parse
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.extension import binding
from kernelyard.tasks.resolve.mentioned import mentioned_types
from kernelyard.tasks.resolve.render import render
from kernelyard.tasks.resolve.signatures import parse_signature
from kernelyard.tasks.rewrite import rewrite
from kernelyard.tasks.tools.trials.objects import contents
from kernelyard.tasks.verifier import verify
from support import loading
from support.layouts import order_of

_folder = tempfile.TemporaryDirectory(prefix="kernelyard-tests-")


def type_of(value):
    if value is None:
        return types.NONE
    if isinstance(value, tuple):
        return types.TupleType(tuple(map(type_of, value)))
    if isinstance(value, np.ndarray):
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return types.ArrayType(from_dtype(value.dtype), value.ndim, layout)
    return boxing.type_of(value)


def signature_of(signature, function, describer):
    if not isinstance(signature, str):
        return tuple(signature)
    namespace = getattr(function, "__globals__", {})
    return parse_signature(signature, mentioned_types([signature], namespace, {}, describer, importlib.import_module))


def describer_for(group):
    return binding.describer(numba=True) if NUMBA in GROUPS.get(group, group).extensions else Describer()


def program(function, signature, group="numpy", describer=None):
    """The optimised IR, which the verifier has passed."""
    describer = describer or describer_for(group)
    key, group = describer.describe(function).key, GROUPS.get(group, group)
    signature = signature_of(signature, function, describer)
    units = {each.key: rewrite(parse(each), group) for each in describer.functions.values()}
    verify(typed := analyze(units, key, signature, group))
    verify(optimized := optimize(typed, group))
    return optimized


def signatures_in(given):
    return given if isinstance(given, list) and given and isinstance(given[0], str) else [given]


def compile_many(jobs, group="numpy"):
    """A kernel for each `(function, signature)`, from one link. A list of strings is several signatures."""
    exports = []
    for number, (function, given) in enumerate(jobs):
        describer, codes = describer_for(group), []
        try:
            for signature in signatures_in(given):
                symbol = f"ky_job{number}_{len(codes)}"
                codes.append(codegen(program(function, signature, group, describer), host_target(), symbol))
        except CompileError as error:
            error.add_note(
                render(error, describer.sources, function.__name__, signature_of(signature, function, describer))
            )
            raise
        exports.append(loading.export(describer.describe(function), codes, name=f"kernel{number}"))
    module = loading.load(exports, Path(tempfile.mkdtemp(dir=_folder.name)))
    return [getattr(module, export.name) for export in exports]


def compiled(function, signature, group="numpy"):
    return compile_many([(function, signature)], group)[0]


def refusal(function, signature, group="numpy"):
    """The error for a kernel that must be refused, as its author would see it."""
    describer = describer_for(group)
    with pytest.raises(CompileError) as caught:
        program(function, signature, group, describer)
    return render(caught.value, describer.sources, function.__name__, signature_of(signature, function, describer))


def assert_same(got, expected, rtol=0.0, atol=0.0):
    """The same type, dtype, shape and values. With no tolerance, the signs of zeros too."""
    # On Windows, NumPy has one class of int32 for C's `int`, and another for `long`.
    both_int32 = all(type(value) in (np.intc, np.int32) for value in (got, expected))
    assert type(got) is type(expected) or both_int32, f"{got!r} should be {expected!r}"
    if isinstance(expected, tuple | list):
        assert len(got) == len(expected), f"{got!r} should be {expected!r}"
        for pair in zip(got, expected, strict=True):
            assert_same(*pair, rtol, atol)
    elif isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()), rtol, atol)
    elif isinstance(expected, set | frozenset):
        assert_same(sorted(got, key=repr), sorted(expected, key=repr))
    elif isinstance(expected, str | bytes | slice | range | enum.Enum) or callable(expected):
        assert got == expected
    elif (parts := contents(expected)) is not None:
        assert_same(contents(got), parts, rtol, atol)
    elif expected is not None:
        got, expected = np.asarray(got), np.asarray(expected)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind in "fc" and (rtol or atol):
            np.testing.assert_allclose(got, expected, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(got, expected)
            for part in (np.real, np.imag) if expected.dtype.kind in "fc" else ():
                zeros = part(expected) == 0
                assert (np.signbit(part(got)) == np.signbit(part(expected)))[zeros].all(), (
                    f"{got!r} should be {expected!r}"
                )


def outcome(function, args):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            return function(*args), None
        except Exception as error:
            return None, type(error)


def _factory(call):
    return call if callable(call) else lambda: copy.deepcopy(call)


def agree(kernel, function, *calls, rtol=0.0, atol=0.0, orders=False):
    """The result, the exception's type and the arguments afterwards, and that nothing leaks.

    With `orders`, also the memory order of each array in the result.
    """
    assert calls
    module = importlib.import_module(kernel.__module__)
    for make in map(_factory, calls):
        theirs, ours = make(), make()
        before = loading.live_blocks(module)
        (expected, expected_error), (got, error) = outcome(function, theirs), outcome(kernel, ours)
        try:
            assert error is expected_error, f"raised {error}, or gave {got!r}, for {expected_error or expected!r}"
            assert_same(got, expected, rtol, atol)
            assert not orders or order_of(got) == order_of(expected)
            assert_same(tuple(ours), tuple(theirs), rtol, atol)
        except AssertionError as failure:
            failure.add_note(f"for the arguments {make()!r}")
            raise
        del got, ours  # A container may hold arrays that the kernel has made.
        assert loading.live_blocks(module) == before


def same(function, signature, *calls, group="numpy", rtol=0.0, atol=0.0):
    signature = tuple(map(type_of, _factory(calls[0])())) if signature is None else signature
    kernel = compiled(function, signature, group)
    agree(kernel, function, *calls, rtol=rtol, atol=atol)
    return kernel

"""Calls with other scalars and layouts than the signature's. Each gives Python's outcome, or is refused cleanly."""

import functools
import warnings

import numpy as np

from kernelyard.tasks.model import types
from support.compare import assert_same, compiled, outcome, type_of

_NUMPYS = {
    "b": ["bool"],
    "i": ["int64", "int32", "int64", "int32", "int8", "int16", "uint8", "uint16", "uint32", "uint64"],
    "f": ["float64", "float32", "float64"],
    "c": ["complex128", "complex64"],
}


def other_scalar(random, value):
    """A NumPy scalar or an array without axes that converts to the type of a number, and is near it."""
    kinds = "bifc"[: "bifc".index(np.dtype(type(value)).kind.replace("u", "i")) + 1]
    dtype = np.dtype(random.choice(_NUMPYS[kinds[-1] if random.randrange(5) else random.choice(kinds)]))
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        own = np.iinfo(type(value)) if kinds[-1] == "i" else limits
        whole = int(value.real) if np.isfinite(value) else 1
        value = min(max(whole, limits.min, own.min), limits.max, own.max)
    with warnings.catch_warnings(action="ignore"):
        scalar = np.array(value if dtype.kind == "c" else value.real).astype(dtype)
    return scalar[()] if random.randrange(8) else scalar


def other_layout(random, kind):
    if not isinstance(kind, types.ArrayType) or not kind.ndim:
        return kind
    return types.ArrayType(kind.dtype, kind.ndim, random.choice("CFA" if kind.ndim > 1 else "CA"))


def assert_same_values(got, expected, **tolerances):
    """A scalar may have the declared type, where the type that Python gives depends on the path."""
    if isinstance(expected, tuple | list):
        assert (type(got), len(got)) == (type(expected), len(expected))
        for pair in zip(got, expected, strict=True):
            assert_same_values(*pair, **tolerances)
    elif isinstance(expected, np.generic) and type(got) is not type(expected):
        assert not isinstance(got, np.ndarray)
        ours, theirs = np.array(got).item(), expected.item()
        assert ours == theirs or (ours != ours and theirs != theirs), f"{got!r} should be {expected!r}"
    else:
        assert_same(got, expected, **tolerances)


def agrees_or_refuses(kernel, function, make, **tolerances):
    """Whether it agreed."""
    theirs, ours = make(), make()
    expected, expected_error = outcome(function, theirs)
    try:
        try:
            with np.errstate(all="ignore"):
                got, error = kernel(*ours), None
        except Exception as raised:
            if isinstance(raised, TypeError) and "\nhint: " in str(raised):
                assert_same(ours, make())
                return False
            if "\nhint: " in "".join(getattr(raised, "__notes__", ())):
                return False  # It has written to its arguments, and so cannot refuse them.
            got, error = None, type(raised)
        assert error is expected_error, f"raised {error}, or gave {got!r}, for {expected_error or expected!r}"
        assert_same_values(got, expected, **tolerances)
        assert_same(ours, theirs, **tolerances)
    except AssertionError as failure:
        failure.add_note(f"for the signature {kernel.signatures[0]} and the arguments {make()!r}")
        raise
    return True


def check_conversions(program, random, variants, skip=lambda arguments: False, **tolerances):
    """Compile for the first call's scalars and any layouts, and pass other scalars. Returns which calls agreed."""
    function = program.function()
    kernel = compiled(function, [other_layout(random, type_of(value)) for value in program.arguments(program.calls[0])])

    def make(call, changes):
        # An array without axes is copied, since a call may change it.
        return tuple(changes[k].copy() if k in changes else value for k, value in enumerate(program.arguments(call)))

    agreed = []
    for call in program.calls * variants:
        numbers = [(k, value) for k, value in enumerate(program.arguments(call)) if np.isscalar(value)]
        changes = {k: other_scalar(random, value) for k, value in numbers if not random.randrange(3)}
        if not skip(program.arguments(call)) and not skip(make(call, changes)):
            agreed.append(agrees_or_refuses(kernel, function, functools.partial(make, call, changes), **tolerances))
    return agreed

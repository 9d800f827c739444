"""What a GPU cannot do is refused before LLVM sees it, at its place and with the calls that lead there."""

import cmath
import pickle

import numpy as np
import pytest

from kernelyard.tasks.cuda.program import llvm_text
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.groups import GROUPS
from support.compare import program
from support.grids import TARGET, refusal_on_grid

prange = range

SIGNATURE = "(float64[::1], float64[::1])"


def scratch(n):
    made = np.zeros(n)
    for k in range(n):
        made[k] = k
    return made[n // 2]


def allocates(x, out):
    for i in prange(len(out)):
        out[i] = scratch(i + 1)


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def recurses(x, out):
    for i in prange(len(out)):
        out[i] = factorial(i)


def returns(x, out):
    for i in prange(len(out)):
        out[i] = x[i]
    return len(x), out


def serial(x, out):
    for i in range(len(out)):
        out[i] = x[i]


def copy(x, out):
    for i in prange(len(out)):
        out[i] = x[i]


def reduces(x, out):
    total = 0.0
    for i in prange(len(x)):
        total += x[i]
        out[i] = total


def breaks(x, out):
    for i in prange(len(x)):
        if x[i] < 0:
            break
        out[i] = x[i]


def leaves(x, out):
    for i in prange(len(x)):
        for j in range(i):
            if x[j] < 0:
                return
        out[i] = x[i]


def finds(x, out):
    best, where = 0.0, 0
    for i in prange(len(x)):
        if x[i] > best:
            best, where = x[i], i
    return where


def forgets(x, out):
    best = x[0]
    for i in prange(len(x)):
        best = max(x[i], best)
    return best


def blend(out, value):
    for k in range(len(out)):
        out[k] = out[k] / 2 + value


def accumulates(x, out):
    for i in prange(len(x)):
        blend(out, x[i])


def mixes(x, out):
    for i in prange(len(x)):
        if i % 2 == 0:
            out[0] += 1
        else:
            out[0] *= 2


def watches(x, out):
    for i in prange(len(x)):
        out[0] += 1
        x[i] = out[0]


def ranks(x, out):
    copy(x, out)
    for i in prange(len(x)):
        k = int(x[i])
        x[i] = out[k]
        out[k] += 1


def raises_each(x, out):
    for i in prange(len(x)):
        if i > out[int(x[i])]:
            out[int(x[i])] = i
    return 0


def turn(angle):
    for _ in range(2):
        angle = cmath.exp(1j * angle).real
    return angle


def rotates(x, out):
    for i in prange(len(x)):
        out[i] = turn(x[i])


def rounds(x, out):
    for i in prange(len(x)):
        out[i] = round(float(x[i]), 2)


@pytest.mark.parametrize(
    ("kernel", "reason", "line", "callee"),
    [
        (allocates, "`np.zeros` allocates", "made = np.zeros(n)", "scratch"),
        (recurses, "is recursive", "n * factorial(n - 1)", "factorial"),
        (serial, "needs a `prange` loop", "for i in range(len(out)):", None),
        (reduces, "it is not a sum, a product", "for i in prange(len(x)):", None),
        (breaks, "can end early", "for i in prange(len(x)):", None),
        (leaves, "can end early", "for i in prange(len(x)):", None),
        (finds, "it is not a sum, a product", "for i in prange(len(x)):", None),
        (forgets, "depends on the order", "for i in prange(len(x)):", None),
        (accumulates, "writes this same element", "out[k] = out[k] / 2 + value", "blend"),
        (mixes, "writes this same element", "out[0] += 1", None),
        (watches, "writes this same element", "out[0] += 1", None),
        (ranks, "may meet at the element", "out[k] += 1", None),
        (raises_each, "may meet at the element", "out[int(x[i])] = i", None),
        (rotates, "`cmath.exp` needs the function `cexp`", "cmath.exp(1j * angle)", "turn"),
        (rounds, "`round` needs a routine", "round(float(x[i]), 2)", None),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_refusal(kernel, reason, line, callee):
    message = refusal_on_grid(kernel, SIGNATURE)
    chain = f"in {callee}, called from " if callee else "in "
    assert reason in message
    assert line in message
    assert f"{chain}{kernel.__name__}{SIGNATURE}\n  hint: " in message


def test_a_result():
    assert "returns (int, float64[::1]), and a GPU returns only numbers" in refusal_on_grid(returns, SIGNATURE)


@pytest.mark.parametrize("group", ["numpy", "fast"])
def test_other_groups(group):
    assert f"takes kernels of group `loops`, not of group `{group}`" in refusal_on_grid(copy, SIGNATURE, group)
    message = refusal_on_grid(allocates, SIGNATURE, group)
    assert "`np.zeros` allocates, and target `cuda-sm_80` does not allow that" in message
    assert "in scratch, called from allocates" in message


def test_a_program_from_the_store_is_refused_at_the_same_place():
    fresh, sites = program(rotates, SIGNATURE, "loops"), []
    for each in (fresh, pickle.loads(pickle.dumps(fresh))):
        with pytest.raises(CompileError) as caught:
            llvm_text(each, TARGET, GROUPS["loops"], "rotates")
        sites.append(caught.value.site)
    assert sites[0] == sites[1]
    assert sites[0].label == "cmath.exp"

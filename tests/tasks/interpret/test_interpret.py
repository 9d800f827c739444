import subprocess
import sys

import numpy as np
import pytest

from kernelyard.tasks.dialects import arith
from kernelyard.tasks.dialects.memory import MemoryFault
from kernelyard.tasks.extend import CompileError, interpret
from kernelyard.tasks.interpret import STAGES
from kernelyard.tasks.interpret.programs import runnable
from kernelyard.tasks.ir.effects import PURE
from kernelyard.tasks.ir.operations import OPERATIONS, Dialect
from kernelyard.tasks.ir.text import parse_text
from support.stages import check_stages


class Stuck(ValueError):
    pass


def collatz(n, limit=100):
    for steps in range(limit):
        while n % 2 == 0:
            n //= 2
            if n == 64:
                return -steps
        if n == 1:
            break
        if n < 0:
            continue
        n = 3 * n + 1
    else:
        raise Stuck(f"at {n}")
    return steps


def depth(n):
    return 0 if n == 0 else 1 + depth(n - 1)


def test_loops_and_their_exits():
    check_stages(collatz, *(lambda n=n: (n,) for n in (1, 7, 27, 128, -3)))


def test_recursion_and_unbound_variables():
    def kernel(n):
        if n > 1:
            found = depth(n)
        return found

    check_stages(kernel, lambda: (50,), lambda: (0,))


@pytest.mark.parametrize("stage", STAGES)
def test_arguments_bind_as_in_python(stage):
    run = interpret(collatz, stage=stage)
    assert run(7) == run(limit=9, n=7) == collatz(7)
    with pytest.raises(Stuck, match="at 52"):
        run(7, 3)


def test_each_call_has_the_types_of_its_arguments():
    run = interpret(lambda x: x + 1)
    assert [repr(run(x)) for x in (1, 1.5, np.int8(127), True)] == ["2", "2.5", "np.int8(-128)", "2"]
    for too_large in (2**63 - 1, 2**63):
        with pytest.raises(OverflowError):
            run(too_large)
    with pytest.raises(TypeError, match="cannot take this object"):
        run(object())


def test_a_result_may_be_a_view_of_an_argument():
    x = np.arange(6.0)
    interpret(lambda x: x[::-2])(x[1:])[1] = -1
    assert x.tolist() == [0, 1, 2, -1, 4, 5]


def test_a_group_refuses_at_the_authors_line():
    with pytest.raises(CompileError, match="allocates") as caught:
        interpret(lambda n: np.zeros(n), group="loops")(3)
    assert "np.zeros(n)" in caught.value.__notes__[0]


@pytest.mark.parametrize("index", [3, -4])
def test_an_unchecked_access_is_caught(index):
    with pytest.raises(MemoryFault):
        interpret(lambda x, k: x[k], group="fast")(np.zeros(9)[3:6], index)


def test_the_folder_and_the_interpreter_share_an_evaluator(monkeypatch):
    monkeypatch.setattr(arith.XOR, "evaluate", lambda kind, detail, x, y: 42)
    assert interpret(lambda x: (x ^ 1, np.int64(8) ^ 1))(8) == (42, 42)


def test_an_operation_that_is_defined_later_runs():
    assert interpret(depth)(1) == 1
    triple = Dialect("later").define(
        "triple", "x", PURE, infer=lambda detail, x: x.type, evaluate=lambda kind, detail, x: 3 * x
    )
    text = "Program((int8,), int8)\nprocedure f(x: int8) -> int8 {\ny: int8 = later.triple(x)\nflow.return(y)\n}"
    try:
        assert runnable(parse_text(text))(np.int8(50)) == 150 - 256
    finally:
        del OPERATIONS[triple.name]


def test_it_needs_no_llvm(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys; sys.modules['llvmlite'] = None\n"
        "from kernelyard.tasks.extend import interpret\n"
        "print(interpret(lambda x: x * 2)(21))\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "42\n"

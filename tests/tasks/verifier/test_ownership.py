"""Each way to break ownership or an error path is caught, by the verifier and, where it can run, by the interpreter."""

import pytest

from kernelyard.tasks.dialects.memory import MemoryFault
from kernelyard.tasks.interpret.programs import runnable
from kernelyard.tasks.ir.text import parse_text
from kernelyard.tasks.verifier import IllFormed, verify

SOUND = """
Program((pyint,), pyfloat, explicit=True)

procedure kernel_0(n: int64) -> float64 {
  first: buffer, ok: boolean = heap.allocate[Allocation(float64, zeroed=True)](1)
  flow.propagate(ok)
  references.hold(first)
  references.move(first)
  last: buffer = flow.for(0, n, first) { k: int64, old: buffer ->
    references.hold(old)
    new: buffer, made: boolean = heap.allocate[Allocation(float64)](1)
    flow.propagate(made)
    references.hold(new)
    x: float64 = array.load[Access(float64)](old, 0)
    references.release(old)
    y: float64 = arith.add(x, 1.0)
    array.store[Access(float64)](new, 0, y)
    few: boolean = arith.lt(k, 5)
    flow.check[Failure(ExceptionClass('builtins', 'IndexError'), ())](few)
    references.move(new)
    flow.continue(new)
  }
  references.hold(last)
  result: float64 = array.load[Access(float64)](last, 0)
  references.release(last)
  flow.return(result)
}
"""
LOAD, RELEASE = "    x: float64 = array.load[Access(float64)](old, 0)\n", "    references.release(old)\n"


def test_the_sound_program_passes_and_an_exception_releases_what_is_held():
    verify(program := parse_text(SOUND))
    assert runnable(program)(3) == 3.0
    with pytest.raises(IndexError):
        runnable(program)(9)


@pytest.mark.parametrize(
    ("old", "new", "complaint", "fault"),
    [
        (RELEASE, "", "leaks a reference", "never released"),
        ("  references.release(last)\n", "", "leaks a reference", "never released"),
        (LOAD + RELEASE, RELEASE + LOAD, "uses a buffer that has been released", "after its last release"),
        (RELEASE, RELEASE * 2, "uses a buffer that has been released", "after its last release"),
        ("references.move(new)", "references.retain(new)", "leaks a reference", "never released"),
        ("references.move(new)", "references.release(new)", "has been released", "after its last release"),
        ("  references.move(first)\n", "", "does not hand over one reference", None),
        ("    references.hold(new)\n", "", "is not held", None),
        ("    references.hold(old)\n", "", "holds only one of the two", None),
        ("  references.hold(last)\n", "  references.hold(last)\n" * 2, "none has arrived", None),
        ("    flow.propagate(made)\n", "", "its status is not propagated", None),
        ("flow.propagate(made)", "flow.propagate(ok)", "its status is not propagated", None),
        ("procedure kernel_0", "recursive procedure kernel_0", "does not start by testing the stack", None),
        ("(old, 0)", "(old)", r"takes \(buffer, offset\), and is given 1", None),
    ],
)
def test_a_broken_program_is_caught(old, new, complaint, fault):
    assert old in SOUND
    program = parse_text(SOUND.replace(old, new))
    with pytest.raises(IllFormed, match=complaint):
        verify(program)
    if fault:
        with pytest.raises(MemoryFault, match=fault):
            runnable(program)(3)

"""Each pass, from text to text. `pytest tests/tasks/passes --regenerate` writes the outputs anew.

A file in a pass's folder has comments, an input, the separator and the output. Each `# call:` comment has arguments on
which the two must do the same in the interpreter, so that regenerating cannot bless a wrong answer.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from kernelyard.tasks.dialects.memory import MemoryFault
from kernelyard.tasks.interpret.objects import Functions
from kernelyard.tasks.interpret.programs import runnable
from kernelyard.tasks.ir.builder import Builder, building
from kernelyard.tasks.ir.text import parse_text, show
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.optimize.checks import hoist_write_checks, version_loops
from kernelyard.tasks.optimize.errors import propagate_errors
from kernelyard.tasks.optimize.frames import allocate_in_frame
from kernelyard.tasks.optimize.fuse import fuse
from kernelyard.tasks.optimize.lower import lower
from kernelyard.tasks.optimize.ownership import own_buffers
from kernelyard.tasks.rewrite import run_passes
from kernelyard.tasks.rewrite.clone import Cloner
from kernelyard.tasks.rewrite.dead import remove_dead
from kernelyard.tasks.verifier import verify
from support.compare import assert_same, outcome

SEPARATOR = "\n# ---- becomes ----\n\n"

#: What a pass leaves unused is not worth reading, so `dead` follows some.
PASSES = {
    "fold": [lambda region: Cloner().region(region)],
    "dead": [remove_dead],
    "fuse": [fuse, remove_dead],
    "lower": [lower, remove_dead],
    "checks": [version_loops, remove_dead],
    "write_checks": [hoist_write_checks, remove_dead],
    "frames": [allocate_in_frame],
    "ownership": [own_buffers, propagate_errors],
}


def behavior(ir, call):
    arguments = eval(f"({call},)", {"np": np})
    result, error = outcome(Functions({"": ir})[""] if isinstance(ir, Unit) else runnable(ir), arguments)
    assert error not in (MemoryFault, NotImplementedError, AssertionError, TypeError)
    return error, (result, *arguments)


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("*/*.ir")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_pass(path, request):
    given, _, expected = path.read_text().partition(SEPARATOR)
    verify(before := parse_text(given))
    printed = show(before)
    with building(Builder(GROUPS["numpy"])):
        after = replace(before, entry=run_passes(before.entry, [("", run) for run in PASSES[path.parent.name]]))
    after = replace(after, explicit=True) if path.parent.name == "ownership" else after
    verify(after)
    assert show(before) == printed, "the pass changed its input"

    calls = re.findall(r"^# call: (.*)", given, re.MULTILINE)
    assert calls
    for call in calls:
        (old_error, old), (new_error, new) = behavior(before, call), behavior(after, call)
        assert new_error is old_error
        assert_same(new, old)

    if request.config.getoption("--regenerate", False):
        path.write_text(given + SEPARATOR + show(after))
    else:
        assert show(after) == expected

"""Numba's functions about threads.

Code uses the count to cut up its work, so answers may depend on it, and it is Numba's. A loop runs on several threads
only where no iteration writes what another touches, so it is always right for each to say that it is on the first.
"""

from __future__ import annotations

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.terms import Term, python_int, scalar
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.lowerings.python.calling_python import call_python
from kernelyard.tasks.model.functions import External
from kernelyard.tasks.model.jitted import NumbaName
from kernelyard.tasks.model.types import INT

lowers(NumbaName("get_thread_id"))(lambda: scalar(INT, 0))
lowers(NumbaName("get_num_threads"))(lambda: call_python(External("", "get_num_threads"), (), result=INT))


@lowers(NumbaName("set_num_threads"))
def _set_num_threads(n: Term) -> Term:
    return call_python(External("", "set_num_threads"), (python_int(arguments.index(n)),))

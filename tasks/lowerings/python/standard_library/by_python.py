"""The functions that are seldom a hot spot, and so are left to Python's own code at run time."""

from __future__ import annotations

import cmath
import math
import os.path
import string
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.terms import Scalar, Term
from kernelyard.tasks.lowerings.python.calling_python import call_python
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.object_types import BYTES, STR
from kernelyard.tasks.model.types import BOOL, FLOAT, INT, NONE, Type

_RESULTS: dict[Callable[..., Any], Type] = {
    **dict.fromkeys((time.time, time.perf_counter, time.monotonic, time.process_time), FLOAT),
    **dict.fromkeys((time.time_ns, time.perf_counter_ns, time.monotonic_ns), INT),
    time.sleep: NONE,
    math.dist: FLOAT,
    math.ulp: FLOAT,
    cmath.isclose: BOOL,
    os.path.join: STR,
    string.capwords: STR,
}


def _call(function: Callable[..., Any], result: Type, /, *args: Term, **keywords: Term) -> Term:
    return call_python(function, args, keywords, result)


for _function, _result in _RESULTS.items():
    lowers(_function)(partial(_call, _function, _result))
lowers(math.fsum)(lambda items, /: _call(math.fsum, FLOAT, apply(list, items)))
lowers((Scalar, "hex"))(partial(_call, float.hex, STR))
lowers((Scalar, "to_bytes"))(partial(_call, int.to_bytes, BYTES))

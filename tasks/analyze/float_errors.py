"""Which floating-point errors a kernel reports to its caller's `np.errstate`.

The processor's flags do not say where an error arose, so this is decided for the kernel as a whole.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from kernelyard.tasks.dialects.untyped import CallShape
from kernelyard.tasks.ir.core import Constant
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model.functions import External, NamedTuple
from kernelyard.tasks.model.interface import FLOAT_ERRORS
from kernelyard.tasks.model.record_types import RecordType
from kernelyard.tasks.model.types import ArrayType, ScalarType, Signature, Type


def reported_errors(units: Iterable[Unit], signature: Signature) -> tuple[str, ...]:
    """None if it uses only Python's numbers, and otherwise those for which it sets no state of its own."""
    uses_numpy = any(_is_numpy_type(part) for kind in signature for part in kind.walk())
    own: set[str] = set()
    for unit in units:
        uses_numpy = uses_numpy or any(map(_holds_numpy, unit.defaults.values()))
        for statement in (s for procedure in unit.entry.reachable() for s in procedure.region.walk()):
            constants = [arg.value for arg in statement.args if isinstance(arg, Constant)]
            uses_numpy = uses_numpy or any(map(_holds_numpy, constants))
            if isinstance(statement.detail, CallShape) and any(map(_is_errstate, constants)):
                own.update(statement.detail.keywords)
    return tuple(error for error in FLOAT_ERRORS if uses_numpy and not own & {error, "all"})


def _is_numpy_type(kind: Type) -> bool:
    return isinstance(kind, ArrayType | RecordType) or (isinstance(kind, ScalarType) and not kind.weak)


def _holds_numpy(value: object) -> bool:
    if isinstance(value, External):
        return value.module.partition(".")[0] == "numpy"
    if isinstance(value, NamedTuple):
        return _holds_numpy(value.values)
    if isinstance(value, tuple | list):
        return any(map(_holds_numpy, value))
    return isinstance(value, np.ndarray | np.generic)


def _is_errstate(value: object) -> bool:
    return isinstance(value, External) and value.name == "errstate"

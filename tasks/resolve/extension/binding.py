"""Describing kernels as a group's own dialects see them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import reduce
from types import ModuleType
from typing import TYPE_CHECKING

from kernelyard.tasks.model.functions import Opaque
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.importing import Missing
from kernelyard.tasks.resolve.numba_reading import as_numba_sees
from kernelyard.tasks.resolve.suggestions import suggestion

if TYPE_CHECKING:
    from kernelyard.tasks.resolve.extension.declarations import Dialect

_DECLARATIONS = "kernelyard.tasks.resolve.extension.declarations"


def describer(dialects: Sequence[Dialect] = (), shared_with: Describer | None = None, numba: bool = False) -> Describer:
    """A describer for a group with these dialects. Later ones take precedence. It fills the tables of `shared_with`."""
    named: dict[str, Dialect] = {}
    for each in dialects:
        if named.setdefault(each.name, each) is not each:
            raise ValueError(f"a group cannot have two dialects called `{each.name}`")
    implementations = {id(subject): found for dialect in dialects for subject, found in dialect._implementations}
    operations = {id(operation) for dialect in dialects for operation in dialect._operations}

    def substitute(value: object) -> object:
        value = implementations.get(id(value), value)
        value = as_numba_sees(value) if numba else value
        # Until the user's code imports that module there are no operations, and no need to load NumPy.
        if _DECLARATIONS not in sys.modules or type(value) is not sys.modules[_DECLARATIONS].Operation:
            return value
        if id(value) not in operations:
            dialect = repr(value).partition(".")[0]
            return Opaque(f"is an operation of the dialect `{dialect}`, which is not among this group's `dialects`")
        from kernelyard.tasks.resolve.extension.shipping import ship

        try:
            return ship(value)  # type: ignore[arg-type]
        except Exception as error:
            return Opaque(f"reads something that cannot be sent to a compile process: {error}")

    made = Describer(substitute)
    if shared_with is not None:
        made.functions, made.sources = shared_with.functions, shared_with.sources
    return made


def find_dialect(name: str, load: Callable[[str], ModuleType]) -> Dialect:
    """The dialect that a config calls `module:attribute`. Raises Missing if there is none."""
    from kernelyard.tasks.resolve.extension.declarations import Dialect

    home, _, attribute = name.partition(":")
    try:
        module = load(home)
    except Missing as error:
        raise Missing(f"its group's dialect `{name}`: {error}") from None
    found = reduce(lambda owner, part: getattr(owner, part, None), attribute.split("."), module)  # type: ignore[arg-type, return-value]
    if not isinstance(found, Dialect):
        hint = suggestion(attribute, (key for key, value in vars(module).items() if isinstance(value, Dialect)))
        raise Missing(f"its group's dialect `{name}`: `{home}` has no Dialect called `{attribute}`{hint}")
    return found

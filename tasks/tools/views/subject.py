"""The data of a view: the job that it is of, and the notes that it puts on the source."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.functions import Function
from kernelyard.tasks.model.groups import Group
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.model.ufuncs import LoopSpec
from kernelyard.tasks.resolve.results import SourceMap


@dataclass(frozen=True)
class Subject:
    name: str
    entry: str
    #: All that the entry reaches, by key, with the entry first.
    functions: Mapping[str, Function]
    sources: SourceMap
    signature: Signature
    group: Group
    target: Target
    #: If the entry is the core function of a ufunc.
    loop: LoopSpec | None = None


@dataclass(frozen=True)
class Note:
    site: Site
    text: str
    #: The variable whose type the text is. Any other note is a mark under the site.
    variable: str | None = None

"""Choose between a kernel's own signatures and its fallback, which keeps to numbers and arrays where it can.

With `axis: int | None = None`, the annotation asks for more than the kernel may be able to give, and the default alone
may still compile. Nobody wrote that signature in a config, so the build goes on, and says what it left out. A ufunc
that only a glob asks for is tried in the same way.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model import fingerprints
from kernelyard.tasks.model.functions import Function, reachable
from kernelyard.tasks.model.record_types import fingerprint
from kernelyard.tasks.model.types import TupleType, spell

if TYPE_CHECKING:
    from kernelyard.pipeline.engines.native.jobs import Kernel


def refusals(kernels: Sequence[Kernel], functions: Mapping[str, Function], session: Session) -> dict[str, str | None]:
    """By name, why each kernel's own signatures cannot be built, or None."""
    reasons = {kernel.name: _obstacle(kernel, session) for kernel in kernels}
    trials = {kernel.name: _trial(kernel, functions) for kernel in kernels if not reasons[kernel.name]}
    if trials:
        results = session.run(trials.values(), reuse=session.writing, local=not session.writing)
        # A trial that crashes is left for the job itself to report.
        reasons |= {name: results.value(n.key) for name, n in trials.items() if results.status(n.key) != "failed"}
    return reasons


def _obstacle(kernel: Kernel, session: Session) -> str | None:
    if session.options.c_library:
        return "a C library has no NumPy" if kernel.ufunc else "a C function takes only numbers and arrays"
    if any(target.is_device for target in kernel.table.targets):
        return "a GPU cannot run one" if kernel.ufunc else "a GPU takes only numbers and arrays"
    return None


def _trial(kernel: Kernel, functions: Mapping[str, Function]) -> Node:
    groups = [kernel.group_for(each, kernel.table.targets[0]) if kernel.ufunc else each for each in kernel.table.groups]
    entries = {group: kernel.resolved.key_with(group.extensions) for group in groups}
    signatures = [signature for signature in kernel.signatures if signature not in kernel.fallback]
    reached = {group: reachable(functions, entry) for group, entry in entries.items()}
    tools = fingerprints.source_digest(), *map(fingerprints.version, ("python", "numpy"))
    key = digest("survey", *tools, repr(entries), *(fingerprint(TupleType(each)) for each in signatures))
    arguments = reached, entries, signatures
    return Node(key, "survey", "kernelyard.tasks.tools.survey:first_refusal", arguments, Label(kernel.name), True)


def fallen_back(kernel: Kernel, reason: str) -> Kernel:
    kept = " and ".join(map(spell, kernel.fallback))
    dropped = " or ".join(spell(each) for each in kernel.signatures if each not in kernel.fallback)
    note = f"`{kernel.name}` takes {kept}, and not {dropped}: {reason}"
    return replace(kernel, signatures=kernel.fallback, note=note)

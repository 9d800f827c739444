"""Run a pack's workloads as a user would, and report what Numba still compiles."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.numba.causes import listed
from kernelyard.pipeline.engines.numba.requirements import check_requirements
from kernelyard.pipeline.engines.numba.targets import environment_for
from kernelyard.pipeline.engines.numba.worker_inputs import library_of, uses_of
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.numba.model import Audit, Refusal


@dataclass(frozen=True)
class PackVerdict:
    library: str
    #: The target that the pack chose, if it was used.
    target: str | None
    workloads: int
    #: What fails the check: functions that were compiled, workloads that failed, and the pack's own complaints.
    compiled: tuple[Refusal, ...]
    errors: tuple[str, ...]
    #: Compiled, but specialised on the user's code or allowed by name.
    excused: tuple[Refusal, ...]
    #: How many of `compiled` are in each package that `modules` lacks.
    outside: Mapping[str, int]

    @property
    def passed(self) -> bool:
        return not self.compiled and not self.errors

    def lines(self) -> Iterator[str]:
        yield from (f"allowed to compile: {line}" for line in listed(self.excused))
        yield from (f"still compiled: {line}" for line in listed(self.compiled))
        for package, count in self.outside.items():
            yield (
                f"{count} compilation{'s' * (count != 1)} outside `modules`: "
                f"add \"{package}\" to them, or pass --allow '{package}.*'"
            )
        for error in self.errors:
            yield f"error: {error}"
        ran = f"{self.workloads} workload{'s' * (self.workloads != 1)}" if self.workloads else "the imports"
        if self.passed:
            yield f"{self.library}: passed, with {ran} on {self.target}"
        else:
            yield f"{self.library}: failed, with {len(self.compiled)} compiled and {len(self.errors)} in error"


def verify(config: Config, session: Session, folder: Path, allowed: Sequence[str]) -> PackVerdict:
    """`allowed` are globs for the names of functions that may stay with the JIT."""
    check_requirements(config)
    folder = folder.absolute()
    if not (folder / "__init__.py").is_file():
        raise ConfigError(f"there is no pack in {folder}; run `kernelyard build` first, with the same --out")
    library = library_of(config)
    nodes = [
        Node(
            digest("verify", title),
            "verify",
            "kernelyard.tasks.numba.stages:audit",
            (library, folder, what),
            # A key that followed the order of a set would match the build's hash seed, and no user's.
            environment=(*environment_for(None), ("PYTHONHASHSEED", "random")),
            fresh=True,
            subject=title,
        )
        for text, what in uses_of(config)
        for title in [f"workload {text}" if text else "the imports"]
    ]
    results = session.run(nodes, reuse=False, local=True)
    audits: list[Audit] = [results.value(node.key) for node in nodes if results.status(node.key) != "failed"]
    failed = (node for node in nodes if results.status(node.key) == "failed")
    errors = [f"{node.subject} failed: {results.failure(node.key).message}" for node in failed]
    errors += (complaint for audit in audits for complaint in audit.complaints)
    found = dict.fromkeys(one for audit in audits for one in audit.compiled)
    excused = tuple(one for one in found if one.foreign or any(fnmatchcase(one.kernel, glob) for glob in allowed))
    target = next((audit.target for audit in audits), None)
    compiled = tuple(one for one in found if one not in excused)
    outside = dict(Counter(one.package for one in compiled if one.package).most_common())
    return PackVerdict(
        config.name, target, len(config.workloads), compiled, tuple(dict.fromkeys(errors)), excused, outside
    )

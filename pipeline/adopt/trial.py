"""Find the decorated functions of a staged package, and which of their signatures compile."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from kernelyard.pipeline.adopt.config_file import ConfigFile, Entry
from kernelyard.pipeline.adopt.staging import Stage
from kernelyard.pipeline.config import Workload, read_config
from kernelyard.pipeline.engines.engine import Refused
from kernelyard.pipeline.engines.registry import ENGINES, engine_of
from kernelyard.pipeline.engines.survey import survey
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.model.summary import Failure
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model.groups import GROUPS, NUMBA
from kernelyard.tasks.model.types import spell
from kernelyard.tasks.model.workloads import Command
from kernelyard.tasks.resolve import results
from kernelyard.tasks.tools.adoption_results import Discovery, Found


class Trial:
    def __init__(self, stage: Stage, options: Options) -> None:
        self._stage, self._roots = stage, (stage.root,)
        self._options = replace(options, store=str(stage.folder / "store"), allow_partial=True)
        #: By function, why some or all of its calls have no kernel.
        self.problems: dict[str, list[str]] = {}

    def discover(self, modules: Sequence[str], workloads: Iterable[Workload]) -> Discovery:
        """Raises Refused if the package cannot be imported, or a workload fails."""
        arguments = self._stage.package.name, self._roots, modules, [*map(self._command, workloads)], Path.cwd()
        function = "kernelyard.tasks.tools.adoption:discover"
        node = Node(digest("record", "adopt"), "record", function, arguments, fresh=True, subject="the workloads")
        with Session(self._options, "adopt") as session:
            session.library = self._stage.package.name
            ran = session.run([node], reuse=False, local=True)
        if ran.status(node.key) == "failed":
            raise Refused(self._stage.restored(ran.failure(node.key).message))
        discovery: Discovery = ran.value(node.key)
        return discovery

    def _command(self, workload: Workload) -> Command:
        """Tests that lie inside the package must be the copy's."""

        def moved(argument: str) -> str:
            path = Path(os.path.abspath(argument))
            inside = path.is_relative_to(self._stage.top) and os.path.exists(argument.partition("::")[0])
            return str(self._stage.path_of(path)) if inside else argument

        arguments = tuple(map(moved, workload.arguments))
        if workload.module == "pytest" and not any(os.path.exists(each.partition("::")[0]) for each in arguments):
            inside = any(self._stage.top.rglob("test_*.py"))
            arguments += (str(self._stage.path_of(self._stage.top)),) * (inside and "--pyargs" not in arguments)
        return Command(workload.script and self._stage.path_of(workload.script), workload.module, arguments)

    def entries(self, functions: Sequence[Found]) -> list[Entry]:
        """What of these compiles."""
        merged: dict[tuple[str, str | bool], Entry] = {}
        for found in sorted(functions, key=lambda found: (found.function, str(found.ufunc))):
            if found.problem:
                self._note(found.function, found.problem)
            if found.signatures or not found.problem:
                old = merged.get(key := (found.function, found.ufunc), Entry(found.function, found.jitted))
                signatures = tuple(sorted({*(old.signatures or ()), *found.signatures}))
                parallel = old.parallel or found.parallel
                merged[key] = replace(old, signatures=signatures or None, ufunc=found.ufunc, parallel=parallel)
        jitted, plain = ([entry for entry in merged.values() if entry.jitted is side] for side in (True, False))
        return self._compiling([*self._surveyed(jitted, NUMBA), *self._surveyed(plain, "numpy")])

    def _surveyed(self, entries: Sequence[Entry], group: str) -> list[Entry]:
        """Less those that a fresh import does not have, and with signatures for those that no workload calls."""
        if not entries:
            return []
        patterns = tuple(dict.fromkeys(entry.function for entry in entries))
        called = {entry.function for entry in entries if entry.signatures}

        def wanted(match: results.Kernel | results.Failure) -> bool:
            return isinstance(match, results.Failure) or not any(_is(name, match.module, match.name) for name in called)

        findings = survey(
            results.Request(patterns, tuple(map(str, self._roots))),
            self._options,
            GROUPS[group],
            wanted,
            self._stage.package.name,
        )
        kept = []
        for entry in entries:
            finding = next((each for each in findings if _is(entry.function, each.module, each.name)), None)
            if finding is None:
                kept.append(entry)
                continue
            if finding.problem:
                self._note(entry.function, finding.problem)
            if finding.signatures:
                signatures = tuple(map(spell, finding.signatures)) if finding.guessed or finding.problem else None
                kept.append(replace(entry, signatures=signatures, guessed=finding.guessed))
        return kept

    def _compiling(self, entries: Sequence[Entry]) -> list[Entry]:
        """Build the signatures that the workloads gave, and leave out those that fail."""
        untried = [entry for entry in entries if entry.signatures and not entry.guessed]
        if not untried:
            return list(entries)
        file = ConfigFile(self._stage.folder / "trial.toml")
        file.start("trial", self._roots, ["baseline"], jitted=True)
        names = {entry: file.add(entry) for entry in untried}
        file.path.write_bytes(file.contents())
        config = read_config(file.path, {name: engine.rules for name, engine in ENGINES.items()})
        with Session(self._options, "adopt") as session:
            session.begin(config)
            session.library = self._stage.package.name
            failures = engine_of(config).ship(config, session, lambda package: []).failures
        kept = (self._without(entry, [x for x in failures if x.kernel == names.get(entry, "")]) for entry in entries)
        return [entry for entry in kept if entry.signatures != ()]

    def _without(self, entry: Entry, failures: Sequence[Failure]) -> Entry:
        if not failures:
            return entry
        self._note(entry.function, failures[0].message)
        failed = {failure.signature for failure in failures}
        return replace(entry, signatures=tuple(x for x in entry.signatures or () if failed.isdisjoint((x, None))))

    def _note(self, function: str, problem: str) -> None:
        problem = self._stage.restored(problem)
        if problem not in self.problems.setdefault(function, []):
            self.problems[function].append(problem)


def _is(function: str, module: str, name: str) -> bool:
    """A match has only the last part of a dotted path."""
    home, _, path = function.partition(":")
    return home == module and name in (path, path.rpartition(".")[2])

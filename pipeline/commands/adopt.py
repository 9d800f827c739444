"""Move a package from Numba or Pythran to kernelyard."""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelyard.pipeline.adopt.config_file import ConfigFile, Entry
from kernelyard.pipeline.adopt.edits import PackageFolder, plan_edits
from kernelyard.pipeline.adopt.staging import staged
from kernelyard.pipeline.adopt.trial import Trial
from kernelyard.pipeline.commands.configs import load_config
from kernelyard.pipeline.commands.ship import require_shippable
from kernelyard.pipeline.config import Config
from kernelyard.pipeline.config.workloads import command_workload
from kernelyard.pipeline.engines.engine import Refused
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.package.adopted_sources import is_built
from kernelyard.pipeline.package.folders import replace_file
from kernelyard.tasks.model.targets import ALL_PLATFORMS


@dataclass(frozen=True)
class Adoption:
    #: The new contents of each file that changes.
    files: Mapping[Path, bytes]
    compiled: Sequence[Entry]
    #: By function, why some or all of its calls have no kernel.
    problems: Mapping[str, Sequence[str]]
    #: What the package imports that only Numba has.
    from_numba: Sequence[str]
    notes: Sequence[str]

    def write(self) -> None:
        """`_jit.py` comes first, so that the package can be imported at every step."""
        modes = {path: stat.S_IMODE(path.stat().st_mode) for path in self.files if path.exists()}
        if locked := [path for path in self.files if not os.access(path.resolve().parent, os.W_OK)]:
            raise ConfigError(f"cannot write in {locked[0].resolve().parent}; nothing was changed")
        for path in sorted(self.files, key=lambda path: path.name != "_jit.py"):
            replace_file(path.resolve(), self.files[path])
            if path in modes:
                path.chmod(modes[path])


def plan_adoption(folder: Path, workloads: Sequence[str], output: Path, options: Options) -> Adoption:
    """Nothing is written. Raises Refused if the package or a workload fails, or nothing in it can be compiled."""
    package, output = PackageFolder.at(folder), Path(os.path.abspath(output))
    if not output.parent.is_dir() or output.is_dir():
        raise ConfigError(f"--output: cannot write a file at {output}")
    commands = [command_workload(text, Path.cwd()) for text in workloads]
    file = ConfigFile(output)
    existing = load_config(output) if file.exists else None
    if existing:
        require_shippable(existing, "`kernelyard adopt`")
    name = existing.name if existing else _kernels_name(package)
    edits = plan_edits(package, name, _configured(existing))
    if not edits.modules and edits.notes:
        raise Refused("\n".join([f"no module of `{package.name}` can be adopted", *edits.notes]))
    if not edits.modules:
        raise Refused(
            f"`{package.name}` neither imports Numba nor has a Pythran export. To compile a plain function, "
            "put `@kernel` on it and `from ._jit import kernel` in its module"
        )
    with staged(package, edits.files) as stage:
        trial = Trial(stage, options)
        discovery = trial.discover(list(dict.fromkeys(edits.modules + edits.indirect)), commands)
        # What the config has already is tried again only for the signatures that the workloads have given.
        known = [x for x in discovery.functions if not (x.signatures or x.problem) and file.has(x.function)]
        entries = trial.entries([found for found in discovery.functions if found not in known])
        entries += [Entry(found.function, found.jitted) for found in known]
    if not entries and not existing:
        reasons = [f"\n{function}: {problems[0]}" for function, problems in trial.problems.items()]
        reasons += [f"\n{note}" for note in (*edits.notes, *discovery.notes)]
        advice = "" if reasons or commands else "; if it decorates them only when they are called, give a --workload"
        raise Refused(f"found no function of `{package.name}` that compiles{advice}{''.join(reasons)}")
    if not existing:
        targets = [target.name for target in ALL_PLATFORMS]
        file.start(name, [package.root], targets, any(entry.jitted for entry in entries))
    for entry in entries:
        file.add(entry)
    # The stand-ins may be why a module could not be imported.
    files = {path: data for path, data in edits.files.items() if package.module_of(path) not in discovery.broken}
    files[output] = file.contents()
    changed = {path: data for path, data in files.items() if not path.exists() or path.read_bytes() != data}
    return Adoption(changed, entries, trial.problems, sorted(edits.from_numba), (*edits.notes, *discovery.notes))


def _kernels_name(package: PackageFolder) -> str:
    def is_free(name: str) -> bool:
        return is_built(package.folder / name) or not any(package.folder.glob(f"{name}*"))

    names = ("_kernels", "_compiled", "_kernelyard_kernels")
    return f"{package.name}.{next(filter(is_free, names), names[-1])}"


def _configured(config: Config | None) -> dict[str, set[str]]:
    named: dict[str, set[str]] = {}
    for table in config.kernels if config else ():
        module, _, name = table.function.partition(":")
        if not table.ufunc:  # Such a function is made a ufunc by other code, which needs it as it is.
            named.setdefault(module, set()).add(name)
    return named

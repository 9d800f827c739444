"""Turn a parsed TOML document into a `Config`, checking all that can be checked without the user's code."""

from __future__ import annotations

import keyword
import math
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from kernelyard.pipeline.config.document import Document, KernelSection, Strings, did_you_mean, read_document
from kernelyard.pipeline.config.model import MAX_JOBS, Config, KernelTable, Workload, config_error, kernel_targets
from kernelyard.pipeline.config.rules import EngineRules, only_for
from kernelyard.pipeline.config.workloads import parse_workload
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.pipeline.package.contents import RESERVED_NAMES
from kernelyard.tasks.model.groups import GROUPS, NUMBA, Group
from kernelyard.tasks.model.targets import (
    ALL_PLATFORMS,
    DEVICES,
    TARGETS,
    Target,
    TargetError,
    fallbacks,
    find_target,
    host_target,
)
from kernelyard.tasks.model.ufuncs import Identity, compact, parse_layout
from kernelyard.tasks.resolve.signatures import SignatureError, UnknownTypeError, expand

_OUTPUT_FOLDERS = ("dist", "include", "lib", "cuda")


def read_config(
    path: str | os.PathLike[str], engines: Mapping[str, EngineRules], *, needs_sources: bool = True
) -> Config:
    """Read and check a config. `engines` has the rules of each engine that it may name.

    Without `needs_sources`, the folders in `sources` may be missing.
    """
    absolute = Path(os.path.abspath(path))
    return _Checker(absolute, *read_document(absolute), engines).config(needs_sources)


def name_problem(name: str) -> str | None:
    """Why a built package cannot have a kernel or a group of this name."""
    if not name.isidentifier() or keyword.iskeyword(name):
        return f"`{name}` is not a name that Python can import"
    if name in RESERVED_NAMES or (name.startswith("__") and name.endswith("__")):
        return f"the built package needs the name `{name}` for itself"
    return None


def named_target(name: str) -> Target:
    """Raises TargetError if there is none."""
    return fallbacks(host_target())[-1] if name.lower() == "baseline" else find_target(name)


def named_targets(names: Sequence[str]) -> tuple[Target, ...]:
    """In the order of `Config.targets`. Raises TargetError."""
    chosen: set[Target] = set()
    for name in names:
        chosen.update(ALL_PLATFORMS if name.lower().replace("_", "-") == "all-platforms" else [named_target(name)])
    return tuple(target for target in (TARGETS | DEVICES).values() if target in chosen)


def are_explicit(names: Sequence[str]) -> bool:
    """Whether none of these targets is this machine's own CPU."""
    return not {"host", "native"} & {name.lower() for name in names}


def _listed(value: Strings) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item.strip() for item in ([value] if isinstance(value, str) else value)))


def _identifier(name: str) -> str:
    """Normalise a name as Python does an identifier."""
    return unicodedata.normalize("NFKC", name.strip())


class _Checker:
    def __init__(self, path: Path, document: Document, prefix: str, engines: Mapping[str, EngineRules]) -> None:
        self._path = path
        self._document = document
        self._prefix = prefix
        self._library = document.library
        self._engine = self._library.engine.strip().lower()
        if self._engine not in engines:
            advice = did_you_mean(self._engine, engines)
            raise self._error("library.engine", f"unknown engine `{self._library.engine}`; {advice}")
        self._engines = engines
        self._rules = engines[self._engine]
        self._known_groups = dict(GROUPS)

    def config(self, needs_sources: bool) -> Config:
        library = self._library
        self._check_engine_keys()
        for name in self._document.group:
            self._define_group(name, ())
        groups: tuple[Group, ...] = ()
        if "library.groups" in self._rules.keys:
            names = list(self._rules.default_groups) if library.groups is None else library.groups
            groups = self._groups("library.groups", names)
        targets = self._targets("library.targets", library.targets)
        return Config(
            path=self._path,
            name=self._name(),
            version=self._version(),
            engine=self._engine,
            sources=tuple(self._source(x, needs_sources) for x in self._non_empty("library.sources", library.sources)),
            groups=groups,
            targets=targets,
            explicit_targets=are_explicit(_listed(library.targets)),
            modules=tuple(self._module("library.modules", name) for name in _listed(library.modules)),
            workloads=tuple(map(self._workload, _listed(library.workloads))),
            kernels=tuple(self._kernel(*numbered, groups, targets) for numbered in enumerate(self._document.kernel)),
            prefix=self._prefix,
        )

    def _error(self, key: str, message: str) -> ConfigError:
        return config_error(self._path, key, message, self._prefix)

    def _non_empty(self, key: str, value: Strings) -> tuple[str, ...]:
        if not (items := _listed(value)):
            raise self._error(key, "is empty")
        return items

    def _check_engine_keys(self) -> None:
        library, kernels = self._library, self._document.kernel
        given: dict[str, object] = {
            "library.modules": library.modules,
            "kernel": kernels,
            "library.groups": library.groups,
            "group": self._document.group,
        }
        for index, kernel in enumerate(kernels):
            given |= {f"kernel[{index}].{key}": getattr(kernel, key) for key in ("name", "groups", "parallel", "ufunc")}
            given[f"kernel[{index}].identity"] = kernel.identity is not None
        for place, value in given.items():
            key = re.sub(r"\[\d+\]", "", place)
            if not value and key in self._rules.required:
                raise self._error(place, f"missing; {self._rules.required[key]}")
            if value and key not in self._rules.keys:
                supporting = [name for name, rules in self._engines.items() if key in rules.keys]
                if supporting:
                    advice = self._rules.alternatives.get(key)
                    raise self._error(place, only_for(supporting) + (f"; {advice}" if advice else ""))

    def _name(self) -> str:
        name = self._module("library.name", self._library.name)
        top = name.partition(".")[0]
        if top in _OUTPUT_FOLDERS:
            raise self._error("library.name", f"`{top}` clashes with the output folder of that name")
        if name in ("numpy", "numba", "kernelyard"):
            raise self._error("library.name", f"`{name}` would hide the package of that name")
        return name

    def _module(self, key: str, written: str) -> str:
        name = _identifier(written)
        if not all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split(".")):
            corrected = re.sub(r"[-\s]+", "_", re.sub(r"[/\\]", ".", name))
            works = corrected != name and all(part.isidentifier() for part in corrected.split("."))
            advice = f"; did you mean `{corrected}`?" if works else ""
            raise self._error(key, f"`{written}` is not a name that Python can import{advice}")
        return name

    def _version(self) -> str | None:
        if self._library.version is None:
            return None
        from packaging.version import InvalidVersion, Version

        try:
            Version(self._library.version)
        except InvalidVersion:
            raise self._error("library.version", f"`{self._library.version}` is not a version like 1.0.0") from None
        return self._library.version.strip()

    def _locate(self, written: str) -> Path:
        path = os.path.join(self._path.parent, os.path.expanduser(written))
        return Path(os.path.normpath(path if os.path.exists(path) else path.replace("\\", "/")))

    def _missing(self, key: str, kind: str, path: Path) -> ConfigError:
        others = sorted(os.listdir(path.parent)) if os.access(path.parent, os.R_OK) and path.parent.is_dir() else []
        advice = did_you_mean(path.name, [other for other in others if other != path.name])
        return self._error(key, f"there is no {kind} {path}" + (f"; {advice}" if advice.startswith("did") else ""))

    def _source(self, written: str, must_exist: bool) -> Path:
        path = self._locate(self._printable("library.sources", written))
        if must_exist and not os.path.isdir(path):
            raise self._missing("library.sources", "folder", path)
        return path

    def _printable(self, key: str, written: str) -> str:
        if re.search(r"[\0-\x1f]", written):
            raise self._error(key, f"{written!r} holds a control character; write paths with `/`")
        return written

    def _workload(self, text: str) -> Workload:
        key = "library.workloads"
        path = self._locate(self._printable(key, text))
        if os.path.isfile(path):
            return Workload(text, path, None, ())
        try:
            workload = parse_workload(text, self._locate) if self._rules.command_workloads else None
        except ValueError as error:
            raise self._error(key, f"`{text}`: {error}") from None
        if workload is None or (workload.script and not os.path.exists(workload.script)):
            raise self._missing(key, "script", workload.script if workload and workload.script else path)
        return replace(workload, module=workload.module and self._module(key, workload.module))

    def _define_group(self, name: str, through: tuple[str, ...]) -> Group:
        key, sections = f"group.{name}", self._document.group
        # A config that defines `numba` may be older than the built-in group, so its own takes that one's place.
        if name.lower() in GROUPS.keys() - {NUMBA}:
            raise self._error(key, f"`{name}` clashes with a built-in group")
        if problem := name_problem(name):
            raise self._error(key, problem)
        if name in through:
            raise self._error(f"{key}.extends", f"groups extend each other: {', '.join((*through, name))}")
        section = sections[name]
        if section.extends in sections:
            base = self._define_group(section.extends, (*through, name))
        else:
            (base,) = self._groups(f"{key}.extends", section.extends)
        named, built_in = _listed(section.dialects), GROUPS["numpy"].dialects
        own = [self._function(f"{key}.dialects", dialect) for dialect in named if dialect not in built_in]
        self._known_groups[name] = replace(
            base,
            name=_identifier(name),
            dialects=tuple(dialect for dialect in GROUPS[NUMBA].dialects if dialect in (*base.dialects, *named)),
            extensions=tuple(dict.fromkeys((*base.extensions, *own))),
            checked=base.checked if section.checked is None else section.checked,
            reassociate=base.reassociate if section.reassociate is None else section.reassociate,
            enzyme_types=base.enzyme_types if section.enzyme_types is None else section.enzyme_types,
        )
        return self._known_groups[name]

    def _groups(self, key: str, names: Strings) -> tuple[Group, ...]:
        groups = []
        for name in self._non_empty(key, names):
            if not (group := self._known_groups.get(name) or GROUPS.get(name.lower())):
                raise self._error(
                    key, f"unknown group `{name}`; {did_you_mean(name, [*GROUPS, *self._document.group])}"
                )
            groups.append(group)
        return tuple(dict.fromkeys(groups))

    def _targets(self, key: str, names: Strings) -> tuple[Target, ...]:
        try:
            return named_targets(self._non_empty(key, names))
        except TargetError as error:
            raise self._error(key, str(error)) from None

    def _kernel_targets(self, key: str, names: Strings, targets: Sequence[Target]) -> tuple[Target, ...]:
        chosen = self._targets(key, names)
        for target in chosen:
            if target not in targets:
                raise self._error(key, f"`{target.name}` is not among library.targets")
        return kernel_targets(chosen, targets)

    def _kernel(
        self, index: int, section: KernelSection, groups: tuple[Group, ...], targets: tuple[Target, ...]
    ) -> KernelTable:
        key = f"kernel[{index}]"
        function = self._function(f"{key}.function", section.function)
        name = None if section.name is None else _identifier(section.name)
        if name is not None and (problem := name_problem(name)):
            raise self._error(f"{key}.name", problem)
        if section.groups is not None and "kernel.groups" in self._rules.keys:
            groups = self._groups(f"{key}.groups", section.groups)
        if section.targets is not None:
            targets = self._kernel_targets(f"{key}.targets", section.targets, targets)
        signatures = _listed(section.signatures)
        where = {
            variable: self._non_empty(f"{key}.where.{variable}", types) for variable, types in section.where.items()
        }
        self._check_signatures(key, signatures, where, max(1, len(groups)) * len(targets))
        ufunc, identity = (
            self._ufunc(f"{key}.ufunc", section.ufunc),
            self._identity(f"{key}.identity", section.identity),
        )
        return KernelTable(index, function, name, signatures, where, groups, targets, section.parallel, ufunc, identity)

    def _ufunc(self, key: str, written: bool | str | None) -> bool | str | None:
        if not isinstance(written, str):
            return written
        try:
            parse_layout(written)
        except ValueError as error:
            raise self._error(key, f"{error}; for an elementwise ufunc, write ufunc = true") from None
        return compact(written)

    def _identity(self, key: str, written: int | str | None) -> Identity:
        if written not in (None, 0, 1, -1, "reorderable"):
            raise self._error(key, f'expected 0, 1, -1 or "reorderable", not `{written}`')
        return cast(Identity, written)

    def _function(self, key: str, written: str) -> str:
        module, colon, name = (part.strip() for part in written.partition(":"))
        if not (colon and module and name) or ":" in name:
            module, _, name = re.sub(":+", ".", written).rpartition(".")
            advice = f"; did you mean `{module}:{name}`?" if module and name else ""
            raise self._error(key, f"`{written}` is not of the form module:name{advice}")
        if module.endswith(".py"):
            corrected = re.sub(r"[/\\]", ".", module.removesuffix(".py"))
            raise self._error(key, f"`{module}` is a file, not a module; did you mean `{corrected}:{name}`?")
        return f"{self._module(key, module)}:{_identifier(name)}"

    def _check_signatures(
        self, key: str, signatures: Sequence[str], where: Mapping[str, Sequence[str]], jobs_each: int
    ) -> None:
        # Counted before they are expanded, which for too large a product would never end.
        used = [set(re.findall(r"\w+", text)) for text in signatures]
        jobs = jobs_each * sum(math.prod(len(where[name]) for name in words & where.keys()) for words in used)
        if jobs > MAX_JOBS:
            raise self._error(f"{key}.where", f"gives {jobs:,} jobs, and the limit for a library is {MAX_JOBS:,}")
        try:
            expand(signatures, where)
        except UnknownTypeError:
            pass  # It may be a dtype or a class in the kernel's module, which is read later.
        except SignatureError as error:
            raise self._error(f"{key}.signatures", str(error)) from None

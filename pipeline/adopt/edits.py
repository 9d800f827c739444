"""The changes that adoption makes to a package's files, worked out before any is written."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kernelyard.pipeline.adopt.imports import Module
from kernelyard.pipeline.adopt.stand_in import Names, is_unedited, stand_in_text
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.pipeline.package.adopted_sources import STAND_IN, STAND_IN_MARK, is_built
from kernelyard.tasks.host.paths import relative
from kernelyard.tasks.resolve.pythran import read_exports


@dataclass(frozen=True)
class PackageFolder:
    folder: Path
    #: The folder to import it from, and its name there.
    root: Path
    name: str

    @classmethod
    def at(cls, given: Path) -> PackageFolder:
        folder = Path(os.path.abspath(given))
        if not (folder / "__init__.py").is_file():
            inside = sorted(file.parent for pattern in ("*", "src/*") for file in given.glob(f"{pattern}/__init__.py"))
            inside = [other for other in inside if not other.name.startswith("test")]
            hint = f"; did you mean {inside[0]}?" if inside else ""
            problem = "has no __init__.py" if folder.is_dir() else "is not a folder"
            raise ConfigError(f"{given} {problem}, and `kernelyard adopt` takes the folder of a package{hint}")
        root = next(parent for parent in folder.parents if not (parent / "__init__.py").is_file())
        parts = folder.relative_to(root).parts
        if not all(part.isidentifier() for part in parts):
            raise ConfigError(f"`{'.'.join(parts)}` is not a name that Python can import")
        return cls(folder, root, ".".join(parts))

    def files(self) -> Iterator[Path]:
        for file in sorted(self.folder.rglob("*.py")):
            if file.is_file() and file != self.folder / STAND_IN and not is_built(file.parent):
                yield file

    def module_of(self, file: Path) -> str:
        return ".".join(file.relative_to(self.root).with_suffix("").parts).removesuffix(".__init__")


@dataclass
class Edits:
    #: The new contents of each file that changes.
    files: dict[Path, bytes] = field(default_factory=dict)
    #: The modules that then import `_jit`.
    modules: list[str] = field(default_factory=list)
    #: Those that may get a decorator through one of them.
    indirect: list[str] = field(default_factory=list)
    #: What they import that only Numba has.
    from_numba: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def plan_edits(package: PackageFolder, kernels: str, configured: Mapping[str, Collection[str]]) -> Edits:
    """`kernels` names the built package. `configured` has, by module, the functions that a config names already."""
    stand_in, edits = package.folder / STAND_IN, Edits()
    existing = _existing_text(stand_in)
    names, words = Names(existing), set[str]()
    for file in package.files():
        data, name = file.read_bytes(), package.module_of(file)
        shown, matters = relative(file), name in configured or _may_matter(file, data)
        try:
            module = Module(data, package.name, _depth(file, package.folder))
        except (SyntaxError, ValueError) as error:
            cause = f"{error.msg}, at line {error.lineno}" if isinstance(error, SyntaxError) and error.lineno else error
            edits.notes += [f"{shown} is left as it is, since Python cannot read it: {cause}"] * matters
            continue
        if module.may_decorate():
            edits.indirect.append(name)
            words |= module.attributes()
        if not matters:
            continue
        if need := module.need_of_numba():
            edits.notes.append(f"{shown} is left as it is, and still needs Numba, since it {need}")
            continue
        if line := module.looks_for_numba():
            edits.notes.append(f"{shown}:{line} looks for Numba by its name, so what it guards still needs Numba")
        module.redirect_imports(names)
        module.decorate({*configured.get(name, ()), *(key for key, x in read_exports(file).items() if not x.variable)})
        if (edited := module.edited()) != data:
            edits.files[file] = edited
        if b"_jit" in edited:
            edits.modules.append(name)
            module = Module(edited, package.name, None)
            words |= module.words()
            edits.from_numba.update(filter(None, map(names.only_numbas, module.taken_from_stand_in())))
    imported = kernels.removeprefix(package.name) if kernels.startswith(f"{package.name}.") else kernels
    text = stand_in_text(words, names, imported)
    if existing and not is_unedited(existing):
        edits.notes.append(f"{relative(stand_in)} has been edited, so it stays; delete it to get a new one")
        if missing := names.extra.keys() - Names(existing).extra.keys():
            raise ConfigError(f"{edits.notes[-1]}, or add `{min(missing)}` to it with `from_numba`")
    elif text != existing:
        edits.files[stand_in] = text.encode()
    return edits


def _existing_text(stand_in: Path) -> str:
    if stand_in.with_suffix("").is_dir() or (stand_in.exists() and STAND_IN_MARK not in stand_in.read_bytes()):
        raise ConfigError(f"the package has a module `_jit` of its own, {relative(stand_in)}; rename that first")
    return stand_in.read_text("utf-8-sig") if stand_in.exists() else ""


def _may_matter(file: Path, data: bytes) -> bool:
    return any(word in data for word in (b"numba", b"pythran", b"_jit")) or file.with_suffix(".pythran").exists()


def _depth(file: Path, package: Path) -> int | None:
    folders = [folder for folder in file.parents if folder.is_relative_to(package)]
    return len(folders) - 1 if all((folder / "__init__.py").is_file() for folder in folders) else None

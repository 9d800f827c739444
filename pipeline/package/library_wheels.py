"""A library's own wheel, as its build backend made it: read and checked, then copied with a built package added."""

from __future__ import annotations

import csv
import email
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import InvalidWheelFilename, canonicalize_name, canonicalize_version, parse_wheel_filename

from kernelyard.pipeline.package.outputs import is_built_package
from kernelyard.pipeline.package.wheels import WheelError, compressed_tag, record_digest, zipped

_SIGNATURES = ("RECORD.jws", "RECORD.p7s")
#: The wheel format asks for SHA-256 or better.
_ALGORITHMS = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s")
#: What `zipfile` raises for bytes that it cannot unpack. The last covers encryption and unknown compression.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError, RuntimeError)


class _Damaged(Exception):
    """The message says how."""


@dataclass(frozen=True)
class LibraryWheel:
    path: Path
    #: The name of its `.dist-info` folder.
    info: str
    #: Those of its file name and of its WHEEL file.
    tags: tuple[str, ...]
    #: By path, without RECORD and its signatures. What `.data/` held for site-packages has moved to the root.
    files: Mapping[str, bytes]
    #: Permissions, which are 0 for a file that was zipped without them.
    modes: Mapping[str, int]
    #: Whether its RECORD is signed.
    signed: bool

    @property
    def platform_tags(self) -> list[str]:
        return [tag for tag in self.tags if not tag.endswith("-none-any")]

    def has_module(self, name: str) -> bool:
        stem = name.replace(".", "/")
        return f"{stem}.py" in self.files or f"{stem}/__init__.py" in self.files

    def unpack(self, folder: Path) -> None:
        for name, data in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)

    def without_package(self, name: str) -> LibraryWheel:
        """Make room for the built package `name`, by dropping an earlier build. Raises if the place is taken."""
        folder = name.replace(".", "/")
        parts = folder.split("/")
        parents = ("/".join(parts[:count]) for count in range(1, len(parts)))
        # A module cannot hold a package, but a package of the module's name hides it.
        modules = [f"{parent}.py" for parent in parents if f"{parent}/__init__.py" not in self.files]
        taken = [path for path in (*modules, folder, f"{folder}.py") if path in self.files]
        inside = {
            path.removeprefix(f"{folder}/"): data for path, data in self.files.items() if path.startswith(f"{folder}/")
        }
        if inside and not is_built_package(inside):
            taken.append(f"{folder}/")
        if taken:
            raise WheelError(f"`{name}` clashes with the library's own {taken[0]} in {self.path.name}")
        kept = {path: data for path, data in self.files.items() if not path.startswith(f"{folder}/")}
        return replace(self, files=kept, modes={path: self.modes[path] for path in kept})

    def with_package(self, name: str, files: Mapping[str, bytes], tags: Sequence[str] = ()) -> tuple[str, bytes]:
        """The file name and bytes of a copy that holds a built package's files. Without `tags` it keeps its own."""
        contents = {**self.files, **{f"{name.replace('.', '/')}/{path}": data for path, data in files.items()}}
        file_name = self.path.name
        if tags:
            contents[f"{self.info}/WHEEL"] = _retagged(contents[f"{self.info}/WHEEL"], tags)
            file_name = f"{file_name.rsplit('-', 3)[0]}-{compressed_tag(tags)}.whl"
        # The metadata goes last, where a tool finds it without fetching the whole archive.
        order = sorted(contents, key=lambda path: (path.startswith(f"{self.info}/"), path))
        return file_name, zipped({path: contents[path] for path in order}, self.info, self.modes)


def read_wheel(path: Path) -> LibraryWheel:
    """Raises WheelError unless this is a whole, well-formed wheel."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise WheelError(f"{path}: cannot be read: {error.strerror}") from None
    try:
        name, version, _, named_tags = parse_wheel_filename(path.name)
    except InvalidWheelFilename:
        named_tags = frozenset()
    # A browser's second download, `...-any (1).whl`, parses as a wheel for some platform.
    if not named_tags or not re.fullmatch(r"[\w.+!-]+", path.name):
        raise WheelError(f"{path}: is not named as a wheel is, like mylib-1.0-py3-none-any.whl")
    try:
        files, modes = _unzip(data)
        info = _info_folder(files, name, str(version))
        signatures = [files.pop(f"{info}/{signature}", None) for signature in _SIGNATURES]
        _check_record(files.pop(f"{info}/RECORD"), files, info)
        tags = tuple(sorted({*map(str, named_tags), *_described_tags(files[f"{info}/WHEEL"])}))
        places = _places(list(files), info)
    except _Damaged as error:
        raise WheelError(f"{path}: is damaged: {error}") from None
    return LibraryWheel(
        path=path,
        info=info,
        tags=tags,
        files={place: files[source] for place, source in places.items()},
        modes={place: modes[source] for place, source in places.items()},
        signed=any(signature is not None for signature in signatures),
    )


def _unzip(data: bytes) -> tuple[dict[str, bytes], dict[str, int]]:
    files, modes = {}, {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for entry in archive.infolist():
                path = entry.filename
                # Windows takes a backslash for a separator, and `C:` for a drive, at any level.
                if {"", ".", ".."} & set(path.removesuffix("/").split("/")) or re.search(r"\\|(^|/)[A-Za-z]:", path):
                    raise _Damaged(f"the path {path!r} is not a plain path inside the wheel")
                if path in files:
                    raise _Damaged(f"it holds {path} twice")
                if not entry.is_dir():
                    files[path], modes[path] = archive.read(entry), entry.external_attr >> 16 & 0o777
    except _ZIP_ERRORS as error:
        raise _Damaged(f"it cannot be unzipped ({str(error) or 'it ends too soon'})") from None
    return files, modes


def _info_folder(files: Mapping[str, bytes], name: str, version: str) -> str:
    folders = {path.partition("/")[0] for path in files if path.partition("/")[0].endswith(".dist-info")}
    if len(folders) != 1:
        raise _Damaged(f"it has {len(folders)} .dist-info folders, and needs one")
    (info,) = folders
    own_name, _, own_version = info.removesuffix(".dist-info").rpartition("-")
    if (canonicalize_name(own_name), canonicalize_version(own_version)) != (name, canonicalize_version(version)):
        raise _Damaged(f"its file name does not match its folder {info}")
    for needed in ("METADATA", "WHEEL", "RECORD"):
        if f"{info}/{needed}" not in files:
            raise _Damaged(f"it lacks {info}/{needed}")
    return info


def _check_record(record: bytes, files: Mapping[str, bytes], info: str) -> None:
    try:
        rows = filter(None, csv.reader(io.StringIO(record.decode("utf-8-sig"), newline="")))
        listed = {path: (digest, size) for path, digest, size in rows}
    except (ValueError, csv.Error):
        raise _Damaged("its RECORD is not UTF-8 text with a path, a hash and a size on each line") from None
    unhashed = {f"{info}/{name}" for name in ("RECORD", *_SIGNATURES)}
    for path in listed:
        if path not in files and path not in unhashed and not path.endswith("/"):
            raise _Damaged(f"it lacks {path}, which its RECORD lists")
    for path, data in files.items():
        digest, size = listed.get(path, ("", ""))
        algorithm = digest.partition("=")[0]
        if algorithm not in _ALGORITHMS:
            raise _Damaged(f"its RECORD has no SHA-256 or better hash for {path}")
        if digest.rstrip("=") != record_digest(data, algorithm) or size not in ("", str(len(data))):
            raise _Damaged(f"{path} does not match its RECORD")


def _described_tags(description: bytes) -> list[str]:
    fields = email.message_from_bytes(description)
    if not str(fields["Wheel-Version"]).startswith("1."):
        raise _Damaged("its WHEEL file does not give a Wheel-Version of 1.x")
    return [str(tag).strip() for tag in fields.get_all("Tag", [])]


def _places(paths: Sequence[str], info: str) -> dict[str, str]:
    """Each file's path in the wheel, by its path in a copy.

    A platform wheel's root goes to `platlib`, which some systems keep apart from `purelib`. The library has to be in
    one folder with its built package, so both move to the root.
    """
    library_folders = re.compile(rf"^{re.escape(info.removesuffix('.dist-info'))}\.data/(purelib|platlib)/", re.I)
    places: dict[str, str] = {}
    for path in paths:
        other = places.setdefault(library_folders.sub("", path), path)
        if other != path:
            raise _Damaged(f"{other} and {path} install to the same place")
    for place in places:
        for slash in re.finditer("/", place):
            if place[: slash.start()] in places:
                raise _Damaged(f"{place[: slash.start()]} is both a file and a folder")
    return places


def _retagged(description: bytes, tags: Sequence[str]) -> bytes:
    lines = description.splitlines()
    kept = [line for line in lines if line and not line.lower().startswith((b"tag:", b"root-is-purelib:"))]
    return b"\n".join([*kept, b"Root-Is-Purelib: false", *(f"Tag: {tag}".encode() for tag in tags), b""])

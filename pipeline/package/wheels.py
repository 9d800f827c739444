"""Write reproducible wheels."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import re
import stat
import zipfile
from collections.abc import Mapping, Sequence


class WheelError(ValueError):
    """A library's name or version is not one that a wheel can have."""


def distribution_name(name: str) -> str:
    """The name under which pip knows a library, as a wheel's file name spells it."""
    normal = re.sub(r"[-_.]+", "_", name).strip("_").lower()
    if not re.fullmatch(r"[a-z0-9_]+", normal):
        raise WheelError(f"`{name}` cannot name a wheel, which takes only ASCII letters and digits, `_` and `.`")
    return normal


def _normal_version(version: str | None) -> str:
    from packaging.version import InvalidVersion, Version

    try:
        return str(Version(version or "0"))
    except InvalidVersion:
        raise WheelError(f"`{version}` cannot be a wheel's version, which looks like 1.0.0 or 2.1rc1") from None


def _file_name(stem: str, tags: Sequence[str]) -> str:
    columns = zip(*(tag.split("-") for tag in tags), strict=True)
    return f"{stem}-{'-'.join('.'.join(sorted(set(column))) for column in columns)}.whl"


def _record(files: Mapping[str, bytes], own_name: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        rows.writerow((name, f"sha256={digest}", len(data)))
    rows.writerow((own_name, "", ""))
    return text.getvalue().encode()


def wheel(
    name: str, version: str | None, tags: Sequence[str], files: Mapping[str, bytes], requires: Sequence[str]
) -> tuple[str, bytes]:
    """A wheel's file name and bytes. A tag looks like `cp311-abi3-manylinux_2_17_x86_64`."""
    name, version = distribution_name(name), _normal_version(version)
    metadata = [
        *("Metadata-Version: 2.1", f"Name: {name.replace('_', '-')}", f"Version: {version}"),
        *("Summary: Kernels compiled by kernelyard", "Requires-Python: >=3.11"),
        *(f"Requires-Dist: {requirement}" for requirement in requires),
    ]
    pure = all(tag.endswith("-any") for tag in tags)
    description = ["Wheel-Version: 1.0", "Generator: kernelyard", f"Root-Is-Purelib: {str(pure).lower()}"]
    description += [f"Tag: {tag}" for tag in tags]

    info = f"{name}-{version}.dist-info"
    contents = dict(sorted(files.items()))
    contents[f"{info}/METADATA"] = "\n".join([*metadata, ""]).encode()
    contents[f"{info}/WHEEL"] = "\n".join([*description, ""]).encode()
    contents[f"{info}/RECORD"] = _record(contents, f"{info}/RECORD")

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in contents.items():
            entry = zipfile.ZipInfo(path)  # dated 1980
            entry.external_attr = (stat.S_IFREG | (0o755 if path.endswith(".so") else 0o644)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return _file_name(f"{name}-{version}", tags), buffer.getvalue()

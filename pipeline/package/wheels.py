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

#: The zip format's number for the system whose file modes an entry has.
_UNIX = 3


class WheelError(ValueError):
    """A name, a version or a file is not one that a wheel can have."""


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


def compressed_tag(tags: Sequence[str]) -> str:
    """Several tags as a wheel's file name spells them."""
    columns = zip(*(tag.split("-") for tag in tags), strict=True)
    return "-".join(".".join(sorted(set(column))) for column in columns)


def record_digest(data: bytes, algorithm: str = "sha256") -> str:
    digest = base64.urlsafe_b64encode(hashlib.new(algorithm, data).digest()).rstrip(b"=").decode()
    return f"{algorithm}={digest}"


def _record(files: Mapping[str, bytes], own_name: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for name, data in files.items():
        rows.writerow((name, record_digest(data), len(data)))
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
    return f"{name}-{version}-{compressed_tag(tags)}.whl", zipped(contents, info, {})


def zipped(files: Mapping[str, bytes], info: str, modes: Mapping[str, int]) -> bytes:
    """The files in this order, then a RECORD in the folder `info`. `modes` has the permissions that are already set."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in {**files, f"{info}/RECORD": _record(files, f"{info}/RECORD")}.items():
            entry = zipfile.ZipInfo(path)  # dated 1980
            entry.create_system = _UNIX
            entry.external_attr = (stat.S_IFREG | (modes.get(path) or (0o755 if path.endswith(".so") else 0o644))) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()

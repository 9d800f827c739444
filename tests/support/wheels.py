"""Wheels as a build backend might write them, and a small library to put in one."""

import base64
import hashlib
import zipfile

from wheel.wheelfile import WheelFile

INFO = "my_lib-1.0.dist-info"
NAME = "my_lib-1.0-py3-none-any.whl"

LIBRARY = {
    "mylib/__init__.py": b"from importlib.metadata import version\n\n__version__ = version('my-lib')\n",
    "mylib/core.py": b"from mylib.pieces import square\r\n\r\ndef norm(x, y):\r\n    return square(x) + square(y)\r\n",
    "mylib/pieces.py": b"def square(x):\n    return x * x\n",
}
METADATA = {
    f"{INFO}/METADATA": "Metadata-Version: 2.1\nName: my-lib\nVersion: 1.0\nAuthor: Zoë\n\nText.\n".encode(),
    f"{INFO}/WHEEL": b"Wheel-Version: 1.0\r\nGenerator: test\r\nRoot-Is-Purelib: true\r\nTag: py3-none-any\r\n\r\n",
}


def write_wheel(path, files, unrecorded=None, modes=None):
    """`unrecorded` changes the archive after RECORD is made. None there removes a file."""
    files = METADATA | files
    digests = {name: base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode() for name, data in files.items()}
    rows = [f"{name},sha256={digests[name].rstrip('=')},{len(data)}\n" for name, data in files.items()]
    files[f"{INFO}/RECORD"] = "".join([*rows, f"{INFO}/RECORD,,\n"]).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (files | (unrecorded or {})).items():
            if data is not None:
                entry = zipfile.ZipInfo(name, (2020, 1, 1, 0, 0, 0))
                entry.external_attr = (modes or {}).get(name, 0o100644) << 16
                archive.writestr(entry, data)
    return path


def contents(path):
    """A wheel's files, which are checked against its RECORD."""
    with WheelFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}

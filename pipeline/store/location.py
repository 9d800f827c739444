"""Which store a command uses."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

DEFAULT = ".kernelyard"


def locate(option: str | None) -> Path | str:
    """The store's absolute path, or its URL."""
    given = option or os.environ.get("KERNELYARD_STORE")
    if not given:
        if _writable(Path(DEFAULT)):
            return Path(DEFAULT).absolute()
        import platformdirs

        return platformdirs.user_cache_path("kernelyard") / "store"
    if given.startswith("file://"):
        from urllib.request import url2pathname

        url = urlsplit(given)
        # On Windows, people also write `file://C:/store`.
        return Path(url2pathname(f"/{url.netloc}{url.path}" if os.path.splitdrive(url.netloc)[0] else url.path))
    return given if "://" in given else Path(os.path.abspath(os.path.expanduser(given)))


def shown(location: Path | str) -> str:
    """The location without the credentials that a URL may hold."""
    if isinstance(location, Path):
        return str(location)
    return re.sub(r"://[^?]*@", "://", location).partition("?")[0]


def without_queries(message: str) -> str:
    """Azure's errors quote the URL of the request, whose query can be a signature that gives access."""
    return re.sub(r"(://[^\s?]*)\?[^\s']*", r"\1", message)


def _writable(path: Path) -> bool:
    folder = path if os.path.lexists(path) else path.parent
    return folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)

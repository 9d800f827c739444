"""The hash function of cache keys."""

from __future__ import annotations

import hashlib


def digest(*parts: str | bytes) -> str:
    encoded = [part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part for part in parts]
    return hashlib.sha256(b"".join([b"%d:%b" % (len(data), data) for data in encoded])).hexdigest()[:32]

"""Say how two sets of facts differ. A *fact* is one thing that code depends on, named and shown for a person."""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Mapping

#: By name. Whatever follows `UNSHOWN` in a name only tells namesakes apart.
Facts = Mapping[str, str]

UNSHOWN = "\0"
_MOST_SHOWN = 3


def opaque(text: str) -> str:
    """The value of a fact that is too long to show."""
    return UNSHOWN + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:10]


def encode(facts: Facts) -> bytes:
    return zlib.compress(json.dumps(facts).encode())


def decode(data: bytes) -> Facts:
    return json.loads(zlib.decompress(data)) if data else {}


def distance(before: Facts, now: Facts) -> int:
    return len(before.items() ^ now.items())


def changes(before: Facts, now: Facts) -> str:
    """Empty if nothing differs."""
    found = [_change(name, before[name], value) for name, value in now.items() if before.get(name, value) != value]
    found = found or [
        *(f"{_shown(name)} is new" for name in now if name not in before),
        *(f"{_shown(name)} is gone" for name in before if name not in now),
    ]
    found = list(dict.fromkeys(found))
    more = [f"and {len(found) - _MOST_SHOWN} more"] * (len(found) > _MOST_SHOWN)
    return "; ".join([*found[:_MOST_SHOWN], *more])


def _change(name: str, before: str, now: str) -> str:
    values = "" if UNSHOWN in before + now else f" from {before} to {now}"
    return f"{_shown(name)} changed{values}"


def _shown(name: str) -> str:
    return name.partition(UNSHOWN)[0]

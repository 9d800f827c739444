"""Suggest the name that was meant."""

from __future__ import annotations

from collections.abc import Iterable


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message that offers the nearest of the known names, or nothing if none is near."""
    import difflib

    lowered = {candidate.lower(): candidate for candidate in sorted(known)}
    nearest = difflib.get_close_matches(name.lower(), lowered, n=1)
    return f"; did you mean `{lowered[nearest[0]]}`?" if nearest else ""

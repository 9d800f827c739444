"""Python's recursion limit. This imports no IR, since a build with nothing to compile loads it too."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Room for stages that recurse over long expressions and call chains, whose sizes are limited elsewhere."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, 12_000))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)

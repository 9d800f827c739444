"""Figures that a stage reports about its own work, for the `metrics` column of its timing row."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_current: ContextVar[dict[str, float] | None] = ContextVar("metrics", default=None)


@contextmanager
def collecting() -> Iterator[dict[str, float]]:
    """Gather what is reported inside the block. Outside one, reports are dropped."""
    metrics: dict[str, float] = {}
    token = _current.set(metrics)
    try:
        yield metrics
    finally:
        _current.reset(token)


def add(name: str, amount: float = 1) -> None:
    metrics = _current.get()
    if metrics is not None:
        metrics[name] = metrics.get(name, 0.0) + amount


@contextmanager
def timed(name: str) -> Iterator[None]:
    """Add the block's CPU seconds to the metric `<name>_s`."""
    start = time.thread_time()
    try:
        yield
    finally:
        add(f"{name}_s", time.thread_time() - start)

"""Ask every pack for a function, and only then Numba's own cache.

Each pack wraps a function's cache in a *layer*. A layer that holds another version of the function does not pass the
request on, since Numba's cache could be stale, and that would hide the packs below it. So a `Stack` goes on top of all
the layers and asks each by itself.

Every pack has its own copy of this code, from any release. All that they may assume of each other is that a layer
keeps what it wraps in `_own` and has a `_supplier`, and that a stack keeps it in `_top_layer`.
"""

from __future__ import annotations

from typing import Any


class _Probe:
    """Stands below a layer, to see whether it passes a request on."""

    asked = False

    def load_overload(self, sig: Any, context: Any) -> None:
        self.asked = True

    def save_overload(self, sig: Any, result: Any) -> None:
        pass


class Stack:
    def __init__(self, top_layer: Any) -> None:
        self._top_layer = top_layer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._top_layer, name)

    def load_overload(self, sig: Any, context: Any) -> Any:
        layers, own = _unstack(self._top_layer)
        try:
            return _load(layers, own, sig, context)
        finally:
            for layer, below in zip(layers, [*layers[1:], own], strict=True):
                layer._own = below


def _load(layers: list[Any], own: Any, sig: Any, context: Any) -> Any:
    for layer in layers:
        layer._own = _Probe()
        if (result := layer.load_overload(sig, context)) is not None:
            for other in layers:
                if hasattr(type(other), "forget"):
                    other.forget(sig)
            return result
    for layer in layers:
        if hasattr(type(layer), "unserved"):
            layer.unserved(sig)
    result = own.load_overload(sig, context) if all(layer._own.asked for layer in layers) else None
    if result is not None:
        for layer in layers:
            layer.save_overload(sig, result)
    return result


def is_layer(cache: Any) -> bool:
    return not {"_supplier", "_top_layer"}.isdisjoint(getattr(cache, "__dict__", ()))


def _unstack(cache: Any) -> tuple[list[Any], Any]:
    """The layers from the top down, and Numba's cache."""
    layers = []
    while is_layer(cache):
        if "_top_layer" in vars(cache):
            cache = cache._top_layer
        else:
            layers.append(cache)
            cache = cache._own
    return layers, cache

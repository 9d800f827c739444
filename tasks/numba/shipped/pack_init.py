"""Precompiled code for a library that uses Numba. Importing this package, before the library, switches it on.

`__target__` names the CPU target in use, or is None if the pack is not used, and `stats()` counts its hits and
misses. kernelyard wrote this folder.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence

#: The warning that says why the pack is not used, once it has been issued.
_complaints: list[str] = []
_state: dict[str, str | None] = {}
_counts = {"hits": 0, "misses": 0}
#: `kernelyard verify` puts a dict here, to be told each miss's cause by name and signature.
_causes: dict[tuple[str, str], str] | None = None


def stats() -> dict[str, int]:
    """How many functions and ufunc loops this pack has supplied, and how many of its library's no pack could."""
    return dict(_counts)


def __getattr__(name: str) -> str | None:
    if name != "__target__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return None if _complaints else _activate()


def _complain(reason: object) -> None:
    if not _complaints:
        _complaints.append(f"the pack {__name__} is not used, so Numba will compile: {reason}")
        if os.environ.get("KERNELYARD_PACKS") == "strict":
            raise RuntimeError(f"the pack {__name__} cannot be used: {reason} (KERNELYARD_PACKS=strict)")
        warnings.warn_explicit(_complaints[0], RuntimeWarning, _FOLDER, 0, module=__name__)


def _activate() -> str | None:
    import numba  # noqa: F401  (Importing it may lead back here.)

    if "target" not in _state:
        _state["target"] = None
        try:
            from .activation import Tally, activate

            tally = Tally(_modules, _refusals, _counts, _causes)
            _state["target"] = activate(_FOLDER, _built_with, _targets, tally, _complain)
        except Exception as error:
            if isinstance(error, Warning) or _complaints:
                raise
            _complain(f"{_FOLDER} is damaged ({error!r}); install the pack again")
    return _state["target"]


def _start(
    modules: Sequence[str],
    built_with: Mapping[str, str],
    targets: Sequence[tuple[str, str, str, str, bool, str]],
    refusals: Mapping[str, str],
) -> None:
    _modules.extend(modules)
    _refusals.update(refusals)
    _built_with.update(built_with)
    _targets.extend(targets)
    if os.environ.get("KERNELYARD_NO_PACKS", "") not in ("", "0"):
        _state["target"] = None
        return
    if (mode := os.environ.get("KERNELYARD_PACKS", "")) not in ("", "explain", "strict"):
        warnings.warn(f"KERNELYARD_PACKS is {mode!r}, not explain or strict, and is ignored", RuntimeWarning, 2)
    try:
        from .import_hook import watch
    except Exception as error:
        _complain(f"{_FOLDER} is damaged ({error!r}); install the pack again")
    else:
        watch(modules, _activate)


_FOLDER = os.path.dirname(os.path.abspath(__file__))
_modules: list[str] = []
#: Why the build could not store a function, by its name.
_refusals: dict[str, str] = {}
_built_with: dict[str, str] = {}
_targets: list[tuple[str, str, str, str, bool, str]] = []

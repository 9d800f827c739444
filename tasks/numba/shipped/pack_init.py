"""Precompiled code for a library that uses Numba. Importing this package, before the library, switches it on.

`__target__` names the CPU target in use, or is None if the pack is not used. kernelyard wrote this folder.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence

#: The warning that says why the pack is not used, once it has been issued.
_complaints: list[str] = []
_state: dict[str, str | None] = {}


def __getattr__(name: str) -> str | None:
    if name != "__target__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return None if _complaints else _activate()


def _complain(reason: object) -> None:
    if not _complaints:
        _complaints.append(f"the pack {__name__} is not used, so Numba will compile: {reason}")
        warnings.warn_explicit(_complaints[0], RuntimeWarning, _FOLDER, 0, module=__name__)


def _activate() -> str | None:
    import numba  # noqa: F401  (Importing it may lead back here.)

    if "target" not in _state:
        _state["target"] = None
        try:
            from .activation import activate

            _state["target"] = activate(_FOLDER, _built_with, _targets, _complain)
        except Exception as error:
            if isinstance(error, Warning):
                raise
            _complain(f"{_FOLDER} is damaged ({error!r})")
    return _state["target"]


def _start(
    modules: Sequence[str], built_with: Mapping[str, str], targets: Sequence[tuple[str, str, str, str, bool, str]]
) -> None:
    _built_with.update(built_with)
    _targets.extend(targets)
    if os.environ.get("KERNELYARD_NO_PACKS", "") not in ("", "0"):
        _state["target"] = None
        return
    try:
        from .import_hook import watch
    except Exception as error:
        _complain(f"{_FOLDER} is damaged ({error!r})")
    else:
        watch(modules, _activate)


_FOLDER = os.path.dirname(os.path.abspath(__file__))
_built_with: dict[str, str] = {}
_targets: list[tuple[str, str, str, str, bool, str]] = []

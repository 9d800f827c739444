"""Make an exception of what a kernel passed to `ky_fail`."""

from __future__ import annotations

import functools
import sys
from typing import Any

from .values import look_up

#: In the place of a module: a built-in class that stands for a limit of compiled code.
LIMIT = "<limit>"


@functools.cache
def _stand_in(module: str, name: str, base: type) -> type[BaseException]:
    return type(name.rpartition(".")[2], (base,), {"__module__": module, "__qualname__": name})


def make(spelling: str, arguments: list[object]) -> BaseException:
    module, name, *base = spelling.split(":")
    # The package must not need the kernels' source, so a class of the user's own is never imported.
    module = "builtins" if module == LIMIT else module
    if not base or module in sys.modules or module.partition(".")[0] in sys.stdlib_module_names:
        try:
            found = look_up(module, name)
        except (AttributeError, ImportError):
            if not base:
                raise
        else:
            if isinstance(found, type) and issubclass(found, BaseException):
                return found(*arguments)
    return _stand_in(module, name, look_up(*base[:2]))(*arguments)


def before_running(refusal: TypeError) -> TypeError:
    """Mark the refusal of a call, so that the dispatcher can tell it from an exception that the kernel raises."""
    refusal._kernel_has_not_run = True  # type: ignore[attr-defined]
    return refusal


def _argument(template: str, values: list[object]) -> object:
    if template.startswith("\x1f"):
        return values[int(template[1:])]
    if template.startswith("\x1d"):
        return look_up(*template[1:].split(":"))
    return template.format(*values)


def exception(spelling: str, text: bytes, values: list[object]) -> BaseException:
    if isinstance(raised := values and values[0], BaseException):
        return raised
    templates = text.decode("utf-8", "surrogatepass").split("\x1e")[:-1]
    return make(spelling, [_argument(template, values) for template in templates])


def traced(kernel: str, spelling: str, text: bytes, values: list[object], positions: list[str]) -> BaseException:
    cause: Any = values.pop() if text.endswith(b"^") else None
    made = exception(spelling, text, values)
    if cause is not None:
        made.__cause__ = cause
    try:
        from .tracebacks import traceback  # It needs `ast`, which would slow every import of a package.
    except ImportError:  # Python is shutting down, or the package's folder has gone.
        return made
    return made.with_traceback(traceback(kernel, positions))


def with_spelling(raised: BaseException, is_limit: bool) -> tuple[BaseException, bytes]:
    """For an exception from Python's own code, the `error` that stands for it in `ky_fail`."""
    # An `except` matches by these, so a limit has none.
    classes = () if is_limit else (f"{cls.__module__}:{cls.__qualname__}" for cls in type(raised).__mro__)
    return raised, f"!:!:{':'.join(classes)}\0\0".encode(errors="replace")

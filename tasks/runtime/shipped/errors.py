"""Make an exception of what a kernel passed to `ky_fail`."""

from __future__ import annotations

import functools
import sys

from .values import look_up


@functools.cache
def _stand_in(module: str, name: str, base: type) -> type[BaseException]:
    return type(name.rpartition(".")[2], (base,), {"__module__": module, "__qualname__": name})


def _make(spelling: str, arguments: list[object]) -> BaseException:
    module, name, *base = spelling.split(":")
    # The package must not need the kernels' source, so a class of the user's own is never imported.
    if not base or module in sys.modules:
        try:
            found = look_up(module, name)
        except AttributeError:
            if not base:
                raise
        else:
            if isinstance(found, type) and issubclass(found, BaseException):
                return found(*arguments)
    return _stand_in(module, name, look_up(*base))(*arguments)


def _argument(template: str, values: list[object]) -> object:
    if template.startswith("\x1f"):
        return values[int(template[1:])]
    if template.startswith("\x1d"):
        return look_up(*template[1:].split(":"))
    return template.format(*values)


def exception(spelling: str, text: bytes, values: list[object]) -> BaseException:
    templates = text.decode("utf-8", "surrogatepass").split("\x1e")[:-1]
    return _make(spelling, [_argument(template, values) for template in templates])


def traced(kernel: str, spelling: str, text: bytes, values: list[object], positions: list[str]) -> BaseException:
    made = exception(spelling, text, values)
    try:
        from .tracebacks import traceback  # It needs `ast`, which would slow every import of a package.
    except ImportError:  # Python is shutting down, or the package's folder has gone.
        return made
    return made.with_traceback(traceback(kernel, positions))

"""The source of functions that a library makes with `exec` or from a syntax tree, which no file holds."""

from __future__ import annotations
import __future__

import ast
import sys
import warnings
from contextlib import suppress
from types import CodeType
from typing import Any

#: Each text that was compiled, and each syntax tree with the text that it had then.
_seen: list[tuple[Any, str | bytes]] = []


def start_remembering() -> None:
    """For the child process only, since a hook cannot be removed."""
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "compile":
        return
    source, file = arguments
    if isinstance(source, ast.Module):
        with suppress(Exception):  # `compile` itself will say what is wrong with it.
            _seen.append((source, ast.unparse(source)))
    elif isinstance(source, str | bytes) and str(file).startswith("<") and file != "<unknown>":
        _seen.append((source, source))


def text_of(code: CodeType) -> tuple[str, CodeType] | None:
    """The text that this code was compiled from, if that is known, with the code that the text itself gives."""
    for source, text in reversed(_seen.copy()):
        text = text.decode(errors="replace") if isinstance(text, bytes) else text
        if code.co_name.strip("<>") in text and code in (made := _functions_in(source, code)):
            return text, _functions_in(text, code)[made.index(code)]
    return None


def _functions_in(source: Any, like: CodeType) -> list[CodeType]:
    count = len(_seen)
    try:
        with warnings.catch_warnings(action="ignore"):
            codes = [
                compile(
                    source, "<text>", "exec", like.co_flags & __future__.annotations.compiler_flag, dont_inherit=True
                )
            ]
    except (SyntaxError, ValueError):
        return []
    finally:
        del _seen[count:]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return codes

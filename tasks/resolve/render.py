"""Show a CompileError to the kernel's author, at its place in their own file."""

from __future__ import annotations

import ast
import os
import unicodedata
from collections.abc import Iterator

from kernelyard.tasks.model.diagnostics import CompileError, Site
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.resolve import syntax
from kernelyard.tasks.resolve.results import Origin, SourceMap

#: Line, column, end line and end column. Columns count UTF-8 bytes, as in `ast`.
Span = tuple[int, int, int, int]

_MAX_WIDTH = 160
_MAX_CALLERS = 8


def render(error: CompileError, sources: SourceMap, kernel: str, signature: Signature | None = None) -> str:
    """A job's errors, each with its message, its source line with carets, its call chain and its hint."""
    return "\n\n".join(_render(each, sources, kernel, signature) for each in (error, *error.others))


def _render(error: CompileError, sources: SourceMap, kernel: str, signature: Signature | None) -> str:
    frames = [(site, sources[site.function]) for site in _chain(error.site) if site.function in sources]
    lines = [f"error: {error.message}"]
    if frames:
        lines += _excerpt(*frames[0])
    names = [_function_at(site, origin) for site, origin in frames]
    # The outermost frame is the kernel, unless that is a partial.
    if frames and frames[-1][0].caller is None:
        names.pop()
    if len(names) > _MAX_CALLERS:
        names[_MAX_CALLERS - 2 : -1] = [f"{len(names) - _MAX_CALLERS + 1} more"]
    job = kernel if signature is None else f"{kernel}({', '.join(map(str, signature))})"
    lines.append(f"  in {', called from '.join([*names, job])}")
    if error.hint:
        lines.append(f"  hint: {error.hint}")
    return "\n".join(lines)


def locate(site: Site, origin: Origin) -> Span:
    """Where a site of the normalised text stands in the user's file."""
    with deep_recursion():
        written = syntax.strip(_definition(origin), origin.hoisted)
        normalised = ast.parse(ast.unparse(written)).body[0]
    best = _span(written)
    # The two trees have one shape, and the walk is breadth-first, so the last node around the site is the tightest.
    for old, new in zip(ast.walk(written), ast.walk(normalised), strict=False):
        if type(old) is not type(new):
            break
        if hasattr(old, "lineno"):
            around = _span(new)
            if around[:2] <= (site.line, site.column) and (site.end_line, site.end_column) <= around[2:]:
                best = _span(old)
    return best[0] + origin.offset, best[1], best[2] + origin.offset, best[3]


def _chain(site: Site | None) -> Iterator[Site]:
    while site:
        yield site
        site = site.caller


def _function_at(site: Site, origin: Origin) -> str:
    """The innermost function around a site, which may be a nested one."""
    return max(run for run in origin.lines if run[0] <= site.node)[2]


def _definition(origin: Origin) -> syntax.Definition:
    return syntax.definition_at(origin.source, origin.line, origin.column)


def _span(node: ast.AST) -> Span:
    line, column, end_line, end_column = (getattr(node, name) for name in ast.expr._attributes)
    return line, column, end_line, end_column


def _excerpt(site: Site, origin: Origin) -> list[str]:
    line, column, end_line, end_column = locate(site, origin)
    data = origin.source.split("\n")[line - origin.offset - 1].rstrip().encode()
    end = end_column if end_line == line else len(data)
    before, marked, after = (part.decode(errors="replace") for part in (data[:column], data[column:end], data[end:]))
    heading = f"  {_shown(origin.path)}:{line}:{len(before) + 1}"
    if len(data) > _MAX_WIDTH:
        half = _MAX_WIDTH // 2
        before = before if len(before) <= half else f"...{before[-half:]}"
        marked, after = (marked, after) if len(marked) <= half else (marked[:half], "...")
        after = after if len(after) <= half else f"{after[:half]}..."
    start = _width(before)
    carets = "^" * max(1, _width(before + marked) - start)
    return [heading, f"     | {(before + marked + after).expandtabs(4)}", f"     | {' ' * start}{carets}"]


def _width(text: str) -> int:
    """How many cells of a terminal the text fills."""
    visible = (character for character in text.expandtabs(4) if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in visible)


def _shown(path: str) -> str:
    here = os.getcwd().rstrip(os.sep) + os.sep
    return path[len(here) :] if os.path.normcase(path).startswith(os.path.normcase(here)) else path

"""The author's own lines, beside IR or with notes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from rich.cells import cell_len

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.types import Type
from kernelyard.tasks.resolve import syntax
from kernelyard.tasks.resolve.render import Span, locate
from kernelyard.tasks.resolve.results import Origin, SourceMap
from kernelyard.tasks.tools.views.subject import Note, Subject

#: Types line up after the code, unless a line is longer than this.
_MAX_COLUMN = 72


class Listing:
    def __init__(self, sources: SourceMap) -> None:
        self._sources = sources
        self._locate = cache(lambda site: locate(site, sources[site.function]))

    def _place(self, site: Site | None) -> tuple[Origin, Span] | None:
        """The innermost place in the chain that the author wrote."""
        while site is not None and site.function not in self._sources:
            site = site.caller
        return site and (self._sources[site.function], self._locate(site._replace(label="", caller=None)))

    def commentator(self) -> Callable[[Statement], str | None]:
        """Gives a statement's source line, when that is not the last one given."""
        last = None

        def comment(s: Statement) -> str | None:
            nonlocal last
            place = self._place(s.site) if s.op not in (flow.YIELD, flow.CONTINUE) else None
            if place is None or (place[0], place[1][0]) == last:
                return None
            last = origin, number = place[0], place[1][0]
            return f"{number}: {_line(origin, number).strip()}"

        return comment

    def annotated(self, subject: Subject, result: Type, notes: Iterable[Note]) -> str:
        placed: dict[Origin, list[tuple[Span, Note]]] = {
            self._sources[key]: [] for key in subject.functions if key in self._sources
        }
        for note in notes:
            if place := self._place(note.site):
                placed[place[0]].append((place[1], note))
        heading = f"{subject.name}({', '.join(map(str, subject.signature))}) -> {result}, in group {subject.group.name}"
        return "\n".join([heading, *(line for item in placed.items() for line in _function(*item))]) + "\n"


def _line(origin: Origin, number: int) -> str:
    return origin.source.split("\n")[number - origin.offset - 1].rstrip()


def _function(origin: Origin, notes: list[tuple[Span, Note]]) -> Iterator[str]:
    types: dict[int, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    marks: dict[int, dict[tuple[Span, str], None]] = defaultdict(dict)
    for span, note in sorted(notes, key=lambda item: item[0]):
        if note.variable:
            types[span[0]][note.variable][note.text] = None
        else:
            marks[span[0]][span, note.text] = None

    last = syntax.definition_at(origin.source, origin.line, origin.column).end_lineno or origin.line
    lines = {number: _line(origin, number) for number in range(origin.offset + origin.line, origin.offset + last + 1)}
    column = min(_MAX_COLUMN, max((_width(lines[number]) for number in types if number in lines), default=0))
    yield from ("", origin.path)
    for number, line in lines.items():
        typed = ", ".join(f"{name}: {' or '.join(kinds)}" for name, kinds in types[number].items())
        comment = f"{' ' * (column - _width(line))}  # {typed}" if typed else ""
        yield f"{number:5} | {line.expandtabs(4)}{comment}".rstrip()
        for (_, start, end_line, end), text in marks[number]:
            before, through = (line.encode()[:stop].decode() for stop in (start, end if end_line == number else None))
            yield f"      | {' ' * _width(before)}{'^' * max(1, _width(through) - _width(before))} {text}"


def _width(text: str) -> int:
    return cell_len(text.expandtabs(4))

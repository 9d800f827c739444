"""A comparison as a table or as Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kernelyard.pipeline.report import formatting, terminal
from kernelyard.pipeline.report.comparison import Change, Comparison, Disappearance, JobFailure
from kernelyard.pipeline.report.formatting import Table

#: Of each kind. JSON has them all.
_MAX_ROWS = 25
_MESSAGE_LENGTH = 200
_MEASURES = {"compile": "compile time", "run": "run time", "size": "object size", "first_result": "first result"}
_HEADINGS = {
    Change: ("what", "before", "after", "change", "range"),
    JobFailure: ("stage", "message"),
    Disappearance: ("what",),
}
_MARKUP = re.compile(r"[\\`*_\[\]|~$#@]")

_Item = Change | JobFailure | Disappearance


def show_table(comparison: Comparison) -> None:
    terminal.say(f"{comparison.before} to {comparison.after}")
    for line in remarks(comparison):
        terminal.say(line)
    for headings, rows, texts, more in tables(comparison):
        terminal.show(headings, rows, texts)
        if more:
            terminal.say(f"and {more:,} more, which --format json lists")
    terminal.say(f"\n{conclusion(comparison)}")


def markdown(comparison: Comparison) -> str:
    blocks = [f"### {_escaped(comparison.before)} to {_escaped(comparison.after)}", conclusion(comparison)]
    blocks.append("\n".join(f"- {_escaped(line)}" for line in remarks(comparison)))
    for headings, rows, texts, more in tables(comparison):
        rule = ["---" if column < texts else "---:" for column in range(len(headings))]
        lines = [headings, rule, *([_escaped(cell) for cell in row] for row in rows)]
        blocks += "\n".join(f"| {' | '.join(line)} |" for line in lines), f"And {more:,} more." if more else ""
    return "\n\n".join(filter(None, blocks))


def remarks(comparison: Comparison) -> list[str]:
    return [*(f"warning: {text}" for text in comparison.warnings), *(f"note: {text}" for text in comparison.notes)]


def _kinds(comparison: Comparison) -> dict[str, Sequence[_Item]]:
    names = ("broken", "slower", "bigger", "disappeared", "fixed", "faster", "smaller")
    return {name: items for name in names if (items := getattr(comparison, name))}


def conclusion(comparison: Comparison) -> str:
    found = ", ".join(f"{len(items):,} {name}" for name, items in _kinds(comparison).items())
    counts = [formatting.count(number, _MEASURES[name]) for name, number in comparison.compared.items() if number]
    if not counts:
        return f"{found or 'Nothing broke'}; no job was built in both runs, so no time was compared."
    return f"{found or 'No change beyond the noise'}; compared {', '.join(counts)}."


def tables(comparison: Comparison, limit: int = _MAX_ROWS) -> Iterator[Table]:
    kinds = _kinds(comparison)
    several = len({item.library for items in kinds.values() for item in items}) > 1
    for name, items in kinds.items():
        rows = [(*_job(item, several), *_cells(item)) for item in items[:limit]]
        rest = _HEADINGS[type(items[0])]
        yield Table((name, "group", "target", *rest), rows, 4 + ("message" in rest), len(items) - len(rows))


def _job(item: _Item, with_library: bool) -> Sequence[str]:
    owner = f"{item.library}." if with_library and item.kernel else "" if item.kernel else f"{item.library}"
    return f"{owner}{item.kernel or ''}{item.signature or ''}", item.dialect_group or "", item.target or ""


def _cells(item: _Item) -> Sequence[str]:
    if isinstance(item, Disappearance):
        return (item.what,)
    if isinstance(item, JobFailure):
        return item.stage, item.message.partition("\n")[0][:_MESSAGE_LENGTH]
    what = _MEASURES[item.measure] + (f" on {item.arguments}" if item.arguments else "")
    if item.measure == "size":
        return what, f"{item.before:,.0f} B", f"{item.after:,.0f} B", f"{item.percent:+.1f}%", "exact"
    return (
        f"{what}, same code" if item.same_code else what,
        *map(formatting.seconds, (item.before, item.after)),
        f"{item.percent:+,.0f}%",
        f"{item.low:+,.0f}% to {item.high:+,.0f}%",
    )


def _escaped(text: str) -> str:
    text = " ".join(formatting.printable(text).split())
    return _MARKUP.sub(r"\\\g<0>", text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))

"""A build's failures as text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kernelyard.pipeline.model.summary import Failure
from kernelyard.pipeline.report import formatting


def format_failures(failures: Sequence[Failure]) -> Iterator[str]:
    """One paragraph for each distinct message, naming the jobs that failed with it."""
    by_message: dict[tuple[str, str], list[Failure]] = defaultdict(list)
    for failure in failures:
        by_message[failure.stage, failure.message].append(failure)
    for (stage, message), stopped in by_message.items():
        facts = [
            _distinct_names([failure.kernel for failure in stopped]),
            _distinct_names([failure.signature for failure in stopped]),
            _distinct_names([failure.dialect_group for failure in stopped], "group "),
            _distinct_names([failure.target for failure in stopped], "target "),
        ]
        text = message if message.startswith("error: ") else f"error: {message}"
        yield f"{text}\n  {stage} failed for {'; '.join(filter(None, facts)) or 'the library'}\n"


def _distinct_names(values: Sequence[str | None], prefix: str = "") -> str:
    names = [value for value in dict.fromkeys(values) if value]
    return prefix + formatting.first_few(names, 3) if names else ""

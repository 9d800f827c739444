"""Put into words why a recording is out of date, and why functions stay with the JIT."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.engines.numba.recordings import Source, past_chains
from kernelyard.pipeline.engines.numba.worker_inputs import locator_of
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.numba.inputs import ENVIRONMENT, Input
from kernelyard.tasks.numba.model import Declaration, Recording, Refusal
from kernelyard.tasks.numba.shipped import differences

_MOST_FILES = 3


class Causes:
    """Compares with the last build that had the same source."""

    def __init__(self, config: Config, session: Session) -> None:
        self._config, self._session = config, session

    @cached_property
    def _chains(self) -> list[list[str]]:
        return list(past_chains(self._config, self._session))

    def _recording(self, key: str) -> Recording | None:
        return self._session.fetch([key]).get(key)

    def of(self, source: Source) -> str:
        """Why it has no recording."""
        keys = [*(chain[-1] for chain in self._chains if chain[0] == source.keys[0]), *reversed(source.keys[:-1])]
        for recording in filter(None, map(self._recording, keys)):
            before = {(read.anchor, read.path): read for read in recording.inputs}
            if changed := locator_of(self._config).changed(recording.inputs):
                found = [_change(before[now.anchor, now.path], now) for now in changed[:_MOST_FILES]]
                more = [f"and {len(changed) - _MOST_FILES} more"] * (len(changed) > _MOST_FILES)
                return "; ".join([*found, *more])
        return "not recorded yet"

    def of_declared(self, declaration: Declaration, signature: Signature) -> str | None:
        """None unless the last build's `[[kernel]]` tables lacked it."""
        if self._last_declarations is None:
            return None
        alike = [one for one in self._last_declarations if one.pattern == declaration.pattern]
        if not alike:
            return "a new kernel"
        return None if any(signature in one.signatures for one in alike) else "a new signature"

    @cached_property
    def _last_declarations(self) -> tuple[Declaration, ...] | None:
        recording = self._recording(self._chains[0][-1]) if self._chains else None
        return recording.declarations if recording else None


def _change(before: Input, now: Input) -> str:
    """A variable's values are not kept, since they may be secret."""
    if now.anchor == ENVIRONMENT:
        return f"the variable {now.path} has changed"
    detail = before.facts and now.facts and differences.changes(*map(differences.decode, (before.facts, now.facts)))
    return f"{now.path} has changed: {detail!s}" if detail else f"{now.path} has changed"


def listed(refusals: Iterable[Refusal]) -> Iterator[str]:
    """A line for each, or one for a function's many signatures that have the same reason."""
    signatures: dict[tuple[str, str], list[str]] = defaultdict(list)
    for one in dict.fromkeys(refusals):
        signatures[one.kernel, one.reason].append(one.signature)
    for (kernel, reason), found in signatures.items():
        many = len(found) > 3
        for signature in [f"{found[0]} and {len(found) - 1} more signatures"] if many else found:
            yield f"{kernel}{signature}: {reason}" if reason else f"{kernel}{signature}"

"""What an engine accepts in a config. The engine states it, and `validation` enforces it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class EngineRules:
    """Keys are spelt as in error messages, without an index: `library.groups`, `kernel.name`, `group`."""

    #: The keys that it takes, of those that not every engine does.
    keys: frozenset[str]
    #: The keys that a config must have, each with advice for one that lacks it.
    required: Mapping[str, str]
    #: The groups of a library that names none. Empty if the engine has no groups.
    default_groups: tuple[str, ...] = ()
    #: Whether a workload may be a folder, a module or a command line, and not only a script.
    command_workloads: bool = False
    #: What to write instead of a key that only another engine takes.
    alternatives: Mapping[str, str] = field(default_factory=dict)


def only_for(engines: list[str]) -> str:
    """The end of a message about a key, an option or a command that only these engines support."""
    return "is only for " + " or ".join(f'engine = "{name}"' for name in engines)

"""Explain why a job is not cached, for `kernelyard plan`.

A key is a hash and cannot say what changed. So each build stores an *outline* of what went into its keys, and a plan
compares the last outline with the present one.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

from kernelyard.pipeline.engines.native.compiling import Compilation, tools
from kernelyard.pipeline.engines.native.jobs import Job, Library
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model.functions import Callee, Function, NamedTuple
from kernelyard.tasks.model.types import spell

#: The most changes that one reason lists.
_MAX_CHANGES = 4

#: A hash of a constant that leaves out the functions in it, and the keys of those functions.
Constant = tuple[str, list[str]]


class FunctionOutline(TypedDict):
    name: str
    text: str
    references: dict[str, Constant]
    defaults: dict[str, Constant]


class KernelOutline(TypedDict):
    function: str
    #: By group, the key of its function where the group has user-defined dialects.
    extended: dict[str, str]
    signatures: list[str | None]
    groups: dict[str, str]
    targets: list[str]
    parallel: bool
    #: By signature, the layout and the declared results of a ufunc's loop.
    loops: dict[str | None, str]


class Outline(TypedDict):
    """Built-in types only, so that another version of kernelyard can read it."""

    tools: dict[str, str]
    functions: dict[str, FunctionOutline]
    kernels: dict[str, KernelOutline]


def store_outline(library: Library, compiled: Compilation, session: Session) -> None:
    key = digest("outline", *(f"{job.label.kernel} {key}" for job, key in compiled.keys.items()))
    session.details[f"outline:{library.config.name}"] = key
    if not session.stored([key]):
        session.keep(key, "outline", Label(), _outline(library))


class RebuildReasons:
    """The differences between a library and its last build."""

    def __init__(self, library: Library, session: Session) -> None:
        entry = f"outline:{library.config.name}"
        key = next((run["details"][entry] for run in session.recent_runs() if entry in run["details"]), None)
        self._old: Outline | None = session.fetch([key]).get(key) if key else None
        self._new = _outline(library)
        self._in_code: dict[tuple[str, ...], list[str]] = {}

    def reason(self, job: Job) -> str:
        if self._old is None:
            return "no earlier build of this library is in the store"
        name, group = job.kernel.name, job.group.name
        old, new = self._old["kernels"].get(name), self._new["kernels"][name]
        if old is None:
            return "new kernel"
        keys = tuple(outline.get("extended", {}).get(group, outline["function"]) for outline in (old, new))
        if keys not in self._in_code:
            self._in_code[keys] = list(self._code_changes(self._old["functions"], *keys))
        changes = list(self._in_code[keys])
        if job.label.signature not in old["signatures"]:
            changes.append("new signature")
        elif old.get("loops", {}).get(job.label.signature) != new["loops"].get(job.label.signature):
            changes.append("`ufunc` or the declared result changed")
        if old["groups"].get(group) != new["groups"][group]:
            changes.append(f"group `{group}` changed" if group in old["groups"] else "new group")
        if old.get("parallel") != new["parallel"]:
            changes.append("`parallel` changed")
        if job.target.name not in old["targets"]:
            changes.append("new target")
        for tool, version in self._new["tools"].items():
            if (before := self._old["tools"].get(tool)) != version:
                changes.append(f"{tool} changed" + ("" if tool == "kernelyard" else f" from {before} to {version}"))
        if len(changes) > _MAX_CHANGES:
            changes[_MAX_CHANGES - 1 :] = [f"and {len(changes) - _MAX_CHANGES + 1} more"]
        return "; ".join(changes) or "unchanged, but it failed or did not finish last time, or has left the store"

    def _code_changes(self, old_functions: Mapping[str, FunctionOutline], old_key: str, new_key: str) -> Iterator[str]:
        pairs, seen, reported = [(old_key, new_key)], set(), False
        for pair in pairs:
            if pair[0] == pair[1] or pair in seen:
                continue
            seen.add(pair)
            old, new = old_functions[pair[0]], self._new["functions"][pair[1]]
            name = f"`{new['name']}`" if pair == (old_key, new_key) else f"callee `{new['name']}`"
            changes = [f"the body of {name} changed"] if old["text"] != new["text"] else []
            for kind, before, after in (
                ("global", old["references"], new["references"]),
                ("default", old["defaults"], new["defaults"]),
            ):
                for variable in sorted(before.keys() & after.keys()):
                    if before[variable][0] != after[variable][0]:
                        changes.append(f"{kind} `{variable}` of {name} changed")
                    else:
                        pairs += zip(before[variable][1], after[variable][1], strict=True)
            reported |= bool(changes)
            yield from changes
        if seen and not reported:
            yield "what its names refer to changed"


def _outline(library: Library) -> Outline:
    kernels: dict[str, KernelOutline] = {
        kernel.name: {
            "function": kernel.resolved.key,
            "extended": {g.name: kernel.resolved.key_with(g.extensions) for g in kernel.table.groups if g.extensions},
            "signatures": [],
            "groups": {group.name: repr(group) for group in kernel.table.groups},
            "targets": [target.name for target in kernel.table.targets],
            "parallel": kernel.table.parallel and not kernel.ufunc,
            "loops": {spell(signature): repr(loop) for signature, loop in kernel.loops.items()},
        }
        for kernel in library.kernels
    }
    for name, signature in dict.fromkeys((job.kernel.name, job.label.signature) for job in library.jobs):
        kernels[name]["signatures"].append(signature)
    functions = {key: _function_outline(function) for key, function in library.resolution.functions.items()}
    return {"tools": tools(), "functions": functions, "kernels": kernels}


def _function_outline(function: Function) -> FunctionOutline:
    return {
        "name": function.name,
        "text": digest(function.text),
        "references": {name: _constant(value) for name, value in function.references.items()},
        "defaults": {name: _constant(value) for name, value in function.defaults.items()},
    }


def _constant(constant: object) -> Constant:
    callees: list[str] = []

    def spelt(value: Any) -> str:
        if isinstance(value, Callee):
            callees.append(value.key)
            return "callee"
        if isinstance(value, NamedTuple):
            return f"{value.fields}{spelt(value.values)}"
        if isinstance(value, tuple | list):
            return f"{type(value).__name__}({', '.join(map(spelt, value))})"
        if hasattr(value, "tobytes"):
            return digest(repr((type(value), value.dtype, value.shape, value.strides)), value.tobytes("A"))
        # `repr` refuses a very long int, and drops a NaN's sign.
        return pickle.dumps(value).hex() if isinstance(value, int | float | complex) else repr(value)

    return digest(spelt(constant)), callees

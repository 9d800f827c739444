"""What resolving a library's kernels asks for, and what it gives back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from kernelyard.tasks.model.functions import Function
from kernelyard.tasks.model.ufuncs import Ufunc
from kernelyard.tasks.resolve.named_types import Named


@dataclass(frozen=True)
class Request:
    #: Each is `module:name`, where the name may be dotted or a glob.
    patterns: tuple[str, ...]
    #: Import roots.
    sources: tuple[str, ...]
    #: Absolute paths of scripts.
    workloads: tuple[str, ...] = ()
    #: The patterns that the config gives no signatures for. Workloads run only if one of them needs it.
    without_signatures: frozenset[str] = frozenset()
    #: Where the workloads run, if not in their own folders.
    folder: str | None = None
    #: By pattern, the `extensions` of each of its groups that has any.
    extensions: Mapping[str, frozenset[tuple[str, ...]]] = field(default_factory=dict)
    #: By pattern, the config's signatures and `where` types, for the classes and functions that they name.
    type_texts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: Whether a function that has no signatures is wanted all the same, so that they can be guessed.
    surveying: bool = False


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Literal["positional_only", "positional_or_keyword", "keyword_only"]
    has_default: bool = False
    #: A constant, as `model` defines it.
    default: object = None


@dataclass(frozen=True)
class Kernel:
    module: str
    #: The name that the function has in its module, which is exported unless the config gives another.
    name: str
    docstring: str | None
    parameters: tuple[Parameter, ...]
    #: The key of its `Function`.
    key: str
    #: From annotations, else its own `@njit` signatures, else the workloads. Annotations may use `where` variables.
    signatures: tuple[str, ...]
    #: Why `signatures` is empty, when there is more to say than that nothing supplies one.
    no_signature_reason: str = ""
    #: Whether it is a Numba dispatcher.
    jitted: bool = False
    #: Its module's structured dtypes and namedtuples, and the other classes and functions that its signatures name.
    types: Mapping[str, Named] = field(default_factory=dict)
    #: The key of its `Function` as each set of the user's dialects sees it.
    extended: Mapping[tuple[str, ...], str] = field(default_factory=dict)
    #: The functions that it reaches whose entries in `Resolution.sources` are identical ones written elsewhere.
    copies: SourceMap = field(default_factory=dict)
    #: What to build if `signatures` cannot be: the same, less the objects that have defaults or only some calls pass.
    fallback: tuple[str, ...] = ()
    #: If its decorator or its `#pythran export` line makes it one. All else here is then about the core function.
    ufunc: Ufunc | None = None
    #: The signatures of that decorator or line, which may have results.
    declared: tuple[str, ...] = ()

    @property
    def is_ufunc(self) -> bool:
        return self.ufunc is not None

    def key_with(self, extensions: tuple[str, ...]) -> str:
        return self.extended[extensions] if extensions else self.key


@dataclass(frozen=True)
class Failure:
    """A kernel, or all of a pattern's kernels, that could not be resolved."""

    #: The function's name, or the glob.
    name: str
    message: str
    #: Whether the config names something that does not exist, as opposed to code that fails.
    missing: bool = False
    is_ufunc: bool = False


@dataclass(frozen=True)
class Origin:
    """Where a function was written. It is never part of a key."""

    path: str
    #: The whole file or a run of its lines, kept because the file may change before an error is shown.
    source: str
    #: The number of lines in the file before `source`.
    offset: int
    #: Where the `def` or `lambda` starts in `source`.
    line: int
    column: int
    #: The names whose `import` statements were dropped from the text.
    hoisted: frozenset[str]
    #: The path below its import root, such as `kernels/heat.py`, which does not depend on where the checkout is.
    file: str
    #: What a traceback shows for each `Site.node`, as runs of (first node, line in the file, function's name).
    lines: tuple[tuple[int, int, str], ...]


#: By `Function.key`, for the user's functions only.
SourceMap = Mapping[str, Origin]


@dataclass(frozen=True)
class Resolution:
    #: What each pattern matched, in the order of definition. Never empty.
    kernels: Mapping[str, tuple[Kernel | Failure, ...]]
    #: Every function that a kernel reaches, by key.
    functions: Mapping[str, Function]
    sources: SourceMap
    #: The user's files that were read, sorted and absolute.
    files: tuple[str, ...]
    #: The keys of the functions that were written for Numba, as every group but `numba` reads them.
    jitted: frozenset[str] = frozenset()

    def sources_for(self, kernel: Kernel) -> SourceMap:
        return {**self.sources, **kernel.copies} if kernel.copies else self.sources

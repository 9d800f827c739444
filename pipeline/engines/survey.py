"""Which of some modules' functions compile natively, for which signatures, and why not."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, reachable
from kernelyard.tasks.model.groups import GROUPS, Group
from kernelyard.tasks.model.object_types import NamedFunctionType
from kernelyard.tasks.model.types import Signature, TupleType
from kernelyard.tasks.model.ufuncs import LoopSpec
from kernelyard.tasks.resolve import results
from kernelyard.tasks.resolve.guessing import Guesser, required
from kernelyard.tasks.resolve.process import ResolveError, resolve
from kernelyard.tasks.resolve.render import render
from kernelyard.tasks.resolve.signatures import SignatureError, signatures_of
from kernelyard.tasks.resolve.ufunc_signatures import loops_of
from kernelyard.tasks.resolve.ufuncs import core_signature

Match = results.Kernel | results.Failure


@dataclass(frozen=True)
class Finding:
    #: The function's name, or the glob of a module that could not be read.
    name: str
    #: The signatures that compile. A guess for which every call raises is not among them.
    signatures: tuple[Signature, ...] = ()
    #: Whether they were guessed, for want of annotations, `@njit` signatures, Pythran exports and workloads.
    guessed: bool = False
    jitted: bool = False
    #: The error of the first signature that does not compile. None if they were guessed and any of them compiles.
    problem: str | None = None
    module: str = ""
    #: That a declared signature can only raise, or why what the function declares could not be used.
    warning: str | None = None
    #: How many types a signature must have: the parameters after those have defaults.
    required: int = 0
    #: None unless it is a ufunc, and empty for an elementwise one.
    layout: str | None = None


def survey(
    request: results.Request,
    options: Options,
    group: Group = GROUPS["numpy"],
    wanted: Callable[[Match], bool] = lambda match: True,
    title: str | None = None,
) -> list[Finding]:
    """A finding for each wanted function that the patterns match. Raises ConfigError if no module can be imported.

    The progress line has the `title`, or else the first module's name.
    """
    if group.extensions:
        request = replace(request, extensions=dict.fromkeys(request.patterns, frozenset([group.extensions])))
    try:
        resolution = resolve(replace(request, surveying=True), options.timeout)
    except ResolveError as error:
        raise EnvironmentFailure(str(error)) from error
    matches = dict(_matches(resolution))
    unread = [match for match in matches.values() if isinstance(match, results.Failure) and _is_glob(match.name)]
    if unread and len(unread) == len(matches):
        raise ConfigError(unread[0].message)
    kernels = {place: match for place, match in matches.items() if isinstance(match, results.Kernel)}
    guesser = Guesser(resolution.functions, list(kernels.values()))
    findings: dict[tuple[str, str], Finding] = {}
    nodes: dict[tuple[str, str], Node] = {}
    for place, match in matches.items():
        module, name = place
        if not wanted(match):
            continue
        if isinstance(match, results.Failure):
            findings[place] = Finding(name, problem=f"error: {match.message}", module=module)
            continue
        reason = f"note: {match.no_signature_reason}" if match.no_signature_reason else None
        findings[place] = Finding(name, (), not match.signatures, match.jitted, None, module, reason, required(match))
        if match.ufunc:
            findings[place] = replace(findings[place], layout=match.ufunc.layout)
        try:
            nodes[place] = _node(match, resolution, guesser, group)
        except SignatureError as error:
            findings[place] = replace(findings[place], problem=f"error: {error}")

    # A survey is no build, so it leaves no store behind.
    with (
        tempfile.TemporaryDirectory(prefix="kernelyard-", ignore_cleanup_errors=True) as store,
        Session(replace(options, store=store), "init") as session,
    ):
        session.library = title or next(iter(request.patterns), "").partition(":")[0]
        tried = session.run(nodes.values(), reuse=False)
    for place, node in nodes.items():
        if tried.status(node.key) == "failed":
            findings[place] = replace(findings[place], problem=f"error: {tried.failure(node.key).message}")
        else:
            findings[place] = _judged(findings[place], kernels[place], tried.value(node.key), resolution)
    return list(findings.values())


def _is_glob(name: str) -> bool:
    return any(character in name for character in "*?[")


def _matches(resolution: results.Resolution) -> Iterator[tuple[tuple[str, str], Match]]:
    """Each after its module and name. A glob that matches nothing is no failure here."""
    for pattern, matches in resolution.kernels.items():
        for match in matches:
            if not (isinstance(match, results.Failure) and match.message.startswith("no function that module")):
                yield (pattern.partition(":")[0], match.name), match


def _judged(
    finding: Finding,
    kernel: results.Kernel,
    outcomes: Mapping[Signature, tuple[CompileError | None, CompileError | None]],
    resolution: results.Resolution,
) -> Finding:
    def first(errors: Mapping[Signature, CompileError | None]) -> str | None:
        sources = resolution.sources_for(kernel)
        return next((render(error, sources, kernel.name, each) for each, error in errors.items() if error), None)

    errors = {each: error or (raises if finding.guessed else None) for each, (error, raises) in outcomes.items()}
    compiled = tuple(signature for signature, error in errors.items() if error is None)
    problem = None if compiled and (finding.guessed or _falls_back(kernel)) else first(errors)
    raising = first({signature: outcomes[signature][1] for signature in compiled})
    warning = f"warning:{raising.removeprefix('error:')}" if raising else finding.warning
    return replace(finding, signatures=compiled, problem=problem, warning=warning)


def _falls_back(kernel: results.Kernel) -> bool:
    """Whether its annotations give a second signature to try. A workload's fallback is among its signatures."""
    return not set(kernel.fallback) <= set(kernel.signatures)


def _loops(kernel: results.Kernel, layout: str) -> dict[Signature, LoopSpec]:
    """For want of signatures, the guess is that all the operands have one dtype."""
    guesses = [core_signature(layout, [dtype] * required(kernel)) for dtype in ("float64", "int64", "complex128")]
    return loops_of(kernel, layout, () if kernel.signatures else guesses, {})


def _node(kernel: results.Kernel, resolution: results.Resolution, guesser: Guesser, group: Group) -> Node:
    entry = kernel.key_with(group.extensions)
    functions = reachable(resolution.functions, entry)
    fallback = kernel.fallback if _falls_back(kernel) else ()
    texts = (*kernel.signatures, *fallback)
    loops = _loops(kernel, kernel.ufunc.layout) if kernel.ufunc else {}
    signatures = tuple(loops) or (signatures_of(kernel, texts, {}) if texts else tuple(guesser.guesses(kernel)))
    for part in TupleType(tuple(map(TupleType, signatures))).walk():
        if isinstance(part, NamedFunctionType) and isinstance(part.function, Callee):
            functions |= reachable(resolution.functions, part.function.key)
    arguments = (functions, entry, signatures, bool(fallback) or not texts, group, loops)
    key = digest("survey", kernel.module, kernel.name)
    return Node(key, "survey", "kernelyard.tasks.tools.survey:outcomes", arguments, Label(kernel.name), cost=0.1)

"""For `kernelyard init`: which of a module's functions compile natively, for which signatures, and why not."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, replace

from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.model.keys import digest
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.model.functions import reachable
from kernelyard.tasks.model.types import Signature
from kernelyard.tasks.resolve import results
from kernelyard.tasks.resolve.guessing import guess_signatures
from kernelyard.tasks.resolve.process import ResolveError, resolve
from kernelyard.tasks.resolve.render import render
from kernelyard.tasks.resolve.signatures import SignatureError, signatures_of


@dataclass(frozen=True)
class Finding:
    name: str
    #: The signatures that compile.
    signatures: tuple[Signature, ...] = ()
    #: Whether they were guessed, for want of annotations, `@njit` signatures and workloads.
    guessed: bool = False
    jitted: bool = False
    #: The error of the first signature that does not compile. None if they were guessed and any of them compiles.
    problem: str | None = None


def survey(request: results.Request, options: Options) -> list[Finding]:
    """A finding for each function that the request's one pattern matches. Raises ConfigError if the import fails."""
    try:
        resolution = resolve(request, options.timeout)
    except ResolveError as error:
        raise EnvironmentFailure(str(error)) from error
    (matches,) = resolution.kernels.values()
    if isinstance(matches[0], results.Failure) and matches[0].name == "*":
        if matches[0].missing and matches[0].message.startswith("no function that module"):
            return []
        raise ConfigError(matches[0].message)
    findings: dict[str, Finding] = {}
    nodes: dict[str, Node] = {}
    sources: dict[str, results.SourceMap] = {}
    for match in matches:
        if isinstance(match, results.Failure):
            findings[match.name] = Finding(match.name, problem=f"error: {match.message}")
            continue
        findings[match.name] = Finding(match.name, guessed=not match.signatures, jitted=match.jitted)
        sources[match.name] = resolution.sources_for(match)
        try:
            nodes[match.name] = _node(match, resolution)
        except SignatureError as error:
            findings[match.name] = replace(findings[match.name], problem=f"error: {error}")

    # A survey is no build, so it leaves no store behind.
    with (
        tempfile.TemporaryDirectory(prefix="kernelyard-") as store,
        Session(replace(options, store=store), "init") as session,
    ):
        session.library = request.patterns[0].partition(":")[0]
        tried = session.run(nodes.values(), reuse=False)
    with_fallback = {m.name for m in matches if isinstance(m, results.Kernel) and _falls_back(m)}
    for name, node in nodes.items():
        if tried.status(node.key) == "failed":
            findings[name] = replace(findings[name], problem=f"error: {tried.failure(node.key).message}")
            continue
        errors = tried.value(node.key)
        compiled = tuple(signature for signature, error in errors.items() if error is None)
        problems = (render(error, sources[name], name, signature) for signature, error in errors.items() if error)
        problem = None if compiled and (findings[name].guessed or name in with_fallback) else next(problems, None)
        findings[name] = replace(findings[name], signatures=compiled, problem=problem)
    return list(findings.values())


def _falls_back(kernel: results.Kernel) -> bool:
    """Whether its annotations give a second signature to try. A workload's fallback is among its signatures."""
    return not set(kernel.fallback) <= set(kernel.signatures)


def _node(kernel: results.Kernel, resolution: results.Resolution) -> Node:
    functions = reachable(resolution.functions, kernel.key)
    fallback = kernel.fallback if _falls_back(kernel) else ()
    signatures = signatures_of(kernel, (*kernel.signatures, *fallback) or guess_signatures(kernel, functions), {})
    arguments = (functions, kernel.key, signatures, bool(fallback) or not kernel.signatures)
    function = "kernelyard.tasks.tools.survey:try_signatures"
    return Node(digest("survey", kernel.name), "survey", function, arguments, Label(kernel.name), cost=0.1)

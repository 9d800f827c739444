"""`kernelyard init`."""

from __future__ import annotations

import json
import os
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from kernelyard.pipeline.cli import flags
from kernelyard.pipeline.cli.passed_over import meant_for_compiling, passed_over, source_file
from kernelyard.pipeline.config.document import DEFAULT_ENGINE
from kernelyard.pipeline.config.validation import name_problem
from kernelyard.pipeline.engines.engine import ConfigDraft, Refused
from kernelyard.pipeline.engines.registry import ENGINES
from kernelyard.pipeline.engines.survey import Finding, Match, survey
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.pipeline.model.options import Options
from kernelyard.tasks.host import system
from kernelyard.tasks.host.paths import relative
from kernelyard.tasks.model.types import spell
from kernelyard.tasks.resolve.results import Kernel, Request

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_SCRIPT = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("init")
@click.argument("module")
@click.option("--engine", type=click.Choice(list(ENGINES)), default=DEFAULT_ENGINE, show_default=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="kernelyard.toml",
    show_default=True,
    help="The config to write.",
)
@click.option("--source", "sources", type=_FOLDER, multiple=True, help="An import root. Repeatable.  [default: .]")
@click.option("--workload", "workloads", type=_SCRIPT, multiple=True, help="A script that calls it. Repeatable.")
@click.option("--force", is_flag=True, help="Replace the config if it exists.")
@flags.workers
@flags.timeout
def command(
    module: str,
    engine: str,
    output: Path,
    sources: tuple[Path, ...],
    workloads: tuple[Path, ...],
    force: bool,
    **chosen: Any,
) -> None:
    """Write a config for a module, named as in an import or by its path, and say which functions compile natively."""
    if output.exists() and not force:
        raise ConfigError(f"{output} exists already; choose another name with --output, or pass --force")
    if not output.parent.is_dir():
        raise ConfigError(f"--output: there is no folder {output.parent}")
    module, sources = _import_name(module, sources)
    patterns = f"{module}:*", f"{module}:_*"
    roots, scripts = (tuple(map(os.path.abspath, paths)) for paths in (sources, workloads))
    request = Request(patterns, roots, scripts, frozenset(patterns), os.path.abspath(output.parent))
    path = source_file(module, roots)
    marked = meant_for_compiling(path) if path else set()

    def wanted(match: Match) -> bool:
        return not match.name.startswith("_") or match.name in marked or (isinstance(match, Kernel) and match.jitted)

    findings = survey(request, Options(**chosen), wanted=wanted)
    left = passed_over(module, path, {finding.name for finding in findings}) if path else {}
    click.echo("\n".join(_report(findings, left)))

    try:
        draft = ENGINES[engine].draft_config(module, findings, bool(workloads))
    except Refused as error:
        click.echo(f"error: {error}; no config was written", err=True)
        raise SystemExit(1) from None
    listed = {finding.name for finding in draft.kernels}
    if not workloads and (unlisted := [each.name for each in findings if each.signatures and each.name not in listed]):
        click.echo(f"left out of the config, as the {engine} engine cannot list them: {', '.join(unlisted)}")
    if engine == DEFAULT_ENGINE and (jitted := [each.name for each in draft.kernels if each.jitted]):
        advice = 'for Numba\'s, give their tables groups = ["numba"], or use `kernelyard adopt`'
        click.echo(f"written for Numba, and listed with Python's answers: {', '.join(jitted)}; {advice}")
    lines = [*_library(draft, engine, sources, workloads, output.parent)]
    for finding in draft.kernels:
        lines += _kernel(module, finding)
    output.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
    click.echo(f"wrote {output}; next, run `kernelyard build {system.quote(str(output))}`")


def _import_name(module: str, sources: tuple[Path, ...]) -> tuple[str, tuple[Path, ...]]:
    """The module's import name and import roots. For a path, the root is the nearest folder that is no package."""
    if module.endswith(".py") or os.path.dirname(module):
        path = Path(os.path.abspath(module))
        if not path.exists():
            raise ConfigError(f"there is no file {module}")
        root = next((folder for folder in path.parents if not (folder / "__init__.py").exists()), None)
        if root is None:
            raise ConfigError(f"{module} is not a module or a package")
        module = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        sources = (root, *sources)
    if not all(part.isidentifier() for part in module.split(".")):
        raise ConfigError(f"`{module}` is not a name that Python can import")
    return module, sources or (Path(),)


def _report(findings: Sequence[Finding], left: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for finding in findings:
        if finding.signatures:
            note = ", with a guessed signature" if finding.guessed else ""
            form = "" if finding.layout is None else f" as a ufunc {finding.layout}".rstrip()
            yield f"{finding.name}: compiles natively{form}{note}: {', '.join(map(spell, finding.signatures))}"
        else:
            yield f"{finding.name}: does not compile natively{', with any guessed signature' * finding.guessed}"
        yield from (textwrap.indent(text, "    ") for text in (finding.problem, finding.warning) if text)
    for reason, names in left.items():
        yield f"passed over {', '.join(names)}: {reason}"
    yield f"{sum(bool(finding.signatures) for finding in findings)} of {len(findings)} functions compile natively"


def _quoted(value: str | Sequence[str]) -> str:
    """A TOML string or list. JSON spells them the same way."""
    return json.dumps(value, ensure_ascii=False)


def _library(
    draft: ConfigDraft, engine: str, sources: Sequence[Path], workloads: Sequence[Path], home: Path
) -> Iterator[str]:
    yield "[library]"
    yield f"name = {_quoted(draft.library_name)}"
    if engine != DEFAULT_ENGINE:
        yield f"engine = {_quoted(engine)}"
    for key, value in draft.library_keys.items():
        yield f"{key} = {_quoted(value)}"
    yield f"sources = {_quoted(list(dict.fromkeys(relative(path, home) for path in sources)))}"
    if workloads:
        yield f"workloads = {_quoted([relative(path, home) for path in workloads])}"


def _kernel(module: str, finding: Finding) -> Iterator[str]:
    yield ""
    yield "[[kernel]]"
    yield f"function = {_quoted(f'{module}:{finding.name}')}"
    if name_problem(finding.name) or finding.name == "numpy":
        yield f"name = {_quoted(f'{finding.name}_kernel')}"
    note = "  # guessed: check the types" if finding.guessed else ""
    yield f"signatures = {_quoted([spell(signature) for signature in finding.signatures])}{note}"

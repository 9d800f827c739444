"""Build or plan some configs, each with its engine."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kernelyard.pipeline.commands.configs import PathLike, load_configs
from kernelyard.pipeline.commands.depfile import check_targets, depfile
from kernelyard.pipeline.config import Config
from kernelyard.pipeline.config.validation import are_explicit, named_targets
from kernelyard.pipeline.engines.registry import engine_of, require_feature
from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.model.options import DEFAULT_MEMORY_LIMIT, DEFAULT_OUT, DEFAULT_TIMEOUT, DEFAULT_WAIT, Options
from kernelyard.pipeline.model.summary import PlannedJob, Report, Summary
from kernelyard.pipeline.package.folders import ForeignFolderError, replace_file
from kernelyard.pipeline.package.wheels import WheelError
from kernelyard.pipeline.scheduling.session import Session
from kernelyard.tasks.link.toolchain import ToolchainError
from kernelyard.tasks.model.targets import TargetError


def build(
    config: PathLike | Sequence[PathLike],
    *,
    out: PathLike = DEFAULT_OUT,
    store: PathLike | None = None,
    workers: int | None = None,
    scheduler: PathLike | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    memory_limit: int = DEFAULT_MEMORY_LIMIT,
    wait: float = DEFAULT_WAIT,
    allow_partial: bool = False,
    wheel: bool = False,
    c_library: bool = False,
    depfile: PathLike | None = None,
    targets: str | Sequence[str] = (),
) -> Summary:
    """Build one config or several, as `kernelyard build` does with the options of the same names.

    Jobs that fail are listed in the summary. Raises ConfigError for a mistake in a config or an option, and
    EnvironmentFailure if the store, the cluster, the toolchain or the disk fails.
    """
    options = Options(
        out=Path(out),
        store=None if store is None else os.fspath(store),
        workers=workers,
        scheduler=None if scheduler is None else os.fspath(scheduler),
        timeout=timeout,
        memory_limit=memory_limit,
        wait=wait,
        allow_partial=allow_partial,
        wheel=wheel,
        c_library=c_library,
        depfile=None if depfile is None else Path(depfile),
        targets=(targets,) if isinstance(targets, str) else tuple(targets),
    )
    return build_all([config] if isinstance(config, str | os.PathLike) else config, options)


def build_all(paths: Sequence[PathLike], options: Options, *, owns_process: bool = False) -> Summary:
    with translated_errors():
        configs = [with_chosen_targets(config, options) for config in load_configs(paths)]
        for config in configs:
            if options.wheel:
                require_explicit_targets(config, "--wheel")
        return run_builds(
            configs, options, lambda config, session: engine_of(config).build(config, session), owns_process
        )


def run_builds(
    configs: Sequence[Config],
    options: Options,
    build_one: Callable[[Config, Session], Report],
    owns_process: bool = False,
) -> Summary:
    """Build the configs as one run."""
    for config in configs:
        _check_options(config, options)
    with Session(options, "build", owns_process=owns_process) as session:
        for config in configs:
            session.begin(config)
            session.reports.append(build_one(config, session))
    reports = session.reports
    if options.depfile and all(report.outputs for report in reports):
        replace_file(options.depfile, depfile(list(zip(configs, reports, strict=True))))
    built, cached = sum(report.built for report in reports), sum(report.cached for report in reports)
    failures = tuple(failure for report in reports for failure in report.failures)
    return Summary(
        run_id=session.run_id,
        jobs=built + cached + len(failures),
        built=built,
        cached=cached,
        failed=len(failures),
        failures=failures,
        outputs=tuple(str(path) for report in reports for path in report.outputs),
        notes=tuple(note for report in reports for note in report.notes),
    )


def plan_all(paths: Sequence[PathLike], options: Options) -> dict[str, list[PlannedJob]]:
    """Each library's jobs. Nothing is compiled or written."""
    plans = {}
    with translated_errors(), Session(options, "plan", writing=False) as session:
        for config in [with_chosen_targets(config, options) for config in load_configs(paths)]:
            session.begin(config)
            plans[config.name] = engine_of(config).plan(config, session)
    return plans


@contextmanager
def translated_errors() -> Iterator[None]:
    """Convert internal exceptions to ConfigError and EnvironmentFailure, the two public ones."""
    try:
        yield
    except (ForeignFolderError, WheelError) as error:
        raise ConfigError(str(error)) from None
    except BrokenPipeError:
        raise
    except (OSError, ToolchainError) as error:
        raise EnvironmentFailure(str(error)) from error


def with_chosen_targets(config: Config, options: Options) -> Config:
    if not (names := [name.strip() for name in options.targets]):
        return config
    try:
        return replace(config.with_targets(named_targets(names)), explicit_targets=are_explicit(names))
    except TargetError as error:
        raise ConfigError(f"--target: {error}") from None


def require_explicit_targets(config: Config, asker: str) -> None:
    if not config.explicit_targets:
        raise config.error(
            "library.targets",
            f"{asker} needs explicit targets, since `host` (the default) would tie the wheel to this machine's CPU; "
            'for example, targets = ["x86-64", "x86-64-v3"], or --target all-platforms',
        )


def _check_options(config: Config, options: Options) -> None:
    if options.depfile:
        check_targets(options.out)
    if options.c_library:
        require_feature(config, "--c-library")

"""The native engine, as the commands see it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from kernelyard.pipeline.config.rules import EngineRules
from kernelyard.pipeline.engines.engine import ConfigDraft, Engine, JobSelector, Refused, Verdict, VerifyOptions

if TYPE_CHECKING:
    from pathlib import Path
    from random import Random

    from kernelyard.pipeline.config import Config
    from kernelyard.pipeline.engines.survey import Finding
    from kernelyard.pipeline.measure.repeats import MeasuringSession
    from kernelyard.pipeline.model.summary import PlannedJob, Report
    from kernelyard.pipeline.package.contents import Package
    from kernelyard.pipeline.scheduling.session import Session


class NativeEngine(Engine):
    name = "native"
    rules = EngineRules(
        keys=frozenset(
            {
                "library.groups",
                "group",
                "kernel.name",
                "kernel.groups",
                "kernel.parallel",
                "kernel.ufunc",
                "kernel.identity",
            }
        ),
        required={"kernel": 'add a [[kernel]] table with function = "module:name"'},
        default_groups=("numpy",),
        alternatives={"library.modules": "list functions under [[kernel]]"},
    )
    features = frozenset({"--c-library", "kernelyard inspect", "kernelyard ship"})
    builds_to_verify = True

    def build(self, config: Config, session: Session) -> Report:
        from kernelyard.pipeline.engines.native.building import build

        return build(config, session)

    def ship(self, config: Config, session: Session, write: Callable[[Package], list[Path]]) -> Report:
        from kernelyard.pipeline.engines.native.building import build_with

        return build_with(config, session, write)

    def plan(self, config: Config, session: Session) -> list[PlannedJob]:
        from kernelyard.pipeline.engines.native.building import plan

        return plan(config, session)

    def verify(self, config: Config, session: Session, folder: Path, options: VerifyOptions) -> Verdict:
        from kernelyard.pipeline.engines.native.verification import verify

        return verify(config, session, folder, options.examples)

    def measure(self, config: Config, session: MeasuringSession, repeats: int, order: Random, scratch: Path) -> Report:
        from kernelyard.pipeline.engines.native.measuring import measure

        return measure(config, session, repeats, order, scratch)

    def draft_config(self, module: str, findings: Sequence[Finding], has_workloads: bool) -> ConfigDraft:
        kernels = [finding for finding in findings if finding.signatures]
        if not kernels:
            advice = ", but --engine numba may serve it" if any(finding.jitted for finding in findings) else ""
            raise Refused(f"no function of `{module}` compiles natively{advice}")
        return ConfigDraft(f"{module.replace('.', '_')}_kernels", kernels)

    def inspect(self, config: Config, session: Session, job: JobSelector, stage: str) -> str:
        from kernelyard.pipeline.engines.native.inspection import inspect

        return inspect(config, session, job, stage)

"""The Numba engine, as the commands see it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kernelyard.pipeline.config.rules import EngineRules
from kernelyard.pipeline.engines.engine import ConfigDraft, Engine, Refused, Verdict, VerifyOptions

if TYPE_CHECKING:
    from pathlib import Path
    from random import Random

    from kernelyard.pipeline.config import Config
    from kernelyard.pipeline.engines.survey import Finding
    from kernelyard.pipeline.measure.repeats import MeasuringSession
    from kernelyard.pipeline.model.summary import PlannedJob, Report
    from kernelyard.pipeline.scheduling.session import Session


class NumbaEngine(Engine):
    name = "numba"
    rules = EngineRules(
        keys=frozenset({"library.modules"}),
        required={"library.modules": "name the packages whose Numba functions the pack holds"},
        command_workloads=True,
    )

    def build(self, config: Config, session: Session) -> Report:
        from kernelyard.pipeline.engines.numba.building import build

        return build(config, session)

    def plan(self, config: Config, session: Session) -> list[PlannedJob]:
        from kernelyard.pipeline.engines.numba.building import plan

        return plan(config, session)

    def verify(self, config: Config, session: Session, folder: Path, options: VerifyOptions) -> Verdict:
        from kernelyard.pipeline.engines.numba.verification import verify

        return verify(config, session, folder, options.allowed)

    def measure(self, config: Config, session: MeasuringSession, repeats: int, order: Random, scratch: Path) -> Report:
        from kernelyard.pipeline.engines.numba.measuring import measure

        return measure(config, session, repeats, order, scratch)

    def draft_config(self, module: str, findings: Sequence[Finding], has_workloads: bool) -> ConfigDraft:
        from kernelyard.pipeline.engines.numba.drafting import declarable

        # Workloads supply the signatures, and then no `[[kernel]]` table is needed.
        kernels = [] if has_workloads else [each for each in map(declarable, findings) if each.signatures]
        if not kernels and not has_workloads:
            jitted = any(finding.jitted for finding in findings)
            lacking = "signatures for the Numba functions" if jitted else "Numba functions at the top level"
            raise Refused(f"found no {lacking} of `{module}`, so name a script that uses it with --workload")
        package = module.partition(".")[0]
        return ConfigDraft(f"{package}_pack", kernels, {"modules": [package]})

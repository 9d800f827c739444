"""The plugin behind `[tool.hatch.build.hooks.kernelyard]`.

Hatchling imports it for projects that do not use it too, so the methods import what they need.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl

if TYPE_CHECKING:
    from kernelyard.pipeline.config import Config

#: Hatchling reads these from every hook's table.
_COMMON_KEYS = {"enable-by-default", "dependencies", "require-runtime-dependencies", "require-runtime-features"}


class KernelyardHook(BuildHookInterface):  # type: ignore[type-arg]
    PLUGIN_NAME = "kernelyard"

    _library: Config | None = None
    _has_set_tag = False

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        from kernelyard.pipeline.hooks import project, wheels
        from kernelyard.pipeline.package.wheels import compressed_tag

        if self.target_name not in ("wheel", "sdist"):
            return
        written = self.config.get("config")
        if self.config.keys() - {"config", *_COMMON_KEYS} or not isinstance(written, str | None):
            raise SystemExit('error: [tool.hatch.build.hooks.kernelyard] has one key of its own, config = "PATH"')
        with project.reported_errors():
            self._library = project.config_of(Path(self.root), written)
        # The file's name is fixed before `finalize`. A hook that compiles other code has chosen a narrower tag.
        is_open = (self.target_name, version) == ("wheel", "standard") and not _has_tag(build_data)
        self._has_set_tag = False
        if is_open and (tags := wheels.tags_here(self._library)):
            build_data.update(tag=compressed_tag(tags), pure_python=False)
            self._has_set_tag = True

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        from kernelyard.pipeline.hooks import project, sdists, wheels

        if self._library is None:
            return
        artifact = Path(artifact_path)
        try:
            with project.reported_errors():
                if self.target_name == "sdist":
                    sdists.complete_sdist(artifact, self._library, Path(self.root))
                elif self._has_set_tag and build_data["infer_tag"]:
                    raise SystemExit("error: a later hook compiles for one Python, so list kernelyard's hook after it")
                else:
                    wheels.complete_wheel(artifact, self._library, editable=version == "editable", retag=False)
        except BaseException:
            artifact.unlink(missing_ok=True)  # Nothing in its name would show that it lacks the kernels.
            raise


def _has_tag(build_data: dict[str, Any]) -> bool:
    return "tag" in build_data or bool(build_data["infer_tag"])


@hookimpl
def hatch_register_build_hook() -> type[KernelyardHook]:
    return KernelyardHook

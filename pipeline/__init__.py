"""What to build, where it runs and where it lands."""

from typing import TYPE_CHECKING

from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.model.summary import Failure, Summary

__all__ = ["ConfigError", "EnvironmentFailure", "Failure", "Summary", "build"]

if TYPE_CHECKING:
    from kernelyard.pipeline.commands.build import build
else:

    def __getattr__(name: str) -> object:
        # Hatchling imports its plugins, and so this package, even for a project that does not use ours.
        if name == "build":
            from kernelyard.pipeline.commands.build import build

            return build
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), "build"]

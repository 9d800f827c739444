"""What to build, where it runs and where it lands."""

from kernelyard.pipeline.commands.build import build
from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.model.summary import Failure, Summary

__all__ = ["ConfigError", "EnvironmentFailure", "Failure", "Summary", "build"]

"""What to build, where it runs and where it lands."""

from kernelyard.pipeline.driver import build
from kernelyard.pipeline.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.summary import Failure, Summary

__all__ = ["ConfigError", "EnvironmentFailure", "Failure", "Summary", "build"]

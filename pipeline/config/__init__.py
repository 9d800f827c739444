"""A library's TOML file, read and checked."""

from kernelyard.pipeline.config.model import Config, KernelTable, Workload
from kernelyard.pipeline.config.validation import read_config

__all__ = ["Config", "KernelTable", "Workload", "read_config"]

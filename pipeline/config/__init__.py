"""A library's TOML file, read and checked."""

from kernelyard.pipeline.config.checking import load_config
from kernelyard.pipeline.config.model import Config, KernelTable, Workload

__all__ = ["Config", "KernelTable", "Workload", "load_config"]

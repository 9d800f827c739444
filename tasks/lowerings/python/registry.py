"""The dialect that this package's modules add to."""

from kernelyard.tasks.ir.operations import Dialect

dialect = Dialect("python")
lowers = dialect.lowers

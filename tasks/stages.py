"""The native compiler's stages, as a compile process calls them.

Importing this loads all that they would load on first use, so that the time counts as start-up and not as a job's.
"""

from kernelyard.tasks.analyze import analyze
from kernelyard.tasks.codegen import codegen
from kernelyard.tasks.ir.operations import tables
from kernelyard.tasks.lowerings.user_ufuncs.loops import analyze_loop
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.optimize import optimize
from kernelyard.tasks.parse import parse
from kernelyard.tasks.rewrite import rewrite

__all__ = ["analyze", "analyze_loop", "codegen", "optimize", "parse", "rewrite"]

tables(GROUPS["numpy"])

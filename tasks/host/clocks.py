"""CPU times of short spans."""

from __future__ import annotations

from kernelyard.tasks.host import system


def refined_cpu_seconds(cpu_s: float, wall_s: float) -> float:
    """Windows counts CPU time in ticks. Within one tick of the wall time, that is the better estimate."""
    return wall_s if abs(cpu_s - wall_s) < system.CPU_TICK_S else cpu_s

"""How often `kernelyard compare` catches a kernel made twice as slow, and how often it cries wolf, on real runs."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from itertools import permutations, product
from pathlib import Path
from typing import Any

RUNS, REPEATS, FAIL_OVER = 3, 5, 20

_KERNELS = """
def churn(x):
    total = 0.0
    for _ in range({rounds}):
        for value in x:
            total = total * 0.5 + value
    return total


def norm(x):
    return (x * x).sum() ** 0.5


def smooth(x):
    for i in range(1, len(x)):
        x[i] = 0.5 * (x[i] + x[i - 1])
"""
_WORKLOAD = """
import kernels, numpy
for kernel in (kernels.churn, kernels.norm, kernels.smooth):
    kernel(numpy.linspace(1, 2, 2000))
"""
_CONFIG = """
[library]
name = "gated"
workloads = ["workload.py"]

[[kernel]]
function = "kernels:*"
signatures = ["(float32[::1],)", "(float64[::1],)"]
"""


def kernelyard(folder: Path, *words: object) -> Any:
    command = [sys.executable, "-m", "kernelyard.pipeline", *map(str, words), "--store", "store", "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "workload.py").write_text(_WORKLOAD)
        (folder / "gated.toml").write_text(_CONFIG)
        runs: dict[int, list[Any]] = {10: [], 20: []}
        for _, rounds in product(range(RUNS), runs):
            (folder / "kernels.py").write_text(_KERNELS.format(rounds=rounds))
            runs[rounds].append(kernelyard(folder, "measure", "gated.toml", "--repeat", REPEATS))

        def compared(pairs: Any) -> list[Any]:
            return [kernelyard(folder, "compare", a["run_id"], b["run_id"], "--fail-over", FAIL_OVER) for a, b in pairs]

        same = compared(pair for alike in runs.values() for pair in permutations(alike, 2))
        doubled = compared(product(*runs.values()))
    noisy = sum(bool(run["noise"]) for alike in runs.values() for run in alike)
    print(f"{2 * RUNS} runs of {REPEATS} repeats, of which {noisy} warned of noise")
    print(f"identical code: {sum(bool(one['slower']) for one in same)} of {len(same)} comparisons list a slowdown")
    slower = [change for one in doubled for change in one["slower"]]
    caught = [one["percent"] for one in slower if (one["kernel"], one["measure"]) == ("churn", "run")]
    others = sum(one["kernel"] != "churn" for one in slower)
    failed = sum(bool(one["regressions"]) for one in doubled)
    print(f"twice the work: {failed} of {len(doubled)} comparisons fail the gate")
    print(
        f"  {len(caught)} of {2 * len(doubled)} doubled run times are listed, and {others} of the other kernels' times"
    )
    if caught:
        print(f"  as {min(caught):+.0f}% to {max(caught):+.0f}%")

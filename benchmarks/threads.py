"""Kernels built with `parallel = true`: two threads beside one, and one beside the build without threads."""

from __future__ import annotations

import importlib
import math
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness.samples import in_fork, spell
from kernelyard.pipeline import build

prange = range

GOAL = 1.7
ROUNDS, CALLS = 7, 3


def escape_times(out, limit):
    rows, columns = out.shape
    for i in prange(rows):
        for j in range(columns):
            c, z, count = complex(3 * j / columns - 2, 2 * i / rows - 1), 0j, 0
            while count < limit and z.real * z.real + z.imag * z.imag < 4:
                z = z * z + c
                count += 1
            out[i, j] = count
    return out


def potential(points):
    total = 0.0
    for i in prange(len(points)):
        for j in range(i):
            square = 0.0
            for k in range(3):
                square += (points[i, k] - points[j, k]) ** 2
            total += 1 / math.sqrt(square)
    return total


def damped(x):
    return np.exp(-x * x) * np.sin(9 * x) + np.tanh(x) ** x


def entropy(x):
    return -np.sum(x * np.log(x))


def blend(x):
    return 2 * x + 1


_uniform = np.random.default_rng(1).random
#: A signature, arguments of a given size, a size for CPython and one to time, and whether arithmetic limits it.
CASES = {
    escape_times: ("(int64[:, ::1], int)", lambda n: (np.zeros((n, n), np.int64), 200), 70, 600, True),
    potential: ("(float64[:, ::1],)", lambda n: (_uniform((n, 3)),), 300, 5000, True),
    damped: ("(float64[::1],)", lambda n: (_uniform(n),), 100_000, 2_000_000, True),
    entropy: ("(float64[::1],)", lambda n: (_uniform(n),), 100_000, 4_000_000, True),
    blend: ("(float64[::1],)", lambda n: (_uniform(n),), 100_000, 4_000_000, False),
}


def _built(folder: Path):
    tables = [
        f'[[kernel]]\nfunction = "{__name__}:{function.__name__}"\nname = "{function.__name__}{suffix}"\n'
        f'signatures = ["{signature}"]\nparallel = {parallel}\n'
        for function, (signature, *_) in CASES.items()
        for suffix, parallel in (("", "true"), ("_serial", "false"))
    ]
    config = folder / "threads.toml"
    config.write_text(f'[library]\nname = "threaded"\nsources = "{Path(__file__).parents[1]}"\n{"".join(tables)}')
    build(config, out=folder, store=folder / "store")
    sys.path.insert(0, str(folder))
    return importlib.import_module("threaded")


def _seconds(kernel, arguments, threads: int) -> list[float]:
    """On the clock, in a process of its own, because a process reads the number of threads once."""

    def measure() -> list[float]:
        os.environ["KERNELYARD_NUM_THREADS"] = str(threads)
        samples = []
        for _ in range(1 + CALLS):
            start = time.perf_counter()
            kernel(*arguments)
            samples.append(time.perf_counter() - start)
        return samples[1:]

    return in_fork(measure)


def main() -> None:
    print(f"{len(os.sched_getaffinity(0))} CPUs, load {os.getloadavg()[0]:.1f}; milliseconds on the clock")
    print(f"{'kernel':14}{'not parallel':>14}{'1 thread':>14}{'2 threads':>14}{'speed-up':>10}")
    gains = []
    with tempfile.TemporaryDirectory() as folder:
        library = _built(Path(folder))
        for function, (_, make, small, large, computes) in CASES.items():
            threaded, serial = (getattr(library, function.__name__ + suffix) for suffix in ("", "_serial"))
            arguments = make(small)
            np.testing.assert_allclose(np.copy(threaded(*arguments)), function(*arguments), rtol=1e-10, atol=1e-14)
            arguments = make(large)
            np.testing.assert_allclose(np.copy(threaded(*arguments)), serial(*arguments), rtol=1e-10)

            columns: list[list[float]] = [[], [], []]
            for _ in range(ROUNDS):
                for samples, kernel, threads in zip(columns, (serial, threaded, threaded), (1, 1, 2), strict=True):
                    samples += _seconds(kernel, arguments, threads)
            gain = statistics.median(columns[1]) / statistics.median(columns[2])
            gains += [gain] if computes else []
            note = "" if computes else "  limited by memory"
            print(f"{function.__name__:14}{''.join(f'{spell(samples):>14}' for samples in columns)}{gain:10.2f}{note}")
    print(f"compute-bound kernels on 2 threads: {statistics.geometric_mean(gains):.2f} times faster (goal {GOAL})")

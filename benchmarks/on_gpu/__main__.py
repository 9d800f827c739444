"""Run from the folder that `make gpu-folder` writes: `python -m on_gpu test`, or `python -m on_gpu bench`."""

import argparse
import importlib
import json
import sys
from pathlib import Path

from .cases import CASES, Subject
from .comparing import compare_all
from .memory import Gpu
from .timing import time_all


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m on_gpu", description=__doc__)
    parser.add_argument("action", choices=["test", "bench"])
    parser.add_argument("--device", type=int, default=0, help="the GPU's number")
    parser.add_argument("--size", type=int, default=2**26, help="elements in each of a benchmark's arrays")
    options = parser.parse_args()
    listed = json.loads((Path(__file__).parents[1] / "kernels.json").read_text(encoding="utf-8"))
    if missing := {each["name"] for each in listed} - CASES.keys():
        sys.exit(f"error: benchmarks/on_gpu/cases.py has no arguments for {', '.join(sorted(missing))}")
    try:
        gpu = Gpu(importlib.import_module(f"{listed[0]['library']}._kernelyard.cuda_driver"), options.device)
    except RuntimeError as error:
        sys.exit(f"error: this needs an NVIDIA GPU, and nothing was run: {error}")
    print(f"{gpu.device.name}, compute capability {gpu.device.capability / 10}", flush=True)
    subjects = []
    for each in listed:
        kernel = getattr(importlib.import_module(each["library"]), each["name"])
        module, _, name = each["function"].partition(":")
        original = getattr(importlib.import_module(module), name)
        subjects += (Subject(each["library"], kernel, signature, original) for signature in kernel.signatures)
    with gpu.device.current():
        return compare_all(gpu, subjects) if options.action == "test" else time_all(gpu, subjects, options.size)


sys.exit(main())

"""Build the stand-in for NVIDIA's driver, and the simulations that it runs in place of a build's PTX and cubins."""

import json
import os
import shutil
from pathlib import Path

from kernelyard.tasks.link.clang import compile_c
from kernelyard.tasks.link.toolchain import zig
from kernelyard.tasks.model.targets import host_target
from support.grids import Simulated, ptx_parameter_sizes


def stand_in(folder, out, functions, gpus="80"):
    """The environment of a process that finds it as it would the real one.

    `out` is a build's output folder, `functions` has its kernels by name, and `gpus` the devices' capabilities.
    """
    folder.mkdir()
    (folder / "libcuda.o").write_bytes(compile_c("libcuda.c", Path(__file__).parent, host_target()))
    zig(["ld.lld", "-shared", "-soname=libcuda.so.1", "-o", "libcuda.so.1", "libcuda.o"], folder)
    simulations, lines = {}, []
    for manifest in out.glob("cuda/*/*.json"):
        for job in json.loads(manifest.read_text())["kernels"]:
            key = job["name"], job["signature"]
            if key not in simulations:
                library = Simulated(functions[job["name"]], job["signature"]).library_path
                simulations[key] = shutil.copy(library, folder / f"simulation-{len(simulations)}.so")
            sizes = ptx_parameter_sizes((manifest.parent / job["ptx"]).read_text())
            kinds = ["pointer", *(parameter["type"] for parameter in job["parameters"])]
            letters = "".join("p" if kind == "pointer" else str(size) for kind, size in zip(kinds, sizes, strict=True))
            capability = manifest.parent.name.removeprefix("cuda-sm_")
            for image in job["ptx"], job["cubin"]:
                lines.append(f"{manifest.parent / image}\t{capability}\t{simulations[key]}\t{letters}\n")
    (folder / "modules").write_text("".join(lines))
    search = os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))
    return os.environ | {"LD_LIBRARY_PATH": search, "STAND_IN_MODULES": str(folder / "modules"), "STAND_IN_GPUS": gpus}

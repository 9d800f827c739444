"""Compile the kernels into the wheel. Hatchling finds this file by its name."""

import platform
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelsHook(BuildHookInterface):
    def dependencies(self):
        # The checkout around this folder. In a project of your own, give kernelyard's git URL.
        return [f"kernelyard @ {Path(self.root).parents[1].as_uri()}"]

    def initialize(self, version, build_data):
        from kernelyard.pipeline import build

        root, machine = Path(self.root), platform.machine()
        # An editable install runs from the source tree, so there the kernels must lie inside the package.
        out = root if version == "editable" else root / "build"
        summary = build(root / "kernels.toml", out=out, store=root / ".kernelyard")
        if summary.failed:
            raise SystemExit("\n\n".join(failure.message for failure in summary.failures))

        if version != "editable":
            for path in (out / "smoothing" / "_kernels").rglob("*.*"):
                # A wheel is for one architecture, and each shared object has its own in its name.
                if path.suffix != ".so" or machine in path.name:
                    build_data["force_include"][str(path)] = str(path.relative_to(out))
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-manylinux_2_17_{machine}"

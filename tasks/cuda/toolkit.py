"""What we use of NVIDIA's toolkit, found in its wheel: the assembler and the library of mathematical functions."""

from __future__ import annotations

import subprocess
import tempfile
from importlib import metadata
from pathlib import Path

from kernelyard.tasks.host import system
from kernelyard.tasks.link.toolchain import LinkError, ToolchainError
from kernelyard.tasks.model.targets import Target

DISTRIBUTION = "nvidia-cuda-nvcc-cu12"

_PTXAS = f"nvidia/cuda_nvcc/bin/ptxas{system.PROGRAM_SUFFIX}"
_LIBDEVICE = "nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc"


def _file(name: str) -> Path:
    need = f"CUDA targets need ptxas and libdevice from NVIDIA's `{DISTRIBUTION}` package"
    try:
        path = Path(str(metadata.distribution(DISTRIBUTION).locate_file(name)))
    except metadata.PackageNotFoundError:
        raise ToolchainError(f"{need}, which is not installed; run `pip install 'kernelyard[cuda]'`") from None
    if not path.is_file():
        raise ToolchainError(f"{need}, but {path} is missing; install that package again")
    return path


def require() -> None:
    """Raise now what a job would raise for want of the toolkit."""
    _file(_PTXAS)
    _file(_LIBDEVICE)


def libdevice() -> bytes:
    return _file(_LIBDEVICE).read_bytes()


def assemble(ptx: str, target: Target) -> bytes:
    """The cubin."""
    command = [str(_file(_PTXAS)), f"--gpu-name={target.cpu}", "--output-file=kernel.cubin", "kernel.ptx"]
    with tempfile.TemporaryDirectory(prefix="kernelyard-") as folder:
        Path(folder, "kernel.ptx").write_bytes(ptx.encode())
        try:
            # Without the user's environment, no variable can change the result.
            done = subprocess.run(
                command, cwd=folder, env=system.ESSENTIAL_VARIABLES, stdin=subprocess.DEVNULL, capture_output=True
            )
        except OSError as error:
            raise ToolchainError(f"cannot run ptxas: {error}") from error
        messages = done.stderr.decode(errors="replace").strip()
        if done.returncode:
            raise LinkError(f"ptxas stopped with status {done.returncode}:\n{messages}")
        return Path(folder, "kernel.cubin").read_bytes()

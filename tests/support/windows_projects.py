"""A user's project whose commands run on Windows, under wine."""

import os
import select
import subprocess
from pathlib import Path

from kernelyard.tasks.link.toolchain import cache_folder
from support import windows
from support.processes import until
from support.projects import DEMO, Project

TESTS = Path(__file__).parents[1]


class WindowsProject(Project):
    """`build`, from the base class, still builds on Linux."""

    def __init__(self, parent, files=DEMO):
        files = {name: text.replace('"baseline"', '"windows-x86-64"') for name, text in files.items()}
        super().__init__(parent / "my projé ct", files)
        # The runtime's objects are the same from any host, and zig would take minutes to compile them under wine.
        self.variables = {"KERNELYARD_CACHE": windows.path(cache_folder()), "KERNELYARD_STORE": ""}

    def python(self, *words, **options):
        environment = windows.environment(windows.source(), TESTS, self.folder / "sabotage", **self.variables)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [*windows.python(), *map(str, words)]
        return subprocess.Popen(command, cwd=self.folder, env=environment, encoding="cp1252", **pipes | options)

    def start(self, *words, **options):
        return self.python("-m", "kernelyard.pipeline", *words, **options)

    def command(self, *words, status=0):
        """All that it printed."""
        return finish(self.start(*words), status)

    def evaluate(self, expression, package="demo", path="build/kernels"):
        """Its text in a fresh process that has imported the package."""
        script = f"import sys; sys.path[:0] = {path.split()}; import numpy as np, {package}; print({expression})"
        return finish(self.python("-W", "error", "-c", script)).strip()

    def time_out_only_hangs(self):
        self.sabotage()
        self.variables["HANG_NOTICE"] = windows.path(self.folder / "notice")


def finish(process, status=0):
    """All that it printed, stdout first. Wine's services may inherit the pipes, so they need not close when it ends."""
    printed = {process.stdout.fileno(): b"", process.stderr.fileno(): b""}

    def has_ended():
        ended = process.poll() is not None
        for pipe in printed:
            while select.select([pipe], [], [], 0)[0] and (data := os.read(pipe, 1 << 16)):
                printed[pipe] += data
        return ended

    with process:
        try:
            until(has_ended, 900)
        finally:
            process.kill()
    text = b"".join(printed.values()).decode("cp1252", "replace").replace("\r\n", "\n")
    assert process.returncode == status, text
    return text

"""A user's project whose commands run on Windows, under wine."""

import subprocess
from pathlib import Path

from kernelyard.tasks.link.toolchain import cache_folder
from support import windows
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
        return self._finish(self.start(*words), status)

    def evaluate(self, expression, package="demo", path="build/kernels"):
        """Its text in a fresh process that has imported the package."""
        script = f"import sys; sys.path[:0] = {path.split()}; import numpy as np, {package}; print({expression})"
        return self._finish(self.python("-W", "error", "-c", script), 0).strip()

    def time_out_only_hangs(self):
        self.sabotage()
        self.variables["HANG_NOTICE"] = windows.path(self.folder / "notice")

    def _finish(self, process, status):
        with process:
            try:
                printed = "".join(process.communicate(timeout=900))
            finally:
                process.kill()
        assert process.returncode == status, printed
        return printed

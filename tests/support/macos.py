"""Run code that was built for macOS in a Linux Python that has `macho_loader`: natively, or under qemu-user."""

import os
import re
import sys
from pathlib import Path

from kernelyard.tasks.link.clang import compile_c
from kernelyard.tasks.link.linker import linker_of
from kernelyard.tasks.model.targets import PLATFORMS, Platform, fallbacks, host_target
from support import foreign
from support.tools import REPOSITORY

_STAND_INS = Path(__file__).with_name("libsystem.c")


class Mac:
    """A guest for `support.cross`. It keeps its own files in `folder`."""

    path = str

    def __init__(self, architecture, folder):
        self.emulated = architecture != host_target().architecture
        linux = foreign.TARGET if self.emulated else host_target()
        self.TARGET = PLATFORMS[Platform("macos", architecture)][len(fallbacks(linux)) - 1]
        self._folder = folder

        names = sorted({"register_variables", *re.findall(r"\bdarwin_\w\w+", _STAND_INS.read_text())})
        code = compile_c(_STAND_INS.name, _STAND_INS.parent, linux)
        library = folder / "libsystem.so"
        library.write_bytes(linker_of(linux).link_shared([code], names, linux, library.name).binary)
        # Python imports this as it starts, in a child process too.
        start = f"from support import macho_loader\nmacho_loader.install({str(library)!r})\n"
        (folder / "sitecustomize.py").write_text(start)

    def python(self):
        return foreign.python() if self.emulated else [sys.executable]

    def environment(self, *paths, **variables):
        paths = [self._folder, *paths, REPOSITORY / "tests"]
        if self.emulated:
            return foreign.environment(*paths, **variables)
        own = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return os.environ | own | variables

"""Find the source tree that an editable wheel points to.

Backends point with `.pth` files, import hooks or trees of links. A child Python reads the wheel as it would once
installed, which serves all three.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

from kernelyard.pipeline.model.errors import EnvironmentFailure

_SEARCH = """
import importlib.util, json, site, sys

wheel, name, *tools = sys.argv[1:]
# A .pth file may import a tool of the build environment. An installed copy of the library must not be found there.
start = len(sys.path)
sys.path += tools
site.addsitedir(wheel, set())
del sys.path[start : start + len(tools)]

# Stop at the first package with an __init__.py, which a search below it would run.
parts, depth, locations = name.split("."), 0, []
while depth < len(parts) - 1:
    depth += 1
    spec = importlib.util.find_spec(".".join(parts[:depth]))
    locations = list(spec and spec.submodule_search_locations or [])
    if not locations or spec.origin:
        break
print(json.dumps([sys.path[start:], depth, locations]))
"""


def source_folders(wheel: Path, name: str) -> tuple[list[Path], Path | None]:
    """The import roots of the unpacked `wheel`, and the place of the package `name` if its parent is in one."""
    command = [sys.executable, "-I", "-S", "-B", "-c", _SEARCH, str(wheel), name, *sys.path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise EnvironmentFailure(f"cannot tell where the editable install's sources are:\n{done.stderr}")
    entries, depth, locations = json.loads(done.stdout.splitlines()[-1])
    roots = [Path(entry) for entry in entries if Path(entry).is_dir()]
    parts = name.split(".")
    for location in map(Path, locations):
        place = location.joinpath(*parts[depth:])
        if place.parent.is_dir() and not place.is_relative_to(wheel):
            if list(location.parts[-depth:]) == parts[:depth]:
                roots.append(location.parents[depth - 1])
            return roots, place
    return roots, None

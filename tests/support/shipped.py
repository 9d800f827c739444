"""The configs that this repository ships, found by glob so that a new one is tested too."""

import tomllib
from pathlib import Path

CONFIGS = Path(__file__).parents[2] / "configs"


def shipped_configs(*, packs):
    """Paths relative to CONFIGS: either the Numba packs, or all the others."""
    paths = sorted(path for path in CONFIGS.rglob("*.toml") if path.name != "pyproject.toml")
    engines = {path: tomllib.loads(path.read_text())["library"].get("engine") for path in paths}
    found = [str(path.relative_to(CONFIGS)) for path in paths if (engines[path] == "numba") == packs]
    assert found  # Pytest would skip a test that has no parameters.
    return found

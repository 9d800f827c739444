import textwrap
from types import ModuleType

import pytest


@pytest.fixture
def module(tmp_path):
    """Write source to a new file and run it as a module, without touching `sys.modules`."""

    def load(source, name="subject"):
        path = tmp_path / f"{name}{len(list(tmp_path.iterdir()))}.py"
        path.write_bytes(source if isinstance(source, bytes) else textwrap.dedent(source).encode())
        loaded = ModuleType(name)
        loaded.__file__ = str(path)
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(loaded))
        return loaded

    return load

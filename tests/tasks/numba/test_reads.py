"""However an overload reads a value while Numba compiles, a change to it changes the hash. Nothing here is compiled."""

import sys
import textwrap
from types import ModuleType

import pytest

from kernelyard.tasks.numba.shipped.fingerprint import Fingerprint

SOURCE = """
    import os
    import sys

    import numba

    LEVEL = 1
    OPTIONS = {"level": 1, "other": 0}

    class Config:
        shared = 1

        def __init__(self): self.level, self.other = 1, 0
        def get(self): return self.level
        def __getitem__(self, key): return LEVEL
        def __bool__(self): return LEVEL == 1

        @property
        def double(self): return 2 * self.level

    class Lazy:
        def __getattr__(self, name):
            if name != "level":
                raise AttributeError(name)
            return LEVEL

    class Forgetful(Config):
        def __getstate__(self): return {}

    class Singleton(Config):
        def __reduce__(self): return "singleton"

    class Settings(dict): ...

    config, lazy, forgetful, singleton, settings = Config(), Lazy(), Forgetful(), Singleton(), Settings()
    alias = config
    kernel = numba.njit(lambda: 0)

    def helper(holder): return holder.level

    helper.level = kernel.level = settings.level = 1
    """

#: What an overload evaluates, and a change that it would notice.
READS = [
    ("config.level", "config.level = 2"),
    ("config.double", "config.level = 2"),
    ("config.get()", "config.level = 2"),
    ("helper(config)", "config.level = 2"),
    ("getattr(config, 'level')", "config.level = 2"),
    ("alias.level", "config.level = 2"),
    ("(config if x else lazy).level", "config.level = 2"),
    ("config.shared", "Config.shared = 2"),
    ("OPTIONS['level']", "OPTIONS['level'] = 2"),
    ("OPTIONS.get('new')", "OPTIONS['new'] = 2"),
    ("lazy.level", "LEVEL = 2"),
    ("helper(lazy)", "LEVEL = 2"),
    ("config['level']", "LEVEL = 2"),
    ("1 if config else 2", "LEVEL = 2"),
    ("forgetful.get()", "forgetful.level = 2"),
    ("singleton.get()", "singleton.level = 2"),
    ("helper(settings)", "settings.level = 2"),
    ("helper.level", "helper.level = 2"),
    ("helper(helper)", "helper.level = 2"),
    ("kernel.level", "kernel.level = 2"),
    ("globals()['LEVEL']", "LEVEL = 2"),
    ("eval('LEVEL + 1')", "LEVEL = 2"),
    ("os.environ.get('READS_LEVEL')", "os.environ['READS_LEVEL'] = '2'"),
    ("os.getenv('READS_LEVEL')", "os.environ['READS_LEVEL'] = '2'"),
]


@pytest.fixture
def changes_hash(monkeypatch):
    module = ModuleType("reads")
    monkeypatch.setitem(sys.modules, "reads", module)
    monkeypatch.setenv("READS_LEVEL", "1")

    def observe():
        fingerprint = Fingerprint()
        return fingerprint.digest(fingerprint.describe(module.read)), module.read(True)

    def check(expression, change):
        """Whether the hash changed, and whether the expression's value did."""
        exec(f"{textwrap.dedent(SOURCE)}\ndef read(x): return {expression}", vars(module))
        before = observe()
        exec(change, vars(module))
        return tuple(old != new for old, new in zip(before, observe(), strict=True))

    return check


@pytest.mark.parametrize(("expression", "change"), READS)
def test_a_change_to_what_is_read_changes_the_hash(changes_hash, expression, change):
    assert changes_hash(expression, change) == (True, True)


@pytest.mark.parametrize("expression", ["config.double", "OPTIONS['level']", "os.getenv('PATH')", "eval('LEVEL')"])
def test_a_change_to_something_else_does_not(changes_hash, expression):
    change = "config.other = OPTIONS['other'] = 2; os.environ['READS_LEVEL'] = '2'"
    assert changes_hash(expression, change) == (False, False)

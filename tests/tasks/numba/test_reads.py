"""However an overload reads a value while Numba compiles, a change to it changes the hash. Nothing here is compiled."""

import contextlib
import sys
import textwrap
from types import ModuleType

import numba
import pytest

from kernelyard.tasks.numba.changes import ChangeWatch
from kernelyard.tasks.numba.shipped.differences import changes
from kernelyard.tasks.numba.shipped.facts import facts_of
from kernelyard.tasks.numba.shipped.fingerprint import Fingerprint, Unstorable
from kernelyard.tasks.numba.shipped.requests import Request

SOURCE = """
    import collections
    import dataclasses
    import enum
    import functools
    import os
    import sys
    import typing

    import numba
    import numpy as np
    from llvmlite import ir
    from numba.extending import overload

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

    class Parameters(typing.NamedTuple):
        size: int

        @property
        def step(self): return self.size * LEVEL
        def show(self): return config.other

    class Mode(enum.Enum):
        FAST = 1

        def step(self): return LEVEL

    @dataclasses.dataclass
    class Derived:
        def __post_init__(self): self.level = LEVEL

    class Cached:
        @functools.cached_property
        def level(self): return LEVEL

    class Wrapper:
        def __init__(self, function):
            functools.update_wrapper(self, function)
            self.table, self.options, self.cache = np.ones(2), {"dtype": np.float32}, {}

        def __call__(self): return self.table[0], self.options["dtype"], len(self.cache) * 0

    def stub(): return LEVEL

    overload(stub)(lambda: None)

    def through_package():
        import reads.part
        return reads.LEVEL

    parameters, wrapper, table = Parameters(1), Wrapper(lambda: 0), collections.defaultdict(lambda: LEVEL)
    BIT = ir.Constant(ir.IntType(1), 1)
    WIDE = ir.ArrayType(ir.IntType(8), 3)
    caller = numba.njit(lambda: stub())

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
    ("getattr(helper, 'fast', False)", "helper.fast = True"),
    ("wrapper()", "wrapper.table[0] = 2"),
    ("wrapper()", "wrapper.options['dtype'] = np.float64"),
    ("parameters.step", "LEVEL = 2"),
    ("Mode.FAST.step()", "LEVEL = 2"),
    ("Derived().level", "LEVEL = 2"),
    ("Cached().level", "LEVEL = 2"),
    ("table.copy()[x]", "LEVEL = 2"),
    ("caller.py_func()", "LEVEL = 2"),
    ("caller.__wrapped__()", "LEVEL = 2"),
    ("through_package()", "LEVEL = 2"),
    ("BIT.constant", "BIT = ir.Constant(ir.IntType(1), 0)"),
    ("WIDE.element.width", "WIDE = ir.ArrayType(ir.IntType(16), 3)"),
    ("globals()['LEVEL']", "LEVEL = 2"),
    ("eval('LEVEL + 1')", "LEVEL = 2"),
    ("eval('config.level')", "config.level = 2"),
    ("eval('helper(config)')", "helper = lambda holder: 2"),
    ("os.environ.get('READS_LEVEL')", "os.environ['READS_LEVEL'] = '2'"),
    ("os.getenv('READS_LEVEL')", "os.environ['READS_LEVEL'] = '2'"),
]


@pytest.fixture
def module(monkeypatch):
    module = ModuleType("reads")
    monkeypatch.setitem(sys.modules, "reads", module)
    monkeypatch.setitem(sys.modules, "reads.part", ModuleType("reads.part"))
    monkeypatch.setenv("READS_LEVEL", "1")
    exec(textwrap.dedent(SOURCE), vars(module))
    return module


@pytest.fixture
def changes_hash(module):
    def observe():
        fingerprint = Fingerprint()
        return fingerprint.digest(fingerprint.describe(module.read)), module.read(True)

    def check(expression, change):
        """Whether the hash changed, and whether the expression's value did."""
        exec(f"def read(x): return {expression}", vars(module))
        before = observe()
        exec(change, vars(module))
        return tuple(old != new for old, new in zip(before, observe(), strict=True))

    return check


@pytest.mark.parametrize(("expression", "change"), READS)
def test_a_change_to_what_is_read_changes_the_hash(changes_hash, expression, change):
    assert changes_hash(expression, change) == (True, True)


@pytest.mark.parametrize(
    "expression",
    [
        "config.double",
        "OPTIONS['level']",
        "os.getenv('PATH')",
        "eval('LEVEL')",
        "x or x.eval('config')",
        "parameters.step",
        "wrapper()",
        "through_package()",
    ],
)
def test_a_change_to_something_else_does_not(changes_hash, expression):
    change = "config.other = OPTIONS['other'] = 2; os.environ['READS_LEVEL'] = '2'; wrapper.cache[1] = helper"
    assert changes_hash(expression, change) == (False, False)


def test_compiling_with_llvmlites_types_and_constants_does_not(changes_hash):
    assert changes_hash("BIT.constant, WIDE.count", "str(BIT), BIT.get_reference(), str(WIDE)") == (False, False)


@pytest.mark.parametrize(
    ("change", "is_refused"),
    [
        ("OPTIONS['level'] = 2", True),
        ("OPTIONS['new'] = 2", True),
        ("OPTIONS['dtype'] = np.float64", True),
        ("OPTIONS['array'][0] = 2", True),
        ("OPTIONS['function'] = stub", True),
        ("config.level = 2", True),
        ("kernel.level = 2", True),
        ("OPTIONS['cached'] = stub", False),
        ("helper.calls = 2", False),
    ],
)
def test_a_recording_notices_a_setting_that_changed_between_two_requests(module, change, is_refused):
    def request(expression):
        exec(f"def read(): return {expression}, OPTIONS.get(0), helper(config), helper(kernel)", vars(module))
        return Request(numba.njit(module.read), module.read, (), None, {}, (), False)

    exec("OPTIONS.update(dtype=np.float32, array=np.ones(2), function=helper); helper.calls = 1", vars(module))
    watch = ChangeWatch()
    watch.check(request(1))
    exec(change, vars(module))
    with pytest.raises(Unstorable, match="changed after") if is_refused else contextlib.nullcontext():
        watch.check(request(2))


def test_a_changed_variable_is_named_without_its_value(module, monkeypatch):
    def facts():
        return facts_of(Request(numba.njit(module.read), module.read, (), None, {}, (), False))

    exec("def read(): return os.getenv('READS_LEVEL')", vars(module))
    before = facts()
    monkeypatch.setenv("READS_LEVEL", "2")
    assert changes(before, facts()) == "the variable READS_LEVEL changed"

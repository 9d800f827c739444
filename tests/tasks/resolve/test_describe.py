import collections
import functools
import importlib
import math
import operator
import pickle
import sys
import types

import numba
import numpy as np
import pytest
import scipy.special

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, External, NamedTuple, Opaque, UserException, reachable
from kernelyard.tasks.resolve.describe import Describer


def describe(function):
    return Describer().describe(function)


def test_text_is_stripped_of_what_does_not_compute(module):
    subject = module('''
        def keep(function): return function
        @keep
        def f(x: "float64[:]", /, n: int = 3, *, k=(1, 2.5), flag) -> float:
            """Docstring."""
            total: float = 0  # comment
            unused: int
            def inner(y: int = n) -> int:
                "Only a docstring."
            return total
        ''')
    function = describe(subject.f)
    assert function.text == (
        "def f(x, /, n=..., *, k=..., flag):\n    total = 0\n\n    def inner(y=n):\n        pass\n    return total"
    )
    assert function.defaults == {"n": 3, "k": (1, 2.5)}
    assert function.references == {}


def test_references_follow_chains_up_to_data(module):
    subject = module("""
        import numpy as np
        from types import SimpleNamespace
        TABLE = np.arange(3)
        settings = SimpleNamespace(grid=SimpleNamespace(size=4))
        class Units:
            METRE = 1.0
        def f(x):
            return np.linalg.norm(x), np.pi, np.newaxis, settings.grid.size, TABLE.shape, Units.METRE, np.nope.x, len
        """)
    references = dict(describe(subject.f).references)
    assert references.pop("TABLE").tolist() == [0, 1, 2]
    assert references == {
        "np.linalg.norm": External("numpy.linalg", "norm"),
        "np.pi": math.pi,
        "np.newaxis": None,
        "settings.grid.size": 4,
        "Units.METRE": 1.0,
        "np.nope": Opaque("is not defined"),
        "len": External("builtins", "len"),
    }


def test_only_free_names_are_references(module):
    subject = module("""
        a = b = c = d = e = g = h = 1
        def f(x):
            total = [a for a in x if (b := a)] + [a, b]
            try:
                pass
            except c as d:
                total = d
            h: int
            return lambda e, y=e: (g, e, x, total, h)
        """)
    assert describe(subject.f).references == {"a": 1, "c": 1, "e": 1, "g": 1, "h": Opaque("is not defined")}


@pytest.mark.parametrize(
    "value",
    [
        *(np, np.linalg, np.sum, np.abs, np.mgrid, np.r_, np.add.outer, np.float32, np.finfo, np.ndarray.sum),
        *(np.linalg.LinAlgError, np.fft.fft, np.random.rand, np.lib.stride_tricks.sliding_window_view),
        *(scipy.special.erf, scipy.special.logsumexp, math.sqrt, operator.add, functools.reduce, ValueError, float),
    ],
    ids=lambda value: getattr(value, "__name__", type(value).__name__),
)
def test_externals_import_back_by_a_public_path(value):
    found = Describer().constant(value)
    assert not any(part.startswith("_") for part in f"{found.module}.{found.name}".split("."))
    assert (
        functools.reduce(getattr, filter(None, found.name.split(".")), importlib.import_module(found.module)) == value
    )


def test_constants():
    point = collections.namedtuple("point", "x y")
    constant = Describer().constant
    assert constant(point(1, [2.0, slice(1, None)])) == NamedTuple(("x", "y"), (1, [2.0, slice(1, None)]))
    assert constant(type("Diverged", (np.linalg.LinAlgError,), {"__module__": "solver"})) == UserException(
        "solver", "Diverged", "numpy.linalg:LinAlgError"
    )
    checked = type("Checked", (point,), {"__new__": lambda cls, x, y: point.__new__(cls, abs(x), y)})
    assert constant(checked(-1, 2)) == NamedTuple(("x", "y"), (1, 2))
    disguised = type("Disguised", (point,), {"x": property(lambda self: 100)})
    assert constant(disguised(1, 2)) == Opaque("is a namedtuple whose class changes how it is read")
    assert type(constant(np.float32(1.5))) is np.float32
    assert constant(bytearray()) == Opaque("is a bytearray")
    assert constant(np.array(["a"])) == Opaque("has dtype str32")
    assert constant(np.ma.array([1])) == Opaque("is a MaskedArray")
    assert constant(np.random.PCG64()) == Opaque("is a PCG64")
    assert constant(np.random.PCG64().advance) == Opaque("is a method of an object")


def test_arrays_are_frozen_contiguous_and_native():
    original = np.arange(12, dtype=">i4").reshape(3, 4)[:, ::2]
    describer = Describer()
    frozen = describer.constant(original)
    assert describer.constant((original,))[0] is frozen
    original[0, 0] = 99
    assert frozen.tolist() == [[0, 2], [4, 6], [8, 10]]
    assert frozen.dtype.isnative and frozen.flags.c_contiguous and not frozen.flags.writeable
    assert describer.constant(np.ones((2, 3), order="F")).flags.f_contiguous


def test_closures_from_one_factory_differ():
    def power(n):
        return lambda x: x**n

    square, cube = describe(power(2)), describe(power(3))
    assert (square.name, square.text) == ("<lambda>", "def _(x):\n    return x ** n")
    assert (square.references, cube.references) == ({"n": 2}, {"n": 3})
    assert describe(power(2)).key == square.key != cube.key


def test_lambdas_on_one_line_are_told_apart(module):
    subject = module("""
        row = [lambda x: x + 1, lambda x: x + 2, lambda: 1, lambda: 2, lambda x: lambda x: -x, "é", lambda x: x + 3]
        row.append(row[4](0))
        """)
    bodies = [describe(item).text.partition("return ")[2] for item in subject.row if callable(item)]
    assert bodies == ["x + 1", "x + 2", "1", "2", "lambda x: -x", "x + 3", "-x"]


def test_a_wrapper_is_described_and_not_what_it_wraps():
    def inner(x):
        return x

    @functools.wraps(inner)
    def doubled(x):
        return 2 * inner(x)

    @functools.wraps(np.sum)
    def offset_sum(x):
        return np.sum(x) + 1

    assert "2 * inner(x)" in describe(doubled).text
    assert "np.sum(x) + 1" in describe(offset_sum).text
    assert isinstance(Describer().constant(functools.cache(inner)), Opaque)


def test_static_methods_and_private_names(module):
    subject = module("""
        class Model:
            __rate = 0.5
            @staticmethod
            def decay(x):
                return Model.__rate * x
        """)
    assert describe(subject.Model.decay).references == {"Model.__rate": 0.5, "<class>": "Model"}
    assert describe(vars(subject.Model)["decay"]).name == "decay"


def test_partial_calls_the_function_with_its_bound_values():
    def line(slope, x, offset=0.0, scale=1):
        return (slope * x + offset) * scale

    describer = Describer()
    function = describer.describe(functools.partial(line, 2.0, offset=5.0))
    assert function.text == (
        "def partial(x, *, offset=..., scale=...):\n    return _function(_bound0, x, offset=offset, scale=scale)"
    )
    assert function.references == {"_bound0": 2.0, "_function": Callee(describer.describe(line).key)}
    assert function.defaults == {"offset": 5.0, "scale": 1}


def test_imports_are_hoisted_only_where_every_read_follows_them(module):
    subject = module("""
        def f(x):
            import numpy as np, no_such_module
            from math import sqrt as root
            if x:
                from math import cos, sin
                x = sin(x)
            from math import tan
            tan = 1
            return np.pi, root(x), cos(x), tan
        """)
    function = describe(subject.f)
    assert function.references == {"np.pi": math.pi, "root": External("math", "sqrt"), "sin": External("math", "sin")}
    imports = [line.strip() for line in function.text.splitlines() if "import" in line]
    assert imports == ["import no_such_module", "from math import cos", "from math import tan"]


def test_numba_objects(module):
    subject = module("""
        import numba
        from numba.extending import overload, register_jitable
        prange = range
        def stub(x): pass
        overload(stub)(lambda x: lambda x: x)
        @register_jitable
        def plain(x): return x
        @numba.njit
        def callee(x): return x
        @numba.vectorize
        def ufunc(x): return x
        @numba.njit(parallel=True)
        def f(x):
            return numba.prange, prange, numba.intp, numba.boolean, callee, plain, stub, ufunc, numba.literally
        """)
    references = describe(subject.f).references
    assert references["numba.prange"] == references["prange"] == External("numba", "prange")
    assert references["numba.intp"] == External("numpy", "int64")
    assert references["numba.boolean"] == External("numpy", "bool")
    assert references["callee"] == Callee(describe(subject.callee.py_func).key)
    assert isinstance(references["plain"], Callee)
    assert isinstance(references["ufunc"], Callee)
    assert all("only Numba" in references[name].reason for name in ("stub", "numba.literally"))
    assert isinstance(Describer().constant(numba.float64[:]), Opaque)


def test_an_intrinsic_is_named_and_never_read(monkeypatch):
    home = types.ModuleType("my_dialect")
    exec("def operation(x): ...", vars(home))
    home.operation.__kernelyard_intrinsic__ = True
    monkeypatch.setitem(sys.modules, "my_dialect", home)
    assert Describer().constant(home.operation) == External("my_dialect", "operation")


def test_functions_that_cannot_be_read(module):
    sourceless = eval("lambda x: x")
    assert Describer().constant(sourceless) == Opaque("has no source code")
    with pytest.raises(CompileError, match="`sqrt` is not a Python function"):
        describe(math.sqrt)
    subject = module("def f(x):\n    return x\n")
    with open(subject.__file__, "w") as file:
        file.write("def f(y, z):\n    return y\n")
    with pytest.raises(CompileError, match="does not match its source"):
        describe(subject.f)


@pytest.mark.parametrize(
    "source",
    [
        "\ufeffdef größe(é):\r\n    return é + 1\r\n".encode(),
        "# coding: latin-1\ndef größe(é):\n\treturn é + 1".encode("latin-1"),
        "\f\ndef größe(\né,\n):\n    '''\nText at the margin.\n'''\n# comment\n    return (\né + 1\n)\nx = 1".encode(),
    ],
)
def test_encodings_and_layouts(module, source):
    assert describe(module(source).größe).text == "def größe(é):\n    return é + 1"


def test_results_pickle_and_cover_what_is_reached(module):
    subject = module("""
        def leaf(x): return x
        def other(x): return -x
        def f(x, steps=(leaf,)): return steps[0](x)
        """)
    describer = Describer()
    describer.describe(subject.other)
    entry = describer.describe(subject.f)
    functions, sources = pickle.loads(pickle.dumps((describer.functions, describer.sources)))
    assert [function.name for function in reachable(functions, entry.key).values()] == ["f", "leaf"]
    assert entry.defaults == {"steps": (Callee(entry.callees[0]),)}
    assert sources.keys() == functions.keys()

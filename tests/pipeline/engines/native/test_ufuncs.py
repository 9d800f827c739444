"""Ufuncs from a config to a package, beside NumPy's own and the functions in Python."""

import gc
import pickle
import subprocess
import sys
import threading
import time
import traceback
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kernelyard.pipeline.model.errors import ConfigError
from support.projects import Project

SOURCE = '''
    import numpy as np


    def combine(a, b):
        """Twice the first, less the second."""
        return 2 * a - b


    def plus(a, b):
        return a + b


    def checked(x):
        if x < 0:
            raise LookupError("negative", x)
        return len([x] * 3) * x


    def split(x: float, scale=2):
        return int(x), x * scale


    def ratio(a, b):
        return a / b if a > 0 else 0.0


    def running(x, start, out):
        total = start
        for i in range(len(x)):
            total += x[i]
            out[i] = total


    def product(m, v):
        return m @ v, v.sum()


    def total(x, out):
        out[0] = x.sum()


    def fill(x, y):
        y[:] = x[0]


    def spin(x, out):
        for _ in range(int(x[0])):
            for value in x:
                out[0] = np.sin(out[0] + value)
    '''

CONFIG = """
    library = { name = "with_ufuncs", targets = ["baseline"] }

    [[kernel]]
    function = "cores:combine"
    ufunc = true
    signatures = ["(T, T)", "complex128(complex128, complex128)"]
    where = { T = ["int32", "float64"] }
    groups = ["scalar"]

    [[kernel]]
    function = "cores:plus"
    ufunc = true
    identity = 0
    parallel = true
    signatures = "(float64, float64)"

    [[kernel]]
    function = "cores:checked"
    ufunc = true
    signatures = "(float64,)"

    [[kernel]]
    function = "cores:split"
    ufunc = true

    [[kernel]]
    function = "cores:ratio"
    ufunc = true
    signatures = "(float64, float64)"
    groups = ["numpy", "numba"]

    [[kernel]]
    function = "cores:running"
    ufunc = "(n), () -> (n)"
    signatures = "(complex128[::1], complex128, complex128[::1])"
    parallel = true

    [[kernel]]
    function = "cores:product"
    ufunc = "(m,n),(n)->(m),()"
    signatures = "(float64[:, :], float64[:])"

    [[kernel]]
    function = "cores:total"
    ufunc = "(n)->()"
    signatures = "(complex128[:], complex128[:])"

    [[kernel]]
    function = "cores:total"
    name = "total2"
    ufunc = "(m,n)->()"
    signatures = "(int64[::1, :], int64[:])"

    [[kernel]]
    function = "cores:fill"
    ufunc = "(),(k)"
    signatures = "(float64[:], float64[:])"

    [[kernel]]
    function = "cores:spin"
    ufunc = "(n)->()"
    signatures = "(float64[:], float64[:])"
    """


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    made = Project(tmp_path_factory.mktemp("ufuncs"), {"cores.py": SOURCE, "demo.toml": CONFIG})
    made.build()
    return made


@pytest.fixture(scope="module")
def built(project):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(project.out)
        package = __import__("with_ufuncs")
        yield package
    assert package._kernelyard_library.native.live_blocks() == 0


def uneven(values):
    """The same complex numbers, 24 bytes apart."""
    records = np.zeros(np.shape(values), [("z", complex), ("gap", float)])
    records["z"] = values
    return records["z"]


def test_it_is_a_ufunc(built, project):
    f = built.combine
    assert type(f) is np.ufunc
    assert (f.__name__, f.types, f.identity, f.signature) == ("combine", ["ii->i", "dd->d", "DD->D"], None, None)
    assert "Twice the first" in f.__doc__
    assert (built.running.signature, built.split.types) == ("(n),()->(n)", ["d->ld"])
    assert "combine: _numpy.ufunc" in (project.out / "with_ufuncs/__init__.pyi").read_text()


@pytest.mark.parametrize("count", [0, 1, 63, 700, 20_001])
def test_broadcasting_and_strides(built, count):
    x = np.arange(count, dtype=float)
    z = uneven(x * 1j + 1)
    for a, b in [(x, x), (x, 3), (3.5, x), (x[::-1], x), (x[:, None], x[:3]), (x.astype(">f4"), x), (z, 2j), (z, z)]:
        assert_array_equal(built.combine(a, b), 2 * a - b, strict=True)
        if not np.iscomplexobj(a):
            assert_array_equal(built.plus(a, b), a + b)


def test_casting_out_and_where(built):
    assert built.combine(np.int8(3), 1).dtype == np.int32
    x = np.arange(100.0)
    out = np.full(100, -1, np.float32)
    assert built.combine(x, 1, out=out, where=x > 50) is out
    assert_array_equal(out, np.where(x > 50, 2 * x - 1, -1))
    expected = 2 * x[:-1] - x[1:]
    assert_array_equal(built.combine(x[:-1], x[1:], out=x[1:]), expected)
    with pytest.raises(TypeError, match="not supported for the input types"):
        built.plus(1j, 1)


@pytest.mark.parametrize("shape", [(30_000,), (70, 90)])
def test_methods(built, shape):
    x = np.random.default_rng(0).integers(0, 9, shape).astype(float)
    for axis in (0, -1):
        assert_array_equal(built.plus.reduce(x, axis), np.add.reduce(x, axis))
        assert_array_equal(built.plus.accumulate(x, axis), np.add.accumulate(x, axis))
        assert_array_equal(built.plus.reduceat(x, [0, 5, 60], axis), np.add.reduceat(x, [0, 5, 60], axis))
    assert (built.plus.reduce(x, None), built.plus.reduce(x[:0], None)) == (x.sum(), 0)
    assert_array_equal(built.combine.outer(x[:3], [1, 2]), np.subtract.outer(2 * x[:3], [1, 2]))
    ours, theirs = x.copy(), x.copy()
    built.plus.at(ours, [0, 0, 2], 1.5)
    np.add.at(theirs, [0, 0, 2], 1.5)
    assert_array_equal(ours, theirs)
    with pytest.raises(ValueError, match="no identity"):
        built.combine.reduce([])


def test_several_outputs(built):
    assert_array_equal(built.split([1.5, -2.5]), [[1, -2], [3, -5]])
    m, v = np.arange(24.0).reshape(2, 3, 4), np.arange(4.0)
    products, sums = built.product(m, v)
    assert_array_equal(products, m @ v)
    assert_array_equal(sums, [6, 6])


@pytest.mark.parametrize("shape", [(5,), (300, 70), (0, 3), (3, 0), (2, 3, 4)])
def test_cores_of_any_strides(built, shape):
    x = np.arange(np.prod(shape)).reshape(shape) * (1 + 1j)
    for given in (x, x[..., ::-1], uneven(x), np.broadcast_to(x, (2, *shape))):
        for axis in (0, -1):
            assert_array_equal(built.running(given, 2, axis=axis), given.cumsum(axis) + 2)
            assert_array_equal(built.total(given, axis=axis), given.sum(axis))
        out = uneven(np.zeros(given.shape))
        built.running(given, 0, out)
        assert_array_equal(out, given.cumsum(-1))
    whole = np.arange(60).reshape(3, 4, 5)
    assert_array_equal(built.total2(whole, axes=[(0, 2), ()]), whole.sum((0, 2)))


def test_an_input_that_is_written(built):
    for dtype in (np.float64, np.float32):
        y = np.zeros((2, 3), dtype)
        built.fill([1, 2], y)
        assert y.tolist() == [[1] * 3, [2] * 3]
    y.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        built.fill([1, 2], y)


def test_an_exception_stops_the_work(built):
    x, out = np.ones((900, 4))[:, :3], np.zeros((900, 4))[:, :3]
    x[1, 1] = -2
    with pytest.raises(LookupError) as caught:
        built.checked(x, out=out)
    assert caught.value.args == ("negative", -2)
    frame = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (frame.filename, frame.name, frame.lineno) == ("cores.py", "checked", 16)
    assert set(out.flat) <= {0, 3}
    assert not out[-1].any()
    calls = [
        lambda: built.checked(-1),
        lambda: built.checked(np.full(30_000, -1, np.int8)),
        lambda: built.checked(x, where=x < 0, out=out),
        lambda: built.checked.at(np.array([1.0, -1.0]), [1, 0]),
    ]
    for call in calls:
        with pytest.raises(LookupError):
            call()
        assert built.combine.reduce([3.0, 1.0]) == 5
    with pytest.raises(ValueError, match="NaN"):
        built.split(np.nan)


@pytest.mark.parametrize("group", ["numpy", "numba"])
def test_floating_point_errors(built, group):
    ratio, zeros = getattr(built, group).ratio, np.zeros(1000)
    with warnings.catch_warnings(action="error"):
        assert not ratio(np.full(1000, np.nan), zeros).any()
        assert ratio(1, 0) == np.inf
    for call in (ratio, ratio.outer, lambda *x: ratio.reduce(x), lambda *x: ratio.accumulate(x)):
        with np.errstate(divide="raise"), pytest.raises(FloatingPointError, match="divide by zero"):
            call(1.0, 0.0)


def test_one_long_core_releases_the_gil(built):
    thread = threading.Thread(target=built.spin, args=(np.full(3000, 3000.0), np.zeros(())))
    ticks = 0
    thread.start()
    while thread.is_alive():
        ticks += 1
        time.sleep(0.001)
    assert ticks > 5


def test_pickling(built, project):
    ufuncs = [built.ratio, built.numba.ratio, built.running]
    assert pickle.loads(pickle.dumps(ufuncs)) == ufuncs
    script = "import pickle, sys; a, b, _ = pickle.load(sys.stdin.buffer); print(a(1, 2), a is b)"
    printed = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(ufuncs), cwd=project.out)
    assert printed.split() == [b"0.5", b"False"]


def test_dask_arrays(built):
    import dask.array as da

    x = np.arange(12.0).reshape(4, 3)
    lazy = da.from_array(x, (2, 3))
    assert_array_equal(built.combine(lazy, 1).compute(), 2 * x - 1)
    assert_array_equal(built.total(lazy).compute(), x.sum(-1))


def test_a_ufunc_with_some_loops(built):
    library, f8, i4 = built._kernelyard_library, np.dtype(float), np.dtype(np.int32)
    made = library.ufunc_with("combine", [(f8, f8), (i4, i4, i4)], -1)
    gc.collect()
    assert (made.types, made.identity, made(np.int8(1), np.int8(5)).dtype) == (["dd->d", "ii->i"], -1, f8)
    assert library.ufunc_with("plus", [(f8, f8)], "reorderable").reduce(np.ones((2, 2)), None) == 4
    with pytest.raises(LookupError, match=r"combine was not built for \(float64, float64, int32\)"):
        library.ufunc_with("combine", [(f8, f8, i4)], None)
    with pytest.raises(LookupError, match="absent was not built"):
        library.ufunc_with("absent", [], None)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('ufunc = "n->n"', r"kernel\[0\].ufunc: `n->n` is not a layout"),
        ('ufunc = "(n),(n?)->()"', r"both `n` and `n\?`"),
        ("ufunc = 3", r"kernel\[0\].ufunc: expected"),
        ("ufunc = true\nidentity = 2", 'expected 0, 1, -1 or "reorderable"'),
        ('identity = 0\nsignatures = "(int, int)"', "is only for a ufunc"),
        ('ufunc = true\nsignatures = "(float64[:], float64)"', r"`float64\[:\]` is not a number; for arrays"),
        ('ufunc = "(n)->()"\nsignatures = "(float64[:], float64)"', r"the output `\(\)` needs a type such as"),
        ('ufunc = "(n),(n),(n)->()"\nsignatures = "(float64[:], float64[:])"', "needs 4 types, or 3 if"),
    ],
)
def test_config_errors(tmp_path, table, message):
    config = f'library.name = "demo"\n[[kernel]]\nfunction = "cores:plus"\n{table}'
    with pytest.raises(ConfigError, match=message):
        Project(tmp_path, {"cores.py": "def plus(a, b): return a + b", "demo.toml": config}).plan()


def test_inspect_and_plan(project):
    shown = project.run("inspect", project.config, "combine", "--stage", "lowered")
    assert "flow.for" in shown.stdout, shown.stderr
    project.edit("demo.toml", '"(T, T)"', '"float32(T, T)"')
    try:
        reasons = [job.reason for job in project.plan() if not job.cached]
    finally:
        project.edit("demo.toml", '"float32(T, T)"', '"(T, T)"')
    assert reasons == ["`ufunc` or the declared result changed"] * 2


@pytest.mark.slow
def test_verify_and_c_libraries(project):
    result = project.run("verify", project.config, "-j1", "--examples", "12")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "warning" not in result.stdout
    failures = project.run_build("--c-library", status=1)["failures"]
    assert "`combine`: it is a ufunc, and a C library has no NumPy" in failures[0]["message"]


def test_a_pythran_export_and_its_core_on_a_gpu(tmp_path):
    config = """
        library = { name = "demo", targets = ["baseline", "cuda-sm_80"] }
        kernel = [{ function = "cores:twice" }, { function = "cores:twice", name = "core", ufunc = false }]
        """
    source = "#pythran export ufunc twice(float)\ndef twice(x): return 2 * x"
    (broken,) = (job for job in Project(tmp_path, {"cores.py": source, "demo.toml": config}).plan() if job.broken)
    assert (broken.kernel, broken.target) == ("twice", "cuda-sm_80")
    assert "`twice` is a ufunc, which a GPU cannot run" in broken.reason

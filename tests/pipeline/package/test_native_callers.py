"""Compiled kernels called from SciPy, Numba and C, with no Python in between."""

import math

import numpy as np
import pytest

from kernelyard.pipeline import ConfigError
from kernelyard.tasks.model.targets import host_target
from support.compare import compile_many
from support.projects import Project
from support.tools import output, tool


def bell(x):
    return math.exp(-x * x)


def scale(v, factor):
    for i in range(len(v)):
        v[i] *= factor


@pytest.fixture(scope="module")
def kernels():
    return compile_many([(bell, "(float,)"), (scale, "(float64[::1], float)")])


def test_scipy_integrates_a_kernel(kernels):
    from scipy import LowLevelCallable, integrate

    area, _ = integrate.quad(LowLevelCallable(kernels[0].c_function()), -np.inf, np.inf)
    assert area == pytest.approx(math.sqrt(math.pi))


def test_numba_calls_a_kernel(kernels):
    import numba

    c_bell, c_scale = (kernel.c_function() for kernel in kernels)

    @numba.njit
    def weigh(v, x):
        c_scale(v.ctypes, len(v), c_bell(x))

    v = np.arange(3.0)
    weigh(v, 0.5)
    assert v == pytest.approx(np.arange(3) * bell(0.5))


FILES = {
    "kernels.py": """
        import numpy as np

        def doubled(x, at):
            return 2 * x, x[at]

        def inverse(a):
            return np.linalg.inv(a)
        """,
    "demo.toml": """
        [library]
        name = "demo"

        [[kernel]]
        function = "kernels:doubled"
        signatures = "(float64[:], int)"

        [[kernel]]
        function = "kernels:inverse"
        signatures = "(float64[:, :],)"
        """,
    "main.c": """
        #include <stdio.h>
        #include "demo.h"

        int main(void) {
            double values[] = {1, 2, 3}, picked;
            ky_float64_1d x = {values, {3}, {1}, NULL}, result;
            ky_error error;
            if (demo_doubled(x, -1, &result, &picked, &error) != KY_OK ||
                demo_doubled(x, 3, NULL, NULL, &error) != KY_INDEX_ERROR)
                return 1;
            printf("%g %g %s", result.data[1], picked, error.message);
            demo_release(result.owner);
        }
        """,
}


@pytest.mark.linux("this C toolchain")
def test_the_command_writes_a_c_library_without_the_kernels_that_need_numpy(tmp_path):
    project = Project(tmp_path, FILES)
    (failure,) = project.build(c_library=True, allow_partial=True).failures
    assert failure.kernel == "inverse" and "NumPy's own `inv`" in failure.message
    rows = project.rows(status="failed")
    assert [(row["kernel"], row["stage"], row["message"]) for row in rows] == [("inverse", "link", failure.message)]
    library = project.out / "lib" / host_target().name / "libdemo.a"
    flags = ["-Wall", "-Werror", "-fsanitize=leak", f"-I{project.out / 'include'}"]
    output(tool("gcc"), *flags, "main.c", library, "-lm", "-lpthread", "-o", "main", cwd=tmp_path)
    assert output(tmp_path / "main") == "4 3 index 3 is out of bounds for axis 0 with size 3"


def test_a_header_of_the_users_own_is_refused_before_anything_is_written(tmp_path):
    project = Project(tmp_path, FILES | {"build/kernels/include/demo.h": "// mine"})
    with pytest.raises(ConfigError, match=r"demo\.h was not written by kernelyard"):
        project.build(c_library=True, allow_partial=True)
    assert project.outputs() == {"include/demo.h": b"// mine"}


def doubled_below(x, limit):
    return min(x, limit) * 2


def test_a_plain_function_promotes_its_result(monkeypatch):
    raised = []
    monkeypatch.setattr("sys.unraisablehook", lambda event: raised.append(event.exc_type))
    mixed, narrow = compile_many([(doubled_below, "(float32, int)"), (doubled_below, "(uint8, int)")])
    assert (mixed.c_function()(1.25, 7), mixed.c_function()(8.5, 7), narrow.c_function()(250, 100)) == (2.5, 14.0, 200)
    assert not raised
    narrow.c_function()(250, 200)
    assert raised == [OverflowError]


UNIONS = {
    "kernels.py": """
        import numpy as np

        def mixed(x, n):
            total = 0
            for v in x[:n]:
                total += v
            return total, x if n else np.arange(3)[::-1], np.array(list(range(n))), 2 ** (2 - n)
        """,
    "demo.toml": """
        [library]
        name = "demo"

        [[kernel]]
        function = "kernels:mixed"
        signatures = "(float64[:], int)"
        """,
    "main.c": """
        #include <stdio.h>
        #include "demo.h"

        int main(void) {
            double values[] = {0.5, 1, 2};
            ky_float64_1d x = {values, {3}, {1}, NULL};
            for (int n = 0; n < 4; n++) {
                double total;
                ky_float64_1d either;
                ky_int64_1d counted;
                int64_t power;
                ky_error error;
                if (demo_mixed(x, n, &total, &either, &counted, &power, &error) != KY_OK) {
                    printf("%s", error.message);
                    continue;
                }
                printf("%g %g %d %d, ", total, either.data[0], (int)counted.shape[0], (int)power);
                demo_release(either.owner);
                demo_release(counted.owner);
            }
        }
        """,
}


@pytest.mark.linux("this C toolchain")
def test_a_c_library_promotes_its_results(tmp_path):
    project = Project(tmp_path, UNIONS)
    assert not project.build(c_library=True).failed
    out = project.out
    library = out / "lib" / host_target().name / "libdemo.a"
    flags = "-Wall", "-Werror", "-fsanitize=leak", f"-I{out / 'include'}"
    output(tool("gcc"), *flags, tmp_path / "main.c", library, "-lm", "-lpthread", "-o", tmp_path / "main")
    refused = "the result is not the kind of number that its C type holds"
    assert output(tmp_path / "main") == f"0 2 0 4, 0.5 0.5 1 2, 1.5 0.5 2 1, {refused}"

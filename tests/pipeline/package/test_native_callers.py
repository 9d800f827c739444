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

"""What a package needs, and what cannot hold it, when its kernels run loops of NumPy's or SciPy's."""

import re
import sys
import zipfile

import pytest

from support.projects import Project
from support.tools import output

FILES = {
    "kernels.py": """
        import numpy as np
        from scipy.special import erf

        def plain(n):
            return n + 1
        """,
    "demo.toml": """
        [library]
        name = "demo"
        targets = ["baseline"]

        [[kernel]]
        function = "kernels:plain"
        signatures = "(int,)"
        """,
}

WITHOUT_SCIPY = """
import sys
sys.path.insert(0, sys.argv[1])
sys.modules["scipy"] = None
import demo
print(demo.plain(1), demo.spectrum(4))
try:
    demo.bell(1)
except ImportError:
    del sys.modules["scipy"]
    print(demo.bell(9))
"""


def requirements(project):
    (path,) = (project.out / "dist").glob("*.whl")
    with zipfile.ZipFile(path) as wheel:
        return re.findall(r"Requires-Dist: (\w+)", wheel.read("demo-0.dist-info/METADATA").decode())


def test_only_what_calls_scipy_needs_it(tmp_path):
    project = Project(tmp_path, FILES)
    project.add_kernel("spectrum", "return np.fft.rfft(np.ones(n))[0].real")
    assert not project.build(wheel=True).failed
    assert requirements(project) == ["numpy"]

    project.add_kernel("bell", "return erf(n)")
    assert not project.build(wheel=True).failed
    assert requirements(project) == ["numpy", "scipy"]
    assert output(sys.executable, "-c", WITHOUT_SCIPY, project.out).split() == ["2", "4.0", "1.0"]

    messages = " ".join(failure.message for failure in project.build(c_library=True, allow_partial=True).failures)
    assert "SciPy's own `scipy.special.erf` at run time" in messages
    assert "NumPy's own `rfft_even`, `rfft_odd` at run time" in messages


@pytest.mark.slow
def test_a_gpu_refuses_scipy(tmp_path):
    project = Project(tmp_path, FILES)
    project.edit("kernels.py", "return n + 1", "for k in prange(len(n)): n[k] = erf(n[k])")
    project.edit("kernels.py", "import numpy as np", "prange = range")
    project.edit("demo.toml", '"(int,)"', '"(float64[::1],)"\ngroups = ["loops"]')
    project.edit("demo.toml", "baseline", "cuda-sm_80")
    (failure,) = project.build(allow_partial=True).failures
    assert "`erf` needs a routine of kernelyard's CPU runtime" in failure.message


def test_a_function_that_scipy_writes_in_python_needs_it_too(tmp_path):
    project = Project(tmp_path, FILES)
    project.edit("kernels.py", "import erf", "import zeta")
    project.edit("kernels.py", "n + 1", "zeta(n)")
    assert not project.build(wheel=True).failed
    assert requirements(project) == ["numpy", "scipy"]

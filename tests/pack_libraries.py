"""Packs of libraries that compile their users' functions. `make test-packs` runs this, with PyTensor installed."""

import shutil

from support.packs import PackProject
from support.shipped import CONFIGS

APPLICATION = {
    "application.py": """
        import graphblas as gb

        def adding(amount):
            return lambda x, y: x + y + amount

        def run():
            left = gb.Vector.from_coo([0, 1], [7, -9])
            right = gb.Vector.from_coo([0, 1], [2, 4])
            print("lambda", left.apply(lambda x: 3 * x).new().to_coo()[1])
            for amount in (10, 20):
                operator = gb.binary.register_anonymous(adding(amount))
                print("closure", left.ewise_mult(right, operator).new().to_coo()[1])
        """,
    "work.py": "import application\napplication.run()",
}

PYTENSOR = """
    import numpy as np
    import pytensor
    import pytensor.tensor as pt

    x, matrix = pt.vector("x"), pt.matrix("matrix")
    loss = (pt.exp(matrix @ x) * 2 + 1).sum()
    function = pytensor.function([matrix, x], [loss, pytensor.grad(loss, x)], mode="NUMBA")
    print(function(np.eye(3), np.arange(3.0)))
    """


def test_an_applications_pack_of_graphblas_beside_the_vendors_in_a_read_only_install(tmp_path):
    project = PackProject(tmp_path, APPLICATION, modules=["graphblas", "application"], workloads=["work.py"])
    assert project.built().summary.notes == ()
    project.config = CONFIGS / "graphblas-pack.toml"
    project.built()
    installed = shutil.copytree(project.out, tmp_path / "installed")
    shutil.copy(tmp_path / "application.py", installed)
    for path in [installed, *installed.rglob("*")]:
        path.chmod(0o555)
    before = {path: path.stat().st_mtime_ns for path in installed.rglob("*")}

    code = (CONFIGS / "packs" / "exercise_graphblas.py").read_text() + APPLICATION["work.py"]
    expected = ["floordiv: [ 3 -3 -2]", "absfirst: [7 9 4]", "lambda [ 21 -27]", "closure [19  5]", "closure [29 15]"]
    for first, last in ("demo", "graphblas_pack"), ("graphblas_pack", "demo"):
        use = project.use(f"import {last}\n{code}", pack=first, PYTHONPATH=str(installed), KERNELYARD_PACKS="strict")
        assert (use.lines, use.linked) == (expected, [])
    assert {path: path.stat().st_mtime_ns for path in installed.rglob("*")} == before


def test_pytensors_numba_back_end(tmp_path, monkeypatch):
    flags = f"cxx=,base_compiledir={tmp_path / 'cache'}"
    monkeypatch.setenv("PYTENSOR_FLAGS", flags)
    project = PackProject(tmp_path, {"work.py": PYTENSOR}, modules=["pytensor"], workloads=["work.py"])
    assert project.built().summary.notes == ()
    packed = project.use("work.py", PYTENSOR_FLAGS=flags)
    assert (packed.compiled, packed.linked) == ([], [])
    assert packed.lines == project.use("work.py", pack="", PYTENSOR_FLAGS=flags).lines

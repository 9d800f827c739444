import os

import pytest

from kernelyard.tasks.model import fingerprints
from kernelyard.tasks.model.targets import TARGETS, fallbacks, host_target
from support.projects import DEMO_JOBS, Project

OTHER_TARGET = next(name for name in TARGETS if name != fallbacks(host_target())[-1].name)


def reasons(project):
    return [(job.kernel, job.reason) for job in project.plan() if not job.cached]


def test_a_first_plan_lists_every_job_and_writes_nothing(tmp_path):
    project = Project(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    assert [reason for _, reason in reasons(project)] == [
        "no earlier build of this library is in the store"
    ] * DEMO_JOBS
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("kernels.py", "2 * n", "3 * n", [("double", "the body of `double` changed")] * 2),
        ("pieces.py", "x * x", "x + x", [("norm2", "the body of callee `square` changed")] * 2),
        ("kernels.py", "SCALE = 3.0", "SCALE = 3", [("scaled", "global `SCALE` of `scaled` changed")]),
        ("kernels.py", "offset=1.0", "offset=2.0", [("scaled", "default `offset` of `scaled` changed")]),
        ("demo.toml", '"scalar"', '"loops"', [("double", "new group")]),
        ("demo.toml", '"float32"', '"int32"', [("norm2", "new signature")]),
        ("demo.toml", '"(float,)"', '"(float,)"\nparallel = true', [("scaled", "`parallel` changed")]),
    ],
)
def test_an_edit_affects_exactly_the_jobs_that_depend_on_it(built, file, old, new, expected):
    built.edit(file, old, new)
    assert reasons(built) == expected


def test_an_edited_callee_is_rebuilt_even_with_its_size_and_time_unchanged(built):
    status = (built.folder / "pieces.py").stat()
    built.edit("pieces.py", "x * x", "x + x")
    os.utime(built.folder / "pieces.py", ns=(status.st_atime_ns, status.st_mtime_ns))
    summary = built.build()
    assert (summary.built, summary.cached) == (2, DEMO_JOBS - 2)
    rows = built.rows(run_id=summary.run_id, status="built")
    assert {row["kernel"] for row in rows} == {"norm2", None}
    assert built.evaluate("demo.norm2(np.arange(4.0))") == 12.0


def test_what_rebuilds_nothing(built, monkeypatch):
    """The copy has already moved the checkout."""
    built.edit("kernels.py", "    total = 0.0", "    # A comment.\n\n    total = (0.0)  # Another.")
    built.edit(
        "kernels.py",
        "from pieces import",
        "import decimal, unrelated\n\n\ndef unused():\n    pass\n\nfrom moved import",
    )
    (built.folder / "pieces.py").rename(built.folder / "moved.py")
    built.write("site/unrelated.py", "")
    built.write("site/unrelated-1.0.dist-info/METADATA", "Name: unrelated\nVersion: 1.0\n")
    monkeypatch.setenv("PYTHONPATH", str(built.folder / "site"))
    monkeypatch.syspath_prepend(built.folder / "site")
    built.config.touch()
    before = built.outputs()
    summary = built.build()
    assert (summary.cached, summary.failed) == (DEMO_JOBS, 0)
    assert built.rows(run_id=summary.run_id, stage="link", status="cached")
    after = built.outputs()
    assert after.keys() == before.keys()
    assert [os.path.basename(name) for name in after if after[name] != before[name]] == ["lines.py"]  # For tracebacks.


def test_a_docstring_or_a_name_needs_only_the_link(built):
    built.edit("kernels.py", "The sum of squares.", "Euclid's.")
    built.edit("demo.toml", 'signatures = "(float,)"', 'signatures = "(float,)"\nname = "affine"')
    assert built.build().cached == DEMO_JOBS
    assert built.evaluate("""["Euclid's." in demo.norm2.__doc__, demo.affine(1.0)]""") == [True, 4.0]


def test_a_new_target_runs_only_codegen_and_link(built):
    built.edit("demo.toml", '"baseline"', f'"baseline", "{OTHER_TARGET}"')
    assert {reason for _, reason in reasons(built)} == {"new target"}
    summary = built.build()
    assert (summary.built, summary.cached) == (DEMO_JOBS, DEMO_JOBS)
    ran = {(row["stage"], row["target"]) for row in built.rows(run_id=summary.run_id, status="built")}
    assert ran == {
        ("codegen", OTHER_TARGET),
        ("link", OTHER_TARGET),
        ("startup", None),
        ("resolve", None),
        ("package", None),
    }


def test_a_changed_group_rebuilds_its_jobs(built):
    built.edit("demo.toml", '["scalar", "fast"]', '["scalar", "mine"]\n[group.mine]\nextends = "fast"')
    assert built.build().built == 1
    built.edit("demo.toml", 'extends = "fast"', 'extends = "loops"')
    assert reasons(built) == [("double", "group `mine` changed")]


def test_another_toolchain_rebuilds_everything(built, monkeypatch):
    version = fingerprints.version
    for tool in ("python", "numpy", "llvmlite"):
        with monkeypatch.context() as patch:
            patch.setattr(fingerprints, "version", lambda name, tool=tool: "99" if name == tool else version(name))
            expected = f"{tool} changed from {version(tool)} to 99"
            assert [reason for _, reason in reasons(built)] == [expected] * DEMO_JOBS
    monkeypatch.setattr(fingerprints, "source_digest", lambda: "edited")
    assert [reason for _, reason in reasons(built)] == ["kernelyard changed"] * DEMO_JOBS


def test_the_same_inputs_give_the_same_bytes(first_build, tmp_path):
    """Elsewhere, on more workers, and from stored IR instead of fresh."""
    project = Project(tmp_path / "another" / "place")
    project.edit("demo.toml", '"baseline"', f'"{OTHER_TARGET}"')
    project.build(workers=3, out=tmp_path / "scrap")
    project.edit("demo.toml", f'"{OTHER_TARGET}"', '"baseline"')
    assert project.build(workers=3, wheel=True).built == DEMO_JOBS
    assert project.outputs() == first_build[0].outputs()

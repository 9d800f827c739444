"""Records and namedtuples from a config to a package and a C library."""

import pytest

from kernelyard.tasks.model.targets import host_target
from support.projects import Project
from support.tools import output, tool

FILES = {
    "bodies.py": """
        import collections
        import typing

        import numpy as np

        Vector = np.dtype([("x", "f4"), ("y", "f4")])
        Body = np.dtype([("class", "u1"), ("mass", "f8"), ("at", Vector, (2,)), ("name", "S3")])
        point = collections.namedtuple("point", "x y")


        class Step(typing.NamedTuple):
            dt: float
            count: int


        def grow(bodies, step):
            for body in bodies:
                body["mass"] += step.dt * step.count
            return bodies[::-1], bodies["mass"]


        def norm(v: Vector, p: "point(float, int)"):
            return point(v["x"] * p.x, p.y)


        def heaviest(bodies, p):
            return bodies[np.argmax(bodies["mass"])]["at"][p.x]
        """,
    "use.py": """
        import numpy as np
        import bodies

        bodies.heaviest(np.zeros(2, bodies.Body), bodies.point(1, None))
        """,
    "demo.toml": """
        [library]
        name = "demo"
        workloads = ["use.py"]
        groups = ["marked"]

        [group.marked]
        enzyme_types = true

        [[kernel]]
        function = "bodies:grow"
        signatures = "(Body[::1], Step)"

        [[kernel]]
        function = "bodies:norm"

        [[kernel]]
        function = "bodies:heaviest"
        """,
    "main.c": """
        #include <assert.h>
        #include <stddef.h>
        #include "demo.h"

        int main(void) {
            demo_Body_record all[2] = {{1, 10, {{0, 0}, {0, 0}}, "a"}, {2, 20, {{1, 2}, {3, 4}}, "b"}};
            demo_Body_record_1d bodies = {all, {2}, {sizeof *all}, NULL}, reversed;
            demo_Vector_record_0d at;
            assert(sizeof *all == 28 && offsetof(demo_Body_record, at) == 9);
            assert(demo_grow(bodies, 0.5, 4, &reversed, NULL, NULL) == KY_OK && all[1].mass == 22);
            assert(reversed.data->class_ == 2 && reversed.byte_strides[0] == -28);
            assert(demo_heaviest(bodies, 1, &at, NULL) == KY_OK && (char *)at.data == (char *)all + 28 + 9 + 8);
            bodies.byte_strides[0] = 56;
            assert(demo_grow(bodies, 0.5, 4, NULL, NULL, NULL) == KY_TYPE_ERROR);
        }
        """,
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("records"), FILES)
    assert project.build(c_library=True).failures == ()
    return project


def test_signatures_name_types_in_configs_annotations_and_workloads(project):
    assert project.evaluate("[demo.grow.signatures, demo.norm.signatures, demo.heaviest.signatures]") == [
        ["(Body[::1], Step(float, int))"],
        ["(Vector, point(float, int))"],
        ["(Body[::1], point(int, None))"],
    ]
    vector, point = "np.ones(1, [('x', 'f4'), ('y', 'f4')])[0]", "__import__('collections').namedtuple('P', 'x y')"
    assert project.evaluate(f"demo.norm({vector}, {point}(2.5, 3))._asdict()") == {"x": 2.5, "y": 3}


@pytest.mark.linux("this C toolchain")
@pytest.mark.parametrize("compiler", [("gcc", "-xc"), ("g++", "-xc++")], ids=["c", "c++"])
def test_the_header_has_the_records_as_structs(project, compiler):
    library = project.out / "lib" / host_target().name / "libdemo.a"
    flags = ["-Wall", "-Wextra", "-Werror", f"-I{project.out / 'include'}", compiler[1]]
    output(tool(compiler[0]), *flags, "main.c", "-xnone", library, "-lm", "-lpthread", "-o", "main", cwd=project.folder)
    output(project.folder / "main")


@pytest.mark.slow
def test_editing_a_dtype_rebuilds_the_jobs_that_name_it(tmp_path):
    project = Project(tmp_path, FILES)
    project.build()
    project.edit("bodies.py", '("class", "u1")', '("class", "u8")')
    summary = project.build()
    assert (summary.built, summary.cached) == (2, 1)


@pytest.mark.parametrize(
    ("signature", "message"),
    [("(Bodi[::1], Step)", "did you mean `Body`"), ("(Body[::1], point)", "as in `point(float, float)`")],
)
def test_a_mistake_in_a_name_is_a_config_error(tmp_path, signature, message):
    project = Project(tmp_path, FILES)
    project.edit("demo.toml", "(Body[::1], Step)", signature)
    result = project.run("plan", project.config)
    assert result.returncode == 2 and message in " ".join(result.stderr.split())

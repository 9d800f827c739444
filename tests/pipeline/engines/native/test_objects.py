"""Strings, containers and instances from a config, annotations or a workload to a package."""

import pytest

from support.projects import Project

FILES = {
    "shapes.py": """
        from __future__ import annotations

        import typing
        from dataclasses import dataclass


        @dataclass
        class Vector:
            x: float

            def norm(self):
                return abs(self.x)


        @dataclass
        class Body:
            at: Vector
            name: typing.Optional[str] = None


        class Unused:
            size = 1
        """,
    "kernels.py": """
        import enum
        import typing

        import shapes
        from shapes import Body


        class Mode(enum.Enum):
            ADD, TAKE = "+", "-"


        def scaling(factor):
            return lambda x: factor * x


        triple = scaling(3)


        def distance(body: Body):
            return body.at.norm()


        def length(vector: shapes.Vector):
            return vector.x


        def apply(function, vector):
            return function(vector.x)


        def recorded(vector, words):
            words.append("seen")
            return vector.x


        def options(n: int, mode: Mode = Mode.ADD, by: int | None = None, tag: bytes = b"a", name: str = None):
            return n + (by or 1) if mode is Mode.ADD else n - len(tag) - len(name or "")


        def choice(n: int, how: typing.Literal["up", "down"] = "up"):
            return n + 1 if how == "up" else n - 1


        def loose(values: list[float]):
            return values.sum()


        def total(a: "float64[:, :]", axis: int | None = None):
            return a.sum(axis=axis)
        """,
    "use.py": """
        import numpy

        import kernels
        import shapes

        kernels.loose(numpy.ones(2))
        kernels.recorded(shapes.Vector(1.0), ["a"])
        """,
    "demo.toml": """
        kernel = [
            { function = "kernels:distance" },
            { function = "kernels:length" },
            { function = "kernels:apply", signatures = "(function[kernels:triple], Vector(x=int))" },
            { function = "kernels:recorded" },
            { function = "kernels:options" },
            { function = "kernels:choice" },
            { function = "kernels:loose" },
            { function = "kernels:total" },
        ]

        [library]
        name = "demo"
        targets = ["baseline"]
        workloads = ["use.py"]
        """,
}


def evaluate(project, expression):
    """With the user's modules as `k` and `s`."""
    imports = "__import__('sys').path.append('../..'), k := __import__('kernels'), s := __import__('shapes')"
    return project.evaluate(f"({imports}, {expression})[-1]")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("objects"), FILES)
    project.summary = project.build()
    assert not project.summary.failed
    return project


def test_classes_of_other_modules(project):
    calls = (
        "demo.distance(s.Body(v := s.Vector(-2))), demo.length(v), demo.apply(k.triple, v), demo.recorded(v, w := [])"
    )
    assert evaluate(project, f"({calls}, w)") == [2, -2, -6, -2, ["seen"]]


def test_parameters_take_their_defaults_and_other_values(project):
    calls = "demo.options(5), demo.options(5, by=2), demo.options(5, k.Mode.TAKE, name='ab'), demo.choice(1, 'down')"
    assert evaluate(project, f"({calls})") == [6, 7, 2, 0]
    assert project.evaluate("demo.options(5)") == 6


def test_a_default_that_must_be_a_constant_stays_one(project):
    _, note = project.summary.notes
    assert note.startswith("`total` takes (float64[:, :],), and not (float64[:, :], int | None): the result is")
    assert project.evaluate("demo.total(np.eye(2))") == 2


def test_a_workload_may_pass_an_array_for_a_list(project):
    assert project.evaluate("demo.loose.signatures") == ["(float64[::1],)"]


def test_verify_and_init(project):
    result = project.run("verify", project.config, "-j1")
    assert result.returncode == 0, result.stdout + result.stderr
    project.run("init", "kernels", "-j1", "-o", "drafted.toml")
    drafted = (project.folder / "drafted.toml").read_text()
    assert '"(float64[:, :],)"' in drafted and "(Body(at=Vector(x=float), name=str | None),)" in drafted


def test_only_an_edit_to_a_class_that_is_named_rebuilds(project):
    project.edit("shapes.py", "size = 1", "size = 2")
    assert project.build().built == 0
    project.edit("shapes.py", "abs(self.x)", "abs(self.x) + 1")
    assert project.build().built == 4
    assert evaluate(project, "demo.distance(s.Body(s.Vector(-2.0)))") == 3
    project.edit("shapes.py", "abs(self.x) + 1", "abs(self.x)")
    project.build()


def test_a_c_library_fixes_objects_at_their_defaults(tmp_path):
    config = 'kernel = [{ function = "kernels:choice" }]\n[library]\nname = "demo"\ntargets = ["baseline"]'
    project = Project(tmp_path, FILES | {"demo.toml": config})
    assert not project.build(c_library=True).failed
    assert project.evaluate("demo.choice.signatures") == ["(int,)"]
    # A package of numbers and arrays goes without the code for objects.
    assert not [name for name, data in project.outputs().items() if "objects.py" in name or b"pack_string" in data]

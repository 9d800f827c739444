import shutil

import pytest

from support.projects import Project


@pytest.fixture(scope="session")
def first_build(tmp_path_factory):
    """The demo project after one build with a wheel, and that build's summary. Leave it as it is."""
    project = Project(tmp_path_factory.mktemp("demo"))
    summary = project.build(wheel=True)
    assert summary.failures == ()
    return project, summary


@pytest.fixture
def built(first_build, tmp_path):
    """A copy of that project, with its store and its outputs, in another folder."""
    return Project(shutil.copytree(first_build[0].folder, tmp_path / "moved project"), {})

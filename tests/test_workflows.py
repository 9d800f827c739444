"""The workflows for GitHub Actions: the project's own, and those that the docs offer."""

import re
import subprocess

import pytest

from support.tools import REPOSITORY, missing

pytestmark = pytest.mark.slow

ACTIONLINT = REPOSITORY / ".cache/actionlint/bin/actionlint"
OWN = {path.name: path.read_text() for path in REPOSITORY.glob(".github/workflows/*.yml")}
OFFERED = {
    name: text
    for page in REPOSITORY.glob("docs/**/*.md")
    for name, text in re.findall(
        r"^```yaml\n# \.github/workflows/(\S+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    )
}


def complaints(text):
    if not ACTIONLINT.exists():
        missing("`make actionlint`")
    done = subprocess.run([ACTIONLINT, "-oneline", "-"], input=text, capture_output=True, text=True)
    assert bool(done.returncode) == bool(done.stdout), done.stderr
    return done.stdout


@pytest.mark.parametrize("name", sorted({"test.yml", "release.yml", *OWN, *OFFERED}))
def test_actionlint_accepts_it(name):
    text = (OWN | OFFERED)[name]
    assert not complaints(text)
    assert 'label "macos-99" is unknown' in complaints(text.replace("runs-on: ubuntu-24.04", "runs-on: macos-99"))


def test_the_files_that_the_projects_workflow_names_exist():
    paths = re.findall(r"(?<![\w/])(?:tests|configs|\.ci)/\S+", OWN["test.yml"].replace("configs/everywhere.toml", ""))
    listed = subprocess.run(["bash", "-c", f"ls -d {' '.join(paths)}"], cwd=REPOSITORY, capture_output=True, text=True)
    assert paths and not listed.stderr

"""The docs' links, anchors and source paths lead somewhere, and their walk-throughs do what they say."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SOURCE_FOLDERS = ("tasks", "pipeline", "tests", "configs", "benchmarks", "docs", ".ci")
#: A page may leave out the start of a path, if that is one of these.
BASES = (ROOT, ROOT / "tasks", ROOT / "pipeline")
#: Folders of a user's library, a build or a store, which the pages name as they name the source's.
ELSEWHERE = ("mylib/", "build/", "_kernelyard/", "artifacts/", "timings/", "runs/", "tmp/", "damaged/")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """The file and the anchor of each relative link."""
    targets = [target.partition("#") for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_source_path(span):
    """Capitals mark a placeholder, as in `engines/NAME/`."""
    if not re.fullmatch(r"[a-z_.][a-z0-9_.*-]*/[a-z0-9_./*-]*", span) or span.startswith(ELSEWHERE):
        return False
    return span.partition("/")[0] in SOURCE_FOLDERS or span.endswith((".py", ".c", ".h", "/"))


@every_page
def test_links_and_anchors_exist(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


@every_page
def test_cited_paths_exist(page):
    def exists(path):
        # A table of one package's folders names them without it.
        return any(next(base.glob(path), None) for base in BASES) or any(
            next(base.glob(f"*/{path}"), None) for base in BASES[1:]
        )

    cited = filter(is_source_path, re.findall(r"`([^`\n]+)`", prose(page)))
    assert not [path for path in cited if not exists(path)]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").resolve()
    assert {page.resolve() for page in PAGES} - {file for file, _ in links(readme)} == {readme}


def blocks(page):
    """The language and the text of each block of code."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def write_if_named(text, folder):
    if named := re.match(r"# ([\w/]+\.\w+)\n", text):
        (folder / named[1]).parent.mkdir(exist_ok=True)
        (folder / named[1]).write_text(text)


def shell(command, folder):
    environment = {name: value for name, value in os.environ.items() if name not in ("KERNELYARD_STORE", "PYTHONPATH")}
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    result = subprocess.run(["bash", "-ec", command], cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, f"{command}\n{result.stderr}"
    return result.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("guide", "outcome"), [("tutorial", "fresh/lib/*/site-packages/signals_kernels"), ("adopt", "mylib/_kernels")]
)
def test_a_guide_does_what_it_shows(guide, outcome, tmp_path):
    for language, text in blocks(ROOT / f"docs/guides/{guide}.md"):
        write_if_named(text, tmp_path)
        if language == "sh":
            shell(text, tmp_path)
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
                pattern = ".*".join(map(re.escape, shown.strip().split("...")))
                printed = shell(command, tmp_path).strip()
                assert re.fullmatch(pattern, printed, re.DOTALL), f"{command}\n{printed}"
    assert list(tmp_path.glob(outcome))


@pytest.mark.parametrize("stage", ["parsed", "rewritten", "typed", "lowered"])
def test_the_traced_kernel_is_as_inspect_prints_it(stage, tmp_path):
    found = blocks(ROOT / "CONTRIBUTING.md")
    for _, text in found:
        write_if_named(text, tmp_path)
    printed = shell(f"kernelyard inspect demo.toml affine --stage {stage}", tmp_path)
    assert ("", printed.partition("\n\n")[2]) in found


def test_the_examples_of_how_to_add_are_quoted_from_the_source():
    files = [*ROOT.glob("tasks/lowerings/**/*.py"), *ROOT.glob("tests/tasks/*/test_new_*.py")]
    source = "".join(file.read_text() for file in files)
    quoted = [text for language, text in blocks(ROOT / "CONTRIBUTING.md") if language == "python" and text[0] != "#"]
    assert quoted and not [text for text in quoted if text not in source]

import runpy
from pathlib import Path

DOCS = Path(__file__).parents[3] / "docs"


def _names(page):
    return set(page.partition("## Refused")[0].split("`")[1::2])


def test_the_docs_list_every_supported_function():
    listed = _names((DOCS / "reference/functions.md").read_text())
    missing = _names(runpy.run_path(str(DOCS / "list_functions.py"))["page"]()) - listed
    # A later NumPy may have other names for the same functions, so only what the dialects name must be there.
    source = "".join(path.read_text() for path in (DOCS.parent / "tasks" / "lowerings").rglob("*.py"))
    assert not [name for name in missing if name.strip(".()") in source], "run `make docs/reference/functions.md`"
    assert {"np.histogram", "np.linalg.solve", "sqrt", ".append()"} <= listed

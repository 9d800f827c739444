from kernelyard.pipeline.engines.survey import survey
from kernelyard.pipeline.model.options import Options
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.resolve.results import Request
from support.projects import Project


def test_many_modules_in_another_group(tmp_path):
    Project(tmp_path, {"a.py": "def f(x): return x", "b.py": "def f(v): return v.copy()", "broken.py": "1 / 0"})
    request = Request(("a:*", "a:f", "a:_*", "b:*", "broken:*"), (str(tmp_path),))
    a, b, broken = survey(request, Options(workers=1), GROUPS["loops"])
    assert (a.module, a.name, len(a.signatures), a.problem) == ("a", "f", 1, None)
    assert (b.module, b.signatures) == ("b", ()) and "group `loops`" in b.problem
    assert broken.module == "broken" and "ZeroDivisionError" in broken.problem


def test_a_group_with_extensions_needs_nothing_in_the_request(tmp_path):
    Project(tmp_path, {"a.py": "def f(n): return n + 1"})
    (finding,) = survey(Request(("a:*",), (str(tmp_path),)), Options(workers=1), GROUPS["numba"])
    assert (finding.problem, len(finding.signatures)) == (None, 1)

"""The page in a real browser."""

import pytest

from benchmarks.harness import nights
from support.browser import chromium, open_report
from support.histories import HOSTILE, History, rival_rows
from support.projects import Project

pytestmark = pytest.mark.slow

CHARTS = {"timeline", "stages", "cache", "kernels", "targets", "run-trend", "job-trend", "stage-trend", "compile-trend"}
#: For each chart: how many marks it has, and whether it lies within its panel.
_DRAWN = """
    return Object.fromEntries([...document.querySelectorAll(".js-plotly-plot")].map(chart => [chart.id, [
        chart.querySelectorAll(".cartesianlayer .point, .cartesianlayer .hm image").length,
        chart.querySelector("svg").getBoundingClientRect().right <= chart.parentNode.getBoundingClientRect().right,
    ]]));
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as started:
        yield started


def look(browser, history, path, more=()):
    """The marks in each chart, once the page has drawn them without an error or a request."""
    history.call("report", "--html", path)
    open_report(browser, path)
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    charts = browser.execute_script(_DRAWN)
    assert charts.keys() == {*CHARTS, *more}
    assert all(marks and inside for marks, inside in charts.values()), charts
    return {name: marks for name, (marks, _) in charts.items()}


def text_of(browser, selector):
    return browser.execute_script("return document.querySelector(arguments[0]).textContent", selector)


def test_a_real_build_of_ten_jobs(browser, tmp_path):
    project = Project(tmp_path)
    for number in range(4):
        project.add_kernel(f"extra{number}", f"return n + {number}")
    project.add_kernel("broken", "return open(n)")
    assert project.build().jobs == 10
    marks = look(browser, History(project.store), tmp_path / "report.html")
    assert marks["timeline"] == len(project.rows())
    assert "critical path" in text_of(browser, "#timeline .legend")
    assert "norm2" in text_of(browser, "#targets")
    assert "failed for broken" in text_of(browser, "#failures") and "open" in text_of(browser, "#failures pre")


def test_ten_thousand_jobs_with_hostile_names(browser, history, tmp_path):
    rows = nights.build_rows(kernels=10_000 // nights.JOBS_PER_KERNEL, workers=16)
    name = "<a href='#x'>k</a>"
    rows[-10] = rows[-10]._replace(kernel=name, cpu_s=60.0)
    rows[-11] = rows[-11]._replace(kernel=HOSTILE, status="failed", message=HOSTILE)
    history.add(rows, libraries=[HOSTILE])
    marks = look(browser, history, tmp_path / "report.html")
    assert "10,000jobs" in text_of(browser, ".totals")
    assert 500 < marks["timeline"] < 4000
    assert text_of(browser, "#kernels .ytick") == name
    assert text_of(browser, "#failures pre") == HOSTILE.replace("\x1b", r"\x1b")
    browser.execute_script("Plotly.Fx.hover('kernels', [{curveNumber: 4, pointNumber: 0}])")
    assert name in text_of(browser, "#kernels .hoverlayer")
    assert browser.execute_script("return [window.hacked, document.querySelector('img, svg a')]") == [None, None]


def test_a_regression_beside_its_rivals_in_a_narrow_window(browser, history, tmp_path):
    history.call("accept", history.add(rival_rows(HOSTILE), command="measure"))
    history.add(rival_rows(HOSTILE, 3), command="measure")
    browser.set_window_size(500, 900)
    more = "speedups", "call-trend", "numba-calls", "numba-compiles", "sweep-0"
    assert look(browser, history, tmp_path / "report.html", more)["sweep-0"] == 6
    assert text_of(browser, "#call-trend .legend"), "a lone line needs its kernel's name too"
    # The calls take 1.5 times as long as Numba's, which must be on the red side of the scale.
    trace = browser.execute_script("return document.querySelector('#numba-calls').data[0]")
    assert trace["zmin"] < trace["z"][0][0] < 0 and trace["zmax"] == -trace["zmin"]
    for section in ("#regressions", "#numba", "#sizes"):
        assert text_of(browser, f"{section} td") == HOSTILE.replace("\x1b", r"\x1b") + "(int,)"
    assert browser.execute_script("return [window.hacked, document.querySelector('img, svg a')]") == [None, None]
    assert browser.execute_script("return document.documentElement.scrollWidth <= window.innerWidth")

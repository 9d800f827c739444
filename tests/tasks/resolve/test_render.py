import ast

from kernelyard.tasks.model.diagnostics import CompileError, Site
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.render import render
from kernelyard.tasks.resolve.signatures import parse_signature


def site_of(function, code, caller=None):
    node = next(node for node in ast.walk(ast.parse(function.text)) if ast.unparse(node) == code)
    return Site(function.key, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset, caller=caller)


def excerpt(function, code):
    describer = Describer()
    error = CompileError("no", site=site_of(describer.describe(function), code))
    heading, source, carets = render(error, describer.sources, "f").splitlines()[1:4]
    return heading.partition(":")[2], source.removeprefix("     | "), carets.removeprefix("     | ")


def test_the_whole_message_skips_library_frames(module, tmp_path, monkeypatch):
    subject = module('''\
        import numpy as np

        def step(n: int):
            """Documented,
            at length."""
            import math
            tmp = np.zeros( n )  # scratch
            return tmp

        def jacobi(n, grid):
            return step(n)
        ''')
    monkeypatch.chdir(tmp_path)
    describer = Describer()
    call = site_of(describer.describe(subject.jacobi), "step(n)")
    site = Site("library code", 2, 4, 2, 9, caller=site_of(describer.describe(subject.step), "np.zeros(n)", call))
    error = CompileError("`np.zeros` allocates", "pass the array in", site)
    assert render(error, describer.sources, "sweep", parse_signature("(int, f8[:, ::1])")).splitlines() == [
        "error: `np.zeros` allocates",
        "  subject0.py:7:11",
        "     |     tmp = np.zeros( n )  # scratch",
        "     |           ^^^^^^^^^^^^^",
        "  in step, called from sweep(int, float64[:, ::1])",
        "  hint: pass the array in",
    ]


def test_an_error_with_no_site():
    assert render(CompileError("too large"), {}, "f", parse_signature("(int,)")) == "error: too large\n  in f(int)"


def test_carets_count_terminal_cells(module):
    subject = module("def f(é, 温度):\r\n\treturn é + 温度 * -温度\r\n".encode())
    assert excerpt(subject.f, "-温度") == ("2:18", "    return é + 温度 * -温度", " " * 22 + "^^^^^")


def test_an_expression_over_several_lines_is_marked_on_its_first(module):
    subject = module("def f(x):\n    return 1 + max(x,\n                   2)\n")
    assert excerpt(subject.f, "max(x, 2)") == ("2:16", "    return 1 + max(x,", " " * 15 + "^^^^^^")


def test_the_second_lambda_on_a_line(module):
    subject = module("\nf, g = lambda x: x + 1, lambda x: x + 2\n")
    assert excerpt(subject.g, "x + 2")[::2] == ("2:35", " " * 34 + "^^^^^")


def test_a_long_line_is_cut_around_the_carets(module):
    subject = module(f"def f(x):\n    return [{'x, ' * 200}abs(x){', x' * 200}]\n")
    _, source, carets = excerpt(subject.f, "abs(x)")
    assert len(source) < 200
    assert source[carets.index("^") : len(carets)] == "abs(x)"

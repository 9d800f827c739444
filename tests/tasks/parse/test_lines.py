"""A site's node number leads to the line and the function that CPython's traceback shows."""

import ast
import functools
import traceback

import pytest

from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.model.nodes import numbered
from kernelyard.tasks.parse import parse
from kernelyard.tasks.resolve.describe import Describer

#: Each fails for `x = 0`, in the last statement that has this label.
FAILING = [
    ("//", "kernel = lambda x, k=(1, -2): (\n    -1\n    + k[0]\n    // x\n)"),
    (
        "//",
        "import functools\n\n@functools.wraps(abs)\ndef kernel(x: int, k: list[int] = [1, 2]) -> int:\n"
        "    'Text.'\n    import math\n    y: int\n    z: float = -1e999\n    return (\n        math.pi // x)",
    ),
    ("//", "def kernel(x):\n    def inner(k: int = -1):\n        'Text.'\n        return k // x\n    return inner()"),
    ("//", "def kernel(x):\n    def inner(\n        k=1 // x,\n    ):\n        return k"),
    ("//", "def kernel(x):\n    def inner():\n        return (lambda:\n            1 // x)()\n    return inner()"),
    ("//", "def kernel(x):\n    f = lambda: 1; return f() // x"),
    ("//", "def kernel(x):\n    f'a{x=}' 'b' f'{x:>3}' ''\n    x\n    1 // x\n    x"),
    ("//", "def kernel(x):\n    if x: f'{x:\\N{BULLET}>3}'\n    1 // x\n    x"),
    ("//", "def kernel(x):\n    if x:\n        with ((x, x)): pass\n    (x\n    ).real\n    (\n    1) // (\n    x)"),
    (".missing", "def kernel(x):\n    return (x\n        .real\n        .missing)"),
    ("x.to_bytes", "def kernel(x):\n    return (x\n        .to_bytes(\n            -1))"),
    ("x.to_bytes", "def kernel(x):\n    return (x\n        .to_bytes(*[-1]))"),
    ("math.log", "import math\ndef kernel(x):\n    return (math\n        .log(x))"),
    ("assert", "\n\ndef kernel(x):\n    assert (\n        x > 0\n    )"),
    ("assert", "def kernel(x):\n    assert (\n        x\n    ), 'text'"),
    ("min", "def kernel(x):\n    x += 0\n    return min(\n        k for k in range(x))"),
]


@pytest.fixture
def load(tmp_path):
    def run(source, file="subject.py", module="subject"):
        path = tmp_path / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source + "\n")
        namespace = {"__name__": module}
        exec(compile(source, str(path), "exec"), namespace)
        return namespace["kernel"]

    return run


def described(kernel):
    describer = Describer()
    function = describer.describe(kernel)
    return function, describer.sources[function.key]


def sites(function):
    statements = [s for procedure in parse(function).entry.reachable() for s in procedure.region.walk()]
    assert all(s.op is not untyped.UNSUPPORTED for s in statements)
    return [s.site for s in statements if s.site]


def test_nodes_are_numbered_depth_first():
    definition = ast.parse("def f(a, *, b=1, c):\n    return g(a, k=[-x for x in b])").body[0]
    assert [ast.unparse(node) for node in numbered(definition)[1:]] == [
        *("1", "return g(a, k=[-x for x in b])", "g(a, k=[-x for x in b])", "g", "a"),
        *("[-x for x in b]", "-x", "x", "x", "b"),
    ]
    assert numbered(definition)[0] is definition


@pytest.mark.parametrize(("label", "source"), FAILING)
def test_the_line_and_name_are_those_of_the_traceback(load, label, source):
    kernel = load(source)
    with pytest.raises((ArithmeticError, AssertionError, AttributeError, ValueError)) as caught:
        kernel(0)
    expected = traceback.extract_tb(caught.tb)[-1]
    function, origin = described(kernel)
    site = [site for site in sites(function) if site.label == label][-1]
    assert [run[1:] for run in origin.lines if run[0] <= site.node][-1] == (expected.lineno, expected.name)


def test_a_node_that_the_parser_makes_has_the_number_of_its_original(load):
    function, _ = described(load("def kernel(v):\n    return max((k for k in v), key=lambda k: -k)"))
    nodes = numbered(ast.parse(function.text).body[0])
    found = {(site.label, ast.unparse(nodes[site.node])) for site in sites(function)}
    assert found >= {("[...]", "(k for k in v)"), ("for", "v"), ("return", "-k")}


@pytest.mark.parametrize(
    ("file", "module"),
    [("heat.py", "heat"), ("kernels/heat.py", "kernels.heat"), ("a/b/__init__.py", "a.b"), ("run.py", "__main__")],
)
def test_the_file_is_relative_to_its_import_root(load, file, module):
    assert described(load("def kernel(): pass", file, module))[1].file == file


def test_moving_a_function_changes_its_lines_and_not_its_key(load):
    here, origin = described(load("def kernel(x):\n    return x"))
    there, moved = described(load("\n\ndef kernel(x):\n\n    return x", "other.py", "other"))
    assert here.key == there.key
    assert origin.lines == ((0, 1, "kernel"), (1, 2, "kernel"))
    assert moved.lines == ((0, 3, "kernel"), (1, 5, "kernel"))


def test_a_partial_has_no_lines_but_its_function_does(load):
    describer = Describer()
    wrapper = describer.describe(functools.partial(load("def kernel(x, y):\n    return x // y"), 1))
    assert list(describer.sources) == list(wrapper.callees)
    assert describer.sources[wrapper.callees[0]].lines[-1] == (1, 2, "kernel")

"""Node functions and `-m` arguments are strings, so neither mypy nor import-linter notices when their module moves."""

import ast
import importlib.util
import pkgutil
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PATH = re.compile(r"kernelyard\.(?:pipeline|tasks)\b[\w.]*(?::\w*)?")


def problem_with(path, as_program):
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        return repr(error)
    if ":" in path and not callable(found):
        return "it is not a function"
    if as_program and hasattr(found, "__path__") and not importlib.util.find_spec(f"{path}.__main__"):
        return "it is a package without a __main__"
    return None


def test_every_module_path_in_a_string_resolves():
    checked, problems = set(), []
    for file in [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("tasks/**/*.py")]:
        nodes = ast.walk(ast.parse(file.read_bytes()))
        strings = [node for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        starts_python = any(node.value == "-m" for node in strings) or b"Child(" in file.read_bytes()
        for node in strings:
            for path in PATH.findall(node.value):
                if not path.endswith((".", ":")):
                    problem = problem_with(path, starts_python)
                elif file.is_relative_to(ROOT / "pipeline"):
                    problem = "write it whole, so that it can be checked"
                else:  # The compiler has prefixes, under which it finds dialects and types by name.
                    problem = problem_with(path[:-1], False)
                checked.add(path)
                if problem:
                    problems.append(f"{file.relative_to(ROOT)}:{node.lineno}: {path}: {problem}")
    assert problems == []
    assert {"kernelyard.tasks.worker", "kernelyard.tasks.stages:codegen"} <= checked

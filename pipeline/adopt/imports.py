"""Edit one module's text: point its imports of Numba at `_jit`, and decorate its plain kernels.

    import numba as nb                          from . import _jit as nb
    from numba import njit  # why     become    from ._jit import njit  # why

Only those words change. The file keeps its encoding, its line endings, its comments and its layout.
"""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from kernelyard.pipeline.adopt.stand_in import Names

_MODULE_NAME = re.compile(r"(from[\s\\]+)numba[\w.]*")


class _Edit(NamedTuple):
    start: int
    stop: int
    text: str


@dataclass
class Module:
    """`depth` is how many folders lie between it and `_jit.py`, or None if a relative import would not work there."""

    data: bytes
    package: str
    depth: int | None
    _edits: list[_Edit] = field(default_factory=list)

    def __post_init__(self) -> None:
        """Raises SyntaxError or ValueError if it is not Python."""
        self._encoding = tokenize.detect_encoding(io.BytesIO(self.data).readline)[0]
        self._text = self.data.decode(self._encoding)
        self._lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", self._text)
        self._newline = match[0] if (match := re.search(r"\r\n|\r|\n", self._text)) else "\n"
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(self.data)
        is_script = re.search(r"""^if __name__ *== *["']__main__""", self._text, re.MULTILINE)
        self._home = self.package if self.depth is None or is_script else "." * (self.depth + 1)
        self._stand_in = f"{self._home}{'.' * (self._home == self.package)}_jit"

    def edited(self) -> bytes:
        text = self._text
        for start, stop, new in sorted(self._edits, key=lambda edit: edit.start)[::-1]:  # Ties keep their order.
            text = text[:start] + new + text[stop:]
        return text.encode(self._encoding) if self._edits else self.data

    def words(self) -> set[str]:
        """Every name and attribute in it."""
        fields = {ast.Name: "id", ast.Attribute: "attr", ast.alias: "name"}
        return {getattr(node, fields[type(node)]) for node in ast.walk(self.tree) if type(node) in fields}

    def taken_from_stand_in(self) -> Iterator[list[str]]:
        """The names that it imports from `_jit`, and the chains of attributes that it reads from that module."""
        imports = [node for node in ast.walk(self.tree) if isinstance(node, ast.ImportFrom)]
        yield from ([x.name] for node in imports if str(node.module).endswith("_jit") for x in node.names)
        bound = {x.asname or x.name for node in imports for x in node.names if x.name == "_jit"}
        attributes = [node for node in ast.walk(self.tree) if isinstance(node, ast.Attribute)]
        for node in {*attributes} - {node.value for node in attributes}:
            first, *rest = ast.unparse(node).split(".")
            if first in bound and all(name.isidentifier() for name in rest):
                yield rest

    def attributes(self) -> set[str]:
        return {node.attr for node in ast.walk(self.tree) if isinstance(node, ast.Attribute)}

    def may_decorate(self) -> bool:
        """Whether it may get a decorator of Numba's from another module of the package, as it is or wrapped."""
        own = self._imported_from(self.package.partition(".")[0], relative=True)
        nodes = list(ast.walk(self.tree))
        used = [each for node in nodes if isinstance(node, ast.FunctionDef) for each in node.decorator_list]
        used += [x for x in nodes if isinstance(x, ast.Call) and re.search("jit|vectorize", ast.unparse(x.func))]
        return any(_first_name(node) in own or "*" in own for node in used)

    def need_of_numba(self) -> str | None:
        """What it does that no stand-in can serve, if anything."""
        numbas = self._imported_from("numba", relative=False)
        for node in ast.walk(self.tree) if numbas else ():
            for base in node.bases if isinstance(node, ast.ClassDef) else ():
                if _first_name(base) in numbas and not ast.unparse(base).endswith(("Error", "Warning")):
                    return f"derives a class from `{ast.unparse(base)}`"
        used = self.words() & {"class_type", "deferred_type"} if numbas else ()
        return f"uses `{min(used)}`" if used else None

    def looks_for_numba(self) -> int | None:
        """The line of a call such as `find_spec("numba")`, which goes on seeing Numba itself."""
        for node in ast.walk(self.tree):
            match node:
                case ast.Call(func=function, args=[ast.Constant(value="numba"), *_]):
                    if re.search("import(?!orskip)|find_|available", ast.unparse(function).rpartition(".")[2]):
                        return node.lineno
        return None

    def _imported_from(self, top: str, relative: bool) -> set[str]:
        """The names that it binds by importing from this package."""
        bound = set()
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                bound |= {x.asname or top for x in node.names if x.name.partition(".")[0] == top}
            elif isinstance(node, ast.ImportFrom):
                is_from_it = relative if node.level else str(node.module).partition(".")[0] == top
                bound |= {x.asname or x.name for x in node.names if is_from_it}
        return bound

    def redirect_imports(self, names: Names) -> None:
        tries = [node for node in ast.walk(self.tree) if isinstance(node, ast.Try) and node.handlers]
        probes = [statement for node in tries for statement in node.body if _is_a_probe(statement, names)]
        for node in ast.walk(self.tree):
            if node in probes:
                continue
            if isinstance(node, ast.Import) and any(_is_numbas(alias.name) for alias in node.names):
                self._replace_statement(node, list(dict.fromkeys(self._plain_imports(node, names))))
            elif isinstance(node, ast.ImportFrom) and not node.level and _is_numbas(node.module or ""):
                self._redirect_from(node, names)

    def _plain_imports(self, node: ast.Import, names: Names) -> Iterator[str]:
        for alias in node.names:
            if not _is_numbas(alias.name):
                yield ast.unparse(ast.Import([alias]))
            elif alias.name == "numba" or not alias.asname:
                yield f"from {self._home} import _jit as {alias.asname or 'numba'}"
            else:
                yield f"from {self._stand_in} import {_binding(names.name_for(alias.name[6:]), alias.asname)}"

    def _redirect_from(self, node: ast.ImportFrom, names: Names) -> None:
        start, below = self._offset(node.lineno, node.col_offset), (node.module or "")[6:]
        match = _MODULE_NAME.match(self._text, start)
        assert match
        self._edits.append(_Edit(match.end(1), match.end(), self._stand_in))
        for alias in node.names:
            wanted = sorted(self.words() & names.public) if alias.name == "*" else [alias.name]
            bindings = [_binding(names.name_for(f"{below}.{x}".lstrip(".")), alias.asname or x) for x in wanted]
            if bindings != [_binding(alias.name, alias.asname or alias.name)]:
                self._edits.append(_Edit(*self._span(alias), ", ".join(bindings) or "jit"))

    def _replace_statement(self, node: ast.stmt, statements: list[str]) -> None:
        start, stop = self._span(node)
        before = self._text[self._offset(node.lineno, 0) : start]
        self._edits.append(_Edit(start, stop, ("; " if before.strip() else self._newline + before).join(statements)))

    def decorate(self, functions: Collection[str]) -> None:
        """Put `@_jit.kernel` on those of its top-level functions that have no decorator."""
        body = self.tree.body
        found = [x for x in body if isinstance(x, ast.FunctionDef) and x.name in functions and not x.decorator_list]
        imports = [x for x in body if isinstance(x, ast.Import | ast.ImportFrom)]
        if found and not any((a.asname or a.name) == "_jit" for x in imports for a in x.names):
            # After the docstring and the imports at the top, and so above any comments that belong to a function.
            count = next(k for k, x in enumerate(body) if x not in imports and (k or not ast.get_docstring(self.tree)))
            top = 2 if re.match(r"#!|#.*coding[:=]", self._lines[0]) else 1
            top += top == 2 and bool(re.match(r"#.*coding[:=]", self._lines[1]))
            line = (body[count - 1].end_lineno or 0) + 1 if count else top
            self._insert_line(line, f"from {self._home} import _jit")
        for node in found:
            self._insert_line(node.lineno, "@_jit.kernel")

    def _insert_line(self, line: int, text: str) -> None:
        self._edits.append(_Edit(at := self._offset(line, 0), at, text + self._newline))

    def _offset(self, line: int, column: int) -> int:
        """Python counts columns in UTF-8 bytes."""
        return sum(map(len, self._lines[: line - 1])) + len(self._lines[line - 1].encode()[:column].decode())

    def _span(self, node: ast.stmt | ast.alias) -> tuple[int, int]:
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno or 0, node.end_col_offset or 0)


def _is_a_probe(node: ast.stmt, names: Names) -> bool:
    """Whether this import, under `try`, must still fail: it asks for CUDA, or for a module of another release."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return False
    start = f"{'.' * node.level}{node.module}." if isinstance(node, ast.ImportFrom) else ""
    paths = [(start + alias.name).split(".") for alias in node.names]
    if all(path[:2] == ["numba", "cuda"] for path in paths):
        return True
    if not start.startswith("numba.") or any(path[-1] in names.public for path in paths):
        return False
    spec = find_spec("numba")
    module = Path(spec.origin).parent.joinpath(*paths[0][1:-1]) if spec and spec.origin else None
    return bool(module and not any(module.parent.glob(f"{module.name}.*")) and not module.is_dir())


def _first_name(node: ast.expr) -> str:
    """As `a` is in `a.b(c)`."""
    return re.split(r"\W", ast.unparse(node))[0]


def _is_numbas(module: str) -> bool:
    return module.partition(".")[0] == "numba"


def _binding(name: str, bound: str) -> str:
    return name if name == bound else f"{name} as {bound}"

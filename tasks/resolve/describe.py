"""Turn a live function, and every function that it reaches, into plain data."""

from __future__ import annotations

import ast
import builtins
import inspect
import linecache
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import CodeType, FunctionType

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import OWNER, Callee, Function, Opaque, mangled
from kernelyard.tasks.model.jitted import JitOptions, Overloaded
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.resolve import syntax
from kernelyard.tasks.resolve.callables import GENERATED
from kernelyard.tasks.resolve.constants import Freezer, Frozen, found_in, is_data, leaf
from kernelyard.tasks.resolve.dispatchers import PRANGE, is_overloaded
from kernelyard.tasks.resolve.keys import Node, assign_keys, count_reached, digest
from kernelyard.tasks.resolve.limits import MAX_FUNCTIONS
from kernelyard.tasks.resolve.lines import line_runs
from kernelyard.tasks.resolve.reach import reaches_more_than
from kernelyard.tasks.resolve.results import Origin
from kernelyard.tasks.resolve.scopes import Chain, Import, Names
from kernelyard.tasks.resolve.syntax import Unreadable

_UNDEFINED = object()
#: After reading this many functions for one kernel, it pays to ask whether it reaches too many.
_MANY_FUNCTIONS = 1000
_TOO_MANY = f"the kernel reaches more than {MAX_FUNCTIONS:,} functions"


@dataclass(frozen=True)
class _Body:
    """What all the closures over one code object share."""

    text: str
    chains: list[Chain]
    #: The values of the names that it imports for itself.
    imported: dict[str, object]
    found: syntax.Found
    #: Whether it does nothing, or nothing but raise.
    stub: bool
    #: The stripped tree that `text` spells.
    tree: ast.FunctionDef
    code: CodeType

    @cached_property
    def lines(self) -> tuple[tuple[int, int, str], ...]:
        return line_runs(self.tree, self.text, self.code, self.found.offset)


@dataclass(frozen=True)
class _Draft:
    function: FunctionType
    options: JitOptions | None
    body: _Body
    references: dict[str, Frozen] = field(default_factory=dict)
    defaults: dict[str, Frozen] = field(default_factory=dict)


class Describer:
    """Describes functions, sharing the work between them.

    Values are remembered by identity, so a global that changes after it was first read needs a new describer.
    """

    def __init__(self, substitute: Callable[[object], object] = lambda value: value) -> None:
        """`substitute` gives what a group's own dialects put in the place of an object."""
        self._substitute = substitute
        self.functions: dict[str, Function] = {}
        self.sources: dict[str, Origin] = {}
        #: The keys of the functions that were written for Numba, and have been read as plain Python.
        self.jitted: set[str] = set()
        self._bodies: dict[tuple[str, CodeType], _Body] = {}
        self._texts: dict[str, str] = {}
        #: The value that is being described.
        self._root: object = None
        self._forget()

    def describe(self, function: object) -> Function:
        """Describe a function, a Numba dispatcher or a partial. Raises CompileError for anything else."""
        constant = self.constant(function)
        constant = constant.original if isinstance(constant, Overloaded) else constant
        if isinstance(constant, Callee):
            return self.functions[constant.key]
        reason = constant.reason if isinstance(constant, Opaque) else "is not a Python function of your own"
        raise CompileError(f"`{getattr(function, '__name__', 'the kernel')}` {reason}")

    def constant(self, value: object) -> object:
        """Any value as a constant, with the functions in it described."""
        self._root = value
        try:
            with deep_recursion():
                frozen = self._freezer.freeze(value)
                self._read_waiting()
        except BaseException:
            self._forget()
            raise
        for root in frozen.callees:
            for node in assign_keys(root):
                self._finish(node, self._drafts.pop(node))
        # Those that were read for an earlier kernel count too.
        if len(self._nodes) > MAX_FUNCTIONS and count_reached(frozen.callees) > MAX_FUNCTIONS:
            raise CompileError(_TOO_MANY)
        return frozen.finish()

    def needing(self, key: str, constants: Sequence[object]) -> str:
        """The key of a copy of a function that also reaches those in some constants, as its signatures name them."""
        keys = sorted({callee.key for callee in found_in(constants, Callee)})
        if not keys:
            return key
        new, function = digest(key, *keys), self.functions[key]
        self.functions[new] = replace(function, key=new, callees=tuple(dict.fromkeys([*function.callees, *keys])))
        if key in self.sources:
            self.sources[new] = self.sources[key]
        return new

    def copies_reached(self, value: object) -> dict[str, Origin]:
        """Identical functions share a key, and `sources` has the first. These are the others that `value` reaches.

        If it reaches several copies of one function, the one nearest to it in the call graph counts.
        """
        if not self._copies:
            return {}
        nearest: dict[str, Node] = {}
        queue = list(self._freezer.freeze(value).callees)
        for node in queue:
            if node.key not in nearest:
                nearest[node.key] = node
                queue += node.callees
        return {key: self._copies[node] for key, node in nearest.items() if node in self._copies}

    def _forget(self) -> None:
        """Drop the half-read functions that an interrupted description leaves."""
        self._freezer = Freezer(self._callee, self._substitute)
        self._nodes: dict[tuple[FunctionType, JitOptions | None], Node] = {}
        self._drafts: dict[Node, _Draft] = {}
        self._waiting: list[Node] = []
        self._copies: dict[Node, Origin] = {}

    def _callee(self, function: FunctionType, options: JitOptions | None) -> Node | Opaque:
        if (function, options) not in self._nodes:
            try:
                body = self._body(function)
            except Unreadable as error:
                return Opaque(str(error))
            if body.stub and is_overloaded(function):
                return Opaque("is a stub for Numba's @overload, which only Numba and group `numba` can compile")
            node = self._nodes[function, options] = Node()
            self._drafts[node] = _Draft(function, options, body)
            self._waiting.append(node)
            count = len(self._drafts)
            if count > MAX_FUNCTIONS or (
                count == _MANY_FUNCTIONS and reaches_more_than(MAX_FUNCTIONS, self._root, self._substitute)
            ):
                raise CompileError(_TOO_MANY)
        return self._nodes[function, options]

    def _body(self, function: FunctionType) -> _Body:
        code = function.__code__
        path = code.co_filename
        if (path, code) not in self._bodies:
            if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
                raise Unreadable("is an `async` function")
            linecache.checkcache(path)
            self._bodies[path, code] = _read(
                syntax.find(code, linecache.getlines(path, function.__globals__)), function
            )
        return self._bodies[path, code]

    def _read_waiting(self) -> None:
        while self._waiting:
            node = self._waiting.pop()
            draft = self._drafts[node]
            draft.references.update(self._follow(chain, draft) for chain in draft.body.chains)
            if "__class__" in draft.function.__code__.co_freevars:  # For `super()`.
                draft.references.update([self._follow(("__class__",), draft)])
            if draft.body.found.owner and ".__" in draft.body.text:
                draft.references[OWNER] = self._freezer.freeze(draft.body.found.owner)
            draft.defaults.update((name, self._freezer.freeze(value)) for name, value in _defaults(draft.function))
            entries = [*draft.references.items(), *((f"={name}", value) for name, value in draft.defaults.items())]
            prints = [f"{name} {frozen.fingerprint}" for name, frozen in entries]
            prints += [repr(draft.options)] if draft.options else []
            node.content = digest(draft.function.__code__.co_name, draft.body.text, *prints)
            node.callees = [callee for _, frozen in entries for callee in frozen.callees]

    def _follow(self, chain: Chain, draft: _Draft) -> tuple[str, Frozen]:
        """The part of an attribute chain that is read at build time, and its value."""
        owner = draft.body.found.owner
        if chain[0] in draft.body.imported:
            value = draft.body.imported[chain[0]]
        else:
            value = _look_up(mangled(chain[0], owner), draft.function)
        followed = 1
        while followed < len(chain) and value is not _UNDEFINED and not is_data(value):
            followed += 1
            try:
                value = getattr(value, mangled(chain[followed - 1], owner), _UNDEFINED)
            except Exception as error:
                return ".".join(chain[:followed]), leaf(Opaque(f"raises {type(error).__name__} when it is read"))
        path = ".".join(chain[:followed])
        if value is _UNDEFINED:
            return path, leaf(Opaque("is not defined"))
        return path, leaf(PRANGE) if value is range and chain[-1] == "prange" else self._freezer.freeze(value)

    def _finish(self, node: Node, draft: _Draft) -> None:
        code, body = draft.function.__code__, draft.body
        if node.key not in self.functions:
            self.functions[node.key] = Function(
                node.key,
                code.co_name,
                body.text,
                {name: frozen.finish() for name, frozen in draft.references.items()},
                {name: frozen.finish() for name, frozen in draft.defaults.items()},
                tuple(dict.fromkeys(callee.key for callee in node.callees)),
                draft.options,
            )
        if draft.function in self._freezer.jitted:
            self.jitted.add(node.key)
        ours = str(draft.function.__globals__.get("__name__")).startswith("kernelyard.tasks.")
        if not ours and not code.co_filename.startswith(GENERATED):
            found = body.found
            # One string for each file, so that pickle writes it once.
            source = self._texts.setdefault(found.source, found.source)
            origin = Origin(
                code.co_filename,
                source,
                found.offset,
                found.node.lineno,
                found.node.col_offset,
                frozenset(body.imported),
                _file_below_root(draft.function),
                body.lines,
            )
            if self.sources.setdefault(node.key, origin) != origin:
                self._copies[node] = origin


def _file_below_root(function: FunctionType) -> str:
    """The folders between an import root and a file are the packages in its module's name."""
    file = os.path.basename(function.__code__.co_filename)
    module = str(function.__globals__.get("__name__")).split(".")
    return "/".join([*(module if file == "__init__.py" else module[:-1]), file])


def _read(found: syntax.Found, function: FunctionType) -> _Body:
    tree = syntax.strip(found.node)
    names = Names(tree)
    if both := names.globals.intersection(function.__code__.co_freevars):
        raise Unreadable(f"reads both a global and a closure cell called `{min(both)}`; rename one of them")
    imported = {}
    for name, imports in names.hoistable_imports().items():
        first, *others = (_run_import(statement, function) for statement in imports)
        if first is not _UNDEFINED and all(other is first for other in others):
            imported[name] = first
    if imported:
        tree = syntax.strip(found.node, frozenset(imported))
        names = Names(tree)
    stub = all(_does_nothing(statement) for statement in tree.body)
    return _Body(ast.unparse(tree), sorted(names.free_chains()), imported, found, stub, tree, function.__code__)


def _does_nothing(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Raise() | ast.Expr(value=ast.Constant()):
            return True
        case ast.Return(value=None) | ast.Return(value=ast.Constant(value=None)):
            return True
    return False


def _run_import(part: Import, function: FunctionType) -> object:
    """What one part of an import statement would bind. One that fails stays in the text, to be refused if reached."""
    statement, alias = part
    alone = (
        ast.Import([alias])
        if isinstance(statement, ast.Import)
        else ast.ImportFrom(statement.module, [alias], statement.level)
    )
    bound: dict[str, object] = {}
    try:
        exec(ast.unparse(alone), function.__globals__, bound)
    except Exception:
        return _UNDEFINED
    return bound[syntax.bound_name(alias)]


def _look_up(name: str, function: FunctionType) -> object:
    code = function.__code__
    if name in code.co_freevars and function.__closure__:
        try:
            return function.__closure__[code.co_freevars.index(name)].cell_contents
        except ValueError:
            return _UNDEFINED
    if name in (*code.co_varnames, *code.co_cellvars) and name not in code.co_names:
        # A bare annotation, which the text has lost, makes it a local that is never assigned.
        return _UNDEFINED
    if name in function.__globals__:
        return function.__globals__[name]
    return vars(builtins).get(name, _UNDEFINED)


def _defaults(function: FunctionType) -> list[tuple[str, object]]:
    code = function.__code__
    positional = zip(
        reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False
    )
    return [*reversed(list(positional)), *(function.__kwdefaults__ or {}).items()]

"""Read a module's `#pythran export` lines, or the `.pythran` file beside it, as signatures. Nothing is imported."""

from __future__ import annotations

import functools
import itertools
import linecache
import math
import os
import re
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import FunctionType
from typing import NamedTuple

from kernelyard.tasks.resolve.callables import parameters, python_function
from kernelyard.tasks.resolve.limits import MAX_NESTING, MAX_SIGNATURES
from kernelyard.tasks.resolve.signatures import SignatureError, parse_signature
from kernelyard.tasks.resolve.spelling import spell_array, spell_tuple
from kernelyard.tasks.resolve.suggestions import suggestion

_SIZED = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128"
#: Pythran reads these as NumPy does, so its `byte` is signed, unlike Numba's.
_NUMBERS = {
    **{name: name for name in f"bool int float complex {_SIZED}".split()},
    "byte": "int8",
    "intc": "int32",
    "intp": "int64",
    "uintc": "uint32",
    "uintp": "uint64",
}
_DTYPES = {"bool": "boolean", "int": "int64", "float": "float64", "complex": "complex128"}
_OTHERS = ("str", "slice", "None")
#: Stands for the axes of a matrix that may be in C or Fortran order.
_EITHER_ORDER = "[@]"
#: With more matrices than this, one signature for any strides replaces the doubling that each would cause.
_MAX_TRANSPOSED = 2

_DIRECTIVE = re.compile(r"#\s*pythran\b")
_TOKEN = re.compile(r"\w+|\S")


class Overload(NamedTuple):
    #: The file and line, as a message gives them.
    place: str
    #: As a signature spells them.
    types: tuple[str, ...]


@dataclass(frozen=True)
class Export:
    """All that a module's export lines say of one name."""

    name: str
    #: Those that a kernel can have.
    overloads: tuple[Overload, ...] = ()
    #: Whether it is exported with no brackets, as a global variable is.
    variable: bool = False
    #: Whether a line says `export ufunc`, or `export capsule`.
    ufunc: bool = False
    capsule: bool = False
    #: The first malformed line or type that kernels lack, with its file and line.
    problem: str = ""
    #: Where it is first exported.
    place: str = ""

    @property
    def signatures(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(spell_tuple(overload.types) for overload in self.overloads))


def read_exports(path: str | os.PathLike[str], source: str | None = None) -> dict[str, Export]:
    """The exports of the module at `path`, by name. A line too broken to have a name is under the empty one.

    As in Pythran, a `.pythran` file replaces the module's own lines. `source` saves reading the module.
    """
    spec = Path(path).with_suffix(".pythran")
    if spec.is_file():
        data = spec.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
        return _exports(text, str(spec), spec_file=True)
    if source is None:
        with tokenize.open(path) as file:
            source = file.read()
    return _exports(source, os.fspath(path), spec_file=False)


def exports_around(function: FunctionType) -> Mapping[str, Export]:
    """Those of the module that a function is written in."""
    path = function.__globals__.get("__file__")
    return _read_once(path) if isinstance(path, str) and Path(path).name else {}


@functools.cache
def _read_once(path: str) -> Mapping[str, Export]:
    try:
        return read_exports(path, "".join(linecache.getlines(path)))
    except OSError as error:
        return {"": Export("", problem=f"its Pythran exports cannot be read: {error}")}


def export_of(value: object) -> Export | None:
    """What the export lines say of a function, less the overloads that do not fit its parameters."""
    function = python_function(value)
    if function is None or not (exports := exports_around(function)):
        return None
    aliases = (each for name, each in exports.items() if python_function(function.__globals__.get(name)) is function)
    export = exports.get(function.__qualname__) or next(aliases, None)
    if export is None:
        return None
    declared = parameters(function)
    least = max((place + 1 for place, each in enumerate(declared) if each.default is each.empty), default=0)
    fitting = tuple(each for each in export.overloads if least <= len(each.types) <= len(declared))
    problem = export.problem
    if not problem and (misfit := next((each for each in export.overloads if each not in fitting), None)):
        header = f"{export.name}({', '.join(each.name for each in declared)})"
        problem = _message(misfit.place, export.name, f"{spell_tuple(misfit.types)} does not fit `{header}`")
    if not problem and not fitting:
        problem = _message(export.place, export.name, "a function needs its parameters' types, in brackets")
    return replace(export, overloads=fitting, problem=problem)


def _message(place: str, name: str, problem: str) -> str:
    return f"{place}: in the Pythran export{f' of `{name}`' if name else ''}: {problem}"


class _Token(NamedTuple):
    text: str
    line: int


def _directives(text: str, spec_file: bool) -> Iterator[list[_Token]]:
    """The tokens after each `#pythran`, up to the next one or to a line of code. Pythran looks in strings too."""
    tokens: list[_Token] = []
    is_open = False
    for number, whole in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        line = whole.strip()
        if spec_file and re.match(r"export\b", line):
            line = f"#pythran {line}"
        if _DIRECTIVE.match(line):
            for part in _DIRECTIVE.split(line)[1:]:
                yield tokens
                tokens, is_open = _tokens(part, number), True
        elif line.startswith("#") or not line or spec_file:
            tokens += _tokens(line.lstrip("#"), number) if is_open else []
        else:
            is_open = False
    yield tokens


def _tokens(text: str, line: int) -> list[_Token]:
    return [_Token(word, line) for word in _TOKEN.findall(text.partition("#")[0])]


def _exports(text: str, path: str, spec_file: bool) -> dict[str, Export]:
    exports: dict[str, Export] = {}
    if spec_file or _DIRECTIVE.search(text):
        for tokens in filter(None, _directives(text, spec_file)):
            for new in _listed(tokens, path):
                old = exports.get(new.name, Export(new.name, place=new.place))
                exports[new.name] = replace(
                    old,
                    overloads=old.overloads + new.overloads,
                    variable=old.variable or new.variable,
                    ufunc=old.ufunc or new.ufunc,
                    capsule=old.capsule or new.capsule,
                    problem=old.problem or new.problem,
                )
    return exports


def _listed(tokens: Sequence[_Token], path: str) -> Iterator[Export]:
    """The exports of one directive, which has commas between them. What follows the last is a remark."""
    words = [*(token.text for token in tokens), "", "", ""]
    first = f"{path}:{tokens[0].line}"
    if words[0] != "export":
        # Any other comment that starts with the word is prose.
        if "(" in words[1:3] and (name := words[words.index("(", 1) - 1]).isidentifier():
            yield Export(name, problem=_message(first, name, "`export` must follow `#pythran`"), place=first)
        return
    kind = words[1] if words[1] in ("ufunc", "capsule") and words[2].isidentifier() else ""
    at = 2 if kind else 1
    if not words[at].isidentifier():
        yield Export("", problem=_message(first, "", "a name must follow `export`"), place=first)
    while (name := words[at]).isidentifier():
        export = Export(name, ufunc=kind == "ufunc", capsule=kind == "capsule", place=f"{path}:{tokens[at].line}")
        at += 1
        if words[at] == "(":
            depths = itertools.accumulate((word == "(") - (word == ")") for word in words[at : len(tokens)])
            end = next((at + offset + 1 for offset, depth in enumerate(depths) if not depth), len(tokens))
            yield _with_types(export, tokens[at:end], path)
            at = end
        else:
            yield replace(export, variable=True)
        if words[at] != ",":
            return
        at += 1


def _with_types(export: Export, tokens: Sequence[_Token], path: str) -> Export:
    parser = _Parser(tokens)
    try:
        rows = [types for row in parser.parameter_lists() for types in _with_orders(row)]
    except SignatureError as error:
        return replace(export, problem=_message(f"{path}:{parser.line}", export.name, str(error)))
    problems = [_message(f"{path}:{line}", export.name, problem) for line, problem in parser.lacking]
    overloads = []
    for types in rows:
        try:
            parse_signature(spell_tuple(types))
        except SignatureError as error:
            problems.append(_message(export.place, export.name, str(error)))
        else:
            overloads.append(Overload(export.place, types))
    return replace(export, overloads=tuple(overloads), problem=next(iter(problems), ""))


def _with_orders(types: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Pythran takes a transposed matrix wherever it takes a plain one, unless the line gives an order."""

    def ordered(text: str, layout: str) -> str:
        return text.replace(_EITHER_ORDER, spell_array("", 2, layout))

    def each_order(text: str) -> list[str]:
        before, found, after = text.partition(_EITHER_ORDER)
        return [before + ordered(found, one) + rest for one in "CF" for rest in each_order(after)] if found else [text]

    if "".join(types).count(_EITHER_ORDER) > _MAX_TRANSPOSED:
        return [tuple(ordered(text, layout) for text in types) for layout in "CA"]
    return list(itertools.product(*map(each_order, types)))


def _product(columns: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    if math.prod(map(len, columns)) > MAX_SIGNATURES:
        raise SignatureError(f"it expands to more than {MAX_SIGNATURES:,} signatures")
    return list(itertools.product(*columns))


class _Parser:
    """Reads one bracketed list of parameters. A type is the list of its alternatives that kernels have."""

    def __init__(self, tokens: Sequence[_Token]) -> None:
        self._waiting = list(reversed(tokens))
        self._depth = 0
        #: That of the last token taken.
        self.line = tokens[0].line
        #: The line and the message for each type that Pythran has and kernels lack.
        self.lacking: list[tuple[int, str]] = []

    def parameter_lists(self) -> list[tuple[str, ...]]:
        self._expect("(")
        columns: list[list[str]] = []
        rows: list[tuple[str, ...]] = []
        optional = False
        while not self._accept(")"):
            column = self._type()
            if self._accept("?"):
                rows += _product(columns)
                optional = True
            elif optional:
                raise SignatureError("a type without `?` cannot follow one with it")
            columns.append(column)
            if not self._accept(","):
                self._expect(")")
                break
        return _product(columns) + rows

    def _type(self) -> list[str]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise SignatureError(f"it is nested more than {MAX_NESTING} levels deep")
        types = self._suffixed(self._atom())
        while True:
            if self._accept("or"):
                types = types + self._suffixed(self._atom())
            elif self._accept(":"):
                pairs = _product([types, self._type()])
                self._expect("dict")
                types = self._suffixed([f"dict[{key}, {value}]" for key, value in pairs])
            elif self._accept("("):
                if not self._accept(")"):
                    self._items()
                types = self._lack("a kernel takes no function pointer; name one with `function[module:name]`")
            else:
                self._depth -= 1
                return types

    def _suffixed(self, types: list[str]) -> list[str]:
        while word := self._accept("list", "set", "type"):
            lacks = word == "type"
            types = self._lack("a kernel takes no type as an argument") if lacks else [f"{word}[{t}]" for t in types]
        return types

    def _items(self) -> list[list[str]]:
        items = [self._type()]
        while self._accept(",") and self._next != ")":
            items.append(self._type())
        self._expect(")")
        return items

    def _atom(self) -> list[str]:
        word = self._take()
        if word == "(":
            return list(map(spell_tuple, _product(self._items())))
        if word == "[":
            types = self._type()
            self._expect("]")
            return types
        if word in _OTHERS:
            return [word]
        if word in _NUMBERS:
            return self._array_of(_NUMBERS[word])
        if word in ("float128", "complex256"):
            self._array_of(word)
            return self._lack(f"kernels have no `{word}`; the widest are `float64` and `complex128`")
        if self._accept("pkg"):
            return self._lack("a kernel takes no module as an argument")
        if word in ("list", "set", "dict", "tuple") and self._next in ("type", "or"):
            return self._lack("a kernel takes no type as an argument")
        if not word.isidentifier():
            raise SignatureError(f"expected a type, and found {self._shown(word)}")
        hint = "; did you mean `float64`?" if word == "double" else suggestion(word, [*_NUMBERS, *_OTHERS])
        raise SignatureError(f"`{word}` is not one of Pythran's types{hint}")

    def _array_of(self, scalar: str) -> list[str]:
        if self._accept("*"):
            return self._lack("a kernel takes no pointer; take an array, which its `c_function` passes as one")
        strided: list[bool] = []
        while self._accept("["):
            strided.append(self._axis())
            while self._accept(","):
                strided.append(self._axis())
            self._expect("]")
        order = ""
        if self._accept("order"):
            self._expect("(")
            if (order := self._take()) not in ("C", "F"):
                raise SignatureError(f"an order is `C` or `F`, and not {self._shown(order)}")
            self._expect(")")
        if not strided:
            return [scalar]
        dtype = _DTYPES.get(scalar, scalar)
        if len(strided) == 2 and not order and not any(strided):
            return [dtype + _EITHER_ORDER]
        return [spell_array(dtype, len(strided), "A" if any(strided) else order or "C")]

    def _axis(self) -> bool:
        """Whether it is strided. A fixed length only helps Pythran's optimiser, so a kernel takes any."""
        if self._next.isdecimal():
            self._take()
            return False
        return bool(self._accept(":") and self._accept(":"))

    def _lack(self, problem: str) -> list[str]:
        self.lacking.append((self.line, problem))
        return []

    @property
    def _next(self) -> str:
        return self._waiting[-1].text if self._waiting else ""

    def _take(self) -> str:
        if not self._waiting:
            return ""
        word, self.line = self._waiting.pop()
        return word

    def _accept(self, *words: str) -> str:
        return self._take() if self._next in words else ""

    def _expect(self, word: str) -> None:
        if (found := self._take()) != word:
            raise SignatureError(f"expected `{word}`, and found {self._shown(found)}")

    @staticmethod
    def _shown(word: str) -> str:
        return f"`{word}`" if word else "the end of the line"

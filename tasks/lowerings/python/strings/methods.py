"""The methods of strings. The common calls are compiled, and all the others are Python's own."""

from __future__ import annotations

from functools import partial

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import Scalar, Term, as_string, python_int, string_type_of
from kernelyard.tasks.lowerings.python.calling_python import call_python
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.strings import in_python
from kernelyard.tasks.lowerings.python.strings.sequences import folded, of_strings, type_of_string
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.object_types import BYTES, STR, StringType
from kernelyard.tasks.model.types import BOOL, INT, ListType, TupleType, Type

#: The methods, by what they give.
_RESULTS = {
    "same": "capitalize casefold center expandtabs join ljust lower lstrip removeprefix removesuffix replace rjust "
    "rstrip strip swapcase title translate upper zfill",
    "int": "count find index rfind rindex",
    "bool": "endswith isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace "
    "istitle isupper startswith",
    "list": "rsplit split splitlines",
    "triple": "partition rpartition",
    "bytes": "encode",
    "str": "decode hex",
}
_GIVES = {name: result for result, names in _RESULTS.items() for name in names.split()}

#: The compiled ones, by the arguments that they take: `s` is a string and `i` an integer. Those after `|` are optional.
_COMPILED = {
    "s|ii": "count endswith find index rfind startswith",
    "|s": "lstrip rstrip strip",
    "|si": "split",
    "ss|i": "replace",
    "|": "isalnum isalpha isdigit islower isspace isupper lower upper",
}
_TAKES = {name: letters for letters, names in _COMPILED.items() for name in names.split()}


def _by_python(name: str, text: Term, /, *args: Term, **keywords: Term) -> Term:
    kind = type_of_string(text)
    others: dict[str, Type] = {"list": ListType(kind), "triple": TupleType((kind,) * 3), "bytes": BYTES, "str": STR}
    result = {"same": kind, "int": INT, "bool": BOOL, **others}[_GIVES[name]]
    return call_python(getattr(kind.cls, name), (text, *args), keywords, result)


lowers(in_python.by_python)(takes_unions(lambda name, text: _by_python(name.value, text)))


def _letter(term: Term, kind: StringType) -> str:
    return "s" if string_type_of(term) is kind else "i" if isinstance(term, Scalar) and term.type.kind in "iu" else "?"


def _method(name: str, text: Term, /, *args: Term, **keywords: Term) -> Term:
    kind = type_of_string(text)
    if not hasattr(kind.cls, name):
        raise CompileError(f"`{kind}` has no method `{name}`")
    if (known := folded(getattr(kind.cls, name), text, *args, **keywords)) is not None:
        return known
    if name == "join" and len(args) == 1 and not keywords:
        return analysis().lower(compiled(in_python.join), (as_string(text), *args), {})
    given = "".join(_letter(arg, kind) for arg in args)
    required, _, optional = _TAKES.get(name, "!|").partition("|")
    if keywords or not (given.startswith(required) and (required + optional).startswith(given)):
        return _by_python(name, text, *args, **keywords)
    converted = (python_int(arguments.index(arg)) if isinstance(arg, Scalar) else as_string(arg) for arg in args)
    return compiled(getattr(in_python, name))(as_string(text), *converted)


for _name in _GIVES:
    _unbound = [getattr(cls, _name) for cls in (str, bytes) if hasattr(cls, _name)]
    lowers(*of_strings(_name), *_unbound)(takes_unions(partial(_method, _name)))

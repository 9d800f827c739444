"""Guess signatures for a function that declares none: from its uses, defaults, docstring and callers."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from kernelyard.tasks.model.functions import Callee, Function
from kernelyard.tasks.model.object_types import NamedFunctionType
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.model.types import FLOAT, INT, NONE, ArrayType, ScalarType, Signature, TupleType, Type
from kernelyard.tasks.resolve.call_sites import Caller, parse_type
from kernelyard.tasks.resolve.declared import spell_default, spell_value
from kernelyard.tasks.resolve.docstrings import Described, described_parameters
from kernelyard.tasks.resolve.named_types import Annotated
from kernelyard.tasks.resolve.results import Kernel, Parameter
from kernelyard.tasks.resolve.signatures import SignatureError, parse_signature
from kernelyard.tasks.resolve.spelling import spell_array, spell_tuple
from kernelyard.tasks.resolve.usage import Usage, Usages

_COUNT = re.compile(
    r"[ijkmnNMK]\d*|n_?(um)?_.*|n[xyzt]|seed|dim|row|col|.*(steps|iters?|iterations?|count|size|index|idx|order|depth)"
)
_INDICES = re.compile(r"(.*_)?(indices|indptr|inds?|idx|argmax|argmin|order|offsets)\d*")
_COEFFICIENT = re.compile(r"alpha|beta|gamma|sigma|eps.*|tol.*|d[txyz]|h|rate|scale|factor")
_DTYPES = {"bool": "boolean", "int": "int64", "float": "float64", "complex": "complex128"}
#: Callers of callers that are asked for an argument's type.
_MAX_CALLER_DEPTH = 3
_MAX_GUESSES = 24
#: In a tuple that is known only by its constant indices.
_MAX_ITEMS = 16


def guess_signatures(kernel: Kernel, functions: Mapping[str, Function], others: Iterable[Kernel] = ()) -> list[str]:
    """Signatures that may fit, the likeliest first. `Guesser` serves many kernels, and explains a lack."""
    with suppress(SignatureError):
        return [str(TupleType(each)) for each in Guesser(functions, [kernel, *others]).guesses(kernel)]
    return []


def required(kernel: Kernel) -> int:
    """How many types a signature must have."""
    return max((place + 1 for place, each in enumerate(kernel.parameters) if not each.has_default), default=0)


class Guesser:
    """The callers are sought among `functions`. `kernels` add their signatures, docstrings and names."""

    def __init__(self, functions: Mapping[str, Function], kernels: Sequence[Kernel]) -> None:
        self._functions = functions
        self._usages = Usages(functions)
        self._kernels = {kernel.key: kernel for kernel in reversed(kernels)}
        self._named = {key: NamedFunctionType(k.module, k.name, Callee(key)) for key, k in self._kernels.items()}
        self._callers: dict[str, list[str]] = defaultdict(list)
        for key, function in functions.items():
            for callee in set(function.callees) - {key}:
                self._callers[callee].append(key)
        self._given: dict[tuple[str, int], dict[str, list[Type]]] = {}

    def guesses(self, kernel: Kernel) -> list[Signature]:
        """The likeliest first. Raises SignatureError, with the reason, if there is none."""
        choices: list[list[Type]] = []
        for place, parameter in enumerate(kernel.parameters):
            with deep_recursion():
                options = self._options(kernel.key, parameter.name, _MAX_CALLER_DEPTH)
            if parameter.has_default:
                options = _with_default(parameter, options, self._usage(kernel.key, parameter.name))
            if not options:
                if place >= required(kernel):
                    break
                raise SignatureError(_obstacle(parameter.name, self._usage(kernel.key, parameter.name)))
            choices.append(options)
        likeliest = tuple(options[0] for options in choices)
        # Some code compiles only if a parameter is fixed at its default.
        least = required(kernel)
        plain = (spell_default(each.default, {}) for each in kernel.parameters[least : len(choices)])
        defaults = tuple(filter(None, map(parse_type, itertools.takewhile(bool, plain))))
        guesses = [likeliest, likeliest[:least] + defaults, likeliest[:least]]
        ranked = sorted((rank, place) for place, options in enumerate(choices) for rank in range(1, len(options)))
        changes = [(place, choices[place][rank]) for rank, place in ranked]
        pairs = itertools.islice(itertools.combinations(changes, 2), _MAX_GUESSES)
        for changed in (*zip(changes), *pairs):
            guesses.append(tuple(dict(changed).get(place, option) for place, option in enumerate(likeliest)))
        return list(dict.fromkeys(guesses))[:_MAX_GUESSES]

    def _usage(self, key: str, name: str) -> Usage:
        return self._usages.of(key).get(name, Usage())

    def _options(self, key: str, name: str, depth: int, sure: bool = False) -> list[Type]:
        """With `sure`, only those that a docstring, a caller or a callee gives."""
        usage, kernel = self._usage(key, name), self._kernels.get(key)
        passed = [kind for kind in self._passed(key, depth).get(name, ()) if _suits(kind, usage)]
        described = described_parameters(kernel.docstring or "").get(name) if kernel else None
        stated = _stated(described, name, usage) if described else []
        # A caller's array has the dtype that a docstring only calls `float` or `int`.
        options = passed + stated if passed and isinstance(passed[0], ArrayType) else stated + passed
        options = self._declared_by_callees(key, name) + options
        if not sure and len(re.findall(rf"\b{name}\b", self._functions[key].text)) == 1:
            usage = self._namesake(name)
        for text in () if sure else _spellings(name, usage, kernel):
            with suppress(SignatureError):
                options += parse_signature(f"({text},)", kernel.types if kernel else None)
        return list(dict.fromkeys(options))

    def _declared_by_callees(self, key: str, name: str) -> list[Type]:
        """The types in the signatures of the functions that this parameter is handed on to."""
        found: list[Type] = []
        for other in self._functions[key].callees:
            callee = self._kernels.get(other)
            if callee and callee.signatures and not callee.ufunc:
                caller = Caller(self._functions[key], lambda name: None, self._named)
                for own in caller.forwards(name, self._functions[other]):
                    found += filter(None, [self._parameter_type(other, 0, own)])
        return found

    def _namesake(self, name: str) -> Usage:
        """An unused parameter is often there so that its function can stand in for others, which do use it."""
        mentioning = (key for key in self._kernels if name in self._functions[key].text.partition("\n")[0])
        usages = (self._usage(key, name) for key in mentioning)
        return next((usage for usage in usages if "varied" in usage.traits), Usage())

    def _passed(self, key: str, depth: int) -> Mapping[str, list[Type]]:
        """By parameter, the types that callers pass, the commonest first."""
        if depth and (key, depth) not in self._given:
            counts: dict[str, Counter[Type]] = defaultdict(Counter)
            for other in self._callers[key]:
                caller = Caller(self._functions[other], partial(self._parameter_type, other, depth - 1), self._named)
                for name, kind in caller.passes(self._functions[key]):
                    counts[name][kind] += 1
            self._given[key, depth] = {
                name: [
                    kind for kind, _ in seen.most_common() if kind is not NONE and not (kind is INT and FLOAT in seen)
                ]
                for name, seen in counts.items()
            }
        return self._given.get((key, depth), {})

    def _parameter_type(self, key: str, depth: int, name: str) -> Type | None:
        kernel = self._kernels.get(key)
        if kernel and kernel.signatures:
            with suppress(SignatureError):
                types = parse_signature(kernel.signatures[0], kernel.types)
                return dict(zip((each.name for each in kernel.parameters), types, strict=False)).get(name)
        if options := self._options(key, name, depth, sure=True):
            return options[0]
        default = self._functions[key].defaults.get(name)
        return parse_type(spell_value(default)) if type(default) in (bool, float, str, bytes) else None


def _obstacle(name: str, usage: Usage) -> str:
    if "callable" in usage.traits:
        return f"`{name}` is called, and only you can say which function it is, as `function[module:name]`"
    if attributes := [field for field in usage.fields if isinstance(field, str)]:
        return f"`{name}` has the attribute `{attributes[0]}`, and only you can name its class"
    return f"nothing shows which type `{name}` has"


def _suits(kind: Type, usage: Usage) -> bool:
    """Whether a type from elsewhere could be used so."""
    if "callable" in usage.traits or isinstance(kind, NamedFunctionType):
        return "callable" in usage.traits and isinstance(kind, NamedFunctionType)
    if isinstance(kind, ArrayType):
        return kind.ndim >= usage.rank
    return not isinstance(kind, ScalarType) or not (usage.rank or usage.fields or usage.traits & {"str", "bytes"})


def _with_default(parameter: Parameter, options: list[Type], usage: Usage) -> list[Type]:
    """Types that take the default too. If there are none, the parameter stays a constant."""
    default = parameter.default
    if default is None:
        used = options[:2] if usage.traits or usage.item or usage.fields else []
        return [*filter(None, (parse_type(f"{option} | None") for option in used)), NONE]
    own = parse_type(
        spell_value(default) if type(default) in (str, bytes, slice, list, tuple) else spell_default(default, {})
    )
    scalar = next((option for option in options if isinstance(option, ScalarType)), None)
    if own is INT and scalar and scalar.kind in "fc":
        return [scalar, own]  # `scale=1` does not mean that 0.5 is unwelcome.
    return [own] if own else []


def _stated(described: Described, name: str, usage: Usage) -> list[Type]:
    inner = usage.item or Usage() if described.container else usage
    text = described.scalar
    if described.is_array:
        dtype = _DTYPES.get(text, text) or _dtypes(name, inner)[0]
        text = spell_array(dtype, described.ndim or inner.rank or 1, "C")
    if described.container:
        text = f"list[{text}]" if described.container == "list" else spell_tuple([text] * (len(usage.fields) or 2))
    kind = parse_type(text)
    return [kind] if kind and _suits(kind, usage) else []


def _dtypes(name: str, usage: Usage) -> list[str]:
    traits = usage.traits | usage.element.traits
    if "complex" in traits:
        return ["complex128", "float64"]
    if ("integer" in traits or _INDICES.fullmatch(name)) and "fractional" not in traits:
        return ["int64", "float64"]
    return ["boolean", "float64"] if _is_flag(usage.element) else ["float64", "int64"]


def _is_flag(usage: Usage) -> bool:
    return "bool" in usage.traits or usage.traits == {"tested"}


def _spellings(name: str, usage: Usage, kernel: Kernel | None) -> list[str]:
    """The types that could be used so, the likeliest first."""
    traits = usage.traits
    if "callable" in traits:
        return []
    if classes := sorted(traits & {"str", "bytes", "Generator"}, reverse=True):
        return classes
    if any(isinstance(field, str) for field in usage.fields):
        return list(_named_tuples(usage, kernel))
    item = usage.item or Usage()
    if "array" not in traits:
        if "dict" in traits:
            keys = sorted((usage.key or Usage()).traits & {"str", "bytes"}) or ["int", "str"]
            return [f"dict[{key}, {value}]" for value in _items(item, kernel) for key in keys]
        if "set" in traits:
            return [f"set[{each}]" for each in dict.fromkeys([*_items(item, kernel), "int"])]
        if usage.fields:
            items = [_items(usage.fields[place], kernel)[:1] for place in range(len(usage.fields))]
            return [*(spell_tuple(each) for each in itertools.product(*items)), *_arrays(name, usage, 1)]
        if "varied" not in traits and len(usage.slots) > 1 and all(slot.rank > 1 for slot in usage.slots.values()):
            count = min(max(usage.slots) + 1, _MAX_ITEMS)
            matrices = [_arrays("", usage.slots.get(place, item), 2)[0] for place in range(count)]
            return [spell_tuple(matrices), *_arrays(name, usage, 1)]
        if "tuple" in traits:
            return [spell_tuple([each] * count) for count in (2, 1, 3, 0) for each in _items(item, kernel)[:1]]
        if "list" in traits or item.fields or item.traits & {"str", "bytes", "list", "dict", "set"}:
            lists = [f"list[{each}]" for each in _items(item, kernel)]
            # The items of a string are strings too.
            is_text = "str" in item.traits and "list" not in traits and not name.endswith("s", 1)
            return ["str", *lists] if is_text else [*lists, *_arrays(name, usage, 2)[: bool(item.fields)]]
    if usage.rank:
        return [*_arrays(name, usage, 1), *(["str"] if "array" not in traits else [])]
    if _is_flag(usage):
        return ["bool", "int"]
    if "complex" in traits:
        return ["complex", "complex128[::1]"]
    if "integer" in traits or ("code" in traits and "number" not in traits) or _COUNT.fullmatch(name):
        return ["int", "int64[::1]", "float"]
    if "elementwise" in traits and "scalar" not in traits and not _COEFFICIENT.fullmatch(name):
        return ["float64[::1]", "float", "int"]
    return ["float", "float64[::1]", "int", *([] if "number" in traits else ["str"])]


def _items(usage: Usage, kernel: Kernel | None) -> list[str]:
    """As `_spellings`, for what is inside something else."""
    spellings = _spellings("", usage, kernel)
    return spellings[:2] if usage.rank else [each for each in spellings if "::1" not in each][:2]


def _arrays(name: str, usage: Usage, least: int) -> list[str]:
    (usual, other), rank = _dtypes(name, usage), max(usage.rank, least)
    shapes = [(usual, rank), (usual, rank + 1), (other, rank), (usual, max(rank - 1, 1))]
    return [spell_array(dtype, ndim, "C") for dtype, ndim in shapes]


def _named_tuples(usage: Usage, kernel: Kernel | None) -> Iterator[str]:
    """The module's namedtuples that have each of the attributes."""
    for name, named in kernel.types.items() if kernel else ():
        if isinstance(named, Annotated) and all(f in named.cls for f in usage.fields if isinstance(f, str)):
            items = (_spellings(field, usage.fields.get(field, Usage()), kernel)[:1] for field in named.cls.fields)
            yield from [name] if named.fields else (f"{name}({', '.join(each)})" for each in itertools.product(*items))

"""Random programs of scalars, array elements, branches and loops.

Each variable has a few types that it may take, and an expression is drawn only if it has a meaning for all of them.
"""

import ast
import contextlib
import functools
import itertools
import warnings

import numpy as np

from support.generated.programs import INTEGERS, Program, namespace

_TYPES = ["int", "float", "int", "float", "bool", "np.float64", "np.float32", "np.bool", *(f"np.{i}" for i in INTEGERS)]
_OPERATORS = ["+", "-", "*", "+", "-", "*", "/", "//", "%", "&", "|", "^"]
_COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
_UNARY = [
    *("(-{})", "(~{})", "(not {})", "abs({})", "int({})", "float({})", "bool({})", "round({})", "({} << 3)"),
    *("({} >> 1)", "math.floor({})", "math.ceil({})", "math.trunc({})", "math.sqrt({})", "math.isnan({})"),
    *("math.isinf({})", "math.fabs({})", "np.sqrt({})", "np.abs({})", "np.sign({})", "np.floor({})", "np.rint({})"),
    *("np.float32({})", "np.float64({})", "np.isfinite({})"),
]
_BINARY = ["divmod({}, {})[0]", "divmod({}, {})[1]", "math.fmod({}, {})", "np.add({}, {})", "np.floor_divide({}, {})"]
_CHOICES = ["min({}, {})", "max({}, {})", "({} and {})", "({} or {})", "({} if {test} else {})"]
_LITERALS = ["1", "2", "0", "3", "7", "(-1)", "(-5)", "200", "0.5", "2.0", "0.0", "(-0.1)", "True", "False"]
_CALLS = 8


class _Unfit(Exception):
    pass


@functools.cache
def _result(template, *kinds):
    """The type of an expression whose operands have these types."""
    try:
        with warnings.catch_warnings(action="ignore"):
            kind = type(eval(template.format(*(f"{kind}(1)" for kind in kinds)), namespace()))
    except Exception:
        raise _Unfit from None
    name = kind.__name__ if kind.__module__ == "builtins" else f"np.{kind.__name__}"
    if name not in _TYPES:
        raise _Unfit
    return name


def scalar_program(random, statements=4, depth=2):
    return _Writer(random, depth).program(random.randint(0, statements))


class _Outgrown(BaseException):
    pass


def overflows(program, arguments):
    """Whether a Python int outgrows 64 bits on this call, after which a kernel may raise OverflowError."""
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
            _watching(program.source)(*arguments)
    except _Outgrown:
        return True
    return False


@functools.lru_cache
def _watching(source):
    """The kernel, with a check of each int that it computes."""

    def watch(value):
        if type(value) is int and not -(2**63) <= value < 2**63:
            raise _Outgrown
        return value

    def watched(node):
        return ast.Call(ast.Name("watch", ast.Load()), [node], [])

    class Watcher(ast.NodeTransformer):
        def visit(self, node):
            node = self.generic_visit(node)
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                return [node, ast.Expr(watched(ast.Name(node.target.id, ast.Load())))]
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "divmod":
                return ast.parse(f"tuple(map(watch, {ast.unparse(node)}))", mode="eval").body
            return watched(node) if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Call) else node

    scope = {**namespace(), "watch": watch}
    exec(ast.unparse(ast.fix_missing_locations(Watcher().visit(ast.parse(source)))), scope)
    return scope["kernel"]


class _Writer:
    def __init__(self, random, depth):
        self.random = random
        self.depth = depth
        self.types = {"n": "int", **{name: random.choice(_TYPES) for name in "xyz"}}
        self.dtype = random.choice(_TYPES[5:])
        #: The types that each variable, and each expression so far, may have.
        self.kinds = {text: {_result(text)} for text in _LITERALS} | {"n": {"int"}}
        for name in "xyz":
            others = [random.choice(["int", "float", self.dtype, *_TYPES]) for _ in range(random.randint(0, 3))]
            self.kinds[name] = {self.types[name], *others}
        self.readable = list(self.types)
        self.counters = []

    def chance(self, share):
        return self.random.randrange(100) >= 100 - share * 100

    def program(self, statements):
        body = [line for _ in range(statements) for line in self.statement(nesting=2, looping=False)]
        result = f"{self.expression(self.depth)}, x, y, z"
        return Program((*self.types, "v"), (*body, f"return {result}"), tuple(self.call() for _ in range(_CALLS)))

    def call(self):
        values = {name: self.value(kind) for name, kind in self.types.items()}
        values["n"] = self.random.choice([3, 5, 1, 0, 9, -2])
        length = self.random.choice([12, 21, 12, 37, 12, 21, 4, 1, 0])
        values["v"] = f"sample({self.random.randrange(100)}, {length}, {self.dtype}, wild={self.chance(0.3)})"
        return "; ".join(f"{name} = {value}" for name, value in values.items())

    def value(self, kind):
        dtype = np.dtype(eval(kind))
        if dtype.kind == "b":
            usual, extreme = [False, True], [True]
        elif dtype.kind == "f":
            usual, extreme = [1.0, 2.5, -0.3, 0.0, -7.0, 100.1], ["nan", "inf", "-inf", -0.0, 1e30, 2.0**53, 1e-40]
        else:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            usual, extreme = [1, 2, 0, 7, 100, *([-1, -6] if low else [])], [low, high, high // 2 + 2, high // 1024 + 2]
        return f"{kind}({self.random.choice(extreme if self.chance(0.2) else usual)})"

    def typed(self, text, kinds):
        self.kinds[text] = self.kinds.get(text, set()) | kinds
        return text

    def applied(self, template, *operands):
        combinations = itertools.product(*(self.kinds[operand] for operand in operands))
        return self.typed(template.format(*operands), {_result(template, *kinds) for kinds in combinations})

    def expression(self, depth, allowed=frozenset(_TYPES)):
        for _ in range(20):
            with contextlib.suppress(_Unfit):
                text = self.compound(depth - 1) if depth > 0 else self.leaf()
                if self.kinds[text] <= allowed:
                    return text
        kind = self.random.choice(sorted(allowed))
        return self.typed(f"{kind}(n % 2)", {kind})

    def leaf(self):
        if self.chance(0.2):
            return self.element()
        return self.random.choice(_LITERALS if self.chance(0.3) else self.readable)

    def element(self):
        index = self.random.choice([*self.counters * 3, "0", "-1", "n"])
        return self.typed(f"v[{index}{self.random.choice(['', '', '', ' - 1', ' + 1', ' // 2'])}]", {self.dtype})

    def compound(self, depth):
        left, right = (self.expression(self.random.randint(0, depth)) for _ in range(2))
        match self.random.randrange(9):
            case 0 | 1 | 2:
                return self.applied(f"({{}} {self.random.choice(_OPERATORS)} {{}})", left, right)
            case 3:
                return self.test(depth)
            case 4 | 5:
                return self.applied(self.random.choice(_UNARY), left)
            case 6:
                return self.applied(self.random.choice(_BINARY), left, right)
        choice = self.random.choice(_CHOICES).format(left, right, test=self.test(0))
        return self.typed(choice, self.kinds[left] | self.kinds[right])

    def test(self, depth):
        template = f"({{}} {self.random.choice(_COMPARISONS)} {{}})"
        return self.applied(template, self.expression(depth), self.expression(0))

    def block(self, nesting, looping):
        return [
            f"    {line}" for _ in range(self.random.randint(1, 2)) for line in self.statement(nesting - 1, looping)
        ]

    def statement(self, nesting, looping):
        form = self.random.randrange(9 if nesting else 5)
        if form < 3:
            return [self.assignment()]
        if form == 3:
            return [self.store()]
        if form == 4:
            jumps = ["break", "continue"] * 3 * looping + ["raise ValueError('stop')"]
            return [f"if {self.test(1)}:", f"    {self.random.choice(jumps)}"]
        if form == 5:
            otherwise = ["else:", *self.block(nesting, looping)] if self.chance(0.5) else []
            return [f"if {self.test(1)}:", *self.block(nesting, looping), *otherwise]
        return self.loop(nesting, looping)

    def assignment(self):
        name = self.random.choice("xyz")
        for _ in range(4):
            operator, value = self.random.choice(_OPERATORS), self.expression(self.depth - 1)
            with contextlib.suppress(_Unfit):
                if self.kinds[self.applied(f"{{}} {operator} {{}}", name, value)] <= self.kinds[name]:
                    return f"{name} {operator}= {value}"
        return f"{name} = {self.expression(self.depth, self.kinds[name])}"

    def store(self):
        value = self.expression(self.depth)
        # NumPy casts its own scalars as C does, which leaves a float out of an integer's range undefined.
        if "int" in self.dtype and any(kind.startswith("np.float") for kind in self.kinds[value]):
            value = f"float({value})"
        return f"{self.element()} = {value}"

    def loop(self, nesting, looping):
        counter, item = f"i{nesting}", f"e{nesting}"
        ranges = ["range(n)", "range(len(v))", "range(1, len(v) - 1)", "range(n, 0, -2)", "reversed(range(n))"]
        names = {counter: {"int"}}
        if self.chance(0.2):
            head = [f"{counter} = 0", f"while {counter} < n:", f"    {counter} += 1"]
        elif self.chance(0.3):
            names[item] = {self.dtype}
            items = self.random.choice(["enumerate(v)", "enumerate(v[::-1], 1)", "zip(range(n), v)"])
            head = [f"for {counter}, {item} in {items}:"]
        else:
            head = [f"for {counter} in {self.random.choice(ranges)}:"]
        self.kinds |= names
        self.readable += names
        self.counters.append(counter)
        body = self.block(nesting, looping=True)
        self.counters.pop()
        del self.readable[-len(names) :]
        return [*head, *body, *(["else:", *self.block(nesting, looping)] if self.chance(0.1) else [])]

"""Random whole-array programs: arguments of any dtype and layout, some of them aliased, and statements on them."""

import warnings

import numpy as np

from support.generated.array_expressions import (
    OPERATORS,
    RUN_TIME_ERRORS,
    Expressions,
    Raises,
    Unfit,
    require_castable,
    require_exact,
)
from support.generated.programs import DTYPES, Program, namespace

#: The long ones reach a vector loop's body and its remainder.
_LENGTHS = [3, 4, 2, 5, 3, 9, 1, 19, 37, 87, 0]


def array_program(random, statements=3, depth=3):
    return _Writer(random, depth).program(random.randint(0, statements))


class _Writer:
    def __init__(self, random, depth):
        self.random = random
        self.depth = depth
        self.scope = namespace()
        self.names = []
        self.draw = Expressions(random, self.scope, self.names)
        self.body = []

    def program(self, statements):
        call = self.arguments()
        parameters = tuple(self.names)
        rounds = self.draw.chance(0.15)
        try:
            for _ in range(statements):
                forms = [self.assign, self.store, self.update, self.into, self.poke, self.masked_store, self.eliminate]
                self.draw.retry(self.random.choice(forms))
            depth = self.random.randint(1, self.depth)
            result = self.draw.retry(self.draw.rounded, depth - 1) if rounds else self.draw.any(depth)
            self.body.append(f"return {', '.join([result.text, *self.names[len(parameters) :]])}")
        except Raises as error:
            self.body += [f"return {error}"] if error.args else []
        return Program(parameters, tuple(self.body), (call,), rounds)

    def arguments(self):
        rank = self.random.choice([1, 2, 1, 2, 3])
        shape = [self.random.choice(_LENGTHS if axis == rank - 1 else _LENGTHS[:7]) for axis in range(rank)]
        dtype = self.random.choice(DTYPES)
        values = {"a": self.array(shape, dtype)}
        if self.draw.chance(0.25):
            values["b"] = self.random.choice(["a", "a[::-1]", "a.T", "a[1:]", "a[..., :1]"])
        else:
            other = self.random.choice(DTYPES) if self.draw.chance(0.5) else dtype
            values["b"] = self.array(shape[self.random.randint(0, rank) :] if self.draw.chance(0.3) else shape, other)
        values["k"] = self.random.choice(["1", "2", "-1", "0", "3"])
        values["s"] = self.random.choice(["1.5", "-2", "True", "np.float32(0.5)", "np.int8(3)", "np.float64(-2.0)"])
        call = "; ".join(f"{name} = {value}" for name, value in values.items())
        exec(call, self.scope)
        self.names += values
        return call

    def array(self, shape, dtype):
        def sample(shape):
            return f"sample({self.random.randrange(100)}, {tuple(shape)}, '{dtype}', wild={self.draw.chance(0.25)})"

        layout = self.random.choice(["C", "C", "F", "stepped", "reversed", "inset", "swapped"]) if shape else "C"
        if layout == "F":
            return f"{sample(shape[::-1])}.T"
        if layout == "swapped" and len(shape) > 2:
            return f"{sample([shape[1], shape[0], *shape[2:]])}.swapaxes(0, 1)"
        if layout == "stepped":
            return f"{sample([*shape[:-1], 2 * shape[-1]])}[..., ::2]"
        if layout == "inset":
            return f"{sample([*shape[:-1], shape[-1] + 2])}[..., 1:-1]"
        return f"{sample(shape)}[::-1]" if layout == "reversed" else sample(shape)

    def run(self, line):
        """Add the statement. One that raises may have written part of its target, so it ends the program."""
        try:
            with warnings.catch_warnings(action="ignore"):
                exec(line, self.scope)
        except TypeError:
            raise Unfit from None
        except RUN_TIME_ERRORS:
            self.body.append(line)
            raise Raises from None
        self.body.append(line)

    def operand(self, target):
        return self.draw.fitting(np.shape(target.value), self.random.randint(0, self.depth - 1))

    def writable(self):
        """A kernel that writes to a view which NumPy makes read-only is refused when it is built."""
        term = self.draw.variable()
        if isinstance(term.value, np.ndarray) and not term.value.flags.writeable:
            raise Unfit
        return term

    def target(self, advanced=True):
        term = self.writable()
        if advanced and self.draw.chance(0.3):
            return self.draw.evaluate(f"{term.text}[{self.draw.advanced_subscript(term, 0, stored=True)}]")
        return self.draw.evaluate(f"{term.text}[{self.draw.subscript(term.value.shape)}]")

    def assign(self):
        name = f"t{len(self.body)}"
        self.run(f"{name} = {self.draw.any(self.random.randint(1, self.depth)).text}")
        self.names.append(name)

    def store(self):
        advanced = self.draw.chance(0.5)
        target = self.target(advanced)
        value = self.operand(target)
        require_castable(value.value, target.value.dtype)
        self.require_same_rank(target, value)
        self.run(f"{target.text} = {value.text}")

    def require_same_rank(self, target, value):
        if np.ndim(value.value) > np.ndim(target.value):
            raise Unfit

    def update(self):
        target = self.writable() if self.draw.chance(0.3) else self.target()
        operator, value = self.random.choice(OPERATORS), self.operand(target)
        require_exact(operator, target, value)
        if isinstance(target.value, np.generic):
            # An element is read, combined and stored, and a store casts unsafely.
            combined = self.draw.evaluate(f"{target.text} {operator} {value.text}")
            require_castable(combined.value, target.value.dtype)
            self.require_same_rank(target, combined)
        self.run(f"{target.text} {operator}= {value.text}")

    def masked_store(self):
        """Through one mask on both sides, which is named or written twice."""
        target = self.writable()
        mask = self.draw.mask_for(target)
        if self.draw.chance(0.5):
            self.run(f"{(name := f't{len(self.body)}')} = {mask}")
            self.names.append(mask := name)
        value = self.draw.selection(target, mask)
        require_castable(value.value, target.value.dtype)
        operator = self.random.choice(["", "", "+", "*"])
        require_exact(operator or "+", self.draw.evaluate(f"{target.text}[{mask}]"), value)
        self.run(f"{target.text}[{mask}] {operator}= {value.text}")

    def eliminate(self):
        """A block of a matrix takes a product of its other rows and columns, which may be inside it."""
        (name, matrix), start = self.writable(), self.random.choice(["k + 1", "k", "k + 2"])
        if matrix.ndim != 2:
            raise Unfit
        column, row = (self.draw.evaluate(f"{name}[{at}]") for at in (f"{start} :, k, None", f"k, {start} :"))
        require_exact("*", column, row)
        require_exact("-", self.draw.evaluate(name), self.draw.evaluate(f"{column.text} * {row.text}"))
        self.run(f"{name}[{start} :, {start} :] -= {column.text} * {row.text}")

    def poke(self):
        """A store to what is a view or a copy, depending on the strides."""
        forms = "{}.ravel()", "{}.ravel('K')", "{}.T.ravel('A')", "{}.reshape(-1)", "np.asfortranarray({})"
        self.run(f"{self.random.choice(forms).format(self.writable().text)}[1:2] = 1")

    def into(self):
        target = self.target(advanced=False)
        name = self.random.choice(["add", "multiply", "subtract", "maximum", "greater"])
        left, right = self.operand(target), self.operand(target)
        require_exact(name, left, right)
        self.run(f"np.{name}({left.text}, {right.text}, {self.random.choice(['out=', ''])}{target.text})")

"""What a dialect's author declares. `kernelyard.tasks.extend` exports it."""

from __future__ import annotations

import enum
import inspect
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, Protocol, TypeVar

import numpy as np

from kernelyard.tasks.resolve.extension import numbers

F = TypeVar("F", bound=Callable[..., Any])


class Trait(enum.Flag):
    """What the compiler may assume of an operation. One with no trait runs exactly where the kernel calls it."""

    NONE = 0
    #: The result depends on the operands alone, and any operands are safe. Allows folding, CSE and DCE.
    PURE = enum.auto()
    #: Its two operands may change places, so each rewrite rule is tried both ways round.
    COMMUTATIVE = enum.auto()


def _arithmetic(function: Callable[..., Any]) -> tuple[Callable[[Operand, Any], Operand], ...]:
    return lambda x, y: x._apply(function, (x, y)), lambda x, y: x._apply(function, (y, x))


class Operand(ABC):
    """A number in a kernel, as a rewrite rule sees it. Arithmetic on it means what it would in the kernel."""

    @property
    @abstractmethod
    def type(self) -> type:
        """Its class, such as `int` or `np.float32`."""

    @property
    @abstractmethod
    def constant(self) -> Any:
        """Its value if that is known at compile time, and otherwise None."""

    @abstractmethod
    def operands_of(self, operation: Operation) -> tuple[Operand, ...] | None:
        """The operands that it was computed from, if it is the result of that operation."""

    @abstractmethod
    def _apply(self, function: Callable[..., Any], operands: Sequence[Any]) -> Operand: ...

    def __bool__(self) -> bool:
        raise TypeError("an operand has no truth at compile time; test its `constant`")

    def __neg__(self) -> Operand:
        return self._apply(operator.neg, (self,))

    def __invert__(self) -> Operand:
        return self._apply(operator.invert, (self,))

    # This makes NumPy's scalars leave `np.int32(2) * operand` to the reflected method.
    __array_ufunc__ = None
    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __and__, __rand__ = _arithmetic(operator.and_)
    __or__, __ror__ = _arithmetic(operator.or_)
    __xor__, __rxor__ = _arithmetic(operator.xor)
    __lshift__, __rlshift__ = _arithmetic(operator.lshift)
    __rshift__, __rrshift__ = _arithmetic(operator.rshift)


class Register(str):
    """An operand as an emitter sees it: its spelling in LLVM text, with its LLVM type in `type`."""

    type: str


class Emitter(Protocol):
    """Where an emitter writes its LLVM instructions, which run in order."""

    def __call__(self, instruction: str) -> str:
        """Write an instruction that has a result, and return the result's name."""

    def call(self, function: str, result: str, *arguments: str) -> str:
        """Call an LLVM intrinsic or a function of the C library. Each argument is a type and a value."""


class Operation:
    """A primitive on real numbers. `Dialect.operation` makes one. Called from Python, it runs its evaluator."""

    def __init__(
        self, dialect: str, evaluate: Callable[..., Any], traits: Trait, infer: Callable[..., type | None] | None
    ) -> None:
        self.__name__: str = evaluate.__name__
        self.__doc__ = evaluate.__doc__
        self._name = f"{dialect}.{evaluate.__name__}"
        self._evaluate, self._traits, self._infer = evaluate, traits, infer
        self._emit: Callable[..., str | None] | None = None
        self._rules: list[Callable[..., Any]] = []
        self.__signature__ = signature = inspect.signature(evaluate, eval_str=True)
        for parameter in signature.parameters.values():
            if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                raise TypeError(f"`{self}` cannot have the parameter `{parameter}`: each must be one operand")
            if parameter.annotation is not parameter.empty:
                numbers.scalar_type(parameter.annotation)
        if Trait.COMMUTATIVE in traits and len(signature.parameters) != 2:
            raise TypeError(f"`{self}` is commutative, so it must have two operands")
        if infer is None:
            if signature.return_annotation is signature.empty:
                raise TypeError(f"`{self}` has no type rule: annotate its result, or pass `infer`")
            self._checked_result(signature.return_annotation)

    def emitter(self, emit: F) -> F:
        """Declare how it compiles. `emit` takes an `Emitter` and each operand's `Register`, and names the result."""
        self._emit = emit
        return emit

    def rewrite(self, rule: F) -> F:
        """Add a rule. It takes an `Operand` for each operand, and gives an equal operand or number, or None."""
        self._rules.append(rule)
        return rule

    def __call__(self, *operands: Any, **keywords: Any) -> Any:
        bound = self.__signature__.bind(*operands, **keywords)
        bound.apply_defaults()
        operands = bound.args
        for operand in operands:
            if isinstance(operand, Operand):
                return operand._apply(self, operands)
        whole = any(isinstance(x, np.ndarray) and x.ndim for x in operands)
        classes, result = self._types([x.dtype.type if isinstance(x, np.ndarray) else type(x) for x in operands], whole)
        if not whole:
            return self._run(classes, result, operands)
        arrays = np.broadcast_arrays(*(np.asarray(x, kind) for x, kind in zip(operands, classes, strict=True)))
        items = [self._run(classes, result, item) for item in zip(*(array.flat for array in arrays), strict=True)]
        return np.array(items, result).reshape(arrays[0].shape)

    def __repr__(self) -> str:
        return self._name

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "__doc__"}

    def _types(self, given: Sequence[type], whole: bool = False) -> tuple[list[type], type | None]:
        """The classes that the operands convert to, and the result's. Raises TypeError if it does not take them."""
        if whole and Trait.PURE not in self._traits:
            raise TypeError("only a pure operation applies to whole arrays")
        classes = []
        for kind, parameter in zip(given, self.__signature__.parameters.values(), strict=True):
            wanted = kind if parameter.annotation is parameter.empty else parameter.annotation
            if not numbers.converts(kind, wanted):
                raise TypeError(f"`{parameter.name}` is {wanted.__name__}, which cannot hold every {kind.__name__}")
            classes.append(wanted)
        result = self._infer(*classes) if self._infer else self.__signature__.return_annotation
        return classes, self._checked_result(result)

    def _checked_result(self, result: type | None) -> type | None:
        if result is not None:
            numbers.scalar_type(result)
        elif Trait.PURE in self._traits:
            raise TypeError(f"`{self}` is pure, so it must have a result")
        return result

    def _run(self, classes: Sequence[type], result: type | None, operands: Sequence[Any]) -> Any:
        value = self._evaluate(*(kind(operand) for kind, operand in zip(classes, operands, strict=True)))
        return None if result is None else numbers.fitted(value, result)


class Dialect:
    """Operations, and implementations of Python functions, for the groups that list it."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name.isidentifier():
            raise ValueError(f"a dialect's name must be an identifier, and {name!r} is not")
        self.name = name
        self._operations: list[Operation] = []
        self._implementations: list[tuple[object, Callable[..., Any]]] = []

    def operation(
        self, traits: Trait = Trait.NONE, *, infer: Callable[..., type | None] | None = None
    ) -> Callable[[Callable[..., Any]], Operation]:
        """Make an operation whose evaluator is the decorated function.

        Operands convert to the classes that they are annotated with. `infer` takes the operands' classes and gives
        the result's, or raises TypeError; without it, the result has the class that it is annotated with.
        """
        if not isinstance(traits, Trait):
            raise TypeError("write `@dialect.operation(Trait.PURE)`, or `@dialect.operation()` for no traits")

        def declare(evaluate: Callable[..., Any]) -> Operation:
            operation = Operation(self.name, evaluate, traits, infer)
            # Rules know an operation by its name, and a factory may make several from one `def`.
            if count := sum(other.__name__ == operation.__name__ for other in self._operations):
                operation._name += f"#{count + 1}"
            self._operations.append(operation)
            return operation

        return declare

    def implements(self, function: Callable[..., Any]) -> Callable[[F], F]:
        """Compile the decorated function, or operation, wherever a kernel names `function`."""
        if not callable(function):
            raise TypeError(f"only a function can be implemented, and {function!r} is not one")

        def declare(implementation: F) -> F:
            if not isinstance(implementation, FunctionType | Operation):
                raise TypeError(f"{implementation!r} is neither a Python function nor an operation")
            self._implementations.append((function, implementation))
            return implementation

        return declare

    def __repr__(self) -> str:
        return f"<dialect {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # A rule that reaches its own module must not bring every other declaration into its key.
        return Dialect, (self.name,)

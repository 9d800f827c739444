"""A kernel's call on a GPU: find the arrays, choose a signature, and check all that can be checked before a launch."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import copies, cuda_arrays, cuda_launches, cuda_parameters, values
from .cuda_arrays import DeviceArray
from .cuda_launches import Code
from .cuda_parameters import Array, Items, Number, is_boxed, leaves
from .values import CONVERTED, UNFIT

if TYPE_CHECKING:
    import inspect

    from .conversions import Conversions, Permit
    from .cuda_driver import Device


class Variant(NamedTuple):
    """One signature."""

    spelling: str
    parameters: Items
    #: As the compiler's `Interface.uses`.
    uses: str
    #: The arrays that it may write, by their number among its arrays.
    written: frozenset[int]
    #: Those of which each iteration touches only the element at its own index, numbered likewise.
    elementwise: frozenset[int]
    code: Code


class _Choice(NamedTuple):
    """What follows from a call's arrays and the classes of its scalars."""

    #: The fit and the number of each signature that takes them, best first.
    fitting: list[tuple[int, int]]
    #: The numbers of the signatures whose writes have been found safe.
    checked: set[int]


_REMEMBERED = 256
_VOCABULARY = {
    **values.VOCABULARY,
    **{cls.__name__: cls for cls in (Variant, Items, Array, Number, cuda_parameters.Nothing, Code)},
    **{cls.__name__: cls for cls in (cuda_launches.Raised, cuda_launches.Steps, cuda_launches.Result)},
}


def _replaced(value: Any, name: str, change: Callable[[str, Any], object]) -> Any:
    """An argument with `change` applied to all that is in its tuples."""
    if not isinstance(value, tuple):
        return change(name, value)
    items = [_replaced(item, f"{name}[{k}]", change) for k, item in enumerate(value)]
    return tuple.__new__(type(value) if hasattr(value, "_fields") else tuple, items)


def _outline(value: Any) -> object:
    """All that a `_Choice` depends on."""
    if type(value) is DeviceArray:
        return value.view, value.writable
    if isinstance(value, tuple):
        return type(value), *map(_outline, value)
    return (type(value), value.dtype, value.ndim) if isinstance(value, np.ndarray) else type(value)


def _has_numpy_scalar(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(_has_numpy_scalar, value))
    return isinstance(value, np.generic | np.ndarray | DeviceArray) and not value.ndim


def _describe(value: object) -> str:
    if isinstance(value, tuple):
        name = type(value).__name__ if hasattr(value, "_fields") else ""
        return f"{name}({', '.join(map(_describe, value))}{',' * (len(value) == 1)})"
    return str(value) if isinstance(value, DeviceArray) else values.describe(value)


class GpuKernel:
    def __init__(self, name: str, file: str) -> None:
        self.name = name
        #: What `Kernel` needs, if there is no code for a CPU to describe it.
        self.description: str
        self._variants: Sequence[Variant]
        # The file is text that kernelyard wrote.
        self.description, self._variants = eval(cuda_launches.read(file), dict(_VOCABULARY))
        self._conversions: dict[int, Conversions] = {}
        self._choices: dict[object, _Choice] = {}
        self._fewest = min(len(variant.parameters.items) for variant in self._variants)

    def call(self, signature: inspect.Signature, arguments: tuple[object, ...], keywords: dict[str, object]) -> Any:
        """NotImplemented if no argument is on a GPU, or the arguments do not suit the parameters."""
        try:
            passed = _bound(signature, arguments, keywords)
        except TypeError:
            return NotImplemented
        arrays: list[DeviceArray] = []
        on_host: list[str] = []

        def find(name: str, value: Any) -> object:
            if array := DeviceArray.of(name, value):
                arrays.append(array)
            elif hasattr(value, "__dlpack__") and not is_boxed(value):
                on_host.append(name)
            return array or value

        given = []
        for (name, parameter), value in zip(signature.parameters.items(), passed, strict=True):
            # A default may be an array that is a constant in the code.
            given.append(value if value is parameter.default else _replaced(value, name, find))
        if not arrays:
            return NotImplemented
        if on_host:
            raise TypeError(
                f"{self.name} takes its arrays all on the host or all on one GPU, "
                f"but {arrays[0].name} is on a GPU and {on_host[0]} is not"
            )
        # Wrong types need no driver to tell, but an array with only DLPack says nothing until its device is current.
        choice = self._choice(signature, given) if all(array.described for array in arrays) else None
        device = cuda_arrays.device_of(arrays)
        with device.current():
            writable = [array.writable for array in arrays]
            stream = cuda_arrays.stream_after(arrays, device)
            if writable != [array.writable for array in arrays]:  # DLPack has said more than the interface did.
                choice = None
            return self._run(choice or self._choice(signature, given), given, device, stream)

    def _choice(self, signature: inspect.Signature, given: list[Any]) -> _Choice:
        """Calls in a loop tend to pass the same arrays, so it is kept, unless it depends on a scalar's value."""
        defaults = list(signature.parameters.values())[self._fewest :]
        if any(value is not each.default for value, each in zip(given[self._fewest :], defaults, strict=True)):
            return _Choice(self._fitting(signature, given), set())
        if not (choice := self._choices.get(outline := _outline(tuple(given)))):
            if len(self._choices) >= _REMEMBERED:
                self._choices.clear()
            choice = self._choices[outline] = _Choice(self._fitting(signature, given), set())
        return choice

    def _fitting(self, signature: inspect.Signature, given: Sequence[object]) -> list[tuple[int, int]]:
        defaults = [parameter.default for parameter in signature.parameters.values()]
        found = []
        for number, variant in enumerate(self._variants):
            count = len(variant.parameters.items)
            fit = variant.parameters.fit(tuple(given[:count]))
            for value, default in zip(given[count:], defaults[count:], strict=True):
                fit |= values.constant_fit(value, default)
            if fit < UNFIT:  # Among those that need a conversion, the order decides and a loose layout does not.
                found.append((CONVERTED if fit & CONVERTED else fit, number))
        if not found:
            problem = f"{self.name}{signature} has no signature for ({', '.join(map(_describe, given))}) on a GPU"
            spellings = (f"  {variant.spelling}" for variant in self._variants)
            raise TypeError("\n".join([problem, "its signatures are:", *spellings, *dict.fromkeys(self._hints(given))]))
        return sorted(found)

    def _hints(self, given: Sequence[object]) -> Iterator[str]:
        for variant in self._variants:
            if len(variant.parameters.items) < len(given):
                yield "a parameter that a signature leaves out is fixed at its default"
            for kind, array in leaves(variant.parameters, tuple(given)):
                if not isinstance(kind, Array) or not isinstance(array, DeviceArray):
                    continue
                if (array.dtype, array.ndim) == (kind.dtype, kind.ndim) and kind.fit(array) == UNFIT:
                    fault = "is not aligned" if kind.is_misaligned(array) else "has another layout"
                    yield f"hint: {array.name} {fault}, and a call on a GPU copies nothing; pass a copy"

    def _run(self, choice: _Choice, given: list[Any], device: Device, stream: int) -> object:
        (fit, number), permit = choice.fitting[0], None

        def fetch(kind: cuda_parameters.Parameter, value: Any) -> Any:
            """The same, but with each array that stands for a scalar copied to the host."""
            if isinstance(kind, Items):  # The arguments beyond a signature are constants.
                return (*map(fetch, kind.items, value), *value[len(kind.items) :])
            if isinstance(kind, Number) and isinstance(value, DeviceArray):
                return np.frombuffer(device.read(value.address, value.itemsize, stream), value.dtype).reshape(())
            return value

        converts = fit & CONVERTED and _has_numpy_scalar(tuple(given))
        if converts:
            numbers = [number for _, number in choice.fitting]
            number, permit = self._permitted(numbers, lambda kind: fetch(kind, given))
        variant = self._variants[number]
        if min(variant.code.files) > device.capability:
            built = ", ".join(f"cuda-sm_{capability}" for capability in variant.code.files)
            raise RuntimeError(
                f"{self.name} was built for {built}, and GPU {device.ordinal} ({device.name}) is older: "
                f"it needs the target cuda-sm_{device.capability}"
            )
        if number not in choice.checked:
            self._check_writes(variant, given)
            choice.checked.add(number)
        slots = variant.parameters.pack(fetch(variant.parameters, given) if converts else given)
        result, error = variant.code.run(device, stream, slots)
        if error is not None:
            if permit and isinstance(error, tuple(itertools.chain(*permit.raised.values()))):
                raise permit.doubted(error)  # A GPU does not say where it raised, so any place counts.
            raise error
        retype = permit.retyping.get(type(result)) if permit else None
        return retype(result) if retype else result

    def _permitted(
        self, numbers: list[int], passed_as: Callable[[Items], tuple[Any, ...]]
    ) -> tuple[int, Permit | None]:
        """Python's own scalars always convert, and NumPy's only where the kernel cannot tell."""
        refusal = None
        for number in numbers:
            variant = self._variants[number]
            passed = passed_as(variant.parameters)
            if not _has_numpy_scalar(passed):
                return number, None
            if number not in self._conversions:
                from .conversions import Conversions  # Most programs never need it.

                writes = bool(variant.written)
                self._conversions[number] = Conversions(self.name, number, variant.spelling, variant.uses, writes)
            conversions = self._conversions[number]
            if permit := conversions.permit(passed, roughly=True) or conversions.permit(passed, roughly=False):
                return number, permit
            refusal = refusal or conversions.refusal(conversions.wanted(passed))
        assert refusal
        raise refusal

    def _check_writes(self, variant: Variant, given: Sequence[object]) -> None:
        """The compiler has looked for races between threads as if no two arguments shared memory."""
        pairs = [pair for pair in leaves(variant.parameters, tuple(given)) if isinstance(pair[1], DeviceArray)]
        arrays = [array for kind, array in pairs if isinstance(kind, Array)]
        arrays += (array for kind, array in pairs if not isinstance(kind, Array))
        for number in variant.written:
            array = arrays[number]
            if not array.size:
                continue
            if not array.writable:
                raise ValueError(f"{self.name} may write to {array.name}, which is read-only")
            if copies.overlaps_itself(array):
                raise ValueError(f"{self.name} may write to {array.name}, whose elements may share memory; pass a copy")
            for position, other in enumerate(arrays):
                in_step = {number, position} <= variant.elementwise and array.view == other.view
                if position != number and not in_step and array.overlaps(other):
                    raise ValueError(
                        f"{self.name} may write to {array.name}, which shares memory with {other.name}, "
                        "and the threads of a GPU run in no order; pass a copy of one"
                    )


def _bound(
    signature: inspect.Signature, arguments: tuple[object, ...], keywords: dict[str, object]
) -> Sequence[object]:
    """A value for each parameter. `bind` takes microseconds, which the usual call can do without."""
    parameters = signature.parameters.values()
    if not keywords and len(arguments) == len(parameters) and all(p.kind is not p.KEYWORD_ONLY for p in parameters):
        return arguments
    bound = signature.bind(*arguments, **keywords)
    bound.apply_defaults()
    return list(bound.arguments.values())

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


def _has_numpy_scalar(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(_has_numpy_scalar, value))
    return isinstance(value, np.generic | np.ndarray) and not value.ndim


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
        fitting = self._fitting(signature, given) if all(array.described for array in arrays) else None
        device = cuda_arrays.device_of(arrays)
        if not any(variant.code.runs_on(device) for variant in self._variants):
            raise self._too_old(device, self._variants)
        with device.current():
            stream = cuda_arrays.stream_after(arrays, device)
            return self._run(fitting or self._fitting(signature, given), given, device, stream)

    def _too_old(self, device: Device, variants: Sequence[Variant]) -> RuntimeError:
        built = sorted({capability for variant in variants for capability in variant.code.files})
        return RuntimeError(
            f"{self.name} was built for {', '.join(f'cuda-sm_{capability}' for capability in built)}, "
            f"and GPU {device.ordinal} ({device.name}) is older: it needs the target cuda-sm_{device.capability}"
        )

    def _fitting(self, signature: inspect.Signature, given: Sequence[object]) -> list[tuple[int, int]]:
        """The fit and the number of each signature that takes the arguments, best first."""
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

    def _run(self, fitting: list[tuple[int, int]], given: list[Any], device: Device, stream: int) -> object:
        usable = [(fit, number) for fit, number in fitting if self._variants[number].code.runs_on(device)]
        if usable[:1] != fitting[:1]:
            raise self._too_old(device, [self._variants[fitting[0][1]]])
        (fit, number), permit = usable[0], None

        def fetch(kind: cuda_parameters.Parameter, value: Any) -> Any:
            """The same, but with each array that stands for a scalar copied to the host."""
            if isinstance(kind, Items):  # The arguments beyond a signature are constants.
                return (*map(fetch, kind.items, value), *value[len(kind.items) :])
            if isinstance(kind, Number) and isinstance(value, DeviceArray):
                return np.frombuffer(device.read(value.address, value.itemsize, stream), value.dtype).reshape(())
            return value

        if fit & CONVERTED:
            number, permit = self._permitted([number for _, number in usable], lambda kind: fetch(kind, given))
        variant = self._variants[number]
        self._check_writes(variant, given)
        passed = fetch(variant.parameters, given) if fit & CONVERTED else given
        slots: list[bytes] = []
        integers: list[int] = []
        for kind, value in leaves(variant.parameters, tuple(passed)):
            signed = not (isinstance(kind, Number) and kind.dtype.kind == "u")
            slots += (packed := list(kind.pack(value)))
            integers += (int.from_bytes(slot, "little", signed=signed) for slot in packed)

        result, error = variant.code.run(device, stream, slots, integers)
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
                in_step = {number, position} <= variant.elementwise and array.is_same_view(other)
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

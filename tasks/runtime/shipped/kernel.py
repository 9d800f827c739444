"""A kernel as Python sees it. A call goes straight to the C dispatcher, which comes back here only for rare cases."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import copies, error_state, errors, values

if TYPE_CHECKING:
    import inspect

    from .conversions import Conversions, Permit
    from .cuda_kernel import GpuKernel

_MAX_PERMITS = 1024


class Kernel:
    """Mixed with the `Dispatcher` of the target that was loaded."""

    _address: Callable[[int], int]
    _attach: Callable[..., None]
    _run: Callable[..., object]
    _fits: Callable[[Any], list[int]]
    _misfits: Callable[[int, int, object], list[object]]

    #: The file that describes its code for GPUs, if it has any.
    _gpu_file: str | None = None

    _is_plain_array = staticmethod(values.is_plain_array)
    _is_swapped = staticmethod(values.is_swapped)
    _with_spelling = staticmethod(errors.with_spelling)
    _constant_fit = staticmethod(values.constant_fit)

    def __init__(self, number: int, name: str, module: str, description: str, exact: bool = False) -> None:
        """With `exact`, it converts no number to another type."""
        # The description is text that kernelyard wrote, from inside the shared object.
        described = eval(description, dict(values.VOCABULARY))
        doc, parameters, defaults, signatures, self._prototypes, objects, self._uses, *rest = described
        #: Empty unless its signatures are the loops of a ufunc: see `ufuncs.Described`.
        self._as_ufunc = rest
        self.__name__ = self.__qualname__ = name
        self.__module__ = module
        self.__doc__ = doc
        #: The signatures that it was compiled for, in the order in which a call tries them.
        self.signatures: tuple[str, ...] = signatures
        self._parameters: dict[str, str] = parameters
        self._defaults: dict[str, object] = defaults
        kinds = list(parameters.values())
        names = tuple(map(sys.intern, parameters))
        #: By the outline of a call. The dispatcher looks here before it asks `_permit`.
        self._permits: dict[bytes, Permit] = {}
        positional = kinds.count("positional"), len(kinds) - kinds.count("keyword")
        self._attach(number, names, *positional, defaults, objects, self._permits, exact)

    @functools.cached_property
    def __signature__(self) -> inspect.Signature:
        from inspect import Parameter, Signature

        kinds = {
            "positional": Parameter.POSITIONAL_ONLY,
            "either": Parameter.POSITIONAL_OR_KEYWORD,
            "keyword": Parameter.KEYWORD_ONLY,
        }
        return Signature(
            [
                Parameter(name, kinds[kind], default=self._defaults.get(name, Parameter.empty))
                for name, kind in self._parameters.items()
            ]
        )

    def __repr__(self) -> str:
        return f"<kernel {self.__module__}.{self.__name__}>"

    def __reduce__(self) -> str:
        return self.__name__

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """Bind as a function does. This also makes `help` and Sphinx treat a kernel as one."""
        return self if instance is None else types.MethodType(self, instance)  # type: ignore[arg-type]

    def c_function(self, signature: str | None = None) -> Any:
        """The kernel as a ctypes pointer to a plain C function, for `scipy.LowLevelCallable` or a call from Numba.

        An array becomes a pointer and its lengths, and then its strides unless it is contiguous. A C function cannot
        raise: it reports an exception through `sys.unraisablehook`, and returns NaN or 0.
        """
        import ctypes

        def c_type(name: str) -> Any:
            return ctypes.POINTER(c_type(name[1:])) if name[0] == "*" else getattr(ctypes, f"c_{name}")

        index = self._signature_number(signature)
        if self._prototypes[index] is None:
            raise TypeError(
                f"{self.__name__}{self.signatures[index]} is not a plain C function, which takes only real numbers "
                "and arrays of them, and returns one real number or None"
            )
        result, *parameters = self._prototypes[index]
        return ctypes.CFUNCTYPE(c_type(result) if result else None, *map(c_type, parameters))(self._address(index))

    def address(self, signature: str | None = None) -> int:
        """The address of `c_function`, which is valid for the life of the process."""
        self.c_function(signature)
        return self._address(self._signature_number(signature))

    def _signature_number(self, signature: str | None) -> int:
        def compact(spelling: str) -> str:
            return "".join(spelling.split()).replace(",)", ")")

        found = [k for k, own in enumerate(self.signatures) if signature is None or compact(own) == compact(signature)]
        if len(found) != 1:
            raise ValueError(f"name one of the signatures of {self.__name__}: {', '.join(map(repr, self.signatures))}")
        return found[0]

    def _exception(self, spelling: str, text: bytes, numbers: list[object], positions: list[str]) -> BaseException:
        return errors.traced(self.__name__, spelling, text, numbers, positions)

    def _report_float_errors(self, errors: int) -> bool:
        return error_state.report(errors, self.__name__)

    def _run_through_copies(
        self, index: int, passed: tuple[object, ...], arrays: list[tuple[Any, ...]], permit: Permit | None
    ) -> object:
        return copies.run(
            lambda substitutes: self._run(index, passed, substitutes, permit),
            [copies.Argument(*array) for array in arrays],
            self.__name__,
            self.signatures[index],
        )

    @functools.cached_property
    def _conversions(self) -> list[Conversions]:
        from .conversions import Conversions  # Most programs never need it.

        rows = enumerate(zip(self.signatures, self._uses, strict=True))
        return [Conversions(self.__name__, index, signature, *uses) for index, (signature, uses) in rows]

    def _permit(self, index: int, passed: tuple[object, ...], outline: bytes | None) -> Permit:
        """For NumPy scalars that no signature matches. `index` is that of the one which fits best."""
        best = self._conversions[index]
        if permit := best.permit(passed, roughly=True):
            if outline is not None:
                if len(self._permits) >= _MAX_PERMITS:
                    self._permits.clear()
                self._permits[outline] = permit
            return permit
        if permit := best.permit(passed, roughly=False):
            return permit
        for fit, other in sorted((fit, other) for other, fit in enumerate(self._fits(passed)) if other != index):
            each = self._conversions[other]
            if fit < values.UNFIT and (permit := each.permit(passed, True) or each.permit(passed, False)):
                return permit
        raise errors.before_running(best.refusal(best.wanted(passed)))

    def _reconsider(self, refusal: TypeError, arguments: tuple[object, ...], keywords: dict[str, object] | None) -> Any:
        """For a call whose copy or conversion has been refused."""
        raise refusal

    @functools.cached_property
    def _on_gpus(self) -> GpuKernel:
        from .cuda_kernel import GpuKernel  # Only a package with GPU targets has it.

        return GpuKernel(self.__name__, str(self._gpu_file))

    def _refuse(self, arguments: tuple[object, ...], keywords: dict[str, object] | None) -> Any:
        """For a call that no signature takes on a CPU. So arrays on a GPU come here, and cost other calls nothing."""
        keywords = keywords or {}
        if self._gpu_file:
            result = self._on_gpus.call(self.__signature__, arguments, keywords)
            if result is not NotImplemented:
                return result
        if "numba.typed" in sys.modules:
            from . import typed_containers

            if typed_containers.holds_one((*arguments, *keywords.values())):
                return typed_containers.call(self, arguments, keywords)  # type: ignore[arg-type]
        given = [*map(values.describe, arguments), *(f"{k}={values.describe(v)}" for k, v in keywords.items())]
        try:
            bound = self.__signature__.bind(*arguments, **keywords).arguments
            problem = f"has no signature for ({', '.join(given)})"
        except TypeError as error:
            bound, problem = {}, f"cannot take ({', '.join(given)}): {error}"
        lines = [f"{self.__name__}{self.__signature__} {problem}", "its signatures are:"]
        lines += [f"  {signature}{self._wrong_item(index, bound)}" for index, signature in enumerate(self.signatures)]
        if self._defaults:
            lines.append("a parameter that a signature leaves out is fixed at its default")
        if any(isinstance(value, list) for value in bound.values()) and "list[" not in "".join(self.signatures):
            lines.append("hint: make an array of the list with np.asarray")
        raise TypeError("\n".join([*lines, *self._hints_on_place(bound)]))

    def _hints_on_place(self, bound: dict[str, object]) -> list[str]:
        names = [name for name, value in bound.items() if values.is_on_a_gpu(value)]
        return [f"hint: {name} is on a GPU, and this build of the kernel has no GPU target" for name in names[:1]]

    def _wrong_item(self, index: int, bound: dict[str, object]) -> str:
        for position, name in enumerate(self._parameters):
            misfits = self._misfits(index, position, bound.get(name))
            # In nothing but tuples, an item passes as an argument does, by looser rules.
            if not all(isinstance(container, tuple) for container in misfits[1:]):
                from .objects import path_to

                return f", but {path_to(name, misfits)} is {misfits[0]!r:.60}, of type {values.describe(misfits[0])}"
        return ""


class KernelForGpus(Kernel):
    """One that has no code for a CPU, and so no dispatcher."""

    def __init__(self, name: str, module: str, file: str) -> None:
        self.__name__, self._gpu_file = name, file
        self._attach = lambda *arguments: None
        self._misfits = lambda index, position, value: []
        super().__init__(0, name, module, self._on_gpus.description)

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        return self._refuse(arguments, keywords)

    def c_function(self, signature: str | None = None) -> Any:
        raise TypeError(f"{self.__name__} has only GPU targets, so it is no C function")

    def _hints_on_place(self, bound: dict[str, object]) -> list[str]:
        return ["hint: the kernel has only GPU targets, so it takes only arrays that are on a GPU"]

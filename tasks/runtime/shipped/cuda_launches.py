"""Run one signature's code on a GPU, and read its result or exception. `tasks/cuda/model.py` explains the fields."""

from __future__ import annotations

import contextlib
import ctypes
import os
import struct
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import errors
from .cuda_driver import Device, DriverError, Function

#: As in the compiler.
STATUS_WORDS = FINISHED_WORD = 33
_WORD = 8
#: Threads in a block. So many always have room for their registers.
_BLOCK = 256
#: The most rounds of a kernel in steps to queue before asking whether it has finished.
_ROUNDS = 256
_PYTHON_DTYPES = {"bool": "?", "int": "i8", "float": "f8", "complex": "c16"}


def read(name: str) -> bytes:
    """One of the package's files for GPUs. Its name has a hash of its contents, which another build would change."""
    path = os.path.join(os.path.dirname(__file__), "cuda", name)
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        raise RuntimeError(f"{path} is missing; if its package has been rebuilt, reload it or restart Python") from None


class Result(NamedTuple):
    type: str
    word: int
    items: tuple[Result, ...]

    def decode(self, head: bytes) -> object:
        at = _WORD * self.word
        if self.type == "none":
            return None
        if self.type == "tuple":
            return tuple(item.decode(head) for item in self.items)
        if self.type == "union":
            return self.items[struct.unpack_from("<q", head, at)[0]].decode(head)
        dtype = np.dtype(_PYTHON_DTYPES.get(self.type) or self.type.removeprefix("numpy."))
        parts = 2 if dtype.kind == "c" else 1
        data = b"".join(head[at + _WORD * k :][: dtype.itemsize // parts] for k in range(parts))
        number = np.frombuffer(data, dtype)[0]
        return number.item() if self.type in _PYTHON_DTYPES else number


class Steps(NamedTuple):
    control: str
    state_words: int
    head_words: int
    rounds: int
    result: Result


class Raised(NamedTuple):
    spelling: str
    arguments: tuple[str, ...]
    values: str

    def make(self, head: bytes) -> BaseException:
        text = "".join(f"{argument}\x1e" for argument in self.arguments).encode("utf-8", "surrogatepass")
        return errors.exception(self.spelling, text, list(struct.unpack_from(self.values, head, _WORD)))


class Code:
    """`files` has, for each compute capability, the name of its PTX and cubin without a suffix."""

    def __init__(
        self, files: Mapping[int, str], entry: str, raised: Sequence[Raised], trips: str | None, steps: Steps | None
    ) -> None:
        self.files, self._entry, self._raised, self._steps = files, entry, raised, steps
        self._trips = eval(f"lambda p: {trips}") if trips else None  # The compiler wrote it.
        self._functions: dict[int, list[Function]] = {}
        self._loading = threading.Lock()

    def _load(self, device: Device) -> list[Function]:
        """A cubin serves later GPUs of its own major version. For any later one, the driver compiles the PTX."""
        with self._loading:
            if device.ordinal not in self._functions:
                best = max(capability for capability in self.files if capability <= device.capability)
                cubin = read(f"{self.files[best]}.cubin") if best // 10 == device.capability // 10 else None
                module = device.module(cubin, read(f"{self.files[best]}.ptx"))
                names = [self._entry, *([self._steps.control] if self._steps else [])]
                self._functions[device.ordinal] = [device.function(module, name, _BLOCK) for name in names]
            return self._functions[device.ordinal]

    def run(self, device: Device, stream: int, slots: Sequence[int]) -> tuple[object, BaseException | None]:
        """Waits for the kernel, since only then is it known whether it raises."""
        grid, *control = self._functions.get(device.ordinal) or self._load(device)
        blocks, steps = grid.blocks, self._steps
        if self._trips:  # One thread runs in any case, since the code around the loop may raise.
            blocks = max(1, min(blocks, -(-self._trips(slots) // grid.threads)))
        head_size = _WORD * (steps.head_words if steps else STATUS_WORDS)

        with device.scratch(_WORD * steps.state_words if steps else head_size) as state:
            # The driver knows each parameter's size, and a narrow one lies at the start of its word.
            words = (ctypes.c_uint64 * (1 + len(slots)))(state, *slots)
            start = ctypes.addressof(words)
            pointers = (ctypes.c_void_p * len(words))(*range(start, start + _WORD * len(words), _WORD))

            def launch(function: Function, blocks: int, threads: int) -> None:
                shape: Any = blocks, 1, 1, threads, 1, 1
                device.driver.call("cuLaunchKernel", function.handle, *shape, 0, stream, pointers, None)

            try:
                device.driver.call("cuMemsetD8Async", state, 0, head_size, stream)
                if steps:
                    launch(control[0], 1, 1)
                    head, rounds = bytes(head_size), steps.rounds
                    while not struct.unpack_from("<q", head, _WORD * FINISHED_WORD)[0]:
                        for _ in range(rounds):  # Those after the end do nothing.
                            launch(grid, blocks, grid.threads)
                            launch(control[0], 1, 1)
                        head, rounds = device.read(state, head_size, stream), min(2 * rounds + 1, _ROUNDS)
                else:
                    launch(grid, blocks, grid.threads)
                    head = device.read(state, head_size, stream)
            except BaseException:  # A signal's handler may raise anything, and the caller may then free the arrays.
                with contextlib.suppress(DriverError):
                    device.driver.call("cuStreamSynchronize", stream)
                raise
        if number := struct.unpack_from("<q", head)[0]:
            return None, self._raised[number - 1].make(head)
        return steps.result.decode(head) if steps else None, None

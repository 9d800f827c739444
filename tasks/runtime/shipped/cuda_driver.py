"""NVIDIA's driver API, through ctypes. The names and numbers are those of `cuda.h`."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import struct
import sys
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_ubyte, c_uint, c_uint64, c_void_p
from typing import Any, NamedTuple

#: The handles of the two default streams, which DLPack and the CUDA Array Interface use too.
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2

_OUT_OF_MEMORY, _INVALID_IMAGE, _NO_BINARY_FOR_GPU = 2, 200, 209
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
#: CONTEXT, MEMORY_TYPE, IS_MANAGED and DEVICE_ORDINAL.
_POINTER_ATTRIBUTES = (c_int * 4)(1, 2, 8, 9)
_DEVICE_MEMORY = 2

#: The header turns some names into `_v2` by a macro. The plain symbols have older meanings, such as 32-bit addresses.
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "cuGetErrorName": (c_int, POINTER(c_char_p)),
    "cuGetErrorString": (c_int, POINTER(c_char_p)),
    "cuInit": (c_uint,),
    "cuDeviceGet": (POINTER(c_int), c_int),
    "cuDeviceGetAttribute": (POINTER(c_int), c_int, c_int),
    "cuDeviceGetName": (c_char_p, c_int, c_int),
    "cuDevicePrimaryCtxRetain": (POINTER(c_void_p), c_int),
    "cuCtxGetCurrent": (POINTER(c_void_p),),
    "cuCtxGetDevice": (POINTER(c_int),),
    "cuCtxPushCurrent_v2": (c_void_p,),
    "cuCtxPopCurrent_v2": (POINTER(c_void_p),),
    "cuCtxSynchronize": (),
    "cuPointerGetAttributes": (c_uint, POINTER(c_int), POINTER(c_void_p), c_uint64),
    "cuModuleLoadData": (POINTER(c_void_p), c_char_p),
    "cuModuleGetFunction": (POINTER(c_void_p), c_void_p, c_char_p),
    "cuOccupancyMaxPotentialBlockSize": (POINTER(c_int), POINTER(c_int), c_void_p, c_void_p, c_size_t, c_int),
    "cuLaunchKernel": (c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)),
    "cuMemAlloc_v2": (POINTER(c_uint64), c_size_t),
    "cuMemsetD8Async": (c_uint64, c_ubyte, c_size_t, c_void_p),
    "cuMemcpyDtoHAsync_v2": (c_void_p, c_uint64, c_size_t, c_void_p),
    "cuStreamIsCapturing": (c_void_p, POINTER(c_int)),
    "cuStreamSynchronize": (c_void_p,),
}


class DriverError(RuntimeError):
    code = 0


class Memory(NamedTuple):
    """What the driver knows of an address."""

    ordinal: int
    #: Whether only that device can reach it. Managed and page-locked memory are within reach of them all.
    private: bool
    #: The context that owns it, or 0 for memory from a pool.
    context: int


class Driver:
    """`call` releases the GIL. All state but the devices' is the driver's own, which is safe under threads."""

    def __init__(self) -> None:
        file = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
        self._functions: dict[str, Any] = {}
        self._devices: dict[int, Device] = {}
        try:
            self._library = ctypes.CDLL(file)
            for name, parameters in PROTOTYPES.items():
                self.declare(name, *parameters)
        except (OSError, AttributeError) as error:
            raise RuntimeError(
                f"a call on a GPU needs NVIDIA's CUDA driver, and {file} does not load: {error}"
            ) from None
        try:
            self.call("cuInit", 0)
        except DriverError as error:
            raise RuntimeError(f"NVIDIA's CUDA driver finds no GPU that it can use: {error}") from None

    def declare(self, name: str, *parameters: Any) -> None:
        self._functions[name] = ctypes.CFUNCTYPE(c_int, *parameters)((name, self._library))

    def call(self, name: str, *arguments: object) -> None:
        if code := self._functions[name](*arguments):
            label, text = c_char_p(), c_char_p()
            self._functions["cuGetErrorName"](code, byref(label))
            self._functions["cuGetErrorString"](code, byref(text))
            message = f"{name} failed with {(label.value or b'%d' % code).decode()}: {(text.value or b'?').decode()}"
            if code == _OUT_OF_MEMORY:
                raise MemoryError(message)
            error = DriverError(message)
            error.code = code
            raise error

    def get(self, kind: Any, name: str, *arguments: object) -> int:
        """For a function that gives its result through its first parameter."""
        result = kind()
        self.call(name, byref(result), *arguments)
        return result.value or 0

    def memory_at(self, address: int) -> Memory | None:
        at = ctypes.addressof(answers := ctypes.create_string_buffer(20))
        self.call(
            "cuPointerGetAttributes", 4, _POINTER_ATTRIBUTES, (c_void_p * 4)(at, at + 8, at + 12, at + 16), address
        )
        context, kind, managed, ordinal = struct.unpack("=QIIi", answers)
        return Memory(ordinal, kind == _DEVICE_MEMORY and not managed, context) if kind else None

    def current_ordinal(self) -> int:
        return self.get(c_int, "cuCtxGetDevice") if self.get(c_void_p, "cuCtxGetCurrent") else 0

    def device(self, ordinal: int) -> Device:
        return self._devices.get(ordinal) or self._devices.setdefault(ordinal, Device(self, ordinal))


@functools.cache
def load() -> Driver:
    return Driver()


class Function(NamedTuple):
    handle: int
    #: The fewest blocks that keep the device full, and the threads in each.
    blocks: int
    threads: int


class Device:
    """A GPU in its primary context, which CuPy and PyTorch use too. All else here needs `current` around it."""

    def __init__(self, driver: Driver, ordinal: int) -> None:
        self.driver, self.ordinal = driver, ordinal
        handle, name = driver.get(c_int, "cuDeviceGet", ordinal), ctypes.create_string_buffer(256)
        driver.call("cuDeviceGetName", name, len(name), handle)
        self.name = name.value.decode(errors="replace")
        major, minor = (
            driver.get(c_int, "cuDeviceGetAttribute", attribute, handle)
            for attribute in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR)
        )
        #: As in `sm_86`.
        self.capability = 10 * major + minor
        # It is never released, since the modules and the scratch memory live in it.
        self.context = driver.get(c_void_p, "cuDevicePrimaryCtxRetain", handle)
        self._spare: dict[int, list[int]] = {}

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        self.driver.call("cuCtxPushCurrent_v2", self.context)
        try:
            yield
        finally:
            self.driver.get(c_void_p, "cuCtxPopCurrent_v2")

    @contextlib.contextmanager
    def scratch(self, size: int) -> Iterator[int]:
        """Memory for one call. It is kept for the next, because to free it would wait for the whole device."""
        spare = self._spare.setdefault(size, [])
        try:
            address = spare.pop()
        except IndexError:
            address = self.driver.get(c_uint64, "cuMemAlloc_v2", size)
        yield address
        spare.append(address)  # Not after an exception, when a launch may still be using it.

    def module(self, cubin: bytes | None, ptx: bytes) -> int:
        if cubin is not None:
            try:
                return self.driver.get(c_void_p, "cuModuleLoadData", cubin)
            except DriverError as error:  # Tegra's GPUs and the others do not take each other's cubins.
                if error.code not in (_INVALID_IMAGE, _NO_BINARY_FOR_GPU):
                    raise
        return self.driver.get(c_void_p, "cuModuleLoadData", ptx)

    def function(self, module: int, name: str, most_threads: int) -> Function:
        handle = self.driver.get(c_void_p, "cuModuleGetFunction", module, name.encode())
        blocks, threads = c_int(), c_int()
        self.driver.call(
            "cuOccupancyMaxPotentialBlockSize", byref(blocks), byref(threads), handle, None, 0, most_threads
        )
        return Function(handle, blocks.value, threads.value)

    def read(self, address: int, size: int, stream: int) -> bytes:
        """The bytes that are there once the stream has done its work."""
        buffer = ctypes.create_string_buffer(size)
        # A copy to memory that is not page-locked returns only when it is done, so `buffer` outlives it.
        self.driver.call("cuMemcpyDtoHAsync_v2", buffer, address, size, stream)
        self.driver.call("cuStreamSynchronize", stream)
        return buffer.raw

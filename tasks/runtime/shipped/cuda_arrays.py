"""Arrays on a GPU, as the CUDA Array Interface and DLPack describe them: their elements, device and stream."""

from __future__ import annotations

import ctypes
import functools
import math
import operator
import sys
import types
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np

from . import copies, cuda_driver, values
from .cuda_driver import LEGACY_STREAM, Device

_READ_ONLY, _IS_COPIED = 1, 2
#: By DLPack's type code.
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}


class _Tensor(ctypes.Structure):
    """DLPack's `DLTensor`, with which a `DLManagedTensor` begins."""

    _fields_ = (
        ("data", c_void_p),
        *(("device_type", c_int32), ("device_id", c_int32)),
        ("ndim", c_int32),
        *(("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *(("shape", POINTER(c_int64)), ("strides", POINTER(c_int64))),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    """DLPack's `DLManagedTensorVersioned`."""

    _fields_ = (
        *(("major", c_uint32), ("minor", c_uint32)),
        *(("manager_ctx", c_void_p), ("deleter", c_void_p)),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.lru_cache(256)
def _dtype(typestr: str) -> np.dtype[Any]:
    return np.dtype(typestr)


@functools.lru_cache(256)
def _axes(shape: tuple[int, ...], strides: tuple[int, ...] | None, itemsize: int) -> tuple[tuple[int, ...], ...]:
    """The lengths and the strides as Python's ints. No strides means C order."""
    shape = tuple(map(operator.index, shape))
    if strides is None:
        strides = tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    if len(strides) != len(shape) or min(shape, default=0) < 0:
        raise ValueError(f"no array has the shape {shape} and the strides {strides}")
    return shape, tuple(map(operator.index, strides))


class DeviceArray:
    """One that has only DLPack is not `described` until `export`, which needs its device to be current."""

    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    #: In bytes.
    strides: tuple[int, ...]

    def __init__(self, name: str, owner: Any, interface: Mapping[str, Any] | None, place: tuple[int, int] | None):
        self.name, self.owner, self.interface = name, owner, interface
        self.has_dlpack = place is not None
        #: DLPack's `device_id`, which says nothing of managed memory.
        self.ordinal = place[1] if place and place[0] == values.DLPACK_CUDA else None
        self.described, self.writable = False, True
        self._capsule: object = None
        # PyTorch negates and conjugates by setting a flag, and neither protocol has room for it.
        for flag in ("neg", "conj") if hasattr(owner, "resolve_neg") else ():
            if getattr(owner, f"is_{flag}")():
                raise TypeError(f"{name} is a lazy view, whose memory has other values; pass {name}.resolve_{flag}()")
        if interface is not None:
            self._read_interface(interface)

    @staticmethod
    def of(name: str, value: Any) -> DeviceArray | None:
        if isinstance(value, values.NEVER_ON_A_GPU):
            return None
        place = values.dlpack_place(value)
        try:
            interface = getattr(value, "__cuda_array_interface__", None)
        except Exception:  # PyTorch's has fewer dtypes than its DLPack, which says what is wrong with the rest.
            if place is None:
                raise
            interface = None
        return None if place is None and interface is None else DeviceArray(name, value, interface, place)

    def _read_interface(self, interface: Mapping[str, Any]) -> None:
        if interface.get("mask") is not None:
            raise TypeError(f"{self.name} has a mask, which a kernel would ignore")
        try:
            address, read_only = interface["data"]
            dtype = _dtype(interface["typestr"])
            if dtype.kind == "V" and interface.get("descr"):
                dtype = np.lib.format.descr_to_dtype(interface["descr"])
            self._describe(address or 0, dtype, interface["shape"], interface.get("strides"))
        except (KeyError, TypeError, ValueError) as error:
            raise TypeError(f"the __cuda_array_interface__ of {self.name} is malformed: {error!r}") from None
        self.writable = not read_only

    def _describe(
        self, address: int, dtype: np.dtype[Any], shape: Sequence[int], strides: Sequence[int] | None
    ) -> None:
        self.address, self.dtype = operator.index(address), dtype
        self.shape, self.strides = _axes(tuple(shape), None if strides is None else tuple(strides), dtype.itemsize)
        self.ndim, self.size, self.itemsize = len(self.shape), math.prod(self.shape), dtype.itemsize
        #: Equal for two arrays that have the very same elements.
        self.view = self.address, dtype, self.shape, self.strides
        self.described = True

    def current_stream(self) -> int | None:
        """The one on which its owner says that work may be pending. Its device must be current."""
        torch: Any = sys.modules.get("torch")
        if hasattr(torch, "Tensor") and isinstance(self.owner, torch.Tensor):
            # Its interface names no stream, and its DLPack serves only the device that PyTorch takes for current,
            # which need not be the driver's.
            return int(torch.cuda.current_stream(self.owner.device).cuda_stream) or LEGACY_STREAM
        if not self.interface or self.interface.get("stream") is None:
            return None
        # CuPy names its current stream of the current device, which may have been another one at first.
        stream = self.owner.__cuda_array_interface__["stream"]
        if type(stream) is not int or not 0 < stream < 2**64:
            raise ValueError(f"the __cuda_array_interface__ of {self.name} has {stream!r}, which is no stream")
        return stream

    def export(self, stream: int) -> None:
        """Have the owner put its pending work before that of the stream.

        The capsule keeps its name, so it frees the tensor itself when this object goes.
        """
        try:
            self._capsule = self.owner.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # Before DLPack 1.0.
            self._capsule = self.owner.__dlpack__(stream=stream)
        name = _capsule_name(self._capsule)
        if name == b"dltensor_versioned":
            managed = _VersionedTensor.from_address(_capsule_pointer(self._capsule, name))
            if managed.major != 1:
                raise BufferError(f"{self.name} has version {managed.major} of DLPack, and a kernel reads version 1")
            # What is written to a copy would be lost.
            self.writable &= not managed.flags & (_READ_ONLY | _IS_COPIED)
            tensor = managed.tensor
        else:
            tensor = _Tensor.from_address(_capsule_pointer(self._capsule, b"dltensor"))
        if self.described:
            return
        if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
            raise TypeError(f"{self.name} has elements that no kernel takes: DLPack's type {tensor.code}")
        dtype = _dtype(f"{_KINDS[tensor.code]}{tensor.bits // 8}")
        strides = [stride * dtype.itemsize for stride in tensor.strides[: tensor.ndim]] if tensor.strides else None
        shape = tensor.shape[: tensor.ndim] if tensor.ndim else ()
        self._describe((tensor.data or 0) + tensor.byte_offset, dtype, shape, strides)

    def is_contiguous(self, order: str) -> bool:
        """As NumPy's flags, which ignore axes of length 1 and hold for every empty array."""
        expected, step = self.itemsize, -1 if order == "C" else 1
        for length, stride in zip(self.shape[::step], self.strides[::step], strict=True):
            if length > 1 and stride != expected:
                return not self.size
            expected *= length
        return True

    @functools.cached_property
    def span(self) -> range:
        """The addresses from its lowest byte to its highest."""
        reaches = [stride * (length - 1) for length, stride in zip(self.shape, self.strides, strict=True)]
        low, high = sum(reach for reach in reaches if reach < 0), sum(reach for reach in reaches if reach > 0)
        return range(self.address + low, self.address + high + self.itemsize) if self.size else range(0)

    def overlaps(self, other: DeviceArray) -> bool:
        if max(self.span.start, other.span.start) >= min(self.span.stop, other.span.stop):
            return False
        return copies.overlap(self._unreadable(), other._unreadable())

    def _unreadable(self) -> Any:
        """A NumPy array at the same addresses, for arithmetic on those. To read an element would crash."""
        interface = {"data": (self.address, True), "shape": self.shape, "strides": self.strides, "version": 3}
        return np.asarray(types.SimpleNamespace(__array_interface__={**interface, "typestr": f"|V{self.itemsize}"}))

    def __str__(self) -> str:
        axes = [":"] * self.ndim
        if axes and (order := next(filter(self.is_contiguous, "CF"), None)):
            axes[-1 if order == "C" else 0] = "::1"
        swapped = "" if self.dtype.isnative else "byte-swapped "
        return f"{swapped}{values.dtype_name(self.dtype)}[{', '.join(axes) or '()'}]"


def _require_one_device(ordinals: Mapping[str, int]) -> None:
    if len(set(ordinals.values())) > 1:
        places = ", ".join(f"{name} is on GPU {ordinal}" for name, ordinal in ordinals.items())
        raise ValueError(f"the arrays of a call must be on one device, but {places}")


def device_of(arrays: Sequence[DeviceArray]) -> Device:
    """Raises unless there is a driver, and one device can reach them all."""
    ordinals = {array.name: array.ordinal for array in arrays if array.ordinal is not None}
    _require_one_device(ordinals)
    driver, contexts, shared = cuda_driver.load(), {}, []
    for array in arrays:
        if array.described and array.size:
            if not (memory := driver.memory_at(array.address)):
                raise ValueError(f"{array.name} is at {array.address:#x}, where the CUDA driver knows of no memory")
            if memory.private:
                ordinals[array.name], contexts[array.name] = memory.ordinal, memory.context
            else:
                shared.append(memory.ordinal)
    _require_one_device(ordinals)
    known = [*ordinals.values(), *(ordinal for ordinal in shared if ordinal >= 0)]
    device = driver.device(known[0] if known else driver.current_ordinal())
    for name, context in contexts.items():
        if context and context != device.context:
            raise ValueError(f"{name} belongs to a CUDA context that is not the primary one of its device")
    return device


def stream_after(arrays: Sequence[DeviceArray], device: Device) -> int:
    """A stream whose next work follows all that is pending on the arrays. The device must be current."""
    streams: dict[int, None] = {}
    exported, unknown = [], False
    for array in arrays:
        if stream := array.current_stream():
            streams[stream] = None
        if array.has_dlpack and not (stream and array.described):
            exported.append(array)
        elif not stream:  # From version 3, no stream means that nothing is pending.
            unknown |= (array.interface or {}).get("version", 0) < 3
    if exported or not streams:
        streams[LEGACY_STREAM] = None  # PyTorch refuses to wait for the per-thread default stream.
    for stream in streams:
        device.driver.call("cuStreamIsCapturing", stream, ctypes.byref(capturing := ctypes.c_int()))
        if capturing.value:
            raise RuntimeError("a call waits for its kernel, so it cannot be captured in a CUDA graph")
    for array in exported:
        array.export(LEGACY_STREAM)
    chosen, *others = streams
    # The call waits for its kernel in any case, so it loses nothing by waiting here, and needs no events.
    for stream in others:
        device.driver.call("cuStreamSynchronize", stream)
    if unknown:
        device.driver.call("cuCtxSynchronize")
    return chosen

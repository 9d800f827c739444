"""Arrays on a GPU without CuPy, by way of a built package's own binding of the driver."""

from ctypes import c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

_MULTIPROCESSOR_COUNT, _MAX_THREADS_PER_MULTIPROCESSOR = 16, 39
_LEGACY_STREAM = 1


class Gpu:
    def __init__(self, cuda_driver: Any, ordinal: int) -> None:
        self.driver = driver = cuda_driver.load()
        self.device = driver.device(ordinal)
        driver.declare("cuMemFree_v2", c_uint64)
        driver.declare("cuMemcpyHtoD_v2", c_uint64, c_void_p, c_size_t)
        driver.declare("cuMemcpyDtoDAsync_v2", c_uint64, c_uint64, c_size_t, c_void_p)
        handle = driver.get(c_int, "cuDeviceGet", ordinal)
        multiprocessors, each = (
            driver.get(c_int, "cuDeviceGetAttribute", attribute, handle)
            for attribute in (_MULTIPROCESSOR_COUNT, _MAX_THREADS_PER_MULTIPROCESSOR)
        )
        #: How many it can hold at once.
        self.threads = multiprocessors * each

    def wait(self) -> None:
        self.driver.call("cuCtxSynchronize")

    def copy(self, to: "Array", source: "Array") -> None:
        self.driver.call("cuMemcpyDtoDAsync_v2", to.address, source.address, source.nbytes, _LEGACY_STREAM)
        self.driver.call("cuStreamSynchronize", _LEGACY_STREAM)


class Array:
    """A copy of a NumPy array, in C order."""

    address = 0

    def __init__(self, gpu: Gpu, host: np.ndarray) -> None:
        self._gpu, self._shape, self._dtype, self.nbytes = gpu, host.shape, host.dtype, host.nbytes
        if host.size:
            host = np.ascontiguousarray(host)
            self.address = gpu.driver.get(c_uint64, "cuMemAlloc_v2", host.nbytes)
            gpu.driver.call("cuMemcpyHtoD_v2", self.address, host.ctypes.data, host.nbytes)

    def __del__(self) -> None:
        if self.address:
            with self._gpu.device.current():
                self._gpu.driver.call("cuMemFree_v2", self.address)

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        data = self.address, False
        return {"shape": self._shape, "typestr": self._dtype.str, "data": data, "version": 3, "stream": _LEGACY_STREAM}

    def get(self) -> np.ndarray:
        data = self._gpu.device.read(self.address, self.nbytes, _LEGACY_STREAM) if self.address else b""
        return np.frombuffer(data, self._dtype).reshape(self._shape)

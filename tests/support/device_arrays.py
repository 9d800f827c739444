"""Arrays in the stand-in driver's memory, which follow the two protocols as CuPy, PyTorch and others do."""

import contextlib
import ctypes
import types
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import numpy as np

driver = ctypes.CDLL("libcuda.so.1")
assert not driver.cuInit(0)


class _Record(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_int64)
        for name in "launches allocations cubins ptx capability device stream blocks threads".split()  # noqa: SIM905
    ]


#: Counts, and the details of the last module and the last launch.
record = _Record.in_dll(driver, "stand_in_record")


def call(name, *arguments):
    assert not (code := driver[name](*arguments)), f"{name} gave {code}"


def get(kind, name, *arguments):
    call(name, byref(result := kind()), *arguments)
    return result.value


@contextlib.contextmanager
def on(device):
    call("cuCtxPushCurrent_v2", c_void_p(get(c_void_p, "cuDevicePrimaryCtxRetain", device)))
    try:
        yield
    finally:
        get(c_void_p, "cuCtxPopCurrent_v2")


def new_stream(device=0):
    """One that does not wait for the legacy stream, as PyTorch's do not."""
    with on(device):
        return get(c_void_p, "cuStreamCreate", 1)


class Memory:
    """A copy of a contiguous array. With a stream, the copy is still pending there."""

    def __init__(self, host, device=0, stream=None, managed=False):
        self.host, self.device = host, device
        size = c_size_t(max(host.nbytes, 1))
        with on(device):
            self.address, staged = (
                get(c_uint64, f"cuMemAlloc{'Managed' if managed else '_v2'}", size, 1) for _ in "ab"
            )
            call("cuMemcpyHtoD_v2", c_uint64(staged), c_void_p(host.ctypes.data), c_size_t(host.nbytes))
            call("cuMemcpyDtoDAsync_v2", c_uint64(self.address), c_uint64(staged), size, c_void_p(stream))
            if not stream:
                call("cuStreamSynchronize", None)

    def address_of(self, view):
        return self.address + view.ctypes.data - self.host.ctypes.data if view.size else 0

    def download(self):
        with on(self.device):
            host = self.host
            call(
                "cuMemcpyDtoHAsync_v2", c_void_p(host.ctypes.data), c_uint64(self.address), c_size_t(host.nbytes), None
            )


class _Array:
    def __init__(self, values, device=0, stream=None, **options):
        self.view, self.stream = np.array(values, order="K"), stream
        self.memory = Memory(self.view, device, stream, **options)

    def viewed(self, function):
        """The view that a function makes of a NumPy array."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), view=function(self.view))
        return other

    def __getitem__(self, key):
        return self.viewed(lambda view: view[key])

    def get(self):
        self.memory.download()
        return self.view.copy()

    def interface(self, **more):
        view = self.view
        return {
            "shape": view.shape,
            "typestr": view.dtype.str,
            "data": (self.memory.address_of(view), not view.flags.writeable),
            "strides": None if view.flags.c_contiguous else view.strides,
            **more,
        }


class OldInterface(_Array):
    """Version 2, which has no word for streams."""

    @property
    def __cuda_array_interface__(self):
        return self.interface(version=2)


class Interface(_Array):
    @property
    def __cuda_array_interface__(self):
        return self.interface(version=3, stream=self.stream, descr=self.view.dtype.descr)


_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class DLPack(_Array):
    """NumPy writes the structures, so that the launcher's reading of them is checked against another's."""

    def __dlpack_device__(self):
        return 2, self.memory.device

    def __dlpack__(self, *, stream=None, max_version=None):
        assert stream == 1, "PyTorch takes neither 0 nor the per-thread default stream"
        assert get(c_int, "cuCtxGetDevice") == self.memory.device, "PyTorch exports only from its current device"
        call("cuStreamSynchronize", c_void_p(self.stream))
        interface = self.interface(version=3)
        interface["data"] = interface["data"][0] or self.memory.address, interface["data"][1]
        there = np.asarray(types.SimpleNamespace(__array_interface__=interface))
        versioned = max_version and np.lib.NumpyVersion(np.__version__) >= "2.1.0"
        return there.__dlpack__(max_version=max_version) if versioned else there.__dlpack__()


class OldDLPack(DLPack):
    def __dlpack__(self, stream=None):
        capsule = super().__dlpack__(stream=stream)
        words = (c_uint64 * 6).from_address(_pointer_in(capsule, b"dltensor"))
        words[0], words[5] = self.memory.address, words[0] - self.memory.address  # `data` and `byte_offset`
        return capsule


class Torch(DLPack, OldInterface):
    negated = False

    def is_neg(self):
        return self.negated

    def is_conj(self):
        return False

    def resolve_neg(self):
        raise NotImplementedError


class CuPy(DLPack):
    """It names the current stream of the current device, whichever device the array is on."""

    @property
    def __cuda_array_interface__(self):
        here = get(c_void_p, "cuCtxGetCurrent") and get(c_int, "cuCtxGetDevice") == self.memory.device
        return self.interface(version=3, stream=(here and self.stream) or 1, descr=self.view.dtype.descr)


KINDS = CuPy, Torch, Interface, OldInterface, DLPack, OldDLPack

"""The launcher's tests. test_gpu_calls.py runs them in a process that finds the stand-in for the driver.

Its devices 0 to 3 have the compute capabilities 8.0, 8.7, 9.0 and 7.5.
"""

import contextlib
import inspect
import pickle
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from ctypes import addressof, byref, c_uint64, c_void_p
from pathlib import Path

import alone
import both
import numpy as np
import on_grid
import pytest

from support.device_arrays import (
    KINDS,
    CuPy,
    DLPack,
    Interface,
    OldInterface,
    Torch,
    call,
    driver,
    get,
    new_stream,
    on,
    record,
)

kernels = pytest.mark.parametrize("saxpy", [both.saxpy, alone.saxpy], ids=["both", "alone"])
kinds = pytest.mark.parametrize("kind", KINDS)


@contextlib.contextmanager
def refused(exception, match):
    launches = record.launches
    with pytest.raises(exception, match=match):
        yield
    assert record.launches == launches
    assert not get(c_void_p, "cuCtxGetCurrent")


def check_saxpy(x, y, a=3.0, saxpy=both.saxpy, view=...):
    """It starts from the host's values, since reading the device's would finish their pending copies."""
    on_grid.saxpy(a, x.memory.host.copy()[view], (expected := y.memory.host.copy())[view])
    assert saxpy(a, x[view], y=y[view]) is None
    assert y.get().tolist() == expected.tolist()


@kernels
@kinds
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_gives_pythons_answer(saxpy, kind, dtype):
    for size in 0, 1, 5000:
        check_saxpy(kind(np.arange(size, dtype=dtype)), kind(np.ones(size, dtype)), saxpy=saxpy)
    assert not get(c_void_p, "cuCtxGetCurrent")


@kinds
@pytest.mark.parametrize("view", [np.s_[3:], np.s_[::-1], np.s_[17:2:-3], np.s_[4:5:9]], ids=str)
def test_views(kind, view):
    check_saxpy(kind(np.arange(20.0)), kind(np.ones(20)), view=view)


@kinds
@pytest.mark.parametrize("other", [CuPy, Torch, Interface])
@pytest.mark.parametrize("device", [0, 2])
def test_it_waits_for_the_work_on_each_arrays_stream(kind, other, device):
    check_saxpy(kind(np.arange(9.0), device, new_stream(device)), other(np.ones(9), device, new_stream(device)))
    assert record.device == device


@pytest.mark.parametrize("stream", [1, 2, new_stream()])
def test_it_launches_on_the_stream_that_an_array_names(stream):
    check_saxpy(CuPy(np.arange(9.0), 0, stream), Torch(np.ones(9), 0, new_stream()))
    assert record.stream == stream


class Tensor(Torch):
    """As PyTorch's after `device="cuda:2"`: it still takes device 0 for current, whatever context the driver has."""

    device = 2

    def __dlpack__(self, **options):
        raise BufferError("it is not on the current device")


@pytest.mark.parametrize("stream", [0, new_stream(2)])
def test_pytorch_is_asked_for_its_current_stream_on_the_tensors_device(monkeypatch, stream):
    cuda = types.SimpleNamespace(current_stream={2: types.SimpleNamespace(cuda_stream=stream)}.get)
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor, cuda=cuda))
    check_saxpy(Tensor(np.arange(9.0), 2, stream), Tensor(np.ones(9), 2, stream))
    assert (record.device, record.stream) == (2, stream or 1)


@pytest.mark.parametrize("exception", [KeyboardInterrupt, TimeoutError])
def test_an_interrupted_call_leaves_no_launch_pending(monkeypatch, exception):
    def interrupted(*arguments):
        raise exception

    check_saxpy(x := CuPy(np.ones(4)), y := CuPy(np.ones(4)))
    monkeypatch.setattr(both._kernelyard.cuda_driver.Device, "read", interrupted)
    with pytest.raises(exception):
        both.saxpy(1.0, x, y)
    with on(0):
        call("cuMemFree_v2", c_uint64(y.memory.address))
        call("cuCtxSynchronize")


def test_the_callers_context_is_current_again():
    with on(2):
        check_saxpy(CuPy(np.arange(9.0)), CuPy(np.ones(9)))
        assert (record.device, get(c_void_p, "cuCtxGetCurrent")) == (0, get(c_void_p, "cuDevicePrimaryCtxRetain", 2))


def test_managed_memory_goes_with_the_other_arrays():
    check_saxpy(Interface(np.arange(9.0), managed=True), Interface(np.ones(9), 2))
    assert record.device == 2


@pytest.mark.parametrize(("device", "target", "form"), [(0, 80, "cubins"), (1, 86, "ptx"), (2, 86, "ptx")])
def test_the_best_code_for_the_device_is_loaded_once(device, target, form):
    fresh = both._kernelyard_library._new_kernel(*both._kernelyard_library.native.exports("saxpy")[0])
    before = getattr(record, form)
    for _ in range(2):
        check_saxpy(CuPy(np.arange(9.0), device), CuPy(np.ones(9), device), saxpy=fresh)
    assert (record.capability, getattr(record, form)) == (target, before + 1)


def test_a_long_loop_fills_the_device_and_calls_allocate_nothing():
    x, y = CuPy(np.ones(5000)), CuPy(np.ones(5000))
    check_saxpy(x, y)
    allocations = record.allocations
    check_saxpy(x, y)
    assert (record.blocks, record.threads, record.allocations) == (4, 256, allocations)


def test_threads_do_not_share_a_status():
    def work(number):
        x, y = (
            KINDS[number % len(KINDS)](np.ones(size), number % 3) for size in (50 + number, 50 + number + number % 2)
        )
        for _ in range(20):
            with pytest.raises(IndexError, match=f"size {50 + number}$") if number % 2 else contextlib.nullcontext():
                both.saxpy(1.0, x, y)
        return y.get()[0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [21] * 8


def outcome(kernel, *args):
    try:
        kernel(*args)
    except (TypeError, OverflowError) as error:
        return type(error), "no signature" in str(error) or str(error)
    return (args[-1] if isinstance(args[-1], np.ndarray) else args[-1].get()).tobytes()


NUMBERS = [
    *(True, 3, -129, 2**63, 2**64, 10**400, 0.1, 1e300, 1 + 0.1j, None, "1"),
    *(np.True_, np.int8(-3), np.int64(2**53 + 2**29 + 1), np.uint64(2**64 - 1), np.float16(0.1), np.float32(0.1)),
    *(np.float64(0.1), np.complex64(2j), np.timedelta64(1), np.array(3, np.int8), np.array(0.5, np.float32)),
]


@pytest.mark.parametrize("number", NUMBERS, ids=lambda number: repr(number)[:30])
def test_scalars_convert_as_on_a_cpu(number):
    plain = [True, np.int8(1), np.uint64(2), np.float32(3), np.complex64(4), None]
    for position in range(len(plain)):
        args, out = [*plain[:position], number, *plain[position + 1 :]], np.zeros((2, 4), complex, order="F")
        assert outcome(both.scalars, *args, CuPy(out)) == outcome(both.scalars, *args, out), position
    for dtype in np.float32, np.float64:
        x, y = np.full(3, 0.7, dtype), np.ones(3, dtype)
        assert outcome(both.saxpy, number, CuPy(x), CuPy(y)) == outcome(both.saxpy, number, x, y)


@kinds
def test_an_array_without_axes_passes_for_a_scalar(kind):
    both.saxpy(kind(np.float32(2), 0, new_stream()), kind(np.ones(2, np.float32)), y := kind(np.ones(2, np.float32)))
    assert y.get().tolist() == [3, 3]


def test_keywords_and_defaults():
    args = True, 1, 2, 3, 4, None
    both.scalars(*args, out=(out := CuPy(np.zeros((1, 4), complex))), scale=2)
    assert out.get().tolist() == [[3, 2, 3, 4]]
    with refused(TypeError, "fixed at its default"):
        both.scalars(*args, out, scale=3)
    with refused(TypeError, "too many positional arguments"):
        both.scalars(*args, out, 2)


def test_records_namedtuples_and_the_kernels_own_exception():
    particles, mask = np.zeros(4, on_grid.Particle), np.array([True, False, True, True])
    both.push(there := CuPy(particles), on_grid.Push(0.5, Torch(mask)))
    assert there.get()["x"].tolist() == [0.5, 0, 0.5, 0.5]
    particles["id"][2] = -7
    with pytest.raises(on_grid.Negative) as caught:
        both.push(CuPy(particles), on_grid.Push(0.5, CuPy(mask)))
    assert caught.value.args == ("bad id", -7)
    with refused(TypeError, "no signature"):
        both.push(there, (0.5, CuPy(mask)))
    with refused(TypeError, r"particles is on a GPU and how\[1\] is not"):
        both.push(there, on_grid.Push(0.5, mask))


@kernels
@kinds
def test_bad_input_launches_nothing(saxpy, kind):
    x, single = kind(np.ones(4)), kind(np.ones(4, np.float32))
    with refused(TypeError, "y is on a GPU and x is not"):
        saxpy(1.0, np.ones(4), x)
    with refused(ValueError, "x is on GPU 0, y is on GPU 2"):
        saxpy(1.0, x, kind(np.ones(4), 2))
    with refused(RuntimeError, r"built for cuda-sm_80.* GPU 3 \(Stand-in 75\) is older.* cuda-sm_75"):
        saxpy(1.0, kind(np.ones(4), 3), kind(np.ones(4), 3))
    with refused(TypeError, r"no signature for \(float, float64\[::1\], int64\[::1\]\) on a GPU"):
        saxpy(1.0, x, kind(np.arange(4)))
    with refused(TypeError, r"float64\[:, ::1\]"):
        saxpy(1.0, x, kind(np.ones((2, 2))))
    with refused(TypeError, "hint: x has another layout"):
        saxpy(1.0, single[::2], kind(np.ones(2, np.float32)))
    with refused(TypeError, "hint: x is not aligned"):
        saxpy(1.0, kind(np.zeros(40, np.uint8))[4:36].viewed(lambda view: view.view(float)), x)


@pytest.mark.parametrize("top", [1.0, 2.0**700])
def test_a_kernel_in_steps_runs_until_it_has_its_result(top):
    x, y = np.zeros(300), np.linspace(0, top, 300)
    ours = CuPy(x), Torch(y, 0, new_stream())
    assert repr(both.halve(*ours, 3.0)) == repr(on_grid.halve(x, y, 3.0))
    assert [array.get().tolist() for array in ours] == [x.tolist(), y.tolist()]
    with pytest.raises(IndexError, match="size 299"):
        both.halve(CuPy(x), CuPy(y[1:]), 3.0)


def test_one_array_passes_twice_only_if_each_iteration_keeps_to_its_element():
    check_saxpy(y := CuPy(np.arange(5000.0)), y)
    with refused(ValueError, "shares memory"):
        both.halve(y, y, 3.0)


def broadcast(view):
    return np.lib.stride_tricks.as_strided(view, (4,), (0,))


@kinds
def test_what_is_written_shares_memory_with_nothing(kind):
    y = kind(np.arange(8.0))
    for x in y[1:], y[::-1]:
        with refused(ValueError, "may write to y, which shares memory with x"):
            both.saxpy(1.0, x, y[:7])
    with refused(ValueError, "may write to y, which shares memory with a"):
        both.saxpy(y[2, ...], kind(np.ones(8)), y)
    with refused(ValueError, "may write to y, whose elements may share memory"):
        both.saxpy(1.0, kind(np.ones(4)), y.viewed(broadcast))
    both.saxpy(1.0, y[1::2], y[::2])
    both.saxpy(1.0, y[1:].viewed(broadcast), y[4:])
    assert y.get().tolist() == [1, 1, 5, 3, 10, 6, 14, 8]


@pytest.mark.parametrize("kind", [Interface, *[Torch, DLPack] * (np.lib.NumpyVersion(np.__version__) >= "2.1.0")])
def test_read_only_arrays(kind):
    frozen = kind(np.ones(4)).viewed(lambda view: np.broadcast_to(view, 4))
    with refused(ValueError, "may write to y, which is read-only"):
        both.saxpy(1.0, kind(np.ones(4)), frozen)
    check_saxpy(frozen, kind(np.ones(4)))


def test_an_earlier_call_on_the_same_memory_excuses_nothing():
    class Late(Torch):
        """Only its DLPack tells whether it is read-only."""

        @property
        def __cuda_array_interface__(self):
            return self.interface(version=2, data=(self.memory.address, False))

    for kind in Interface, *[Late] * (np.lib.NumpyVersion(np.__version__) >= "2.1.0"):
        check_saxpy(x := kind(np.ones(4)), y := kind(np.ones(4)))
        with refused(ValueError, "read-only"):
            both.saxpy(3.0, x, y.viewed(lambda view: np.broadcast_to(view, 4)))
        with refused(TypeError, "no signature"):
            both.saxpy(3j, x, y)


def altered(**changes):
    array = Interface(np.ones(4))
    return type("Altered", (), {"__cuda_array_interface__": array.__cuda_array_interface__ | changes})()


def test_arrays_that_are_not_what_they_seem():
    y, host, negated, freed = CuPy(np.ones(4)), np.ones(4), Torch(np.ones(4)), OldInterface(np.ones(4))
    negated.negated = True
    with on(0):
        call("cuMemFree_v2", c_uint64(freed.memory.address))
        call("cuStreamBeginCapture_v2", c_void_p(capturing := new_stream()), 0)
    get(c_void_p, "cuCtxCreate_v2", 0, 0)
    foreign = get(c_uint64, "cuMemAlloc_v2", c_uint64(32))
    get(c_void_p, "cuCtxPopCurrent_v2")
    for x, exception, message in [
        (altered(mask=y), TypeError, "x has a mask"),
        (altered(typestr=">f8"), TypeError, "byte-swapped float64"),
        (altered(strides=(8, 8)), TypeError, "of x is malformed"),
        (altered(stream=0), ValueError, "0, which is no stream"),
        (altered(stream=capturing), RuntimeError, "cannot be captured"),
        (altered(stream=12345), RuntimeError, "failed with CUDA_ERROR_INVALID_HANDLE"),
        (altered(data=(host.ctypes.data, False)), ValueError, "knows of no memory"),
        (altered(data=(foreign, False)), ValueError, "not the primary one"),
        (freed, ValueError, "knows of no memory"),
        (negated, TypeError, r"pass x.resolve_neg\(\)"),
    ]:
        with refused(exception, message):
            both.saxpy(1.0, x, y)


def test_a_kernel_says_which_targets_it_lacks():
    with refused(TypeError, "x is on a GPU, and this build of the kernel has no GPU target"):
        both.on_cpus(1.0, CuPy(np.ones(2, np.float32)), CuPy(np.ones(2, np.float32)))
    with refused(TypeError, "only GPU targets"):
        alone.saxpy(1.0, np.ones(2), np.ones(2))


def test_a_kernel_for_gpus_alone_looks_like_any_other():
    assert (alone.__all__, alone.__target__, alone.saxpy.__doc__) == (["saxpy"], "cuda", on_grid.saxpy.__doc__)
    assert alone.saxpy.signatures == both.saxpy.signatures
    assert inspect.signature(alone.saxpy) == inspect.signature(on_grid.saxpy)
    assert pickle.loads(pickle.dumps(alone.saxpy)) is alone.loops.saxpy


def test_the_stand_in_itself_refuses_what_a_driver_would():
    x, size, stream = CuPy(np.ones(4)), c_uint64(32), c_void_p(new_stream(2))
    address, image = c_uint64(x.memory.address), next(Path(alone.__file__).parent.glob("_kernelyard/cuda/*.ptx"))
    assert driver.cuMemsetD8Async(address, 0, size, None) == 201  # INVALID_CONTEXT
    with on(0):
        assert driver.cuMemsetD8Async(address, 0, c_uint64(33), None) == 1  # INVALID_VALUE
        assert driver.cuMemsetD8Async(address, 0, size, stream) == 400  # INVALID_HANDLE
        assert driver.cuModuleLoadData(byref(c_void_p()), image.read_bytes()[:-9]) == 200  # INVALID_IMAGE
        module = c_void_p(get(c_void_p, "cuModuleLoadData", image.read_bytes()))
        function = c_void_p(get(c_void_p, "cuModuleGetFunction", module, b"ky_saxpy"))
        pointers = (c_void_p * 8)(*[addressof(address)] * 8)
        for shape in (0, 1, 1, 1, 1, 1), (1, 65536, 1, 1, 1, 1), (1, 1, 1, 1025, 1, 1), (1, 1, 1, 1, 1, 65):
            assert driver.cuLaunchKernel(function, *shape, 0, None, pointers, None) == 1
        call("cuLaunchKernel", function, *[1] * 6, 0, None, pointers, None)
        call("cuMemFree_v2", address)
        assert driver.cuStreamSynchronize(None) == 700  # ILLEGAL_ADDRESS

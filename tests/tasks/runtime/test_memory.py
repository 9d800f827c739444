import pytest


def live(k):
    return k._kernelyard_library.native.live_blocks()


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (5, 7), (1024, 1024), (4096, 1100)])
def test_a_new_array_is_aligned_and_lives_as_long_as_its_views(k, shape):
    before = live(k)
    x = k.zeros(*shape)
    assert x.shape == shape and x.flags.c_contiguous and x.flags.writeable and x.ctypes.data % 64 == 0
    assert not x[::37].any()
    x.flags.writeable = False
    x.flags.writeable = True
    view = x[:1]
    del x
    assert live(k) == before + 1
    del view
    assert live(k) == before


@pytest.mark.parametrize(
    ("shape", "exception", "message"),
    [
        ((3, -1), ValueError, "negative dimensions"),
        ((2**40, 2**40), ValueError, "too big"),
        ((0, 2**61), ValueError, "too big"),
        ((0, 2**50), ValueError, "too big"),
        ((2**25, 2**30), MemoryError, f"{2**58} bytes"),
        ((1, 2**55), MemoryError, f"{2**58} bytes"),
    ],
)
def test_impossible_arrays(k, shape, exception, message):
    with pytest.raises(exception, match=message):
        k.zeros(*shape)


def test_results_that_share_memory(k):
    first, second, tail = k.shared(3)
    assert first is second
    first[2] = 7
    del first, second
    assert tail.tolist() == [1, 7]


def test_an_optional_result(k):
    n, values = k.maybe(2)
    assert (n, values.tolist(), k.maybe(-1)) == (2, [0, 1], None)


@pytest.mark.parametrize("n", [60, 1_000_000])
def test_a_time_step_loop_reuses_its_temporaries_and_zeroes_them(k, n):
    assert k.time_steps(50, n) == (2, 0.0)


@pytest.mark.parametrize("n", [0, 1, 40])
def test_lists_own_their_arrays(k, n):
    expected = [(length, list(range(length))) for length in reversed(range(n))]
    del expected[1:2]
    assert [(length, values.tolist()) for length, values in k.collect(n, False)] == expected
    with pytest.raises(RuntimeError):
        k.collect(n, True)

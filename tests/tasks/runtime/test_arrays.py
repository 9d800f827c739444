import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned(values):
    array = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype)
    array[:] = values
    return array


def field(values, padding):
    records = np.zeros(len(values), [("value", values.dtype), ("padding", padding)])
    records["value"] = values
    return records["value"]


#: Each makes a writeable vector with the given values.
ODD_VECTORS = {
    "strided": lambda v: np.repeat(v, 2)[::2],
    "reversed": lambda v: v[::-1].copy()[::-1],
    "swapped": lambda v: v.astype(v.dtype.newbyteorder()),
    "unaligned": unaligned,
    "field": lambda v: field(v, "i4"),
}
odd_vectors = pytest.mark.parametrize("make", ODD_VECTORS.values(), ids=ODD_VECTORS)


@odd_vectors
def test_any_valid_array_is_read(k, make):
    assert k.total(make(np.arange(5.0))) == k.total(read_only(make(np.arange(5.0)))) == 10
    assert k.total(make(np.zeros(0))) == 0


@odd_vectors
def test_a_copy_is_written_back_even_after_an_exception(k, make):
    target = make(np.arange(3.0))
    k.accumulate(np.ones(3), target)
    assert target.tolist() == [1, 2, 3]
    with pytest.raises(ArithmeticError, match="NaN at 1"):
        k.accumulate(make(np.array([5, np.nan, 5])), target)
    assert target.tolist() == [6, 2, 3]


@pytest.mark.parametrize("make", [np.copy, *ODD_VECTORS.values()])
def test_a_write_to_a_read_only_array_raises(k, make):
    with pytest.raises(ValueError, match="read-only"):
        k.accumulate(np.ones(3), read_only(make(np.zeros(3))))


def test_matrices_reach_either_order(k):
    x = np.arange(12.0).reshape(3, 4)
    for view in (x, x.T, x[::-1, ::2], np.broadcast_to(x[:, :1], (3, 4))):
        assert k.below_c(view) == k.below_f(view) == view[1, 0]


def test_strides_that_do_not_count_whole_elements(k):
    assert k.last_complex(field(np.array([1j, 2j, 3j]), "f8")) == 3j


def test_an_axis_of_length_one_may_have_any_stride(k):
    x = as_strided(np.arange(4), (1, 4), (12345, 8))
    assert k.same_matrix(x) is x
    one = as_strided(np.ones(1), (1,), (-7,))
    k.accumulate(one, one)
    assert one[0] == 2


def test_long_and_long_long_are_int64_where_they_have_64_bits(k):
    for dtype in (np.long, np.longlong):
        x = np.ones((2, 2), dtype)
        if x.itemsize == 8:
            assert k.same_matrix(x) is x
        else:
            with pytest.raises(TypeError, match=r"no signature for \(int32"):
                k.same_matrix(x)


def test_dtype_and_rank_never_convert(k):
    wrong = {
        r"float32\[::1\]": np.zeros(2, np.float32),
        r"int64\[:\]": np.zeros(4, np.int64)[::2],
        r"float64\[::1, :\]": np.zeros((2, 2), order="F"),
        r"float64\[\(\)\]": np.zeros(()),
        r"object\[::1\]": np.zeros(2, object),
        r"datetime64\[s\]\[::1\]": np.zeros(2, "M8[s]"),
        r"list\[float\]": [1.0],
        "float": 1.0,
        r"MaskedArray of float64\[::1\]": np.ma.zeros(2),
    }
    for spelling, value in wrong.items():
        with pytest.raises(TypeError, match=rf"(?s)no signature for \({spelling}\).*\n  \(float64\[:\],\)"):
            k.total(value)


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_a_subclass_passes_if_it_computes_as_ndarray_does(k, tmp_path):
    mapped = np.memmap(tmp_path / "mapped", np.float64, "w+", shape=3)
    assert k.accumulate_from(np.ones(3), mapped, 0) is mapped
    assert mapped.sum() == 3
    with_units = type("Quantity", (np.ndarray,), {"__array_ufunc__": None})
    for value in (np.matrix(np.eye(2)), np.eye(2).view(with_units)):
        with pytest.raises(TypeError):
            k.below_c(value)


def test_an_absurdly_long_axis_is_refused(k):
    with pytest.raises(ValueError, match=r"2\*\*48"):
        k.total(np.broadcast_to(1.0, 2**50))


def test_aliased_arguments_stay_aliased(k):
    x = np.ones(5)
    k.accumulate(x[:-1], x[1:])
    assert x.tolist() == [1, 2, 3, 4, 5]


def test_a_copy_that_would_hide_aliasing_is_refused(k):
    x = np.arange(8.0)
    for source, target in [(x[:4], x[::2]), (x[::2], x[:4]), (x[::-1], x), (np.ones(3), as_strided(x, (3,), (0,)))]:
        with pytest.raises(TypeError, match=r"shares? memory"):
            k.accumulate(source, target)
    assert x.tolist() == list(range(8))
    k.accumulate(x[::2], x[1::2])
    assert x.tolist() == [0, 1, 2, 5, 4, 9, 6, 13]


@odd_vectors
def test_a_copy_may_be_returned_whole_but_not_as_a_view(k, make):
    odd, plain = make(np.zeros(3)), np.ones(3)
    assert k.accumulate_from(plain, odd, 0) is odd
    with pytest.raises(TypeError, match="returns a view"):
        k.accumulate_from(plain, odd, 1)
    with pytest.raises(TypeError, match="returns a view"):
        k.accumulate_and_view(odd, plain)
    assert odd.tolist() == plain.tolist() == [1, 1, 1]


def test_a_view_of_an_argument_keeps_it_alive_and_inherits_read_only(k):
    x = np.arange(3.0)
    view = k.reverse(x)
    assert view.base is x and view.tolist() == [2, 1, 0]
    view[0] = 9
    assert x[2] == 9
    assert not k.reverse(read_only(x)).flags.writeable
    scalar = np.zeros((), np.float32)
    assert k.same_0d(scalar) is scalar


def test_a_view_of_a_constant_cannot_become_writeable(k):
    assert k.constant().tolist() == [1, 2, 3]
    with pytest.raises(ValueError):
        k.constant().flags.writeable = True

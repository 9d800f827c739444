import pickle

import numpy as np
import pytest

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.layouts import Run, grain, layout_of, merge, scalars, shift, spans
from kernelyard.tasks.model.record_types import element_of, numpy_spelling
from kernelyard.tasks.model.types import FLOAT32, FLOAT64, INT32, UINT8
from support.records import Aligned, Packed


def tree(fields, align=False):
    return layout_of(element_of(np.dtype(fields, align=align)))


@pytest.mark.parametrize("dtype", [Aligned, Packed])
def test_a_record_type_is_interned_and_gives_its_dtype_back(dtype):
    record = element_of(dtype)
    assert pickle.loads(pickle.dumps(record)) is record is element_of(np.dtype(numpy_spelling(record)))
    assert np.dtype(numpy_spelling(record)) == dtype


def test_neighbours_of_one_type_are_one_run():
    fields = [("id", "i4"), ("position", "f8", (3,)), ("mass", "f8"), ("spin", [("z", "c16")])]
    assert tree(fields, align=True) == (Run(0, 4, 1, INT32), Run(8, 8, 6, FLOAT64))


def test_a_sub_array_of_any_length_is_one_run():
    mixed = (Run(0, 1, 1, UINT8), Run(1, 4, 1, FLOAT32))
    fields = [("plain", "f4", (10_000, 1000)), ("mixed", [("a", "u1"), ("b", "f4")], (10_000_000,))]
    assert tree(fields) == (Run(0, 4, 10**7, FLOAT32), Run(4 * 10**7, 5, 10**7, mixed))
    assert list(scalars(tree(fields[1:]), 6)) == [(0, UINT8), (1, FLOAT32), (5, UINT8), (6, FLOAT32)]


def test_shifting_and_merging():
    gapped, single = tree([("a", "f8"), ("b", "i4"), ("c", "f8")], align=True), layout_of(INT32)
    assert merge(shift(gapped, 8), shift(single, 20), layout_of(FLOAT64)) == (
        Run(0, 8, 2, FLOAT64),
        Run(16, 4, 2, INT32),
        Run(24, 8, 1, FLOAT64),
    )


@pytest.mark.parametrize("dtype", [Aligned, Packed, Aligned[["cell", "id"]]])
def test_spans_cover_the_fields_and_no_padding(dtype):
    expected = np.zeros(dtype.itemsize, np.uint8)

    def mark(view):
        for name in view.dtype.names or ():
            mark(view[name])
        if not view.dtype.names:
            view[...] = np.frombuffer(b"\1" * view.itemsize, view.dtype)[0]

    mark(expected.view(dtype))
    covered = np.zeros_like(expected)
    for span in spans(element_of(dtype)):
        for at in np.ndindex(*(length for length, _ in span.axes)):
            start = span.offset + sum(k * stride for k, (_, stride) in zip(at, span.axes, strict=True))
            covered[start : start + span.size] += 1
    assert covered.tolist() == expected.tolist()


@pytest.mark.parametrize(("codes", "expected"), [("f4,f4", 4), ("i4,f8", 4), ("f8,u1", 1), ("c16,f8,f8", 16)])
def test_the_grain(codes, expected):
    assert grain(element_of(np.dtype(codes))) == expected


@pytest.mark.parametrize(
    ("dtype", "message"),
    [
        ([("a", "O")], "Python objects"),
        ([("a", ">f8")], "byte-swapped"),
        ([(("title", "a"), "f8")], "titles"),
        ({"names": ["a", "b"], "formats": ["f8", "i4"], "offsets": [0, 4]}, "cannot overlap, as `b`"),
        ([], "empty"),
    ],
)
def test_what_no_record_can_be(dtype, message):
    with pytest.raises(CompileError, match=message):
        element_of(np.dtype(dtype))

"""Arrow tables from rows.

`pyarrow.array` would do, but it imports pandas wherever that is installed, and has no option not to. The import takes
about 0.4 s, which doubles a build that has nothing to compile.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pyarrow as pa


def table_of(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    """Times are given in seconds since the epoch. Only strings may be None."""
    columns = zip(*rows, strict=True) if rows else [()] * len(schema)
    arrays = [_column(values, field.type) for values, field in zip(columns, schema, strict=True)]
    return pa.Table.from_arrays(arrays, schema=schema)


def _column(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    count = len(values)
    if pa.types.is_string(kind):
        present = np.packbits([value is not None for value in values], bitorder="little") if count else b""
        encoded = {value: (value or "").encode(errors="backslashreplace") for value in set(values)}
        texts = list(map(encoded.__getitem__, values))
        buffers = [pa.py_buffer(present), _ends(texts), pa.py_buffer(b"".join(texts))]
        # Before version 26, Arrow aborts the process on keys of a map whose nulls have not been counted.
        return pa.Array.from_buffers(kind, count, buffers, null_count=values.count(None))
    if pa.types.is_binary(kind):
        return pa.Array.from_buffers(kind, count, [None, _ends(values), pa.py_buffer(b"".join(values))])
    if pa.types.is_map(kind):
        names = _column(list(chain.from_iterable(values)), kind.key_type)
        items = _column([item for value in values for item in value.values()], kind.item_type)
        entries = pa.StructArray.from_arrays([names, items], fields=[kind.key_field, kind.item_field])
        return pa.Array.from_buffers(kind, count, [None, _ends(values)], children=[entries])
    if pa.types.is_list(kind):
        items = _column(list(chain.from_iterable(values)), kind.value_type)
        return pa.Array.from_buffers(kind, count, [None, _ends(values)], children=[items])
    if pa.types.is_timestamp(kind):
        values = [round(value * 1e6) for value in values]
    numbers = array("d" if pa.types.is_floating(kind) else "q", values)
    return pa.Array.from_buffers(kind, count, [None, pa.py_buffer(numbers)])


def _ends(values: Iterable[Any]) -> pa.Buffer:
    return pa.py_buffer(array("i", accumulate(map(len, values), initial=0)))

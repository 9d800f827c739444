"""Numba's own `typed.List` and `typed.Dict` as a kernel's arguments."""

import numba
import numpy as np
import pytest
from numba.typed import Dict, List

from support.compare import compiled


def test_a_list_keeps_its_width_and_gets_the_changes():
    def square(items, same):
        items[0] *= items[0]
        same.append(items[0])
        return items

    kernel = compiled(square, ["(list[float64], list[float64])", "(list[float32], list[float32])"], "numba")
    items = List([np.float32(0.1)])
    assert kernel(items, same=items) is items
    assert [items[0], items[1]] == [np.float32(0.1) ** 2] * 2
    with pytest.raises(TypeError, match="has no signature for"):
        kernel(items, 1)


@pytest.mark.slow
def test_nested_ones_are_changed_as_under_numba():
    def link(graph, node):
        graph[1].append(node)
        graph[2] = graph.pop(0)
        graph[3] = List([node])
        return graph[node]

    def after(function):
        graph = Dict.empty(numba.int64, numba.types.ListType(numba.int64))
        graph[0], graph[1] = List([1, 2]), List([0])
        with pytest.raises(KeyError):
            function(graph, 7)
        return [(key, list(items)) for key, items in graph.items()]

    kernel = compiled(link, "(dict[int64, list[int64]], int64)", "numba")
    assert after(kernel) == after(numba.njit(link))

"""New arrays have NumPy's memory order wherever a kernel or its caller could tell."""

import ast
import itertools
from dataclasses import replace

import numpy as np
import pytest

from kernelyard.tasks.interpret.programs import runnable
from kernelyard.tasks.ir.text import show
from kernelyard.tasks.model.groups import GROUPS
from support.compare import agree, assert_same, compile_many, compiled, outcome, program
from support.layouts import broadcast_layouts, layouts, order_of
from support.snippets import snippet, snippet_program
from support.stages import check_stages
from support.tables import define, rows

MATRICES = "(float64[:, :], float64[:, :])"
POINT = np.dtype([("x", "f8"), ("n", "i4")], align=True)
PACKED = np.dtype([("n", "u1"), ("x", "f8")])


def numbers(shape):
    return np.random.default_rng(0).permutation(np.prod(shape)).reshape(shape) / 8


def every_layout(shape):
    return [*layouts(numbers(shape)), *(broadcast_layouts(numbers(shape)) if all(shape) else ())]


def assert_same_order(kernel, function, *args):
    (expected, error), (got, our_error) = outcome(function, args), outcome(kernel, args)
    assert our_error is error
    assert_same(got, expected, rtol=1e-9, atol=1e-9)
    assert order_of(got) == order_of(expected), [arg.strides for arg in args]


RESULTS = """
    a * 2 + b, a + b.T, a.T + v, a[:, None] * b, np.where(a > 0.5, b, 0), np.divmod(a, b), np.add.outer(a, b)
    np.zeros_like(a), a.copy(), np.copy(a), a.astype(np.float32), a.copy("A"), np.array(a, order="A", ndmin=4)
    np.ones_like(a, shape=a.T.shape), np.zeros_like(a[:1], shape=a.shape), np.full_like(a, 2), np.asfortranarray(a)
    a.sum(0), a.max(1), a.mean(-1), a.std(0), a.sum(1, keepdims=True), a.argmax(0), a.T.argmin(1), a.cumsum(0)
    a[i], a[:, i], a[..., i[0]], a[i, i], a[v > 1], a[:, v > 1], a[:, :1][i], np.take(a, i, 1), np.argwhere(a > 1)
    a.ravel("K"), a.ravel("A"), a.flatten("K"), a.reshape(-1, order="A"), (a * 2).reshape(3, -1, order="F")
    a.T @ b, a[None] @ b[:, None], np.dot(a, b), np.kron(a, b), np.linalg.inv(a[None] + b[:, None] + 40 * np.eye(3))
    np.concatenate((a, b)), np.stack((a, b), -1), np.dstack((a, b)), np.diff(a, prepend=0)
    np.concatenate([(a if k else b)[k:] for k in range(len(v) - 1)])
    np.tile(a, 1), np.tile(a, (2, 1)), np.roll(a, 1), np.roll(a, 1, 0), np.pad(a, 1), np.repeat(a, 2, 0)
    np.clip(a, v, b), np.round(a), np.round(a, 2), np.nan_to_num(a), np.select([a > 1], [b]), np.polyval(v, a)
    np.sort(a, 0), np.argsort(a), np.median(a, 0), np.unique(a, axis=1), np.isin(a, v), np.triu(a), np.gradient(a)
    np.linspace(a, b, 3), np.linalg.matrix_power(a, 0), np.nancumsum(a, 0), a.imag + b, np.isreal(a), np.iscomplex(a)
    np.dot(a, 2.0), np.isclose(a, b), np.isclose(b, a, equal_nan=True), np.trapezoid(a, axis=0), np.trapezoid(a, b)
    np.nansum(a, 0), np.nanmean(a, 1), np.nanstd(a, -1), np.nanmax(a, 0), np.nanargmax(a, 0)
    np.quantile(a, i / 2, 0), np.quantile(a, i / 2), np.quantile(v, i / 2, method="lower"), np.nanquantile(v, i / 2)
    np.einsum("i,j->ji", v, v), np.einsum("ij,kj->ki", a[0] if a.ndim > 2 else a, b[0] if b.ndim > 2 else b)
"""


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("row", rows(RESULTS))
def test_a_result_has_numpys_order(row, ndim):
    function = define(f"def kernel(a, b, v, i):\n    return {row}\n")
    every = every_layout((3,) * ndim)[:: ndim - 1]
    others = [every[k] for k in np.random.default_rng(1).permutation(len(every))]
    contiguous = numbers((3,) * ndim)
    for last, pairs in (":", [*zip(every * 2, every + others, strict=True)]), ("::1", [(contiguous, contiguous)]):
        kind = f"float64[{':, ' * (ndim - 1)}{last}]"
        kernel = runnable(program(function, f"({kind}, {kind}, float64[::1], int64[:, :])"))
        for (a, b), order in zip(pairs, itertools.cycle("CF")):
            assert_same_order(kernel, function, a, b, np.arange(1.0, 4), np.array([[0, 2], [1, 1]], order=order))


@pytest.mark.slow
@pytest.mark.parametrize("row", rows(RESULTS))
def test_a_result_follows_an_operand_whose_order_was_guessed(row):
    """Each expression stands alone, since its neighbour could be what has the operand's order worked out."""
    whole, a = ast.parse(row, mode="eval").body, np.asfortranarray(numbers((3, 3, 3)))
    for expression in whole.elts if isinstance(whole, ast.Tuple) else [whole]:
        function = define(f"def kernel(a, b, v, i):\n    a, b = a * 1, b * 1\n    return {ast.unparse(expression)}\n")
        kernel = runnable(program(function, "(float64[:, :, :], float64[:, :, :], float64[::1], int64[:, :])"))
        for operand in a, a.transpose(1, 0, 2):
            assert_same_order(kernel, function, operand, operand, np.arange(1.0, 4), np.array([[0, 2], [1, 1]]))


def sum_and_copy(a, b):
    return a + b, np.copy(a), np.concatenate((a, a * 2), -1)


@pytest.mark.parametrize("shapes", [[(4, 3), (4, 1), (1, 3), (0, 3)], [(2, 3, 4), (2, 1, 4), (1, 3, 4), (2, 3, 1)]])
def test_machine_code_orders_axes_of_any_length(shapes):
    kind = f"float64[{', '.join(':' * len(shapes[0]))}]"
    kernel = compiled(sum_and_copy, f"({kind}, {kind})")
    for a, b in itertools.product([x for shape in shapes for x in every_layout(shape)], repeat=2):
        assert_same_order(kernel, sum_and_copy, a, b)


def add(a, b):
    return (a + b) * 2


def test_fortran_operands_that_are_a_row_and_a_column():
    kernel = compiled(add, "(float64[::1, :], float64[::1, :])")
    for shapes in itertools.product([(4, 3), (4, 1), (1, 3)], repeat=2):
        assert_same_order(kernel, add, *(np.asfortranarray(numbers(shape)) for shape in shapes))


def scaled(x):
    for _ in range(2):
        x = x * 2
    return x


def flat(x):
    for _ in range(2):
        x = x[::1]
    return x.ravel()


def through_calls(a, b):
    made = scaled(a + b)
    flat(made)[1] = -1
    return made.tolist()


def through_a_list(a, b):
    made = [a * k for k in range(len(b))]
    for view in [each.reshape(-1) for each in made]:
        view[1] = -1
    return made[-1].tolist()


def carried_round_a_loop(a, b):
    made, total = a * b, 0.0
    view = np.zeros(2)
    for k in range(3):
        total += view[1]
        view = made.ravel()
        made[0, 1] = k
    return total


def records(a, b):
    made = np.zeros_like(a, POINT)
    made["x"].reshape(-1)[1] = 1
    return made.copy("K")["x"].ravel("K")


def packed_field(a, b):
    made = np.zeros_like(a, PACKED)
    return (made["x"] + np.arange(4)).ravel("K")


def only_in_c_order(a, b):
    made = a * b
    return np.ascontiguousarray(made) is made


TOLD = """
    out = np.zeros_like(a); out.ravel()[1] = 1; out.tolist()
    t = (a + b) * 2; v = t.reshape(-1); t[0, 1] = -1; v[1]
    t = np.sqrt(a); np.ascontiguousarray(t)[0, 0] = -1; t[0, 0]
    t = a.astype(np.float32); t.flags.c_contiguous, t.flags.f_contiguous, t[:, 0].flags.contiguous
    f = (a * b).flags if b[0, 0] > a[1, 1] else (a > 1)[0].flags; f.c_contiguous, f.f_contiguous, f.writeable
    f = (a * b).flags if b[0, 0] <= a[1, 1] else (a > 1)[0].flags; f.c_contiguous, f.f_contiguous, f.writeable
    (a * b).ravel("K"), (a * b).flatten("A")
    (a[:, :2] + 1).view(np.complex128).sum()
    np.diagonal(a * b)[1:].flags.writeable, np.broadcast_to(a[0], a.shape).flags.writeable, (a * b).flags.writeable
    t = a + b; t.shape = (-1,); t[1]
    t = a[:, [0, 1]]; t.ravel()[0] = -1; t[0, 0]
    np.dot(a, b.T, out=np.empty_like(a[:, :3])).sum()
"""


def test_what_a_kernel_can_tell():
    functions = [snippet_program(f"a = a; b = b; {row}", "a = b = 0; b = 0").function() for row in rows(TOLD)]
    functions += [through_calls, through_a_list, carried_round_a_loop, records, packed_field]
    for kernel, function in zip(compile_many([(f, MATRICES) for f in functions]), functions, strict=True):
        for a, b in itertools.product(every_layout((3, 4)), repeat=2):
            agree(kernel, function, lambda a=a, b=b: (a, b))


STORES = """
    out = np.zeros(3); out[(a * 8).astype(np.int64) % 3] = b; out
    out = np.zeros(3); out[(a * 8).astype(np.int32)[::-1] % 3] += b[0]; out
    out = np.zeros((2, 2)); i = (a[0] * 8).astype(np.int64) % 2; out[i[::-1], i[::-1]] = b[0, ::-1]; out
    out = np.zeros((2, 2)); i = (a[0] * 8).astype(np.int64) % 2; out[i[::-1], 0] = b[0, ::-1]; out
    out = np.zeros((2, 4)); out[(a > 0.7).astype(np.int64), a[0] >= 0] = b; out
    out = np.zeros((2, len(a))); out[(a > 0.7).astype(np.int64)] = b[:, :, None]; out
    out = np.zeros((len(a) - 2, 2)); out[:, (a > 0.7).astype(np.int64)] = b; out
    out = np.zeros(3); out[(a[:, None] * 8 + b * 8).astype(np.int64) % 3] = a[:, None] * b; out
    m = a > 0.3; m[:, 1:][m[:, :-1]] = False; m[1:][m[:-1]] = True; m[m[::-1, ::-1]] = False; m
"""


def test_stores_by_index_or_mask_come_in_numpys_order():
    functions = [snippet_program(f"a = a; b = b; {row}", "a = b = 0; b = 0").function() for row in rows(STORES)]
    for kernel, function in zip(compile_many([(f, MATRICES) for f in functions]), functions, strict=True):
        for a, b in itertools.product(layouts(numbers((3, 4))), repeat=2):
            agree(kernel, function, lambda a=a, b=b: (a, b))


def mask_itself(m):
    m[m.T] = False


def test_every_stage_of_a_mask_that_sees_its_stores():
    check_stages(mask_itself, lambda: (numbers((4, 4)) > 0.3,))


def values_of_itself(a):
    chosen = a > 0.5
    chosen[0] = False
    a[chosen] = a.ravel()[len(a[0]) - 1 :][: chosen.sum()]


def test_every_stage_of_values_that_see_their_stores():
    check_stages(values_of_itself, lambda: (numbers((4, 4)),))


@pytest.mark.parametrize("step", [1, 2])
def test_values_that_overlap_a_masked_target(step):
    def kernel(a, mask, values):
        a[mask] = values

    def arguments(layout, start, seed):
        memory = np.arange(100.0)
        mask = layout(np.random.default_rng(seed).random((4, 6)) < 0.7)
        return memory[4 : 4 + 24 * step : step].reshape(4, 6), mask, memory[start:][: mask.sum()]

    made = compiled(kernel, "(float64[:, :], boolean[:, :], float64[:])")
    cases = itertools.product([np.ascontiguousarray, np.asfortranarray], [0, 3, 4, 6, 60], range(4))
    agree(made, kernel, *(lambda case=case: arguments(*case) for case in cases))


def test_code_that_needs_the_guess_raises_where_that_is_wrong():
    kernel, a = compiled(only_in_c_order, MATRICES), numbers((3, 4))
    assert kernel(a, a) is True
    with pytest.raises(ValueError, match="memory order"):
        kernel(a.T, a.T)


def test_every_stage_of_an_order_found_at_run_time():
    a = numbers((2, 3, 4)).transpose(1, 2, 0)
    check_stages(sum_and_copy, lambda: (a.copy("K"), a.copy("K")))


@pytest.mark.parametrize(
    ("row", "signature"),
    [
        ("(a * b + 1).sum(), (a + b).ravel().max(), a.copy() * 2", MATRICES),
        ("t = a * b; t += 1; t.ravel()[2], t.flags.writeable", MATRICES),
        ("a[1:, ::2] * b[::-1, 1::3], np.zeros_like(a[::2]), a.T * 2", "(float64[:, ::1], float64[:, ::1])"),
        ("a[..., 0] + b[1:, :, 2], np.concatenate((a, b)).sum(1)", "(float64[:, :, ::1], float64[:, :, ::1])"),
    ],
)
def test_an_order_that_is_certain_or_unseen_costs_nothing(row, signature):
    assert "orders." not in show(program(snippet_program(row, "a = 0; b = 0").function(), signature))


def test_an_order_found_at_run_time_still_fuses():
    assert show(program(add, MATRICES)).count("heap.allocate") == 1


def test_an_order_found_at_run_time_on_threads():
    kernel = compiled(add, MATRICES, replace(GROUPS["numpy"], parallel=True))
    for a in layouts(numbers((600, 500))):
        assert_same_order(kernel, add, a, a)


def test_a_store_from_a_column_to_a_row_of_a_new_array():
    def kernel(m):
        made = m * 2
        made[1] = made[:, 2]
        return made.sum()

    agree(compiled(kernel, "(float64[:, :],)"), kernel, *(lambda a=a: (a,) for a in layouts(numbers((4, 4)))))


def test_axes_in_an_array_or_a_list_of_any_length():
    calls = (f"a, k = np.arange(6).reshape(2, 3), np.array({axes})" for axes in ([1, 0], [0, -1], [0], [1, 1]))
    snippet("a.transpose(k), np.transpose(a, k.tolist())", *calls)


def test_a_median_over_several_axes():
    def kernel(a, b):
        return np.median(a, (0, 1)), np.nanmedian(b, (2, 3), keepdims=True)

    made = runnable(program(kernel, "(float64[:, :, :, :], float64[:, :, :, :])"))
    for pair in zip(every_layout((2, 2, 2, 2))[::2], itertools.cycle([*layouts(numbers((2, 2, 2, 2)))][::2])):
        assert_same_order(made, kernel, *pair)


def test_orders_that_change_with_the_size():
    def kernel(a, b):
        return np.block([[a[:, :400], b[:, :400]]]), np.nanmedian(a.reshape(2, -1, a.shape[1]), 2)

    made = compiled(kernel, MATRICES)
    for shape in (4, 6), (300, 600), (400, 600), (400, 400):
        for a, b in itertools.combinations_with_replacement([*layouts(numbers(shape))][2:5], 2):
            assert_same_order(made, kernel, a, b)


def test_arrays_of_indices_are_interleaved():
    code = "[(x.strides, x.tolist()) for x in np.unravel_index(i.T, (2, 3))], np.mask_indices(3, np.triu)[0].strides"
    snippet(code, "i = np.arange(6).reshape(2, 3)", "i = np.arange(6).reshape(2, 3).T")


def doubled(x):
    return x * 2


def with_temporaries(a, b, i, j):
    named = a * 2
    return (
        (a * 2 + b, b * -a, b - a * 2, a * 2 / b, a * 2 % b, np.sqrt(a) + b * 2, b + doubled(a), a * 2 + b[:1]),
        (named + b, (b * 2).T + b, a[:, j[0] % 2] + b, np.add(a * 2, b), i * 2 / j, i * 2 + b, j & ~i, -i // j),
        (a * 2 + b).ravel("K"),
    )


def test_numpy_reuses_a_large_temporary():
    kernel = compiled(with_temporaries, "(float64[:, :], float64[:, :], int32[::1, :], int32[:, ::1])")
    for length, orders in itertools.product((181, 182, 255, 256), ("FC", "CF")):
        a, b = (np.array(numbers((length, length)) + 1, order=order) for order in orders)
        assert_same_order(kernel, with_temporaries, a, b, a.astype(np.int32, "F"), b.astype(np.int32, "C"))

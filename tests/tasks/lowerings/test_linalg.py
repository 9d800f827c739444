"""The factorisations of `np.linalg`, against NumPy itself. They run its own loops, so most agree to the last bit."""

from dataclasses import replace

import numpy as np
import pytest

from kernelyard.tasks.model.groups import GROUPS
from support.compare import agree, compiled, refusal, type_of
from support.layouts import layouts
from support.stages import check_stages
from support.tables import define

_random = np.random.default_rng(3)


def kernel(expression, parameters="a"):
    return define(f"la = np.linalg\ndef kernel({parameters}):\n    return {expression}\n")


def normal(*shape, dtype="float64"):
    values = _random.normal(size=shape) * 4
    return (values + 4j * _random.normal(size=shape) if "complex" in dtype else values).astype(dtype)


def samples(dtype, *stack):
    """Square, symmetric, definite, singular, tall, wide and empty matrices, and one with a NaN."""
    square, spoilt = normal(*stack, 4, 4, dtype=dtype), normal(*stack, 2, 2, dtype=dtype)
    spoilt[..., 1, 0] = np.nan if spoilt.dtype.kind in "fc" else 0
    definite = square + (60 * np.eye(4)).astype(dtype)
    shapes = (5, 3), (2, 6), (1, 1), (0, 0), (3, 0), (0, 2)
    others = [normal(*stack, *shape, dtype=dtype) for shape in shapes]
    return [square, square + square.swapaxes(-1, -2), definite, np.zeros_like(square), spoilt, *others]


def check(expression, *calls, parameters="a", strided=False):
    """An expression that starts with `~` has products or sums, which may differ in the last places."""
    function = kernel(expression.lstrip("~"), parameters)
    types = [type_of(x) for x in calls[0]]
    signature = [f"{t.dtype}[{', '.join(':' * t.ndim)}]" if strided and hasattr(t, "ndim") else str(t) for t in types]
    made = compiled(function, f"({', '.join(signature)},)")
    tolerance = 0 if expression[0] != "~" else 1e-4 if calls[0][0].dtype in ("float32", "complex64") else 1e-11
    agree(made, function, *(lambda call=call: call for call in calls), rtol=tolerance, atol=tolerance, orders=True)


FUNCTIONS = [
    "la.solve(a, a[..., :3]), la.solve(a, np.ones(a.shape[-1], a.dtype)), la.inv(a)",
    "la.det(a)",
    "la.cholesky(a), la.cholesky(a, upper=True)",
    "la.eig(a)",
    "la.eigvals(a)",
    "la.eigh(a), la.eigh(a, 'u').eigenvectors, la.eigvalsh(a), la.eigvalsh(a, UPLO='U')",
    "la.svd(a), la.svd(a, full_matrices=False), la.svd(a, compute_uv=False)",
    "~la.svd(a, hermitian=True), la.svd(a, compute_uv=False, hermitian=True)",
    "la.qr(a), la.qr(a, 'complete'), la.qr(a, mode='r'), la.qr(a, 'raw')",
    "la.slogdet(a)",
    "~la.pinv(a)",
    "~la.pinv(a, 0.5, hermitian=True)",
    "~la.pinv(a, rtol=None), la.pinv(a, rtol=0.3)",
    "la.matrix_rank(a), la.matrix_rank(a, rtol=0.4)",
    "la.matrix_rank(a, 3.0)",
    "la.matrix_rank(a, hermitian=True)",
    "la.cond(a), la.cond(a, -2)",
    "~la.cond(a, 1), la.cond(a, 'fro'), la.cond(a, -np.inf)",
    "~la.cond(a, 'nuc')",
]


@pytest.mark.parametrize("expression", FUNCTIONS)
def test_a_matrix(expression):
    check(expression, *zip(samples("float64")))


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "stack"), [("float32", (2,)), ("complex64", ()), ("complex128", (2,)), ("int8", ())])
@pytest.mark.parametrize("expression", FUNCTIONS)
def test_other_dtypes(expression, dtype, stack):
    check(expression, *zip(samples(dtype, *stack)))


def test_stacks_in_any_layout():
    stacks = [*layouts(normal(2, 3, 3, 3, dtype="complex64"))][::5]
    expression = "la.eig(a), la.svd(a), la.qr(a), la.qr(a, 'raw'), la.slogdet(a), la.solve(a, a[0]), la.svdvals(a)"
    check(expression, *zip(stacks), (stacks[0][:0],), (np.broadcast_to(stacks[0][0], (2, 3, 3, 3)),), strided=True)


@pytest.mark.parametrize(
    ("dtypes", "sides"),
    [(("float64", "float64"), [()]), (("float32", "complex64"), [(2,), (0,)]), (("int32", "float32"), [(1,)])],
)
def test_least_squares(dtypes, sides):
    systems = [a for a in samples(dtypes[0]) if not np.isnan(a).any()]  # LAPACK prints a complaint about that one.
    calls = [(a, normal(len(a), *side, dtype=dtypes[1])) for a in systems for side in sides]
    calls += [(calls[0][0], calls[0][1][1:]), (calls[0][0][:, :2] * 0, calls[0][1])]
    check("la.lstsq(a, b), la.lstsq(a, b, 0.5), la.lstsq(a, b, rcond=-1)", *calls, parameters="a, b", strided=True)


def test_options_at_run_time():
    calls = [(normal(3, 3), p, full) for p, full in ((1.0, True), (-2.0, False), (np.inf, True), (3.0, False))]
    check("~la.cond(a, p), la.svd(a[1:], full)", *calls, parameters="a, p, full")


def test_what_eig_gives_can_be_used():
    function = define(
        "def kernel(a):\n    w, v = np.linalg.eig(a)\n    k = np.argmax(abs(w))\n"
        "    return v[:, k] * w[k], w.real.sum()\n"
    )
    agree(compiled(function, "(float64[:, ::1],)"), function, *zip(samples("float64")), rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize(
    "expression",
    [
        *("la.eigh(a, 'X')", "la.qr(a, 'x')", "la.svd(a[0])", "la.lstsq(a[0], a[0])", "la.lstsq(a, a[None])"),
        *("la.pinv(a, 1.0, rtol=1.0)", "la.matrix_rank(a, 1.0, rtol=1.0)", "la.matrix_rank(a[0]), la.matrix_rank(0)"),
    ],
)
def test_unusual_arguments(expression):
    check(expression, (normal(2, 2),))


def test_a_failure_has_numpys_message_and_an_earlier_invalid_flag_is_none():
    function = kernel("a[0, 0] / a[0, 0], la.inv(a)")
    made = compiled(function, "(float64[:, ::1],)")
    agree(made, function, (np.eye(2)[::-1].copy(),))
    with pytest.raises(np.linalg.LinAlgError, match="Singular matrix"):
        made(np.ones((2, 2)))


def test_on_threads():
    function = define(
        "prange = range\n"
        "def kernel(a):\n    made = np.empty(a.shape[:2], np.complex128)\n    for k in prange(len(a)):\n"
        "        made[k] = np.fft.fft(np.linalg.solve(a[k], np.linalg.eigvalsh(a[k])))\n    return made\n"
    )
    made = compiled(function, "(float64[:, :, ::1],)", replace(GROUPS["numpy"], parallel=True))
    agree(made, function, (normal(300, 6, 6),), (normal(300, 6, 6) * np.arange(-200, 100)[:, None, None],))


def test_what_decides_the_type_must_be_constant():
    assert "depending on the path" in refusal(kernel("la.svd(a, True, uv)", "a, uv"), "(float64[:, :], bool)")
    assert "deprecated mode" in refusal(kernel("la.qr(a, 'economic')"), "(float64[:, :],)")


def test_the_interpreter_runs_them():
    function = kernel("la.lstsq(a, a[:, 0]), la.qr(a), la.svd(a), la.eigvals(a[:2, :2]), la.slogdet(a[:2, :2])")
    matrices = normal(4, 3), normal(2, 5)
    check_stages(function, *(lambda a=a: (a.copy(),) for a in matrices), typed_only=True)


@pytest.mark.parametrize(
    "expression",
    [
        "~la.vector_norm(a), la.vector_norm(a, axis=1, ord=1), la.vector_norm(a, axis=(2, 0), keepdims=True, ord=3)",
        "~la.matrix_norm(a), la.matrix_norm(a, ord=2, keepdims=True), la.vector_norm(a, keepdims=True, ord=np.inf)",
        "~la.matmul(a, la.matrix_transpose(a)), la.tensordot(a, a[0]), la.outer(a[0, 0], a[1, 1])",
        "~la.cross(a, a[0, ::-1]), la.diagonal(a, offset=1), la.trace(a, dtype=np.complex128)",
        "~la.vecdot(a, a[0], axis=-2)",
        "la.tensorsolve(a, a[:, 0, 0]), la.tensorinv(a, 1)",
        *("la.matrix_norm(a[0, 0])", "la.outer(a, a)", "la.tensorinv(a, 0)", "la.multi_dot([a, a, a])"),
    ],
)
def test_what_rearranges_its_arguments(expression):
    check(expression, (normal(6, 2, 3),), (normal(3, 2, 6).T,), (normal(4, 2, 2),), (normal(2, 3, 0),), strided=True)


def test_a_chain_of_products():
    expression = (
        "~la.multi_dot([a, a.T, a, b, b.T]), la.multi_dot((a[:, 0], a, b)), la.multi_dot([a[:, 0], a, b[:, 0]])"
    )
    calls = [(normal(m, n), normal(k, 4)) for m, n, k in ((2, 9, 9), (9, 2, 2), (3, 3, 2))]
    check(expression, *calls, parameters="a, b")

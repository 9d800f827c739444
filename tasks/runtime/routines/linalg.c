/* np.linalg through its own loops. As there, the work is done in double precision whatever the dtype, and a loop
 * reports failure by raising the floating-point invalid flag. */
#include <fenv.h>

#include "../float_flags.h"
#include "routines.h"

#define LINALG_ERROR(text) "numpy.linalg:LinAlgError\0\0" text "\x1e"

typedef struct {
    const ky_loop *loops;
    const char *error; /* NULL if it cannot fail */
    int inputs;
    ky_matrix input[2];
    int64_t lengths[3];  /* the ufunc's core dimensions */
    int axes;            /* the result's: 0, 1 or 2 */
    int64_t rows, columns; /* 1 for an axis that it lacks */
    bool real;           /* whether the result is real even for complex input */
} problem;

/* Replace a single-precision matrix by a double-precision copy, which `slot` owns. A number has `parts` floats. */
static bool widen(ky_call *call, ky_owner **slot, int parts, ky_matrix *m) {
    double *copy = ky_allocate(call, slot, parts * sizeof(double), false, 2, m->rows, m->columns), *next = copy;
    if (!copy)
        return false;
    for (int64_t i = 0; i < m->rows; i++)
        for (int64_t j = 0; j < m->columns; j++)
            for (int part = 0; part < parts; part++)
                *next++ = ((const float *)m->data)[(i * m->row + j * m->column) * parts + part];
    *m = (ky_matrix){copy, m->rows, m->columns, m->columns, 1};
    return true;
}

static bool run_loop(ky_call *call, const problem *p, int parts, void *out) {
    int64_t size = parts * sizeof(double), result_size = p->real ? (int64_t)sizeof(double) : size;
    const void *operands[3];
    int64_t lengths[] = {1, p->lengths[0], p->lengths[1], p->lengths[2]};
    int64_t strides[9] = {0}, *stride = strides + p->inputs + 1;
    for (int k = 0; k < p->inputs; k++) {
        operands[k] = p->input[k].data;
        *stride++ = p->input[k].row * size;
        *stride++ = p->input[k].column * size;
    }
    operands[p->inputs] = out;
    if (p->axes == 2)
        *stride++ = p->columns * result_size;
    *stride = result_size;

    const ky_loop *loop = p->loops + (parts == 2 ? KY_COMPLEX128 : KY_FLOAT64);
    uint32_t earlier = ky_take_float_flags(); /* The loop may clear them. */
    if (fetestexcept(FE_INVALID))
        feclearexcept(FE_INVALID);
    if (!ky_run_with_room(call, ky_call_loop, &(ky_loop_call){loop, operands, lengths, strides}))
        return false;
    if (!p->error || !fetestexcept(FE_INVALID)) {
        if (p->error) /* NumPy ignores the other errors of such a loop. */
            ky_take_float_flags();
        ky_add_float_flags(earlier);
        return true;
    }
    feclearexcept(FE_INVALID);
    ky_fail(call, p->error);
    return false;
}

static bool run_widened(ky_call *call, problem *p, int parts, ky_owner *slots[3], float *out) {
    for (int k = 0; k < p->inputs; k++)
        if (!widen(call, slots + k, parts, p->input + k))
            return false;
    int64_t count = p->rows * p->columns * (p->real ? 1 : parts);
    double *wide = ky_allocate(call, slots + 2, sizeof(double), false, 1, count);
    if (!wide || !run_loop(call, p, parts, wide))
        return false;
    for (int64_t k = 0; k < count; k++)
        out[k] = wide[k];
    return true;
}

static int32_t solve(ky_call *call, int64_t dtype, problem p, void *out) {
    int parts = dtype >= KY_COMPLEX64 ? 2 : 1;
    if (dtype < KY_FLOAT32) {
        ky_fail(call, "builtins:TypeError\0\0linear algebra takes only floating-point and complex arrays\x1e");
        return 1;
    }
    if (dtype == KY_FLOAT64 || dtype == KY_COMPLEX128)
        return !run_loop(call, &p, parts, out);
    ky_owner *slots[3] = {NULL, NULL, NULL};
    bool solved = run_widened(call, &p, parts, slots, out);
    ky_release(call, slots, 3);
    return !solved;
}

/* A problem that takes one square matrix to another. */
static problem square(const ky_loop *loops, const char *error, int64_t n, const void *a, int64_t row, int64_t column) {
    return (problem){loops, error, 1, {ky_matrix_of(a, n, n, row, column)}, {n}, .axes = 2, .rows = n, .columns = n};
}

int32_t ky_numpy_solve(ky_call *call, int64_t dtype, int64_t n, int64_t columns,
                       const void *a, int64_t a_row, int64_t a_column,
                       const void *b, int64_t b_row, int64_t b_column, void *out) {
    problem p = square(ky_routines.solve, LINALG_ERROR("Singular matrix"), n, a, a_row, a_column);
    p.input[p.inputs++] = ky_matrix_of(b, n, columns, b_row, b_column);
    p.columns = p.lengths[1] = columns;
    return solve(call, dtype, p, out);
}

int32_t ky_numpy_inv(ky_call *call, int64_t dtype, int64_t n, const void *a, int64_t row, int64_t column, void *out) {
    return solve(call, dtype, square(ky_routines.inv, LINALG_ERROR("Singular matrix"), n, a, row, column), out);
}

int32_t ky_numpy_det(ky_call *call, int64_t dtype, int64_t n, const void *a, int64_t row, int64_t column, void *out) {
    problem p = square(ky_routines.det, NULL, n, a, row, column);
    p.axes = 0;
    p.rows = p.columns = 1;
    return solve(call, dtype, p, out);
}

int32_t ky_numpy_cholesky(ky_call *call, int64_t dtype, int64_t upper, int64_t n,
                          const void *a, int64_t row, int64_t column, void *out) {
    const char *error = LINALG_ERROR("Matrix is not positive definite");
    return solve(call, dtype, square(ky_routines.cholesky[upper != 0], error, n, a, row, column), out);
}

int32_t ky_numpy_singular_values(ky_call *call, int64_t dtype, int64_t rows, int64_t columns,
                                 const void *a, int64_t row, int64_t column, void *out) {
    int64_t count = rows < columns ? rows : columns;
    problem p = {
        .loops = ky_routines.singular_values,
        .error = LINALG_ERROR("SVD did not converge"),
        .inputs = 1,
        .input = {ky_matrix_of(a, rows, columns, row, column)},
        .lengths = {rows, columns, count},
        .axes = 1,
        .rows = count,
        .columns = 1,
        .real = true,
    };
    return count ? solve(call, dtype, p, out) : 0;
}

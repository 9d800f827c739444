/* Matrix products. Inexact ones go to NumPy's loop, and so to its BLAS. Integers have no BLAS, and a vectorised loop
 * of our own is several times faster than NumPy's. */
#include <string.h>

#include "../float_flags.h"
#include "../items.h"
#include "routines.h"

#define GATHER(type)                                                                                                   \
    for (int64_t i = 0; i < m->rows; i++)                                                                              \
        for (int64_t j = 0; j < m->columns; j++)                                                                       \
            ((type *)copy)[i * m->columns + j] = ((const type *)m->data)[i * m->row + j * m->column]

/* Replace the matrix by a C-contiguous copy, which `slot` owns. */
static bool make_contiguous(ky_call *call, ky_owner **slot, int64_t itemsize, ky_matrix *m) {
    void *copy = ky_allocate(call, slot, itemsize, false, 2, m->rows, m->columns);
    if (!copy)
        return false;
    BY_SIZE(itemsize, GATHER)
    *m = (ky_matrix){copy, m->rows, m->columns, m->columns, 1};
    return true;
}

/* Given anything else, NumPy before 2.3 falls back on a plain triple loop. A matrix that meets only a vector is read
 * once, so copying it would not pay. */
static bool is_worth_copying(const ky_matrix *m, bool meets_vector) {
    if (m->rows == 1 || m->columns == 1)
        return m->row <= 0 || m->column <= 0;
    return !meets_vector && !(m->column == 1 && m->row >= m->columns) && !(m->row == 1 && m->column >= m->rows);
}

static bool multiply_inexact(ky_call *call, int64_t dtype, const ky_matrix *a, const ky_matrix *b, void *out) {
    int64_t size = ky_itemsize(dtype);
    const void *operands[] = {a->data, b->data, out};
    int64_t lengths[] = {1, a->rows, a->columns, b->columns};
    int64_t strides[] = {
        0, 0, 0, a->row * size, a->column * size, b->row * size, b->column * size, b->columns * size, size,
    };
    ky_loop_call product = {ky_routines.matmul + dtype, operands, lengths, strides};
    uint32_t earlier = ky_float_status() & KY_FLOAT_FLAGS; /* With Apple's Accelerate, the loop clears them. */
    bool ran = ky_run_with_room(call, ky_call_loop, &product);
    if (earlier)
        ky_add_float_flags(earlier);
    return ran;
}

/* Unsigned arithmetic wraps as NumPy's signed does. The rows of `b` are contiguous, and `out` starts as zeros. */
#define EXACT_PRODUCT(name, type, wide, add, times)                                                                    \
    static void name(ky_matrix a, ky_matrix b, type *restrict out) {                                                   \
        for (int64_t i = 0; i < a.rows; i++, out += b.columns) {                                                       \
            const type *left = (const type *)a.data + i * a.row, *right = b.data;                                      \
            if (b.columns == 1) {                                                                                      \
                type total = 0;                                                                                        \
                for (int64_t k = 0; k < a.columns; k++)                                                                \
                    total add (wide)left[k * a.column] times (wide)right[k * b.row];                                   \
                *out = total;                                                                                          \
                continue;                                                                                              \
            }                                                                                                          \
            for (int64_t k = 0; k < a.columns; k++, right += b.row) {                                                  \
                wide factor = left[k * a.column];                                                                      \
                for (int64_t j = 0; j < b.columns; j++)                                                                \
                    out[j] add factor times (wide)right[j];                                                            \
            }                                                                                                          \
        }                                                                                                              \
    }

EXACT_PRODUCT(multiply_bools, uint8_t, bool, |=, &)
EXACT_PRODUCT(multiply_8, uint8_t, uint32_t, +=, *)
EXACT_PRODUCT(multiply_16, uint16_t, uint32_t, +=, *)
EXACT_PRODUCT(multiply_32, uint32_t, uint32_t, +=, *)
EXACT_PRODUCT(multiply_64, uint64_t, uint64_t, +=, *)

static void multiply_exact(int64_t dtype, const ky_matrix *a, const ky_matrix *b, void *out) {
    memset(out, 0, a->rows * b->columns * ky_itemsize(dtype));
    switch (dtype == KY_BOOLEAN ? 0 : ky_itemsize(dtype)) {
    case 0: multiply_bools(*a, *b, out); break;
    case 1: multiply_8(*a, *b, out); break;
    case 2: multiply_16(*a, *b, out); break;
    case 4: multiply_32(*a, *b, out); break;
    default: multiply_64(*a, *b, out);
    }
}

int32_t ky_numpy_matmul(ky_call *call, int64_t dtype, int64_t rows, int64_t inner, int64_t columns,
                        const void *a, int64_t a_row, int64_t a_column,
                        const void *b, int64_t b_row, int64_t b_column, void *out) {
    int64_t size = ky_itemsize(dtype);
    if (!rows || !inner || !columns) {
        memset(out, 0, rows * columns * size);
        return 0;
    }
    ky_matrix left = ky_matrix_of(a, rows, inner, a_row, a_column);
    ky_matrix right = ky_matrix_of(b, inner, columns, b_row, b_column);
    bool inexact = dtype >= KY_FLOAT32;
    bool copy_left = inexact && is_worth_copying(&left, columns == 1);
    bool copy_right = inexact ? is_worth_copying(&right, rows == 1) : right.column != 1;
    ky_owner *copies[2] = {NULL, NULL};
    bool ready = (!copy_left || make_contiguous(call, copies, size, &left)) &&
                 (!copy_right || make_contiguous(call, copies + 1, size, &right));
    if (ready && inexact)
        ready = multiply_inexact(call, dtype, &left, &right, out);
    else if (ready)
        multiply_exact(dtype, &left, &right, out);
    ky_release(call, copies, 2);
    return !ready;
}

/* NumPy's inner loops and sort functions. ../python/numpy.c looks them up before a kernel that needs them can run. */
#ifndef KY_ROUTINES_H
#define KY_ROUTINES_H

#include "../core.h"

/* A generalised ufunc's loop. `lengths` has the number of problems and then each core dimension. `strides` has, in
 * bytes, each operand's stride between problems and then each operand's core strides. */
typedef struct {
    void (*function)(const void **operands, const int64_t *lengths, const int64_t *strides, void *data);
    void *data;
} ky_loop;

/* Run a loop over `rank` outer axes. The further arguments are int64_t: the outer lengths, the `cores` core lengths,
 * and for each of `count` operands its number of axes, its address, its item size and its strides in elements.
 * `error` is for ky_fail if the loop raises the invalid flag, or "" to ignore its flags, or NULL to leave them set.
 * Return 0, or 1 after failing. */
int32_t ky_run_loop(ky_call *call, const ky_loop *loop, const char *error, int64_t rank, int64_t cores, int64_t count,
                    ...);
/* Run an elementwise loop on one item of each operand, which lie KY_CELL bytes apart. */
#define KY_CELL 16
void ky_run_loop_once(const ky_loop *loop, char *cells, int64_t count);

typedef ky_loop ky_loops[KY_COMPLEX128 + 1]; /* by ky_dtype; only the inexact ones are there */

typedef struct {
    ky_loops matmul;
    /* By stability and ky_dtype. */
    int (*sort[2][KY_COMPLEX128 + 1])(void *values, int64_t n, void *array);
    int (*argsort[2][KY_COMPLEX128 + 1])(const void *values, int64_t *indices, int64_t n, void *array);
} ky_routine_table;

extern ky_routine_table ky_routines;

/* Call `routine(argument)` with enough stack for any of NumPy's routines, or fail and return false. */
bool ky_run_with_room(ky_call *call, void (*routine)(void *), void *argument);

typedef struct {
    const ky_loop *loop;
    const void **operands;
    const int64_t *lengths, *strides;
} ky_loop_call;

static inline void ky_call_loop(void *argument) {
    const ky_loop_call *c = argument;
    c->loop->function(c->operands, c->lengths, c->strides, c->loop->data);
}

typedef struct {
    const void *data;
    int64_t rows, columns;
    int64_t row, column; /* strides, in elements */
} ky_matrix;

/* The stride of an axis of length 1 means nothing, but BLAS is chosen by strides: make it the contiguous one. */
static inline ky_matrix ky_matrix_of(const void *data, int64_t rows, int64_t columns, int64_t row, int64_t column) {
    if (columns == 1)
        column = 1;
    if (rows == 1)
        row = columns * column;
    return (ky_matrix){data, rows, columns, row, column};
}

#endif

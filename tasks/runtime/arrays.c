/* Work on views that is the same for every kernel: testing for overlap, copying, reshaping and small products.
 * Lengths and strides come as int64_t variadic arguments, which keeps the calls in a kernel short. */
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "kernelyard.h"

#define MAX_AXES 64

typedef struct {
    intptr_t start, low, high; /* `high` is just past the last byte */
    int64_t itemsize, strides[MAX_AXES];
} view;

static void read_numbers(va_list *arguments, int64_t count, int64_t *numbers) {
    for (int64_t k = 0; k < count; k++) numbers[k] = va_arg(*arguments, int64_t);
}

static uint64_t gcd(uint64_t x, uint64_t y) { return y ? gcd(y, x % y) : x; }

static void read_view(va_list *arguments, int64_t ndim, const int64_t *shape, view *v) {
    v->start = v->low = (intptr_t)va_arg(*arguments, void *);
    v->itemsize = va_arg(*arguments, int64_t);
    v->high = v->start + v->itemsize;
    for (int64_t k = 0; k < ndim; k++) {
        int64_t stride = va_arg(*arguments, int64_t);
        v->strides[k] = shape[k] > 1 ? stride * v->itemsize : 0;
        *(v->strides[k] < 0 ? &v->low : &v->high) += v->strides[k] * (shape[k] - 1);
    }
}

static int same_view(int64_t ndim, const view *x, const view *y) {
    return x->start == y->start && x->itemsize == y->itemsize &&
           memcmp(x->strides, y->strides, (size_t)ndim * sizeof(int64_t)) == 0;
}

/* Whether two views certainly share no byte: their extents do not meet, or they take turns, as two columns do. */
static int apart(int64_t ndim, const view *x, const view *y) {
    if (x->high <= y->low || y->high <= x->low) return 1;
    uint64_t spacing = 0;
    for (int64_t k = 0; k < 2 * ndim; k++) {
        int64_t stride = k < ndim ? x->strides[k] : y->strides[k - ndim];
        spacing = gcd((uint64_t)(stride < 0 ? -stride : stride), spacing);
    }
    if (spacing == 0) return 0;
    int64_t gap = (y->start - x->start) % (int64_t)spacing;
    gap += gap < 0 ? (int64_t)spacing : 0;
    return gap >= x->itemsize && gap + y->itemsize <= (int64_t)spacing;
}

/* Whether storing into a destination, element by element, may change what is yet to be read from one of `count`
 * sources. The arguments are the lengths, then an address, an item size and strides for the destination and for each
 * source. It may say yes needlessly, but not for a source that is the destination itself. */
int32_t ky_overlaps(int64_t ndim, int64_t count, ...) {
    va_list arguments;
    va_start(arguments, count);
    int64_t shape[MAX_AXES];
    view destination, source;
    read_numbers(&arguments, ndim, shape);
    for (int64_t k = 0; k < ndim; k++)
        if (shape[k] == 0) count = 0;
    read_view(&arguments, ndim, shape, &destination);
    int found = 0;
    while (!found && count--) {
        read_view(&arguments, ndim, shape, &source);
        found = !same_view(ndim, &destination, &source) && !apart(ndim, &destination, &source);
    }
    va_end(arguments);
    return found;
}

#define COPY_ROW(type) \
    case sizeof(type): \
        if (from_step == 0 && to_step == sizeof(type)) \
            for (int64_t k = 0; k < n; k++) ((type *)to)[k] = *(const type *)from; \
        else \
            for (int64_t k = 0; k < n; k++) *(type *)(to + k * to_step) = *(const type *)(from + k * from_step); \
        break

typedef struct {
    uint32_t halves[2];
} eight_bytes; /* as loosely aligned as a complex64 */
typedef struct {
    uint64_t halves[2];
} sixteen_bytes;

static void copy_row(char *restrict to, const char *restrict from, int64_t itemsize, int64_t n, int64_t to_step,
                     int64_t from_step) {
    if (to_step == itemsize && from_step == itemsize) {
        memcpy(to, from, (size_t)(n * itemsize));
        return;
    }
    switch (itemsize) {
        COPY_ROW(uint8_t);
        COPY_ROW(uint16_t);
        COPY_ROW(uint32_t);
        COPY_ROW(eight_bytes);
        COPY_ROW(sixteen_bytes);
    }
}

static void copy_axes(char *to, const char *from, int64_t itemsize, int64_t ndim, const int64_t *shape,
                      const int64_t *to_steps, const int64_t *from_steps) {
    if (ndim == 1) return copy_row(to, from, itemsize, shape[0], to_steps[0], from_steps[0]);
    for (int64_t k = 0; k < shape[0]; k++)
        copy_axes(to + k * to_steps[0], from + k * from_steps[0], itemsize, ndim - 1, shape + 1, to_steps + 1,
                  from_steps + 1);
}

/* Axes that both views step through evenly become one, so that the rows are as long as they can be. */
static void copy_view(const view *to, const view *from, int64_t ndim, const int64_t *lengths) {
    int64_t shape[MAX_AXES + 1], to_steps[MAX_AXES + 1], from_steps[MAX_AXES + 1], last = 0;
    shape[0] = 1, to_steps[0] = from_steps[0] = 0;
    for (int64_t k = 0; k < ndim; k++) {
        if (lengths[k] == 1) continue;
        int even = to_steps[last] == to->strides[k] * lengths[k] && from_steps[last] == from->strides[k] * lengths[k];
        if (shape[last] > 1 && !even) shape[++last] = 1;
        shape[last] *= lengths[k], to_steps[last] = to->strides[k], from_steps[last] = from->strides[k];
    }
    copy_axes((char *)to->start, (const char *)from->start, to->itemsize, last + 1, shape, to_steps, from_steps);
}

/* Copy one view to another, which may overlap it. The arguments are as for ky_overlaps, with one source. */
int32_t ky_copy(ky_call *call, int64_t ndim, ...) {
    va_list arguments;
    va_start(arguments, ndim);
    int64_t shape[MAX_AXES], size = 1;
    view to, from, staged;
    read_numbers(&arguments, ndim, shape);
    read_view(&arguments, ndim, shape, &to);
    read_view(&arguments, ndim, shape, &from);
    va_end(arguments);
    for (int64_t k = ndim - 1; k >= 0; k--) staged.strides[k] = size * to.itemsize, size *= shape[k];
    if (size == 0 || same_view(ndim, &to, &from)) return 0;

    ky_owner *owner = NULL;
    if (!apart(ndim, &to, &from)) {
        staged.itemsize = to.itemsize;
        staged.start = (intptr_t)ky_allocate(call, &owner, to.itemsize, 0, 1, size);
        if (!staged.start) return 1;
        copy_view(&staged, &from, ndim, shape);
    }
    copy_view(&to, owner ? &staged : &from, ndim, shape);
    if (owner) ky_release(call, &owner, 1);
    return 0;
}

#define SMALL_MATMUL(type) \
    for (int64_t i = 0; i < rows; i++) \
        _Pragma("clang loop vectorize(disable) unroll(disable)") for (int64_t j = 0; j < columns; j++) { \
            type total = 0; \
            _Pragma("clang loop vectorize(disable) unroll(disable)") for (int64_t k = 0; k < inner; k++) \
                total += ((const type *)a)[i * a_row + k * a_column] * ((const type *)b)[k * b_row + j * b_column]; \
            ((type *)out)[i * columns + j] = total; \
        }

/* As ky_numpy_matmul, for real matrices so small that plain loops finish before BLAS has started. */
int32_t ky_small_matmul(ky_call *call, int64_t dtype, int64_t rows, int64_t inner, int64_t columns, const void *a,
                        int64_t a_row, int64_t a_column, const void *b, int64_t b_row, int64_t b_column, void *out) {
    (void)call;
    if (dtype == KY_FLOAT32) {
        SMALL_MATMUL(float)
    } else {
        SMALL_MATMUL(double)
    }
    return 0;
}

/* The stride of one axis of a view reshaped in C order or, for axis -1, whether that needs no copy. The arguments
 * are the old lengths, the old strides and the new lengths, which hold as many elements. */
int64_t ky_restride(int64_t axis, int64_t ndim, int64_t new_ndim, ...) {
    va_list arguments;
    va_start(arguments, new_ndim);
    int64_t numbers[3 * MAX_AXES];
    read_numbers(&arguments, 2 * ndim + new_ndim, numbers);
    va_end(arguments);
    const int64_t *shape = numbers, *strides = numbers + ndim, *wanted = numbers + 2 * ndim;
    for (int64_t k = 0; k < ndim; k++)
        if (shape[k] == 0) return 1;

    /* From the last axis back, each new axis takes its elements from a run that is `left` long and `step` apart. */
    int64_t old = ndim, left = 1, step = 1, answer = 1;
    for (int64_t k = new_ndim - 1; k >= 0; k--) {
        while (wanted[k] > 1 && left % wanted[k] != 0 && old-- > 0) {
            if (shape[old] == 1) continue;
            if (left == 1) step = strides[old];
            else if (strides[old] != step * left) return 0;
            left *= shape[old];
        }
        if (k == axis) answer = step;
        if (wanted[k] > 1) left /= wanted[k], step *= wanted[k];
    }
    return answer;
}

/* Views, as a kernel hands them to the runtime: as int64_t variadic arguments, which keeps its calls short. The lengths
 * come first, and then an address, an item size and strides for each view. */
#ifndef KY_VIEWS_H
#define KY_VIEWS_H

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "kernelyard.h"

#define MAX_AXES 64

typedef struct {
    intptr_t start, low, high; /* `high` is just past the last byte */
    int64_t itemsize, strides[MAX_AXES]; /* in bytes */
} view;

static inline void read_numbers(va_list *arguments, int64_t count, int64_t *numbers) {
    for (int64_t k = 0; k < count; k++) numbers[k] = va_arg(*arguments, int64_t);
}

static inline uint64_t gcd(uint64_t x, uint64_t y) { return y ? gcd(y, x % y) : x; }

static inline void read_view(va_list *arguments, int64_t ndim, const int64_t *shape, view *v) {
    v->start = v->low = (intptr_t)va_arg(*arguments, void *);
    v->itemsize = va_arg(*arguments, int64_t);
    v->high = v->start + v->itemsize;
    for (int64_t k = 0; k < ndim; k++) {
        int64_t stride = va_arg(*arguments, int64_t);
        v->strides[k] = shape[k] > 1 ? stride * v->itemsize : 0;
        *(v->strides[k] < 0 ? &v->low : &v->high) += v->strides[k] * (shape[k] - 1);
    }
}

static inline int same_view(int64_t ndim, const view *x, const view *y) {
    return x->start == y->start && x->itemsize == y->itemsize &&
           memcmp(x->strides, y->strides, (size_t)ndim * sizeof(int64_t)) == 0;
}

/* Whether two views certainly share no byte: their extents do not meet, or they take turns, as two columns do. */
static inline int apart(int64_t ndim, const view *x, const view *y) {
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

#endif

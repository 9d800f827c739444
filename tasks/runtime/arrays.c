/* Questions about views that are asked before a loop, and the copy that follows an overlapping assignment.
 * Lengths and strides come as int64_t variadic arguments, which keeps the calls in a kernel short. */
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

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

/* Whether two views whose extents meet take turns all the same, as two columns of a matrix do. */
static int interleaved(int64_t ndim, const view *x, const view *y) {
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
        if (source.high <= destination.low || destination.high <= source.low) continue;
        int same = source.start == destination.start && source.itemsize == destination.itemsize &&
                   memcmp(source.strides, destination.strides, (size_t)ndim * sizeof(int64_t)) == 0;
        found = !same && !interleaved(ndim, &destination, &source);
    }
    va_end(arguments);
    return found;
}

static const char *scatter(char *to, const char *from, int64_t itemsize, int64_t ndim, const int64_t *shape,
                           const int64_t *strides) {
    if (ndim == 0 || (ndim == 1 && strides[0] == 1)) {
        size_t bytes = (size_t)(ndim ? itemsize * shape[0] : itemsize);
        memcpy(to, from, bytes);
        return from + bytes;
    }
    for (int64_t k = 0; k < shape[0]; k++, to += strides[0] * itemsize) {
        if (ndim == 1 && itemsize == 8) memcpy(to, from, 8), from += 8;
        else from = scatter(to, from, itemsize, ndim - 1, shape + 1, strides + 1);
    }
    return from;
}

/* Copy C-ordered elements into a view. The arguments are its lengths, then its strides. */
void ky_scatter(void *destination, const void *source, int64_t itemsize, int64_t ndim, ...) {
    va_list arguments;
    va_start(arguments, ndim);
    int64_t numbers[2 * MAX_AXES];
    read_numbers(&arguments, 2 * ndim, numbers);
    va_end(arguments);
    scatter(destination, source, itemsize, ndim, numbers, numbers + ndim);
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

/* Work on views that is the same for every kernel: testing for overlap, and reshaping. */
#include "views.h"

/* Whether storing into a destination, element by element, may change what is yet to be read from one of `count`
 * sources. The destination is the first view. It may say yes needlessly, but not for a source that is the destination
 * itself. */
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

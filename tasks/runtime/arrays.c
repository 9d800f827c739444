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

/* The stride of one axis of a new array whose axes are in the order of `count` others, its models. The arguments are its
 * lengths, and then each model's distance between elements along each axis, or -1 where it has no say.
 *
 * This is NumPy's insertion sort, which its iterator runs from the last axis and its other functions from the first.
 * Two axes change places only if every model that has a say in both agrees. */
int64_t ky_sorted_stride(int64_t axis, int64_t from_last, int64_t ndim, int64_t count, ...) {
    va_list arguments;
    va_start(arguments, count);
    int64_t shape[MAX_AXES], steps[MAX_AXES], placed[MAX_AXES];
    uint64_t keep[MAX_AXES], swap[MAX_AXES]; /* For each axis, a bit for each later one. */
    read_numbers(&arguments, ndim, shape);
    for (int64_t k = 0; k < ndim; k++) keep[k] = swap[k] = 0;
    while (count--) {
        read_numbers(&arguments, ndim, steps);
        for (int64_t i = 0; i < ndim; i++)
            for (int64_t j = i + 1; j < ndim; j++)
                if (steps[i] >= 0 && steps[j] >= 0) (steps[i] < steps[j] ? swap : keep)[i] |= (uint64_t)1 << j;
    }
    va_end(arguments);

    for (int64_t n = 0; n < ndim; n++) {
        int64_t next = from_last ? ndim - 1 - n : n, place = n;
        for (int64_t k = n - 1; k >= 0; k--) {
            int64_t outer = from_last ? next : placed[k], inner = from_last ? placed[k] : next;
            if (keep[outer] >> inner & 1) break;
            if (swap[outer] >> inner & 1) place = k;
        }
        for (int64_t k = n; k > place; k--) placed[k] = placed[k - 1];
        placed[place] = next;
    }
    uint64_t stride = 1;
    for (int64_t k = from_last ? 0 : ndim - 1; placed[k] != axis; k += from_last ? 1 : -1)
        stride *= (uint64_t)shape[placed[k]];
    return (int64_t)stride;
}

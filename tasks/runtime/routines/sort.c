/* NumPy's sorts: vectorised where the CPU allows, and with its order among NaNs and ties. */
#include "routines.h"

/* They fail only for want of working memory. For numbers they ignore their last argument, the array. */
static int32_t check(ky_call *call, int status) {
    if (status < 0)
        ky_fail(call, "builtins:MemoryError\0\0");
    return status < 0;
}

int32_t ky_numpy_sort(ky_call *call, int64_t dtype, int64_t stable, int64_t n, void *values) {
    return n > 1 && check(call, ky_routines.sort[stable != 0][dtype](values, n, NULL));
}

int32_t ky_numpy_argsort(ky_call *call, int64_t dtype, int64_t stable, int64_t n, const void *values, int64_t *out) {
    for (int64_t k = 0; k < n; k++)
        out[k] = k;
    return n > 1 && check(call, ky_routines.argsort[stable != 0][dtype](values, out, n, NULL));
}

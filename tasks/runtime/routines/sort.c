/* NumPy's sorts: vectorised where the CPU allows, and with its order among NaNs and ties. */
#include "../float_flags.h"
#include "routines.h"

typedef struct {
    int64_t dtype, n;
    bool stable;
    void *values;
    int64_t *indices; /* NULL to sort the values themselves */
    int status;
} sorting;

/* For numbers they ignore their last argument, the array. */
static void call_sort(void *argument) {
    sorting *s = argument;
    uint32_t earlier = ky_take_float_flags();
    s->status = s->indices ? ky_routines.argsort[s->stable][s->dtype](s->values, s->indices, s->n, NULL)
                           : ky_routines.sort[s->stable][s->dtype](s->values, s->n, NULL);
    ky_take_float_flags(); /* Comparing a NaN is no error here. */
    ky_add_float_flags(earlier);
}

/* They fail only for want of working memory. */
static int32_t sort(ky_call *call, sorting s) {
    if (!ky_run_with_room(call, call_sort, &s))
        return 1;
    if (s.status < 0)
        ky_fail(call, "builtins:MemoryError\0\0");
    return s.status < 0;
}

int32_t ky_numpy_sort(ky_call *call, int64_t dtype, int64_t stable, int64_t n, void *values) {
    return n > 1 && sort(call, (sorting){dtype, n, stable, values});
}

int32_t ky_numpy_argsort(ky_call *call, int64_t dtype, int64_t stable, int64_t n, const void *values, int64_t *out) {
    for (int64_t k = 0; k < n; k++)
        out[k] = k;
    return n > 1 && sort(call, (sorting){dtype, n, stable, (void *)values, out});
}

/* NumPy's partition. Its order within each side depends on the release and the CPU, and NumPy offers it only as a
 * method of arrays. So this takes the GIL to make the call, and NumPy gives that up again while it works. */
#include <string.h>

#include "../float_flags.h"
#include "../python/module.h"

static PyObject *wrapped(int64_t dtype, int ndim, const int64_t *lengths, const void *data) {
    PyArray_Descr *descr = ky_numpy.descrs[dtype];
    Py_IncRef(&descr->head);
    return ky_numpy.NewFromDescr(ky_numpy.array_type, descr, ndim, lengths, NULL, (void *)data, NPY_ARRAY_WRITEABLE, 0);
}

/* The positions are in range, so it fails only for want of memory. `out` is NULL to move the values themselves. */
static int32_t partition(ky_call *call, int64_t dtype, int64_t rows, int64_t n, int64_t count, const int64_t *kth,
                         const void *values, int64_t *out) {
    if (!rows || !n)
        return 0;
    uint32_t earlier = ky_take_float_flags();
    int lock = PyGILState_Ensure();
    PyObject *matrix = wrapped(dtype, 2, (int64_t[]){rows, n}, values);
    PyObject *positions = matrix ? wrapped(KY_INT64, 1, &count, kth) : NULL;
    const char *method = out ? "argpartition" : "partition";
    PyObject *result = positions ? PyObject_CallMethod(matrix, method, "O", positions) : NULL;
    if (!result)
        PyErr_Clear();
    else if (out)
        memcpy(out, ((PyArrayObject *)result)->data, rows * n * sizeof *out);
    Py_DecRef(result);
    Py_DecRef(positions);
    Py_DecRef(matrix);
    PyGILState_Release(lock);
    ky_take_float_flags(); /* Comparing a NaN is no error here. */
    ky_add_float_flags(earlier);
    if (!result)
        ky_fail(call, "builtins:MemoryError\0\0");
    return !result;
}

int32_t ky_numpy_partition(ky_call *call, int64_t dtype, int64_t rows, int64_t n, int64_t count, const int64_t *kth,
                           void *values) {
    return partition(call, dtype, rows, n, count, kth, values, NULL);
}

int32_t ky_numpy_argpartition(ky_call *call, int64_t dtype, int64_t rows, int64_t n, int64_t count, const int64_t *kth,
                              const void *values, int64_t *out) {
    return partition(call, dtype, rows, n, count, kth, values, out);
}

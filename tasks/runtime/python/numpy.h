/* The part of NumPy 2's binary interface that we use. A struct here may stop before its last fields. */
#ifndef KY_NUMPY_H
#define KY_NUMPY_H

#include "../core.h"
#include "cpython.h"

/* NumPy's type numbers. */
enum {
    NPY_BOOL, NPY_BYTE, NPY_UBYTE, NPY_SHORT, NPY_USHORT, NPY_INT, NPY_UINT, NPY_LONG, NPY_ULONG, NPY_LONGLONG,
    NPY_ULONGLONG, NPY_FLOAT, NPY_DOUBLE, NPY_LONGDOUBLE, NPY_CFLOAT, NPY_CDOUBLE, NPY_CLONGDOUBLE,
    NPY_VOID = 20, NPY_HALF = 23
};

enum {
    NPY_ARRAY_C_CONTIGUOUS = 1, NPY_ARRAY_F_CONTIGUOUS = 2, NPY_ARRAY_ALIGNED = 0x100, NPY_ARRAY_WRITEABLE = 0x400
};

typedef struct {
    PyObject head;
    PyObject *scalar_type;
    char kind, code, byte_order, unused;
    int number;
    uint64_t flags;
    int64_t itemsize;
} PyArray_Descr;

typedef struct {
    PyObject head;
    char *data;
    int ndim;
    int64_t *lengths, *strides;
    PyObject *base;
    PyArray_Descr *descr;
    int flags;
} PyArrayObject;

/* One record. */
typedef struct {
    PyObject head;
    Py_ssize_t size;
    char *data;
    PyArray_Descr *descr;
    int flags;
} PyVoidScalarObject;

typedef struct {
    PyObject head;
    int inputs, outputs, operands, identity;
    void **functions, **data;
    int loops, reserved;
    const char *name, *types, *doc;
    void *memory;
    PyObject *kept, *user_loops;
    int core_enabled, distinct_dimensions;
    int *core_ranks, *core_dimensions, *core_offsets;
    char *core_signature;
    void *type_resolver, *dict, *vectorcall, *unused;
    uint32_t *operand_flags, iterator_flags;
} PyUFuncObject;

typedef PyUFuncObject *PyUFunc_FromFuncAndDataAndSignature(void **functions, void **data, const char *types, int loops,
                                                           int inputs, int outputs, int identity, const char *name,
                                                           const char *doc, int unused, const char *signature);

typedef struct {
    const char *name;
    int inputs, outputs, casting, flags;
    PyObject **dtype_classes;
    PySlot *slots;
} PyArrayMethod_Spec;

typedef int PyUFunc_AddLoopFromSpec(PyUFuncObject *, PyArrayMethod_Spec *);

typedef struct {
    PyUFuncObject *caller;
    PyObject *method;
    PyArray_Descr **descrs;
} PyArrayMethod_Context;

typedef struct {
    void *free, *clone, *reserved[2];
} NpyAuxData;

enum { PyUFunc_MinusOne = 2, PyUFunc_None = -1 }; /* The identities 0 and 1 are their own codes. */
enum { NPY_NO_CASTING = 0 };
enum { NPY_METH_IS_REORDERABLE = 8 };
enum { NPY_METH_get_loop = 3, NPY_METH_get_reduction_initial = 4 };
enum { NPY_ITER_REDUCE_OK = 0x80, NPY_ITER_READWRITE = 0x10000, NPY_ITER_UPDATEIFCOPY = 0x800000 };

typedef struct {
    void *casts[21], *others[12];
    void *sort[3], *argsort[3];
} PyArray_ArrFuncs;

enum { NPY_QUICKSORT = 0, NPY_STABLESORT = 2 };

typedef struct {
    PyObject *array_type, *scalar_type, *record_type;
    PyArray_Descr *descrs[KY_COMPLEX128 + 1]; /* by ky_dtype */
    PyArray_Descr *(*DescrFromScalar)(PyObject *);
    PyObject *(*Scalar)(const void *, PyArray_Descr *, PyObject *);
    PyObject *(*NewFromDescr)(PyObject *, PyArray_Descr *, int, const int64_t *, const int64_t *, void *, int, void *);
    int (*SetBaseObject)(PyObject *, PyObject *);
    PyArray_ArrFuncs *(*GetArrFuncs)(const PyArray_Descr *);
} ky_numpy_api;

extern ky_numpy_api ky_numpy;

/* Fill `ky_numpy`, or return false with an exception set. */
bool ky_import_numpy(void);

/* The ky_dtype of a type number, or -1. */
static inline int ky_dtype_of(int number) {
    enum { LONG = sizeof(long) == 8 ? KY_INT64 : KY_INT32, ULONG = sizeof(long) == 8 ? KY_UINT64 : KY_UINT32 };
    static const int8_t dtypes[] = {KY_BOOLEAN, KY_INT8, KY_UINT8,     KY_INT16,     KY_UINT16, KY_INT32,
                                    KY_UINT32,  LONG,    ULONG,        KY_INT64,     KY_UINT64, KY_FLOAT32,
                                    KY_FLOAT64, -1,      KY_COMPLEX64, KY_COMPLEX128};
    return (unsigned)number < sizeof dtypes ? dtypes[number] : -1;
}

#endif

/* Find NumPy's C functions, and the inner loops that ../routines runs. */
#include "../routines/routines.h"
#include "module.h"

#define NUMPY_2_ABI 0x02000000

ky_numpy_api ky_numpy;
ky_routine_table ky_routines;

PyObject *ky_import_attribute(const char *module_name, const char *name) {
    PyObject *module = PyImport_ImportModule(module_name);
    PyObject *attribute = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_DecRef(module);
    return attribute;
}

bool ky_import_numpy(void) {
    PyObject *capsule = ky_import_attribute("numpy._core._multiarray_umath", "_ARRAY_API");
    void **api = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    Py_DecRef(capsule);
    if (!api)
        return false;
    unsigned version = ((unsigned (*)(void))api[0])();
    if (version != NUMPY_2_ABI) {
        PyErr_Format(PyExc_ImportError, "these kernels need NumPy 2, and this NumPy has ABI version 0x%x", version);
        return false;
    }
    ky_numpy.array_type = api[2];
    ky_numpy.scalar_type = api[10];
    ky_numpy.record_type = api[39];
    ky_numpy.DescrFromScalar = api[57];
    ky_numpy.Scalar = api[60];
    ky_numpy.NewFromDescr = api[94];
    ky_numpy.SetBaseObject = api[282];
    ky_numpy.GetArrFuncs = api[365];
    /* Of two C types with one width, NumPy's sized name is that of `long`. */
    for (int number = 0; number <= NPY_CDOUBLE; number++) {
        int dtype = ky_dtype_of(number);
        if (dtype >= 0 && (!ky_numpy.descrs[dtype] || number == NPY_LONG || number == NPY_ULONG))
            ky_numpy.descrs[dtype] = ((PyArray_Descr *(*)(int))api[45])(number);
    }
    return true;
}

static bool missing(const char *routine) {
    PyErr_Format(PyExc_ImportError, "this version of NumPy does not offer the `%s` that the kernel needs", routine);
    return false;
}

static bool find_loop(const PyUFuncObject *ufunc, int dtype, ky_loop *loop) {
    for (int k = 0; k < ufunc->loops; k++) {
        if (ky_dtype_of(ufunc->types[k * ufunc->operands]) == dtype && ufunc->functions[k]) {
            *loop = (ky_loop){ufunc->functions[k], ufunc->data ? ufunc->data[k] : NULL};
            return true;
        }
    }
    return missing(ufunc->name);
}

/* Find a ufunc's loops for the inexact dtypes. NumPy's modules are never unloaded, so the loops stay. */
static bool find_loops(const char *module, const char *name, ky_loop loops[]) {
    PyObject *ufunc = ky_import_attribute(module, name);
    bool found = ufunc;
    for (int dtype = KY_FLOAT32; found && dtype <= KY_COMPLEX128; dtype++)
        found = find_loop((PyUFuncObject *)ufunc, dtype, loops + dtype);
    Py_DecRef(ufunc);
    return found;
}

static bool find_sorts(void) {
    for (int dtype = 0; dtype <= KY_COMPLEX128; dtype++) {
        PyArray_ArrFuncs *functions = ky_numpy.GetArrFuncs(ky_numpy.descrs[dtype]);
        for (int stable = 0; stable < 2; stable++) {
            int kind = stable ? NPY_STABLESORT : NPY_QUICKSORT;
            if (!functions->sort[kind] || !functions->argsort[kind])
                return missing("sort");
            ky_routines.sort[stable][dtype] = functions->sort[kind];
            ky_routines.argsort[stable][dtype] = functions->argsort[kind];
        }
    }
    return true;
}

bool ky_find_routines(uint32_t flags) {
    static uint32_t found;
    uint32_t wanted = flags & ~found;
    if ((wanted & KY_USES_MATMUL && !find_loops("numpy._core._multiarray_umath", "matmul", ky_routines.matmul)) ||
        (wanted & KY_USES_SORT && !find_sorts()))
        return false;
    found |= wanted;
    return true;
}

/* Find the inner loops that a kernel runs. Only the table refers to this, so a package without any does not hold it. */
#include <string.h>

#include "../routines/routines.h"
#include "module.h"

static const char *after(const char *text) { return text + strlen(text) + 1; }

static bool has_signature(PyObject *ufunc, const char *wanted) {
    PyObject *found = PyObject_GetAttrString(ufunc, "signature"), *expected = Py_BuildValue("z", *wanted ? wanted : NULL);
    bool same = found && expected && PyObject_RichCompareBool(found, expected, Py_EQ) == 1;
    Py_DecRef(found);
    Py_DecRef(expected);
    return same;
}

static bool take_loop(const PyUFuncObject *ufunc, const char *dtypes, ky_loop *loop) {
    int count = strlen(dtypes);
    for (int k = 0; ufunc->operands == count && ufunc->functions && k < ufunc->loops; k++) {
        int same = 0;
        while (same < count && ky_dtype_of(ufunc->types[k * count + same]) == dtypes[same] - 'a')
            same++;
        if (same == count && ufunc->functions[k]) {
            *loop = (ky_loop){ufunc->functions[k], ufunc->data ? ufunc->data[k] : NULL};
            return true;
        }
    }
    return false;
}

static bool find(const char *description, PyObject *ufunc_type, ky_loop *loop) {
    const char *dtypes = after(description);
    for (const char *place = after(dtypes); *place; place = after(after(after(place)))) {
        PyObject *module = PyImport_ImportModule(place);
        if (!module)
            return false;
        PyObject *ufunc = PyObject_GetAttrString(module, after(place));
        Py_DecRef(module);
        /* The reference is kept, since the ufunc may own the loop's data. */
        if (ufunc && ufunc->type == ufunc_type && has_signature(ufunc, after(after(place))) &&
            take_loop((PyUFuncObject *)ufunc, dtypes, loop))
            return true;
        Py_DecRef(ufunc);
        PyErr_Clear();
    }
    PyErr_Format(PyExc_ImportError, "%s", description);
    return false;
}

bool ky_find_loops(const ky_loop_list *list) {
    PyObject *ufunc_type = ky_import_attribute("numpy", "ufunc");
    bool found = ufunc_type;
    for (int k = 0; found && k < list->count; k++) {
        ky_loop *loop = (ky_loop *)ky_follow(&list->rows[k].loop);
        found = loop->function || find(ky_follow(&list->rows[k].description), ufunc_type, loop);
    }
    Py_DecRef(ufunc_type);
    return found;
}

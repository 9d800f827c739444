/* The extension module. Importing it reads none of the table: shipped/library.py asks for a kernel on first use. */
#include <string.h>

#include "module.h"

static int first_not_before(const char *name) {
    int low = 0, high = ky_export_count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (strcmp(ky_follow(&ky_exports[middle].name), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* exports([name]) -> [(number, name, group, primary)] */
static PyObject *list_exports(PyObject *module, PyObject *arguments) {
    const char *wanted = NULL;
    if (!PyArg_ParseTuple(arguments, "|s", &wanted))
        return NULL;
    PyObject *list = PyList_New(0);
    for (int k = wanted ? first_not_before(wanted) : 0; list && k < ky_export_count; k++) {
        const ky_export *export = ky_exports + k;
        const char *name = ky_follow(&export->name);
        if (wanted && strcmp(name, wanted))
            break;
        if (!ky_append(list, Py_BuildValue("issi", k, name, ky_follow(&export->group), export->primary))) {
            Py_DecRef(list);
            return NULL;
        }
    }
    return list;
}

/* description(number) -> str */
static PyObject *describe(PyObject *module, PyObject *arguments) {
    int index;
    if (!PyArg_ParseTuple(arguments, "i", &index))
        return NULL;
    if (index < 0 || index >= ky_export_count)
        return PyErr_Format(PyExc_ValueError, "there is no kernel number %d", index);
    return Py_BuildValue("s", ky_follow(&ky_exports[index].description));
}

static PyObject *count_live_blocks(PyObject *module, PyObject *unused) {
    return PyLong_FromLongLong(__atomic_load_n(&ky_live_count, __ATOMIC_RELAXED));
}

static int execute(PyObject *module) {
    if (!ky_import_numpy() || !ky_prepare_results())
        return -1;
    ky_prepare_error_state();
    PyObject *type = PyType_FromSpec(&ky_dispatcher_spec);
    int status = type ? PyModule_AddObjectRef(module, "Dispatcher", type) : -1;
    Py_DecRef(type);
    return status;
}

static PyMethodDef methods[] = {
    {"exports", list_exports, METH_VARARGS, NULL},
    {"description", describe, METH_VARARGS, NULL},
    {"live_blocks", count_live_blocks, METH_NOARGS, NULL},
    {0},
};

static PySlot slots[] = {{Py_mod_exec, execute}, {0}};
static PyModuleDef definition = {.head.references = 1, .name = "kernels", .methods = methods, .slots = slots};

/* The link gives this the name that the module's file calls for. */
__attribute__((visibility("default"))) PyObject *ky_initialize(void) { return PyModuleDef_Init(&definition); }

/* Calls from a kernel to Python's own code, for what must be done Python's way and is seldom a hot spot. */
#include <string.h>

#include "../float_flags.h"
#include "module.h"

/* The first item is the function, and the last are the values of the keywords. */
static PyObject *call_with(PyObject *items, PyObject *names) {
    Py_ssize_t positional = PyTuple_Size(items) - PyTuple_Size(names);
    PyObject *arguments = PyTuple_GetSlice(items, 1, positional), *keywords = PyDict_New();
    bool ready = arguments && keywords;
    for (Py_ssize_t k = 0; ready && k < PyTuple_Size(names); k++)
        ready = !PyDict_SetItem(keywords, PyTuple_GetItem(names, k), PyTuple_GetItem(items, positional + k));
    PyObject *result = ready ? PyObject_Call(PyTuple_GetItem(items, 0), arguments, keywords) : NULL;
    Py_DecRef(arguments);
    Py_DecRef(keywords);
    return result;
}

/* Take Python's exception as the call's failure, so that the kernel may catch it, unless it is a limit of ours. */
static void fail_as_python_has(ky_state *state, PyObject *kernel, bool is_limit) {
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    PyObject *pair = PyObject_CallMethod(kernel, "_with_spelling", "Oi", exception, is_limit);
    ky_foreign *held = pair ? ky_foreign_new(&state->call, pair) : NULL;
    PyErr_Clear();
    if (held) {
        ky_hold(&state->call, &state->raised, &held->object.owner);
        ky_fail(&state->call, PyBytes_AsString(PyTuple_GetItem(pair, 1)));
    } else {
        ky_fail_memory(&state->call, sizeof *held);
    }
    Py_DecRef(pair);
    Py_DecRef(type);
    Py_DecRef(exception);
    Py_DecRef(traceback);
}

/* `RandomState` makes arrays of C's `long`, which may have had another width where the kernel was built. This gives
 * such an array that width, if its values fit. It takes over the reference, and any other value passes through. */
static PyObject *with_expected_width(PyObject *value, const ky_type *expected) {
    int other_width = ky_dtype_of(NPY_LONG) == KY_INT64 ? KY_INT32 : KY_INT64;
    if (!value || expected->kind != KY_ARRAY || expected->dtype != other_width || value->type != ky_numpy.array_type ||
        ((PyArrayObject *)value)->descr->number != NPY_LONG)
        return value;
    PyObject *cast = PyObject_CallMethod(value, "astype", "(O)", ky_numpy.descrs[other_width]);
    PyObject *equal = cast ? ky_import_attribute("numpy", "array_equal") : NULL;
    PyObject *fits = equal ? PyObject_CallFunctionObjArgs(equal, value, cast, NULL) : NULL;
    PyObject *chosen = fits ? ky_new_reference(fits == Py_True ? cast : value) : NULL;
    Py_DecRef(fits);
    Py_DecRef(equal);
    Py_DecRef(cast);
    Py_DecRef(value);
    return chosen;
}

int32_t ky_call_python(ky_call *call, int64_t number, const ky_word *arguments, ky_word *results) {
    const ky_host *host = ((ky_state *)call)->host;
    const ky_type *given = ky_follow(&host->variant->python_calls);
    for (int64_t k = 0; k < 3 * number; k++)
        given += given->nodes;
    const ky_type *keywords = given + given->nodes, *result = keywords + keywords->nodes;

    ky_end_leases(call);
    int lock = PyGILState_Ensure();
    uint32_t float_flags = ky_take_float_flags();
    const ky_unpacker how = {host->kernel, false};
    PyObject *items = ky_unpack(&how, given, arguments), *names = items ? ky_unpack(&how, keywords, NULL) : NULL;
    PyObject *value = names ? with_expected_width(call_with(items, names), result) : NULL;
    memset(results, 0, result->words * sizeof *results);
    ky_packer packer = {.kernel = host->kernel, .call = call, .copies = true};
    bool packed = value && (result->kind == KY_NONE || ky_pack_item(result, value, results, &packer));
    if (!packed) {
        ky_release_value(result, results);
        fail_as_python_has((ky_state *)call, host->kernel, value != NULL); /* Python gave what the kernel cannot hold. */
    }
    Py_DecRef(value);
    Py_DecRef(names);
    Py_DecRef(items);
    ky_take_float_flags();
    ky_add_float_flags(float_flags);
    PyGILState_Release(lock);
    return !packed;
}

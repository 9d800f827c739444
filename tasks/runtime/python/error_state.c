/* Apply the caller's np.errstate to the floating-point errors of a call that has ended. */
#include "../float_flags.h"
#include "module.h"

/* The `get` of the context variable that holds NumPy's state. NumPy does not promise it, and it only saves time. */
static PyObject *get_state;
/* The last state that asked for nothing of a kernel. A state never changes. */
static PyObject *quiet_state;

void ky_prepare_error_state(void) {
    PyObject *variable = ky_import_attribute("numpy._core._multiarray_umath", "_extobj_contextvar");
    if (!variable || !(get_state = PyObject_GetAttrString(variable, "get")))
        PyErr_Clear();
    Py_DecRef(variable);
}

bool ky_error_state_is_quiet(void) {
    if (!get_state || PyErr_Occurred())
        return false;
    PyObject *state = PyObject_CallNoArgs(get_state);
    PyErr_Clear();
    Py_DecRef(state);
    return state && state == quiet_state;
}

bool ky_report_float_errors(PyObject *kernel, const ky_variant *variant, uint32_t flags) {
    uint32_t errors = (flags & KY_FLAG_DIVIDE ? KY_REPORTS_DIVIDE : 0) | (flags & KY_FLAG_OVER ? KY_REPORTS_OVER : 0) |
                      (flags & KY_FLAG_UNDER ? KY_REPORTS_UNDER : 0) |
                      (flags & KY_FLAG_INVALID ? KY_REPORTS_INVALID : 0);
    if (!(errors &= variant->flags))
        return true;
    PyObject *state = get_state ? PyObject_CallNoArgs(get_state) : NULL;
    if (get_state && !state)
        return false;
    if (state && state == quiet_state) {
        Py_DecRef(state);
        return true;
    }
    PyObject *quiet = PyObject_CallMethod(kernel, "_report_float_errors", "I", errors / KY_REPORTS_DIVIDE);
    if (quiet == Py_True) {
        PyObject *earlier = quiet_state;
        quiet_state = state;
        state = earlier;
    }
    Py_DecRef(state);
    Py_DecRef(quiet);
    return quiet;
}

/* Taking and ending leases. Nothing here waits for a source's lock, so no order of draws can deadlock: a draw that
 * cannot have the lock goes to Python, which waits with every lease ended. */
#include <stdlib.h>

#include "../float_flags.h"
#include "leases.h"

void *ky_aside(void *(*work)(const void *), const void *subject) {
    int gil = PyGILState_Ensure();
    uint32_t float_flags = ky_take_float_flags();
    PyObject *type, *value, *traceback; /* One of SciPy's loops may have left an exception. */
    PyErr_Fetch(&type, &value, &traceback);
    void *result = work(subject);
    if (PyErr_Occurred() == PyExc_KeyboardInterrupt) /* Ctrl-C is kept for later. */
        PyErr_SetInterrupt();
    PyErr_Restore(type, value, traceback);
    ky_take_float_flags();
    ky_add_float_flags(float_flags);
    PyGILState_Release(gil);
    return result;
}

PyObject *ky_default_source(ky_family family) {
    static PyObject *sources[KY_PYTHON_SOURCE + 1];
    if (!sources[family]) {
        PyObject *method = ky_import_attribute(family == KY_NUMPY_SOURCE ? "numpy.random" : "random", "uniform");
        sources[family] = method ? PyObject_GetAttrString(method, "__self__") : NULL;
        Py_DecRef(method);
    }
    return sources[family];
}

bool ky_find_bits(ky_lease *lease, PyObject *bit_generator) {
    PyObject *capsule = bit_generator ? PyObject_GetAttrString(bit_generator, "capsule") : NULL;
    ky_bit_generator *bits = capsule ? PyCapsule_GetPointer(capsule, "BitGenerator") : NULL;
    Py_DecRef(capsule);
    if (bits)
        lease->bits = bits, lease->state = bits->state, lease->next_double = bits->next_double;
    return bits;
}

static void *lock_source(const void *subject) {
    ky_lease *lease = (ky_lease *)subject;
    PyObject *source = lease->source ? lease->source : ky_default_source(KY_NUMPY_SOURCE);
    PyObject *bit_generator = source ? PyObject_GetAttrString(source, "_bit_generator") : NULL;
    lease->lock = ky_find_bits(lease, bit_generator) ? PyObject_GetAttrString(bit_generator, "lock") : NULL;
    PyObject *acquired = lease->lock ? PyObject_CallMethod(lease->lock, "acquire", "i", 0) : NULL;
    Py_DecRef(acquired);
    Py_DecRef(bit_generator);
    if (acquired == Py_True)
        return lease->source = ky_new_reference(source);
    Py_DecRef(lease->lock);
    return NULL;
}

static void *keep_source(const void *subject) {
    ky_lease *lease = (ky_lease *)subject;
    return lease->source = ky_new_reference(lease->source ? lease->source : ky_default_source(KY_PYTHON_SOURCE));
}

static void *release_sources(const void *subject) {
    const ky_held_leases *held = subject;
    for (const ky_lease *lease = held->each; lease < held->each + held->count; lease++) {
        if (lease->lock)
            Py_DecRef(PyObject_CallMethod(lease->lock, "release", NULL));
        Py_DecRef(lease->lock);
        Py_DecRef(lease->source);
    }
    return NULL;
}

static void end(ky_leases *leases) {
    ky_held_leases *held = (ky_held_leases *)leases;
    ky_aside(release_sources, held);
    if (held->has_gil)
        PyGILState_Release(held->gil_state);
    free(held);
}

static const ky_lease *as_last(ky_held_leases *held, int k) {
    held->last = held->each[k];
    return held->each + k;
}

const ky_lease *ky_take_lease(ky_call *call, const ky_foreign *given, ky_family family) {
    ky_lease lease = {ky_lease_key(given, family), given ? given->value : NULL};
    ky_held_leases *held = ky_leases_of(call);
    if (held && held->draws_with_gil > KY_DRAWS_WITH_GIL)
        ky_end_leases(call), held = NULL;
    if (held && family == KY_PYTHON_SOURCE)
        held->draws_with_gil++;
    for (int k = 0; held && k < held->count; k++)
        if (held->each[k].key == lease.key)
            return as_last(held, k);
    if (held && held->count == KY_MAX_LEASES)
        ky_end_leases(call);
    if (!(held = ky_leases_of(call))) {
        if (!(held = malloc(sizeof *held)))
            return NULL;
        *held = (ky_held_leases){.base.end = end};
        call->leases = &held->base;
    }
    if (family == KY_PYTHON_SOURCE && !held->has_gil)
        held->gil_state = PyGILState_Ensure(), held->has_gil = true;
    if (!ky_aside(family == KY_NUMPY_SOURCE ? lock_source : keep_source, &lease))
        return NULL;
    held->each[held->count] = lease;
    return as_last(held, held->count++);
}

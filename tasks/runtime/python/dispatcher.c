/* The one trampoline from Python to every kernel. It handles the common call itself, and leaves the rare and the
 * wrong ones to the methods of its subclass in shipped/kernel.py. */
#include "../float_flags.h"
#include "module.h"

typedef struct {
    PyObject head;
    const ky_variant *variants;
    int variant_count;
    int parameter_count, positional_only_count, positional_count;
    PyObject *names;    /* a tuple */
    PyObject *defaults; /* a dict by name */
    PyObject *objects;  /* a tuple */
} dispatcher;

PyObject *ky_object_of(PyObject *kernel, const ky_type *type) {
    return PyTuple_GetItem(((dispatcher *)kernel)->objects, type->object - 1);
}

/* Give each parameter a value, as Python would. Return false, with no exception, if the call does not allow that. */
static bool bind(const dispatcher *self, PyObject *arguments, PyObject *keywords, PyObject **values) {
    Py_ssize_t given = PyTuple_Size(arguments), unused = keywords ? PyDict_Size(keywords) : 0;
    if (given > self->positional_count)
        return false;
    for (int k = 0; k < given; k++)
        values[k] = PyTuple_GetItem(arguments, k);
    for (int k = given; k < self->parameter_count; k++) {
        PyObject *name = PyTuple_GetItem(self->names, k);
        if (unused && k >= self->positional_only_count && (values[k] = PyDict_GetItem(keywords, name)))
            unused--;
        else if (!(values[k] = PyDict_GetItem(self->defaults, name)))
            return false;
    }
    return !unused;
}

/* A parameter beyond the signature is a constant in the code, so only its default will do. */
static ky_fit constant_fit(dispatcher *self, int index, PyObject *value) {
    PyObject *constant = PyDict_GetItem(self->defaults, PyTuple_GetItem(self->names, index));
    if (value == constant)
        return KY_EXACT;
    if (!constant)
        return KY_UNFIT;
    PyObject *answer = PyObject_CallMethod(&self->head, "_constant_fit", "OO", value, constant);
    ky_fit fit = answer ? PyLong_AsLong(answer) : KY_RAISED;
    Py_DecRef(answer);
    return fit;
}

static ky_fit variant_fit(dispatcher *self, const ky_variant *variant, PyObject **values) {
    const ky_type *parameters = ky_follow(&variant->parameters), *type = parameters + 1;
    ky_fit fit = KY_EXACT;
    int k = 0;
    for (; k < parameters->count && fit < KY_UNFIT; k++, type += type->nodes)
        fit |= ky_argument_fit(&self->head, type, values[k]);
    for (; k < self->parameter_count && fit < KY_UNFIT; k++)
        fit |= constant_fit(self, k, values[k]);
    /* Among signatures that need a copy or a conversion, the order decides and a loose layout does not. */
    return fit == KY_LOOSE ? fit : fit & ~KY_LOOSE;
}

static bool find_loops(const ky_variant *variant) {
    const ky_loop_list *list = ky_follow(&variant->loops);
    return !variant->loops || ((bool (*)(const ky_loop_list *))ky_follow(&list->find))(list);
}

/* Give up a result, and keep the exception that is set. */
static PyObject *discard(dispatcher *self, const ky_type *result, const ky_word *words) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    Py_DecRef(ky_take_result(&self->head, result, words));
    PyErr_Restore(type, value, traceback);
    return NULL;
}

static PyObject *run(dispatcher *self, const ky_variant *variant, PyObject **values, PyObject *substitutes) {
    const ky_type *parameters = ky_follow(&variant->parameters), *result = ky_follow(&variant->result);
    ky_word arguments[parameters->words + 1], results[result->words + 1];
    ky_argument owners[parameters->nodes];
    ky_packer packer = {arguments, owners, substitutes, 0};
    const ky_type *type = parameters + 1;
    for (int k = 0; k < parameters->count; k++, type += type->nodes)
        if (!ky_pack(type, values[k], &packer))
            return NULL;

    ky_state state;
    ky_begin(&state, variant->flags & KY_RECURSIVE);
    void *thread = variant->flags & KY_LENGTHY ? PyEval_SaveThread() : NULL;
    bool reports = variant->flags & KY_REPORTS_ANY;
    if (reports)
        ky_take_float_flags();
    int32_t failed = ((ky_entry *)ky_follow(&variant->entry))(&state.call, arguments, results);
    uint32_t float_flags = reports ? ky_take_float_flags() : 0;
    ky_end(&state);
    if (thread)
        PyEval_RestoreThread(thread);

    if (variant->loops && PyErr_Occurred()) /* A ufunc's loop has set it, and had no way to stop the kernel. */
        return failed ? NULL : discard(self, result, results);
    if (failed) {
        ky_raise(&self->head, &state);
        return NULL;
    }
    PyObject *made = ky_take_result(&self->head, result, results);
    if (!float_flags || !made || ky_report_float_errors(&self->head, variant, float_flags))
        return made;
    Py_DecRef(made);
    return NULL;
}

static PyObject *run_through_copies(dispatcher *self, int index, PyObject **values) {
    const ky_type *parameters = ky_follow(&self->variants[index].parameters);
    PyObject *passed = PyTuple_New(parameters->count), *arrays = passed ? PyList_New(0) : NULL, *result = NULL;
    for (int k = 0; passed && k < parameters->count; k++)
        PyTuple_SetItem(passed, k, ky_new_reference(values[k]));
    if (arrays && ky_list_arrays(&self->head, parameters, passed, arrays))
        result = PyObject_CallMethod(&self->head, "_run_through_copies", "iOO", index, passed, arrays);
    Py_DecRef(arrays);
    Py_DecRef(passed);
    return result;
}

static PyObject *run_as(dispatcher *self, int index, ky_fit fit, PyObject **values) {
    return fit & KY_COPIED ? run_through_copies(self, index, values) : run(self, self->variants + index, values, NULL);
}

/* Enough of a call's arguments to remember, for most, whether their NumPy scalars may convert. */
typedef struct {
    char letters[256];
    size_t length;
    bool complete, has_numpy_scalar;
} outline;

static void add_to_outline(outline *made, PyObject *value) {
    if (ky_is_instance(value, &PyTuple_Type)) {
        for (Py_ssize_t k = 0; k < PyTuple_Size(value); k++)
            add_to_outline(made, PyTuple_GetItem(value, k));
        return;
    }
    made->has_numpy_scalar |= ky_is_numpy_scalar(value);
    made->complete &= made->length + 2 < sizeof made->letters && ky_outline(value, made->letters + made->length);
    made->length += 2 * made->complete;
}

/* Python's own scalars always convert. Whether NumPy's may is for shipped/conversions.py to say. */
static PyObject *run_converted(dispatcher *self, int index, ky_fit fit, PyObject **values) {
    outline made = {.complete = true};
    for (int k = 0; k < self->parameter_count; k++)
        add_to_outline(&made, values[k]);
    if (!made.has_numpy_scalar)
        return run_as(self, index, fit, values);
    PyObject *passed = PyTuple_New(self->parameter_count), *result = NULL;
    for (int k = 0; passed && k < self->parameter_count; k++)
        PyTuple_SetItem(passed, k, ky_new_reference(values[k]));
    const char *letters = made.complete ? made.letters : NULL;
    if (passed)
        result = PyObject_CallMethod(&self->head, "_convert", "iOy", index, passed, letters);
    Py_DecRef(passed);
    return result;
}

static PyObject *call(PyObject *object, PyObject *arguments, PyObject *keywords) {
    dispatcher *self = (dispatcher *)object;
    if (!self->names)
        return PyErr_Format(PyExc_TypeError, "this dispatcher has no kernel");
    PyObject *values[self->parameter_count + 1];
    ky_fit best = KY_UNFIT;
    int chosen = 0;
    if (bind(self, arguments, keywords, values)) {
        for (int k = 0; k < self->variant_count && best != KY_EXACT; k++) {
            ky_fit fit = variant_fit(self, self->variants + k, values);
            if (fit & KY_RAISED)
                return NULL;
            if (fit < best)
                best = fit, chosen = k;
        }
    }
    if (best == KY_UNFIT)
        return PyObject_CallMethod(object, "_refuse", "OO", arguments, keywords ? keywords : Py_None);
    return best & KY_CONVERTED ? run_converted(self, chosen, best, values) : run_as(self, chosen, best, values);
}

static const ky_variant *variant_at(const dispatcher *self, int index) {
    if (index >= 0 && index < self->variant_count)
        return self->variants + index;
    PyErr_Format(PyExc_ValueError, "there is no signature number %d", index);
    return NULL;
}

/* _run(index, values, arrays): the second half of run_through_copies. */
static PyObject *run_with_substitutes(PyObject *object, PyObject *arguments) {
    int index;
    PyObject *passed, *substitutes;
    if (!PyArg_ParseTuple(arguments, "iO!O!", &index, &PyTuple_Type, &passed, &PyTuple_Type, &substitutes))
        return NULL;
    const ky_variant *variant = variant_at((dispatcher *)object, index);
    if (!variant)
        return NULL;
    PyObject *values[PyTuple_Size(passed) + 1];
    for (int k = 0; k < PyTuple_Size(passed); k++)
        values[k] = PyTuple_GetItem(passed, k);
    return run((dispatcher *)object, variant, values, substitutes);
}

static bool spread(const dispatcher *self, PyObject *passed, PyObject **values) {
    if (PyTuple_Size(passed) != self->parameter_count) {
        PyErr_Format(PyExc_ValueError, "there must be a value for each parameter");
        return false;
    }
    for (int k = 0; k < self->parameter_count; k++)
        values[k] = PyTuple_GetItem(passed, k);
    return true;
}

/* _run_as(index, values): the second half of run_converted. */
static PyObject *run_chosen(PyObject *object, PyObject *arguments) {
    dispatcher *self = (dispatcher *)object;
    int index;
    PyObject *passed, *values[self->parameter_count + 1];
    if (!PyArg_ParseTuple(arguments, "iO!", &index, &PyTuple_Type, &passed) || !variant_at(self, index) ||
        !spread(self, passed, values))
        return NULL;
    ky_fit fit = variant_fit(self, self->variants + index, values);
    if (fit >= KY_UNFIT)
        return fit & KY_RAISED ? NULL : PyErr_Format(PyExc_TypeError, "the arguments do not fit this signature");
    return run_as(self, index, fit, values);
}

/* _fits(values): the `ky_fit` of each signature. */
static PyObject *fits(PyObject *object, PyObject *arguments) {
    dispatcher *self = (dispatcher *)object;
    PyObject *passed, *values[self->parameter_count + 1];
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &passed) || !spread(self, passed, values))
        return NULL;
    PyObject *list = PyList_New(0);
    for (int k = 0; list && k < self->variant_count; k++) {
        ky_fit fit = variant_fit(self, self->variants + k, values);
        if (fit & KY_RAISED || !ky_append(list, PyLong_FromLong(fit))) {
            Py_DecRef(list);
            return NULL;
        }
    }
    return list;
}

/* _address(index) */
static PyObject *address(PyObject *object, PyObject *arguments) {
    int index;
    if (!PyArg_ParseTuple(arguments, "i", &index))
        return NULL;
    const ky_variant *variant = variant_at((dispatcher *)object, index);
    return variant ? ky_plain_address(object, variant) : NULL;
}

/* _attach(export, names, positional only, positional, defaults, objects) */
static PyObject *attach(PyObject *object, PyObject *arguments) {
    dispatcher *self = (dispatcher *)object;
    int index, positional_only, positional;
    PyObject *names, *defaults, *objects;
    if (!PyArg_ParseTuple(arguments, "iO!iiO!O!", &index, &PyTuple_Type, &names, &positional_only, &positional,
                          &PyDict_Type, &defaults, &PyTuple_Type, &objects))
        return NULL;
    if (self->names || index < 0 || index >= ky_export_count)
        return PyErr_Format(PyExc_ValueError, "cannot attach kernel number %d", index);
    const ky_export *export = ky_exports + index;
    const ky_variant *variants = ky_follow(&export->variants);
    for (int k = 0; k < export->variant_count; k++)
        if (!ky_find_routines(variants[k].flags) || !find_loops(variants + k))
            return NULL;
    self->variants = variants;
    self->variant_count = export->variant_count;
    self->parameter_count = PyTuple_Size(names);
    self->positional_only_count = positional_only;
    self->positional_count = positional;
    self->names = ky_new_reference(names);
    self->defaults = ky_new_reference(defaults);
    self->objects = ky_new_reference(objects);
    return ky_new_reference(Py_None);
}

static void free_dispatcher(PyObject *object) {
    Py_DecRef(((dispatcher *)object)->names);
    Py_DecRef(((dispatcher *)object)->defaults);
    Py_DecRef(((dispatcher *)object)->objects);
    ky_free_instance(object);
}

static PyMethodDef methods[] = {
    {"_address", address, METH_VARARGS, NULL},
    {"_attach", attach, METH_VARARGS, NULL},
    {"_fits", fits, METH_VARARGS, NULL},
    {"_run", run_with_substitutes, METH_VARARGS, NULL},
    {"_run_as", run_chosen, METH_VARARGS, NULL},
    {0},
};

static PySlot slots[] = {
    {Py_tp_new, PyType_GenericNew}, {Py_tp_dealloc, free_dispatcher}, {Py_tp_call, call}, {Py_tp_methods, methods}, {0},
};

PyType_Spec ky_dispatcher_spec = {"kernelyard.Dispatcher", sizeof(dispatcher), 0, Py_TPFLAGS_BASETYPE, slots};

/* The one trampoline from Python to every kernel. It handles the common call itself, and leaves the rare and the
 * wrong ones to the methods of its subclass in shipped/kernel.py. */
#include <string.h>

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
    PyObject *permits;  /* a dict by outline */
    bool exact;         /* whether no number converts */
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
    ky_fit fit = answer ? PyLong_AsLongLong(answer) : KY_RAISED;
    Py_DecRef(answer);
    return fit;
}

static bool may_hold_arrays(const ky_type *parameters, PyObject **values) {
    const ky_type *type = parameters + 1;
    for (int k = 0; k < parameters->count; k++, type += type->nodes)
        for (int inner = 1; inner < type->nodes && values[k] != Py_None; inner++)
            if (type[inner].kind == KY_ARRAY)
                return true;
    return false;
}

static ky_fit variant_fit(dispatcher *self, const ky_variant *variant, PyObject **values) {
    const ky_type *parameters = ky_follow(&variant->parameters), *type = parameters + 1;
    ky_fit fit = KY_EXACT;
    int k = 0;
    for (; k < parameters->count && fit < KY_UNFIT; k++, type += type->nodes)
        fit |= ky_argument_fit(&self->head, type, values[k]);
    for (; k < self->parameter_count && fit < KY_UNFIT; k++)
        fit |= constant_fit(self, k, values[k]);
    if (fit & KY_COPIED && variant->flags & KY_TAKES_HELD_ARRAYS && may_hold_arrays(parameters, values))
        fit |= KY_UNFIT; /* One of those may overlap it. */
    /* Among signatures that need a copy or a conversion, the order decides and a loose layout does not. */
    return fit == KY_LOOSE ? fit : fit & ~KY_LOOSE;
}

static bool find_loops(const ky_variant *variant) {
    const ky_loop_list *list = ky_follow(&variant->loops);
    return !variant->loops || ((bool (*)(const ky_loop_list *))ky_follow(&list->find))(list);
}

/* Give up a result, and keep the exception that is set. */
static PyObject *discard(PyObject *kernel, const ky_type *result, const ky_word *words) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    Py_DecRef(ky_take_result(kernel, result, words));
    PyErr_Restore(type, value, traceback);
    return NULL;
}

/* The fields of a `Permit` in shipped/conversions.py. */
enum { PERMIT_NUMBER, PERMIT_RETYPING };

/* Give a result the class that Python's would have had. */
static PyObject *retyped(PyObject *result, PyObject *permit) {
    PyObject *class = ky_is_instance(result, &PyTuple_Type) ? &PyTuple_Type : result->type;
    PyObject *function = PyDict_GetItem(PyTuple_GetItem(permit, PERMIT_RETYPING), class);
    if (!function)
        return result;
    PyObject *made = PyObject_CallFunctionObjArgs(function, result, NULL);
    Py_DecRef(result);
    return made;
}

/* `permit` is None unless NumPy scalars are converted. */
static PyObject *run_packed(const ky_variant *variant, const ky_word *arguments, ky_packer *packer,
                            PyObject *permit) {
    const ky_type *result = ky_follow(&variant->result);
    ky_word results[result->words + 1];
    ky_state *state = (ky_state *)packer->call;
    void *thread = variant->flags & KY_LENGTHY ? PyEval_SaveThread() : NULL;
    bool reports = variant->flags & KY_REPORTS_ANY;
    if (reports)
        ky_take_float_flags();
    int32_t failed = ((ky_entry *)ky_follow(&variant->entry))(&state->call, arguments, results);
    uint32_t float_flags = reports ? ky_take_float_flags() : 0;
    ky_end_leases(&state->call);
    ky_end(state);
    if (thread)
        PyEval_RestoreThread(thread);

    if (packer->loans)
        ky_write_back(packer); /* What follows passes on any exception. */
    if (variant->loops && PyErr_Occurred()) /* A ufunc's loop has set it, and had no way to stop the kernel. */
        return failed ? NULL : discard(packer->kernel, result, results);
    if (failed) {
        ky_raise(permit == Py_None ? packer->kernel : permit, state);
        return NULL;
    }
    PyObject *made = ky_take_result(packer->kernel, result, results);
    if (made && permit != Py_None)
        made = retyped(made, permit);
    if (!float_flags || !made || ky_report_float_errors(packer->kernel, variant, float_flags))
        return made;
    Py_DecRef(made);
    return NULL;
}

static PyObject *run(dispatcher *self, const ky_variant *variant, PyObject **values, PyObject *substitutes,
                     PyObject *permit) {
    const ky_type *parameters = ky_follow(&variant->parameters), *type = parameters + 1;
    ky_word arguments[parameters->words + 1];
    ky_argument owners[parameters->nodes];
    ky_state state;
    ky_begin(&state, variant->flags & KY_RECURSIVE);
    ky_host host = {&self->head, variant};
    state.host = &host;
    ky_packer packer = {arguments, owners, substitutes, 0, &self->head, &state.call};
    bool packed = true, takes_objects = variant->flags & KY_TAKES_OBJECTS;
    if (takes_objects)
        memset(arguments, 0, sizeof arguments);
    for (int k = 0; packed && k < parameters->count; k++, type += type->nodes)
        packed = ky_pack(type, values[k], &packer);
    PyObject *result = packed ? run_packed(variant, arguments, &packer, permit) : NULL;
    if (takes_objects) {
        ky_release_value(parameters, arguments);
        ky_end_loans(&packer);
    }
    if (state.raised)
        ky_drop(NULL, state.raised);
    return result;
}

static PyObject *tuple_of(PyObject **values, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int k = 0; tuple && k < count; k++)
        PyTuple_SetItem(tuple, k, ky_new_reference(values[k]));
    return tuple;
}

static PyObject *run_through_copies(dispatcher *self, int index, PyObject **values, PyObject *permit) {
    const ky_type *parameters = ky_follow(&self->variants[index].parameters);
    PyObject *passed = tuple_of(values, parameters->count), *arrays = passed ? PyList_New(0) : NULL, *result = NULL;
    if (arrays && ky_list_arrays(&self->head, parameters, passed, arrays))
        result = PyObject_CallMethod(&self->head, "_run_through_copies", "iOOO", index, passed, arrays, permit);
    Py_DecRef(arrays);
    Py_DecRef(passed);
    return result;
}

static PyObject *run_as(dispatcher *self, int index, ky_fit fit, PyObject **values, PyObject *permit) {
    if (fit & KY_COPIED)
        return run_through_copies(self, index, values, permit);
    return run(self, self->variants + index, values, NULL, permit);
}

/* A signature's number, and enough of a call's arguments to remember, for most, whether they may convert. */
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
    made->complete &= made->length + 2 <= sizeof made->letters && ky_outline(value, made->letters + made->length);
    made->length += 2 * made->complete;
}

static PyObject *permit_for(dispatcher *self, int index, PyObject **values, const outline *made) {
    PyObject *key = made->complete ? PyBytes_FromStringAndSize(made->letters, made->length) : ky_new_reference(Py_None);
    if (!key)
        return NULL;
    PyObject *permit = ky_new_reference(PyDict_GetItem(self->permits, key));
    PyObject *passed = permit ? NULL : tuple_of(values, self->parameter_count);
    if (passed)
        permit = PyObject_CallMethod(&self->head, "_permit", "iOO", index, passed, key);
    Py_DecRef(passed);
    Py_DecRef(key);
    return permit;
}

/* Python's own scalars always convert. Whether NumPy's may is for shipped/conversions.py to say. */
static PyObject *run_converted(dispatcher *self, int index, ky_fit fit, PyObject **values) {
    outline made = {.length = sizeof index, .complete = true};
    memcpy(made.letters, &index, sizeof index);
    for (int k = 0; k < self->parameter_count; k++)
        add_to_outline(&made, values[k]);
    if (!made.has_numpy_scalar)
        return run_as(self, index, fit, values, Py_None);
    PyObject *permit = permit_for(self, index, values, &made), *result = NULL;
    if (!permit)
        return NULL;
    int permitted = PyLong_AsLongLong(PyTuple_GetItem(permit, PERMIT_NUMBER));
    if (permitted != index)
        fit = variant_fit(self, self->variants + permitted, values);
    if (fit < KY_UNFIT)
        result = run_as(self, permitted, fit, values, permit);
    else if (!(fit & KY_RAISED))
        PyErr_Format(PyExc_ValueError, "an array changed its shape or dtype while it was being passed");
    Py_DecRef(permit);
    return result;
}

static int64_t conversion_cost(const ky_type *type, PyObject *value) {
    if (type->kind == KY_WEAK || type->kind == KY_SCALAR)
        return ky_conversion_cost(type, value);
    int64_t cost = 0;
    const ky_type *item = type + 1;
    for (int k = 0; type->kind == KY_TUPLE && k < type->count; k++, item += item->nodes)
        cost += conversion_cost(item, PyTuple_GetItem(value, k));
    return cost;
}

/* Take the signature whose conversions Numba finds cheapest. `chosen` is one that fits. */
static PyObject *run_as_numba(dispatcher *self, int chosen, ky_fit best, PyObject **values) {
    int64_t least = INT64_MAX;
    for (int index = 0; self->variant_count > 1 && index < self->variant_count; index++) {
        ky_fit fit = variant_fit(self, self->variants + index, values);
        if (fit & KY_RAISED)
            return NULL;
        const ky_type *parameters = ky_follow(&self->variants[index].parameters), *type = parameters + 1;
        int64_t cost = !!(fit & KY_COPIED);
        for (int k = 0; fit < KY_UNFIT && k < parameters->count; k++, type += type->nodes)
            cost += 2 * conversion_cost(type, values[k]);
        if (fit < KY_UNFIT && cost < least)
            least = cost, chosen = index, best = fit;
    }
    return run_as(self, chosen, best, values, Py_None);
}

/* A copy or a conversion may be refused after all. `_reconsider` tells that from an exception of the kernel's own. */
static PyObject *reconsider(PyObject *object, PyObject *arguments, PyObject *keywords) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    if (!error || !PyObject_HasAttrString(error, "_kernel_has_not_run")) {
        PyErr_Restore(type, error, traceback);
        return NULL;
    }
    PyObject *result = PyObject_CallMethod(object, "_reconsider", "OOO", error, arguments, keywords ? keywords : Py_None);
    Py_DecRef(type);
    Py_DecRef(error);
    Py_DecRef(traceback);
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
    if (best == KY_UNFIT || (best & KY_CONVERTED && self->exact))
        return PyObject_CallMethod(object, "_refuse", "OO", arguments, keywords ? keywords : Py_None);
    if (best <= KY_LOOSE)
        return run(self, self->variants + chosen, values, NULL, Py_None);
    PyObject *result = !(best & KY_CONVERTED)                          ? run_as(self, chosen, best, values, Py_None)
                       : self->variants[chosen].flags & KY_FOLLOWS_NUMBA ? run_as_numba(self, chosen, best, values)
                                                                         : run_converted(self, chosen, best, values);
    return result ? result : reconsider(object, arguments, keywords);
}

static const ky_variant *variant_at(const dispatcher *self, int index) {
    if (index >= 0 && index < self->variant_count)
        return self->variants + index;
    PyErr_Format(PyExc_ValueError, "there is no signature number %d", index);
    return NULL;
}

/* _run(index, values, arrays, permit): the second half of run_through_copies. */
static PyObject *run_with_substitutes(PyObject *object, PyObject *arguments) {
    int index;
    PyObject *passed, *substitutes, *permit;
    if (!PyArg_ParseTuple(arguments, "iO!O!O", &index, &PyTuple_Type, &passed, &PyTuple_Type, &substitutes, &permit))
        return NULL;
    const ky_variant *variant = variant_at((dispatcher *)object, index);
    if (!variant)
        return NULL;
    PyObject *values[PyTuple_Size(passed) + 1];
    for (int k = 0; k < PyTuple_Size(passed); k++)
        values[k] = PyTuple_GetItem(passed, k);
    return run((dispatcher *)object, variant, values, substitutes, permit);
}

/* _fits(values): the `ky_fit` of each signature. */
static PyObject *fits(PyObject *object, PyObject *arguments) {
    dispatcher *self = (dispatcher *)object;
    PyObject *passed, *values[self->parameter_count + 1];
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &passed))
        return NULL;
    for (int k = 0; k < self->parameter_count; k++)
        if (!(values[k] = PyTuple_GetItem(passed, k)))
            return NULL;
    PyObject *list = PyList_New(0);
    for (int k = 0; list && k < self->variant_count; k++) {
        ky_fit fit = variant_fit(self, self->variants + k, values);
        if (fit & KY_RAISED || !ky_append(list, PyLong_FromLongLong(fit))) {
            Py_DecRef(list);
            return NULL;
        }
    }
    return list;
}

/* _misfits(index, position, value): the item in an argument that does not fit, and each container around it. */
static PyObject *misfits(PyObject *object, PyObject *arguments) {
    int index, position;
    PyObject *value;
    if (!PyArg_ParseTuple(arguments, "iiO", &index, &position, &value) || !variant_at((dispatcher *)object, index))
        return NULL;
    const ky_type *parameters = ky_follow(&((dispatcher *)object)->variants[index].parameters);
    PyObject *list = PyList_New(0);
    bool declared = list && position >= 0 && position < parameters->count;
    if (!declared || !(ky_item_fit(object, ky_child(parameters, position), value, list) & KY_RAISED))
        return list;
    Py_DecRef(list);
    return NULL;
}

/* _address(index) */
static PyObject *address(PyObject *object, PyObject *arguments) {
    int index;
    if (!PyArg_ParseTuple(arguments, "i", &index))
        return NULL;
    const ky_variant *variant = variant_at((dispatcher *)object, index);
    return variant ? ky_plain_address(object, variant) : NULL;
}

static PyObject *new_ufunc(PyObject *object, PyObject *arguments) {
    return ky_new_ufunc(object, ((dispatcher *)object)->variants, ((dispatcher *)object)->variant_count, arguments);
}

/* _attach(export, names, positional only, positional, defaults, objects, permits, exact) */
static PyObject *attach(PyObject *object, PyObject *arguments) {
    dispatcher *self = (dispatcher *)object;
    int index, positional_only, positional, exact;
    PyObject *names, *defaults, *objects, *permits;
    if (!PyArg_ParseTuple(arguments, "iO!iiO!O!O!p", &index, &PyTuple_Type, &names, &positional_only, &positional,
                          &PyDict_Type, &defaults, &PyTuple_Type, &objects, &PyDict_Type, &permits, &exact))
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
    self->exact = exact;
    self->names = ky_new_reference(names);
    self->defaults = ky_new_reference(defaults);
    self->objects = ky_new_reference(objects);
    self->permits = ky_new_reference(permits);
    return ky_new_reference(Py_None);
}

static void free_dispatcher(PyObject *object) {
    Py_DecRef(((dispatcher *)object)->names);
    Py_DecRef(((dispatcher *)object)->defaults);
    Py_DecRef(((dispatcher *)object)->objects);
    Py_DecRef(((dispatcher *)object)->permits);
    ky_free_instance(object);
}

static PyMethodDef methods[] = {
    {"_address", address, METH_VARARGS, NULL},
    {"_attach", attach, METH_VARARGS, NULL},
    {"_fits", fits, METH_VARARGS, NULL},
    {"_misfits", misfits, METH_VARARGS, NULL},
    {"_new_ufunc", new_ufunc, METH_VARARGS, NULL},
    {"_run", run_with_substitutes, METH_VARARGS, NULL},
    {0},
};

static PySlot slots[] = {
    {Py_tp_new, PyType_GenericNew}, {Py_tp_dealloc, free_dispatcher}, {Py_tp_call, call}, {Py_tp_methods, methods}, {0},
};

PyType_Spec ky_dispatcher_spec = {"kernelyard.Dispatcher", sizeof(dispatcher), 0, Py_TPFLAGS_BASETYPE, slots};

/* What a kernel returned or raised, as Python objects. */
#include "module.h"

#define MAX_AXES 64 /* NumPy's */

/* The base of an array that a kernel allocated. */
typedef struct {
    PyObject head;
    ky_block *block;
} memory;

static PyObject *memory_type;

static void free_memory(PyObject *self) {
    ky_drop(NULL, &((memory *)self)->block->object.owner);
    ky_free_instance(self);
}

/* NumPy lets an array be made writeable again only if its base offers a writeable buffer. */
static int offer_buffer(PyObject *self, void *view, int flags) {
    ky_block *block = ((memory *)self)->block;
    return PyBuffer_FillInfo(view, self, block + 1, block->capacity, 0, flags);
}

bool ky_prepare_results(void) {
    static PySlot slots[] = {{Py_tp_dealloc, free_memory}, {Py_bf_getbuffer, offer_buffer}, {0}};
    static PyType_Spec spec = {"kernelyard.memory", sizeof(memory), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    if (!memory_type)
        memory_type = PyType_FromSpec(&spec);
    return memory_type;
}

/* The object that keeps an array's memory alive. A constant's is None, which offers no buffer to write to. */
static PyObject *base_for(ky_owner *owner) {
    if (!owner || owner->references == KY_IMMORTAL)
        return ky_new_reference(Py_None);
    if (owner->references == KY_BORROWED)
        return ky_new_reference(((ky_argument *)owner)->object);
    PyObject *base = PyType_GenericAlloc(memory_type, 0);
    if (base) {
        ky_retain(owner);
        ((memory *)base)->block = (ky_block *)owner;
    }
    return base;
}

static bool has_dtype(const PyArray_Descr *descr, const ky_type *type, PyArray_Descr *wanted) {
    if (!type->object)
        return ky_dtype_of(descr->number) == type->dtype;
    return PyObject_RichCompareBool((PyObject *)descr, &wanted->head, Py_EQ) == 1;
}

static bool is_same_view(PyObject *known, const ky_type *type, PyArray_Descr *descr, const ky_word *words) {
    if (!ky_is_instance(known, type->usage & KY_SINGLE ? ky_numpy.record_type : ky_numpy.array_type))
        return false;
    const PyVoidScalarObject *record = (PyVoidScalarObject *)known;
    if (type->usage & KY_SINGLE)
        return record->data == words[1].pointer && has_dtype(record->descr, type, descr);
    const PyArrayObject *array = (PyArrayObject *)known;
    if (array->data != words[1].pointer || array->ndim != type->count || !has_dtype(array->descr, type, descr))
        return false;
    const ky_word *lengths = words + 2, *strides = lengths + type->count;
    bool empty = false, same_strides = true;
    for (int axis = 0; axis < type->count; axis++) {
        if (array->lengths[axis] != lengths[axis].integer)
            return false;
        empty |= lengths[axis].integer == 0;
        if (lengths[axis].integer > 1)
            same_strides &= array->strides[axis] == strides[axis].integer * ky_itemsize(type->dtype);
    }
    return empty || same_strides;
}

static PyObject *new_array(const ky_type *type, PyArray_Descr *descr, const ky_word *words) {
    if (type->count > MAX_AXES)
        return PyErr_Format(PyExc_ValueError, "an array has at most %d axes, not %d", MAX_AXES, type->count);
    ky_owner *owner = words[0].pointer;
    int64_t lengths[MAX_AXES], strides[MAX_AXES];
    for (int axis = 0; axis < type->count; axis++) {
        lengths[axis] = words[2 + axis].integer;
        strides[axis] = words[2 + type->count + axis].integer * ky_itemsize(type->dtype);
    }
    /* An empty constant may have no address, and given none NumPy would allocate. */
    void *data = words[1].pointer ? words[1].pointer : (void *)&memory_type;
    int flags = owner && !owner->read_only ? NPY_ARRAY_WRITEABLE : 0;
    Py_IncRef(&descr->head);
    PyObject *array = ky_numpy.NewFromDescr(ky_numpy.array_type, descr, type->count, lengths, strides, data, flags, 0);
    PyObject *base = array ? base_for(owner) : NULL;
    if (base && !ky_numpy.SetBaseObject(array, base))
        return array;
    Py_DecRef(array);
    return NULL;
}

/* As NumPy's own, it is a view of the array's memory. */
static PyObject *record_of(PyObject *array) {
    const PyArrayObject *fields = (PyArrayObject *)array;
    PyObject *record = array ? ky_numpy.Scalar(fields->data, fields->descr, array) : NULL;
    Py_DecRef(array);
    return record;
}

static PyObject *unpack_array(const ky_unpacker *how, const ky_type *type, const ky_word *words) {
    PyArray_Descr *descr = type->object ? (void *)ky_object_of(how->kernel, type) : ky_numpy.descrs[type->dtype];
    ky_owner *owner = words[0].pointer;
    ky_block *block = how->remembers && owner && owner->references > 0 ? (ky_block *)owner : NULL;
    PyObject *known = block ? block->object.wrapper : NULL;
    if (owner && owner->references == KY_BORROWED)
        known = ((ky_argument *)owner)->object;
    if (known && is_same_view(known, type, descr, words))
        return ky_new_reference(known);
    PyObject *array = new_array(type, descr, words);
    if (type->usage & KY_SINGLE)
        array = record_of(array);
    /* It is read only while the rest of this result is made, which keeps the array alive. */
    if (block && !known)
        block->object.wrapper = array;
    return array;
}

static PyObject *unpack_parts(const ky_unpacker *how, const ky_type *type, const ky_word *words) {
    PyObject *tuple = PyTuple_New(type->count);
    const ky_type *item = type + 1;
    for (int k = 0; tuple && k < type->count; k++, words += item->words, item += item->nodes) {
        bool hidden = item->kind != KY_ARRAY && item->usage & KY_HIDDEN;
        PyObject *object = hidden ? ky_new_reference(Py_None) : ky_unpack(how, item, words);
        if (!object) {
            Py_DecRef(tuple);
            return NULL;
        }
        PyTuple_SetItem(tuple, k, object);
    }
    if (!tuple || !type->object)
        return tuple;
    PyObject *made = PyObject_CallMethod(ky_object_of(how->kernel, type), "make", "(O)", tuple);
    Py_DecRef(tuple);
    return made;
}

static PyObject *unpack_list(const ky_unpacker *how, const ky_type *element, const ky_growing_list *source) {
    PyObject *list = PyList_New(source->list.length);
    for (int64_t k = 0; list && k < source->list.length; k++) {
        PyObject *object = ky_unpack(how, element, source->list.words + k * source->width);
        if (!object) {
            Py_DecRef(list);
            return NULL;
        }
        PyList_SetItem(list, k, object);
    }
    return list;
}

static PyObject *unpack_container(const ky_unpacker *how, const ky_type *type, const ky_word *words) {
    bool is_list = type->kind == KY_LIST;
    ky_object *identity = how->remembers && (is_list || type->usage & KY_HAS_IDENTITY) ? words->pointer : NULL;
    if (identity && identity->wrapper)
        return ky_new_reference(identity->wrapper);
    PyObject *made = is_list ? unpack_list(how, type + 1, words->pointer) : unpack_parts(how, type, words);
    if (identity)
        identity->wrapper = made;
    return made;
}

static PyObject *unpack_string(const ky_type *type, const ky_word *words) {
    if (type->dtype == KY_UINT8)
        return PyBytes_FromStringAndSize(words[1].pointer, words[2].integer);
    int little_endian = -1; /* and so a byte order mark is a character like any other */
    return PyUnicode_DecodeUTF32(words[1].pointer, 4 * words[2].integer, "surrogatepass", &little_endian);
}

static PyObject *exception_of(PyObject *kernel, const ky_failure *failure, const ky_owner *raised);

PyObject *ky_unpack(const ky_unpacker *how, const ky_type *type, const ky_word *words) {
    switch (type->kind) {
    case KY_NONE: return ky_new_reference(Py_None);
    case KY_ARRAY: return unpack_array(how, type, words);
    case KY_TUPLE: return unpack_parts(how, type, words);
    case KY_LIST:
    case KY_OBJECT: return unpack_container(how, type, words);
    case KY_STRING: return unpack_string(type, words);
    case KY_FOREIGN: return ky_new_reference(((ky_foreign *)words->pointer)->value);
    case KY_CAUGHT: {
        const ky_caught *caught = words->pointer;
        return exception_of(how->kernel, &caught->failure, caught->raised);
    }
    case KY_OPTIONAL:
        return *(const uint8_t *)words ? ky_unpack(how, type + 1, words + 1) : ky_new_reference(Py_None);
    case KY_UNION:
        if (type->usage & KY_AS_NUMBA) /* It has one type, which the first slot holds. */
            return ky_unpack_scalar(type, words + 1);
        type = ky_member(type, words);
        return ky_unpack(how, type, words + type->offset);
    default: return ky_unpack_scalar(type, words);
    }
}

void ky_visit_owners(const ky_type *type, const ky_word *words, void (*visit)(ky_owner *)) {
    const ky_type *item = type + 1;
    if (ky_has_owner(type))
        visit(words->pointer);
    else if (type->kind == KY_OPTIONAL && *(const uint8_t *)words)
        ky_visit_owners(item, words + 1, visit);
    else if (type->kind == KY_UNION)
        ky_visit_owners(ky_member(type, words), words + ky_member(type, words)->offset, visit);
    else if (type->kind == KY_TUPLE || type->kind == KY_OBJECT)
        for (int k = 0; k < type->count; k++, words += item->words, item += item->nodes)
            ky_visit_owners(item, words, visit);
}

static void drop(ky_owner *owner) { ky_drop(NULL, owner); }

void ky_release_value(const ky_type *type, const ky_word *words) { ky_visit_owners(type, words, drop); }

PyObject *ky_take_result(PyObject *kernel, const ky_type *type, const ky_word *words) {
    /* NumPy's routines report a lack of memory by setting an exception themselves. */
    PyObject *result = PyErr_Occurred() ? NULL : ky_unpack(&(ky_unpacker){kernel, true}, type, words);
    ky_release_value(type, words);
    return result;
}

static PyObject *error_value(char kind, ky_word word) {
    float single = word.real;
    switch (kind) {
    case 'd': return PyFloat_FromDouble(word.real);
    case 'f': return ky_numpy.Scalar(&single, ky_numpy.descrs[KY_FLOAT32], NULL);
    case 'b': return PyBool_FromLong(word.integer);
    case 'u': return PyLong_FromUnsignedLongLong(word.integer);
    default: return PyLong_FromLongLong(word.integer);
    }
}

static PyObject *exception_of(PyObject *kernel, const ky_failure *failure, const ky_owner *raised) {
    const char *error = failure->error, *kinds = ky_error_kinds(error);
    PyObject *values = PyList_New(0), *positions = values ? PyList_New(0) : NULL, *exception = NULL;
    bool listed = positions;
    if (listed && *error == '!')
        listed = !PyList_Append(values, PyTuple_GetItem(((const ky_foreign *)raised)->value, 0));
    for (int k = 0; listed && k < KY_MAX_ERROR_VALUES && kinds[k]; k++)
        listed = ky_append(values, error_value(kinds[k], failure->values[k]));
    const ky_caught *cause = (const ky_caught *)raised;
    if (listed && ky_has_cause(error))
        listed = ky_append(values, exception_of(kernel, &cause->failure, cause->raised));
    for (uint64_t k = 0; listed && k < failure->depth; k++)
        listed = ky_append(positions, Py_BuildValue("s", failure->positions[k]));
    if (listed)
        exception = PyObject_CallMethod(kernel, "_exception", "syOO", error, ky_error_text(error), values, positions);
    Py_DecRef(positions);
    Py_DecRef(values);
    return exception;
}

void ky_raise(PyObject *kernel, const ky_state *state) {
    PyObject *exception = PyErr_Occurred() ? NULL : exception_of(kernel, &state->failure, state->raised);
    if (exception)
        PyErr_SetObject(exception->type, exception);
    Py_DecRef(exception);
}

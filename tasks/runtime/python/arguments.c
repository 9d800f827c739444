/* Whether a Python value fits a parameter, and its words if it does. */
#include "module.h"

static bool is_empty(const PyArrayObject *array) {
    for (int axis = 0; axis < array->ndim; axis++)
        if (!array->lengths[axis])
            return true;
    return false;
}

/* A field of a record array can be aligned, and yet have strides that do not count whole elements. */
static bool has_whole_strides(const PyArrayObject *array, int64_t itemsize) {
    for (int axis = 0; axis < array->ndim; axis++)
        if (array->lengths[axis] > 1 && array->strides[axis] & (itemsize - 1))
            return false;
    return true;
}

/* NumPy's flags for contiguity and alignment ignore axes of length 1, and hold for every empty array. */
static ky_fit layout_fit(const ky_type *type, const PyArrayObject *array) {
    if (array->descr->byte_order == '>' || !(array->flags & NPY_ARRAY_ALIGNED))
        return is_empty(array) ? KY_LOOSE : KY_COPIED;
    if (type->layout != 'A') {
        int wanted = type->layout == 'C' ? NPY_ARRAY_C_CONTIGUOUS : NPY_ARRAY_F_CONTIGUOUS;
        return array->flags & wanted ? KY_EXACT : KY_COPIED;
    }
    if (array->flags & (NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS))
        return array->ndim ? KY_LOOSE : KY_EXACT;
    return has_whole_strides(array, ky_itemsize(type->dtype)) ? KY_EXACT : KY_COPIED;
}

/* Take a Python method's yes or no. */
static ky_fit fit_if(PyObject *answer, ky_fit fit) {
    fit = !answer ? KY_RAISED : answer == Py_True ? fit : KY_UNFIT;
    Py_DecRef(answer);
    return fit;
}

/* An array as it is, or one record as an array without axes. */
static PyArrayObject as_array(PyObject *value) {
    if (ky_is_instance(value, ky_numpy.array_type))
        return *(PyArrayObject *)value;
    const PyVoidScalarObject *record = (PyVoidScalarObject *)value;
    int flags = record->flags | NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS;
    return (PyArrayObject){.data = record->data, .descr = record->descr, .flags = flags};
}

static ky_fit records_fit(PyObject *kernel, const ky_type *type, PyObject *value) {
    PyArrayObject array = as_array(value);
    if (array.ndim != type->count || array.descr->number != NPY_VOID)
        return KY_UNFIT;
    PyObject *wanted = ky_object_of(kernel, type);
    int equal = PyObject_RichCompareBool(&array.descr->head, wanted, Py_EQ);
    if (equal < 0)
        return KY_RAISED;
    if (!equal)
        return fit_if(PyObject_CallMethod(kernel, "_is_swapped", "OO", array.descr, wanted), KY_COPIED);
    /* NumPy takes a packed record to be aligned anywhere, and the kernel takes it to be as its unit is. */
    array = as_array(value);
    int64_t alignment = ky_itemsize(type->dtype) >> (type->dtype >= KY_COMPLEX64);
    array.flags = (array.flags & ~NPY_ARRAY_ALIGNED) | ((uintptr_t)array.data % alignment ? 0 : NPY_ARRAY_ALIGNED);
    return layout_fit(type, &array);
}

static ky_fit array_fit(PyObject *kernel, const ky_type *type, PyObject *value) {
    if (type->usage & KY_SINGLE)
        return ky_is_instance(value, ky_numpy.record_type) ? records_fit(kernel, type, value) : KY_UNFIT;
    const PyArrayObject *array = (PyArrayObject *)value;
    if (!ky_is_instance(value, ky_numpy.array_type))
        return KY_UNFIT;
    if (value->type != ky_numpy.array_type) {
        ky_fit fit = fit_if(PyObject_CallMethod(kernel, "_is_plain_array", "(O)", value), KY_EXACT);
        if (fit != KY_EXACT)
            return fit;
    }
    if (type->object)
        return records_fit(kernel, type, value);
    if (array->ndim != type->count || ky_dtype_of(array->descr->number) != type->dtype)
        return KY_UNFIT;
    return layout_fit(type, array);
}

ky_fit ky_tuple_fit(PyObject *kernel, const ky_type *type, PyObject *value) {
    if (!ky_is_instance(value, &PyTuple_Type) || PyTuple_Size(value) != type->count)
        return KY_UNFIT;
    if (!type->object)
        return KY_EXACT;
    return fit_if(PyObject_CallMethod(ky_object_of(kernel, type), "accepts", "(O)", value), KY_EXACT);
}

ky_fit ky_argument_fit(PyObject *kernel, const ky_type *type, PyObject *value) {
    switch (type->kind) {
    case KY_ARRAY: return array_fit(kernel, type, value);
    case KY_NONE: return value == Py_None ? KY_EXACT : KY_UNFIT;
    case KY_WEAK:
    case KY_SCALAR: return ky_scalar_fit(type, value);
    case KY_TUPLE: break;
    default: return ky_item_fit(kernel, type, value, NULL);
    }
    ky_fit fit = ky_tuple_fit(kernel, type, value);
    const ky_type *item = type + 1;
    for (int k = 0; k < type->count && fit < KY_UNFIT; k++, item += item->nodes)
        fit |= ky_argument_fit(kernel, item, PyTuple_GetItem(value, k));
    return fit;
}

bool ky_pack_array(const ky_type *type, PyObject *value, ky_argument *owner, ky_word *words) {
    const PyArrayObject *array = type->usage & KY_SINGLE ? (PyArrayObject[]){as_array(value)} : (PyArrayObject *)value;
    /* Python code may have run since the array was found to fit, and may have reshaped it. */
    if (array->ndim != type->count || array->descr->itemsize != type->itemsize) {
        PyErr_Format(PyExc_ValueError, "an array changed its shape or dtype while it was being passed");
        return false;
    }
    *owner = (ky_argument){{KY_BORROWED, !(array->flags & NPY_ARRAY_WRITEABLE)}, value};
    ky_word *lengths = words + 2, *strides = lengths + array->ndim;
    words[0].pointer = owner;
    words[1].pointer = array->data;
    int shift = __builtin_ctzll(ky_itemsize(type->dtype));
    for (int axis = 0; axis < array->ndim; axis++) {
        if (array->lengths[axis] > KY_MAX_EXTENT) {
            PyErr_Format(PyExc_ValueError, "a kernel takes no axis longer than 2**48, and this one has length %zd",
                         array->lengths[axis]);
            return false;
        }
        lengths[axis].integer = array->lengths[axis];
        strides[axis].integer = array->strides[axis] >> shift;
    }
    return true;
}

bool ky_pack(const ky_type *type, PyObject *value, ky_packer *packer) {
    bool packed = true;
    if (type->kind == KY_TUPLE) {
        const ky_type *item = type + 1;
        for (int k = 0; k < type->count && packed; k++, item += item->nodes)
            packed = ky_pack(item, PyTuple_GetItem(value, k), packer);
        return packed;
    }
    if (type->kind == KY_ARRAY) {
        value = packer->substitutes ? PyTuple_GetItem(packer->substitutes, packer->arrays) : value;
        packed = value && ky_pack_array(type, value, packer->owners + packer->arrays++, packer->words);
    } else if (type->kind == KY_WEAK || type->kind == KY_SCALAR) {
        packed = ky_pack_scalar(type, value, packer->words);
    } else if (type->kind != KY_NONE) {
        packed = ky_pack_item(type, value, packer->words, packer);
    }
    packer->words += type->words;
    return packed;
}

bool ky_list_arrays(PyObject *kernel, const ky_type *type, PyObject *value, PyObject *list) {
    if (type->kind == KY_ARRAY) {
        ky_fit fit = array_fit(kernel, type, value);
        return fit != KY_RAISED &&
               ky_append(list, Py_BuildValue("OCiiii", value, type->layout, fit == KY_COPIED, type->usage & KY_WRITTEN,
                                             type->usage & KY_RETURNED, type->usage / KY_VISIBLE));
    }
    const ky_type *item = type + 1;
    for (int k = 0; type->kind == KY_TUPLE && k < type->count; k++, item += item->nodes)
        if (!ky_list_arrays(kernel, item, PyTuple_GetItem(value, k), list))
            return false;
    return true;
}

/* Lists, dicts, strings and other objects as arguments. Each is copied into the kernel's own form, and what the kernel
 * changes is copied back. */
#include <stdlib.h>
#include <string.h>

#include "module.h"

/* A container of the caller's, or an array inside one, for as long as the call lasts. */
typedef struct ky_loan {
    struct ky_loan *next;
    const ky_type *type;
    PyObject *value, *parts; /* the second is a tuple of its items, as they were */
    ky_argument argument;    /* for an array, its owner */
    ky_word *before;         /* for a list, the words of its items, as they were */
    ky_word words[];         /* for a container, its own */
} ky_loan;

static bool has_parts(const ky_type *type) {
    return type->kind == KY_LIST || type->kind == KY_TUPLE || type->kind == KY_OBJECT;
}

static const ky_type *next_part(const ky_type *type, const ky_type *part) {
    return type->kind == KY_LIST ? part : part + part->nodes;
}

/* A tuple of a value's items or parts, or None if it is not of this type. */
static PyObject *parts_of(PyObject *kernel, const ky_type *type, PyObject *value) {
    if (type->kind == KY_OBJECT)
        return PyObject_CallMethod(ky_object_of(kernel, type), "split", "(O)", value);
    if (type->kind == KY_LIST)
        return value->type == &PyList_Type ? PyList_AsTuple(value) : ky_new_reference(Py_None);
    ky_fit fit = ky_tuple_fit(kernel, type, value);
    return fit == KY_RAISED ? NULL : ky_new_reference(fit == KY_EXACT ? value : Py_None);
}

/* Nothing says whether the kernel could tell a converted NumPy scalar or a copied array here, so neither fits. */
static ky_fit leaf_fit(PyObject *kernel, const ky_type *type, PyObject *value) {
    if (type->kind == KY_STRING)
        return value->type == (type->dtype == KY_UINT8 ? &PyBytes_Type : &PyUnicode_Type) ? KY_EXACT : KY_UNFIT;
    if (type->kind == KY_FOREIGN) {
        PyObject *answer = PyObject_CallMethod(ky_object_of(kernel, type), "accepts", "(O)", value);
        Py_DecRef(answer);
        return !answer ? KY_RAISED : answer == Py_True ? KY_EXACT : KY_UNFIT;
    }
    ky_fit fit = ky_argument_fit(kernel, type, value);
    return fit == KY_COPIED || (fit == KY_CONVERTED && ky_is_numpy_scalar(value)) ? KY_UNFIT : fit;
}

ky_fit ky_item_fit(PyObject *kernel, const ky_type *type, PyObject *value, PyObject *misfits) {
    if (type->kind == KY_UNION)
        return ky_item_fit(kernel, ky_child(type, type->object), value, misfits);
    if (type->kind == KY_OPTIONAL) {
        bool absent = value == Py_None && !(type->usage & KY_NEVER_NONE);
        return absent ? KY_EXACT : ky_item_fit(kernel, type + 1, value, misfits);
    }
    ky_fit fit;
    if (has_parts(type)) {
        PyObject *parts = parts_of(kernel, type, value);
        fit = !parts ? KY_RAISED : parts == Py_None ? KY_UNFIT : KY_EXACT;
        const ky_type *part = type + 1;
        for (Py_ssize_t k = 0; fit < KY_UNFIT && k < PyTuple_Size(parts); k++, part = next_part(type, part))
            fit |= ky_item_fit(kernel, part, PyTuple_GetItem(parts, k), misfits);
        Py_DecRef(parts);
    } else {
        fit = leaf_fit(kernel, type, value);
    }
    return misfits && fit & KY_UNFIT && PyList_Append(misfits, value) ? KY_RAISED : fit;
}

static bool out_of_memory(void) { return PyErr_NoMemory(); }

/* Another thread may change a container between the test of its fit and this. */
static bool misfit(PyObject *value) {
    return !PyErr_Occurred() && PyErr_Format(PyExc_TypeError, "a kernel was given an unexpected %R", value->type);
}

static ky_loan *new_loan(const ky_type *type, PyObject *value, PyObject *parts, ky_packer *packer) {
    ky_loan *loan = calloc(1, sizeof *loan + type->words * sizeof(ky_word));
    if (!loan)
        return (ky_loan *)PyErr_NoMemory();
    *loan = (ky_loan){packer->loans, type, ky_new_reference(value), ky_new_reference(parts)};
    return packer->loans = loan;
}

static bool pack_string(const ky_type *type, PyObject *value, ky_word *words, ky_packer *packer) {
    bool wide = type->dtype != KY_UINT8;
    int64_t length = words[2].integer = wide ? PyUnicode_GetLength(value) : PyBytes_Size(value);
    void *data = words[1].pointer = ky_string_new(packer->call, (ky_owner **)words, length << 2 * wide, 0);
    if (!data)
        return out_of_memory();
    return wide ? (void *)PyUnicode_AsUCS4(value, data, length, 0) : memcpy(data, PyBytes_AsString(value), length);
}

static bool pack_held_array(const ky_type *type, PyObject *value, ky_word *words, ky_packer *packer) {
    if (!packer->copies) {
        ky_loan *loan = new_loan(type, value, NULL, packer);
        return loan && ky_pack_array(type, value, &loan->argument, words);
    }
    /* The result of a Python function is declared contiguous. */
    bool packed = ky_pack_array(type, value, &(ky_argument){0}, words);
    int64_t size = 1;
    for (int axis = 0; axis < type->count; axis++)
        size *= words[2 + axis].integer;
    words[0].pointer = NULL;
    void *copy = packed ? ky_allocate(packer->call, (ky_owner **)words, type->itemsize, false, 1, size) : NULL;
    if (!copy)
        return packed && out_of_memory();
    return (words[1].pointer = memcpy(copy, words[1].pointer, size * type->itemsize));
}

static void destroy_foreign(ky_call *call, ky_object *object) {
    int lock = PyGILState_Ensure();
    Py_DecRef(((ky_foreign *)object)->value);
    PyGILState_Release(lock);
    ky_delete(object);
}

ky_foreign *ky_foreign_new(ky_call *call, PyObject *value) {
    static const ky_class foreign_class = {"Python object", destroy_foreign};
    ky_foreign *self = (ky_foreign *)ky_new(call, &(ky_owner *){NULL}, &foreign_class, sizeof *self);
    if (self)
        self->value = ky_new_reference(value);
    return self;
}

/* Call `visit` with the position of each word that is an owner, whatever a value of this type holds. */
static void each_owner_word(const ky_type *type, int64_t at, void (*visit)(void *, int64_t), void *subject) {
    if (ky_has_owner(type))
        return visit(subject, at);
    const ky_type *part = type + 1;
    at += type->kind == KY_OPTIONAL;
    for (int k = 0; k < type->count; k++, at += type->kind == KY_UNION ? 0 : part->words, part += part->nodes)
        each_owner_word(part, at + part->offset, visit, subject);
}

static void mark_in_list(void *list, int64_t at) { ky_list_own(list, at); }

/* A kernel may read an owner's flag before it asks whether the value is there. */
static void leave_absent(void *words, int64_t at) {
    static const ky_owner absent = {KY_IMMORTAL, true};
    ((ky_word *)words)[at].pointer = (void *)&absent;
}

static int64_t width_of(const ky_type *list) { return list[1].words ? list[1].words : 1; }

static bool pack_parts(const ky_type *type, PyObject *parts, ky_word *words, ky_packer *packer) {
    Py_ssize_t count = PyTuple_Size(parts);
    if (type->kind == KY_LIST) {
        ky_list *list = ky_list_new(packer->call, (ky_owner **)words, width_of(type), 0);
        if (!list || ky_list_reserve(packer->call, list, count, 1))
            return out_of_memory();
        each_owner_word(type + 1, 0, mark_in_list, list);
        words = count ? memset(list->words, 0, count * width_of(type) * sizeof *words) : NULL;
        list->length = count;
    }
    const ky_type *part = type + 1;
    for (Py_ssize_t k = 0; k < count; k++, part = next_part(type, part)) {
        if (!ky_pack_item(part, PyTuple_GetItem(parts, k), words, packer))
            return false;
        words += type->kind == KY_LIST ? width_of(type) : part->words;
    }
    return true;
}

static void copy_value(const ky_type *type, ky_word *to, const ky_word *from) {
    ky_visit_owners(type, memcpy(to, from, type->words * sizeof *to), ky_retain);
}

/* The references keep a string or a list that the kernel drops from having its address used again. */
static bool remember_items(ky_loan *loan) {
    const ky_list *list = loan->words->pointer;
    int64_t width = width_of(loan->type);
    if (!(loan->before = malloc(list->length * width * sizeof(ky_word) + 1)))
        return out_of_memory();
    for (int64_t k = 0; k < list->length; k++)
        ky_visit_owners(loan->type + 1, list->words + k * width, ky_retain);
    return !list->length || memcpy(loan->before, list->words, list->length * width * sizeof(ky_word));
}

static bool share(const ky_loan *loan, const ky_type *type, ky_word *words) {
    const ky_type *other = loan->type;
    if (other->object != type->object || other->nodes != type->nodes ||
        memcmp(other + 1, type + 1, (type->nodes - 1) * sizeof *type))
        return PyErr_Format(PyExc_TypeError, "one %R is passed where the signature has two types", loan->value->type);
    copy_value(type, words, loan->words);
    return true;
}

/* NULL if the value has not been lent, and also with an exception. */
static ky_loan *loan_of(const ky_packer *packer, PyObject *value) {
    PyObject *id = PyLong_FromLongLong((intptr_t)value), *found = id ? PyDict_GetItem(packer->loans_by_id, id) : NULL;
    Py_DecRef(id);
    return found ? (ky_loan *)PyLong_AsLongLong(found) : NULL;
}

static bool index_loan(ky_packer *packer, ky_loan *loan) {
    PyObject *id = PyLong_FromLongLong((intptr_t)loan->value);
    PyObject *address = id ? PyLong_FromLongLong((intptr_t)loan) : NULL;
    bool indexed = address && !PyDict_SetItem(packer->loans_by_id, id, address);
    Py_DecRef(address);
    Py_DecRef(id);
    return indexed;
}

/* How a set starts in the releases of CPython that `OrderedSet.split` knows. A deleted item's slot has the hash -1. */
typedef struct {
    PyObject head;
    Py_ssize_t filled, live, mask;
    const struct {
        PyObject *key;
        Py_ssize_t hash;
    } *table;
    Py_ssize_t hash, next_pop;
} cpython_set;

/* Replace a set's list of hashes by what `set_entries.index` wants to know of its table. No public call tells that. */
static bool describe_table(PyObject *value, const ky_word *words, ky_packer *packer) {
    const cpython_set *set = (const cpython_set *)value;
    ky_list *described = words[1].pointer;
    if (!described->length || set->live != ((const ky_list *)words[2].pointer)->length)
        return true;
    if (ky_list_reserve(packer->call, described, 1 + set->filled, 1))
        return out_of_memory();
    described->length = 2 + set->filled;
    described->words[0].integer = set->mask + 1;
    described->words[1].integer = set->next_pop;
    ky_word *live = described->words + 2, *deleted = live + set->live;
    for (Py_ssize_t at = 0; at <= set->mask; at++)
        if (set->table[at].key)
            (set->table[at].hash == -1 ? deleted++ : live++)->integer = at;
    return true;
}

/* An object that is passed twice is one object in the kernel too. */
static bool lend(const ky_type *type, PyObject *value, PyObject *parts, ky_word *words, ky_packer *packer) {
    if (!packer->loans_by_id && !(packer->loans_by_id = PyDict_New()))
        return false;
    ky_loan *loan = loan_of(packer, value);
    if (loan)
        return share(loan, type, words);
    if (PyErr_Occurred() || !(loan = new_loan(type, value, parts, packer)) || !pack_parts(type, parts, words, packer))
        return false;
    if (type->kind == KY_OBJECT && type->usage & KY_ORDERED && !describe_table(value, words, packer))
        return false;
    copy_value(type, loan->words, words);
    ((ky_object *)words->pointer)->wrapper = value;
    return index_loan(packer, loan) && (type->kind != KY_LIST || remember_items(loan));
}

bool ky_pack_item(const ky_type *type, PyObject *value, ky_word *words, ky_packer *packer) {
    if (type->kind == KY_UNION || (type->kind == KY_OPTIONAL && value == Py_None))
        each_owner_word(type, 0, leave_absent, words);
    if (type->kind == KY_OPTIONAL)
        return !(words->integer = value != Py_None) || ky_pack_item(type + 1, value, words + 1, packer);
    if (type->kind == KY_UNION) {
        const ky_type *member = ky_child(type, words->integer = type->object);
        bool packed = ky_pack_item(member, value, words + member->offset, packer);
        if (member->offset > 1 && (member->kind == KY_WEAK || member->kind == KY_SCALAR))
            ky_fill_principal(type, words);
        return packed;
    }
    if (has_parts(type)) {
        PyObject *parts = parts_of(packer->kernel, type, value);
        bool changes = type->kind == KY_LIST ? !(type->usage & KY_HIDDEN) : type->usage & KY_HAS_IDENTITY;
        bool packed = !parts || parts == Py_None      ? misfit(value)
                      : changes && !packer->copies ? lend(type, value, parts, words, packer)
                                                   : pack_parts(type, parts, words, packer);
        Py_DecRef(parts);
        return packed;
    }
    if (leaf_fit(packer->kernel, type, value) >= KY_UNFIT)
        return misfit(value);
    switch (type->kind) {
    case KY_NONE: return true;
    case KY_ARRAY: return pack_held_array(type, value, words, packer);
    case KY_STRING: return pack_string(type, value, words, packer);
    case KY_FOREIGN: return (words->pointer = ky_foreign_new(packer->call, value)) || out_of_memory();
    default: return ky_pack_scalar(type, value, words);
    }
}

/* An instance's attributes are the optional fields of one tuple. Those that have not changed stay the caller's own. */
static PyObject *changed_item(const ky_unpacker *how, const ky_type *type, const ky_word *words, const ky_word *before,
                              PyObject *old) {
    if (type->kind != KY_TUPLE || type->object)
        return ky_unpack(how, type, words);
    PyObject *tuple = PyTuple_New(type->count);
    const ky_type *field = type + 1;
    for (int k = 0, at = 0; tuple && k < type->count; k++, at += field->words, field += field->nodes) {
        bool same = field->kind == KY_OPTIONAL && !memcmp(words + at, before + at, field->words * sizeof *words);
        PyObject *item = same ? ky_new_reference(PyTuple_GetItem(old, k)) : ky_unpack(how, field, words + at);
        if (!item) {
            Py_DecRef(tuple);
            return NULL;
        }
        PyTuple_SetItem(tuple, k, item);
    }
    return tuple;
}

/* Only the changes are stored, so threads may each fill their own part of one list. */
static bool write_back_list(const ky_unpacker *how, const ky_loan *loan) {
    const ky_list *list = loan->words->pointer;
    const ky_type *type = loan->type + 1;
    int64_t width = width_of(loan->type), count = PyTuple_Size(loan->parts);
    int64_t common = list->length < count ? list->length : count;
    for (int64_t k = 0; k < common; k++) {
        const ky_word *words = list->words + k * width, *before = loan->before + k * width;
        if (!memcmp(words, before, width * sizeof *words))
            continue;
        PyObject *item = changed_item(how, type, words, before, PyTuple_GetItem(loan->parts, k));
        if (!item || PyList_SetItem(loan->value, k, item))
            return false;
    }
    if (list->length == count)
        return true;
    PyObject *added = PyList_New(0);
    bool listed = added;
    for (int64_t k = common; listed && k < list->length; k++)
        listed = ky_append(added, ky_unpack(how, type, list->words + k * width));
    listed = listed && !PyList_SetSlice(loan->value, common, count, added);
    Py_DecRef(added);
    return listed;
}

/* For each of an object's parts, the items that it had when it was lent, or None if it was not. */
static PyObject *parts_before(const ky_packer *packer, PyObject *parts) {
    PyObject *before = PyList_New(0);
    for (Py_ssize_t k = 0; before && k < PyTuple_Size(parts); k++) {
        const ky_loan *loan = loan_of(packer, PyTuple_GetItem(parts, k));
        if (PyErr_Occurred() || PyList_Append(before, loan ? loan->parts : Py_None)) {
            Py_DecRef(before);
            return NULL;
        }
    }
    return before;
}

/* An object's parts were lent after it, so they are up to date by the time that it is. */
bool ky_write_back(ky_packer *packer) {
    const ky_unpacker how = {packer->kernel, true};
    bool written = !PyErr_Occurred();
    for (const ky_loan *loan = packer->loans; loan && written; loan = loan->next) {
        if (loan->type->kind == KY_LIST) {
            written = write_back_list(&how, loan);
        } else if (loan->type->kind == KY_OBJECT) {
            PyObject *adapter = ky_object_of(how.kernel, loan->type);
            PyObject *before = parts_before(packer, loan->parts);
            PyObject *none =
                before ? PyObject_CallMethod(adapter, "update", "OOO", loan->value, loan->parts, before) : NULL;
            written = none;
            Py_DecRef(before);
            Py_DecRef(none);
        }
    }
    return written;
}

/* The owners of arrays go last, since releasing a list reads them. */
void ky_end_loans(ky_packer *packer) {
    for (const ky_loan *loan = packer->loans; loan; loan = loan->next) {
        for (Py_ssize_t k = 0; loan->before && k < PyTuple_Size(loan->parts); k++)
            ky_release_value(loan->type + 1, loan->before + k * width_of(loan->type));
        ky_release_value(loan->type, loan->words);
    }
    for (ky_loan *loan; (loan = packer->loans); free(loan)) {
        packer->loans = loan->next;
        Py_DecRef(loan->value);
        Py_DecRef(loan->parts);
        free(loan->before);
    }
    Py_DecRef(packer->loans_by_id);
}

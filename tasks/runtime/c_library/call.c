/* From a C caller's values to a kernel's words, and back.
 *
 * An array's descriptor is words too: its data, each length, each stride, and its owner. The strides of records count
 * bytes there, and units of their `dtype` in a kernel. */
#include <string.h>

#include "library.h"

static ky_owner borrowed = {KY_BORROWED, 0};

static bool is_scalar(const ky_type *type) { return type->kind == KY_WEAK || type->kind == KY_SCALAR; }

static bool is_contiguous(const ky_type *type, const ky_word *lengths, const ky_word *strides) {
    int64_t expected = type->itemsize / ky_itemsize(type->dtype);
    for (int k = 0; k < type->count; k++) {
        int axis = type->layout == 'F' ? k : type->count - 1 - k;
        if (lengths[axis].integer > 1 && strides[axis].integer != expected)
            return false;
        expected *= lengths[axis].integer;
    }
    return true;
}

static bool pack_array(ky_call *call, const ky_type *type, const ky_word *descriptor, int64_t number, ky_word *words) {
    words[0].pointer = &borrowed;
    memcpy(words + 1, descriptor, (type->words - 1) * sizeof *words);
    const ky_word *lengths = words + 2;
    bool empty = false;
    for (int axis = 0; axis < type->count; axis++) {
        if (!ky_check_length(call, lengths[axis].integer))
            return false;
        empty |= !lengths[axis].integer;
    }
    uintptr_t data = (uintptr_t)words[1].pointer, alignment = ky_itemsize(type->dtype) >> (type->dtype >= KY_COMPLEX64);
    bool whole_strides = true;
    for (int axis = 0; type->object && axis < type->count; axis++) {
        int64_t *stride = &words[2 + type->count + axis].integer;
        whole_strides &= lengths[axis].integer <= 1 || *stride % ky_itemsize(type->dtype) == 0;
        *stride /= ky_itemsize(type->dtype);
    }
    const char *error = NULL;
    if (!data || data % alignment || !whole_strides)
        error = "builtins:ValueError\0i\0the data of argument {0} is NULL or not aligned\x1e";
    else if (type->layout != 'A' && !is_contiguous(type, lengths, lengths + type->count))
        error = "builtins:TypeError\0i\0argument {0} does not have the contiguous strides that its signature needs\x1e";
    if (error && !empty)
        ky_fail(call, error, number);
    return !error || empty;
}

static bool pack(ky_call *call, const ky_type *parameters, void **arguments, ky_word *words) {
    int64_t number = 0;
    for (const ky_type *type = parameters; type < parameters + parameters->nodes; type++) {
        if (type->kind == KY_TUPLE || type->kind == KY_NONE)
            continue;
        const char *argument = arguments[number++];
        int64_t part = is_scalar(type) ? ky_itemsize(type->dtype) / type->words : 0;
        for (int k = 0; part && k < type->words; k++)
            memcpy(words + k, argument + k * part, part);
        if (!part && !pack_array(call, type, (const ky_word *)argument, number, words))
            return false;
        words += type->words;
    }
    return true;
}

static void unpack_array(const ky_type *type, const ky_word *words, ky_word *descriptor) {
    ky_owner *owner = words[0].pointer;
    if (!descriptor) {
        ky_drop(NULL, owner);
        return;
    }
    memcpy(descriptor, words + 1, (type->words - 1) * sizeof *words);
    for (int axis = 0; type->object && axis < type->count; axis++)
        descriptor[1 + type->count + axis].integer *= ky_itemsize(type->dtype);
    descriptor[type->words - 1].pointer = owner && owner->references > 0 ? owner : NULL;
}

/* Whether all the unions in a result could be promoted. */
static bool promote(ky_call *call, const ky_type *type, ky_word *words) {
    if (type->kind == KY_UNION)
        return ky_promote(call, type, words);
    if (type->kind == KY_OPTIONAL)
        return !*(uint8_t *)words || promote(call, type + 1, words + 1);
    bool all = true;
    const ky_type *item = type + 1;
    for (int k = 0; type->kind == KY_TUPLE && k < type->count; k++, words += item->words, item += item->nodes)
        all &= promote(call, item, words);
    return all;
}

static void unpack_value(const ky_type *type, const ky_word *words, char *out) {
    int parts = type->dtype >= KY_COMPLEX64 ? 2 : 1;
    int64_t part = ky_itemsize(type->dtype) / parts;
    if (type->kind == KY_ARRAY)
        unpack_array(type, words, (ky_word *)out);
    for (int k = 0; out && is_scalar(type) && k < parts; k++)
        memcpy(out + k * part, words + k, part);
}

/* A value that is absent comes out as zeros, so that releasing it is harmless. With no `results`, all is released. */
static void unpack(const ky_type *result, ky_word *words, void **results) {
    for (const ky_type *type = result; type < result + result->nodes; type++) {
        if (type->kind == KY_TUPLE || type->kind == KY_NONE)
            continue;
        char *out = results ? *results++ : NULL;
        if (type->kind == KY_OPTIONAL) {
            bool present = *(uint8_t *)words;
            if (!present)
                memset(words, 0, type->words * sizeof *words);
            if (out)
                *(bool *)out = present;
            words++;
        } else if (type->kind == KY_UNION) {
            ky_type promoted = type[1];
            promoted.dtype = type->dtype;
            unpack_value(&promoted, words + 1, out);
            words += type->words;
            type += type->nodes - 1;
        } else {
            unpack_value(type, words, out);
            words += type->words;
        }
    }
}

ky_status ky_call_from_c(ky_entry *entry, bool recursive, const ky_type *parameters, const ky_type *result,
                         void **arguments, void **results, ky_error *error) {
    ky_word given[parameters->words + 1], returned[result->words + 1];
    ky_state state;
    ky_begin(&state, recursive);
    bool failed = !pack(&state.call, parameters, arguments, given) || entry(&state.call, given, returned);
    if (!failed && (failed = !promote(&state.call, result, returned)))
        unpack(result, returned, NULL);
    ky_drop(&state.call, state.raised);
    ky_end(&state);
    if (failed)
        return ky_explain(&state, error);
    unpack(result, returned, results);
    return KY_OK;
}

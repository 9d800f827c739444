/* A C caller needs one type for each result, so a union leaves as its principal type. */
#include <string.h>

#include "core.h"
#include "types.h"

typedef struct {
    double real, imag;
    uint64_t bits; /* of an integer or a bool */
} number;

#define INTEGERS(X)                                                                                                    \
    X(KY_BOOLEAN, uint8_t) X(KY_INT8, int8_t) X(KY_INT16, int16_t) X(KY_INT32, int32_t) X(KY_INT64, int64_t)           \
    X(KY_UINT8, uint8_t) X(KY_UINT16, uint16_t) X(KY_UINT32, uint32_t) X(KY_UINT64, uint64_t)

/* The parts of a complex number are `gap` bytes apart. */
static number load(int dtype, const char *from, int64_t gap) {
    switch (dtype) {
#define LOAD(name, type) case name: return (number){*(const type *)from, 0, *(const type *)from};
        INTEGERS(LOAD)
    case KY_FLOAT32: return (number){*(const float *)from};
    case KY_FLOAT64: return (number){*(const double *)from};
    case KY_COMPLEX64: return (number){*(const float *)from, *(const float *)(from + gap)};
    default: return (number){*(const double *)from, *(const double *)(from + gap)};
    }
}

static void store(int dtype, char *to, number x) {
    switch (dtype) {
#define STORE(name, type) case name: *(type *)to = x.bits; return;
        INTEGERS(STORE)
    case KY_FLOAT32:
    case KY_COMPLEX64: memcpy(to, (float[]){x.real, x.imag}, ky_itemsize(dtype)); return;
    default: memcpy(to, (double[]){x.real, x.imag}, ky_itemsize(dtype));
    }
}

void ky_fill_principal(const ky_type *type, ky_word *words) {
    const ky_type *member = ky_member(type, words);
    number x = load(member->dtype, (char *)(words + member->offset), sizeof *words);
    int part = type->dtype >= KY_COMPLEX64 ? type->dtype - KY_COMPLEX64 + KY_FLOAT32 : type->dtype;
    store(part, (char *)(words + 1), x);
    if (part != type->dtype)
        store(part, (char *)(words + 2), (number){x.imag});
}

/* Floats may round, but nothing else may change. */
static bool check_kept(ky_call *call, int from, number before, int to, number after) {
    if ((from >= KY_FLOAT32 && to < KY_FLOAT32) || (from >= KY_COMPLEX64 && to < KY_COMPLEX64))
        ky_fail(call, "builtins:ValueError\0\0the result is not the kind of number that its C type holds\x1e");
    else if (to < KY_FLOAT32 && (before.bits != after.bits || (before.real < 0) != (after.real < 0)))
        ky_fail(call, "builtins:OverflowError\0\0the result does not fit in its C type\x1e");
    else
        return true;
    return false;
}

/* Replace an array by a copy of another dtype, in C order. */
static bool convert_array(ky_call *call, const ky_type *type, int dtype, ky_word *words) {
    ky_word *lengths = words + 2, *strides = lengths + type->count;
    int64_t size = 1, from_size = ky_itemsize(type->dtype), to_size = ky_itemsize(dtype);
    for (int axis = 0; axis < type->count; axis++)
        size *= lengths[axis].integer;
    ky_owner *owner = NULL;
    char *copy = ky_allocate(call, &owner, to_size, false, 1, size);
    bool kept = copy;
    for (int64_t k = 0; kept && k < size; k++) {
        int64_t offset = 0, rest = k;
        for (int axis = type->count - 1; axis >= 0; rest /= lengths[axis--].integer)
            offset += rest % lengths[axis].integer * strides[axis].integer;
        number x = load(type->dtype, (char *)words[1].pointer + offset * from_size, from_size / 2);
        store(dtype, copy + k * to_size, x);
        kept = check_kept(call, type->dtype, x, dtype, load(dtype, copy + k * to_size, to_size / 2));
    }
    ky_drop(call, words[0].pointer);
    words[0].pointer = owner, words[1].pointer = copy;
    int64_t step = 1;
    for (int axis = type->count - 1; axis >= 0; step *= lengths[axis--].integer)
        strides[axis].integer = step;
    return kept;
}

bool ky_promote(ky_call *call, const ky_type *type, ky_word *words) {
    const ky_type *member = ky_member(type, words);
    if (type[1].kind == KY_ARRAY && (member->kind != KY_ARRAY || member->count != type[1].count)) {
        ky_drop(call, member->kind == KY_ARRAY ? words[member->offset].pointer : NULL);
        memset(words, 0, type->words * sizeof *words);
        ky_fail(call, "builtins:ValueError\0\0the result does not have the axes of its C type\x1e");
        return false;
    }
    if (member->kind == KY_ARRAY) {
        memmove(words + 1, words + member->offset, member->words * sizeof *words);
        return member->dtype == type->dtype || convert_array(call, member, type->dtype, words + 1);
    }
    number before = load(member->dtype, (char *)(words + member->offset), sizeof *words);
    return check_kept(call, member->dtype, before, type->dtype, load(type->dtype, (char *)(words + 1), sizeof *words));
}

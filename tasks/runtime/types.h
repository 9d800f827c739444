/* The types of arguments and results, as link/type_trees.py writes them. */
#ifndef KY_TYPES_H
#define KY_TYPES_H

#include <stdbool.h>

#include "kernelyard.h"

enum { KY_NONE, KY_WEAK, KY_SCALAR, KY_ARRAY, KY_TUPLE, KY_OPTIONAL, KY_LIST, KY_UNION };
enum { KY_WRITTEN = 1, KY_RETURNED = 2, KY_SINGLE = 4, KY_VISIBLE = 8 /* the unit of a `Visible` */ };

/* A node of a type's tree. Its first child follows it, and its next sibling is `nodes` further on. */
typedef struct {
    uint8_t kind, dtype;
    uint8_t layout; /* 'C', 'F' or 'A' */
    uint8_t usage;  /* of an array; KY_SINGLE is one record, and not an array without axes */
    int32_t count;  /* an array's axes, a tuple's items or a union's members */
    int32_t words, nodes;
    /* For records and namedtuples, the place of the dtype or class in the kernel's tuple of them, from 1. The `dtype`
     * of records is only the unit that their strides count. */
    int32_t object;
    int32_t itemsize;
    int32_t offset; /* for a member of a union, how far its words are from the union's first */
} ky_type;

/* The member that a union holds. Its first word is the tag, and its `dtype` is what a C caller gets. */
static inline const ky_type *ky_member(const ky_type *type, const void *words) {
    const ky_type *member = type + 1;
    for (int tag = *(const uint8_t *)words; tag; tag--)
        member += member->nodes;
    return member;
}

/* Leave a union's value, as its `dtype`, just after the tag. Fail, and return false, if that cannot hold it. */
bool ky_promote(ky_call *call, const ky_type *type, ky_word *words);

#endif

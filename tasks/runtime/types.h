/* The types of arguments and results, as link/type_trees.py writes them. */
#ifndef KY_TYPES_H
#define KY_TYPES_H

#include <stdbool.h>

#include "kernelyard.h"

enum {
    KY_NONE, KY_WEAK, KY_SCALAR, KY_ARRAY, KY_TUPLE, KY_OPTIONAL, KY_LIST, KY_UNION, KY_STRING, KY_OBJECT, KY_FOREIGN,
    KY_CAUGHT
};
/* The `usage` of an array. */
enum { KY_WRITTEN = 1, KY_RETURNED = 2, KY_SINGLE = 4, KY_VISIBLE = 8 /* the unit of a `Visible` */ };
/* That of other nodes: an object whose first part is a list that stands for it; a part that Python never sees; and an
 * optional that the signature declares without None. */
enum { KY_HAS_IDENTITY = 1, KY_HIDDEN = 2, KY_NEVER_NONE = 4 };
/* That of a number, or a union of them: it passes as under Numba; and any other number is cast to it. */
enum { KY_AS_NUMBA = 8, KY_CAST = 16 };
/* That of a set that comes with its table. */
enum { KY_ORDERED = 32 };

/* A node of a type's tree. Its first child follows it, and its next sibling is `nodes` further on. */
typedef struct {
    uint8_t kind, dtype;
    uint8_t layout; /* 'C', 'F' or 'A' */
    uint8_t usage;  /* KY_SINGLE is one record, and not an array without axes */
    int32_t count;  /* an array's axes, or else the node's children */
    int32_t words, nodes;
    /* The place of a dtype, a class or an adapter in the kernel's tuple of them, from 1. The `dtype` of records is only
     * the unit that their strides count. For a union in a parameter, the member that the signature declares. */
    int32_t object;
    int32_t itemsize;
    int32_t offset; /* for a member of a union, how far its words are from the union's first */
} ky_type;

/* Whether a value's first word is an owner, and it has no other. */
static inline bool ky_has_owner(const ky_type *type) {
    return type->kind == KY_ARRAY || type->kind == KY_LIST || type->kind == KY_STRING || type->kind >= KY_FOREIGN;
}

static inline const ky_type *ky_child(const ky_type *type, int position) {
    const ky_type *child = type + 1;
    while (position--)
        child += child->nodes;
    return child;
}

/* The member that a union holds. Its first word is the tag, and its `dtype` is what a C caller gets. */
static inline const ky_type *ky_member(const ky_type *type, const void *words) {
    return ky_child(type, *(const uint8_t *)words);
}

/* Give a union of numbers its first slot, from the member that it holds. */
void ky_fill_principal(const ky_type *type, ky_word *words);
/* Leave a union's value, as its `dtype`, just after the tag. Fail, and return false, if that cannot hold it. */
bool ky_promote(ky_call *call, const ky_type *type, ky_word *words);

#endif

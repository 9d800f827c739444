/* The types of arguments and results, as link/type_trees.py writes them. */
#ifndef KY_TYPES_H
#define KY_TYPES_H

#include <stdint.h>

enum { KY_NONE, KY_WEAK, KY_SCALAR, KY_ARRAY, KY_TUPLE, KY_OPTIONAL, KY_LIST };
enum { KY_WRITTEN = 1, KY_RETURNED = 2, KY_SINGLE = 4, KY_VISIBLE = 8 /* the unit of a `Visible` */ };

/* A node of a type's tree. Its first child follows it, and its next sibling is `nodes` further on. */
typedef struct {
    uint8_t kind, dtype;
    uint8_t layout; /* 'C', 'F' or 'A' */
    uint8_t usage;  /* of an array; KY_SINGLE is one record, and not an array without axes */
    int32_t count;  /* an array's axes or a tuple's items */
    int32_t words, nodes;
    /* For records and namedtuples, the place of the dtype or class in the kernel's tuple of them, from 1. The `dtype`
     * of records is only the unit that their strides count. */
    int32_t object;
    int32_t itemsize;
} ky_type;

#endif

/* The types of arguments and results, as link/type_trees.py writes them. */
#ifndef KY_TYPES_H
#define KY_TYPES_H

#include <stdint.h>

enum { KY_NONE, KY_WEAK, KY_SCALAR, KY_ARRAY, KY_TUPLE, KY_OPTIONAL, KY_LIST };
enum { KY_WRITTEN = 1, KY_RETURNED = 2 };

/* A node of a type's tree. Its first child follows it, and its next sibling is `nodes` further on. */
typedef struct {
    uint8_t kind, dtype;
    uint8_t layout; /* 'C', 'F' or 'A' */
    uint8_t usage;  /* of an array parameter */
    int32_t count;  /* an array's axes or a tuple's items */
    int32_t words, nodes;
} ky_type;

#endif

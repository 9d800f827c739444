/* The table of a library's kernels, which link/table.py writes. */
#ifndef KY_TABLE_H
#define KY_TABLE_H

#include <stdint.h>

/* An address as a distance from the field itself. Loading has nothing to relocate, however many kernels there are. */
typedef int32_t ky_offset;

static inline const void *ky_follow(const ky_offset *field) { return (const char *)field + *field; }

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

enum { KY_LENGTHY = 1, KY_RECURSIVE = 2, KY_USES_MATMUL = 4, KY_USES_LINALG = 8, KY_USES_SORT = 16 };

/* A kernel for one signature. */
typedef struct {
    ky_offset entry;
    ky_offset parameters; /* a tuple type */
    ky_offset result;
    ky_offset plain; /* the kernel as a plain C function, or 0 */
    uint32_t flags;
} ky_variant;

typedef struct {
    ky_offset name, group;
    ky_offset description; /* Python text, for shipped/kernel.py */
    ky_offset variants;
    int32_t variant_count;
    int32_t primary;
} ky_export;

extern const int32_t ky_export_count;
extern const ky_export ky_exports[]; /* sorted by name */

#endif

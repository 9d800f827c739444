/* The table of a library's kernels, which link/table.py writes. */
#ifndef KY_TABLE_H
#define KY_TABLE_H

#include "../types.h"

/* An address as a distance from the field itself. Loading has nothing to relocate, however many kernels there are. */
typedef int32_t ky_offset;

static inline const void *ky_follow(const ky_offset *field) { return (const char *)field + *field; }

enum { KY_LENGTHY = 1, KY_RECURSIVE = 2, KY_USES_MATMUL = 4, KY_USES_SORT = 16 };
/* Whether numbers pass as they do under Numba. */
enum { KY_FOLLOWS_NUMBA = 1 << 13 };
/* Whether an argument is more than numbers, arrays and tuples, and whether such a one holds arrays. */
enum { KY_TAKES_OBJECTS = 1 << 14, KY_TAKES_HELD_ARRAYS = 1 << 15 };
/* More flags: the errors that the caller's np.errstate applies to, in the order of NumPy's own bits. */
enum {
    KY_REPORTS_DIVIDE = 1 << 16, KY_REPORTS_OVER = 1 << 17, KY_REPORTS_UNDER = 1 << 18, KY_REPORTS_INVALID = 1 << 19
};
#define KY_REPORTS_ANY (KY_REPORTS_DIVIDE | KY_REPORTS_OVER | KY_REPORTS_UNDER | KY_REPORTS_INVALID)

/* The inner loops of ufuncs that a kernel runs. A description is strings, each ended by NUL: what to say if the loop is
 * missing; 'a' plus the ky_dtype of each operand; a module, a name and a signature for each place to look; and "". */
typedef struct {
    ky_offset find; /* ky_find_loops */
    int32_t count;
    struct {
        ky_offset loop, description;
    } rows[];
} ky_loop_list;

/* A kernel for one signature. */
typedef struct {
    ky_offset entry;
    ky_offset parameters; /* a tuple type */
    ky_offset result;
    ky_offset python_calls; /* three types for each: its function and arguments, its keywords, and its result */
    ky_offset plain; /* the kernel as a plain C function, or 0 */
    ky_offset loops; /* a ky_loop_list, or 0 */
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

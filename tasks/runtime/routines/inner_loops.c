/* Run an inner loop of any ufunc over all the outer axes of its operands, as NumPy's iterator would. */
#include "../float_flags.h"
#include "../views.h"
#include "routines.h"

#define MAX_OPERANDS 12
#define MAX_CORE_AXES 16 /* of all the operands together */

typedef struct {
    int64_t length, strides[MAX_OPERANDS]; /* in bytes */
} axis;

typedef struct {
    const ky_loop *loop;
    int64_t count, rank;
    axis *axes; /* the slowest first; the loop itself takes the last */
    const char *starts[MAX_OPERANDS];
    int64_t lengths[1 + MAX_CORE_AXES], strides[MAX_OPERANDS + MAX_CORE_AXES]; /* as the loop takes them */
} walk;

static bool continues(const axis *outer, const axis *inner, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        if (outer->strides[k] != inner->strides[k] * inner->length)
            return false;
    return true;
}

/* Follow the memory of the last output, and make one axis of those that every operand steps through evenly. */
static void simplify(walk *w) {
    axis *axes = w->axes;
    int64_t last = w->count - 1, kept = 0;
    for (int64_t k = 0; k < w->rank; k++) {
        axis next = axes[k];
        if (next.length == 1)
            continue;
        int64_t place = kept++;
        for (; place && axes[place - 1].strides[last] < next.strides[last]; place--)
            axes[place] = axes[place - 1];
        axes[place] = next;
    }
    if (!kept)
        axes[kept++] = (axis){1};
    w->rank = 1;
    for (int64_t k = 1; k < kept; k++) {
        axis next = axes[k];
        if (continues(axes + w->rank - 1, &next, w->count))
            next.length *= axes[--w->rank].length;
        axes[w->rank++] = next;
    }
}

static void run_all(void *argument) {
    walk *w = argument;
    const axis *inner = w->axes + w->rank - 1;
    int64_t at[w->rank];
    memset(at, 0, sizeof at);
    w->lengths[0] = inner->length;
    memcpy(w->strides, inner->strides, w->count * sizeof(int64_t));
    for (int64_t level = 0; level >= 0;) {
        const void *operands[MAX_OPERANDS]; /* A loop may advance these. */
        for (int64_t k = 0; k < w->count; k++) {
            const char *start = w->starts[k];
            for (int64_t j = 0; j < w->rank - 1; j++)
                start += at[j] * w->axes[j].strides[k];
            operands[k] = start;
        }
        w->loop->function(operands, w->lengths, w->strides, w->loop->data);
        for (level = w->rank - 2; level >= 0 && ++at[level] == w->axes[level].length; level--)
            at[level] = 0;
    }
}

int32_t ky_run_loop(ky_call *call, const ky_loop *loop, const char *error, int64_t rank, int64_t cores, int64_t count,
                    ...) {
    axis axes[rank + 1];
    walk w = {loop, count, rank, axes};
    bool empty = false;
    va_list arguments;
    va_start(arguments, count);
    for (int64_t j = 0; j < rank; j++)
        empty |= !(axes[j].length = va_arg(arguments, int64_t));
    read_numbers(&arguments, cores, w.lengths + 1);
    int64_t *core_stride = w.strides + count;
    for (int64_t k = 0; k < count; k++) {
        int64_t ndim = va_arg(arguments, int64_t);
        w.starts[k] = va_arg(arguments, const char *);
        int64_t itemsize = va_arg(arguments, int64_t);
        for (int64_t j = 0; j < ndim; j++)
            *(j < rank ? axes[j].strides + k : core_stride++) = va_arg(arguments, int64_t) * itemsize;
    }
    va_end(arguments);
    if (empty)
        return 0;
    simplify(&w);

    uint32_t earlier = ky_take_float_flags(); /* The loop may clear them. */
    if (error)
        ky_take_x87_invalid();
    /* An elementwise loop needs little stack, and may call Python, which expects its own. */
    if (!cores)
        run_all(&w);
    else if (!ky_run_with_room(call, run_all, &w))
        return 1;
    bool invalid = error && ky_take_x87_invalid();
    if (error)
        invalid |= ky_swap_float_flags(earlier) & KY_FLAG_INVALID;
    else if (earlier)
        ky_add_float_flags(earlier);
    if (!invalid || !*error)
        return 0;
    ky_fail(call, error);
    return 1;
}

void ky_run_loop_once(const ky_loop *loop, char *cells, int64_t count) {
    static const int64_t one = 1, strides[MAX_OPERANDS];
    const void *operands[MAX_OPERANDS];
    for (int64_t k = 0; k < count; k++)
        operands[k] = cells + k * KY_CELL;
    uint32_t earlier = ky_float_status() & KY_FLOAT_FLAGS;
    if (earlier) /* SciPy would take them for its own. */
        ky_take_float_flags();
    loop->function(operands, &one, strides, loop->data);
    if (earlier)
        ky_add_float_flags(earlier);
}

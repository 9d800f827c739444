/* Copying a view, or the part of it that a mask chooses. Here that costs a kernel nothing to compile. */
#include <stdbool.h>
#include <stdlib.h>

#include "items.h"
#include "views.h"

/* Both sides of a square of this many elements stay in the first-level cache, whatever their strides. */
#define TILE 16
#define SHORT_ROW 8

/* An axis of two views that are walked together. */
typedef struct {
    int64_t length, lead, source;
} axis;

/* Make one of the axes that both views step through evenly, so that rows are as long as they can be. There are two
 * axes or more afterwards, of which the first may have length one. */
static int64_t merge(axis *merged, const axis *axes, int64_t ndim) {
    int64_t last = 1;
    merged[0] = merged[1] = (axis){1, 0, 0};
    for (const axis *a = axes; a < axes + ndim; a++) {
        if (a->length == 1) continue;
        bool even = merged[last].lead == a->lead * a->length && merged[last].source == a->source * a->length;
        if (merged[last].length > 1 && !even) merged[++last].length = 1;
        merged[last] = (axis){merged[last].length * a->length, a->lead, a->source};
    }
    return last + 1;
}

static void copy_rows(char *restrict to, const char *restrict from, int64_t itemsize, axis down, axis along) {
#define COPY_ROWS(type) \
    for (int64_t i = 0; i < down.length; i++, to += down.lead, from += down.source) \
        if (along.lead == sizeof(type) && along.source == sizeof(type)) \
            memcpy(to, from, (size_t)along.length * sizeof(type)); \
        else if (along.lead == sizeof(type) && along.source == 0) \
            for (int64_t k = 0; k < along.length; k++) ((type *)to)[k] = *(const type *)from; \
        else \
            for (int64_t k = 0; k < along.length; k++) \
                *(type *)(to + k * along.lead) = *(const type *)(from + k * along.source)
    BY_SIZE(itemsize, COPY_ROWS)
}

static axis part(axis whole, int64_t first, int64_t most) {
    return (axis){whole.length - first < most ? whole.length - first : most, whole.lead, whole.source};
}

static bool is_nearer(int64_t step, int64_t other) { return step != 0 && llabs(step) < llabs(other); }

static void copy_plane(char *to, const char *from, int64_t itemsize, axis down, axis along) {
    bool narrow = along.length < SHORT_ROW && along.length < down.length;
    if (!narrow && !is_nearer(down.source, along.source)) return copy_rows(to, from, itemsize, down, along);
    int64_t height = narrow ? TILE * SHORT_ROW : TILE;
    for (int64_t i = 0; i < down.length; i += height)
        for (int64_t k = 0; k < along.length; k += TILE) {
            axis rows = part(down, i, height), columns = part(along, k, TILE);
            copy_rows(to + i * down.lead + k * along.lead, from + i * down.source + k * along.source, itemsize,
                      narrow ? columns : rows, narrow ? rows : columns);
        }
}

static void copy_axes(char *to, const char *from, int64_t itemsize, int64_t ndim, const axis *axes) {
    if (ndim == 2) return copy_plane(to, from, itemsize, axes[0], axes[1]);
    for (int64_t k = 0; k < axes->length; k++)
        copy_axes(to + k * axes->lead, from + k * axes->source, itemsize, ndim - 1, axes + 1);
}

/* The destination's fastest axis goes last, and the source's, if that is another, just before it. */
static void copy_view(const view *to, const view *from, int64_t ndim, const int64_t *shape) {
    axis sorted[MAX_AXES], axes[MAX_AXES + 1];
    for (int64_t k = 0; k < ndim; k++) {
        int64_t place = k;
        for (; place > 0 && is_nearer(sorted[place - 1].lead, to->strides[k]); place--) sorted[place] = sorted[place - 1];
        sorted[place] = (axis){shape[k], to->strides[k], from->strides[k]};
    }
    ndim = merge(axes, sorted, ndim);
    for (axis *a = axes, *down = axes + ndim - 2; a < down; a++)
        if (is_nearer(a->source, down[0].source) && is_nearer(a->source, down[1].source)) {
            axis other = *down;
            *down = *a, *a = other;
        }
    copy_axes((char *)to->start, (const char *)from->start, to->itemsize, ndim, axes);
}

/* Copy the second view to the first, which may overlap it. */
int32_t ky_copy(ky_call *call, int64_t ndim, ...) {
    va_list arguments;
    va_start(arguments, ndim);
    int64_t shape[MAX_AXES], size = 1;
    view to, from, staged;
    read_numbers(&arguments, ndim, shape);
    read_view(&arguments, ndim, shape, &to);
    read_view(&arguments, ndim, shape, &from);
    va_end(arguments);
    for (int64_t k = ndim - 1; k >= 0; k--) staged.strides[k] = size * to.itemsize, size *= shape[k];
    if (size == 0 || same_view(ndim, &to, &from)) return 0;

    ky_owner *owner = NULL;
    if (!apart(ndim, &to, &from)) {
        staged.itemsize = to.itemsize;
        staged.start = (intptr_t)ky_allocate(call, &owner, to.itemsize, 0, 1, size);
        if (!staged.start) return 1;
        copy_view(&staged, &from, ndim, shape);
    }
    copy_view(&to, owner ? &staged : &from, ndim, shape);
    if (owner) ky_release(call, &owner, 1);
    return 0;
}

/* Copy the second vector to the first as NumPy does. It makes no temporary for two that run the same way, and only
 * chooses the end to start from. So where their strides differ, an element may be read after it was overwritten. */
int32_t ky_copy_vector(ky_call *call, int64_t ndim, ...) {
    va_list arguments;
    va_start(arguments, ndim);
    int64_t length;
    view to, from;
    read_numbers(&arguments, 1, &length);
    read_view(&arguments, 1, &length, &to);
    read_view(&arguments, 1, &length, &from);
    va_end(arguments);
    int64_t size = to.itemsize, lead = to.strides[0], source = from.strides[0];
    if (length == 0) return 0;
    if (apart(1, &to, &from)) return copy_view(&to, &from, 1, &length), 0;
    if (lead == source || !lead || !source || (lead < 0) != (source < 0))
        return ky_copy(call, 1, length, to.start, size, lead / size, from.start, size, source / size);

    lead = llabs(lead), source = llabs(source);
    bool backwards = from.low < to.low && from.low + length * source > to.low;
    for (int64_t n = 0; n < length; n++) {
        int64_t k = backwards ? length - 1 - n : n;
        memmove((char *)to.low + k * lead, (const char *)from.low + k * source, (size_t)size);
    }
    return 0;
}

/* The values that are still to be stored. The step is in bytes. */
typedef struct {
    const char *next;
    int64_t left, step, itemsize;
} supply;

static void store_runs(char *to, const char *mask, supply *values, int64_t ndim, const axis *axes) {
    for (int64_t k = 0; ndim > 1 && k < axes->length; k++)
        store_runs(to + k * axes->lead, mask + k * axes->source, values, ndim - 1, axes + 1);
    int64_t size = values->itemsize;
    for (int64_t k = 0; ndim == 1 && k < axes->length && values->left;) {
        while (k < axes->length && !mask[k * axes->source]) k++;
        int64_t end = k;
        while (end < axes->length && end - k < values->left && mask[end * axes->source]) end++;
        values->left -= end - k;
        int64_t together = axes->lead == size && values->step == size ? end - k : 1;
        for (; k < end; k += together, values->next += together * values->step)
            memmove(to + k * axes->lead, values->next, (size_t)(together * size));
    }
}

/* Store a vector's values in the first view, where the second holds. As NumPy does, this finds a run of places and
 * stores to it before it looks further, so a mask or values that are views of the target see the earlier runs' stores.
 * Within a run, values see them too, unless both sides are contiguous. */
int32_t ky_store_in_step(ky_call *call, const char *values, int64_t count, int64_t step, int64_t ndim, ...) {
    va_list arguments;
    va_start(arguments, ndim);
    int64_t shape[MAX_AXES];
    view to, mask;
    read_numbers(&arguments, ndim, shape);
    read_view(&arguments, ndim, shape, &to);
    read_view(&arguments, ndim, shape, &mask);
    va_end(arguments);
    axis given[MAX_AXES], axes[MAX_AXES + 1];
    for (int64_t k = 0; k < ndim; k++) {
        if (shape[k] == 0) return 0;
        given[k] = (axis){shape[k], to.strides[k], mask.strides[k]};
    }
    ndim = merge(axes, given, ndim);
    supply rest = {values, count, step * to.itemsize, to.itemsize};
    store_runs((char *)to.start, (const char *)mask.start, &rest, ndim, axes);
    return 0;
}

/* A bit for each of up to 64 booleans. */
static uint64_t flags_of(const char *mask, axis run) {
    typedef char bytes __attribute__((ext_vector_type(64), aligned(1)));
    typedef bool flags __attribute__((ext_vector_type(64)));
    if (run.length == 64 && run.lead == 1)
        return __builtin_bit_cast(uint64_t, __builtin_convertvector(*(const bytes *)mask != 0, flags));
    uint64_t found = 0;
    for (int64_t k = 0; k < run.length; k++) found |= (uint64_t)(mask[k * run.lead] != 0) << k;
    return found;
}

/* In place of an item size: to write the source's addresses, or to write nothing and move on by one for each. */
enum { ADDRESSES = 0, NOTHING = -1 };

/* Gives the end of what it wrote. */
static intptr_t compress(intptr_t to, const char *mask, intptr_t from, int64_t itemsize, int64_t ndim, const axis *axes) {
    if (ndim > 1) {
        for (int64_t k = 0; k < axes->length; k++)
            to = compress(to, mask + k * axes->lead, from + k * axes->source, itemsize, ndim - 1, axes + 1);
        return to;
    }
    const axis row = *axes;
    for (int64_t k = 0; k < row.length; k += 64) {
        uint64_t left = flags_of(mask + k * row.lead, part(row, k, 64));
#define EACH_CHOSEN(type, read) \
    for (; left; left &= left - 1, to += sizeof(type)) *(type *)to = read(from + (k + __builtin_ctzll(left)) * row.source)
#define ITEMS(type) EACH_CHOSEN(type, *(const type *))
        if (itemsize == NOTHING) to += __builtin_popcountll(left);
        if (itemsize == ADDRESSES) EACH_CHOSEN(int64_t, (int64_t));
        BY_SIZE(itemsize, ITEMS)
    }
    return to;
}

static intptr_t compress_view(intptr_t to, const view *mask, const view *from, int64_t ndim, const int64_t *shape) {
    axis given[MAX_AXES], axes[MAX_AXES + 1];
    for (int64_t k = 0; k < ndim; k++) {
        if (shape[k] == 0) return to;
        given[k] = (axis){shape[k], mask->strides[k], from->strides[k]};
    }
    return compress(to, (const char *)mask->start, from->start, from->itemsize, merge(axes, given, ndim), axes);
}

#define READ_MASK() \
    (void)call; \
    va_list arguments; \
    va_start(arguments, ndim); \
    int64_t shape[MAX_AXES]; \
    view mask, from; \
    read_numbers(&arguments, ndim, shape); \
    read_view(&arguments, ndim, shape, &mask)

/* How many of a view's booleans hold. */
int32_t ky_count(ky_call *call, int64_t *count, int64_t ndim, ...) {
    READ_MASK();
    va_end(arguments);
    from = mask, from.itemsize = NOTHING;
    *count = compress_view(0, &mask, &from, ndim, shape);
    return 0;
}

/* Write, in C order, the second view's items where the first holds. */
int32_t ky_compress(ky_call *call, void *to, int64_t ndim, ...) {
    READ_MASK();
    read_view(&arguments, ndim, shape, &from);
    va_end(arguments);
    compress_view((intptr_t)to, &mask, &from, ndim, shape);
    return 0;
}

/* Write, in C order, the offsets of the places where a view holds. It is followed by the strides that give them. */
int32_t ky_offsets(ky_call *call, int64_t *to, int64_t ndim, ...) {
    READ_MASK();
    from.start = 0, from.itemsize = ADDRESSES;
    read_numbers(&arguments, ndim, from.strides);
    va_end(arguments);
    compress_view((intptr_t)to, &mask, &from, ndim, shape);
    return 0;
}

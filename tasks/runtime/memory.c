/* Counted blocks of array memory. A call keeps the last few that it released, so that the temporaries of a
 * time-step loop cost neither malloc nor page faults after the first step. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "core.h"

#define HUGE_PAGES_FROM ((int64_t)4 << 20) /* NumPy's threshold */
/* From here on malloc always maps fresh pages, which are zero and cost nothing until they are touched. */
#define FRESH_PAGES_FROM ((int64_t)32 << 20)
/* How much may lie unused while the call asks the system for more. */
#define MAX_SPARE_BYTES ((int64_t)256 << 20)
/* Three numbers below this have a product that cannot overflow. */
#define SMALL_FACTOR (1 << 20)

static void free_block(ky_block *block) {
    ky_count_live(-1);
    free(block->allocation);
}

static ky_block *take_spare(ky_state *state, int64_t index) {
    ky_block *block = state->spare[index];
    state->spare_count--;
    memmove(state->spare + index, state->spare + index + 1, (state->spare_count - index) * sizeof block);
    return block;
}

void ky_free_spares(ky_state *state) {
    while (state->spare_count)
        free_block(state->spare[--state->spare_count]);
}

static void trim_spares(ky_state *state) {
    int64_t kept = 0;
    for (int64_t k = state->spare_count - 1; k >= 0; k--) {
        if (kept + state->spare[k]->capacity > MAX_SPARE_BYTES)
            free_block(take_spare(state, k));
        else
            kept += state->spare[k]->capacity;
    }
}

/* A result keeps its block, so one that is much too large would waste memory for long. */
static ky_block *reuse_block(ky_state *state, int64_t bytes) {
    for (int64_t k = state->spare_count - 1; k >= 0; k--) {
        int64_t excess = state->spare[k]->capacity - bytes;
        if (excess >= 0 && excess <= bytes / 4 + 256) {
            if (k == state->spare_count - 1)
                return state->spare[--state->spare_count];
            return take_spare(state, k);
        }
    }
    return NULL;
}

static void destroy_block(ky_call *call, ky_object *object) {
    ky_state *state = (ky_state *)call;
    if (!state) {
        free_block((ky_block *)object);
        return;
    }
    if (state->spare_count == KY_SPARE_BLOCKS)
        free_block(take_spare(state, 0));
    state->spare[state->spare_count++] = (ky_block *)object;
}

static const ky_class block_class = {"array", destroy_block};

/* Aligning by hand keeps small requests on malloc's fast path, which posix_memalign never takes. */
static ky_block *new_block(int64_t bytes, bool zeroed) {
    size_t capacity = ((size_t)bytes + KY_ALIGNMENT - 1) & -(size_t)KY_ALIGNMENT;
    size_t total = capacity + sizeof(ky_block) + KY_ALIGNMENT;
    char *allocation = zeroed ? calloc(total, 1) : malloc(total);
    if (!allocation)
        return NULL;
    uintptr_t data = ((uintptr_t)allocation + sizeof(ky_block) + KY_ALIGNMENT - 1) & -(uintptr_t)KY_ALIGNMENT;
    if (bytes >= HUGE_PAGES_FROM)
        ky_advise_huge_pages((void *)data, capacity);
    ky_block *block = (ky_block *)data - 1;
    *block = (ky_block){.object.cls = &block_class, .capacity = capacity, .allocation = allocation};
    ky_count_live(1);
    return block;
}

static ky_block *obtain_block(ky_state *state, int64_t bytes, bool zeroed) {
    bool lazily_zeroed = zeroed && bytes >= FRESH_PAGES_FROM;
    ky_block *block = lazily_zeroed ? NULL : reuse_block(state, bytes);
    if (block) {
        if (zeroed)
            memset(block + 1, 0, bytes);
        return block;
    }
    trim_spares(state);
    block = new_block(bytes, zeroed);
    if (!block) {
        ky_free_spares(state);
        block = new_block(bytes, zeroed);
    }
    return block;
}

void *ky_allocate(ky_call *call, ky_owner **slot, int64_t itemsize, int64_t zeroed, int64_t ndim, ...) {
    /* As in NumPy, an axis of length 0 does not excuse an overflow among the others. */
    int64_t bytes = itemsize;
    bool empty = false, negative = false, overflow = false, overlong = false;
    va_list lengths;
    va_start(lengths, ndim);
    for (int64_t axis = 0; axis < ndim && !negative && !overflow; axis++) {
        int64_t length = va_arg(lengths, int64_t);
        empty |= length == 0;
        negative = length < 0;
        overlong |= length > KY_MAX_EXTENT;
        overflow = length > 0 && __builtin_mul_overflow(bytes, length, &bytes);
    }
    va_end(lengths);
    if (negative) {
        ky_fail(call, "builtins:ValueError\0\0negative dimensions are not allowed\x1e");
        return NULL;
    }
    if (overflow || (overlong && empty)) {
        ky_fail(call, "builtins:ValueError\0\0array is too big; `arr.size * arr.dtype.itemsize` is larger than the "
                      "maximum possible size.\x1e");
        return NULL;
    }
    ky_hold(call, slot, NULL);
    ky_block *block = overlong ? NULL : obtain_block((ky_state *)call, empty ? 0 : bytes, zeroed);
    if (!block) {
        ky_fail_memory(call, bytes);
        return NULL;
    }
    block->object.owner = (ky_owner){.references = 1};
    *slot = &block->object.owner;
    return block + 1;
}

/* For the small temporaries of a loop, reading and checking a variable number of lengths costs more than the rest. */
void *ky_allocate_matrix(ky_call *call, ky_owner **slot, int64_t itemsize, int64_t rows, int64_t columns) {
    bool is_small = (uint64_t)(itemsize | rows | columns) < SMALL_FACTOR;
    ky_block *block = is_small && !*slot ? reuse_block((ky_state *)call, itemsize * rows * columns) : NULL;
    if (!block)
        return ky_allocate(call, slot, itemsize, false, 2, rows, columns);
    block->object.owner = (ky_owner){.references = 1};
    *slot = &block->object.owner;
    return block + 1;
}

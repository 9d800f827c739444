/* What the runtime keeps behind the structs that kernels see. */
#ifndef KY_CORE_H
#define KY_CORE_H

#include <stdbool.h>
#include <stddef.h>

#include "kernelyard.h"
#include "system.h"

#define KY_ALIGNMENT 64
#define KY_SPARE_BLOCKS 8

/* The owner of an array that a kernel allocated. It stands just before the array's memory. */
typedef struct {
    ky_object object;
    int64_t capacity;
    void *allocation;
} ky_block;

typedef struct {
    ky_list list;
    int64_t capacity;
    int64_t width;
    uint64_t owners[]; /* a bit for each word of an element */
} ky_growing_list;

#define KY_MAX_POSITIONS 64

/* The last ky_fail's arguments, and the positions that it has passed through, innermost first. Of a longer traceback,
 * the two ends are kept. */
typedef struct {
    const char *error;
    ky_word values[KY_MAX_ERROR_VALUES];
    uint64_t depth;
    const char *positions[KY_MAX_POSITIONS];
} ky_failure;

/* The sources of random numbers that a call has to itself: see python/leases.h. */
typedef struct ky_leases {
    void (*end)(struct ky_leases *);
} ky_leases;

/* Every ky_call is the start of one of these. */
typedef struct {
    ky_call call;
    int64_t spare_count;
    ky_block *spare[KY_SPARE_BLOCKS]; /* released blocks that may be used again, oldest first */
    ky_failure failure;
    const void *host; /* for the extension module: which kernel this is */
    ky_owner *raised; /* what holds the Python exception that a failure stands for, or its cause, or NULL */
} ky_state;

/* A failure that a kernel has caught, and keeps. */
typedef struct {
    ky_object object;
    ky_failure failure;
    ky_owner *raised;
} ky_caught;

static inline int64_t ky_itemsize(int64_t dtype) {
    static const uint8_t sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 8, 16};
    return sizes[dtype];
}

/* The lowest address that a recursion started by the caller may reach. */
uintptr_t ky_stack_limit(void);
/* The bytes of stack below the caller, or 0 if that is not known. */
uintptr_t ky_stack_left(void);
void ky_free_spares(ky_state *state);

static inline void ky_begin(ky_state *state, bool recursive) {
    state->call.stack_limit = recursive ? ky_stack_limit() : 0;
    state->spare_count = 0;
    state->raised = NULL;
    state->call.leases = NULL;
}

/* This comes before anything that may wait for another thread, or run Python's code. */
static inline void ky_end_leases(ky_call *call) {
    if (call->leases) {
        call->leases->end(call->leases);
        call->leases = NULL;
    }
}

static inline void ky_end(ky_state *state) {
    if (state->spare_count)
        ky_free_spares(state);
}

/* Give up one reference. `call` is NULL once the call has ended. */
void ky_drop(ky_call *call, ky_owner *owner);
bool ky_has_cause(const char *error);
void ky_fail_memory(ky_call *call, int64_t bytes);
/* Fail, and return false, unless an axis from a C caller may have this length. */
bool ky_check_length(ky_call *call, int64_t length);

/* The heap objects that have not been freed, for tests to find leaks by. */
extern int64_t ky_live_count;

static inline void ky_count_live(int64_t change) { __atomic_fetch_add(&ky_live_count, change, __ATOMIC_RELAXED); }

/* How many loops are running on several threads. */
extern int64_t ky_threaded_loops;

/* Replace the slot's owner by that of a string of so many bytes, and return their address. Or fail, and return NULL. */
void *ky_string_new(ky_call *call, ky_owner **slot, int64_t bytes, int64_t room);

/* The parts of ky_fail's `error`, after the class. */
const char *ky_error_kinds(const char *error);
const char *ky_error_text(const char *error);

#endif

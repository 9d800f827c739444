/* Running NumPy's routines on a stack that is large enough for them.
 *
 * They do not check for overflow, and need a lot: with several threads, OpenBLAS's LU factorisation recurses with over
 * half a megabyte in each frame. A caller that is deep in recursion, or on a thread with a small stack, has less than
 * that left, so the routine then runs on a spare stack. */
#include "routines.h"

/* A caller with this much left keeps its own stack. It is nearly all of Linux's usual 8 MiB, which libraries assume. */
#define ENOUGH_BYTES ((uintptr_t)7 << 20)
/* Only the pages that a routine touches take memory. */
#define SPARE_BYTES ((size_t)16 << 20)
/* The low end of a spare stack faults. It is wider than any frame, so that none can step over it. */
#define GUARD_BYTES ((size_t)4 << 20)
#define KEPT_STACKS 64

/* The spare stacks that no thread is using. An empty place is NULL. */
static char *kept[KEPT_STACKS];

static char *take_stack(void) {
    for (int k = 0; k < KEPT_STACKS; k++) {
        char *stack = __atomic_load_n(kept + k, __ATOMIC_RELAXED);
        if (stack && (stack = __atomic_exchange_n(kept + k, NULL, __ATOMIC_ACQUIRE)))
            return stack;
    }
    return ky_map_stack(SPARE_BYTES, GUARD_BYTES);
}

static void release_stack(char *stack) {
    for (int k = 0; k < KEPT_STACKS; k++)
        if (__atomic_compare_exchange_n(kept + k, &(char *){NULL}, stack, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            return;
    ky_unmap_stack(stack, SPARE_BYTES);
}

bool ky_run_with_room(ky_call *call, void (*routine)(void *), void *argument) {
    if (ky_stack_left() >= ENOUGH_BYTES) {
        routine(argument);
        return true;
    }
    char *stack = take_stack();
    if (!stack) {
        ky_fail_memory(call, SPARE_BYTES);
        return false;
    }
    ky_call_on_stack(argument, routine, stack + SPARE_BYTES, stack + GUARD_BYTES);
    release_stack(stack);
    return true;
}

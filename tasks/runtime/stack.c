/* How much stack the calling thread has, and so how deep it may recurse. */
#define _GNU_SOURCE
#include <pthread.h>

#include "core.h"

/* Under `ulimit -s unlimited` the stack ends only where memory does. */
#define MAX_DEPTH_BYTES ((uintptr_t)64 << 20)
/* Up to half of the stack is left for what the deepest frame calls: other compiled functions, the runtime, the C
 * library and signal handlers. NumPy's routines need far more, and see to that in routines/spare_stack.c. */
#define MAX_RESERVE_BYTES ((uintptr_t)1 << 20)
/* A coroutine's stack has no bounds that we can ask for. */
#define UNKNOWN_DEPTH_BYTES ((uintptr_t)32 << 10)

/* Kept per thread, because for the main thread glibc reads /proc to find them. */
static _Thread_local uintptr_t bottom, size;

static void find_bounds(void) {
    pthread_attr_t attributes;
    void *address;
    size_t bytes;
    size = 1; /* If the bounds cannot be found, no frame is within them, and they are not looked for again. */
    if (pthread_getattr_np(pthread_self(), &attributes))
        return;
    if (!pthread_attr_getstack(&attributes, &address, &bytes)) {
        bottom = (uintptr_t)address;
        size = bytes;
    }
    pthread_attr_destroy(&attributes);
}

uintptr_t ky_stack_left(void) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (!size)
        find_bounds();
    return here - bottom < size ? here - bottom : 0;
}

uintptr_t ky_stack_limit(void) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (!ky_stack_left())
        return here - UNKNOWN_DEPTH_BYTES;
    uintptr_t limit = bottom + (size / 2 < MAX_RESERVE_BYTES ? size / 2 : MAX_RESERVE_BYTES);
    return here > limit + MAX_DEPTH_BYTES ? here - MAX_DEPTH_BYTES : limit;
}

/* How much stack the calling thread has, and so how deep it may recurse. */
#include "core.h"

/* Under `ulimit -s unlimited` the stack ends only where memory does. */
#define MAX_DEPTH_BYTES ((uintptr_t)64 << 20)
/* An eighth of the stack, within these bounds and at most half, is left for what the deepest frame calls: other
 * compiled functions, the runtime, the C library and signal handlers. NumPy's routines need far more, and see to that
 * in routines/spare_stack.c. */
#define MIN_RESERVE_BYTES ((uintptr_t)256 << 10)
#define MAX_RESERVE_BYTES ((uintptr_t)1 << 20)
/* A coroutine's stack has no bounds that we can ask for. */
#define UNKNOWN_DEPTH_BYTES ((uintptr_t)32 << 10)

/* Kept per thread, because for the main thread glibc reads /proc to find them. */
static _Thread_local uintptr_t bottom, size;

uintptr_t ky_stack_left(void) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (!size) {
        size = 1; /* If the bounds cannot be found, no frame is within them, and they are not looked for again. */
        ky_stack_bounds(&bottom, &size);
    }
    return here - bottom < size ? here - bottom : 0;
}

static uintptr_t least(uintptr_t a, uintptr_t b) { return a < b ? a : b; }

uintptr_t ky_stack_limit(void) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (!ky_stack_left())
        return here - UNKNOWN_DEPTH_BYTES;
    uintptr_t reserve = size / 8 > MIN_RESERVE_BYTES ? least(size / 8, MAX_RESERVE_BYTES) : MIN_RESERVE_BYTES;
    uintptr_t limit = bottom + least(reserve, size / 2);
    return here > limit + MAX_DEPTH_BYTES ? here - MAX_DEPTH_BYTES : limit;
}

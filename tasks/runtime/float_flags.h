/* The processor's record of floating-point errors on this thread. <fenv.h> would add a call, and x87's slow word. */
#ifndef KY_FLOAT_FLAGS_H
#define KY_FLOAT_FLAGS_H

#include <stdint.h>

#if defined(__x86_64__)
enum { KY_FLAG_INVALID = 1, KY_FLAG_DIVIDE = 4, KY_FLAG_OVER = 8, KY_FLAG_UNDER = 16 };

static inline uint64_t ky_float_status(void) {
    uint32_t status;
    __asm__ volatile("stmxcsr %0" : "=m"(status) : : "memory");
    return status;
}

static inline void ky_set_float_status(uint32_t status) { __asm__ volatile("ldmxcsr %0" : : "m"(status) : "memory"); }
#elif defined(__aarch64__)
enum { KY_FLAG_INVALID = 1, KY_FLAG_DIVIDE = 2, KY_FLAG_OVER = 4, KY_FLAG_UNDER = 8 };

static inline uint64_t ky_float_status(void) {
    uint64_t status;
    __asm__ volatile("mrs %0, fpsr" : "=r"(status) : : "memory");
    return status;
}

static inline void ky_set_float_status(uint64_t status) { __asm__ volatile("msr fpsr, %0" : : "r"(status) : "memory"); }
#endif

#define KY_FLOAT_FLAGS (KY_FLAG_INVALID | KY_FLAG_DIVIDE | KY_FLAG_OVER | KY_FLAG_UNDER)

/* The flags that are set, which this clears. */
static inline uint32_t ky_take_float_flags(void) {
    uint64_t status = ky_float_status();
    if (status & KY_FLOAT_FLAGS)
        ky_set_float_status(status & ~(uint64_t)KY_FLOAT_FLAGS);
    return status & KY_FLOAT_FLAGS;
}

static inline void ky_add_float_flags(uint32_t flags) {
    uint64_t status = ky_float_status();
    if (flags & ~status)
        ky_set_float_status(status | flags);
}

#endif

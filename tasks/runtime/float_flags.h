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

/* The x87 has flags of its own, which `fetestexcept` includes, and so NumPy too. */
static inline int ky_take_x87_invalid(void) {
    uint16_t status;
    __asm__ volatile("fnstsw %0" : "=a"(status) : : "memory");
    if (status & KY_FLAG_INVALID)
        __asm__ volatile("fnclex" : : : "memory");
    return status & KY_FLAG_INVALID;
}
#elif defined(__aarch64__)
enum { KY_FLAG_INVALID = 1, KY_FLAG_DIVIDE = 2, KY_FLAG_OVER = 4, KY_FLAG_UNDER = 8 };

static inline uint64_t ky_float_status(void) {
    uint64_t status;
    __asm__ volatile("mrs %0, fpsr" : "=r"(status) : : "memory");
    return status;
}

static inline void ky_set_float_status(uint64_t status) { __asm__ volatile("msr fpsr, %0" : : "r"(status) : "memory"); }

static inline int ky_take_x87_invalid(void) { return 0; }
#endif

#define KY_FLOAT_FLAGS (KY_FLAG_INVALID | KY_FLAG_DIVIDE | KY_FLAG_OVER | KY_FLAG_UNDER)

/* The flags that are set, which this replaces. */
static inline uint32_t ky_swap_float_flags(uint32_t flags) {
    uint64_t status = ky_float_status();
    if ((status & KY_FLOAT_FLAGS) != flags)
        ky_set_float_status((status & ~(uint64_t)KY_FLOAT_FLAGS) | flags);
    return status & KY_FLOAT_FLAGS;
}

static inline uint32_t ky_take_float_flags(void) { return ky_swap_float_flags(0); }

static inline void ky_add_float_flags(uint32_t flags) {
    uint64_t status = ky_float_status();
    if (flags & ~status)
        ky_set_float_status(status | flags);
}

#endif

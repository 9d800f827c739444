/* All that the runtime needs of an operating system, beyond standard C. Each has one file in systems/. */
#ifndef KY_SYSTEM_H
#define KY_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* KY_IMPORTED marks another library's variable. KY_SYMBOL is a function's name in assembly, and KY_DEFINE starts one.
 * The other two say how a calling convention departs from Linux's: see python/plain.c. */
#if defined(_WIN32)
#define KY_IMPORTED __declspec(dllimport)
#define KY_SYMBOL(name) #name
#define KY_DEFINE(name) ".text\n.def " #name "\n.scl 2\n.type 32\n.endef\n.globl " #name "\n" #name ":\n"
#define KY_POSITIONAL_REGISTERS 1
#define KY_PACKED_STACK 0
/* MinGW's headers make these calls to its own library. */
#include <math.h>
#undef isfinite
#undef isinf
#undef isnan
#undef signbit
#define isfinite __builtin_isfinite
#define isinf __builtin_isinf
#define isnan __builtin_isnan
#define signbit __builtin_signbit
#elif defined(__APPLE__)
#define KY_IMPORTED
#define KY_SYMBOL(name) "_" #name
#define KY_DEFINE(name) ".text\n.p2align 2\n.globl _" #name "\n.private_extern _" #name "\n_" #name ":\n"
#define KY_POSITIONAL_REGISTERS 0
#define KY_PACKED_STACK __is_target_arch(aarch64)
#else
#define KY_IMPORTED
#define KY_SYMBOL(name) #name
#define KY_DEFINE(name) ".text\n.p2align 2\n.globl " #name "\n.hidden " #name "\n.type " #name ",%function\n" #name ":"
#define KY_POSITIONAL_REGISTERS 0
#define KY_PACKED_STACK 0
#endif

int64_t ky_nanoseconds(void);
int ky_process_id(void);
/* Have the child of each fork call `handler`. */
void ky_after_fork(void (*handler)(void));
void ky_write_error(const char *text);
/* Whether AVX-512's registers are saved for a thread that uses them, although XCR0 does not say so beforehand. */
bool ky_enables_avx512_on_demand(void);

/* Threads */

#define KY_MAX_HELPERS 256
#define KY_HELPER_STACK_BYTES (8 << 20)

/* Start the pool's thread with this number, counted from 1, which runs `work(number)` for ever. */
bool ky_start_helper(void *(*work)(void *number), int number);
/* Count the CPUs that the caller may use, and keep the first `helpers` of the pool's threads on them. */
int ky_follow_affinity(int helpers);
/* Sleep if `*word` is `value`, until ky_wake_all. It may return sooner. */
void ky_sleep_on(uint32_t *word, uint32_t value);
void ky_wake_all(uint32_t *word);

/* Memory and stacks */

void ky_advise_huge_pages(void *start, size_t bytes);
/* The calling thread's stack. Neither is written if it cannot be found. */
void ky_stack_bounds(uintptr_t *bottom, uintptr_t *size);
/* The lowest address of a new stack, of which the first `guard` bytes fault, or NULL. */
char *ky_map_stack(size_t bytes, size_t guard);
void ky_unmap_stack(char *stack, size_t bytes);
/* Call `routine(argument)` on the stack that lies between `bottom` and `top`. */
void ky_call_on_stack(void *argument, void (*routine)(void *), char *top, char *bottom);

/* Complex functions: ky_cexp and so on */

/* A real and an imaginary part. Every system returns a vector in a register, where Windows puts a struct in memory. */
typedef double ky_pair __attribute__((ext_vector_type(2)));

#define KY_EACH_COMPLEX_FUNCTION(apply)                                                                                \
    apply(csqrt) apply(cexp) apply(clog) apply(csin) apply(ccos) apply(ctan) apply(csinh) apply(ccosh) apply(ctanh)    \
    apply(casin) apply(cacos) apply(catan) apply(casinh) apply(cacosh) apply(catanh)
#define KY_DECLARE_COMPLEX(name) ky_pair ky_##name(double x, double y);
KY_EACH_COMPLEX_FUNCTION(KY_DECLARE_COMPLEX)
ky_pair ky_cpow(double x, double y, double exponent_x, double exponent_y);

#endif

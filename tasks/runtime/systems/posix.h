/* The part of system.h that Linux and macOS define alike. */
#include <complex.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "../system.h"

int64_t ky_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int ky_process_id(void) { return getpid(); }
void ky_write_error(const char *text) { write(STDERR_FILENO, text, strlen(text)); }

static bool start_thread(pthread_t *thread, void *(*work)(void *), int number) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, KY_HELPER_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    /* The program's signals must go to its own threads. */
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    bool started = !pthread_create(thread, &attributes, work, (void *)(intptr_t)number);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

/* `flags` are for mmap. */
static char *map_stack(size_t bytes, size_t guard, int flags) {
    char *stack = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANON | flags, -1, 0);
    if (stack == MAP_FAILED)
        return NULL;
    if (!mprotect(stack + guard, bytes - guard, PROT_READ | PROT_WRITE))
        return stack;
    munmap(stack, bytes);
    return NULL;
}

void ky_unmap_stack(char *stack, size_t bytes) { munmap(stack, bytes); }

#if defined(__x86_64__)
__asm__(KY_DEFINE(ky_call_on_stack) ".cfi_startproc\n"
        "push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n.cfi_def_cfa_register %rbp\n"
        "mov %rdx, %rsp\ncall *%rsi\n"
        "leave\n.cfi_def_cfa %rsp, 8\nret\n.cfi_endproc");
#elif defined(__aarch64__)
__asm__(KY_DEFINE(ky_call_on_stack) ".cfi_startproc\n"
        "stp x29, x30, [sp, #-16]!\n.cfi_def_cfa_offset 16\n.cfi_offset x29, -16\n.cfi_offset x30, -8\n"
        "mov x29, sp\n.cfi_def_cfa_register x29\n"
        "mov sp, x2\nblr x1\n"
        "mov sp, x29\nldp x29, x30, [sp], #16\n.cfi_def_cfa sp, 0\nret\n.cfi_endproc");
#endif

static inline ky_pair parts(double complex z) { return (ky_pair){creal(z), cimag(z)}; }

#define FROM_LIBM(name)                                                                                                \
    ky_pair ky_##name(double x, double y) { return parts(name(__builtin_complex(x, y))); }
KY_EACH_COMPLEX_FUNCTION(FROM_LIBM)

ky_pair ky_cpow(double x, double y, double exponent_x, double exponent_y) {
    return parts(cpow(__builtin_complex(x, y), __builtin_complex(exponent_x, exponent_y)));
}

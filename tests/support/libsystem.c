/* What macho_loader.py gives a macOS library where glibc or Linux's Python would not do. `darwin_f` stands for `f`.
 *
 * This is compiled for Linux, so Darwin's constants are spelt out. A value that is not foreseen here aborts. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/futex.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#pragma GCC visibility push(default)

#define EXPECT(condition) ((condition) ? (void)0 : (dprintf(2, "libsystem.c expects %s\n", #condition), abort()))

/* Every symbol is bound at once. */
void darwin_dyld_stub_binder(void) { abort(); }

int *darwin___error(void) { return &errno; }

void darwin___assert_rtn(const char *function, const char *file, int line, const char *condition) {
    dprintf(2, "%s:%d: %s fails\n", file, line, condition);
    abort();
}

/* Thread-local variables. Code calls a descriptor's first word with the descriptor, and gets the variable's address. */

typedef struct {
    const void *initial;
    size_t bytes;
} variables;

typedef struct {
    void *getter;
    variables *image;
    size_t offset;
} descriptor;

variables *register_variables(const void *initial, size_t bytes) {
    variables *image = malloc(sizeof *image);
    *image = (variables){initial, bytes};
    return image;
}

/* A thread has one list of copies, since a test run loads more images than a process has keys. */
typedef struct copy {
    struct copy *next;
    variables *image;
    _Alignas(64) char data[];
} copy;

static _Thread_local copy *copies;

__attribute__((used, visibility("hidden"))) void *find_variable(const descriptor *variable) {
    copy *found = copies;
    while (found && found->image != variable->image)
        found = found->next;
    if (!found) {
        EXPECT(!posix_memalign((void **)&found, 64, sizeof *found + variable->image->bytes));
        *found = (copy){copies, variable->image};
        memcpy(found->data, variable->image->initial, variable->image->bytes);
        copies = found;
    }
    return found->data + variable->offset;
}

/* Its caller expects it to keep the registers that other functions may change. */
#if defined(__x86_64__)
__asm__(".text\n.globl darwin__tlv_bootstrap\ndarwin__tlv_bootstrap:\n"
        "push %rbp\nmov %rsp, %rbp\n"
        ".irp r, rcx, rdx, rsi, r8, r9, r10, r11\npush %\\r\n.endr\n"
        "sub $512, %rsp\nand $-64, %rsp\nfxsave (%rsp)\ncall find_variable\nfxrstor (%rsp)\nlea -56(%rbp), %rsp\n"
        ".irp r, r11, r10, r9, r8, rsi, rdx, rcx\npop %\\r\n.endr\n"
        "pop %rbp\nret");
#else
#define INTEGERS "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 30"
#define VECTORS "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, " \
                "16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31"
__asm__(".text\n.p2align 2\n.globl darwin__tlv_bootstrap\ndarwin__tlv_bootstrap:\nsub sp, sp, #768\n"
        ".irp k, " INTEGERS "\nstr x\\k, [sp, #8 * \\k]\n.endr\n"
        ".irp k, " VECTORS "\nstr q\\k, [sp, #256 + 16 * \\k]\n.endr\n"
        "bl find_variable\n"
        ".irp k, " INTEGERS "\nldr x\\k, [sp, #8 * \\k]\n.endr\n"
        ".irp k, " VECTORS "\nldr q\\k, [sp, #256 + 16 * \\k]\n.endr\n"
        "add sp, sp, #768\nret");
#endif

/* Variadic functions. On Darwin's arm64, all that follows the named arguments is on the stack. */

#if defined(__aarch64__)
#define START(list, last) va_list list; va_start(list, last); list.__gr_offs = list.__vr_offs = 0
#else
#define START(list, last) va_list list; va_start(list, last)
#endif

int darwin_printf(const char *format, ...) { START(rest, format); return vdprintf(1, format, rest); }

int darwin_snprintf(char *text, size_t bytes, const char *format, ...) {
    START(rest, format);
    return vsnprintf(text, bytes, format, rest);
}

void *Py_VaBuildValue(const char *, va_list), *PyErr_FormatV(void *, const char *, va_list);
void *PyObject_GetAttrString(void *, const char *), *PyObject_CallObject(void *, void *);
void *PyObject_Vectorcall(void *, void **, size_t, void *);
int PyArg_VaParse(void *, const char *, va_list), PyObject_IsInstance(void *, void *);
void Py_DecRef(void *);
extern char PyTuple_Type[];

void *darwin_Py_BuildValue(const char *format, ...) { START(rest, format); return Py_VaBuildValue(format, rest); }

int darwin_PyArg_ParseTuple(void *tuple, const char *format, ...) {
    START(rest, format);
    return PyArg_VaParse(tuple, format, rest);
}

void *darwin_PyErr_Format(void *type, const char *format, ...) {
    START(rest, format);
    return PyErr_FormatV(type, format, rest);
}

/* As in CPython, a format that gives one tuple gives the arguments. */
static void *call(void *function, const char *format, va_list rest) {
    if (!format || !*format)
        return PyObject_CallObject(function, NULL);
    void *built = Py_VaBuildValue(format, rest);
    if (!built)
        return NULL;
    void *result = PyObject_IsInstance(built, PyTuple_Type) ? PyObject_CallObject(function, built)
                                                            : PyObject_Vectorcall(function, &built, 1, NULL);
    Py_DecRef(built);
    return result;
}

void *darwin_PyObject_CallFunction(void *function, const char *format, ...) {
    START(rest, format);
    return function ? call(function, format, rest) : NULL;
}

void *darwin_PyObject_CallMethod(void *object, const char *name, const char *format, ...) {
    START(rest, format);
    void *method = object ? PyObject_GetAttrString(object, name) : NULL;
    void *result = method ? call(method, format, rest) : NULL;
    Py_DecRef(method);
    return result;
}

void *darwin_PyObject_CallFunctionObjArgs(void *function, ...) {
    START(rest, function);
    void *arguments[16];
    size_t count = 0;
    while ((arguments[count] = va_arg(rest, void *)))
        EXPECT(++count < 16);
    return function ? PyObject_Vectorcall(function, arguments, count, NULL) : NULL;
}

/* What LLVM calls only on Darwin. */

typedef struct { double sine, cosine; } two_doubles;
typedef struct { float sine, cosine; } two_floats;

two_doubles darwin___sincos_stret(double x) { return (two_doubles){sin(x), cos(x)}; }
two_floats darwin___sincosf_stret(float x) { return (two_floats){sinf(x), cosf(x)}; }
double darwin___exp10(double x) { return exp10(x); }
float darwin___exp10f(float x) { return exp10f(x); }
void darwin___bzero(void *start, size_t bytes) { memset(start, 0, bytes); }

void darwin_memset_pattern16(char *start, const char *pattern, size_t bytes) {
    for (size_t k = 0; k < bytes; k++)
        start[k] = pattern[k % 16];
}

/* The system. */

int darwin_clock_gettime(int clock, struct timespec *now) {
    EXPECT(clock == 6);
    return clock_gettime(CLOCK_MONOTONIC, now);
}

long darwin_sysconf(int name) {
    EXPECT(name == 58);
    return sysconf(_SC_NPROCESSORS_ONLN);
}

/* No name is known, so AVX-512 counts only where the CPU itself says that it is enabled. */
int darwin_sysctlbyname(void) { return -1; }

void *darwin_mmap(void *start, size_t bytes, int protection, int flags, int file, off_t offset) {
    EXPECT(flags == (0x1000 | 0x2));
    return mmap(start, bytes, protection, MAP_ANONYMOUS | MAP_PRIVATE, file, offset);
}

int darwin___ulock_wait(uint32_t operation, void *address, uint64_t value, uint32_t microseconds) {
    EXPECT(operation == (0x1000000 | 1) && !microseconds);
    return syscall(SYS_futex, address, FUTEX_WAIT_PRIVATE, value, NULL);
}

int darwin___ulock_wake(uint32_t operation, void *address) {
    EXPECT(operation == (0x1000000 | 0x100 | 1));
    return syscall(SYS_futex, address, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

/* Threads. Darwin's attributes take 64 bytes, which holds glibc's. */

_Static_assert(sizeof(pthread_attr_t) <= 64, "");

int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *library);

int darwin_pthread_atfork(void (*before)(void), void (*parent)(void), void (*child)(void)) {
    return __register_atfork(before, parent, child, NULL);
}

int darwin_pthread_attr_setdetachstate(pthread_attr_t *attributes, int state) {
    EXPECT(state == 2);
    return pthread_attr_setdetachstate(attributes, PTHREAD_CREATE_DETACHED);
}

/* Darwin's set is 32 bits, as is the start of glibc's. */
int darwin_pthread_sigmask(int how, const uint32_t *wanted, uint32_t *before) {
    EXPECT(how == 3);
    sigset_t set = {{*wanted}}, old;
    int error = pthread_sigmask(SIG_SETMASK, &set, &old);
    if (before)
        memcpy(before, &old, sizeof *before);
    return error;
}

/* The tests find the pool's threads by their name. */
int darwin_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *), void *argument) {
    return pthread_create(thread, attributes, work, argument) ?: pthread_setname_np(*thread, "kernelyard");
}

static char *stack_of(pthread_t thread, size_t *bytes) {
    pthread_attr_t attributes;
    void *bottom;
    EXPECT(!pthread_getattr_np(thread, &attributes) && !pthread_attr_getstack(&attributes, &bottom, bytes));
    pthread_attr_destroy(&attributes);
    return bottom;
}

size_t darwin_pthread_get_stacksize_np(pthread_t thread) {
    size_t bytes;
    stack_of(thread, &bytes);
    return bytes;
}

/* Its top. */
void *darwin_pthread_get_stackaddr_np(pthread_t thread) {
    size_t bytes;
    char *bottom = stack_of(thread, &bytes);
    return bottom + bytes;
}

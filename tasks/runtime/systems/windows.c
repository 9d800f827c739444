/* system.h for Windows 10 or later, and the functions that compilers expect but its C runtime does not export. */
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "../system.h"
#include "complex_functions.h"

/* These compile far sooner than <windows.h>. link/pe.py imports those with capitals from kernel32. */
#pragma clang attribute push(__declspec(dllimport), apply_to = function)
int QueryPerformanceCounter(int64_t *ticks);
int QueryPerformanceFrequency(int64_t *ticks_per_second);
void *GetCurrentProcess(void);
uint32_t GetCurrentProcessId(void);
int GetModuleHandleExW(uint32_t flags, const void *address, void **module);
void *CreateThread(void *security, size_t stack_bytes, void *start, void *argument, uint32_t flags, uint32_t *id);
int CloseHandle(void *handle);
int GetProcessAffinityMask(void *process, uint64_t *own, uint64_t *all);
uint32_t GetActiveProcessorCount(uint16_t group);
void AcquireSRWLockShared(void **lock);
void ReleaseSRWLockShared(void **lock);
void AcquireSRWLockExclusive(void **lock);
void ReleaseSRWLockExclusive(void **lock);
int SleepConditionVariableSRW(void **condition, void **lock, uint32_t milliseconds, uint32_t flags);
void WakeAllConditionVariable(void **condition);
void GetCurrentThreadStackLimits(uintptr_t *low, uintptr_t *high);
void *VirtualAlloc(void *address, size_t bytes, uint32_t how, uint32_t protection);
int VirtualFree(void *address, size_t bytes, uint32_t how);
float _hypotf(float x, float y);
int _write(int descriptor, const void *data, unsigned bytes);
int __stdio_common_vsprintf(uint64_t options, char *text, size_t room, const char *format, void *locale, va_list);
#pragma clang attribute pop

enum { MODULE_PIN = 1, MODULE_FROM_ADDRESS = 4, STACK_SIZE_IS_A_RESERVATION = 0x10000, ALL_PROCESSOR_GROUPS = 0xffff };
enum { MEM_COMMIT = 0x1000, MEM_RESERVE = 0x2000, MEM_RELEASE = 0x8000, PAGE_NOACCESS = 1, PAGE_READWRITE = 4 };
enum { LOCK_IS_SHARED = 1, STANDARD_SNPRINTF_BEHAVIOR = 2 };

int64_t ky_nanoseconds(void) {
    int64_t ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks / rate * 1000000000 + ticks % rate * 1000000000 / rate;
}

int ky_process_id(void) { return GetCurrentProcessId(); }
void ky_after_fork(void (*handler)(void)) {}
void ky_write_error(const char *text) { _write(2, text, strlen(text)); }
bool ky_enables_avx512_on_demand(void) { return false; }

bool ky_start_helper(void *(*work)(void *), int number) {
    /* The thread must not lose its code to FreeLibrary. */
    if (!GetModuleHandleExW(MODULE_PIN | MODULE_FROM_ADDRESS, work, &(void *){NULL}))
        return false;
    void *thread =
        CreateThread(NULL, KY_HELPER_STACK_BYTES, work, (void *)(intptr_t)number, STACK_SIZE_IS_A_RESERVATION, NULL);
    if (thread)
        CloseHandle(thread);
    return thread;
}

/* The mask holds for every thread. It is empty for a process that spans several groups of 64 CPUs. */
int ky_follow_affinity(int helpers) {
    uint64_t own, all;
    if (!GetProcessAffinityMask(GetCurrentProcess(), &own, &all))
        return 1;
    return own ? __builtin_popcountll(own) : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

/* WaitOnAddress would do, but every program with a static library of ours would have to link one more of Windows'. */
typedef struct {
    void *lock, *condition;
} wait_queue;

/* Words in neighbouring cache lines get different queues. */
static wait_queue *queue_of(uint32_t *word) {
    static wait_queue queues[2];
    return queues + (uintptr_t)word / 64 % 2;
}

void ky_sleep_on(uint32_t *word, uint32_t value) {
    wait_queue *queue = queue_of(word);
    AcquireSRWLockShared(&queue->lock);
    if (__atomic_load_n(word, __ATOMIC_SEQ_CST) == value)
        SleepConditionVariableSRW(&queue->condition, &queue->lock, UINT32_MAX, LOCK_IS_SHARED);
    ReleaseSRWLockShared(&queue->lock);
}

void ky_wake_all(uint32_t *word) {
    wait_queue *queue = queue_of(word);
    /* Once the lock has been free, every thread that saw the old value is asleep. */
    AcquireSRWLockExclusive(&queue->lock);
    ReleaseSRWLockExclusive(&queue->lock);
    WakeAllConditionVariable(&queue->condition);
}

void ky_advise_huge_pages(void *start, size_t bytes) {}

void ky_stack_bounds(uintptr_t *bottom, uintptr_t *size) {
    uintptr_t top;
    GetCurrentThreadStackLimits(bottom, &top);
    *size = top - *bottom;
}

char *ky_map_stack(size_t bytes, size_t guard) {
    char *stack = VirtualAlloc(NULL, bytes, MEM_RESERVE, PAGE_NOACCESS);
    if (!stack || VirtualAlloc(stack + guard, bytes - guard, MEM_COMMIT, PAGE_READWRITE))
        return stack;
    ky_unmap_stack(stack, bytes);
    return NULL;
}

void ky_unmap_stack(char *stack, size_t bytes) { VirtualFree(stack, 0, MEM_RELEASE); }

/* Stack probes and exceptions go by the bounds in the thread's environment block, so those move too: its top at 0x8,
 * its lowest committed address at 0x10, and its lowest reserved one at 0x1478. */
__asm__(KY_DEFINE(ky_call_on_stack) ".seh_proc ky_call_on_stack\n"
        "push %rbp\n.seh_pushreg %rbp\nmov %rsp, %rbp\n.seh_setframe %rbp, 0\n.seh_endprologue\n"
        "mov %gs:0x30, %rax\npush 0x8(%rax)\npush 0x10(%rax)\npush 0x1478(%rax)\n"
        "mov %r8, 0x8(%rax)\nmov %r9, 0x10(%rax)\nmov %r9, 0x1478(%rax)\n"
        "lea -32(%r8), %rsp\ncall *%rdx\nlea -24(%rbp), %rsp\n"
        "mov %gs:0x30, %rax\npop 0x1478(%rax)\npop 0x10(%rax)\npop 0x8(%rax)\n"
        "lea (%rbp), %rsp\npop %rbp\nret\n.seh_endproc");

/* A stack grows only when its pages are touched in order. Before a frame of more than a page, compilers call this with
 * the size in %rax. It changes no register. */
__asm__(KY_DEFINE(___chkstk_ms)
        "push %rcx\npush %rax\nlea 24(%rsp), %rcx\n"
        "1: cmp $4096, %rax\njb 2f\nsub $4096, %rcx\ntest %ecx, (%rcx)\nsub $4096, %rax\njmp 1b\n"
        "2: sub %rax, %rcx\ntest %ecx, (%rcx)\n"
        "pop %rax\npop %rcx\nret");

/* Microsoft's headers define these inline. */

int snprintf(char *text, size_t room, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = __stdio_common_vsprintf(STANDARD_SNPRINTF_BEHAVIOR, text, room, format, NULL, arguments);
    va_end(arguments);
    return length;
}

float fabsf(float x) { return __builtin_fabsf(x); }
float hypotf(float x, float y) { return _hypotf(x, y); }
__attribute__((no_builtin)) float ldexpf(float x, int exponent) { return ldexp(x, exponent); }
__attribute__((no_builtin)) float frexpf(float x, int *exponent) { return frexp(x, exponent); }

/* LLVM calls these for the sine and the cosine of one number. */
__attribute__((no_builtin)) void sincos(double x, double *sine, double *cosine) { *sine = sin(x), *cosine = cos(x); }
__attribute__((no_builtin)) void sincosf(float x, float *sine, float *cosine) { *sine = sinf(x), *cosine = cosf(x); }

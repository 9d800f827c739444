/* system.h for Linux with glibc 2.17 or later. */
#define _GNU_SOURCE
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#include "posix.h"

/* glibc's form of `pthread_atfork` that needs no static library. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *library);

void ky_after_fork(void (*handler)(void)) { __register_atfork(NULL, NULL, handler, NULL); }
bool ky_enables_avx512_on_demand(void) { return false; }

static pthread_t threads[KY_MAX_HELPERS];

bool ky_start_helper(void *(*work)(void *), int number) {
    if (!start_thread(threads + number - 1, work, number))
        return false;
    pthread_setname_np(threads[number - 1], "kernelyard");
    return true;
}

int ky_follow_affinity(int helpers) {
    static cpu_set_t followed[8]; /* enough for 8,192 CPUs */
    cpu_set_t cpus[sizeof followed / sizeof *followed];
    if (sched_getaffinity(0, sizeof cpus, cpus))
        return 1;
    if (memcmp(cpus, followed, sizeof cpus)) {
        memcpy(followed, cpus, sizeof cpus);
        for (int k = 0; k < helpers; k++)
            pthread_setaffinity_np(threads[k], sizeof cpus, cpus);
    }
    return CPU_COUNT_S(sizeof cpus, cpus);
}

void ky_sleep_on(uint32_t *word, uint32_t value) { syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL); }
void ky_wake_all(uint32_t *word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX); }

void ky_advise_huge_pages(void *start, size_t bytes) {
    uintptr_t skipped = -(uintptr_t)start % 4096;
    madvise((char *)start + skipped, bytes - skipped, MADV_HUGEPAGE);
}

void ky_stack_bounds(uintptr_t *bottom, uintptr_t *size) {
    pthread_attr_t attributes;
    void *address;
    size_t bytes;
    if (pthread_getattr_np(pthread_self(), &attributes))
        return;
    if (!pthread_attr_getstack(&attributes, &address, &bytes)) {
        *bottom = (uintptr_t)address;
        *size = bytes;
    }
    pthread_attr_destroy(&attributes);
}

char *ky_map_stack(size_t bytes, size_t guard) { return map_stack(bytes, guard, MAP_STACK); }

/* system.h for macOS 11 or later. */
#include <stdlib.h>

#include "posix.h"

/* The futex that libc++ waits on, in every release since 10.12. The public one needs 14.4. */
int __ulock_wait(uint32_t operation, void *address, uint64_t value, uint32_t microseconds);
int __ulock_wake(uint32_t operation, void *address, uint64_t unused);
enum { COMPARE_AND_WAIT = 1, WAKE_ALL = 0x100, NO_ERRNO = 0x1000000 };

int sysctlbyname(const char *name, void *value, size_t *bytes, void *new_value, size_t new_bytes);

void ky_after_fork(void (*handler)(void)) { pthread_atfork(NULL, NULL, handler); }

/* Before Darwin 21.3, which is macOS 12.2, a signal handler could clear the mask registers. */
bool ky_enables_avx512_on_demand(void) {
    int present = 0;
    char release[32] = "", *rest;
    sysctlbyname("hw.optional.avx512f", &present, &(size_t){sizeof present}, NULL, 0);
    sysctlbyname("kern.osrelease", release, &(size_t){sizeof release - 1}, NULL, 0);
    long major = strtol(release, &rest, 10);
    return present && (major > 21 || (major == 21 && strtol(rest + 1, NULL, 10) >= 3));
}

bool ky_start_helper(void *(*work)(void *), int number) { return start_thread(&(pthread_t){0}, work, number); }

/* A thread cannot be tied to CPUs. */
int ky_follow_affinity(int helpers) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? count : 1;
}

void ky_sleep_on(uint32_t *word, uint32_t value) { __ulock_wait(COMPARE_AND_WAIT | NO_ERRNO, word, value, 0); }
void ky_wake_all(uint32_t *word) { __ulock_wake(COMPARE_AND_WAIT | WAKE_ALL | NO_ERRNO, word, 0); }

void ky_advise_huge_pages(void *start, size_t bytes) {}

void ky_stack_bounds(uintptr_t *bottom, uintptr_t *size) {
    *size = pthread_get_stacksize_np(pthread_self());
    *bottom = (uintptr_t)pthread_get_stackaddr_np(pthread_self()) - *size;
}

char *ky_map_stack(size_t bytes, size_t guard) { return map_stack(bytes, guard, 0); }

/* The threads that help with loops. They start when a loop first needs them, and serve one caller at a time.
 *
 * There is no mutex for a fork to leave locked. The pool is held in the name of a process, so a child sees both that
 * its parent's hold means nothing and that the parent's threads are not there. */
#define _GNU_SOURCE
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "float_flags.h"
#include "threads.h"

#define VARIABLE "KERNELYARD_NUM_THREADS"
#define STACK_BYTES (8 << 20)
/* How long a thread polls before it sleeps. Waking takes about as long, and loops often follow each other closely. */
#define POLL_NANOSECONDS 50000
/* A bit of `door`, whose others count the threads that are at work on the job. */
#define OPEN (1u << 31)

#define LOAD(word) __atomic_load_n(word, __ATOMIC_SEQ_CST)
#define STORE(word, value) __atomic_store_n(word, value, __ATOMIC_SEQ_CST)
#define ADD(word, value) __atomic_add_fetch(word, value, __ATOMIC_SEQ_CST)
#define EXCHANGE(word, old, new) __atomic_compare_exchange_n(word, old, new, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

/* A word that threads wait on. */
typedef struct {
    _Alignas(64) uint32_t value;
    uint32_t sleepers;
} signal_word;

static pid_t holder;

static struct {
    pid_t process;
    /* What the environment asks for, or 0. */
    int requested;
    int helpers;
    pthread_t threads[KY_MAX_CHUNKS];
    /* Enough for 8,192 CPUs. */
    cpu_set_t cpus[8];
    /* Whether each thread has a CPU to itself. If not, polling would only keep others from working. */
    bool polls;
    void (*task)(void *job, int member);
    void *job;
    int team_size;
    /* The floating-point errors of the job on the pool's threads, which count as the caller's. */
    uint32_t float_flags;
    signal_word jobs_begun, door;
} pool;

int64_t ky_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void await_change(signal_word *word, uint32_t from) {
    for (int64_t until = ky_nanoseconds() + POLL_NANOSECONDS; LOAD(&pool.polls) && ky_nanoseconds() < until;)
        if (LOAD(&word->value) != from)
            return;
    ADD(&word->sleepers, 1);
    while (LOAD(&word->value) == from)
        syscall(SYS_futex, &word->value, FUTEX_WAIT_PRIVATE, from, NULL);
    ADD(&word->sleepers, -1);
}

static void announce_change(signal_word *word) {
    if (LOAD(&word->sleepers))
        syscall(SYS_futex, &word->value, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* A thread that comes after the door has closed misses the job, so the caller never waits for one to be scheduled. */
static bool enter(void) {
    uint32_t door = LOAD(&pool.door.value);
    while (door & OPEN && !EXCHANGE(&pool.door.value, &door, door + 1)) {}
    return door & OPEN;
}

static void *help(void *argument) {
    int member = (intptr_t)argument;
    for (;;) {
        uint32_t begun = LOAD(&pool.jobs_begun.value);
        if (enter()) {
            if (member < pool.team_size) {
                ky_take_float_flags();
                pool.task(pool.job, member);
                __atomic_fetch_or(&pool.float_flags, ky_take_float_flags(), __ATOMIC_SEQ_CST);
            }
            if (!ADD(&pool.door.value, -1))
                announce_change(&pool.door);
        }
        await_change(&pool.jobs_begun, begun);
    }
}

static int requested_threads(void) {
    const char *text = getenv(VARIABLE);
    if (!text || !*text)
        return 0;
    char *end;
    long count = strtol(text, &end, 10);
    if (count > 0 && !end[strspn(end, " ")])
        return count < KY_MAX_CHUNKS ? count : KY_MAX_CHUNKS;
    dprintf(STDERR_FILENO, "kernelyard: ignoring " VARIABLE "=%s, which is not a positive whole number\n", text);
    return 0;
}

/* Keep the threads on the CPUs that the caller may use, and count those. */
static int follow_affinity(void) {
    cpu_set_t cpus[sizeof pool.cpus / sizeof *pool.cpus];
    if (sched_getaffinity(0, sizeof cpus, cpus))
        return 1;
    if (memcmp(cpus, pool.cpus, sizeof cpus)) {
        memcpy(pool.cpus, cpus, sizeof cpus);
        for (int k = 0; k < pool.helpers; k++)
            pthread_setaffinity_np(pool.threads[k], sizeof cpus, cpus);
    }
    return CPU_COUNT_S(sizeof cpus, cpus);
}

/* If the system refuses a thread, loops make do with those that there are. */
static void start_helpers(int count) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    /* The program's signals must go to its own threads. */
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    while (pool.helpers < count &&
           !pthread_create(pool.threads + pool.helpers, &attributes, help, (void *)(intptr_t)(pool.helpers + 1)))
        pthread_setname_np(pool.threads[pool.helpers++], "kernelyard");
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    pthread_attr_destroy(&attributes);
}

int ky_pool_take(int wanted) {
    pid_t self = getpid(), held = LOAD(&holder);
    if (held == self || !EXCHANGE(&holder, &held, self))
        return 0;
    if (pool.process != self) {
        memset(&pool, 0, sizeof pool);
        pool.process = self;
        pool.requested = requested_threads();
    }
    int cpus = follow_affinity(), threads = pool.requested ? pool.requested : cpus;
    int team_size = threads < wanted ? threads : wanted;
    if (pool.helpers < team_size - 1)
        start_helpers(team_size - 1);
    STORE(&pool.polls, pool.helpers < cpus);
    team_size = team_size <= pool.helpers ? team_size : pool.helpers + 1;
    if (team_size == 1)
        STORE(&holder, 0);
    return team_size;
}

void ky_pool_run(void (*task)(void *job, int member), void *job, int team_size) {
    pool.task = task;
    pool.job = job;
    pool.team_size = team_size;
    STORE(&pool.door.value, OPEN);
    ADD(&pool.jobs_begun.value, 1);
    announce_change(&pool.jobs_begun);
    task(job, 0);
    for (uint32_t inside = ADD(&pool.door.value, -OPEN); inside; inside = LOAD(&pool.door.value))
        await_change(&pool.door, inside);
    ky_add_float_flags(__atomic_exchange_n(&pool.float_flags, 0, __ATOMIC_SEQ_CST));
    STORE(&holder, 0);
}

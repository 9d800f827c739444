/* The threads that help with loops. They start when a loop first needs them, and serve one caller at a time.
 *
 * There is no mutex for a fork to leave locked. The pool is held in the name of a process, so a child sees both that
 * its parent's hold means nothing and that the parent's threads are not there. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "float_flags.h"
#include "threads.h"

#define VARIABLE "KERNELYARD_NUM_THREADS"
/* How long a thread polls before it sleeps. Waking takes about as long, and loops often follow each other closely. */
#define POLL_NANOSECONDS 50000
/* A bit of `door`, whose others count the threads that are at work on the job. */
#define OPEN (1u << 31)

#define LOAD(word) __atomic_load_n(word, __ATOMIC_SEQ_CST)
#define STORE(word, value) __atomic_store_n(word, value, __ATOMIC_SEQ_CST)
#define ADD(word, value) __atomic_add_fetch(word, value, __ATOMIC_SEQ_CST)
#define EXCHANGE(word, old, new) __atomic_compare_exchange_n(word, old, new, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

_Static_assert(KY_MAX_HELPERS >= KY_MAX_CHUNKS, "each chunk may have a thread");

/* A word that threads wait on. */
typedef struct {
    _Alignas(64) uint32_t value;
    uint32_t sleepers;
} signal_word;

static int holder;

static struct {
    int process;
    /* What the environment asks for, or 0. */
    int requested;
    int helpers;
    /* Whether each thread has a CPU to itself. If not, polling would only keep others from working. */
    bool polls;
    void (*task)(void *job, int member);
    void *job;
    int team_size;
    /* The floating-point errors of the job on the pool's threads, which count as the caller's. */
    uint32_t float_flags;
    signal_word jobs_begun, door;
} pool;

static void await_change(signal_word *word, uint32_t from) {
    for (int64_t until = ky_nanoseconds() + POLL_NANOSECONDS; LOAD(&pool.polls) && ky_nanoseconds() < until;)
        if (LOAD(&word->value) != from)
            return;
    ADD(&word->sleepers, 1);
    while (LOAD(&word->value) == from)
        ky_sleep_on(&word->value, from);
    ADD(&word->sleepers, -1);
}

static void announce_change(signal_word *word) {
    if (LOAD(&word->sleepers))
        ky_wake_all(&word->value);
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
        return count < KY_MAX_HELPERS ? count : KY_MAX_HELPERS;
    char warning[200];
    snprintf(warning, sizeof warning,
             "kernelyard: ignoring " VARIABLE "=%.80s, which is not a positive whole number\n", text);
    ky_write_error(warning);
    return 0;
}

int ky_pool_take(int wanted) {
    int self = ky_process_id(), held = LOAD(&holder);
    if (held == self || !EXCHANGE(&holder, &held, self))
        return 0;
    if (pool.process != self) {
        memset(&pool, 0, sizeof pool);
        pool.process = self;
        pool.requested = requested_threads();
    }
    int cpus = ky_follow_affinity(pool.helpers), threads = pool.requested ? pool.requested : cpus;
    int team_size = threads < wanted ? threads : wanted;
    /* If the system refuses a thread, loops make do with those that there are. */
    while (pool.helpers < team_size - 1 && ky_start_helper(help, pool.helpers + 1))
        pool.helpers++;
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

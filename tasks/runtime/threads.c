/* Cutting a loop into chunks, and sharing them among threads.
 *
 * The chunks depend on the loop alone, and the kernel merges their results in order. So a sum has the same bits
 * whatever the number of threads, and whichever of them runs which chunk. */
#include "threads.h"

#include <math.h>

/* Enough for taking a chunk to cost nothing in comparison. */
#define WORK_PER_CHUNK 0x1p15
/* Long chunks are whole multiples of this, so that they hold whole vectors and do not share cache lines. */
#define GRAIN 64
#define MAX_TRIPS ((uint64_t)1 << 60)
/* A loop of unknown work starts on the caller's thread alone, if it has this many chunks to judge by... */
#define CHUNKS_TO_TIME 64
/* ...and goes on so while the rest seems likely to take less than this. */
#define BRIEF_NANOSECONDS 40000

/* Each thread begins with a run of chunks of its own, so that from one time step to the next it finds them in its
 * cache. Then it helps with the other threads' runs. */
typedef struct {
    _Alignas(64) int32_t next;
    int32_t end;
} run;

typedef struct {
    ky_call *caller;
    ky_chunk *chunk;
    const ky_word *shared;
    ky_word *results;
    int64_t width, start, stop, size;
    bool recursive;
    int team_size;
    run *runs;
    /* The earliest chunk that has failed, or the number of chunks, and its failure. */
    int32_t failed;
    bool recording;
    ky_failure *failure;
} job;

/* Whether this thread is running a chunk, inside which loops run in order. Out of line, because LLVM takes xmm16 to
 * xmm31 to survive finding a thread-local variable, and glibc's memset may change them. */
static __attribute__((noinline)) bool *in_chunk(void) {
    static _Thread_local bool flag;
    return &flag;
}

int64_t ky_plan(const ky_formula *formulas, double work, int64_t start, int64_t stop, ...) {
    if (*in_chunk() || stop <= start || (uint64_t)stop - start > MAX_TRIPS || stop - start < 2)
        return 0;
    int64_t trip_count = stop - start;
    va_list given;
    va_start(given, stop);
    bool independent = ky_are_independent(formulas, start, trip_count, &given);
    va_end(given);
    int64_t chunks = work < KY_MAX_CHUNKS * WORK_PER_CHUNK ? 1 + work / WORK_PER_CHUNK : KY_MAX_CHUNKS;
    int64_t size = (trip_count - 1) / chunks + 1;
    return !independent ? 0 : size < 4 * GRAIN ? size : (size + GRAIN - 1) / GRAIN * GRAIN;
}

static int32_t run_chunk(const job *self, ky_call *call, int64_t number) {
    int64_t first = self->start + number * self->size, rest = self->stop - first;
    int64_t stop = first + (rest < self->size ? rest : self->size);
    return self->chunk(call, first, stop, self->shared, self->results + number * self->width);
}

static void record_failure(job *self, const ky_state *state, int32_t number) {
    while (__atomic_test_and_set(&self->recording, __ATOMIC_ACQUIRE)) {}
    if (number < self->failed) {
        __atomic_store_n(&self->failed, number, __ATOMIC_RELAXED);
        *self->failure = state->failure;
    }
    __atomic_clear(&self->recording, __ATOMIC_RELEASE);
}

/* The chunks before one that has failed still run, since the loop would have raised their exceptions first. */
static void take_chunks(void *shared, int member) {
    job *self = shared;
    ky_state own, *state = member ? &own : (ky_state *)self->caller;
    if (member)
        ky_begin(&own, self->recursive);
    *in_chunk() = true;
    for (int k = 0; k < self->team_size; k++) {
        run *from = self->runs + (member + k) % self->team_size;
        for (int32_t number; (number = __atomic_fetch_add(&from->next, 1, __ATOMIC_RELAXED)) < from->end;)
            if (number < __atomic_load_n(&self->failed, __ATOMIC_RELAXED) && run_chunk(self, &state->call, number))
                record_failure(self, state, number);
    }
    if (member)
        ky_end(&own);
}

static int32_t share(job *self, int32_t done, int32_t chunks) {
    run runs[self->team_size];
    for (int member = 0, left = chunks - done; member < self->team_size; member++)
        runs[member] = (run){done + left * member / self->team_size, done + left * (member + 1) / self->team_size};
    ky_failure failure;
    self->failure = &failure;
    self->runs = runs;
    self->failed = chunks;
    __atomic_fetch_add(&ky_threaded_loops, 1, __ATOMIC_RELAXED);
    ky_pool_run(take_chunks, self, self->team_size);
    __atomic_fetch_sub(&ky_threaded_loops, 1, __ATOMIC_RELAXED);
    if (self->failed == chunks)
        return 0;
    ((ky_state *)self->caller)->failure = failure;
    return 1;
}

static int32_t run_chunks(job *self, int32_t chunks, bool timed) {
    int64_t began = timed ? ky_nanoseconds() : 0;
    for (int32_t done = 0; done < chunks; done++) {
        /* Looking at the clock, or asking for a pool that is busy, costs as much as a small chunk. */
        bool looks = self->team_size != 1 && (done < 16 ? !(done & (done - 1)) : done % 16 == 0);
        if (looks && (!timed || (done && (ky_nanoseconds() - began) / done * (chunks - done) > BRIEF_NANOSECONDS))) {
            self->team_size = ky_pool_take(chunks - done);
            if (self->team_size > 1)
                return share(self, done, chunks);
        }
        if (run_chunk(self, self->caller, done))
            return 1;
    }
    return 0;
}

int32_t ky_parallel_for(ky_call *call, ky_chunk *chunk, const ky_word *shared, ky_word *results, int64_t width,
                        double work, int64_t start, int64_t stop, int64_t size) {
    job self = {call, chunk, shared, results, width, start, stop, size, .recursive = call->stack_limit != 0};
    int32_t chunks = (stop - start - 1) / size + 1;
    ky_end_leases(call);
    *in_chunk() = true;
    int32_t failed = run_chunks(&self, chunks, isinf(work) && chunks >= CHUNKS_TO_TIME);
    *in_chunk() = false;
    return failed;
}

/* Cutting a loop into pieces, and sharing them among threads.
 *
 * The pieces depend on the loop alone, and the kernel merges their results in order. So a sum has the same bits
 * whatever the number of threads, and whichever of them runs which piece. */
#include "threads.h"

#include <math.h>

/* Enough for taking a piece to cost nothing in comparison. */
#define WORK_PER_PIECE 0x1p15
/* Long pieces are whole multiples of this, so that they hold whole vectors and do not share cache lines. */
#define GRAIN 64
#define MAX_TRIPS ((uint64_t)1 << 60)
/* A loop of unknown work starts on the caller's thread alone, if it has this many pieces to judge by... */
#define PIECES_TO_TIME 64
/* ...and goes on so while the rest seems likely to take less than this. */
#define BRIEF_NANOSECONDS 40000

/* Each thread begins with a run of pieces of its own, so that from one time step to the next it finds them in its
 * cache. Then it helps with the other threads' runs. */
typedef struct {
    _Alignas(64) int32_t next;
    int32_t end;
} run;

typedef struct {
    ky_call *caller;
    ky_piece *piece;
    const ky_word *shared;
    ky_word *results;
    int64_t width, start, stop, size;
    bool recursive;
    int seats;
    run *runs;
    /* The earliest piece that has failed, or the number of pieces, and its failure. */
    int32_t failed;
    bool recording;
    ky_failure *failure;
} job;

/* Whether this thread is running a piece, inside which loops run in order. Out of line, because LLVM takes xmm16 to
 * xmm31 to survive finding a thread-local variable, and glibc's memset may change them. */
static __attribute__((noinline)) bool *in_piece(void) {
    static _Thread_local bool flag;
    return &flag;
}

int64_t ky_plan(const ky_formula *formulas, double work, int64_t start, int64_t stop, ...) {
    if (*in_piece() || stop <= start || (uint64_t)stop - start > MAX_TRIPS || stop - start < 2)
        return 0;
    int64_t trips = stop - start;
    va_list given;
    va_start(given, stop);
    bool independent = ky_are_independent(formulas, start, trips, &given);
    va_end(given);
    int64_t pieces = work < KY_MAX_PIECES * WORK_PER_PIECE ? 1 + work / WORK_PER_PIECE : KY_MAX_PIECES;
    int64_t size = (trips - 1) / pieces + 1;
    return !independent ? 0 : size < 4 * GRAIN ? size : (size + GRAIN - 1) / GRAIN * GRAIN;
}

static int32_t run_piece(const job *self, ky_call *call, int64_t number) {
    int64_t first = self->start + number * self->size, rest = self->stop - first;
    int64_t stop = first + (rest < self->size ? rest : self->size);
    return self->piece(call, first, stop, self->shared, self->results + number * self->width);
}

static void record_failure(job *self, const ky_state *state, int32_t number) {
    while (__atomic_test_and_set(&self->recording, __ATOMIC_ACQUIRE)) {}
    if (number < self->failed) {
        __atomic_store_n(&self->failed, number, __ATOMIC_RELAXED);
        *self->failure = state->failure;
    }
    __atomic_clear(&self->recording, __ATOMIC_RELEASE);
}

/* The pieces before one that has failed still run, since the loop would have raised their exceptions first. */
static void take_pieces(void *shared, int seat) {
    job *self = shared;
    ky_state own, *state = seat ? &own : (ky_state *)self->caller;
    if (seat)
        ky_begin(&own, self->recursive);
    *in_piece() = true;
    for (int k = 0; k < self->seats; k++) {
        run *from = self->runs + (seat + k) % self->seats;
        for (int32_t number; (number = __atomic_fetch_add(&from->next, 1, __ATOMIC_RELAXED)) < from->end;)
            if (number < __atomic_load_n(&self->failed, __ATOMIC_RELAXED) && run_piece(self, &state->call, number))
                record_failure(self, state, number);
    }
    if (seat)
        ky_end(&own);
}

static int32_t share(job *self, int32_t done, int32_t pieces) {
    run runs[self->seats];
    for (int seat = 0, left = pieces - done; seat < self->seats; seat++)
        runs[seat] = (run){done + left * seat / self->seats, done + left * (seat + 1) / self->seats};
    ky_failure failure;
    self->failure = &failure;
    self->runs = runs;
    self->failed = pieces;
    __atomic_fetch_add(&ky_threaded_loops, 1, __ATOMIC_RELAXED);
    ky_pool_run(take_pieces, self, self->seats);
    __atomic_fetch_sub(&ky_threaded_loops, 1, __ATOMIC_RELAXED);
    if (self->failed == pieces)
        return 0;
    ((ky_state *)self->caller)->failure = failure;
    return 1;
}

static int32_t run_pieces(job *self, int32_t pieces, bool timed) {
    int64_t began = timed ? ky_nanoseconds() : 0;
    for (int32_t done = 0; done < pieces; done++) {
        /* Looking at the clock, or asking for a pool that is busy, costs as much as a small piece. */
        bool looks = self->seats != 1 && (done < 16 ? !(done & (done - 1)) : done % 16 == 0);
        if (looks && (!timed || (done && (ky_nanoseconds() - began) / done * (pieces - done) > BRIEF_NANOSECONDS))) {
            self->seats = ky_pool_take(pieces - done);
            if (self->seats > 1)
                return share(self, done, pieces);
        }
        if (run_piece(self, self->caller, done))
            return 1;
    }
    return 0;
}

int32_t ky_spread(ky_call *call, ky_piece *piece, const ky_word *shared, ky_word *results, int64_t width, double work,
                  int64_t start, int64_t stop, int64_t size) {
    job self = {call, piece, shared, results, width, start, stop, size, .recursive = call->stack_limit != 0};
    int32_t pieces = (stop - start - 1) / size + 1;
    *in_piece() = true;
    int32_t failed = run_pieces(&self, pieces, isinf(work) && pieces >= PIECES_TO_TIME);
    *in_piece() = false;
    return failed;
}

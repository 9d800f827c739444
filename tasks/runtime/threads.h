/* Loops that run on several threads. A kernel asks ky_plan, and then calls ky_parallel_for or runs the loop itself. */
#ifndef KY_THREADS_H
#define KY_THREADS_H

#include <stdarg.h>

#include "core.h"

#define KY_MAX_CHUNKS 256

/* A step in describing the memory that a loop touches: see footprints.c. */
typedef struct {
    int32_t kind, operands[3];
} ky_formula;

/* The number of iterations in a chunk, or 0 if the loop must run in order. `work` counts simple operations, and is
 * infinite if it depends on the data. The further arguments are the integers and addresses that `formulas` need. */
int64_t ky_plan(const ky_formula *formulas, double work, int64_t start, int64_t stop, ...);

/* Runs some of a loop's iterations. Returns 0, or 1 after ky_fail. */
typedef int32_t ky_chunk(ky_call *call, int64_t start, int64_t stop, const ky_word *shared, ky_word *results);

/* Run the chunks of `size` iterations, each of which leaves `width` words in `results`. Return 0, or 1 after failing
 * as the earliest chunk that fails does. */
int32_t ky_parallel_for(ky_call *call, ky_chunk *chunk, const ky_word *shared, ky_word *results, int64_t width,
                        double work, int64_t start, int64_t stop, int64_t size);

/* Whether no iteration writes a byte that another touches. */
bool ky_are_independent(const ky_formula *formulas, int64_t start, int64_t trip_count, va_list *given);

/* Take the pool for one job, and return how many threads it offers, with the caller's. It is not taken if that is 0,
 * because another thread has it, or 1, because it is of no use. */
int ky_pool_take(int wanted);
/* Call `task` on this thread as member 0 of the team, and on each of the pool's threads that is ready in time as a
 * member below `team_size`. Return, giving the pool back, when all those calls have. */
void ky_pool_run(void (*task)(void *job, int member), void *job, int team_size);

#endif

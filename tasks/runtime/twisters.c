/* The two Mersenne Twisters that each thread has in group `numba`: one for `np.random`, and one for `random`. */
#include <math.h>

#include "core.h"

enum { WORDS = 624, MIDDLE = 397 };

typedef struct {
    uint32_t words[WORDS];
    int next;
    bool seeded, has_spare;
    double spare;
} ky_twister;

static _Thread_local ky_twister twisters[2];

/* Otherwise every child of a fork would draw the same numbers. */
static void forget_seeds(void) { twisters[0].seeded = twisters[1].seeded = false; }

static void restart(ky_twister *self) {
    self->next = WORDS;
    self->seeded = true;
    self->has_spare = false;
}

/* Steele, Lea and Flood's SplitMix64. */
static uint64_t mixed(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

static __attribute__((noinline)) void seed_by_chance(ky_twister *self) {
    static bool watches_forks;
    if (!__atomic_test_and_set(&watches_forks, __ATOMIC_RELAXED))
        ky_after_fork(forget_seeds);
    uint64_t chance = mixed(mixed(mixed(ky_nanoseconds()) + ky_process_id()) + (uintptr_t)self);
    for (int k = 0; k < WORDS; k++)
        self->words[k] = mixed(chance += 0x9e3779b97f4a7c15);
    restart(self);
}

/* Kernels take this to be pure, so that a loop finds its thread's state only once. */
ky_twister *ky_twister_of(int64_t which) {
    ky_twister *self = twisters + which;
    if (!self->seeded)
        seed_by_chance(self);
    return self;
}

void ky_twister_seed(ky_twister *self, int64_t seed) {
    self->words[0] = seed;
    for (uint32_t k = 1; k < WORDS; k++)
        self->words[k] = 1812433253 * (self->words[k - 1] ^ self->words[k - 1] >> 30) + k;
    restart(self);
}

static inline uint32_t twisted(uint32_t word, uint32_t following, uint32_t distant) {
    return distant ^ ((word & 1u << 31) | (following & ~(1u << 31))) >> 1 ^ (-(following & 1) & 0x9908b0df);
}

static __attribute__((noinline)) void refill(ky_twister *self) {
    uint32_t *w = self->words;
    for (int k = 0; k < WORDS - MIDDLE; k++)
        w[k] = twisted(w[k], w[k + 1], w[k + MIDDLE]);
    for (int k = WORDS - MIDDLE; k < WORDS - 1; k++)
        w[k] = twisted(w[k], w[k + 1], w[k + MIDDLE - WORDS]);
    w[WORDS - 1] = twisted(w[WORDS - 1], w[0], w[MIDDLE - 1]);
    self->next = 0;
}

static inline uint32_t next_word(ky_twister *self) {
    if (__builtin_expect(self->next == WORDS, 0))
        refill(self);
    uint32_t x = self->words[self->next++];
    x ^= x >> 11;
    x ^= x << 7 & 0x9d2c5680;
    x ^= x << 15 & 0xefc60000;
    return x ^ x >> 18;
}

static inline double next_unit(ky_twister *self) {
    int64_t high = next_word(self) >> 5, low = next_word(self) >> 6;
    return (high << 26 | low) * 0x1p-53;
}

int64_t ky_twister_word(ky_twister *self) { return next_word(self); }
double ky_twister_unit(ky_twister *self) { return next_unit(self); }

/* Marsaglia's polar method, which makes two at a time. */
double ky_twister_normal(ky_twister *self) {
    self->has_spare = !self->has_spare;
    if (!self->has_spare)
        return self->spare;
    for (;;) {
        double x = 2 * next_unit(self) - 1, y = 2 * next_unit(self) - 1, square = x * x + y * y;
        if (square < 1 && square > 0) {
            double factor = sqrt(-2 * log(square) / square);
            self->spare = factor * x;
            return factor * y;
        }
    }
}

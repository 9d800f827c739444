/* A call's sole use of some sources of random numbers, which lets it draw without a lock for each number. */
#ifndef KY_LEASES_H
#define KY_LEASES_H

#include "module.h"

/* NumPy's `bitgen_t`. */
typedef struct {
    void *state;
    uint64_t (*next_uint64)(void *);
    uint32_t (*next_uint32)(void *);
    double (*next_double)(void *);
    uint64_t (*next_raw)(void *);
} ky_bit_generator;

typedef enum { KY_NUMPY_SOURCE = 1, KY_PYTHON_SOURCE } ky_family;

typedef struct {
    const void *key;
    PyObject *source;       /* a Generator, a RandomState or a random.Random */
    PyObject *lock;         /* the bit generator's, which is held; NULL for Python's, where the GIL is */
    ky_bit_generator *bits; /* NULL for Python's */
    void *state;            /* These two are copies of its fields, one load nearer. */
    double (*next_double)(void *);
} ky_lease;

#define KY_MAX_LEASES 8
/* Other threads get the GIL after this many draws, a few milliseconds' worth. */
#define KY_DRAWS_WITH_GIL (1 << 19)

typedef struct {
    ky_leases base;
    ky_lease last; /* a copy of the one that the last draw used */
    int count, gil_state;
    bool has_gil;
    uint32_t draws_with_gil;
    ky_lease each[KY_MAX_LEASES];
    int64_t binomial[32]; /* room for NumPy's `binomial_t`, a cache that changes no result */
} ky_held_leases;

/* These two need the GIL, and may set an exception. The first gives the source behind a module's own functions. */
PyObject *ky_default_source(ky_family family);
bool ky_find_bits(ky_lease *lease, PyObject *bit_generator);

/* Run Python's code on the side. It needs no GIL, and leaves no exception and no floating-point flag. */
void *ky_aside(void *(*work)(const void *), const void *subject);

/* `given` is NULL for the default source. The result is NULL if another thread has the source. */
const ky_lease *ky_take_lease(ky_call *call, const ky_foreign *given, ky_family family);

static inline ky_held_leases *ky_leases_of(ky_call *call) { return (ky_held_leases *)call->leases; }

static inline const void *ky_lease_key(const ky_foreign *given, ky_family family) {
    return given ? (void *)given->value : (void *)(uintptr_t)family;
}

/* The lease of the last draw, if this one may use it too. */
static inline const ky_lease *ky_last_lease(ky_call *call, const ky_foreign *given, ky_family family) {
    ky_held_leases *held = ky_leases_of(call);
    if (!held || held->last.key != ky_lease_key(given, family))
        return NULL;
    return family == KY_PYTHON_SOURCE && ++held->draws_with_gil > KY_DRAWS_WITH_GIL ? NULL : &held->last;
}

#endif

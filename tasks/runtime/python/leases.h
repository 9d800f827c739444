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
} ky_lease;

#define KY_MAX_LEASES 8

typedef struct {
    ky_leases base;
    ky_lease *last; /* the one that the last draw used */
    int count, gil_state;
    bool has_gil;
    uint32_t draws_with_gil;
    ky_lease each[KY_MAX_LEASES];
    int64_t binomial[32]; /* room for NumPy's `binomial_t`, a cache that changes no result */
} ky_held_leases;

/* These two need the GIL, and may set an exception. The first gives the source behind a module's own functions. */
PyObject *ky_default_source(ky_family family);
ky_bit_generator *ky_bits_of(PyObject *bit_generator);

/* Run Python's code on the side. It needs no GIL, and leaves no exception and no floating-point flag. */
void *ky_aside(void *(*work)(const void *), const void *subject);

ky_lease *ky_take_lease(ky_call *call, const ky_foreign *given, ky_family family);

static inline ky_held_leases *ky_leases_of(ky_call *call) { return (ky_held_leases *)((ky_state *)call)->leases; }

static inline const void *ky_lease_key(const ky_foreign *given, ky_family family) {
    return given ? (void *)given->value : (void *)(uintptr_t)family;
}

/* `given` is NULL for the default source. The result is NULL if another thread has the source. */
static inline ky_lease *ky_lease_on(ky_call *call, const ky_foreign *given, ky_family family) {
    ky_held_leases *held = ky_leases_of(call);
    if (__builtin_expect(held && held->last->key == ky_lease_key(given, family), 1))
        return held->last;
    return ky_take_lease(call, given, family);
}

#endif

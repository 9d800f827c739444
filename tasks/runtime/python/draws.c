/* Single random numbers without a call to Python. Only kernels refer to these, so the link keeps those that are used.
 *
 * Each `ky_draw_NAME` takes the call, the source or NULL for the default, where to put the number, and the parameters.
 * It may always return false, having drawn nothing, and the kernel then calls Python. So each takes only the parameters
 * that are plainly valid, and leaves the edges and the errors to the library. */
#include <math.h>
#include <string.h>

#include "../float_flags.h"
#include "leases.h"

#define DRAW(name, type, ...) bool ky_draw_##name(ky_call *call, const ky_foreign *given, type *out, ##__VA_ARGS__)
#define LIST(...) __VA_ARGS__

/* What is looked for once. It is NULL before that. */
#define MISSING ((void *)-1)

static inline void *found(void **slot, void *(*find)(const void *), const void *subject) {
    void *known = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (__builtin_expect(!known, 0)) {
        known = ky_aside(find, subject);
        __atomic_store_n(slot, known = known ? known : MISSING, __ATOMIC_RELEASE);
    }
    return known == MISSING ? NULL : known;
}

/* NumPy's draws never report a floating-point error. */
static inline void restore_float_status(uint64_t before) {
    if ((ky_float_status() ^ before) & KY_FLOAT_FLAGS)
        ky_set_float_status(before);
}

static inline bool positive(double x) { return isfinite(x) && x > 0; }
static inline bool not_negative(double x) { return isfinite(x) && !signbit(x); }
static inline bool probability(double x) { return not_negative(x) && x <= 1; }

/* Arithmetic on these neither overflows nor underflows, and if they are ints their difference is exact. */
static inline bool moderate(double x) { return x == 0 || (isfinite(x) && fabs(x) > 1e-100 && fabs(x) < 0x1p52); }

/* NumPy's C functions, which the extension module of `Generator` exports */

static void *find_export(const void *name) {
    PyObject *ctypes = PyImport_ImportModule("ctypes");
    PyObject *path = ctypes ? ky_import_attribute("numpy.random._generator", "__file__") : NULL;
    PyObject *library = path ? PyObject_CallMethod(ctypes, "CDLL", "(O)", path) : NULL;
    PyObject *function = library ? PyObject_GetAttrString(library, name) : NULL;
    PyObject *place = function ? PyObject_CallMethod(ctypes, "addressof", "(O)", function) : NULL;
    void *address = place ? *(void **)PyLong_AsUnsignedLong(place) : NULL;
    Py_DecRef(place);
    Py_DecRef(function);
    Py_DecRef(library);
    Py_DecRef(path);
    Py_DecRef(ctypes);
    return address;
}

/* Declare `function` and `lease`, or return false. */
#define USE_EXPORT(name, valid)                                                                                        \
    static void *slot;                                                                                                 \
    void *function = valid ? found(&slot, find_export, "random_" #name) : NULL;                                        \
    ky_lease *lease = function ? ky_lease_on(call, given, KY_NUMPY_SOURCE) : NULL;                                     \
    if (!lease)                                                                                                        \
    return false

#define STANDARD(name)                                                                                                 \
    DRAW(name, double) {                                                                                               \
        USE_EXPORT(name, true);                                                                                        \
        *out = ((double (*)(void *))function)(lease->bits);                                                            \
        return true;                                                                                                   \
    }

#define EXPORTED(name, type, parameters, arguments, valid)                                                             \
    DRAW(name, type, LIST parameters) {                                                                                \
        uint64_t status = ky_float_status();                                                                           \
        USE_EXPORT(name, (valid));                                                                                     \
        *out = ((type (*)(void *, LIST parameters))function)(lease->bits, LIST arguments);                             \
        restore_float_status(status);                                                                                  \
        return true;                                                                                                   \
    }

#define OF_ONE(name, type, valid) EXPORTED(name, type, (double a), (a), valid)
#define OF_TWO(name, type, valid) EXPORTED(name, type, (double a, double b), (a, b), valid)
#define OF_THREE(name, type, valid) EXPORTED(name, type, (double a, double b, double c), (a, b, c), valid)

STANDARD(standard_normal)
STANDARD(standard_exponential)
STANDARD(standard_cauchy)
OF_ONE(chisquare, double, positive(a))
OF_ONE(exponential, double, not_negative(a))
OF_ONE(geometric, int64_t, probability(a) && a > 0)
OF_ONE(logseries, int64_t, probability(a) && a < 1)
OF_ONE(pareto, double, positive(a))
OF_ONE(poisson, int64_t, not_negative(a) && a < 1e18)
OF_ONE(power, double, positive(a))
OF_ONE(rayleigh, double, not_negative(a))
OF_ONE(standard_gamma, double, not_negative(a))
OF_ONE(standard_t, double, positive(a))
OF_ONE(weibull, double, not_negative(a))
OF_ONE(zipf, int64_t, positive(a) && a > 1)
OF_TWO(beta, double, positive(a) && positive(b))
OF_TWO(f, double, positive(a) && positive(b))
OF_TWO(gamma, double, not_negative(a) && not_negative(b))
OF_TWO(gumbel, double, not_negative(b))
OF_TWO(laplace, double, not_negative(b))
OF_TWO(logistic, double, not_negative(b))
OF_TWO(lognormal, double, not_negative(b))
OF_TWO(negative_binomial, int64_t, positive(a) && a < 1e9 && probability(b) && b > 1e-6)
OF_TWO(noncentral_chisquare, double, positive(a) && not_negative(b))
OF_TWO(normal, double, not_negative(b))
OF_TWO(vonmises, double, not_negative(b))
OF_TWO(wald, double, positive(a) && positive(b))
OF_THREE(noncentral_f, double, positive(a) && positive(b) && not_negative(c))
OF_THREE(triangular, double, isfinite(a) && isfinite(b) && isfinite(c) && a <= b && b <= c && a < c)
EXPORTED(hypergeometric, int64_t, (int64_t good, int64_t bad, int64_t count), (good, bad, count),
         (good | bad | count) >= 0 && good < 1000000000 && bad < 1000000000 && count <= good + bad)

DRAW(random, double) {
    ky_lease *lease = ky_lease_on(call, given, KY_NUMPY_SOURCE);
    if (lease)
        *out = lease->bits->next_double(lease->bits->state);
    return lease;
}

DRAW(uniform, double, double low, double high) {
    USE_EXPORT(uniform, moderate(low) && moderate(high) && low < high);
    *out = ((double (*)(void *, double, double))function)(lease->bits, low, high - low);
    return true;
}

DRAW(binomial, int64_t, int64_t n, double p) {
    uint64_t status = ky_float_status();
    USE_EXPORT(binomial, n >= 0 && probability(p));
    *out = ((int64_t (*)(void *, double, int64_t, void *))function)(lease->bits, p, n, ky_leases_of(call)->binomial);
    restore_float_status(status);
    return true;
}

/* `RandomState` rejects by a mask, and `Generator` by a product. */
static inline DRAW(bounded, int64_t, int64_t low, int64_t high, bool closed, bool masked) {
    USE_EXPORT(bounded_uint64_fill, (closed ? low <= high : low < high));
    typedef void fill(void *, uint64_t offset, uint64_t range, intptr_t count, bool masked, int64_t *out);
    ((fill *)function)(lease->bits, low, high - !closed - low, 1, masked, out);
    return true;
}

DRAW(integers, int64_t, int64_t low, int64_t high, int64_t closed) {
    return ky_draw_bounded(call, given, out, low, high, closed, false);
}

DRAW(legacy_randint, int64_t, int64_t low, int64_t high) { return ky_draw_bounded(call, given, out, low, high, 0, 1); }

/* Draws that neither library exports. Each is written here, and is used only if it gives the library's numbers to the
 * bit in a trial. That catches a release with another algorithm, and a build that fuses multiplications and sums. */

typedef struct {
    ky_family family;
    const char *method, *format; /* how to call the library's own, with TRIAL_A and TRIAL_B */
    double (*draw)(const ky_lease *, double, double);
    bool (*knows_layout)(PyObject *fresh, const ky_bit_generator *); /* It must be asked before `draw` writes. */
    int64_t integer; /* if not 0, the library's is called with this instead */
} imitation;

#define TRIAL_A 0.3
#define TRIAL_B 1.7
#define TRIAL_DRAWS 400

static double real_result(PyObject *result) {
    double number = result ? PyFloat_AsDouble(result) : NAN;
    Py_DecRef(result);
    return number;
}

static long size_of_instances(PyObject *class) {
    PyObject *size = class ? PyObject_GetAttrString(class, "__basicsize__") : NULL;
    long bytes = size ? PyLong_AsLong(size) : 0;
    Py_DecRef(size);
    return bytes;
}

static void *passes_trial(const void *subject) {
    const imitation *self = subject;
    PyObject *model = ky_default_source(self->family);
    PyObject *ours = model ? PyObject_CallFunction(model->type, "i", 1) : NULL;
    PyObject *theirs = ours ? PyObject_CallFunction(model->type, "i", 1) : NULL;
    bool same = theirs, of_numpy = self->family == KY_NUMPY_SOURCE;
    PyObject *bit_generator = same && of_numpy ? PyObject_GetAttrString(ours, "_bit_generator") : NULL;
    const ky_lease lease = {.source = ours, .bits = ky_bits_of(bit_generator)};
    same = same && (lease.bits || !of_numpy) && (!self->knows_layout || self->knows_layout(ours, lease.bits));
    for (int k = 0; same && k < TRIAL_DRAWS; k++) {
        double expected =
            real_result(self->integer ? PyObject_CallMethod(theirs, self->method, "L", (long long)self->integer)
                                      : PyObject_CallMethod(theirs, self->method, self->format, TRIAL_A, TRIAL_B));
        same = !isnan(expected) && self->draw(&lease, TRIAL_A, TRIAL_B) == expected;
    }
    Py_DecRef(bit_generator);
    Py_DecRef(theirs);
    Py_DecRef(ours);
    return same ? (void *)self : NULL;
}

/* Other threads get the GIL after this many draws, a few milliseconds' worth. */
#define DRAWS_WITH_GIL (1 << 19)

static inline ky_lease *lease_to_imitate(ky_call *call, const ky_foreign *given, ky_family family) {
    if (family == KY_PYTHON_SOURCE && ky_leases_of(call) && ++ky_leases_of(call)->draws_with_gil > DRAWS_WITH_GIL)
        ky_end_leases(call);
    return ky_lease_on(call, given, family);
}

/* Declare `lease`, or return false. */
#define USE_IMITATION(valid, family, ...)                                                                              \
    static void *slot;                                                                                                 \
    static const imitation row = {family, __VA_ARGS__};                                                                \
    ky_lease *lease = (valid) && found(&slot, passes_trial, &row) ? lease_to_imitate(call, given, family) : NULL;      \
    if (!lease)                                                                                                        \
    return false

#define IMITATED(name, family, method, format, knows_layout, valid, formula)                                           \
    static double name(const ky_lease *lease, double a, double b) { return formula; }                                  \
    DRAW(name, double, double a, double b) {                                                                           \
        USE_IMITATION(moderate(a) && moderate(b) && valid, family, method, format, name, knows_layout);                \
        *out = name(lease, a, b);                                                                                      \
        return true;                                                                                                   \
    }

/* `RandomState` makes normal numbers in pairs, and keeps the second in the object. */

typedef struct {
    ky_bit_generator bits, *own_bits;
    int has_spare;
    double spare;
} legacy_state;

static long legacy_offset;

static bool knows_legacy_layout(PyObject *fresh, const ky_bit_generator *bits) {
    PyObject *other = PyObject_CallFunction(fresh->type, "i", 1);
    long last = other ? size_of_instances(fresh->type) - (long)sizeof(legacy_state) : 0, at = sizeof(PyObject);
    while (at <= last && memcmp((char *)fresh + at, bits, sizeof *bits))
        at += sizeof(void *);
    const legacy_state *state = at <= last ? (void *)((char *)other + at) : NULL;
    bool known = state && state->own_bits == &state->bits && !state->has_spare &&
                 !isnan(real_result(PyObject_CallMethod(other, "standard_normal", NULL))) && state->has_spare == 1;
    if (known) {
        double spare = state->spare;
        known = real_result(PyObject_CallMethod(other, "standard_normal", NULL)) == spare && !state->has_spare;
    }
    Py_DecRef(other);
    if (known)
        legacy_offset = at;
    return known;
}

static inline double unit(const ky_lease *lease) { return lease->bits->next_double(lease->bits->state); }

/* Marsaglia's polar method. */
static double polar(const ky_lease *lease) {
    legacy_state *state = (legacy_state *)((char *)lease->source + legacy_offset);
    if (state->has_spare) {
        double spare = state->spare;
        state->has_spare = 0, state->spare = 0;
        return spare;
    }
    for (;;) {
        double x = 2 * unit(lease) - 1, y = 2 * unit(lease) - 1, square = x * x + y * y;
        if (square < 1 && square > 0) {
            double factor = sqrt(-2 * log(square) / square);
            state->has_spare = 1, state->spare = factor * x;
            return factor * y;
        }
    }
}

#define LEGACY(name, ...) IMITATED(legacy_##name, KY_NUMPY_SOURCE, #name, __VA_ARGS__)

LEGACY(standard_normal, NULL, knows_legacy_layout, true, polar(lease))
LEGACY(normal, "dd", knows_legacy_layout, !signbit(b), a + b * polar(lease))
LEGACY(lognormal, "dd", knows_legacy_layout, !signbit(b) && fabs(a) + 20 * b < 700, exp(a + b * polar(lease)))
LEGACY(standard_exponential, NULL, NULL, true, -log(1 - unit(lease)))
LEGACY(exponential, "(d)", NULL, !signbit(a), a * -log(1 - unit(lease)))

/* Python's `random.Random` is Matsumoto and Nishimura's MT19937, with the state in the object. */

enum { WORDS = 624, MIDDLE = 397 };

typedef struct {
    PyObject head;
    int next;
    uint32_t words[WORDS];
} twister;

static bool knows_twister(PyObject *fresh, const ky_bit_generator *unused) {
    const twister *self = (twister *)fresh;
    PyObject *state = PyObject_CallMethod(fresh, "getstate", NULL), *words = state ? PyTuple_GetItem(state, 1) : NULL;
    bool known = words && PyTuple_Size(words) == WORDS + 1 && size_of_instances(fresh->type) >= (long)sizeof *self;
    for (int k = 0; known && k <= WORDS; k++)
        known = PyLong_AsUnsignedLong(PyTuple_GetItem(words, k)) == (k < WORDS ? self->words[k] : self->next);
    Py_DecRef(state);
    return known;
}

static inline uint32_t twisted(uint32_t word, uint32_t following, uint32_t distant) {
    return distant ^ ((word & 1u << 31) | (following & ~(1u << 31))) >> 1 ^ (-(following & 1) & 0x9908b0df);
}

static __attribute__((noinline)) void refill(twister *self) {
    uint32_t *w = self->words;
    for (int k = 0; k < WORDS - MIDDLE; k++)
        w[k] = twisted(w[k], w[k + 1], w[k + MIDDLE]);
    for (int k = WORDS - MIDDLE; k < WORDS - 1; k++)
        w[k] = twisted(w[k], w[k + 1], w[k + MIDDLE - WORDS]);
    w[WORDS - 1] = twisted(w[WORDS - 1], w[0], w[MIDDLE - 1]);
    self->next = 0;
}

static inline uint32_t next_word(const ky_lease *lease) {
    twister *self = (twister *)lease->source;
    if (__builtin_expect(self->next >= WORDS, 0))
        refill(self);
    uint32_t x = self->words[self->next++];
    x ^= x >> 11;
    x ^= x << 7 & 0x9d2c5680;
    x ^= x << 15 & 0xefc60000;
    return x ^ x >> 18;
}

static inline double fraction(const ky_lease *lease) {
    int64_t high = next_word(lease) >> 5, low = next_word(lease) >> 6;
    return (high << 26 | low) * 0x1p-53;
}

/* From 1 to 63 of them. */
static inline int64_t some_bits(const ky_lease *lease, int count) {
    uint64_t first = next_word(lease);
    return count <= 32 ? first >> (32 - count) : first | (uint64_t)(next_word(lease) >> (64 - count)) << 32;
}

static inline int64_t below(const ky_lease *lease, int64_t limit) {
    for (int count = 64 - __builtin_clzll(limit);;) {
        int64_t candidate = some_bits(lease, count);
        if (candidate < limit)
            return candidate;
    }
}

/* Box and Muller's method, whose second number is kept in an attribute. */
static double box_muller(const ky_lease *lease) {
    static PyObject *name;
    name = name ? name : PyUnicode_InternFromString("gauss_next");
    PyObject *kept = name ? PyObject_GetAttr(lease->source, name) : NULL, *spare;
    if (!kept)
        return NAN;
    double number;
    if (kept == Py_None) {
        volatile double angle = fraction(lease) * (2 * M_PI); /* A `sincos` need not round as `sin` and `cos` do. */
        double radius = sqrt(-2 * log(1 - fraction(lease)));
        number = cos(angle) * radius, spare = PyFloat_FromDouble(sin(angle) * radius);
    } else {
        number = PyFloat_AsDouble(kept), spare = ky_new_reference(Py_None);
    }
    if (spare)
        PyObject_SetAttr(lease->source, name, spare);
    Py_DecRef(spare);
    Py_DecRef(kept);
    return number;
}

/* Kinderman and Monahan's ratio of uniforms. */
static double ratio_of_uniforms(const ky_lease *lease) {
    for (;;) {
        double u = fraction(lease), v = 1 - fraction(lease), ratio = 0x1.b72cd3f331398p+0 * (u - 0.5) / v;
        if (ratio * ratio / 4 <= -log(v))
            return ratio;
    }
}

#define PYTHON(name, format, ...) IMITATED(python_##name, KY_PYTHON_SOURCE, #name, format, knows_twister, __VA_ARGS__)

PYTHON(uniform, "dd", true, a + (b - a) * fraction(lease))
PYTHON(expovariate, "(d)", a != 0, -log(1 - fraction(lease)) / a)
PYTHON(gauss, "dd", true, a + box_muller(lease) * b)
PYTHON(normalvariate, "dd", true, a + ratio_of_uniforms(lease) * b)

static double try_random(const ky_lease *lease, double a, double b) { return fraction(lease); }

DRAW(python_random, double) {
    USE_IMITATION(true, KY_PYTHON_SOURCE, "random", NULL, try_random, knows_twister);
    *out = fraction(lease);
    return true;
}

/* A power of two is where a release would be likeliest to draw fewer bits. */
#define TRIAL_LIMIT ((int64_t)1 << 40)
#define TRIAL_BITS 45

static double try_below(const ky_lease *lease, double a, double b) { return below(lease, TRIAL_LIMIT); }
static double try_bits(const ky_lease *lease, double a, double b) { return some_bits(lease, TRIAL_BITS); }

DRAW(python_randrange, int64_t, int64_t low, int64_t high, int64_t closed) {
    int64_t width;
    bool valid = !__builtin_add_overflow(high, closed, &high) && !__builtin_sub_overflow(high, low, &width) && width > 0;
    USE_IMITATION(valid, KY_PYTHON_SOURCE, "randrange", NULL, try_below, knows_twister, TRIAL_LIMIT);
    *out = low + below(lease, width);
    return true;
}

DRAW(python_getrandbits, int64_t, int64_t count) {
    USE_IMITATION(count > 0 && count < 64, KY_PYTHON_SOURCE, "getrandbits", NULL, try_bits, knows_twister, TRIAL_BITS);
    *out = some_bits(lease, count);
    return true;
}

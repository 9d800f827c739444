/* Single random numbers without a call to Python. Only kernels refer to these, so the link keeps those that are used.
 *
 * Each `ky_draw_NAME` takes the call, the source or NULL for the default, a flag, and the parameters. It may always
 * decline, by setting the flag and drawing nothing, and the kernel then calls Python. So each takes only the parameters
 * that are plainly valid, and leaves the edges and the errors to the library. */
#include <math.h>
#include <string.h>

#include "../float_flags.h"
#include "leases.h"

/* What a routine needs is looked for once. */
typedef struct {
    void *found;
    bool missing;
} need;

static inline void *known(need *self) { return __atomic_load_n(&self->found, __ATOMIC_ACQUIRE); }

static bool meet(need *self, void *(*find)(const void *), const void *subject) {
    if (!known(self) && !self->missing) {
        void *found = ky_aside(find, subject);
        self->missing = !found;
        if (found)
            __atomic_store_n(&self->found, found, __ATOMIC_RELEASE);
    }
    return known(self);
}

#define MORE(...) , ##__VA_ARGS__
#define HEAD(parameters) (ky_call *call, const ky_foreign *given, bool *declined MORE parameters)

/* `formula` may use `lease`, and what `find` has `found`. The rare work is in a function of its own, so that the common
 * case needs no frame and can end in a jump. */
#define ROUTINE(name, type, parameters, arguments, family, find, subject, valid, formula)                              \
    static need need_##name;                                                                                           \
    static inline type with_##name(ky_call *call, const ky_lease *lease, void *found MORE parameters) {                \
        return formula;                                                                                                \
    }                                                                                                                  \
    static __attribute__((noinline)) type prepare_##name HEAD(parameters) {                                            \
        bool ready = (valid) && meet(&need_##name, find, subject);                                                     \
        const ky_lease *lease = ready ? ky_take_lease(call, given, family) : NULL;                                     \
        return lease ? with_##name(call, lease, need_##name.found MORE arguments) : (*declined = true);                \
    }                                                                                                                  \
    type ky_draw_##name HEAD(parameters) {                                                                             \
        const ky_lease *lease = ky_last_lease(call, given, family);                                                    \
        if (__builtin_expect(lease && known(&need_##name) && (valid), 1))                                              \
            return with_##name(call, lease, need_##name.found MORE arguments);                                         \
        return prepare_##name(call, given, declined MORE arguments);                                                   \
    }

/* NumPy's draws never report a floating-point error. */
#define QUIETLY(formula)                                                                                               \
    ({                                                                                                                 \
        uint64_t before = ky_float_status();                                                                           \
        volatile __auto_type number = formula;                                                                         \
        if ((ky_float_status() ^ before) & KY_FLOAT_FLAGS)                                                             \
            ky_set_float_status(before);                                                                               \
        number;                                                                                                        \
    })

/* These compare bits, which no NaN passes and which sets no flag. To NumPy, a negative zero is negative. */
static inline uint64_t bits(double x) { return (ky_word){.real = x}.integer; }
static inline bool inside(double x, double low, double high) { return bits(x) > bits(low) && bits(x) < bits(high); }
static inline bool positive(double x) { return inside(x, 0, INFINITY); }
static inline bool not_negative(double x) { return bits(x) < bits(INFINITY); }
static inline bool probability(double x) { return bits(x) <= bits(1); }

/* Arithmetic on these neither overflows nor underflows, and if they are ints their difference is exact. */
static inline bool moderate(double x) { return inside(fabs(x), 1e-100, 0x1p52) || !bits(fabs(x)); }
static inline bool moderate_scale(double x) { return inside(x, 1e-100, 0x1p52); }

/* NumPy's C functions, which the extension module of `Generator` exports */

static void *find_export(const void *name) {
    PyObject *ctypes = PyImport_ImportModule("ctypes");
    PyObject *path = ctypes ? ky_import_attribute("numpy.random._generator", "__file__") : NULL;
    PyObject *library = path ? PyObject_CallMethod(ctypes, "CDLL", "(O)", path) : NULL;
    PyObject *function = library ? PyObject_GetAttrString(library, name) : NULL;
    PyObject *place = function ? PyObject_CallMethod(ctypes, "addressof", "(O)", function) : NULL;
    void *address = place ? *(void **)PyLong_AsUnsignedLongLong(place) : NULL;
    Py_DecRef(place);
    Py_DecRef(function);
    Py_DecRef(library);
    Py_DecRef(path);
    Py_DecRef(ctypes);
    return address;
}

#define EXPORT(name, symbol, type, parameters, arguments, valid, formula)                                              \
    ROUTINE(name, type, parameters, arguments, KY_NUMPY_SOURCE, find_export, "random_" #symbol, valid, formula)
#define CALL(type, parameters, arguments) ((type (*)(void *MORE parameters))found)(lease->bits MORE arguments)

/* The first is for a function that sets no flag, given valid parameters. */
#define TAME(name, type, parameters, arguments, valid)                                                                 \
    EXPORT(name, name, type, parameters, arguments, valid, CALL(type, parameters, arguments))
#define WILD(name, type, parameters, arguments, valid)                                                                 \
    EXPORT(name, name, type, parameters, arguments, valid, QUIETLY(CALL(type, parameters, arguments)))

#define STANDARD(name) TAME(name, double, (), (), true)
#define OF_ONE(name, type, valid) WILD(name, type, (double a), (a), valid)
#define OF_TWO(name, type, valid) WILD(name, type, (double a, double b), (a, b), valid)
#define OF_THREE(name, type, valid) WILD(name, type, (double a, double b, double c), (a, b, c), valid)

static __attribute__((noinline)) bool is_triangle(double a, double b, double c) { return a <= b && b <= c && a < c; }

STANDARD(standard_exponential)
STANDARD(standard_cauchy)
OF_ONE(chisquare, double, positive(a))
OF_ONE(geometric, int64_t, probability(a) && positive(a))
OF_ONE(logseries, int64_t, inside(a, 0, 1))
OF_ONE(pareto, double, positive(a))
OF_ONE(poisson, int64_t, bits(a) < bits(1e18))
OF_ONE(power, double, positive(a))
OF_ONE(rayleigh, double, not_negative(a))
OF_ONE(standard_gamma, double, not_negative(a))
OF_ONE(standard_t, double, positive(a))
OF_ONE(weibull, double, not_negative(a))
OF_ONE(zipf, int64_t, inside(a, 1, INFINITY))
OF_TWO(beta, double, positive(a) && positive(b))
OF_TWO(f, double, positive(a) && positive(b))
OF_TWO(gamma, double, not_negative(a) && not_negative(b))
OF_TWO(gumbel, double, not_negative(b))
OF_TWO(laplace, double, not_negative(b))
OF_TWO(logistic, double, not_negative(b))
OF_TWO(lognormal, double, not_negative(b))
OF_TWO(negative_binomial, int64_t, inside(a, 0, 1e9) && inside(b, 1e-6, 1))
OF_TWO(noncentral_chisquare, double, positive(a) && not_negative(b))
OF_TWO(vonmises, double, not_negative(b))
OF_TWO(wald, double, positive(a) && positive(b))
OF_THREE(noncentral_f, double, positive(a) && positive(b) && not_negative(c))
OF_THREE(triangular, double, moderate(a) && moderate(b) && moderate(c) && is_triangle(a, b, c))
WILD(hypergeometric, int64_t, (int64_t good, int64_t bad, int64_t count), (good, bad, count),
     (good | bad | count) >= 0 && good < 1000000000 && bad < 1000000000 && count <= good + bad)
TAME(exponential, double, (double scale), (scale), moderate_scale(scale))
EXPORT(uniform, uniform, double, (double low, double high), (low, high),
       moderate(low) && moderate(high) && isless(low, high), CALL(double, (double, double), (low, high - low)))
EXPORT(binomial, binomial, int64_t, (int64_t n, double p), (n, p), n >= 0 && probability(p),
       QUIETLY(CALL(int64_t, (double, int64_t, void *), (p, n, ky_leases_of(call)->binomial))))

static inline double unit(const ky_lease *lease) { return lease->next_double(lease->state); }
static void *nothing_to_find(const void *subject) { return (void *)subject; }

ROUTINE(random, double, (), (), KY_NUMPY_SOURCE, nothing_to_find, "", true, unit(lease))

/* NumPy's ziggurat makes 99% of its normal numbers from one word: 8 bits choose a layer, one is the sign, and 52 are
 * scaled by the layer's width, if they are below its limit. Doing that here avoids a branch on the sign. The widths and
 * limits are learnt from NumPy's function, by giving it chosen words, and any other word is handed back to it. */

enum { LAYERS = 256 };
#define SIGNIFICAND (((uint64_t)1 << 52) - 1)

static struct {
    double widths[LAYERS];
    uint64_t limits[LAYERS]; /* all zero, if NumPy's function turns out to be of another kind */
    double (*standard)(ky_bit_generator *);
    bool scales_in_two_steps; /* and not by a fused multiplication and sum */
} ziggurat;

/* A bit generator that gives one word, and then those of another. */
typedef struct {
    uint64_t word;
    int count;
    ky_bit_generator *rest;
} replay;

static uint64_t replay_word(void *state) {
    replay *self = state;
    return self->count++ ? self->rest->next_uint64(self->rest->state) : self->word;
}

static uint32_t replay_half(void *state) {
    replay *self = state;
    return self->count += 2, self->rest->next_uint32(self->rest->state);
}

static double replay_double(void *state) {
    replay *self = state;
    return self->count += 2, self->rest->next_double(self->rest->state);
}

static __attribute__((noinline)) double normal_from(replay *given) {
    return ziggurat.standard(&(ky_bit_generator){given, replay_word, replay_half, replay_double, replay_word});
}

static inline double standard_normal(ky_bit_generator *source) {
    uint64_t word = source->next_uint64(source->state), layer = word % LAYERS, size = word >> 9 & SIGNIFICAND;
    if (__builtin_expect(size >= ziggurat.limits[layer], 0))
        return normal_from(&(replay){word, 0, source});
    uint64_t signed_bits = bits((int64_t)size * ziggurat.widths[layer]) | word >> 8 << 63;
    return (ky_word){signed_bits}.real;
}

/* A stream for trials, by Knuth's multiplier. */
static uint64_t trial_word(void *state) {
    uint64_t x = *(uint64_t *)state = *(uint64_t *)state * 6364136223846793005 + 1;
    return x ^ x >> 32;
}

static uint32_t trial_half(void *state) { return trial_word(state); }
static double trial_double(void *state) { return (trial_word(state) >> 11) * 0x1p-53; }
#define TRIAL_STREAM (&(ky_bit_generator){&(uint64_t){1}, trial_word, trial_half, trial_double, trial_word})

static void learn_layer(uint64_t layer) {
    ky_bit_generator *rest = TRIAL_STREAM;
    uint64_t low = 0, high = SIGNIFICAND;
    while (low < high) {
        replay middle = {(low + high) / 2 << 9 | layer, 0, rest};
        normal_from(&middle);
        *(middle.count == 1 ? &low : &high) = (low + high) / 2 + (middle.count == 1);
    }
    ziggurat.widths[layer] = normal_from(&(replay){1 << 9 | layer, 0, rest});
    ziggurat.limits[layer] = low;
}

/* It gives NumPy's `random_normal`. */
static void *learn_ziggurat(const void *unused) {
    double (*scaled)(ky_bit_generator *, double, double) = find_export("random_normal");
    void *standard = scaled ? find_export("random_standard_normal") : NULL;
    if (!standard || ziggurat.standard) /* Nothing below lets another thread have the GIL. */
        return standard ? scaled : NULL;
    ziggurat.standard = standard;
    for (int layer = 0; layer < LAYERS; layer++)
        learn_layer(layer);
    ky_bit_generator *ours = TRIAL_STREAM, *theirs = TRIAL_STREAM;
    bool same = true;
    for (int k = 0; same && k < 16 * LAYERS; k++)
        same = bits(standard_normal(ours)) == bits(ziggurat.standard(theirs));
    if (!same)
        memset(ziggurat.limits, 0, sizeof ziggurat.limits);
    for (int k = 0; same && k < LAYERS; k++)
        same = 0.3 + 1.7 * standard_normal(ours) == scaled(theirs, 0.3, 1.7);
    ziggurat.scales_in_two_steps = same;
    return scaled;
}

ROUTINE(standard_normal, double, (), (), KY_NUMPY_SOURCE, learn_ziggurat, NULL, true, standard_normal(lease->bits))
ROUTINE(normal, double, (double mean, double scale), (mean, scale), KY_NUMPY_SOURCE, learn_ziggurat, NULL,
        moderate(mean) && moderate_scale(scale),
        ziggurat.scales_in_two_steps ? mean + scale * standard_normal(lease->bits)
                                     : CALL(double, (double, double), (mean, scale)))

/* `RandomState` rejects by a mask, and `Generator` by a product. */
static inline int64_t bounded(const ky_lease *lease, void *found, int64_t low, int64_t last, bool masked) {
    int64_t number;
    CALL(void, (uint64_t, uint64_t, intptr_t, bool, int64_t *), (low, last - low, 1, masked, &number));
    return number;
}

EXPORT(integers, bounded_uint64_fill, int64_t, (int64_t low, int64_t high, int64_t closed), (low, high, closed),
       closed ? low <= high : low < high, bounded(lease, found, low, high - !closed, false))
EXPORT(legacy_randint, bounded_uint64_fill, int64_t, (int64_t low, int64_t high), (low, high), low < high,
       bounded(lease, found, low, high - 1, true))

/* Draws that neither library exports. Each is written here, and is used only if it gives the library's numbers to the
 * bit in a trial. That catches a release with another algorithm, and a build that fuses multiplications and sums. */

typedef struct {
    ky_family family;
    const char *method, *format; /* how to call the library's own, with the two parameters */
    double (*draw)(const ky_lease *, double, double);
    bool (*knows_layout)(PyObject *fresh, const ky_bit_generator *); /* It must be asked before `draw` writes. */
    int64_t integer; /* if not 0, the library's is called with this instead */
} imitation;

/* The parameters reach each branch of the gamma distribution. */
static const double trial_parameters[][2] = {{0.3, 1.7}, {2.3, 0.4}, {1, 2}};
#define TRIAL_DRAWS 600

static double real_result(PyObject *result) {
    double number = result ? PyFloat_AsDouble(result) : NAN;
    Py_DecRef(result);
    return number;
}

static int64_t size_of_instances(PyObject *class) {
    PyObject *size = class ? PyObject_GetAttrString(class, "__basicsize__") : NULL;
    int64_t bytes = size ? PyLong_AsLongLong(size) : 0;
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
    ky_lease lease = {.source = ours};
    ky_find_bits(&lease, bit_generator);
    same = same && (lease.bits || !of_numpy) && (!self->knows_layout || self->knows_layout(ours, lease.bits));
    for (int k = 0; same && k < TRIAL_DRAWS; k++) {
        double a = trial_parameters[k % 3][0], b = trial_parameters[k % 3][1];
        double expected =
            real_result(self->integer ? PyObject_CallMethod(theirs, self->method, "L", (long long)self->integer)
                                      : PyObject_CallMethod(theirs, self->method, self->format, a, b));
        same = !isnan(expected) && self->draw(&lease, a, b) == expected;
    }
    Py_DecRef(bit_generator);
    Py_DecRef(theirs);
    Py_DecRef(ours);
    return same ? (void *)self : NULL;
}

#define IMITATED(name, family, method, format, knows_layout, valid, formula)                                           \
    static inline double name(const ky_lease *lease, double a, double b) { return formula; }                           \
    static const imitation row_##name = {family, method, format, name, knows_layout};                                  \
    ROUTINE(name, double, (double a, double b), (a, b), family, passes_trial, &row_##name, valid, name(lease, a, b))

/* `RandomState` makes normal numbers in pairs, and keeps the second in the object. */

typedef struct {
    ky_bit_generator bits, *own_bits;
    int has_spare;
    double spare;
} legacy_state;

static int64_t legacy_offset;

static bool knows_legacy_layout(PyObject *fresh, const ky_bit_generator *copied) {
    PyObject *other = PyObject_CallFunction(fresh->type, "i", 1);
    int64_t last = other ? size_of_instances(fresh->type) - (int64_t)sizeof(legacy_state) : 0, at = sizeof(PyObject);
    while (at <= last && memcmp((char *)fresh + at, copied, sizeof *copied))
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

static inline double exponential(const ky_lease *lease) { return -log(1 - unit(lease)); }

/* By rejection from a power, with an exponential tail. */
static double gamma_below_one(const ky_lease *lease, double shape) {
    for (;;) {
        double u = unit(lease), bound = exponential(lease);
        bool in_tail = u > 1 - shape;
        double tail = in_tail ? -log((1 - u) / shape) : 0, x = pow(in_tail ? 1 - shape + shape * tail : u, 1 / shape);
        if (x <= bound + tail)
            return x;
    }
}

/* Marsaglia and Tsang's method. */
static double gamma_above_one(const ky_lease *lease, double shape) {
    for (double d = shape - 1.0 / 3, c = 1 / sqrt(9 * d);;) {
        double x = polar(lease), root = 1 + c * x, v = root * root * root;
        if (root <= 0)
            continue;
        double u = unit(lease);
        if (u < 1 - 0.0331 * (x * x) * (x * x) || log(u) < 0.5 * x * x + d * (1 - v + log(v)))
            return d * v;
    }
}

static __attribute__((noinline)) double of_shape(const ky_lease *lease, double shape) {
    return shape == 1 ? exponential(lease) : shape < 1 ? gamma_below_one(lease, shape) : gamma_above_one(lease, shape);
}

static double share_of_gammas(const ky_lease *lease, double a, double b) {
    double first = of_shape(lease, a);
    return first / (first + of_shape(lease, b));
}

static double student(const ky_lease *lease, double half) {
    double normal = polar(lease);
    return sqrt(half) * normal / sqrt(of_shape(lease, half));
}

#define LEGACY(name, format, ...)                                                                                      \
    IMITATED(legacy_##name, KY_NUMPY_SOURCE, #name, format, knows_legacy_layout, __VA_ARGS__)

LEGACY(standard_normal, NULL, true, polar(lease))
LEGACY(normal, "dd", moderate(a) && moderate_scale(b), a + b * polar(lease))
LEGACY(lognormal, "dd", moderate(a) && moderate_scale(b), QUIETLY(exp(a + b * polar(lease))))
LEGACY(standard_exponential, NULL, true, exponential(lease))
LEGACY(exponential, "(d)", moderate_scale(a), a * exponential(lease))
LEGACY(standard_gamma, "(d)", moderate_scale(a), QUIETLY(of_shape(lease, a)))
LEGACY(gamma, "dd", moderate_scale(a) && moderate_scale(b), QUIETLY(b * of_shape(lease, a)))
LEGACY(chisquare, "(d)", moderate_scale(a), QUIETLY(2 * of_shape(lease, a / 2)))
LEGACY(standard_t, "(d)", moderate_scale(a), QUIETLY(student(lease, a / 2)))
LEGACY(beta, "dd", moderate_scale(a) && moderate_scale(b) && !(probability(a) && probability(b)),
       QUIETLY(share_of_gammas(lease, a, b)))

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
    bool known = words && PyTuple_Size(words) == WORDS + 1 && size_of_instances(fresh->type) >= (int64_t)sizeof *self;
    for (int k = 0; known && k <= WORDS; k++)
        known = PyLong_AsUnsignedLongLong(PyTuple_GetItem(words, k)) == (k < WORDS ? self->words[k] : self->next);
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

#define PYTHON(name, format, valid, formula)                                                                           \
    IMITATED(python_##name, KY_PYTHON_SOURCE, #name, format, knows_twister, valid, formula)

PYTHON(random, NULL, true, fraction(lease))
PYTHON(uniform, "dd", moderate(a) && moderate(b), a + (b - a) * fraction(lease))
PYTHON(expovariate, "(d)", moderate_scale(a), -log(1 - fraction(lease)) / a)
PYTHON(gauss, "dd", moderate(a) && moderate(b), a + box_muller(lease) * b)
PYTHON(normalvariate, "dd", moderate(a) && moderate(b), a + ratio_of_uniforms(lease) * b)

/* A power of two is where a release would be likeliest to draw fewer bits. */
#define TRIAL_LIMIT ((int64_t)1 << 40)
#define TRIAL_BITS 45

static double try_below(const ky_lease *lease, double a, double b) { return below(lease, TRIAL_LIMIT); }
static double try_bits(const ky_lease *lease, double a, double b) { return some_bits(lease, TRIAL_BITS); }

static const imitation row_below = {KY_PYTHON_SOURCE, "randrange", NULL, try_below, knows_twister, TRIAL_LIMIT},
                       row_bits = {KY_PYTHON_SOURCE, "getrandbits", NULL, try_bits, knows_twister, TRIAL_BITS};

ROUTINE(python_randrange, int64_t, (int64_t low, int64_t high, int64_t closed), (low, high, closed), KY_PYTHON_SOURCE,
        passes_trial, &row_below, low <= high && high - low >= 0 && high - low + closed > 0,
        low + below(lease, high - low + closed))
ROUTINE(python_getrandbits, int64_t, (int64_t count), (count), KY_PYTHON_SOURCE, passes_trial, &row_bits,
        count > 0 && count < 64, some_bits(lease, count))

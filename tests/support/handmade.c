/* Kernels written against the runtime's ABI, so that its tests do not depend on the compiler. handmade.py lists them. */
#include <math.h>
#include <string.h>

#include "kernelyard.h"
#include "system.h"

#define KERNEL(name) int32_t name(ky_call *call, const ky_word *in, ky_word *out)

typedef struct {
    ky_owner *owner;
    double *data;
    int64_t length, stride;
} vector;

typedef struct {
    ky_owner *owner;
    void *data;
    int64_t rows, columns, row, column;
} matrix;

/* echo_N returns its first N words. */
#define ECHO(n) KERNEL(echo_##n) { memcpy(out, in, n * sizeof *in); return 0; }
ECHO(0) ECHO(1) ECHO(2) ECHO(3) ECHO(4) ECHO(6) ECHO(7)

/* number_N returns N, which shows the signature that was chosen. */
#define NUMBER(n) KERNEL(number_##n) { out->integer = n; return 0; }
NUMBER(0) NUMBER(1) NUMBER(2) NUMBER(3)

KERNEL(total) {
    const vector *x = (const vector *)in;
    out->real = 0;
    for (int64_t k = 0; k < x->length; k++)
        out->real += x->data[k * x->stride];
    return 0;
}

/* Element (1, 0) of a C-ordered matrix, and of a Fortran-ordered one. */
KERNEL(below_c) { out->real = ((double *)in[1].pointer)[in[3].integer]; return 0; }
KERNEL(below_f) { out->real = ((double *)in[1].pointer)[1]; return 0; }

KERNEL(last_complex) {
    memcpy(out, (double _Complex *)in[1].pointer + (in[2].integer - 1) * in[3].integer, 16);
    return 0;
}

/* target += source on contiguous vectors, until a NaN. */
KERNEL(accumulate) {
    const vector *source = (const vector *)in, *target = source + 1;
    if (target->owner->read_only) {
        ky_fail(call, "builtins:ValueError\0\0assignment destination is read-only\x1e");
        return 1;
    }
    for (int64_t k = 0; k < source->length; k++) {
        if (isnan(source->data[k])) {
            ky_fail(call, "builtins:ArithmeticError\0i\0NaN at {0}\x1e", k);
            return 1;
        }
        target->data[k] += source->data[k];
    }
    return 0;
}

/* accumulate, then return target[start:]. */
KERNEL(accumulate_from) {
    vector target = ((const vector *)in)[1];
    *(vector *)out = (vector){target.owner, target.data + in[8].integer, target.length - in[8].integer, 1};
    return accumulate(call, in, out);
}

/* accumulate, then return source[1:]. */
KERNEL(accumulate_and_view) {
    vector source = *(const vector *)in;
    *(vector *)out = (vector){source.owner, source.data + 1, source.length - 1, 1};
    return accumulate(call, in, out);
}

KERNEL(reverse) {
    vector x = *(const vector *)in;
    *(vector *)out = (vector){x.owner, x.data + (x.length - 1) * x.stride, x.length, -x.stride};
    return 0;
}

KERNEL(constant) {
    static const ky_owner owner = {KY_IMMORTAL, 1};
    static const double values[] = {1, 2, 3};
    *(vector *)out = (vector){(ky_owner *)&owner, (double *)values, 3, 1};
    return 0;
}

KERNEL(zeros) {
    matrix m = {.rows = in[0].integer, .columns = in[1].integer, .row = in[1].integer, .column = 1};
    m.data = ky_allocate(call, &m.owner, 8, 1, 2, m.rows, m.columns);
    *(matrix *)out = m;
    return !m.data;
}

static int32_t fill_range(ky_call *call, vector *x, int64_t length) {
    *x = (vector){.length = length, .stride = 1};
    x->data = ky_allocate(call, &x->owner, 8, 0, 1, length);
    for (int64_t k = 0; x->data && k < length; k++)
        x->data[k] = k;
    return !x->data;
}

/* x = arange(n); return x, x, x[1:] */
KERNEL(shared) {
    vector *results = (vector *)out;
    if (fill_range(call, results, in->integer))
        return 1;
    results[1] = results[0];
    results[2] = (vector){results->owner, results->data + 1, results->length - 1, 1};
    ky_retain(results->owner);
    ky_retain(results->owner);
    return 0;
}

/* None if n < 0 else (n, arange(n)) */
KERNEL(maybe) {
    out[0].integer = 0x7700 | (in->integer >= 0); /* only the first byte counts */
    out[1] = *in;
    out[2].pointer = NULL;
    return in->integer >= 0 && fill_range(call, (vector *)(out + 2), in->integer);
}

/* Allocate zeros of two sizes at each step and dirty them. Return how often an address was new, and the sum of what
 * should have been zeros. */
KERNEL(time_steps) {
    ky_owner *slots[2] = {0};
    double *previous[2] = {0};
    out[0].integer = 0;
    out[1].real = 0;
    for (int64_t step = 0; step < in[0].integer; step++) {
        for (int k = 0; k < 2; k++) {
            int64_t length = in[1].integer * (1 + 2 * k);
            double *data = ky_allocate(call, slots + k, 8, 1, 1, length);
            out[0].integer += data != previous[k];
            out[1].real += data[0] + data[length - 1];
            data[0] = data[length - 1] = 1;
            previous[k] = data;
        }
        ky_release(call, slots, 2);
    }
    return 0;
}

/* Insert (k, arange(k)) at the front for k in range(n), delete the second, and fail at the end if asked. */
KERNEL(collect) {
    ky_owner *slot = NULL;
    ky_list *list = ky_list_new(call, &slot, 5, 1 << 1);
    for (int64_t k = 0; k < in[0].integer; k++) {
        ky_list_insert(call, list, 0);
        list->words[0].integer += k;
        fill_range(call, (vector *)(list->words + 1), k);
    }
    if (list->length > 1)
        ky_list_delete(call, list, 1);
    out->pointer = list;
    if (!*(const uint8_t *)(in + 1))
        return 0;
    ky_fail(call, "builtins:RuntimeError\0\0");
    ky_release(call, &slot, 1);
    return 1;
}

KERNEL(fail) {
    switch (in->integer) {
    case 0:
        ky_fail(call, "builtins:IndexError\0iubdf\0{0} {1} {2} {3!r} {4!s} {{é}}\x1e", (int64_t)-3, UINT64_MAX,
                (int64_t)1, 1e-7, (double)0.1f);
        break;
    case 1: ky_fail(call, "builtins:KeyError\0id\0\x1f" "0\x1etext\x1e\x1f" "1\x1e", (int64_t)7, 2500.0); break;
    case 2: ky_fail(call, "users_module:Solver.Diverged:builtins:ValueError\0\0too far\x1e"); break;
    case 3: ky_fail(call, "builtins:AssertionError\0\0"); break;
    default: ky_fail(call, "builtins:TypeError\0\0\x1dnumpy:add\x1e");
    }
    return 1;
}

KERNEL(descend) {
    volatile char frame[256];
    frame[0] = 1;
    if ((uintptr_t)frame < call->stack_limit) {
        ky_fail(call, "builtins:RecursionError\0\0maximum recursion depth exceeded\x1e");
        return 1;
    }
    out->integer = 0;
    if (in->integer && descend(call, &(ky_word){.integer = in->integer - 1}, out))
        return 1;
    out->integer += frame[0];
    return 0;
}

/* Set flags[0], and return whether another thread then sets flags[1]. It gives up after two minutes or more. */
KERNEL(rendezvous) {
    volatile int64_t *flags = in[1].pointer;
    flags[0] = 1;
    for (int64_t until = ky_nanoseconds() + 120000000000; !flags[1] && ky_nanoseconds() < until;) {}
    out->integer = flags[1];
    return 0;
}

KERNEL(root) {
    if (in->real < 0) {
        ky_fail(call, "builtins:ValueError\0\0math domain error\x1e");
        return 1;
    }
    out->real = sqrt(in->real);
    return 0;
}

/* Ten (int, float) pairs, which is more than the registers hold. Each has its own weight. */
KERNEL(weigh) {
    out->real = 0;
    for (int k = 0; k < 20; k++)
        out->real += (k + 1) * (k % 2 ? in[k].real : in[k].integer);
    return 0;
}

/* What LLVM turns into calls on the lowest targets. */
KERNEL(library_calls) {
    double x = in->real;
    double results[] = {floor(x), rint(x), __builtin_roundeven(x), fma(x, x, 1), sin(x) + cos(x),
                        __builtin_powi(x, in[1].integer), ky_cexp(0, x).y};
    memcpy(out, results, sizeof results);
    return 0;
}

/* (a * b) // c and % c as C rounds, and a * b as a double and back. */
KERNEL(wide) {
    __int128 product = (__int128)in[0].integer * in[1].integer;
    volatile __int128 divisor = in[2].integer;
    volatile double rounded = product;
    out[0].integer = product / divisor;
    out[1].integer = product % divisor;
    out[2].real = rounded;
    out[3].integer = (__int128)rounded >> 64;
    return 0;
}

/* routine(which, dtype, a, b, out). The caller makes `out`, and a vector is a matrix of one row. */
#ifndef WITHOUT_NUMPY
KERNEL(routine) {
    int64_t which = in[0].integer, dtype = in[1].integer;
    const matrix *a = (const matrix *)(in + 2), *b = a + 1;
    void *result = a[2].data;
    switch (which) {
    case 0:
        return ky_numpy_matmul(call, dtype, a->rows, a->columns, b->columns, a->data, a->row, a->column, b->data,
                               b->row, b->column, result);
    case 1: case 2: return ky_numpy_sort(call, dtype, which == 2, a->columns, result);
    default: return ky_numpy_argsort(call, dtype, which == 4, a->columns, a->data, result);
    }
}
#endif

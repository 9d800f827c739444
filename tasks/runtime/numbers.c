/* Arithmetic that is too long or too rare to write into each kernel. A complex number is a pair of doubles. */
#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    double real, imag;
} pair;

/* x / y, rounded once, as Python's ints divide. `rough` is the quotient of the two as doubles, for its sign. */
double ky_true_divide(double rough, int64_t x, int64_t y) {
    uint64_t top = x < 0 ? -(uint64_t)x : (uint64_t)x, bottom = y < 0 ? -(uint64_t)y : (uint64_t)y;
    if (top == 0 || bottom == 0) return rough;
    uint64_t quotient = top / bottom, rest = top % bottom;
    int exponent = 0;
    for (; quotient < (uint64_t)1 << 55; exponent--) { /* Long division, to a few bits more than a double has. */
        rest *= 2;
        quotient = 2 * quotient + (rest >= bottom);
        if (rest >= bottom) rest -= bottom;
    }
    return copysign(ldexp((double)(quotient | (rest != 0)), exponent), rough);
}

/* Python's round(x, digits): the double nearest to the exact decimal rounding, with ties to even. */
double ky_round_digits(double x, int64_t digits) {
    char text[700];
    if (!isfinite(x) || digits > 323) return x;
    if (digits >= 0) {
        snprintf(text, sizeof text, "%.*f", (int)digits, x);
        return strtod(text, NULL);
    }
    if (digits < -308 || fabs(x) < 1) return 0.0 * x;
    int kept = snprintf(text, sizeof text, "%.0f", trunc(fabs(x))) + (int)digits;
    if (kept > 0) {
        snprintf(text, sizeof text, "%.*e", kept - 1, x);
        return strtod(text, NULL);
    }
    /* No digit is kept, so it is either zero or, from above one half, the unit. */
    int above_half = text[0] > '5' || (text[0] == '5' && x != trunc(x));
    for (const char *digit = text + 1; *digit; digit++) above_half |= text[0] == '5' && *digit != '0';
    snprintf(text, sizeof text, "%de%d", kept == 0 && above_half, (int)-digits);
    return copysign(strtod(text, NULL), x);
}

pair ky_frexp(double x) {
    int exponent = 0;
    double fraction = isfinite(x) ? frexp(x, &exponent) : x;
    return (pair){fraction, exponent};
}

static pair times(pair x, pair y) {
    return (pair){x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real};
}

static pair reciprocal(pair z) {
    if (fabs(z.real) >= fabs(z.imag)) {
        double ratio = z.imag / z.real, size = z.real + z.imag * ratio;
        return (pair){(1 + 0 * ratio) / size, (0 - ratio) / size};
    }
    double ratio = z.real / z.imag, size = z.real * ratio + z.imag;
    return (pair){(ratio + 0) / size, (0 * ratio - 1) / size};
}

static pair whole_power(pair z, int exponent) {
    pair result = {1, 0};
    for (int rest = abs(exponent); rest; rest >>= 1, z = times(z, z))
        if (rest & 1) result = times(result, z);
    return exponent < 0 ? reciprocal(result) : result;
}

/* The kernel itself multiplies out a small whole power, in the way of the Python that built it. */
pair ky_python_power(double a, double b, double c, double d) {
    if (a == 0 && b == 0) return (pair){0, 0};
    double size = hypot(a, b), angle = atan2(b, a), length = pow(size, c), phase = angle * c;
    if (d != 0) {
        length /= exp(angle * d);
        phase += d * log(size);
    }
    return (pair){length * cos(phase), length * sin(phase)};
}

pair ky_ufunc_power(double a, double b, double c, double d) {
    if (c == 0 && d == 0) return (pair){1, 0};
    if (a == 0 && b == 0) return c > 0 ? (pair){0, 0} : (pair){NAN, NAN};
    if (d == 0 && c == 1) return (pair){a, b};
    /* Starting these from 1 + 0j, as the others do, would make a NaN of an infinite part. */
    if (d == 0 && c == 2) return times((pair){a, b}, (pair){a, b});
    if (d == 0 && c == 3) return times((pair){a, b}, times((pair){a, b}, (pair){a, b}));
    if (d == 0 && c == floor(c) && fabs(c) < 100) return whole_power((pair){a, b}, (int)c);
    double complex result = cpow(__builtin_complex(a, b), __builtin_complex(c, d));
    return (pair){creal(result), cimag(result)};
}

/* Arithmetic that is too long or too rare to write into each kernel. A complex number is a ky_pair. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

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

/* Python's round(x, digits): the double nearest to the exact decimal rounding, with ties to even. Windows' printf
 * rounds ties away from zero, so it is given none. */
double ky_round_digits(double x, int64_t digits) {
    char text[700];
    if (!isfinite(x) || digits > 323) return x;
    if (digits == 0) return rint(x);
    if (digits > 0) {
        if (x == trunc(x)) return x;
        /* A tie is an odd multiple of 2**-(digits + 1), whose decimals end in 25 or 75. */
        int exponent;
        uint64_t significand = ldexp(frexp(fabs(x), &exponent), 53);
        bool is_tie = 53 - exponent - __builtin_ctzll(significand) == digits + 1;
        char *end = text + snprintf(text, sizeof text, "%.*f", (int)digits + is_tie, x);
        if (is_tie) end[-2] += end[-2] == '7', end[-1] = '0';
        return strtod(text, NULL);
    }
    /* The zero in front takes a carry. */
    int kept = digits < -308 ? 0 : snprintf(text, sizeof text, "0%.0f", trunc(fabs(x))) + (int)digits;
    if (kept <= 0) return 0.0 * x;
    char *dropped = text + kept, *last = dropped - 1;
    bool is_exact = x == trunc(x) && !dropped[1 + strspn(dropped + 1, "0")];
    if (*dropped > '5' || (*dropped == '5' && (!is_exact || *last % 2))) {
        for (; *last == '9'; last--) *last = '0';
        ++*last;
    }
    snprintf(dropped, 8, "e%d", (int)-digits);
    return copysign(strtod(text, NULL), x);
}

ky_pair ky_frexp(double x) {
    int exponent = 0;
    double fraction = isfinite(x) ? frexp(x, &exponent) : x;
    return (ky_pair){fraction, exponent};
}

static ky_pair times(ky_pair a, ky_pair b) { return (ky_pair){a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }

static ky_pair reciprocal(ky_pair z) {
    if (fabs(z.x) >= fabs(z.y)) {
        double ratio = z.y / z.x, size = z.x + z.y * ratio;
        return (ky_pair){(1 + 0 * ratio) / size, (0 - ratio) / size};
    }
    double ratio = z.x / z.y, size = z.x * ratio + z.y;
    return (ky_pair){(ratio + 0) / size, (0 * ratio - 1) / size};
}

static ky_pair whole_power(ky_pair z, int exponent) {
    ky_pair result = {1, 0};
    for (int rest = abs(exponent); rest; rest >>= 1, z = times(z, z))
        if (rest & 1) result = times(result, z);
    return exponent < 0 ? reciprocal(result) : result;
}

/* The kernel itself multiplies out a small whole power, in the way of the Python that built it. */
ky_pair ky_python_power(double a, double b, double c, double d) {
    if (a == 0 && b == 0) return (ky_pair){0, 0};
    double size = hypot(a, b), angle = atan2(b, a), length = pow(size, c), phase = angle * c;
    if (d != 0) {
        length /= exp(angle * d);
        phase += d * log(size);
    }
    return (ky_pair){length * cos(phase), length * sin(phase)};
}

ky_pair ky_ufunc_power(double a, double b, double c, double d) {
    if (c == 0 && d == 0) return (ky_pair){1, 0};
    if (a == 0 && b == 0) return c > 0 ? (ky_pair){0, 0} : (ky_pair){NAN, NAN};
    if (d == 0 && c == 1) return (ky_pair){a, b};
    /* Starting these from 1 + 0j, as the others do, would make a NaN of an infinite part. */
    if (d == 0 && c == 2) return times((ky_pair){a, b}, (ky_pair){a, b});
    if (d == 0 && c == 3) return times((ky_pair){a, b}, times((ky_pair){a, b}, (ky_pair){a, b}));
    if (d == 0 && c == floor(c) && fabs(c) < 100) return whole_power((ky_pair){a, b}, (int)c);
    return ky_cpow(a, b, c, d);
}

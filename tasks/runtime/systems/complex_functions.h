/* The complex functions, for Windows. Its C runtime's get branch cuts, infinities and large arguments wrong, so CPython
 * uses none of them, and NumPy only some.
 *
 * The formulas are from Kahan's "Branch Cuts for Complex Elementary Functions", and the special values from Annex G of
 * the C standard. `y - y` is a NaN that raises the invalid flag if y is infinite. */
#include <math.h>

#include "../system.h"

#define LN_2 0.693147180559945309417
#define HALF_PI 1.57079632679489661923

/* Whether squares of the parts might overflow. Beyond that, 1 is negligible beside the number. */
static bool is_large(double x, double y) { return isgreater(fabs(x), 0x1p500) || isgreater(fabs(y), 0x1p500); }
static bool is_tiny(double x, double y) { return isless(fabs(x), 0x1p-500) && isless(fabs(y), 0x1p-500); }

static ky_pair over_i(ky_pair z) { return (ky_pair){z.y, -z.x}; }

ky_pair ky_csqrt(double x, double y) {
    if (isinf(y))
        return (ky_pair){INFINITY, y};
    if (isinf(x)) {
        double small = isnan(y) ? y : 0;
        return signbit(x) ? (ky_pair){small, copysign(x, y)} : (ky_pair){x, copysign(small, y)};
    }
    if (isnan(x) || isnan(y))
        return (ky_pair){x + y, x + y};
    if (x == 0 && y == 0)
        return (ky_pair){0, y};
    double scale = is_large(x, y) ? 0.5 : is_tiny(x, y) ? 0x1p60 : 1, a = fabs(x) * scale * scale;
    double larger = sqrt((a + hypot(a, y * scale * scale)) / 2) / scale, smaller = fabs(y) / (2 * larger);
    return x >= 0 ? (ky_pair){larger, copysign(smaller, y)} : (ky_pair){smaller, copysign(larger, y)};
}

static double log_of_size(double x, double y) {
    if (is_large(x, y))
        return log(hypot(x / 2, y / 2)) + LN_2;
    if (is_tiny(x, y))
        return log(hypot(x * 0x1p60, y * 0x1p60)) - 60 * LN_2;
    double size = hypot(x, y), a = fmax(fabs(x), fabs(y)), b = fmin(fabs(x), fabs(y));
    return isgreater(size, 0.71) && isless(size, 1.73) ? log1p((a - 1) * (a + 1) + b * b) / 2 : log(size);
}

ky_pair ky_clog(double x, double y) { return (ky_pair){log_of_size(x, y), atan2(y, x)}; }

/* factor * exp(x) / divisor for a large x. It may be finite although exp(x) is not. */
static double times_large_exp(double factor, double x, double divisor) {
    double root = exp(x / 4);
    return factor * root / divisor * root * root * root;
}

static double times_exp(double factor, double x) {
    return isgreater(x, 709) ? times_large_exp(factor, x, 1) : factor * exp(x);
}

ky_pair ky_cexp(double x, double y) {
    if (y == 0)
        return (ky_pair){exp(x), y};
    if (isinf(x) && !isfinite(y))
        return signbit(x) ? (ky_pair){0, copysign(0, y)} : (ky_pair){x, y - y};
    return (ky_pair){times_exp(cos(y), x), times_exp(sin(y), x)};
}

static double times_cosh(double factor, double x) {
    return isgreater(fabs(x), 709) ? times_large_exp(factor, fabs(x), 2) : factor * cosh(x);
}

static double times_sinh(double factor, double x) {
    return isgreater(fabs(x), 709) ? times_large_exp(factor, fabs(x), copysign(2, x)) : factor * sinh(x);
}

ky_pair ky_ccosh(double x, double y) {
    if (y == 0)
        return (ky_pair){cosh(x), copysign(0, x) * y};
    if (!isfinite(y) && (x == 0 || isinf(x)))
        return x == 0 ? (ky_pair){y - y, 0} : (ky_pair){INFINITY, y - y};
    return (ky_pair){times_cosh(cos(y), x), times_sinh(sin(y), x)};
}

ky_pair ky_csinh(double x, double y) {
    if (y == 0)
        return (ky_pair){sinh(x), y};
    if (!isfinite(y) && (x == 0 || isinf(x)))
        return (ky_pair){x, y - y};
    return (ky_pair){times_sinh(cos(y), x), times_cosh(sin(y), x)};
}

ky_pair ky_ctanh(double x, double y) {
    if (y == 0)
        return (ky_pair){tanh(x), y};
    if (!isfinite(y))
        return isinf(x) ? (ky_pair){copysign(1, x), copysign(0, y)} : (ky_pair){x == 0 ? x : y - y, y - y};
    if (isgreater(fabs(x), 22))
        return (ky_pair){copysign(1, x), 4 * sin(y) * cos(y) * exp(-fabs(x)) * exp(-fabs(x))};
    double t = tan(y), secant_squared = 1 + t * t, s = sinh(x), divisor = 1 + secant_squared * s * s;
    return (ky_pair){secant_squared * sqrt(1 + s * s) * s / divisor, t / divisor};
}

ky_pair ky_casinh(double x, double y) {
    if (is_large(x, y))
        return (ky_pair){copysign(log_of_size(x, y) + LN_2, x), atan2(y, fabs(x))};
    if (isnan(x) && y == 0)
        return (ky_pair){x, y};
    ky_pair a = ky_csqrt(1 + y, -x), b = ky_csqrt(1 - y, x);
    return (ky_pair){asinh(a.x * b.y - b.x * a.y), atan2(y, a.x * b.x - a.y * b.y)};
}

ky_pair ky_cacos(double x, double y) {
    if (is_large(x, y))
        return (ky_pair){atan2(fabs(y), x), -copysign(log_of_size(x, y) + LN_2, y)};
    if (x == 0 && isnan(y))
        return (ky_pair){HALF_PI, y};
    ky_pair a = ky_csqrt(1 - x, -y), b = ky_csqrt(1 + x, y);
    return (ky_pair){2 * atan2(a.x, b.x), asinh(b.x * a.y - b.y * a.x)};
}

ky_pair ky_cacosh(double x, double y) {
    ky_pair angle = ky_cacos(x, y);
    return (ky_pair){fabs(angle.y), copysign(angle.x, y)};
}

ky_pair ky_catanh(double x, double y) {
    if (signbit(x))
        return -ky_catanh(-x, -y);
    if (isinf(x) || isinf(y))
        return (ky_pair){0, isnan(y) ? y : copysign(HALF_PI, y)};
    if (isnan(x) || isnan(y))
        return (ky_pair){x == 0 ? x : x + y, x + y};
    if (is_large(x, y)) {
        double half_size = hypot(x / 2, y / 2);
        return (ky_pair){x / 4 / half_size / half_size, copysign(HALF_PI, y)};
    }
    if (x == 1 && fabs(y) < 0x1p-500)
        return (ky_pair){(LN_2 - log(fabs(y))) / 2, y == 0 ? y : copysign(HALF_PI / 2, y)};
    return (ky_pair){log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4, atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2};
}

ky_pair ky_ccos(double x, double y) { return ky_ccosh(-y, x); }
ky_pair ky_csin(double x, double y) { return over_i(ky_csinh(-y, x)); }
ky_pair ky_ctan(double x, double y) { return over_i(ky_ctanh(-y, x)); }
ky_pair ky_casin(double x, double y) { return over_i(ky_casinh(-y, x)); }
ky_pair ky_catan(double x, double y) { return over_i(ky_catanh(-y, x)); }

ky_pair ky_cpow(double x, double y, double exponent_x, double exponent_y) {
    ky_pair z = ky_clog(x, y);
    return ky_cexp(z.x * exponent_x - z.y * exponent_y, z.x * exponent_y + z.y * exponent_x);
}

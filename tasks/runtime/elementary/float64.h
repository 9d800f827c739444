/* The functions in float64. A rare path gives the ordinary lanes just what the usual one does. */

/* x = (16 k + j) ln2 / 16 + r, so that exp(x) = 2^k * POWER[j] * exp(r). `steps` ends in the bits of k and j. */
typedef struct {
    u64 steps;
    f64 r;
} exp_reduction;

INLINE exp_reduction reduce_for_exp(f64 x) {
    f64 rounded = MAD(x, 16 * M_LOG2E, ROUNDER_64), n = rounded - ROUNDER_64;
    return (exp_reduction){bits(rounded), MAD(n, -LN2_64[1] / 16, MAD(n, -LN2_64[0] / 16, x))};
}

INLINE f64 power_of_two(u64 steps) { return from_bits(bits(look_up(POWER_64, steps)) + (steps >> 4 << 52)); }

INLINE f64 exp_from(u64 steps, f64 r) {
    f64 scale = power_of_two(steps);
    return MAD(scale, MAD(r * r, POLYNOMIAL(r, EXP_64), r + look_up(POWER_ERROR_64, steps)), scale);
}

/* Beyond this, a product in exp_from may be subnormal. */
#define EXP_LIMIT_64 660

RARE f64 extreme_exp(f64 x) {
    i64 large = x > EXP_LIMIT_64, small = x < -EXP_LIMIT_64, settled = ABS(x) > 746;
    exp_reduction reduced = reduce_for_exp(settled ? (f64)0 : x);
    u64 shift = (u64)(large & 256) - (u64)(small & 256);
    f64 result = exp_from(reduced.steps - 16 * shift, reduced.r) * from_bits((1023 + shift) << 52);
    FLAG_IF_ANY(settled & large & (x != INFINITY), KY_FLAG_OVER);
    FLAG_IF_ANY(settled & small & (x != -INFINITY), KY_FLAG_UNDER);
    return settled ? (large ? (f64)INFINITY : (f64)0) : result;
}

INLINE f64 lanes_exp(f64 x) {
    if (ANY(ABS(x) > EXP_LIMIT_64))
        return extreme_exp(x);
    exp_reduction reduced = reduce_for_exp(x);
    return exp_from(reduced.steps, reduced.r);
}

/* x = 2^k * (1 + r) / INVERSE[j] exactly, so that log(x) = high + low + log(1 + r). */
typedef struct {
    f64 high, low, r;
} log_reduction_64;

/* Of x * 2^-scaled. */
INLINE log_reduction_64 reduce_for_log(f64 x, f64 scaled) {
    u64 above = bits(x) - bits((f64)LOG_START), step = above >> 48;
    /* Only AVX-512 can convert 64-bit integers, so k is read from the last bits of a double. */
    f64 k = from_bits(above >> 52 ^ bits((f64)(ROUNDER_64 + 2048))) - (ROUNDER_64 + 2048 + scaled);
    f64 z = from_bits(bits(x) - (above & -(1ull << 52))), inverse = look_up(INVERSE_64, step);
    f64 r = short_product_less_one(z, inverse);
    f64 high = MAD(k, LN2_64[0], look_up(LOG_HIGH_64, step)), low = MAD(k, LN2_64[1], look_up(LOG_LOW_64, step));
    return (log_reduction_64){high, low, r};
}

INLINE f64 log_from(log_reduction_64 x) {
    f64 sum = x.high + x.r;
    return sum + MAD(x.r * x.r, POLYNOMIAL(x.r, LOG_64), x.high - sum + x.r + x.low);
}

RARE f64 unusual_log(f64 x) {
    i64 tiny = x < 0x1p-1022;
    return with_special_logs(log_from(reduce_for_log(tiny ? x * 0x1p52 : x, tiny ? (f64)52 : (f64)0)), x);
}

INLINE f64 lanes_log(f64 x) { return ANY(is_unusual(x)) ? unusual_log(x) : log_from(reduce_for_log(x, (f64)0)); }

/* exp(y log x). The exponent magnifies the logarithm's error, so that is kept as the sum of two doubles. */
INLINE f64 general_pow(f64 x, f64 y) {
    log_reduction_64 base = reduce_for_log(x, (f64)0);
    f64 r = base.r, half = -0.5 * r, second = half * r, first = base.high + r, sum = first + second;
    f64 errors = (base.high - first + r + base.low) + (first - sum + second + product_less(half, r, second));
    f64 rest = MAD(r * r * r, POLYNOMIAL(r, LOG_FOR_POW_64), errors), high = sum + rest, low = sum - high + rest;

    f64 exponent = y * high;
    exp_reduction reduced = reduce_for_exp(exponent);
    f64 result = exp_from(reduced.steps, reduced.r + MAD(y, low, product_less(y, high, exponent)));
    i64 rare = is_unusual(x) | ~(ABS(exponent) <= EXP_LIMIT_64);
    return ANY(rare) ? patched(result, rare, pow, x, y) : result;
}

/* Up to this, the products with the pieces of pi / 2 are exact. */
#define SINE_LIMIT_64 0x1p20

/* x = n pi / 2 + r + low, for x >= 0. `count` ends in the bits of n. */
typedef struct {
    u64 count;
    f64 r, low;
} turns_64;

INLINE turns_64 quarter_turns(f64 x) {
    f64 rounded = MAD(x, M_2_PI, ROUNDER_64), n = rounded - ROUNDER_64;
    f64 exact = MAD(n, -HALF_PI_64[1], MAD(n, -HALF_PI_64[0], x)), r = MAD(n, -HALF_PI_64[2], exact);
    return (turns_64){bits(rounded), r, MAD(n, -HALF_PI_64[3], MAD(n, -HALF_PI_64[2], exact - r))};
}

/* sin(x + quarters * pi / 2), which is a sine or cosine of r + low. */
INLINE f64 turned_sine(f64 x, int quarters) {
    turns_64 turns = quarter_turns(x);
    f64 r = turns.r, low = turns.low, square = r * r;
    f64 sine = r + MAD(r * square, POLYNOMIAL(square, SIN_64), low);
    f64 cosine = 1 + MAD(square, -0.5, MAD(square * square, POLYNOMIAL(square, COS_64), -r * low));
    u64 quadrant = turns.count + quarters;
    return from_bits(bits((quadrant & 1) != 0 ? cosine : sine) ^ (quadrant >> 1 << 63));
}

INLINE f64 lanes_sin(f64 x) {
    f64 result = from_bits(bits(turned_sine(ABS(x), 0)) ^ sign_bit(x));
    i64 rare = ABS(x) > SINE_LIMIT_64;
    return ANY(rare) ? patched(result, rare, sin, x) : result;
}

INLINE f64 lanes_cos(f64 x) {
    f64 result = turned_sine(ABS(x), 1);
    i64 rare = ABS(x) > SINE_LIMIT_64;
    return ANY(rare) ? patched(result, rare, cos, x) : result;
}

/* With |x| = n ln2 / 2 + r, t = tanh(r) and s = 2^n, the addition formula gives
 * (s - 1 + (s + 1) t) / (s + 1 + (s - 1) t). Near 1, its distance from 1 has the smaller error. */
INLINE f64 lanes_tanh(f64 x) {
    f64 size = ABS(x) > 20 ? (f64)20 : ABS(x);
    f64 rounded = MAD(size, 2 * M_LOG2E, -0.5) + ROUNDER_64, n = rounded - ROUNDER_64;
    f64 r = MAD(n, -LN2_64[1] / 2, MAD(n, -LN2_64[0] / 2, size)), square = r * r;
    f64 t = MAD(r * square, POLYNOMIAL(square, TANH_64), r), s = from_bits((bits(rounded) + 1023) << 52);
    i64 near_one = n > 1;
    f64 quotient = (near_one ? MAD(t, 2, -2) : MAD(s + 1, t, s - 1)) / MAD(s - 1, t, s + 1);
    return from_bits(bits(near_one ? 1 + quotient : quotient) | sign_bit(x));
}

/* The functions in float32. Where float64.h has the same method, it explains it. */

/* exp(x) * 2^-shift, from x = n ln2 + r. */
INLINE f32 shifted_exp(f32 x, u32 shift) {
    f32 rounded = MAD(x, (float)M_LOG2E, ROUNDER_32 + 127), n = rounded - (ROUNDER_32 + 127);
    f32 r = MAD(n, -LN2_32[1], MAD(n, -LN2_32[0], x)), scale = from_bits((bits(rounded) - shift) << 23);
    return (1 + MAD(r * r, POLYNOMIAL(r, EXP_32), r)) * scale;
}

#define EXP_LIMIT_32 87

RARE f32 extreme_exp(f32 x) {
    i32 large = x > EXP_LIMIT_32, small = x < -EXP_LIMIT_32, settled = ABS(x) > 104;
    u32 shift = (u32)(large & 64) - (u32)(small & 64);
    f32 result = shifted_exp(settled ? (f32)0 : x, shift) * from_bits((127 + shift) << 23);
    FLAG_IF_ANY(settled & large & (x != INFINITY), KY_FLAG_OVER);
    FLAG_IF_ANY(settled & small & (x != -INFINITY), KY_FLAG_UNDER);
    return settled ? (large ? (f32)INFINITY : (f32)0) : result;
}

INLINE f32 lanes_exp(f32 x) { return ANY(ABS(x) > EXP_LIMIT_32) ? extreme_exp(x) : shifted_exp(x, (u32)0); }

/* x = 2^k * (1 + r) with 1 + r between sqrt(1/2) and sqrt(2), and k ln2 = high + low. */
typedef struct {
    f32 k, high, low, r;
} log_reduction_32;

/* Of x * 2^-scaled. */
INLINE log_reduction_32 reduce_for_log(f32 x, f32 scaled) {
    u32 above = bits(x) - bits((f32)(float)M_SQRT1_2);
    f32 k = CONVERT((i32)above >> 23, f32) - scaled, r = from_bits(bits(x) - (above & -(1u << 23))) - 1;
    return (log_reduction_32){k, k * LN2_32[0], k * LN2_32[1], r};
}

INLINE f32 log_from(log_reduction_32 x) {
    return MAD(x.k, LN2_32[0], x.r + MAD(x.r * x.r, POLYNOMIAL(x.r, LOG_32), x.low));
}

RARE f32 unusual_log(f32 x) {
    i32 tiny = x < 0x1p-126f;
    return with_special_logs(log_from(reduce_for_log(tiny ? x * 0x1p23f : x, tiny ? (f32)23 : (f32)0)), x);
}

INLINE f32 lanes_log(f32 x) { return ANY(is_unusual(x)) ? unusual_log(x) : log_from(reduce_for_log(x, (f32)0)); }

/* Beyond this, the last product in pow may be subnormal. */
#define POW_LIMIT_32 70

INLINE f32 general_pow(f32 x, f32 y) {
    u32 above = bits(x) - bits((f32)(float)LOG_START), step = above >> 19;
    f32 k = CONVERT((i32)above >> 23, f32), z = from_bits(bits(x) - (above & -(1u << 23)));
    f32 r = short_product_less_one(z, look_up(INVERSE_32, step)), half = -0.5f * r, second = half * r;
    f32 start = MAD(k, LN2_32[0], look_up(LOG_HIGH_32, step)), first = start + r, sum = first + second;
    f32 errors = (start - first + r + MAD(k, LN2_32[1], look_up(LOG_LOW_32, step))) +
                 (first - sum + second + product_less(half, r, second));
    f32 rest = MAD(r * r * r, POLYNOMIAL(r, LOG_FOR_POW_32), errors), high = sum + rest, low = sum - high + rest;

    f32 exponent = y * high, rounded = MAD(exponent, 16 * (float)M_LOG2E, ROUNDER_32), n = rounded - ROUNDER_32;
    f32 t = MAD(n, -LN2_FOR_POW_32[0] / 16, exponent) +
            MAD(n, -LN2_FOR_POW_32[1] / 16, MAD(y, low, product_less(y, high, exponent)));
    u32 steps = bits(rounded);
    f32 scale = from_bits(bits(look_up(POWER_32, steps)) + (steps >> 4 << 23));
    f32 result = MAD(scale, MAD(t * t, POLYNOMIAL(t, EXP_FOR_POW_32), t + look_up(POWER_ERROR_32, steps)), scale);
    i32 rare = is_unusual(x) | ~(ABS(exponent) <= POW_LIMIT_32);
    return ANY(rare) ? patched(result, rare, powf, x, y) : result;
}

#define SINE_LIMIT_32 0x1p17f

typedef struct {
    u32 count;
    f32 r, low;
} turns_32;

INLINE turns_32 quarter_turns(f32 x) {
    f32 rounded = MAD(x, (float)M_2_PI, ROUNDER_32), n = rounded - ROUNDER_32;
    if (FUSED) {
        f32 exact = MAD(n, -HALF_PI_32[0], x), r = MAD(n, -HALF_PI_32[2], MAD(n, -HALF_PI_32[1], exact));
        f32 second = n * HALF_PI_32[1], rough = exact - second;
        f32 errors = exact - rough - second + MAD(n, -HALF_PI_32[1], second);
        return (turns_32){bits(rounded), r, rough - r + MAD(n, -HALF_PI_32[2], errors)};
    }
    widened rest = widen(x) - widen(n) * HALF_PI_64[0] - widen(n) * (HALF_PI_64[1] + HALF_PI_64[2]);
    return (turns_32){bits(rounded), narrow(rest), narrow(rest - widen(narrow(rest)))};
}

INLINE f32 turned_sine(f32 x, int quarters) {
    turns_32 turns = quarter_turns(x);
    f32 r = turns.r, square = r * r;
    f32 sine = MAD(r * square, POLYNOMIAL(square, SIN_32), r);
    f32 cosine = MAD(square, MAD(square, POLYNOMIAL(square, COS_32), -0.5f), 1);
    u32 quadrant = turns.count + quarters;
    return from_bits(bits((quadrant & 1) != 0 ? cosine : sine) ^ (quadrant >> 1 << 31));
}

INLINE f32 lanes_sin(f32 x) {
    f32 result = from_bits(bits(turned_sine(ABS(x), 0)) ^ sign_bit(x));
    i32 rare = ABS(x) > SINE_LIMIT_32;
    return ANY(rare) ? patched(result, rare, sinf, x) : result;
}

INLINE f32 lanes_cos(f32 x) {
    f32 result = turned_sine(ABS(x), 1);
    i32 rare = ABS(x) > SINE_LIMIT_32;
    return ANY(rare) ? patched(result, rare, cosf, x) : result;
}

INLINE f32 lanes_tanh(f32 x) {
    f32 size = ABS(x) > 10 ? (f32)10 : ABS(x);
    f32 rounded = MAD(size, 2 * (float)M_LOG2E, -0.5f) + ROUNDER_32, n = rounded - ROUNDER_32;
    f32 r = MAD(n, -(float)M_LN2 / 2, size), square = r * r;
    f32 t = MAD(r * square, POLYNOMIAL(square, TANH_32), r), s = from_bits((bits(rounded) + 127) << 23);
    i32 near_one = n > 1;
    f32 quotient = (near_one ? MAD(t, 2, -2) : MAD(s + 1, t, s - 1)) / MAD(s - 1, t, s + 1);
    return from_bits(bits(near_one ? 1 + quotient : quotient) | sign_bit(x));
}

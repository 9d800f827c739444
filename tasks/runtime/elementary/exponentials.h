/* exp2 and expm1. */

INLINE real ordinary_exp2(real x) {
#if BITS == 64
    f64 rounded = x + ROUNDER_64 / 16;
    return exp_from(bits(rounded), (x - (rounded - ROUNDER_64 / 16)) * M_LN2);
#else
    f32 rounded = x + (ROUNDER_32 + 127), r = x - (rounded - (ROUNDER_32 + 127));
    return MAD(r, POLYNOMIAL(r, EXP2_32), 1) * from_bits(bits(rounded) << 23);
#endif
}

#define EXP2_LIMIT BY_WIDTH(950, 125)

RARE real extreme_exp2(real x) {
    const scalar settled = BY_WIDTH(1100, 160), step = BY_WIDTH(256, 64);
    real shift = x > EXP2_LIMIT ? (real)step : x < -EXP2_LIMIT ? (real)-step : (real)0;
    real scale = from_bits(bits(shift + (OWN(ROUNDER) + BIAS)) << FRACTION_BITS);
    return ordinary_exp2(at_least(at_most(x, settled), -settled) - shift) * scale;
}

INLINE real lanes_exp2(real x) { return ANY(ABS(x) > EXP2_LIMIT) ? extreme_exp2(x) : ordinary_exp2(x); }

/* x = n ln2 + r. Then cosh(r) = 1 + even, and sinh(r) = head + odd, where `head` has no rounding error. */
typedef struct {
    natural exponent; /* n, in the place of a number's exponent */
    real head, odd, even;
} OWN(exp_parts);

INLINE OWN(exp_parts) split_exp(real x) {
    real rounded = MAD(x, (scalar)M_LOG2E, OWN(ROUNDER)), n = rounded - OWN(ROUNDER);
    real head = MAD(n, -OWN(LN2)[0], x), tail = n * -OWN(LN2)[1], r = head + tail, square = r * r;
    real odd = MAD(r * square, POLYNOMIAL(square, OWN(SINH)), tail), even = square * POLYNOMIAL(square, OWN(COSH));
    return (OWN(exp_parts)){bits(rounded) << FRACTION_BITS, head, odd, even};
}

INLINE real ordinary_expm1(real x) {
    OWN(exp_parts) parts = split_exp(at_least(x, -40));
    real scale = from_bits(bits((real)1) + parts.exponent);
    return with_sign(MAD(scale, parts.odd + parts.even, MAD(scale, parts.head, scale - 1)), x);
}

RARE real extreme_expm1(real x) { return x > OWN(EXP_LIMIT) ? extreme_exp(x) : ordinary_expm1(x); }

INLINE real lanes_expm1(real x) { return ANY(x > OWN(EXP_LIMIT)) ? extreme_expm1(x) : ordinary_expm1(x); }

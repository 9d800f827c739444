/* hypot and cbrt. */

#if BITS == 64
/* The squares are not fused with their sum, so that the order of the operands makes no difference. */
INLINE f64 lanes_hypot(f64 x, f64 y) {
    f64 result = SQRT(x * x + y * y), size = ABS(x) + ABS(y);
    i64 rare = ~(size < 0x1p500) | ((size < 0x1p-480) & (size > 0));
    return ANY(rare) ? patched(result, rare, hypot, x, y) : result;
}
#else
/* In float64 the squares are exact and in range. An infinity outweighs a NaN. */
INLINE f32 lanes_hypot(f32 x, f32 y) {
    f32 result = narrow(SQRT(widen(x) * widen(x) + widen(y) * widen(y)));
    return ((ABS(x) == INFINITY) | (ABS(y) == INFINITY)) ? (f32)INFINITY : result;
}
#endif

/* For x >= 0, in the middle of the range. A number's bits are nearly its logarithm, so a third of them, negated, give
 * x^(-1/3) to within 4%. A series refines that, and one step of Newton's leaves little but the last rounding. */
INLINE real ordinary_cbrt(real x) {
    const int dropped = BY_WIDTH(32, 10);
    const scalar start = (4.0 / 3 * BIAS - 0.0662) * (1 << (FRACTION_BITS - dropped));
    real leading = from_bits(bits(x) >> dropped | bits((real)OWN(ROUNDER))) - OWN(ROUNDER);
    real guess = from_bits(bits(MAD(leading, (scalar)(-1.0 / 3), OWN(ROUNDER) + start)) << dropped);
    real miss = MAD(-x * guess, guess * guess, 1), inverse = MAD(guess * miss, POLYNOMIAL(miss, OWN(CBRT)), guess);
    real slope = inverse * inverse, root = x * slope;
    return MAD(product_less(root * root, root, x), slope * (scalar)(-1.0 / 3), root);
}

#define CBRT_LIMIT BY_WIDTH(0x1p900, 0x1p90f)

RARE real extreme_cbrt(real x) {
    mask large = ABS(x) > CBRT_LIMIT, small = ABS(x) < 1 / CBRT_LIMIT;
    const scalar step = BY_WIDTH(0x1p100, 0x1p30f);
    real scale = large ? (real)step : small ? (real)(1 / step) : (real)1;
    real result = ordinary_cbrt(ABS(x) / (scale * scale * scale)) * scale;
    return ABS(x) == INFINITY ? x : with_sign(result, x);
}

INLINE real lanes_cbrt(real x) {
    mask rare = (ABS(x) > CBRT_LIMIT) | ((ABS(x) < 1 / CBRT_LIMIT) & (x != 0));
    return ANY(rare) ? extreme_cbrt(x) : with_sign(ordinary_cbrt(ABS(x)), x);
}

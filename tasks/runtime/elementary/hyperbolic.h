/* sinh, cosh, asinh, acosh and atanh. */

/* With |x| = n ln2 + r, the addition formulas give a cosh(r) + b sinh(r), where a and b are sinh(n ln2) and
 * cosh(n ln2) in one order or the other. `sign` is 1 for cosh and -1 for sinh. */
INLINE real hyperbolic(real x, scalar sign) {
    OWN(exp_parts) parts = split_exp(ABS(x));
    real up = from_bits(bits((real)0.5f) + parts.exponent), down = sign * from_bits(bits((real)0.5f) - parts.exponent);
    real a = up + down, b = up - down;
    return MAD(b, parts.head, a) + MAD(b, parts.odd, MAD(a, parts.even, up - a + down));
}

INLINE real lanes_sinh(real x) {
    real result = with_sign(hyperbolic(x, -1), x);
    mask rare = ABS(x) > OWN(EXP_LIMIT);
    return ANY(rare) ? patched(result, rare, LIBM(sinh), x) : result;
}

INLINE real lanes_cosh(real x) {
    real result = hyperbolic(x, 1);
    mask rare = ABS(x) > OWN(EXP_LIMIT);
    return ANY(rare) ? patched(result, rare, LIBM(cosh), x) : result;
}

/* Beyond this, a square may overflow. */
#define SQUARE_LIMIT BY_WIDTH(0x1p500, 0x1p60f)

/* log(|x| + sqrt(x^2 + 1)), corrected for the roundings of the root and of the sum. */
INLINE real lanes_asinh(real x) {
    real size = ABS(x), root = SQRT(MAD(x, x, 1)), sum = root + size, doubled = root + root;
    real error = MAD(root - sum + size, doubled, MAD(x, x, (1 - root) * (1 + root))) / (doubled * sum);
    real result = with_sign(corrected_log(sum, error), x);
    mask rare = size > SQUARE_LIMIT;
    return ANY(rare) ? patched(result, rare, LIBM(asinh), x) : result;
}

/* log(x + sqrt(x^2 - 1)), corrected for the rounding of the sum. */
INLINE real lanes_acosh(real x) {
    real above = x - 1, root = SQRT(MAD(above, above, above + above)), sum = x + root;
    real result = corrected_log(sum, (x - sum + root) / sum);
    mask rare = (x > SQUARE_LIMIT) | (x < 1);
    return ANY(rare) ? patched(result, rare, LIBM(acosh), x) : result;
}

/* log((1 + |x|) / (1 - |x|)) / 2, corrected for all three roundings. */
INLINE real lanes_atanh(real x) {
    real size = ABS(x), top = 1 + size, bottom = 1 - size, ratio = top / bottom;
    real shortfall = MAD(ratio, size - (1 - bottom), 1 - top + size) - product_less(ratio, bottom, top);
    real result = with_sign(0.5f * corrected_log(ratio, shortfall / top), x);
    mask rare = size >= 1;
    return ANY(rare) ? patched(result, rare, LIBM(atanh), x) : result;
}

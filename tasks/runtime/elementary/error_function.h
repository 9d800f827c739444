/* erf: an odd series below 1, and from there 1 - exp(-x^2) P(t), where t = 1 / (|x| + 2) - 1 / 4. */

INLINE real lanes_erf(real x) {
    /* From this size on, the answer rounds to 1. */
    real size = at_most(ABS(x), BY_WIDTH(6, 4)), square = size * size, result = 0;
    mask far = size >= 1;
    if (__builtin_reduce_or(~far))
        result = MAD(size, POLYNOMIAL(square, OWN(ERF)), size);
    if (__builtin_reduce_or(far)) {
        real t = 1 / (size + 2) - 0.25f;
        result = far ? MAD(-lanes_exp(-square), POLYNOMIAL(t, OWN(ERFC)), 1) : result;
    }
    return with_sign(result, x);
}

/* pow, with short cuts for the exponents that a kernel is most often given. Each of them is exactly rounded. */

INLINE mask is_whole(real y) { return y + OWN(ROUNDER) - OWN(ROUNDER) == y; }

/* A negative base to a whole power is its magnitude's, but for the sign. */
RARE real signed_pow(real x, real y) {
    mask mirrored = (x < 0) & (ABS(y) < 0x1p20f) & is_whole(y);
    real size = general_pow(mirrored ? -x : x, y);
    return (mirrored & ~is_whole(y * (scalar)0.5)) ? -size : size;
}

RARE real simple_pow(real x, real y, mask simple) {
    real result = y == 2 ? x * x : x;
    if (ANY(y == -1)) result = y == -1 ? 1 / x : result;
    if (ANY(y == (scalar)0.5)) result = y != (scalar)0.5 ? result : x == -INFINITY ? -x : ABS(SQRT(x));
    return ANY(~simple) ? (simple ? result : signed_pow(x, y)) : result;
}

INLINE real lanes_pow(real x, real y) {
    mask simple = (y == 2) | (y == (scalar)0.5) | (ABS(y) == 1);
    if (ANY(simple)) return ANY(y != 2) ? simple_pow(x, y, simple) : x * x;
    return ANY(x < 0) ? signed_pow(x, y) : general_pow(x, y);
}

/* pow, with short cuts for the exponents that a kernel is most often given. Each of them is exactly rounded. */

RARE real simple_pow(real x, real y, mask simple) {
    real result = y == 2 ? x * x : x;
    if (ANY(y == -1)) result = y == -1 ? 1 / x : result;
    if (ANY(y == (scalar)0.5)) result = y != (scalar)0.5 ? result : x == -INFINITY ? -x : ABS(SQRT(x));
    return ANY(~simple) ? (simple ? result : general_pow(x, y)) : result;
}

INLINE real lanes_pow(real x, real y) {
    mask simple = (y == 2) | (y == (scalar)0.5) | (ABS(y) == 1);
    if (ANY(simple)) return ANY(y != 2) ? simple_pow(x, y, simple) : x * x;
    return general_pow(x, y);
}

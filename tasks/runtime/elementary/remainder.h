/* fmod, exactly, where the quotient is small enough to be found by one division. */

#define QUOTIENT_LIMIT BY_WIDTH((FUSED ? 0x1p51 : 0x1p26), 0x1p22f)

/* x - n y, for a whole n within 1 of x / y, which makes it a number of the type. */
INLINE real less_multiple(real x, real n, real y) {
#if FUSED
    return MAD(-n, y, x);
#elif BITS == 64
    return x - n * high_half(y) - n * (y - high_half(y));
#else
    return narrow(widen(x) - widen(n) * widen(y));
#endif
}

INLINE real lanes_fmod(real x, real y) {
    real dividend = ABS(x), divisor = ABS(y), quotient = dividend / divisor;
    real rest = less_multiple(dividend, quotient + OWN(ROUNDER) - OWN(ROUNDER), divisor);
    real result = with_sign(rest + kept(divisor, rest < 0), x);
    mask rare = ~(quotient < QUOTIENT_LIMIT) | (dividend + divisor == INFINITY);
    return ANY(rare) ? patched(result, rare, LIBM(fmod), x, y) : result;
}

/* atan, atan2, asin and acos. Each is a multiple of pi / 4, plus an odd series in a number that is at most 1/2. */

/* eighths * pi / 4 + t + t * square * series. */
INLINE real angle(real eighths, real t, real square, real series) {
    real start = eighths * OWN(QUARTER_PI)[0], sum = start + t;
    return sum + MAD(t * square, series, MAD(eighths, OWN(QUARTER_PI)[1], start - sum + t));
}

/* The direction of (x, y), which are not negative, is eighths * pi / 4 + atan(t). */
typedef struct {
    real eighths, t;
} OWN(direction);

/* Turns the point by the nearest eighth of a turn. Between the two bounds, y - x is exact. */
INLINE OWN(direction) turn_to_axis(real y, real x) {
    mask flat = y + y <= x, steep = y > x + x;
    real rise = kept(y, ~steep) - kept(x, ~flat), run = kept(x, ~steep) + kept(y, ~flat);
    return (OWN(direction)){kept((real)1, ~flat) + kept((real)1, steep), rise / run};
}

INLINE real arctangent(real eighths, real t) { return angle(eighths, t, t * t, POLYNOMIAL(t * t, OWN(ATAN))); }

INLINE real lanes_atan(real x) {
    OWN(direction) turned = turn_to_axis(ABS(x), (real)1);
    return with_sign(arctangent(turned.eighths, turned.t), x);
}

INLINE real lanes_atan2(real y, real x) {
    real size = ABS(x) + ABS(y);
    /* The origin counts as a point of the x axis, on the side that the sign of x gives. */
    OWN(direction) turned = turn_to_axis(ABS(y), ABS(x) + kept((real)1, size == 0));
    real eighths = (2 - with_sign((real)2, x)) + with_sign(turned.eighths, x);
    real result = with_sign(arctangent(eighths, from_bits(bits(turned.t) ^ sign_bit(x))), y);
    mask rare = size == INFINITY;
    return ANY(rare) ? patched(result, rare, LIBM(atan2), y, x) : result;
}

/* Beyond 1/2, acos|x| = 2 asin(sqrt(z)) with z = (1 - |x|) / 2. */
INLINE real lanes_asin(real x) {
    real size = ABS(x), rest = 1 - size;
    mask far = size > 0.5f;
    real square = far ? 0.5f * rest : x * x, t = far ? -SQRT(rest + rest) : size;
    return with_sign(angle(kept((real)2, far), t, square, POLYNOMIAL(square, OWN(ASIN))), x);
}

INLINE real lanes_acos(real x) {
    real rest = 1 - ABS(x);
    mask far = ABS(x) > 0.5f;
    real square = far ? 0.5f * rest : x * x, t = far ? with_sign(SQRT(rest + rest), x) : -x;
    return angle(2 - kept(with_sign((real)2, x), far), t, square, POLYNOMIAL(square, OWN(ASIN)));
}

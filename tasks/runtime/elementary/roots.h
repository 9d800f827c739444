/* hypot. */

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

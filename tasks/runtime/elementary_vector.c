/* ky_exp_whole, ky_expf_half and so on: for a whole register, as wide as the target's `vector_bits`, and for half of
 * one. A loop takes halves for its last elements, and for float32 beside float64. */
#if defined __AVX512F__
#define LANES_64 8
#elif defined __AVX2__
#define LANES_64 4
#else
#define LANES_64 2
#endif
#define LANES_32 (2 * LANES_64)
#include "elementary/functions.h"

typedef VECTOR(double, LANES_64 / 2) half_f64;
typedef VECTOR(float, LANES_32 / 2) half_f32;

#define DEFINE_TWICE(type, lanes)                                                                                     \
    INLINE type twice(half_##type x) {                                                                                 \
        type both;                                                                                                     \
        _Pragma("unroll") for (int k = 0; k < lanes; k++) both[k] = x[k % (lanes / 2)];                                \
        return both;                                                                                                   \
    }

DEFINE_TWICE(f64, LANES_64)
DEFINE_TWICE(f32, LANES_32)

#define DEFINE_ONE(name, symbol, type)                                                                                 \
    __attribute__((noinline)) type symbol##_whole(type x) { return lanes_##name(x); }                                  \
    half_##type symbol##_half(half_##type x) { return symbol##_whole(twice(x)).lo; }
#define DEFINE(name) DEFINE_ONE(name, ky_##name, f64) DEFINE_ONE(name, ky_##name##f, f32)

EACH_OF_ONE_OPERAND(DEFINE)

#define DEFINE_ONE_OF_TWO(name, symbol, type)                                                                          \
    __attribute__((noinline)) type symbol##_whole(type x, type y) { return lanes_##name(x, y); }                       \
    half_##type symbol##_half(half_##type x, half_##type y) { return symbol##_whole(twice(x), twice(y)).lo; }
#define DEFINE_OF_TWO(name) DEFINE_ONE_OF_TWO(name, ky_##name, f64) DEFINE_ONE_OF_TWO(name, ky_##name##f, f32)

EACH_OF_TWO_OPERANDS(DEFINE_OF_TWO)

/* Integer division, which no CPU has for vectors. Numbers below 2^51 are exact as doubles, and so is their product with
 * a quotient that is at most one too great. */
i64 ky_quotient_whole(i64 x, i64 y) {
    const f64 rounder = ROUNDER_64;
    if (ANY((u64)((x + (1LL << 51)) | (y + (1LL << 51))) >> 52 != 0)) return x / y;
    f64 top = ABS(from_bits(bits(rounder) + (u64)x) - rounder), bottom = ABS(from_bits(bits(rounder) + (u64)y) - rounder);
    f64 nearest = top / bottom + rounder;
    i64 size = (i64)(bits(nearest) - bits(rounder)) + ((nearest - rounder) * bottom > top);
    return (x ^ y) < 0 ? -size : size;
}

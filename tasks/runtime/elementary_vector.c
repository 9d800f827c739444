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

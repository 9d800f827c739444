/* Vectors of LANES_64 doubles and of LANES_32 floats, and what the functions do with them beyond C's operators. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "../float_flags.h"

#define VECTOR(type, lanes) type __attribute__((ext_vector_type(lanes)))
typedef VECTOR(double, LANES_64) f64;
/* A comparison gives lanes of this type on every system, and of `int64_t` only on some. */
typedef VECTOR(intptr_t, LANES_64) i64;
typedef VECTOR(uintptr_t, LANES_64) u64;
typedef VECTOR(float, LANES_32) f32;
typedef VECTOR(int32_t, LANES_32) i32;
typedef VECTOR(uint32_t, LANES_32) u32;

#define INLINE static inline __attribute__((always_inline, overloadable, unused))
/* Kept out of line, so that the usual path needs no stack frame. */
#define RARE static __attribute__((noinline, overloadable))

#define CONVERT(x, type) __builtin_convertvector(x, type)
#define ABS(x) __builtin_elementwise_abs(x)
#define SQRT(x) __builtin_elementwise_sqrt(x)
#define ANY(mask) __builtin_expect(__builtin_reduce_or(mask) != 0, 0)
/* Record an error whose answer is chosen and not computed, so that the processor would not see it. */
#define FLAG_IF_ANY(mask, flag) (ANY(mask) ? ky_add_float_flags(flag) : (void)0)

/* a * b + c, rounded once where the CPU can. */
#if defined __FMA__ || defined __aarch64__
#define FUSED 1
#define MAD(a, b, c) __builtin_elementwise_fma(a, (typeof(a))(b), (typeof(a))(c))
#else
#define FUSED 0
#define MAD(a, b, c) ((a) * (b) + (c))
#endif

/* Adding one of these rounds a number to a whole one, which the sum's last bits then hold. */
#define ROUNDER_64 0x1.8p52
#define ROUNDER_32 0x1.8p23f

#define POLYNOMIAL(x, coefficients) polynomial(x, coefficients, sizeof coefficients / sizeof *coefficients)

#define DEFINE_FOR(real, mask, natural, scalar, lanes, half_digits)                                                    \
    INLINE natural bits(real x) { return (natural)x; }                                                                 \
    INLINE real from_bits(natural x) { return (real)x; }                                                               \
    INLINE natural sign_bit(real x) { return bits(x) ^ bits(ABS(x)); }                                                 \
    /* x, made negative where `model` is. */                                                                           \
    INLINE real with_sign(real x, real model) { return from_bits(bits(x) | sign_bit(model)); }                         \
                                                                                                                       \
    /* x in the lanes that `chosen` marks, and zero in the rest. With one lane, `?:` may become a branch. */           \
    INLINE real kept(real x, mask chosen) { return from_bits(bits(x) & (natural)chosen); }                             \
                                                                                                                       \
    /* Both keep a NaN. */                                                                                             \
    INLINE real at_most(real x, scalar limit) { return x > limit ? (real)limit : x; }                                  \
    INLINE real at_least(real x, scalar limit) { return x < limit ? (real)limit : x; }                                 \
                                                                                                                       \
    /* Without FMA, products are made exact by taking their factors in halves. */                                      \
    INLINE real high_half(real x) { return from_bits(bits(x) >> half_digits << half_digits); }                         \
                                                                                                                       \
    /* a * b - c, where c is so near to the product that the difference needs no rounding. */                          \
    INLINE real product_less(real a, real b, real c) {                                                                 \
        real a_high = high_half(a), a_low = a - a_high, b_high = high_half(b), b_low = b - b_high;                     \
        return FUSED ? MAD(a, b, -c) : a_high * b_high - c + a_high * b_low + a_low * b_high + a_low * b_low;          \
    }                                                                                                                  \
                                                                                                                       \
    /* The same, where b has only a few bits. */                                                                       \
    INLINE real short_product_less_one(real a, real b) {                                                               \
        return FUSED ? MAD(a, b, -1) : high_half(a) * b - 1 + (a - high_half(a)) * b;                                  \
    }                                                                                                                  \
                                                                                                                       \
    /* Two terms a step, which halves the chain of dependent operations. */                                            \
    INLINE real polynomial(real x, const scalar *terms, int count) {                                                   \
        real square = x * x, sum = count % 2 ? (real)terms[count - 1] : MAD(x, terms[count - 1], terms[count - 2]);    \
        _Pragma("unroll") for (int k = (count - 1) / 2 * 2 - 2; k >= 0; k -= 2)                                        \
            sum = MAD(sum, square, MAD(x, terms[k + 1], terms[k]));                                                    \
        return sum;                                                                                                    \
    }                                                                                                                  \
                                                                                                                       \
    /* `result`, with the C library's answer in the lanes that `rare` marks. */                                        \
    RARE real patched(real result, mask rare, scalar (*function)(scalar), real x) {                                    \
        _Pragma("nounroll") for (int k = 0; k < lanes; k++) if (rare[k]) result[k] = function(x[k]);                   \
        return result;                                                                                                 \
    }                                                                                                                  \
    RARE real patched(real result, mask rare, scalar (*function)(scalar, scalar), real x, real y) {                    \
        _Pragma("nounroll") for (int k = 0; k < lanes; k++) if (rare[k]) result[k] = function(x[k], y[k]);             \
        return result;                                                                                                 \
    }                                                                                                                  \
                                                                                                                       \
    /* `result`, with the logarithm of each x that is not positive and finite. */                                      \
    INLINE real with_special_logs(real result, real x) {                                                               \
        /* 1 / 0 and 0 / 0 set the flags, sooner than FLAG_IF_ANY would: zeros are common here. */                     \
        volatile float no_zero = !ANY(x == 0), no_negative = !ANY(x < 0);                                              \
        no_zero = 1 / no_zero;                                                                                         \
        no_negative = 0 / no_negative;                                                                                 \
        real special = x == 0 ? (real)-INFINITY : x < 0 ? (real)NAN : x + x;                                           \
        return ((x > 0) & (x < INFINITY)) ? result : special;                                                          \
    }

DEFINE_FOR(f64, i64, u64, double, LANES_64, 27)
DEFINE_FOR(f32, i32, u32, float, LANES_32, 12)

/* As many doubles as f32 has floats. */
typedef VECTOR(double, LANES_32) widened;
#define widen(x) CONVERT(x, widened)
#define narrow(x) CONVERT(x, f32)

/* Whether x is anything but a positive normal number. */
INLINE i64 is_unusual(f64 x) { return bits(x) - (1ull << 52) >= 0x7feull << 52; }
INLINE i32 is_unusual(f32 x) { return bits(x) - (1u << 23) >= 0xfeu << 23; }

/* For each lane, the entry of a table of 16 at the index's low four bits. The table stays in registers if it can. */
INLINE f64 look_up(const double *table, u64 index) {
#if LANES_64 == 8
    const f64 *halves = (const f64 *)table;
    return __builtin_ia32_vpermi2varpd512(halves[0], (VECTOR(long long, 8))index, halves[1]);
#else
    f64 found;
    _Pragma("unroll") for (int k = 0; k < LANES_64; k++) found[k] = table[index[k] & 15];
    return found;
#endif
}

INLINE f32 look_up(const float *table, u32 index) {
#if LANES_32 == 16
    return __builtin_ia32_permvarsf512(*(const f32 *)table, (i32)index);
#elif LANES_32 == 8
    const f32 *halves = (const f32 *)table;
    f32 low = __builtin_ia32_permvarsf256(halves[0], (i32)index);
    return (i32)(index << 28) < 0 ? (f32)__builtin_ia32_permvarsf256(halves[1], (i32)index) : low;
#else
    f32 found;
    _Pragma("unroll") for (int k = 0; k < LANES_32; k++) found[k] = table[index[k] & 15];
    return found;
#endif
}

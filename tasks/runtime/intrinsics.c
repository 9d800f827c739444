/* Functions that LLVM may call of its own accord and that a C library may lack. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef __int128 i128;
typedef unsigned __int128 u128;

static u128 magnitude(i128 value) { return value < 0 ? -(u128)value : (u128)value; }

static int bit_length(u128 value) {
    uint64_t high = value >> 64, low = value;
    return high ? 128 - __builtin_clzll(high) : low ? 64 - __builtin_clzll(low) : 0;
}

/* One step of long division in base 2**32, by a divisor whose top bit is set. `rest` is below the divisor. */
static uint64_t next_digit(uint64_t *rest, uint32_t brought_down, uint64_t divisor) {
    u128 dividend = (u128)*rest << 32 | brought_down;
    uint64_t digit = *rest / (divisor >> 32); /* too great by two at most */
    while ((u128)digit * divisor > dividend)
        digit--;
    *rest = dividend - (u128)digit * divisor;
    return digit;
}

/* Modular arithmetic spends its time here. */
static u128 divide_by_word(u128 dividend, uint64_t divisor, u128 *remainder) {
    uint64_t high = dividend >> 64, top = high < divisor ? 0 : high / divisor;
    int shift = __builtin_clzll(divisor);
    u128 scaled = (dividend - ((u128)(top * divisor) << 64)) << shift;
    uint64_t rest = scaled >> 64;
    uint64_t upper = next_digit(&rest, scaled >> 32, divisor << shift);
    uint64_t lower = next_digit(&rest, scaled, divisor << shift);
    *remainder = rest >> shift;
    return (u128)top << 64 | upper << 32 | lower;
}

static u128 divide(u128 dividend, u128 divisor, u128 *remainder) {
    if (!(divisor >> 64))
        return divide_by_word(dividend, divisor, remainder);
    u128 quotient = 0;
    for (int shift = bit_length(dividend) - bit_length(divisor); shift >= 0; shift--) {
        bool fits = dividend >= divisor << shift;
        dividend -= fits ? divisor << shift : 0;
        quotient = quotient << 1 | fits;
    }
    *remainder = dividend;
    return quotient;
}

u128 __udivti3(u128 a, u128 b) {
    u128 remainder;
    return divide(a, b, &remainder);
}

u128 __umodti3(u128 a, u128 b) {
    u128 remainder;
    divide(a, b, &remainder);
    return remainder;
}

i128 __divti3(i128 a, i128 b) {
    u128 quotient = __udivti3(magnitude(a), magnitude(b));
    return (a < 0) != (b < 0) ? -quotient : quotient;
}

i128 __modti3(i128 a, i128 b) {
    u128 remainder = __umodti3(magnitude(a), magnitude(b));
    return a < 0 ? -remainder : remainder;
}

/* Both architectures multiply and shift 128 bits inline, except in code that is optimised for size. */
i128 __multi3(i128 a, i128 b) { return (u128)a * (u128)b; }
i128 __ashlti3(i128 a, int shift) { return (u128)a << shift; }
i128 __ashrti3(i128 a, int shift) { return a >> shift; }
i128 __lshrti3(i128 a, int shift) { return (u128)a >> shift; }

i128 __muloti4(i128 a, i128 b, int *overflow) {
    u128 most = ((u128)1 << 127) - ((a < 0) == (b < 0));
    *overflow = a && magnitude(b) > __udivti3(most, magnitude(a));
    return (u128)a * (u128)b;
}

/* The top 64 bits, with the lowest set if any below were, round as the whole number would. */
static uint64_t leading_bits(u128 value, int *exponent) {
    *exponent = bit_length(value) > 64 ? bit_length(value) - 64 : 0;
    return (uint64_t)(value >> *exponent) | ((value & (((u128)1 << *exponent) - 1)) != 0);
}

double __floatuntidf(u128 value) {
    int exponent;
    double leading = leading_bits(value, &exponent);
    return ldexp(leading, exponent);
}

float __floatuntisf(u128 value) {
    int exponent;
    float leading = leading_bits(value, &exponent);
    return ldexpf(leading, exponent);
}

double __floattidf(i128 value) { return (value < 0 ? -1 : 1) * __floatuntidf(magnitude(value)); }
float __floattisf(i128 value) { return (value < 0 ? -1 : 1) * __floatuntisf(magnitude(value)); }

u128 __fixunsdfti(double value) {
    uint64_t high = value * 0x1p-64;
    return (u128)high << 64 | (uint64_t)(value - high * 0x1p64);
}

i128 __fixdfti(double value) { return value < 0 ? -__fixunsdfti(-value) : __fixunsdfti(value); }
u128 __fixunssfti(float value) { return __fixunsdfti(value); }
i128 __fixsfti(float value) { return __fixdfti(value); }

#define INTEGER_POWER(name, type)                                                                                      \
    type name(type base, int exponent) {                                                                               \
        type power = 1;                                                                                                \
        for (int rest = exponent; rest; rest /= 2, base *= base)                                                       \
            if (rest & 1)                                                                                              \
                power *= base;                                                                                         \
        return exponent < 0 ? 1 / power : power;                                                                       \
    }

INTEGER_POWER(__powidf2, double)
INTEGER_POWER(__powisf2, float)

/* Nothing changes the rounding mode, so rint rounds ties to even. */
double roundeven(double value) { return rint(value); }
float roundevenf(float value) { return rintf(value); }

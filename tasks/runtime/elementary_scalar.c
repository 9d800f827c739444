/* ky_exp, ky_expf and so on: what a loop calls for the elements that it does not take in vectors. */
#define LANES_64 1
#define LANES_32 1
#include "elementary/functions.h"

#define DEFINE(name)                                                                                                   \
    double ky_##name(double x) { return lanes_##name((f64)x)[0]; }                                                     \
    float ky_##name##f(float x) { return lanes_##name((f32)x)[0]; }

EACH_OF_ONE_OPERAND(DEFINE)

#define DEFINE_OF_TWO(name)                                                                                            \
    double ky_##name(double x, double y) { return lanes_##name((f64)x, (f64)y)[0]; }                                   \
    float ky_##name##f(float x, float y) { return lanes_##name((f32)x, (f32)y)[0]; }

EACH_OF_TWO_OPERANDS(DEFINE_OF_TWO)

/* The functions, as `lanes_exp` and so on, for a file that has defined LANES_64 and LANES_32. */
#include "constants.h"
#include "lanes.h"

#include "float64.h"

#include "float32.h"

#include "either_width.h"

#define BITS 64
#include "families.h"
#undef BITS
#define BITS 32
#include "families.h"
#undef BITS

#define EACH_OF_ONE_OPERAND(define)                                                                                    \
    define(exp) define(exp2) define(expm1) define(log) define(log2) define(log10) define(log1p)                        \
    define(sin) define(cos) define(tan) define(asin) define(acos) define(atan)                                         \
    define(sinh) define(cosh) define(tanh) define(asinh) define(acosh) define(atanh) define(cbrt) define(erf)
#define EACH_OF_TWO_OPERANDS(define) define(pow) define(atan2) define(fmod) define(hypot)

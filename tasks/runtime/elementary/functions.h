/* The functions, as `lanes_exp` and so on, for a file that has defined LANES_64 and LANES_32. */
#include "constants.h"
#include "lanes.h"

#include "float64.h"

#include "float32.h"

#define EACH_OF_ONE_OPERAND(define) define(exp) define(log) define(sin) define(cos) define(tanh)

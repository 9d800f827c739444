/* The functions that have one method for both types. Each file may use those before it. */
#include "logarithms.h"

#include "exponentials.h"

#include "powers.h"

#include "angles.h"

#include "tangent.h"

#include "remainder.h"

#include "roots.h"

#include "hyperbolic.h"

#include "error_function.h"

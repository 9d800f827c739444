/* A failure is only recorded here. Whoever called the kernel makes an exception or a message of it. */
#include <stdarg.h>
#include <string.h>

#include "core.h"

const char *ky_error_kinds(const char *error) { return error + strlen(error) + 1; }

const char *ky_error_text(const char *error) { return ky_error_kinds(ky_error_kinds(error)); }

void ky_fail(ky_call *call, const char *error, ...) {
    ky_state *state = (ky_state *)call;
    const char *kinds = ky_error_kinds(error);
    va_list values;
    va_start(values, error);
    for (int k = 0; k < KY_MAX_ERROR_VALUES && kinds[k]; k++) {
        if (kinds[k] == 'd' || kinds[k] == 'f')
            state->values[k].real = va_arg(values, double);
        else
            state->values[k].integer = va_arg(values, int64_t);
    }
    va_end(values);
    state->error = error;
}

void ky_fail_memory(ky_call *call, int64_t bytes) {
    ky_fail(call, "builtins:MemoryError\0i\0Unable to allocate {0} bytes\x1e", bytes);
}

bool ky_check_length(ky_call *call, int64_t length) {
    if (length >= 0 && length <= KY_MAX_EXTENT)
        return true;
    ky_fail(call, "builtins:ValueError\0i\0an axis cannot have length {0}\x1e", length);
    return false;
}

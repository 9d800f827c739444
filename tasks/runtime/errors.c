/* A failure is only recorded here. Whoever called the kernel makes an exception or a message of it. */
#include <stdarg.h>
#include <string.h>

#include "core.h"

const char *ky_error_kinds(const char *error) { return error + strlen(error) + 1; }

const char *ky_error_text(const char *error) { return ky_error_kinds(ky_error_kinds(error)); }

bool ky_has_cause(const char *error) {
    const char *text = ky_error_text(error);
    return *text && text[strlen(text) - 1] == '^';
}

static void record(ky_call *call, const char *error, va_list *values) {
    ky_failure *failure = &((ky_state *)call)->failure;
    const char *kinds = ky_error_kinds(error);
    for (int k = 0; k < KY_MAX_ERROR_VALUES && kinds[k]; k++) {
        if (kinds[k] == 'd' || kinds[k] == 'f')
            failure->values[k].real = va_arg(*values, double);
        else
            failure->values[k].integer = va_arg(*values, int64_t);
    }
    failure->error = error;
    failure->depth = 0;
}

void ky_fail(ky_call *call, const char *error, ...) {
    va_list values;
    va_start(values, error);
    record(call, error, &values);
    va_end(values);
}

void ky_fail_at(ky_call *call, const char *position, const char *error, ...) {
    va_list values;
    va_start(values, error);
    record(call, error, &values);
    va_end(values);
    if (position)
        ky_trace(call, position);
}

void ky_trace(ky_call *call, const char *position) {
    ky_failure *failure = &((ky_state *)call)->failure;
    if (failure->depth >= KY_MAX_POSITIONS) {
        const char **middle = failure->positions + KY_MAX_POSITIONS / 2;
        memmove(middle, middle + 1, (KY_MAX_POSITIONS / 2 - 1) * sizeof *middle);
        failure->depth = KY_MAX_POSITIONS - 1;
    }
    failure->positions[failure->depth++] = position;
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

/* Make a status and a message of what a kernel passed to ky_fail, with no Python to format it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "library.h"

static const char *const classes[] = {
    [KY_VALUE_ERROR] = "ValueError",       [KY_TYPE_ERROR] = "TypeError",
    [KY_INDEX_ERROR] = "IndexError",       [KY_OVERFLOW_ERROR] = "OverflowError",
    [KY_ASSERTION_ERROR] = "AssertionError", [KY_ZERO_DIVISION_ERROR] = "ZeroDivisionError",
    [KY_MEMORY_ERROR] = "MemoryError",     [KY_RECURSION_ERROR] = "RecursionError",
};

/* NumPy's own classes, by their base. */
static const struct {
    const char *name;
    ky_status status;
} subclasses[] = {
    {"AxisError", KY_VALUE_ERROR}, {"LinAlgError", KY_VALUE_ERROR}, {"_UFuncOutputCastingError", KY_TYPE_ERROR},
};

static ky_status status_of(const char *name) {
    for (size_t status = KY_VALUE_ERROR; status < sizeof classes / sizeof *classes; status++)
        if (!strcmp(name, classes[status]))
            return status;
    for (size_t k = 0; k < sizeof subclasses / sizeof *subclasses; k++)
        if (!strcmp(name, subclasses[k].name))
            return subclasses[k].status;
    return KY_OTHER_ERROR;
}

typedef struct {
    char *next, *last;
} writer;

static void write_text(writer *out, const char *text, size_t length) {
    if (length > (size_t)(out->last - out->next)) {
        length = out->last - out->next;
        while (length && (text[length] & 0xc0) == 0x80) /* not inside a character */
            length--;
        out->last = out->next + length;
    }
    memcpy(out->next, text, length);
    *(out->next += length) = '\0';
}

/* As Python's repr: the fewest digits that give the number back. */
static void spell_real(char text[32], double value, bool single) {
    if (!isfinite(value)) {
        strcpy(text, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    int decimals = 0;
    do
        snprintf(text, 32, "%.*e", decimals, value);
    while ((single ? strtof(text, NULL) : strtod(text, NULL)) != value && ++decimals < 17);
    int exponent = atoi(strchr(text, 'e') + 1);
    if (exponent >= -4 && exponent < 16)
        snprintf(text, 32, "%.*f", decimals > exponent ? decimals - exponent : 1, value);
}

/* Write the value whose number starts `field`. Any format specification after it is ignored. */
static void write_value(writer *out, const ky_state *state, const char *field) {
    int number = atoi(field);
    char text[32], kind = ky_error_kinds(state->failure.error)[number];
    ky_word value = state->failure.values[number];
    if (kind == 'd' || kind == 'f')
        spell_real(text, value.real, kind == 'f');
    else if (kind == 'b')
        strcpy(text, value.integer ? "True" : "False");
    else
        snprintf(text, sizeof text, kind == 'u' ? "%llu" : "%lld", (long long)value.integer);
    write_text(out, text, strlen(text));
}

static void write_argument(writer *out, const ky_state *state, const char *text, const char *end) {
    if (*text == '\x1f') {
        write_value(out, state, text + 1);
        return;
    }
    for (text += *text == '\x1d'; text < end;) {
        size_t plain = strcspn(text, "{}\x1e");
        if (plain) {
            write_text(out, text, plain);
            text += plain;
        } else if (text[0] == text[1]) {
            write_text(out, text, 1);
            text += 2;
        } else {
            write_value(out, state, text + 1);
            text += strcspn(text, "}\x1e") + 1;
        }
    }
}

ky_status ky_explain(const ky_state *state, ky_error *error) {
    if (error) {
        const char *name = strchr(state->failure.error, ':') + 1, *text = ky_error_text(state->failure.error), *end;
        write_text(&(writer){error->type, error->type + sizeof error->type - 1}, name, strcspn(name, ":"));
        writer out = {error->message, error->message + sizeof error->message - 1};
        write_text(&out, "", 0);
        for (const char *first = text; (end = strchr(text, '\x1e')); text = end + 1) {
            write_text(&out, ", ", text == first ? 0 : 2);
            write_argument(&out, state, text, end);
        }
    }
    return status_of(strrchr(state->failure.error, ':') + 1);
}

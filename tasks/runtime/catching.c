/* What `except` and `finally` do with the last failure. */
#include <string.h>

#include "core.h"

static bool has_class(const char *spelling, const char *wanted) {
    size_t length = strlen(wanted);
    for (int colons = 0; *spelling; spelling += *spelling == ':', colons++) {
        if (colons % 2 == 0 && !strncmp(spelling, wanted, length) && (!spelling[length] || spelling[length] == ':'))
            return true;
        spelling += strcspn(spelling, ":");
    }
    return false;
}

int32_t ky_failure_is(ky_call *call, const char *classes) {
    for (; *classes; classes += strlen(classes) + 1)
        if (has_class(((ky_state *)call)->failure.error, classes))
            return 1;
    return 0;
}

static void destroy_caught(ky_call *call, ky_object *object) {
    ky_drop(call, ((ky_caught *)object)->raised);
    ky_delete(object);
}

static const ky_class caught_class = {"exception", destroy_caught};

ky_object *ky_keep_failure(ky_call *call, ky_owner **slot) {
    ky_state *state = (ky_state *)call;
    ky_caught *self = (ky_caught *)ky_new(call, slot, &caught_class, sizeof *self);
    if (self) {
        self->failure = state->failure;
        /* Otherwise `raised` is left from an earlier failure, and a loop would make an ever longer chain of those. */
        bool has_raised = *state->failure.error == '!' || ky_has_cause(state->failure.error);
        ky_retain(self->raised = has_raised ? state->raised : NULL);
    }
    return (ky_object *)self;
}

void ky_restore_failure(ky_call *call, const ky_object *kept) {
    const ky_caught *self = (const ky_caught *)kept;
    ky_retain(self->raised);
    ky_hold(call, &((ky_state *)call)->raised, self->raised);
    ((ky_state *)call)->failure = self->failure;
}

void ky_set_cause(ky_call *call, ky_object *kept) {
    ky_retain(&kept->owner);
    ky_hold(call, &((ky_state *)call)->raised, &kept->owner);
}

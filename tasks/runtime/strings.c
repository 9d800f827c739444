/* The memory of strings. A string that was made by appending has room for more, so that `s += t` in a loop is linear. */
#include <string.h>

#include "core.h"

typedef struct {
    ky_object object;
    char *end, *limit; /* of what strings may see, and of the memory */
    char data[];
} string;

static void destroy_string(ky_call *call, ky_object *object) { ky_delete(object); }

static const ky_class string_class = {"string", destroy_string};

void *ky_string_new(ky_call *call, ky_owner **slot, int64_t bytes, int64_t room) {
    string *self = (string *)ky_new(call, slot, &string_class, sizeof *self + bytes + room);
    if (!self)
        return NULL;
    self->end = self->data + bytes;
    self->limit = self->end + room;
    return self->data;
}

void *ky_concatenate(ky_call *call, ky_owner **slot, ky_owner *owner, const void *first, int64_t first_bytes,
                     const void *second, int64_t second_bytes) {
    string *self = (string *)owner;
    bool at_end = owner && owner->references > 0 && !ky_threaded_loops && self->object.cls == &string_class &&
                  self->end == (const char *)first + first_bytes;
    if (at_end && second_bytes <= self->limit - self->end) {
        memcpy(self->end, second, second_bytes);
        self->end += second_bytes;
        ky_retain(owner);
        ky_hold(call, slot, owner);
        return (void *)first;
    }
    char *data = ky_string_new(call, slot, first_bytes + second_bytes, at_end ? first_bytes / 2 : 0);
    if (data && first_bytes)
        memcpy(data, first, first_bytes);
    if (data && second_bytes)
        memcpy(data + first_bytes, second, second_bytes);
    return data;
}

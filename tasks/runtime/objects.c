/* Heap objects and their reference counts. */
#include <stdlib.h>
#include <string.h>

#include "core.h"

int64_t ky_live_count, ky_threaded_loops;

ky_object *ky_new(ky_call *call, ky_owner **slot, const ky_class *cls, int64_t bytes) {
    ky_object *object = malloc(bytes); /* calloc never takes glibc's fast path. */
    if (!object) {
        ky_fail_memory(call, bytes);
        return NULL;
    }
    *object = (ky_object){.owner.references = 1, .cls = cls};
    memset(object + 1, 0, bytes - sizeof *object);
    ky_count_live(1);
    ky_hold(call, slot, &object->owner);
    return object;
}

void ky_delete(ky_object *object) {
    free(object);
    ky_count_live(-1);
}

/* The threads of a loop share their call's owners. Otherwise only one thread can reach an owner. */
static int64_t count_references(ky_owner *owner, int64_t change) {
    if (__atomic_load_n(&ky_threaded_loops, __ATOMIC_RELAXED))
        return __atomic_add_fetch(&owner->references, change, __ATOMIC_ACQ_REL);
    return owner->references += change;
}

void ky_retain(ky_owner *owner) {
    if (owner && owner->references > 0)
        count_references(owner, 1);
}

void ky_drop(ky_call *call, ky_owner *owner) {
    if (owner && owner->references > 0 && !count_references(owner, -1))
        ((ky_object *)owner)->cls->destroy(call, (ky_object *)owner);
}

void ky_hold(ky_call *call, ky_owner **slot, ky_owner *owner) {
    ky_owner *previous = *slot;
    *slot = owner;
    ky_drop(call, previous);
}

void ky_release(ky_call *call, ky_owner **slots, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        ky_hold(call, slots + k, NULL);
}

/* Growing lists of fixed-width elements. */
#include <stdlib.h>
#include <string.h>

#include "core.h"

static void release_element(ky_call *call, ky_growing_list *self, int64_t index) {
    for (uint64_t owners = self->owners; owners; owners &= owners - 1)
        ky_drop(call, self->list.words[index * self->width + __builtin_ctzll(owners)].pointer);
}

ky_list *ky_list_new(ky_call *call, ky_owner **slot, int64_t width, uint64_t owners) {
    ky_growing_list *self = malloc(sizeof *self);
    if (!self) {
        ky_fail_memory(call, sizeof *self);
        return NULL;
    }
    *self = (ky_growing_list){.list.owner.references = 1, .width = width, .owners = owners};
    ky_count_live(1);
    ky_hold(call, slot, &self->list.owner);
    return &self->list;
}

int32_t ky_list_insert(ky_call *call, ky_list *list, int64_t index) {
    ky_growing_list *self = (ky_growing_list *)list;
    int64_t element_bytes = self->width * sizeof(ky_word);
    if (list->length == self->capacity) {
        int64_t capacity = self->capacity ? 2 * self->capacity : 8;
        /* The extra byte keeps realloc from freeing a list of None. */
        ky_word *words = realloc(list->words, capacity * element_bytes + 1);
        if (!words) {
            ky_fail_memory(call, capacity * element_bytes);
            return 1;
        }
        list->words = words;
        self->capacity = capacity;
    }
    ky_word *gap = list->words + index * self->width;
    if (index < list->length)
        memmove(gap + self->width, gap, (list->length - index) * element_bytes);
    if (self->width == 1)
        gap->integer = 0;
    else
        memset(gap, 0, element_bytes);
    list->length++;
    return 0;
}

void ky_list_delete(ky_call *call, ky_list *list, int64_t index) {
    ky_growing_list *self = (ky_growing_list *)list;
    release_element(call, self, index);
    ky_word *gap = list->words + index * self->width;
    if (index < --list->length)
        memmove(gap, gap + self->width, (list->length - index) * self->width * sizeof(ky_word));
}

void ky_list_free(ky_call *call, ky_list *list) {
    ky_growing_list *self = (ky_growing_list *)list;
    if (self->owners)
        for (int64_t index = 0; index < list->length; index++)
            release_element(call, self, index);
    free(list->words);
    free(self);
    ky_count_live(-1);
}

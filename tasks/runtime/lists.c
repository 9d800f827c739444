/* Growing lists of fixed-width elements. */
#include <stdlib.h>
#include <string.h>

#include "core.h"

static int64_t mask_count(int64_t width) { return (width + 63) / 64; }

static bool has_owners(const ky_growing_list *self) { return self->owners[0] || self->width > 64; }

static void release_element(ky_call *call, ky_growing_list *self, int64_t index) {
    const ky_word *words = self->list.words + index * self->width;
    for (int64_t k = 0; k < mask_count(self->width); k++)
        for (uint64_t owners = self->owners[k]; owners; owners &= owners - 1)
            ky_drop(call, words[64 * k + __builtin_ctzll(owners)].pointer);
}

static void destroy_list(ky_call *call, ky_object *object) {
    ky_growing_list *self = (ky_growing_list *)object;
    if (has_owners(self))
        for (int64_t index = 0; index < self->list.length; index++)
            release_element(call, self, index);
    free(self->list.words);
    ky_delete(object);
}

static const ky_class list_class = {"list", destroy_list};

ky_list *ky_list_new(ky_call *call, ky_owner **slot, int64_t width, uint64_t owners) {
    int64_t bytes = sizeof(ky_growing_list) + mask_count(width) * sizeof owners;
    ky_growing_list *self = (ky_growing_list *)ky_new(call, slot, &list_class, bytes);
    if (self) {
        self->width = width;
        self->owners[0] = owners;
    }
    return (ky_list *)self;
}

static void destroy_single(ky_call *call, ky_object *object) {
    release_element(call, (ky_growing_list *)object, 0);
    ky_delete(object);
}

ky_list *ky_list_single(ky_call *call, ky_owner **slot, int64_t width, uint64_t owners) {
    static const ky_class single_class = {"instance", destroy_single};
    int64_t bytes = sizeof(ky_growing_list) + mask_count(width) * sizeof owners + width * sizeof(ky_word);
    ky_growing_list *self = (ky_growing_list *)ky_new(call, slot, &single_class, bytes);
    if (self) {
        self->width = width;
        self->owners[0] = owners;
        self->list.length = self->capacity = 1;
        self->list.words = (ky_word *)(self->owners + mask_count(width));
    }
    return (ky_list *)self;
}

void ky_list_own(ky_list *list, int64_t word) {
    if (list)
        ((ky_growing_list *)list)->owners[word / 64] |= (uint64_t)1 << word % 64;
}

static bool resize(ky_growing_list *self, int64_t capacity) {
    int64_t bytes;
    if (capacity > KY_MAX_EXTENT || __builtin_mul_overflow(capacity, self->width * sizeof(ky_word), &bytes))
        return false;
    /* The extra byte keeps realloc from freeing a list of None. */
    ky_word *words = realloc(self->list.words, bytes + 1);
    if (!words)
        return false;
    self->list.words = words;
    self->capacity = capacity;
    return true;
}

int32_t ky_list_reserve(ky_call *call, ky_list *list, int64_t count, int64_t times) {
    ky_growing_list *self = (ky_growing_list *)list;
    int64_t needed;
    if (count <= 0 || times <= 0)
        return 0;
    if (!__builtin_mul_overflow(count, times, &needed) && !__builtin_add_overflow(needed, list->length, &needed)) {
        /* Growing by a factor keeps a run of small additions linear. If double is refused, an eighth more may fit. */
        int64_t doubled = self->capacity ? 2 * self->capacity : 8, least = self->capacity + self->capacity / 8;
        if (needed <= self->capacity || (doubled > needed && resize(self, doubled)) ||
            resize(self, needed > least ? needed : least))
            return 0;
    }
    ky_fail(call, "builtins:MemoryError\0\0Unable to allocate a list of this length\x1e");
    return 1;
}

int32_t ky_list_insert(ky_call *call, ky_list *list, int64_t index) {
    ky_growing_list *self = (ky_growing_list *)list;
    int64_t element_bytes = self->width * sizeof(ky_word);
    if (list->length == self->capacity && ky_list_reserve(call, list, 1, 1))
        return 1;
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
    if (has_owners(self))
        release_element(call, self, index);
    ky_word *gap = list->words + index * self->width;
    if (index < --list->length)
        memmove(gap, gap + self->width, (list->length - index) * self->width * sizeof(ky_word));
}

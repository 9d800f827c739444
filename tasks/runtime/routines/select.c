/* Finding the items that a sort would put at two neighbouring places, in linear time: for medians and quantiles. */
#include <string.h>

#include "routines.h"

/* A range of up to this many items is sorted. */
#define FEW 48
/* After this many splits the pivots have been very unlucky, and a sort bounds the time. */
#define MAX_SPLITS 24

int32_t ky_numpy_sort(ky_call *call, int64_t dtype, int64_t stable, int64_t n, void *values);

/* Move the items that pass a test to the front, and count them. No branch depends on the test. */
#define MOVE_TO_FRONT(type, test) \
    for (int64_t k = 0; k < n; k++) { \
        type item = items[k]; \
        items[k] = items[count], items[count] = item; \
        count += test; \
    }

#define DEFINE_SPLIT(type) \
    static int64_t split_##type(void *values, int64_t n, const void *given, bool or_equal) { \
        type *items = values, pivot; \
        memcpy(&pivot, given, sizeof pivot); \
        int64_t count = 0; \
        if (or_equal) MOVE_TO_FRONT(type, item <= pivot) \
        else MOVE_TO_FRONT(type, item < pivot) \
        return count; \
    }

DEFINE_SPLIT(int8_t)
DEFINE_SPLIT(int16_t)
DEFINE_SPLIT(int32_t)
DEFINE_SPLIT(int64_t)
DEFINE_SPLIT(uint8_t)
DEFINE_SPLIT(uint16_t)
DEFINE_SPLIT(uint32_t)
DEFINE_SPLIT(uint64_t)
DEFINE_SPLIT(float)
DEFINE_SPLIT(double)

#define KIND(type) {sizeof(type), split_##type}
static const struct {
    int64_t size;
    int64_t (*split)(void *values, int64_t n, const void *pivot, bool or_equal);
} kinds[] = {
    [KY_BOOLEAN] = KIND(uint8_t), [KY_INT8] = KIND(int8_t),     [KY_INT16] = KIND(int16_t),
    [KY_INT32] = KIND(int32_t),   [KY_INT64] = KIND(int64_t),   [KY_UINT8] = KIND(uint8_t),
    [KY_UINT16] = KIND(uint16_t), [KY_UINT32] = KIND(uint32_t), [KY_UINT64] = KIND(uint64_t),
    [KY_FLOAT32] = KIND(float),   [KY_FLOAT64] = KIND(double),
};

static int64_t rough_root(int64_t n) { return (int64_t)1 << (63 - __builtin_clzll((uint64_t)n)) / 2; }

/* Put the places from `first` to `last` in order. */
static int32_t settle(ky_call *call, int64_t dtype, char *values, int64_t n, int64_t first, int64_t last, int splits) {
    int64_t size = kinds[dtype].size;
    for (; n > FEW && splits > 0; splits--) {
        /* The pivot comes from a sample, at a rank that very likely leaves the wanted places on the shorter side. */
        int64_t samples = rough_root(n), step = n / samples, margin = rough_root(samples);
        for (int64_t k = 1; k < samples; k++)
            for (char *x = values + k * size, *y = values + k * step * size, *end = x + size; x < end; x++, y++) {
                char byte = *x;
                *x = *y, *y = byte;
            }
        int64_t rank = first / step + (first < n / 2 ? margin : -margin);
        rank = rank < 0 ? 0 : rank < samples ? rank : samples - 1;
        if (settle(call, dtype, values, samples, rank, rank, splits)) return 1;

        char pivot[8];
        memcpy(pivot, values + rank * size, (size_t)size);
        int64_t below = kinds[dtype].split(values, n, pivot, false);
        if (below == 0) { /* The pivot is the least item, so those that equal it are in order once they are in front. */
            below = kinds[dtype].split(values, n, pivot, true);
            if (last < below) return 0;
        } else if (last < below) {
            n = below;
            continue;
        } else if (first < below && settle(call, dtype, values, below, first, below - 1, splits - 1)) {
            return 1;
        }
        values += below * size, n -= below, last -= below;
        first = first > below ? first - below : 0;
    }
    return ky_numpy_sort(call, dtype, false, n, values);
}

/* Put at `rank`, and at the next place if there is one, what a sort would. The items are real, and none is NaN. */
int32_t ky_select(ky_call *call, int64_t dtype, int64_t rank, int64_t n, void *values) {
    return settle(call, dtype, values, n, rank, rank + 1 < n ? rank + 1 : rank, MAX_SPLITS);
}

#define NANS_LAST(type) \
    { \
        type *items = values; \
        int64_t count = 0, numbers = 0; \
        for (int64_t k = 0; k < n; k++) numbers += items[k] == items[k]; \
        if (numbers < n) MOVE_TO_FRONT(type, item == item) \
    }

/* For floats. */
int32_t ky_nans_last(ky_call *call, int64_t dtype, int64_t n, void *values) {
    (void)call;
    if (dtype == KY_FLOAT32) NANS_LAST(float)
    else NANS_LAST(double)
    return 0;
}

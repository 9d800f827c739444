/* Moving array elements whose size alone is known. */
#ifndef KY_ITEMS_H
#define KY_ITEMS_H

#include <stdint.h>

typedef struct {
    uint32_t halves[2];
} eight_bytes; /* as loosely aligned as a complex64 */
typedef struct {
    uint64_t halves[2];
} sixteen_bytes;

#define BY_SIZE(itemsize, work) \
    switch (itemsize) { \
    case 1: work(uint8_t); break; \
    case 2: work(uint16_t); break; \
    case 4: work(uint32_t); break; \
    case 8: work(eight_bytes); break; \
    case 16: work(sixteen_bytes); break; \
    }

#endif

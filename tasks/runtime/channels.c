/* Copying between pixels, whose few channels are adjacent, and planes. With the number of channels a constant, the
 * compiler does it in vectors. */
#include "kernelyard.h"

#define MOVE(type, channels) \
    for (int64_t k = 0; to_planes && k < pixels; k++) \
        for (int64_t c = 0; c < channels; c++) ((type *)to)[c * pixels + k] = ((const type *)from)[k * channels + c]; \
    for (int64_t k = 0; !to_planes && k < pixels; k++) \
        for (int64_t c = 0; c < channels; c++) ((type *)to)[k * channels + c] = ((const type *)from)[c * pixels + k]

#define BY_CHANNELS(type) \
    switch (channels) { \
    case 2: MOVE(type, 2); break; \
    case 3: MOVE(type, 3); break; \
    case 4: MOVE(type, 4); break; \
    }

/* For 2 to 4 channels, of at most 4 bytes each. Both sides are contiguous, and they do not overlap. */
int32_t ky_move_channels(ky_call *call, int64_t itemsize, int64_t to_planes, int64_t pixels, int64_t channels,
                         const void *restrict from, void *restrict to) {
    (void)call;
    switch (itemsize) {
    case 1: BY_CHANNELS(uint8_t) break;
    case 2: BY_CHANNELS(uint16_t) break;
    case 4: BY_CHANNELS(uint32_t) break;
    }
    return 0;
}

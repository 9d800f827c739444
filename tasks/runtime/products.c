/* Products of real matrices so small that plain loops finish before BLAS has started. */
#include "kernelyard.h"

/* As many of a row's entries as fill runs of this width, each run in a vector. */
#define RUNS(type, width) \
    for (; j + width <= columns && (width == 1 || b_column == 1); j += width) { \
        typedef type run __attribute__((ext_vector_type(width), aligned(sizeof(type)))); \
        run total = 0; \
        _Pragma("clang loop vectorize(disable) unroll(disable)") for (int64_t k = 0; k < inner; k++) \
            total += ((const type *)a)[i * a_row + k * a_column] * *(const run *)((const type *)b + k * b_row + j * b_column); \
        *(run *)((type *)out + i * columns + j) = total; \
    }

#define PRODUCT(type) \
    for (int64_t i = 0, j = 0; i < rows; i++, j = 0) { \
        if (columns >= 4) { \
            RUNS(type, 8) \
            RUNS(type, 4) \
        } \
        RUNS(type, 1) \
    }

/* The arguments are those of ky_numpy_matmul. */
int32_t ky_small_matmul(ky_call *call, int64_t dtype, int64_t rows, int64_t inner, int64_t columns, const void *a,
                        int64_t a_row, int64_t a_column, const void *b, int64_t b_row, int64_t b_column, void *out) {
    (void)call;
    if (dtype == KY_FLOAT32) {
        PRODUCT(float)
    } else {
        PRODUCT(double)
    }
    return 0;
}

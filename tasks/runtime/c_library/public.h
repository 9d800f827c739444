#ifndef KERNELYARD_COMMON_1
#define KERNELYARD_COMMON_1

/* What a kernel returns: KY_OK, or the nearest of these to the exception that it would raise in Python. */
typedef enum ky_status {
    KY_OK,
    KY_OTHER_ERROR,
    KY_VALUE_ERROR,
    KY_TYPE_ERROR,
    KY_INDEX_ERROR,
    KY_OVERFLOW_ERROR,
    KY_ZERO_DIVISION_ERROR,
    KY_ASSERTION_ERROR,
    KY_MEMORY_ERROR,
    KY_RECURSION_ERROR
} ky_status;

/* Filled in when a kernel fails, unless it is NULL. Both strings are UTF-8, and are cut short if need be. */
typedef struct ky_error {
    char type[64]; /* the exception's class */
    char message[448];
} ky_error;

typedef struct ky_complex64 {
    float real, imag;
} ky_complex64;

typedef struct ky_complex128 {
    double real, imag;
} ky_complex128;

#endif

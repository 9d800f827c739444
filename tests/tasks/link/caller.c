/* Calls the handmade kernels' C library. It is valid as both C99 and C++. */
#include <assert.h>
#include <complex.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define n 100 /* as a caller might, and as some parameters are called */

#include "hand.h"
#include "hand.h"
#include "other.h"

static ky_float64_1d vector(double *data, int64_t length, int64_t stride) {
    ky_float64_1d made = {data, {length}, {stride}, NULL};
    return made;
}

static void scalars(void) {
    double real;
    int64_t a, b;
    int8_t small;
    ky_complex64 given = {1, 2}, complex_result;
    assert(hand_root(9, &real, NULL) == KY_OK && real == 3);
    assert(other_root(4, &real, NULL) == KY_OK && real == 2);
    assert(!hand_echo_int8(-3, &small, NULL) && small == -3);
    assert(!hand_echo_complex64(given, &complex_result, NULL) && complex_result.real == 1 && complex_result.imag == 2);
    assert(!hand_binding(1, 2, 0.5, &a, NULL, &real, NULL) && a == 1 && real == 0.5);
    assert(!hand_by_scalar_int8(0, &a, NULL) && !hand_by_scalar_float(0, &b, NULL) && a == 0 && b == 2);
    assert(!hand_grouped(&a, NULL) && !hand_fast_grouped(&b, NULL) && a == 0 && b == 1);
    assert(!hand_gru00f6u00dfe(1, 2, 3, NULL, NULL, &a, NULL) && a == 3);
}

static void arrays(void) {
    double x[] = {1, 2, 3, 4}, y[] = {1, 1, 1, 1}, sum;
    ky_float64_1d first, second, third;
    ky_float64_2d matrix;
    bool present;
    assert(!hand_total(vector(x, 2, 2), &sum, NULL) && sum == 4);
    assert(!hand_total(vector(NULL, 0, 1), &sum, NULL) && sum == 0);
    assert(!hand_accumulate(vector(x, 4, 1), vector(y, 4, 1), NULL) && y[3] == 5);
    assert(!hand_reverse(vector(x, 4, 1), &first, NULL) && first.data == x + 3 && first.strides[0] == -1);
    assert(!first.owner && !hand_constant(&first, NULL) && first.data[2] == 3 && !first.owner);

    assert(!hand_zeros(2, 3, &matrix, NULL) && matrix.shape[1] == 3 && matrix.strides[0] == 3 && matrix.data[5] == 0);
    hand_release(matrix.owner);
    assert(!hand_shared(3, &first, NULL, &third, NULL));
    hand_release(first.owner);
    assert(third.shape[0] == 2 && third.data[1] == 2);
    hand_release(third.owner);
    assert(!hand_maybe(2, &present, NULL, &second, NULL) && present && second.data[1] == 1);
    hand_release(second.owner);
    assert(!hand_maybe(-1, &present, NULL, &second, NULL) && !present && !second.owner);
    hand_release(second.owner);
}

static ky_error error;

static void show(ky_status status, ky_status expected) {
    assert(status == expected);
    printf("%s: %s\n", error.type, error.message);
}

int main(void) {
    double x[] = {1, 2, 3, 4};
    scalars();
    arrays();
    assert(hand_root(-1, NULL, NULL) == KY_VALUE_ERROR);
    show(hand_fail(0, &error), KY_INDEX_ERROR);
    show(hand_fail(1, &error), KY_OTHER_ERROR);
    show(hand_fail(2, &error), KY_VALUE_ERROR);
    show(hand_fail(3, &error), KY_ASSERTION_ERROR);
    show(hand_descend(-1, NULL, &error), KY_RECURSION_ERROR);
    show(hand_total(vector(x, -1, 1), NULL, &error), KY_VALUE_ERROR);
    show(hand_total(vector(NULL, 1, 1), NULL, &error), KY_VALUE_ERROR);
    show(hand_accumulate(vector(x, 2, 1), vector(x, 2, 2), &error), KY_TYPE_ERROR);
    return 0;
}

/* An extension module that says which x86-64 level both the CPU and the operating system support. It is compiled for
 * the lowest, so that it runs before any code that might not. */
#include <cpuid.h>
#include <stddef.h>

#include "../python/cpython.h"

/* The registers that the operating system saves on a context switch, as bits of XCR0. */
#define SAVES_YMM 0x06
#define SAVES_ZMM 0xe6

typedef struct {
    unsigned a, b, c, d;
} registers;

static registers leaf(unsigned number) {
    registers found = {0};
    __get_cpuid_count(number, 0, &found.a, &found.b, &found.c, &found.d);
    return found;
}

static bool has(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static int count_levels(void) {
    unsigned basic = leaf(1).c, structured = leaf(7).b, extended = leaf(0x80000001).c;
    if (!has(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) ||
        !has(extended, bit_LAHF_LM))
        return 1;
    if (!has(basic, bit_OSXSAVE | bit_AVX | bit_F16C | bit_FMA | bit_MOVBE) || !has(extended, bit_LZCNT) ||
        !has(structured, bit_AVX2 | bit_BMI | bit_BMI2) || !has(saved_registers(), SAVES_YMM))
        return 2;
    if (!has(structured, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL) ||
        !(has(saved_registers(), SAVES_ZMM) || ky_enables_avx512_on_demand()))
        return 3;
    return 4;
}

/* levels() -> how many of the architecture's targets run here, counting from the most portable */
static PyObject *levels(PyObject *module, PyObject *unused) { return PyLong_FromLongLong(count_levels()); }

static PyMethodDef methods[] = {{"levels", levels, METH_NOARGS, NULL}, {0}};
static PyModuleDef definition = {.head.references = 1, .name = "probe", .methods = methods};

__attribute__((visibility("default"))) PyObject *ky_initialize(void) { return PyModuleDef_Init(&definition); }

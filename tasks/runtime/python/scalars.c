/* Numbers between Python's objects and a kernel's words. */
#include <string.h>

#include "module.h"

/* A number converts within its kind and to later ones. */
typedef enum { BOOL, INTEGER, REAL, COMPLEX, NOT_A_NUMBER } kind;

static kind kind_of_dtype(int dtype) {
    return dtype == KY_BOOLEAN ? BOOL : dtype <= KY_UINT64 ? INTEGER : dtype <= KY_FLOAT64 ? REAL : COMPLEX;
}

static PyObject *python_type(kind of) {
    return of == REAL ? &PyFloat_Type : of == INTEGER ? &PyLong_Type : of == BOOL ? &PyBool_Type : &PyComplex_Type;
}

/* The type number of a NumPy scalar, or -1 for any other object. */
static int numpy_number(PyObject *value) {
    if (value->type == &PyLong_Type || value->type == &PyFloat_Type)
        return -1;
    for (int dtype = KY_COMPLEX128; dtype >= 0; dtype--)
        if (value->type == ky_numpy.descrs[dtype]->scalar_type)
            return ky_numpy.descrs[dtype]->number;
    if (!ky_is_instance(value, ky_numpy.scalar_type))
        return -1;
    PyArray_Descr *descr = ky_numpy.DescrFromScalar(value);
    if (!descr) {
        PyErr_Clear();
        return -1;
    }
    int number = descr->number;
    Py_DecRef(&descr->head);
    return number;
}

static kind kind_of_value(PyObject *value, int number) {
    if (ky_dtype_of(number) >= 0)
        return kind_of_dtype(ky_dtype_of(number));
    if (number == NPY_HALF || number == NPY_LONGDOUBLE)
        return REAL;
    if (number >= 0)
        return number == NPY_CLONGDOUBLE ? COMPLEX : NOT_A_NUMBER;
    for (kind candidate = BOOL; candidate <= COMPLEX; candidate++)
        if (value->type == python_type(candidate))
            return candidate;
    kind found = INTEGER;
    while (found != NOT_A_NUMBER && !ky_is_instance(value, python_type(found)))
        found++;
    return found;
}

static PyObject *exact_type(const ky_type *type) {
    return type->kind == KY_WEAK ? python_type(kind_of_dtype(type->dtype)) : ky_numpy.descrs[type->dtype]->scalar_type;
}

/* An array without axes passes for a scalar. A subclass may mean more than its element, as a masked array does. */
static bool is_boxed(PyObject *value) {
    return value->type == ky_numpy.array_type && !((PyArrayObject *)value)->ndim;
}

bool ky_is_numpy_scalar(PyObject *value) {
    return is_boxed(value) || numpy_number(value) >= 0;
}

/* The dtype that Numba gives a number, or -1. */
static int numba_dtype(PyObject *value) {
    if (value->type == &PyLong_Type) {
        int overflow;
        PyLong_AsLongLongAndOverflow(value, &overflow);
        return overflow > 0 ? KY_UINT64 : KY_INT64;
    }
    if (value->type == &PyFloat_Type || value->type == &PyComplex_Type || value->type == &PyBool_Type)
        return value->type == &PyFloat_Type ? KY_FLOAT64 : value->type == &PyBool_Type ? KY_BOOLEAN : KY_COMPLEX128;
    return ky_dtype_of(numpy_number(value));
}

/* As in model/numba_typing.py. */
enum { PROMOTION = 1, SAFE = 1 << 8, UNSAFE = 1 << 16 };

int64_t ky_conversion_cost(const ky_type *type, PyObject *value) {
    int from = numba_dtype(value), to = type->dtype;
    if (from < 0 || from == to)
        return from < 0 ? SAFE : 0;
    kind source = kind_of_dtype(from), target = kind_of_dtype(to);
    int64_t bits = 8 * ky_itemsize(from), room = 8 * ky_itemsize(to) >> (target == COMPLEX);
    bool from_unsigned = source == INTEGER && from >= KY_UINT8, to_unsigned = target == INTEGER && to >= KY_UINT8;
    if (source == target && from_unsigned == to_unsigned)
        return from < to ? PROMOTION : UNSAFE;
    if (source == INTEGER && target >= REAL)
        return room == 64 || bits + from_unsigned <= 16 ? SAFE : UNSAFE;
    if (source == REAL)
        return target == COMPLEX && bits <= room ? SAFE : UNSAFE;
    return source == BOOL || (from_unsigned && target == INTEGER && bits < room) ? SAFE : UNSAFE;
}

ky_fit ky_scalar_fit(const ky_type *type, PyObject *value) {
    if (type->usage & KY_AS_NUMBA) {
        int dtype = numba_dtype(value);
        if (dtype == type->dtype)
            return KY_EXACT;
        if (type->usage & KY_CAST && dtype >= 0 && kind_of_dtype(dtype) != COMPLEX)
            return KY_CONVERTED;
        if (!(type->usage & KY_CAST) && ky_is_numpy_scalar(value)) /* Numba would compile for its own type. */
            return KY_UNFIT;
        if (value->type == exact_type(type)) /* An int beyond int64. */
            return KY_CONVERTED;
    }
    if (value->type == exact_type(type))
        return KY_EXACT;
    if (is_boxed(value)) {
        kind boxed = kind_of_value(value, ((PyArrayObject *)value)->descr->number);
        return boxed <= kind_of_dtype(type->dtype) ? KY_CONVERTED : KY_UNFIT;
    }
    int number = numpy_number(value);
    if (type->kind == KY_SCALAR && ky_dtype_of(number) == type->dtype)
        return KY_EXACT;
    return kind_of_value(value, number) <= kind_of_dtype(type->dtype) ? KY_CONVERTED : KY_UNFIT;
}

/* A NumPy scalar's value follows its header. */
#define VALUE(type, scalar) (*(const type *)((scalar) + 1))

static bool out_of_bounds(const ky_type *type, PyObject *value) {
    int bits = 8 * ky_itemsize(type->dtype);
    const char *format = type->kind == KY_WEAK      ? "integer %S out of bounds for a kernel's int, which has %d bits"
                         : type->dtype >= KY_UINT8 ? "integer %S out of bounds for uint%d"
                                                   : "integer %S out of bounds for int%d";
    PyObject *digits = PyObject_Str(value); /* Python refuses to spell an int of thousands of them. */
    if (digits)
        PyErr_Format(PyExc_OverflowError, format, digits, bits);
    else
        PyErr_Format(PyExc_OverflowError, "integer out of bounds for %d bits", bits);
    Py_DecRef(digits);
    return false;
}

/* Read a bool or an integer. Return false if it is beyond both int64 and uint64. */
static bool read_integer(PyObject *value, int number, __int128 *integer) {
    switch (ky_dtype_of(number)) {
    case KY_BOOLEAN: *integer = VALUE(uint8_t, value) != 0; return true;
    case KY_INT8: *integer = VALUE(int8_t, value); return true;
    case KY_INT16: *integer = VALUE(int16_t, value); return true;
    case KY_INT32: *integer = VALUE(int32_t, value); return true;
    case KY_INT64: *integer = VALUE(int64_t, value); return true;
    case KY_UINT8: *integer = VALUE(uint8_t, value); return true;
    case KY_UINT16: *integer = VALUE(uint16_t, value); return true;
    case KY_UINT32: *integer = VALUE(uint32_t, value); return true;
    case KY_UINT64: *integer = VALUE(uint64_t, value); return true;
    }
    int overflow;
    *integer = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow <= 0)
        return !overflow;
    *integer = PyLong_AsUnsignedLongLong(value);
    if (!PyErr_Occurred())
        return true;
    PyErr_Clear();
    return false;
}

bool ky_outline(PyObject *value, char letters[2]) {
    int number = numpy_number(value);
    __int128 integer = 0;
    if (ky_is_instance(value, ky_numpy.array_type)) {
        const PyArrayObject *array = (PyArrayObject *)value;
        int64_t size = 1, longest = 0;
        for (int axis = 0; axis < array->ndim; axis++) {
            size *= array->lengths[axis];
            longest = array->lengths[axis] > longest ? array->lengths[axis] : longest;
        }
        if (!array->ndim)
            return false;
        integer = size ? size : longest;
    } else if (kind_of_value(value, number) == REAL) {
        double size = __builtin_fabs(PyFloat_AsDouble(value));
        integer = size >= 0x1p16 && size < 0x1p64 ? (uint64_t)size : 0; /* As in shipped/scalar_sizes.py. */
    } else if (kind_of_value(value, number) <= INTEGER && !read_integer(value, number, &integer)) {
        return false;
    }
    uint64_t magnitude = integer < 0 ? -integer : integer;
    letters[0] = number;
    letters[1] = 2 * (magnitude ? 64 - __builtin_clzll(magnitude) : 0) + (integer < 0);
    return true;
}

static bool pack_integer(const ky_type *type, PyObject *value, int number, ky_word *word) {
    /* Numba reads a word of the type's sign, and then drops its high bits. */
    int bits = type->usage & KY_CAST ? 64 : 8 * ky_itemsize(type->dtype);
    __int128 integer, least = type->dtype >= KY_UINT8 ? 0 : -((__int128)1 << (bits - 1));
    if (kind_of_value(value, number) == REAL) { /* Only a cast gets here. */
        double real = PyFloat_AsDouble(value);
        if (type->dtype != KY_BOOLEAN && !(real >= -0x1p63 && real < 0x1p64))
            return out_of_bounds(type, value);
        integer = type->dtype == KY_BOOLEAN ? real != 0 : real < 0 ? (__int128)(int64_t)real : (uint64_t)real;
    } else if (!read_integer(value, number, &integer)) {
        return out_of_bounds(type, value);
    }
    if (type->dtype == KY_BOOLEAN)
        integer = integer != 0;
    if (integer < least || integer - least >= (__int128)1 << bits)
        return out_of_bounds(type, value);
    word->integer = integer; /* on a little-endian machine, a narrower type is at the word's start */
    return true;
}

static void store_real(ky_word *word, bool single, double value) {
    float narrow = value;
    if (single)
        memcpy(word, &narrow, sizeof narrow);
    else
        word->real = value;
}

/* NumPy rounds its own integers to float32 in one step, and Python's by way of float64. */
static double round_numpy_integer(PyObject *value, int number, bool single) {
    __int128 integer;
    read_integer(value, number, &integer);
    if (single)
        return integer < 0 ? (float)(int64_t)integer : (float)(uint64_t)integer;
    return integer < 0 ? (double)(int64_t)integer : (double)(uint64_t)integer;
}

static bool read_parts(PyObject *value, int number, bool single, double parts[2]) {
    kind from = kind_of_value(value, number);
    parts[1] = 0;
    if (number >= 0 && from <= INTEGER) {
        parts[0] = round_numpy_integer(value, number, single);
    } else if (from != COMPLEX) {
        parts[0] = from == REAL ? PyFloat_AsDouble(value) : PyLong_AsDouble(value);
        return parts[0] != -1 || !PyErr_Occurred();
    } else {
        PyObject *plain = PyObject_CallMethod(value, "__complex__", NULL);
        if (!plain)
            return false;
        parts[0] = PyComplex_RealAsDouble(plain);
        parts[1] = PyComplex_ImagAsDouble(plain);
        Py_DecRef(plain);
    }
    return true;
}

static bool convert(const ky_type *type, PyObject *value, ky_word *words) {
    int number = numpy_number(value);
    if (type->dtype <= KY_UINT64)
        return pack_integer(type, value, number, words);
    bool single = type->dtype == KY_FLOAT32 || type->dtype == KY_COMPLEX64;
    double parts[2];
    if (!read_parts(value, number, single, parts))
        return false;
    for (int k = 0; k < type->words; k++)
        store_real(words + k, single, parts[k]);
    return true;
}

bool ky_pack_scalar(const ky_type *type, PyObject *value, ky_word *words) {
    if (value->type == &PyFloat_Type && type->dtype == KY_FLOAT64) {
        words->real = PyFloat_AsDouble(value);
    } else if (value->type == &PyLong_Type && type->dtype == KY_INT64) {
        int overflow;
        words->integer = PyLong_AsLongLongAndOverflow(value, &overflow);
        return !overflow || convert(type, value, words);
    } else if (value->type == &PyComplex_Type && type->dtype == KY_COMPLEX128) {
        words[0].real = PyComplex_RealAsDouble(value);
        words[1].real = PyComplex_ImagAsDouble(value);
    } else if (value->type == ky_numpy.descrs[type->dtype]->scalar_type) {
        int64_t part = ky_itemsize(type->dtype) / type->words;
        for (int k = 0; k < type->words; k++)
            memcpy(words + k, &VALUE(char, value) + k * part, part);
    } else if (is_boxed(value)) {
        const PyArrayObject *array = (PyArrayObject *)value;
        PyObject *element = ky_numpy.Scalar(array->data, array->descr, value);
        bool packed = element && ky_pack_scalar(type, element, words);
        Py_DecRef(element);
        return packed;
    } else {
        return convert(type, value, words);
    }
    return true;
}

static double single_in(const ky_word *word) {
    float single;
    memcpy(&single, word, sizeof single);
    return single;
}

PyObject *ky_unpack_scalar(const ky_type *type, const ky_word *words) {
    if (type->kind == KY_WEAK || type->usage & KY_AS_NUMBA) {
        switch (type->dtype) {
        case KY_BOOLEAN: return PyBool_FromLong(*(const uint8_t *)words);
        case KY_INT8: return PyLong_FromLongLong((int8_t)words->integer);
        case KY_INT16: return PyLong_FromLongLong((int16_t)words->integer);
        case KY_INT32: return PyLong_FromLongLong((int32_t)words->integer);
        case KY_UINT8: return PyLong_FromLongLong((uint8_t)words->integer);
        case KY_UINT16: return PyLong_FromLongLong((uint16_t)words->integer);
        case KY_UINT32: return PyLong_FromLongLong((uint32_t)words->integer);
        case KY_FLOAT32: return PyFloat_FromDouble(single_in(words));
        case KY_COMPLEX64: return PyComplex_FromDoubles(single_in(words), single_in(words + 1));
        case KY_INT64: return PyLong_FromLongLong(words->integer);
        case KY_UINT64: return PyLong_FromUnsignedLongLong(words->integer);
        case KY_FLOAT64: return PyFloat_FromDouble(words->real);
        default: return PyComplex_FromDoubles(words[0].real, words[1].real);
        }
    }
    float parts[2];
    if (type->dtype == KY_COMPLEX64)
        for (int k = 0; k < 2; k++)
            memcpy(parts + k, words + k, sizeof(float));
    return ky_numpy.Scalar(type->dtype == KY_COMPLEX64 ? (void *)parts : words, ky_numpy.descrs[type->dtype], NULL);
}

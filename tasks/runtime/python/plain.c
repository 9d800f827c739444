/* Kernels as plain C functions, such as double f(double), for SciPy and Numba to call.
 *
 * Compiling a wrapper for each would slow every link. Each has only a thunk, which names its variant and jumps to
 * ky_plain_entry. That saves the argument registers, and the variant's types say which of them mean something. */
#include <math.h>
#include <string.h>

#include "module.h"

#if KY_POSITIONAL_REGISTERS
#define INTEGER_REGISTERS 4
#define REAL_REGISTERS 4
/* A caller leaves 32 bytes for the callee, below the arguments on the stack. */
__asm__(KY_DEFINE(ky_plain_entry) ".seh_proc ky_plain_entry\n"
        "sub $104, %rsp\n.seh_stackalloc 104\n.seh_endprologue\n"
        "mov %rcx, 32(%rsp)\nmov %rdx, 40(%rsp)\nmov %r8, 48(%rsp)\nmov %r9, 56(%rsp)\n"
        ".irp k, 0, 1, 2, 3\nmovq %xmm\\k, 64 + 8 * \\k(%rsp)\n.endr\n"
        "mov %r10, %rcx\nlea 32(%rsp), %rdx\nlea 144(%rsp), %r8\n"
        "call ky_call_plainly\n"
        "movq %rax, %xmm0\n"
        "add $104, %rsp\nret\n.seh_endproc");
#elif defined(__x86_64__)
#define INTEGER_REGISTERS 6
#define REAL_REGISTERS 8
__asm__(KY_DEFINE(ky_plain_entry) ".cfi_startproc\n"
        "sub $120, %rsp\n.cfi_adjust_cfa_offset 120\n"
        "mov %rdi, (%rsp)\nmov %rsi, 8(%rsp)\nmov %rdx, 16(%rsp)\nmov %rcx, 24(%rsp)\n"
        "mov %r8, 32(%rsp)\nmov %r9, 40(%rsp)\n"
        ".irp k, 0, 1, 2, 3, 4, 5, 6, 7\nmovq %xmm\\k, 48 + 8 * \\k(%rsp)\n.endr\n"
        "mov %r10, %rdi\nmov %rsp, %rsi\nlea 128(%rsp), %rdx\n"
        "call " KY_SYMBOL(ky_call_plainly) "\n"
        "movq %rax, %xmm0\n"
        "add $120, %rsp\n.cfi_adjust_cfa_offset -120\nret\n.cfi_endproc");
#elif defined(__aarch64__)
#define INTEGER_REGISTERS 8
#define REAL_REGISTERS 8
__asm__(KY_DEFINE(ky_plain_entry) ".cfi_startproc\n"
        "stp x29, x30, [sp, #-144]!\n.cfi_def_cfa_offset 144\n.cfi_offset x29, -144\n.cfi_offset x30, -136\n"
        "mov x29, sp\n"
        ".irp k, 0, 1, 2, 3, 4, 5, 6, 7\nstr x\\k, [sp, #16 + 8 * \\k]\nstr d\\k, [sp, #80 + 8 * \\k]\n.endr\n"
        "mov x0, x9\nadd x1, sp, #16\nadd x2, sp, #144\n"
        "bl " KY_SYMBOL(ky_call_plainly) "\n"
        "fmov d0, x0\n"
        "ldp x29, x30, [sp], #144\n.cfi_def_cfa_offset 0\nret\n.cfi_endproc");
#endif

typedef struct {
    ky_word integers[INTEGER_REGISTERS], reals[REAL_REGISTERS];
} registers;

typedef struct {
    const registers *saved;
    const char *stack;
    int integers, reals;
} reader;

/* An argument takes the next register of its class, or else the next word of the stack. With KY_POSITIONAL_REGISTERS
 * it uses up a register of the other class too. With KY_PACKED_STACK it takes only its own size, aligned to that. */
static ky_word read_argument(reader *from, ky_dtype dtype) {
    bool is_real = dtype >= KY_FLOAT32;
    int position = is_real ? from->reals++ : from->integers++;
    if (KY_POSITIONAL_REGISTERS)
        from->integers = from->reals = position + 1;
    if (position < (is_real ? REAL_REGISTERS : INTEGER_REGISTERS))
        return is_real ? from->saved->reals[position] : from->saved->integers[position];
    size_t bytes = KY_PACKED_STACK ? ky_itemsize(dtype) : sizeof(ky_word);
    ky_word word = {0};
    from->stack += -(uintptr_t)from->stack % bytes;
    memcpy(&word, from->stack, bytes);
    from->stack += bytes;
    return word;
}

static bool read_array(ky_call *call, const ky_type *type, reader *from, ky_word *words) {
    static ky_owner borrowed = {KY_BORROWED, 0};
    words[0].pointer = &borrowed;
    words[1] = read_argument(from, KY_INT64);
    ky_word *lengths = words + 2, *strides = lengths + type->count;
    for (int axis = 0; axis < type->count; axis++) {
        lengths[axis] = read_argument(from, KY_INT64);
        if (!ky_check_length(call, lengths[axis].integer))
            return false;
    }
    for (int axis = 0; axis < type->count && type->layout == 'A'; axis++)
        strides[axis] = read_argument(from, KY_INT64);
    return true;
}

/* By the address of the variant. */
static PyObject *kernels;

static void report(const ky_variant *variant, const ky_state *state) {
    int lock = PyGILState_Ensure();
    PyObject *key = PyLong_FromLongLong((intptr_t)variant), *kernel = key ? PyDict_GetItem(kernels, key) : NULL;
    if (kernel)
        ky_raise(kernel, state);
    PyErr_WriteUnraisable(kernel);
    Py_DecRef(key);
    PyGILState_Release(lock);
}

/* The result's bits, which ky_plain_entry returns in a register of each class. */
static int64_t widen(const ky_type *type, ky_word word) {
    int unused = 64 - 8 * ky_itemsize(type->dtype);
    uint64_t raised = (uint64_t)word.integer << unused;
    return type->dtype >= KY_INT8 && type->dtype <= KY_INT64 ? (int64_t)raised >> unused : (int64_t)(raised >> unused);
}

static ky_word failure(const ky_type *type) {
    ky_word word = {0};
    if (type->dtype == KY_FLOAT64)
        word.real = NAN;
    else if (type->dtype == KY_FLOAT32)
        memcpy(&word, &(float){NAN}, sizeof(float));
    return word;
}

int64_t ky_call_plainly(const ky_variant *variant, const registers *saved, const char *stack) {
    const ky_type *parameters = ky_follow(&variant->parameters), *result = ky_follow(&variant->result);
    ky_word arguments[parameters->words + 1], *next = arguments, returned[result->words + 1];
    memset(returned, 0, sizeof returned);
    reader from = {saved, stack, 0, 0};
    ky_state state;
    ky_begin(&state, variant->flags & KY_RECURSIVE);
    bool fine = true;
    for (const ky_type *type = parameters; fine && type < parameters + parameters->nodes; type++) {
        if (type->kind == KY_ARRAY)
            fine = read_array(&state.call, type, &from, next);
        else if (type->kind == KY_WEAK || type->kind == KY_SCALAR)
            *next = read_argument(&from, type->dtype);
        next += type->kind == KY_TUPLE ? 0 : type->words;
    }
    fine = fine && !((ky_entry *)ky_follow(&variant->entry))(&state.call, arguments, returned);
    bool is_union = result->kind == KY_UNION;
    fine = fine && (!is_union || ky_promote(&state.call, result, returned));
    ky_end(&state);
    if (!fine)
        report(variant, &state);
    return widen(result, fine ? returned[is_union] : failure(result));
}

PyObject *ky_plain_address(PyObject *kernel, const ky_variant *variant) {
    if (!variant->plain)
        return PyErr_Format(PyExc_TypeError, "this signature is not that of a plain C function");
    if (!kernels && !(kernels = PyDict_New()))
        return NULL;
    PyObject *key = PyLong_FromLongLong((intptr_t)variant);
    bool stored = key && !PyDict_SetItem(kernels, key, kernel);
    Py_DecRef(key);
    return stored ? PyLong_FromUnsignedLongLong((uintptr_t)ky_follow(&variant->plain)) : NULL;
}

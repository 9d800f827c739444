/* Kernels as plain C functions, such as double f(double), for SciPy and Numba to call.
 *
 * Compiling a wrapper for each would slow every link. Each has only a thunk, which names its variant and jumps to
 * ky_plain_entry. That saves the argument registers, and the variant's types say which of them mean something. */
#include <math.h>
#include <string.h>

#include "module.h"

#if defined(__x86_64__)
#define INTEGER_REGISTERS 6
__asm__(".text\n.globl ky_plain_entry\n.hidden ky_plain_entry\n.type ky_plain_entry, @function\n"
        "ky_plain_entry: .cfi_startproc\n"
        "sub $120, %rsp\n.cfi_adjust_cfa_offset 120\n"
        "mov %rdi, (%rsp)\nmov %rsi, 8(%rsp)\nmov %rdx, 16(%rsp)\nmov %rcx, 24(%rsp)\n"
        "mov %r8, 32(%rsp)\nmov %r9, 40(%rsp)\n"
        ".irp k, 0, 1, 2, 3, 4, 5, 6, 7\nmovq %xmm\\k, 48 + 8 * \\k(%rsp)\n.endr\n"
        "mov %r10, %rdi\nmov %rsp, %rsi\nlea 128(%rsp), %rdx\n"
        "call ky_call_plainly\n"
        "movq %rax, %xmm0\n"
        "add $120, %rsp\n.cfi_adjust_cfa_offset -120\nret\n.cfi_endproc");
#elif defined(__aarch64__)
#define INTEGER_REGISTERS 8
__asm__(".text\n.p2align 2\n.globl ky_plain_entry\n.hidden ky_plain_entry\n.type ky_plain_entry, %function\n"
        "ky_plain_entry: .cfi_startproc\n"
        "stp x29, x30, [sp, #-144]!\n.cfi_def_cfa_offset 144\n.cfi_offset x29, -144\n.cfi_offset x30, -136\n"
        "mov x29, sp\n"
        ".irp k, 0, 1, 2, 3, 4, 5, 6, 7\nstr x\\k, [sp, #16 + 8 * \\k]\nstr d\\k, [sp, #80 + 8 * \\k]\n.endr\n"
        "mov x0, x9\nadd x1, sp, #16\nadd x2, sp, #144\n"
        "bl ky_call_plainly\n"
        "fmov d0, x0\n"
        "ldp x29, x30, [sp], #144\n.cfi_def_cfa_offset 0\nret\n.cfi_endproc");
#endif

typedef struct {
    ky_word integers[INTEGER_REGISTERS], reals[8];
} registers;

/* On both architectures, what does not fit its class of register takes the next word of the stack. */
typedef struct {
    const registers *saved;
    const ky_word *stack;
    int integers, reals;
} reader;

static ky_word read_integer(reader *from) {
    return from->integers < INTEGER_REGISTERS ? from->saved->integers[from->integers++] : *from->stack++;
}

static ky_word read_real(reader *from) { return from->reals < 8 ? from->saved->reals[from->reals++] : *from->stack++; }

static bool read_array(ky_call *call, const ky_type *type, reader *from, ky_word *words) {
    static ky_owner borrowed = {KY_BORROWED, 0};
    words[0].pointer = &borrowed;
    words[1] = read_integer(from);
    ky_word *lengths = words + 2, *strides = lengths + type->count;
    for (int axis = 0; axis < type->count; axis++) {
        lengths[axis] = read_integer(from);
        if (!ky_check_length(call, lengths[axis].integer))
            return false;
    }
    for (int axis = 0; axis < type->count && type->layout == 'A'; axis++)
        strides[axis] = read_integer(from);
    return true;
}

/* By the address of the variant. */
static PyObject *kernels;

static void report(const ky_variant *variant, const ky_state *state) {
    int lock = PyGILState_Ensure();
    PyObject *key = PyLong_FromLong((long)variant), *kernel = key ? PyDict_GetItem(kernels, key) : NULL;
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

int64_t ky_call_plainly(const ky_variant *variant, const registers *saved, const ky_word *stack) {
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
            *next = type->dtype >= KY_FLOAT32 ? read_real(&from) : read_integer(&from);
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
    PyObject *key = PyLong_FromLong((long)variant);
    bool stored = key && !PyDict_SetItem(kernels, key, kernel);
    Py_DecRef(key);
    return stored ? PyLong_FromUnsignedLong((uintptr_t)ky_follow(&variant->plain)) : NULL;
}

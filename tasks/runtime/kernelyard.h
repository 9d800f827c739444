/* The convention between compiled kernels and the runtime. Nothing here needs Python. */
#ifndef KERNELYARD_H
#define KERNELYARD_H

#include <stdint.h>

/* No axis is longer, which lets the compiler prove that arithmetic on lengths does not overflow. */
#define KY_MAX_EXTENT ((int64_t)1 << 48)

typedef enum {
    KY_BOOLEAN, KY_INT8, KY_INT16, KY_INT32, KY_INT64, KY_UINT8, KY_UINT16, KY_UINT32, KY_UINT64,
    KY_FLOAT32, KY_FLOAT64, KY_COMPLEX64, KY_COMPLEX128
} ky_dtype;

/* The state of one call from outside. Kernels only read it. */
typedef struct ky_call {
    uintptr_t stack_limit; /* a recursive function whose frame is below this raises RecursionError */
    struct ky_leases *leases; /* NULL, unless it has drawn random numbers */
} ky_call;

/* The owner of a buffer's memory. Kernels read only `read_only`, and define one for each constant
 * array as {KY_IMMORTAL, 1}, with nothing after it. */
typedef struct ky_owner {
    int64_t references;
    int64_t read_only;
} ky_owner;

#define KY_IMMORTAL (-1) /* a constant array */
#define KY_BORROWED (-2) /* an argument; like a constant, it is neither counted nor freed */

/* Every owner with a positive count is the start of a heap object. */
typedef struct ky_object ky_object;

typedef struct ky_class {
    const char *name; /* for a debugger */
    /* Release what the object keeps, and free it. `call` is NULL once the call has ended. */
    void (*destroy)(ky_call *call, ky_object *object);
} ky_class;

struct ky_object {
    ky_owner owner;
    const ky_class *cls;
    void *wrapper; /* the caller's own: the Python object that it first made of this one, or NULL */
};

/* Arguments and results are flat runs of words.
 *
 *   real scalar     one word, with the value in its own C type at the word's start; a bool is a byte, 0 or 1
 *   complex scalar  two such words
 *   array           owner, address of its first element, each length, each stride in elements
 *   tuple           its items in order
 *   None            nothing
 *   optional        a bool, then the value's words, which mean nothing if it is false (their owners are immortal)
 *   union           a byte that says which member it holds, then the slots that `UnionType` describes
 *   list            its owner, a ky_list
 *   string          owner, address, length
 *   other objects   their parts in order
 *
 * A kernel computes the strides of a contiguous parameter itself. The caller owns one reference to each owner
 * among the results. */
typedef union {
    int64_t integer;
    double real;
    void *pointer;
} ky_word;

/* Returns 0, or 1 after ky_fail. */
typedef int32_t ky_entry(ky_call *call, const ky_word *arguments, ky_word *results);

/* Errors. `error` is three strings, each ended by NUL:
 *
 *   class   "module:name". A class of the user's own is followed by its nearest built-in base and its other ancestors,
 *           with colons between. An exception that Python raised has "!:!" and then all its classes.
 *   kinds   a letter for each further argument: i int64_t, u uint64_t, b int64_t holding a bool, d double,
 *           f double holding a float32
 *   text    the exception's arguments, each ended by '\x1e'. One is a template for Python's str.format with
 *           numbered fields, or '\x1f' and a number for that value itself, or '\x1d' and "module:name" for that
 *           Python object, such as a ufunc. A '^' after them all says that ky_set_cause came just before. */
#define KY_MAX_ERROR_VALUES 32
void ky_fail(ky_call *call, const char *error, ...);
/* Add a position to the traceback of the last failure, as that leaves a function. A position is "function:node" for a
 * statement, and then the same for each call that it was inlined at, with spaces between. */
void ky_trace(ky_call *call, const char *position);
/* ky_fail, and then ky_trace unless the position is NULL. */
void ky_fail_at(ky_call *call, const char *position, const char *error, ...);
/* Whether the last failure's spelling has one of these classes. Each is "module:name" and NUL, and the last is empty. */
int32_t ky_failure_is(ky_call *call, const char *classes);
/* Replace the slot's owner by a copy of the last failure and return it, or fail and return NULL. */
ky_object *ky_keep_failure(ky_call *call, ky_owner **slot);
/* Make that copy the last failure again. */
void ky_restore_failure(ky_call *call, const ky_object *kept);
/* Make that copy the cause of the next failure. */
void ky_set_cause(ky_call *call, ky_object *kept);

/* Memory. Each compiled function keeps the references that it owns in an array of slots, NULL when empty, and
 * releases them all when it fails. Every function here accepts a NULL owner. */

/* Replace the slot's owner by that of a new array with `ndim` int64_t lengths, and return its memory. Fail as
 * NumPy does, returning NULL, for a negative length, too large an array or no memory. */
void *ky_allocate(ky_call *call, ky_owner **slot, int64_t itemsize, int64_t zeroed, int64_t ndim, ...);
/* The same for two lengths and memory that is not zeroed, which is quicker. */
void *ky_allocate_matrix(ky_call *call, ky_owner **slot, int64_t itemsize, int64_t rows, int64_t columns);
/* Replace the slot's owner by a zeroed object of so many bytes, header included, and return it. Or fail, and return
 * NULL. Its class's `destroy` must end by calling ky_delete. */
ky_object *ky_new(ky_call *call, ky_owner **slot, const ky_class *cls, int64_t bytes);
void ky_delete(ky_object *object);
void ky_retain(ky_owner *owner);
/* Release what the slot holds, and let it take over one reference to `owner`. */
void ky_hold(ky_call *call, ky_owner **slot, ky_owner *owner);
/* Release `count` slots and empty them. */
void ky_release(ky_call *call, ky_owner **slots, int64_t count);

/* Lists. An element is `width` words. Bit k of `owners` says that its word k is an owner, to which the list
 * holds a reference. */
typedef struct ky_list {
    ky_object object;
    int64_t length;
    ky_word *words;
} ky_list;

/* Replace the slot's owner by an empty list and return it, or fail and return NULL. */
ky_list *ky_list_new(ky_call *call, ky_owner **slot, int64_t width, uint64_t owners);
/* The same for a list of one zeroed element, in one allocation. Its length must never change. */
ky_list *ky_list_single(ky_call *call, ky_owner **slot, int64_t width, uint64_t owners);
/* Mark another word as an owner, in a list that is new or is NULL. */
void ky_list_own(ky_list *list, int64_t word);
/* Make room for `times` runs of `count` more elements, or none if either is negative. Return 0, or 1 after failing. */
int32_t ky_list_reserve(ky_call *call, ky_list *list, int64_t count, int64_t times);
/* Open a zeroed element before `index`, 0 to length. Return 0, or 1 after failing. */
int32_t ky_list_insert(ky_call *call, ky_list *list, int64_t index);
/* Release the element at `index` and close the gap. */
void ky_list_delete(ky_call *call, ky_list *list, int64_t index);

/* Join two strings, given in bytes, as ky_allocate makes an array. If `owner` has room just after the first, the result
 * is a longer view of that memory. */
void *ky_concatenate(ky_call *call, ky_owner **slot, ky_owner *owner, const void *first, int64_t first_bytes,
                     const void *second, int64_t second_bytes);

/* Make the call to Python that has this number in the kernel's table. Return 0, or 1 after failing. */
int32_t ky_call_python(ky_call *call, int64_t number, const ky_word *arguments, ky_word *results);

/* NumPy's own routines, run without the GIL. Strides count elements, results do not overlap operands, and each
 * returns 0, or 1 after failing. Matrix results are C-contiguous. */
int32_t ky_numpy_matmul(ky_call *call, int64_t dtype, int64_t rows, int64_t inner, int64_t columns,
                        const void *a, int64_t a_row, int64_t a_column,
                        const void *b, int64_t b_row, int64_t b_column, void *out);
/* These take contiguous vectors. */
int32_t ky_numpy_sort(ky_call *call, int64_t dtype, int64_t stable, int64_t n, void *values);
int32_t ky_numpy_argsort(ky_call *call, int64_t dtype, int64_t stable, int64_t n, const void *values, int64_t *out);

#endif

/* The ufuncs that a package exports. One inner loop serves them all: it turns NumPy's pointers, dimensions and steps
 * into the words of a compiled loop, which model/ufuncs.py describes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../float_flags.h"
#include "../threads.h"
#include "module.h"

/* A broadcast number is repeated over so many bytes, for the loop that takes contiguous operands. */
#define REPEATED_BYTES 2048
#define MAX_REPEATED 8
#define MIN_COUNT_TO_REPEAT 64
/* NumPy gives up the GIL for more items than this, but counts none of the inputs' core dimensions. */
#define NUMPY_THRESHOLD 500
#define WORTH_RELEASING 1000

typedef struct {
    ky_host host;
    bool parallel;
} loop;

typedef struct {
    const ky_type *type;
    ky_owner *owner;
    char *data;
    int64_t step; /* This and the strides count bytes. */
    const int *dimensions; /* for each axis, its place among the lengths */
    const int64_t *strides;
    bool is_written;
} operand;

/* One call of the inner loop. */
typedef struct {
    const ky_variant *variant;
    const operand *operands;
    int operand_count, word_count;
    const int64_t *lengths;
    bool is_elementwise;
} batch;

/* One call of the ufunc, for which NumPy may call the inner loop many times. */
typedef struct {
    NpyAuxData base;
    const loop *loop;
    const PyUFuncObject *ufunc;
    bool gil_is_released, reports_errors;
} visit;

static int64_t length_of(const batch *work, const operand *each, int axis) {
    return work->lengths[each->dimensions[axis]];
}

static int64_t items_in_core(const batch *work, const operand *each) {
    int64_t count = 1;
    for (int axis = 0; axis < each->type->count; axis++)
        count *= length_of(work, each, axis);
    return count;
}

/* Call the compiled loop for the cores from `start` on, whose steps and strides must be whole items. */
static int32_t run_directly(ky_call *call, const batch *work, int64_t start, int64_t count) {
    ky_word words[work->word_count], *next = words, result;
    next++->integer = count;
    for (const operand *each = work->operands; each < work->operands + work->operand_count; each++) {
        int rank = each->type->count, shift = __builtin_ctz(each->type->itemsize);
        next++->pointer = each->owner;
        next++->pointer = each->data + start * each->step;
        for (int axis = 0; axis < rank; axis++) {
            next[axis].integer = length_of(work, each, axis);
            next[rank + axis].integer = each->strides[axis] >> shift;
        }
        next += 2 * rank;
        next++->integer = each->step >> shift;
    }
    return ((ky_entry *)ky_follow(&work->variant->entry))(call, words, &result);
}

/* Broadcast numbers */

/* How many inputs stay in one place, if all the other operands are contiguous, and otherwise 0. */
static int count_broadcast(const batch *work) {
    int count = 0;
    for (const operand *each = work->operands; each < work->operands + work->operand_count; each++) {
        if (each->step != each->type->itemsize && (each->step || each->is_written))
            return 0;
        count += !each->step;
    }
    return count;
}

static int32_t run_repeated(ky_call *call, const batch *work, int64_t start, int64_t count, int broadcast) {
    _Alignas(KY_ALIGNMENT) char rows[broadcast][REPEATED_BYTES];
    operand operands[work->operand_count];
    batch part = *work;
    part.operands = memcpy(operands, work->operands, sizeof operands);
    int64_t size = count;
    for (int k = 0, row = 0; k < work->operand_count; k++) {
        if (operands[k].step)
            continue;
        int64_t itemsize = operands[k].step = operands[k].type->itemsize;
        size = size < REPEATED_BYTES / itemsize ? size : REPEATED_BYTES / itemsize;
        operands[k].data = memcpy(rows[row++], operands[k].data, itemsize);
        for (int64_t filled = itemsize; filled < size * itemsize; filled *= 2)
            memcpy(operands[k].data + filled, operands[k].data, filled);
    }
    for (int64_t done = 0; done < count; done += size) {
        for (int k = 0; k < work->operand_count; k++)
            if (work->operands[k].step)
                operands[k].data = work->operands[k].data + (start + done) * operands[k].step;
        if (run_directly(call, &part, 0, count - done < size ? count - done : size))
            return 1;
    }
    return 0;
}

/* Cores that the compiled loop cannot take as they are */

/* Give each axis the stride that it has in a contiguous core of the declared order. */
static void pack_strides(const batch *work, const operand *each, int64_t *strides) {
    int64_t stride = each->type->itemsize;
    for (int k = 0, rank = each->type->count; k < rank; k++) {
        int axis = each->type->layout == 'F' ? k : rank - 1 - k;
        strides[axis] = stride;
        stride *= length_of(work, each, axis);
    }
}

static bool needs_copy(const batch *work, const operand *each) {
    if (!each->type->count)
        return false;
    int64_t packed[each->type->count];
    pack_strides(work, each, packed);
    for (int axis = 0; axis < each->type->count; axis++) {
        int64_t stride = each->strides[axis];
        if (length_of(work, each, axis) > 1 &&
            (each->type->layout == 'A' ? stride & (each->type->itemsize - 1) : stride != packed[axis]))
            return items_in_core(work, each);
    }
    return false;
}

static void copy_core(const batch *work, const operand *to, char *target, const operand *from, const char *source,
                      int axis) {
    if (axis == to->type->count)
        memcpy(target, source, to->type->itemsize);
    else
        for (int64_t k = 0; k < length_of(work, to, axis); k++)
            copy_core(work, to, target + k * to->strides[axis], from, source + k * from->strides[axis], axis + 1);
}

static int32_t run_one_by_one(ky_call *call, const batch *work, int64_t start, int64_t count) {
    operand operands[work->operand_count];
    ky_owner *copies[work->operand_count];
    int64_t strides[work->word_count], *unused = strides;
    batch part = *work;
    part.operands = memcpy(operands, work->operands, sizeof operands);
    memset(copies, 0, sizeof copies);
    int32_t failed = 0;
    for (int k = 0; k < work->operand_count && !failed; k++) {
        operand *each = operands + k;
        if (!needs_copy(work, each))
            continue;
        failed = !(each->data = ky_allocate(call, copies + k, each->type->itemsize, 0, 1, items_in_core(work, each)));
        pack_strides(work, each, unused);
        each->strides = unused;
        each->step = 0;
        unused += each->type->count;
    }
    for (int64_t index = start; index < start + count && !failed; index++) {
        const operand *given = work->operands;
        for (int k = 0; k < work->operand_count; k++)
            if (copies[k] && (index == start || given[k].step))
                copy_core(work, operands + k, operands[k].data, given + k, given[k].data + index * given[k].step, 0);
        failed = run_directly(call, &part, index, 1);
        for (int k = 0; k < work->operand_count; k++)
            if (copies[k] && given[k].is_written)
                copy_core(work, given + k, given[k].data + index * given[k].step, operands + k, operands[k].data, 0);
    }
    ky_release(call, copies, work->operand_count);
    return failed;
}

/* A `ky_chunk`, which shares a batch. */
static int32_t run_range(ky_call *call, int64_t start, int64_t stop, const ky_word *shared, ky_word *unused) {
    const batch *work = shared->pointer;
    int64_t count = stop - start;
    for (const operand *each = work->operands; each < work->operands + work->operand_count; each++)
        if (each->step & (each->type->itemsize - 1) || needs_copy(work, each))
            return run_one_by_one(call, work, start, count);
    int broadcast = work->is_elementwise && count >= MIN_COUNT_TO_REPEAT ? count_broadcast(work) : 0;
    if (broadcast && broadcast <= MAX_REPEATED)
        return run_repeated(call, work, start, count, broadcast);
    return run_directly(call, work, start, count);
}

/* Threads */

typedef struct {
    const char *low, *high;
} span;

static span span_of(const batch *work, const operand *each, int64_t count) {
    span found = {each->data, each->data + each->type->itemsize};
    for (int axis = -1; axis < each->type->count; axis++) {
        int64_t reach = axis < 0 ? (count - 1) * each->step : (length_of(work, each, axis) - 1) * each->strides[axis];
        *(reach < 0 ? &found.low : &found.high) += reach;
    }
    return found;
}

/* Whether no core is written that another iteration touches, as one is in `reduce` and `accumulate`. */
static bool is_independent(const batch *work, int64_t count) {
    const operand *end = work->operands + work->operand_count;
    for (const operand *written = work->operands; written < end; written++) {
        if (!written->is_written)
            continue;
        if (!written->step)
            return false;
        span own = span_of(work, written, count);
        for (const operand *other = work->operands; other < end; other++) {
            span theirs = span_of(work, other, count);
            bool in_place = work->is_elementwise && other->data == written->data && other->step == written->step;
            if (other != written && !in_place && own.low < theirs.high && theirs.low < own.high)
                return false;
        }
    }
    return true;
}

static int32_t run_on_threads(ky_call *call, const ky_word *shared, int64_t count) {
    int64_t chunks = count < 1 << 16 ? 64 : KY_MAX_CHUNKS;
    int64_t size = count < chunks ? 1 : count / chunks;
    ky_word unused;
    return ky_parallel_for(call, run_range, shared, &unused, 0, INFINITY, 0, count, size);
}

/* The inner loop */

static bool may_keep_gil_too_long(const batch *work, int64_t count) {
    int64_t largest = 0;
    for (int k = 0; k < work->operand_count; k++) {
        int64_t items = items_in_core(work, work->operands + k);
        largest = items > largest ? items : largest;
    }
    return count <= NUMPY_THRESHOLD && largest > WORTH_RELEASING / count;
}

static bool run_batch(visit *self, const batch *work, int64_t count, ky_state *state) {
    /* The stable ABI can tell who has the GIL only by taking it. */
    bool asks = !work->is_elementwise && !self->gil_is_released && may_keep_gil_too_long(work, count);
    int lock = asks ? PyGILState_Ensure() : 0;
    void *thread = asks && lock == PyGILState_LOCKED ? PyEval_SaveThread() : NULL;
    if (asks && !thread) {
        PyGILState_Release(lock);
        self->gil_is_released = true;
    }
    ky_word shared = {.pointer = (void *)work};
    int32_t failed = self->loop->parallel && count > 1 && is_independent(work, count)
                         ? run_on_threads(&state->call, &shared, count)
                         : run_range(&state->call, 0, count, &shared, NULL);
    ky_end_leases(&state->call);
    ky_end(state);
    if (thread) {
        PyEval_RestoreThread(thread);
        PyGILState_Release(lock);
    }
    return !failed;
}

static int inner_loop(const PyArrayMethod_Context *context, char **data, const int64_t *dimensions,
                      const int64_t *steps, visit *self) {
    const PyUFuncObject *ufunc = self->ufunc;
    const ky_host *host = &self->loop->host;
    const ky_variant *variant = host->variant;
    if (!dimensions[0])
        return 0;

    ky_state state;
    ky_begin(&state, variant->flags & KY_RECURSIVE);
    state.host = host;
    const ky_type *parameters = ky_follow(&variant->parameters);
    operand operands[ufunc->operands];
    ky_argument owners[ufunc->operands];
    batch work = {variant, operands, ufunc->operands, parameters->words, dimensions + 1, !ufunc->core_enabled};
    bool succeeded = true;
    for (int k = 0, axes = 0; k < ufunc->operands; k++) {
        const ky_type *type = parameters + 2 + 2 * k;
        bool is_written = k >= ufunc->inputs || type->usage & KY_WRITTEN;
        owners[k] = (ky_argument){{KY_BORROWED, !is_written}, Py_None};
        operands[k] = (operand){type, &owners[k].owner, data[k], steps[k], .is_written = is_written};
        if (type->count) {
            operands[k].dimensions = ufunc->core_dimensions + axes;
            operands[k].strides = steps + ufunc->operands + axes;
        }
        for (int axis = 0; axis < type->count && succeeded; axis++, axes++)
            succeeded = ky_check_length(&state.call, length_of(&work, operands + k, axis));
    }

    /* NumPy would warn of the flags, and vector code sets some for operations that the function never asked for. */
    uint32_t earlier_flags = ky_take_float_flags();
    succeeded = succeeded && run_batch(self, &work, dimensions[0], &state);
    uint32_t flags = ky_swap_float_flags(earlier_flags);
    bool reports = flags && self->reports_errors;
    if (succeeded && !reports && !state.raised && !variant->loops)
        return 0;

    int lock = PyGILState_Ensure();
    if (!succeeded)
        ky_raise(host->kernel, &state);
    else if (reports && !PyErr_Occurred()) /* A ufunc that the function has run may have set one. */
        ky_report_float_errors(host->kernel, variant, flags);
    if (state.raised)
        ky_drop(NULL, state.raised);
    self->reports_errors &= !reports || !ky_error_state_is_quiet();
    int status = PyErr_Occurred() ? -1 : 0;
    ky_swap_float_flags(earlier_flags);
    PyGILState_Release(lock);
    return status;
}

static void *clone_visit(const visit *self) {
    void *copy = malloc(sizeof *self);
    return copy ? memcpy(copy, self, sizeof *self) : PyErr_NoMemory();
}

static bool has_types(const PyUFuncObject *ufunc, int number, PyArray_Descr *const *descrs) {
    for (int k = 0; k < ufunc->operands; k++)
        if (ufunc->types[number * ufunc->operands + k] != descrs[k]->number)
            return false;
    return true;
}

/* NumPy calls this once it has chosen the dtypes. */
static int get_loop(const PyArrayMethod_Context *context, int aligned, int move_references, const int64_t *strides,
                    void **function, void **data, int *flags) {
    const PyUFuncObject *ufunc = context->caller;
    for (int k = 0; k < ufunc->loops; k++) {
        if (has_types(ufunc, k, context->descrs)) {
            const loop *found = ufunc->data[k];
            *function = inner_loop;
            *flags = 0;
            bool reports_errors = found->host.variant->flags & KY_REPORTS_ANY;
            *data = clone_visit(&(visit){{free, clone_visit}, found, ufunc, .reports_errors = reports_errors});
            return *data ? 0 : -1;
        }
    }
    PyErr_Format(PyExc_TypeError, "ufunc '%s' has no loop for these dtypes", ufunc->name);
    return -1;
}

/* Write what a reduction starts from, and return whether there is such a thing. */
static int get_identity(const PyArrayMethod_Context *context, bool is_empty, void *item) {
    int code = context->caller->identity, value = code == PyUFunc_MinusOne ? -1 : code;
    const PyArray_Descr *descr = context->descrs[0];
    if (code < 0)
        return 0;
    memset(item, 0, descr->itemsize);
    switch (ky_dtype_of(descr->number)) {
    case KY_BOOLEAN: *(bool *)item = value; break;
    case KY_FLOAT32:
    case KY_COMPLEX64: memcpy(item, &(float){value}, sizeof(float)); break;
    case KY_FLOAT64:
    case KY_COMPLEX128: memcpy(item, &(double){value}, sizeof(double)); break;
    default: memcpy(item, &(int64_t){value}, descr->itemsize); /* Every target is little-endian. */
    }
    return 1;
}

/* Making a ufunc */

static void **ufunc_api(void) {
    PyObject *capsule = ky_import_attribute("numpy._core._multiarray_umath", "_UFUNC_API");
    void **api = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    Py_DecRef(capsule);
    return api;
}

/* NumPy then refuses a read-only array there, and copies back one that it has had to cast. */
static void allow_writes(PyUFuncObject *ufunc, const ky_type *parameters) {
    for (int k = 0; k < ufunc->inputs; k++) {
        if (parameters[2 + 2 * k].usage & KY_WRITTEN) {
            ufunc->operand_flags[k] = NPY_ITER_READWRITE | NPY_ITER_UPDATEIFCOPY;
            ufunc->iterator_flags |= NPY_ITER_REDUCE_OK;
        }
    }
}

/* As an "array method", which can stop NumPy by its result. A loop that is given to the ufunc's constructor cannot, and
 * NumPy would go on to copy buffers that nothing has filled into the output. */
static bool add_loop(void **api, PyUFuncObject *ufunc, const ky_type *parameters, char *types) {
    PyObject *classes[ufunc->operands];
    for (int k = 0; k < ufunc->operands; k++) {
        const PyArray_Descr *descr = ky_numpy.descrs[parameters[2 + 2 * k].dtype];
        classes[k] = descr->head.type;
        types[k] = descr->number;
    }
    PySlot slots[] = {{NPY_METH_get_loop, get_loop}, {NPY_METH_get_reduction_initial, get_identity}, {0}};
    int flags = ufunc->identity == PyUFunc_None ? 0 : NPY_METH_IS_REORDERABLE;
    PyArrayMethod_Spec spec = {ufunc->name, ufunc->inputs, ufunc->outputs, NPY_NO_CASTING, flags, classes, slots};
    allow_writes(ufunc, parameters);
    return !((PyUFunc_AddLoopFromSpec *)api[43])(ufunc, &spec);
}

static bool add_loops(void **api, PyUFuncObject *ufunc, PyObject *kernel, const ky_variant *variants, int variant_count,
                      PyObject *arguments) {
    PyObject *chosen = PyTuple_GetItem(arguments, 0);
    int count = PyTuple_Size(chosen);
    PyObject *memory = PyBytes_FromStringAndSize(NULL, count * (sizeof(loop) + 2 * sizeof(void *) + ufunc->operands));
    /* A ufunc copies none of its tables and strings, but keeps one object alive. */
    if (!memory || !(ufunc->kept = Py_BuildValue("NOO", memory, kernel, arguments)))
        return false;
    loop *loops = (loop *)PyBytes_AsString(memory);
    void **functions = (void **)(loops + count), **data = functions + count;
    char *types = (char *)(data + count);
    for (int k = 0; k < count; k++) {
        int index, parallel;
        if (!PyArg_ParseTuple(PyTuple_GetItem(chosen, k), "ip", &index, &parallel))
            return false;
        const ky_type *parameters = index >= 0 && index < variant_count ? ky_follow(&variants[index].parameters) : NULL;
        if (!parameters || parameters->count != 1 + 2 * ufunc->operands)
            return PyErr_Format(PyExc_ValueError, "%s has no loop number %d", ufunc->name, index);
        loops[k] = (loop){{kernel, variants + index}, parallel};
        functions[k] = NULL;
        data[k] = loops + k;
        if (!add_loop(api, ufunc, parameters, types + k * ufunc->operands))
            return false;
    }
    /* For operands that no loop matches exactly, NumPy takes the first in this table that they can be cast to. */
    ufunc->functions = functions;
    ufunc->data = data;
    ufunc->types = types;
    ufunc->loops = count;
    return true;
}

PyObject *ky_new_ufunc(PyObject *kernel, const ky_variant *variants, int variant_count, PyObject *arguments) {
    PyObject *chosen;
    const char *name, *doc, *layout;
    int inputs, outputs, identity;
    if (!PyArg_ParseTuple(arguments, "O!szziii", &PyTuple_Type, &chosen, &name, &doc, &layout, &inputs, &outputs,
                          &identity))
        return NULL;
    void **api = ufunc_api();
    if (!api)
        return NULL;
    PyUFunc_FromFuncAndDataAndSignature *make = api[31];
    PyUFuncObject *ufunc = make(NULL, NULL, NULL, 0, inputs, outputs, identity, name, doc, 0, layout);
    if (ufunc && add_loops(api, ufunc, kernel, variants, variant_count, arguments))
        return &ufunc->head;
    Py_DecRef((PyObject *)ufunc);
    return NULL;
}

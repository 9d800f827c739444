/* What the files of the extension module offer each other. A function that returns false or NULL has set an
 * exception. */
#ifndef KY_MODULE_H
#define KY_MODULE_H

#include "numpy.h"
#include "table.h"

/* What it takes to pass a value as a type. These combine, and the lowest is the best. */
typedef enum {
    KY_EXACT = 0,
    KY_LOOSE = 1,     /* a contiguous array for a parameter that takes any strides */
    KY_COPIED = 2,    /* an array of another layout, byte order or alignment */
    KY_CONVERTED = 4, /* a scalar of another type */
    KY_UNFIT = 8,
    KY_RAISED = 16
} ky_fit;

/* The owner of an array argument. */
typedef struct {
    ky_owner owner;
    PyObject *object; /* an array or one record */
} ky_argument;

/* Where the next argument goes. */
typedef struct {
    ky_word *words;
    ky_argument *owners;
    PyObject *substitutes; /* a tuple of arrays to pass in place of those given, or NULL */
    Py_ssize_t arrays;     /* how many have been passed */
    PyObject *kernel;
    ky_call *call;
    bool copies;            /* whether the words may outlive the objects, as those of a Python function's result do */
    struct ky_loan *loans;  /* the caller's containers and held arrays, the last packed first */
    PyObject *loans_by_id;  /* a dict, or NULL */
} ky_packer;

/* Where a value goes. A heap object remembers the Python object of a result, so that two references give one object. */
typedef struct {
    PyObject *kernel;
    bool remembers;
} ky_unpacker;

/* A Python object that a kernel holds. */
typedef struct {
    ky_object object;
    PyObject *value;
} ky_foreign;

/* What `ky_state.host` points to. */
typedef struct {
    PyObject *kernel;
    const ky_variant *variant;
} ky_host;

/* scalars.c */
bool ky_is_numpy_scalar(PyObject *value); /* or an array without axes */
/* Write two letters for a number or an array: its class, and the bits and sign of an integer or of the array's size.
 * A large float has the bits of its whole part. Return false, with no exception, for an array without axes or a huge
 * int. */
bool ky_outline(PyObject *value, char letters[2]);
ky_fit ky_scalar_fit(const ky_type *type, PyObject *value);
int64_t ky_conversion_cost(const ky_type *type, PyObject *value); /* by which Numba ranks signatures */
bool ky_pack_scalar(const ky_type *type, PyObject *value, ky_word *words);
PyObject *ky_unpack_scalar(const ky_type *type, const ky_word *words);

/* arguments.c. The last two take values that fit. */
ky_fit ky_argument_fit(PyObject *kernel, const ky_type *type, PyObject *value);
bool ky_pack(const ky_type *type, PyObject *value, ky_packer *packer);
/* Append (array, layout, needs a copy, written, returned, visible) to `list` for each array in the value. */
bool ky_list_arrays(PyObject *kernel, const ky_type *type, PyObject *value, PyObject *list);

/* Whether it has the class and the length of a tuple type. */
ky_fit ky_tuple_fit(PyObject *kernel, const ky_type *type, PyObject *value);
bool ky_pack_array(const ky_type *type, PyObject *value, ky_argument *owner, ky_word *words);

/* containers.c. A list of `misfits` is given the item that does not fit, and then each container around it. */
ky_fit ky_item_fit(PyObject *kernel, const ky_type *type, PyObject *value, PyObject *misfits);
/* The words must be zero. They have a reference to each of their owners afterwards, even if this fails. */
bool ky_pack_item(const ky_type *type, PyObject *value, ky_word *words, ky_packer *packer);
/* Give the caller's containers the changes that the kernel has made. */
bool ky_write_back(ky_packer *packer);
void ky_end_loans(ky_packer *packer);
/* An owner with one reference. */
ky_foreign *ky_foreign_new(ky_call *call, PyObject *value);

/* results.c */
bool ky_prepare_results(void);
/* Make an object of a kernel's result, and give up the references in it. */
PyObject *ky_take_result(PyObject *kernel, const ky_type *type, const ky_word *words);
PyObject *ky_unpack(const ky_unpacker *how, const ky_type *type, const ky_word *words);
/* Call `visit` with each owner in a value. */
void ky_visit_owners(const ky_type *type, const ky_word *words, void (*visit)(ky_owner *));
void ky_release_value(const ky_type *type, const ky_word *words);
/* Only the `_exception` method of `kernel` is used, so a `Permit` may stand in for it. */
void ky_raise(PyObject *kernel, const ky_state *state);

/* plain.c. The address of the variant as a plain C function, whose failures `kernel` will report. */
PyObject *ky_plain_address(PyObject *kernel, const ky_variant *variant);

/* ufuncs.c. The arguments are ((variant, parallel), ...), name, doc, layout, inputs, outputs and NumPy's code for the
 * identity. */
PyObject *ky_new_ufunc(PyObject *kernel, const ky_variant *variants, int variant_count, PyObject *arguments);

/* dispatcher.c */
extern PyType_Spec ky_dispatcher_spec;
/* The dtype of records, the `NamedTuples` of shipped/values.py, or an adapter of shipped/objects.py.
 * The reference is borrowed. */
PyObject *ky_object_of(PyObject *kernel, const ky_type *type);

/* numpy.c. Look up what a variant with these flags calls. */
bool ky_find_routines(uint32_t flags);
PyObject *ky_import_attribute(const char *module_name, const char *name);

/* inner_loops.c */
bool ky_find_loops(const ky_loop_list *list);

/* error_state.c. `flags` are the processor's. */
void ky_prepare_error_state(void);
bool ky_report_float_errors(PyObject *kernel, const ky_variant *variant, uint32_t flags);
/* Whether the last report found that the present state asks for nothing. It sets no exception. */
bool ky_error_state_is_quiet(void);

#endif

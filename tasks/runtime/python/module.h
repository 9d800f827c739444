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
} ky_packer;

/* scalars.c */
bool ky_is_numpy_scalar(PyObject *value); /* or an array without axes */
/* Write two letters for a number or an array: its class, and the bits and sign of an integer or of the array's size.
 * Return false, with no exception, for an array without axes or a huge int. */
bool ky_outline(PyObject *value, char letters[2]);
ky_fit ky_scalar_fit(const ky_type *type, PyObject *value);
bool ky_pack_scalar(const ky_type *type, PyObject *value, ky_word *words);
PyObject *ky_unpack_scalar(const ky_type *type, const ky_word *words);

/* arguments.c. The last two take values that fit. */
ky_fit ky_argument_fit(PyObject *kernel, const ky_type *type, PyObject *value);
bool ky_pack(const ky_type *type, PyObject *value, ky_packer *packer);
/* Append (array, layout, needs a copy, written, returned, visible) to `list` for each array in the value. */
bool ky_list_arrays(PyObject *kernel, const ky_type *type, PyObject *value, PyObject *list);

/* results.c */
bool ky_prepare_results(void);
/* Make an object of a kernel's result, and give up the references in it. */
PyObject *ky_take_result(PyObject *kernel, const ky_type *type, const ky_word *words);
/* Only the `_exception` method of `kernel` is used, so a `Permit` may stand in for it. */
void ky_raise(PyObject *kernel, const ky_state *state);

/* plain.c. The address of the variant as a plain C function, whose failures `kernel` will report. */
PyObject *ky_plain_address(PyObject *kernel, const ky_variant *variant);

/* dispatcher.c */
extern PyType_Spec ky_dispatcher_spec;
/* The dtype of records, or the `NamedTuples` of shipped/values.py. The reference is borrowed. */
PyObject *ky_object_of(PyObject *kernel, const ky_type *type);

/* numpy.c. Look up what a variant with these flags calls. */
bool ky_find_routines(uint32_t flags);
PyObject *ky_import_attribute(const char *module_name, const char *name);

/* inner_loops.c */
bool ky_find_loops(const ky_loop_list *list);

/* error_state.c. `flags` are the processor's. */
void ky_prepare_error_state(void);
bool ky_report_float_errors(PyObject *kernel, const ky_variant *variant, uint32_t flags);

#endif

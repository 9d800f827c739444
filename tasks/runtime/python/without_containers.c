/* This takes the place of containers.c where no kernel takes an object or calls Python, so that the link drops all that
 * only that file needs. Only the first is ever called, to explain a TypeError. */
#include "module.h"

ky_fit ky_item_fit(PyObject *kernel, const ky_type *type, PyObject *value, PyObject *misfits) { return KY_UNFIT; }
bool ky_pack_item(const ky_type *type, PyObject *value, ky_word *words, ky_packer *packer) { __builtin_trap(); }
bool ky_write_back(ky_packer *packer) { __builtin_trap(); }
ky_foreign *ky_foreign_new(ky_call *call, PyObject *value) { __builtin_trap(); }
void ky_end_loans(ky_packer *packer) { __builtin_trap(); }

/* What the functions that link/c_wrappers.py writes are made of. */
#ifndef KY_LIBRARY_H
#define KY_LIBRARY_H

#include "../core.h"
#include "../types.h"
#include "public.h"

/* `arguments` and `results` point to each scalar and array descriptor in turn. A result's may be NULL. */
ky_status ky_call_from_c(ky_entry *entry, bool recursive, const ky_type *parameters, const ky_type *result,
                         void **arguments, void **results, ky_error *error);

ky_status ky_explain(const ky_state *state, ky_error *error);

#endif

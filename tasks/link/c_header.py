"""The header of a C library, for C99 and C++."""

from __future__ import annotations

import inspect
import re
from collections.abc import Sequence

from kernelyard.tasks.link.c_functions import CFunction, identifier
from kernelyard.tasks.link.runtime import SOURCES
from kernelyard.tasks.model.types import spell

_HEADER = """\
/* Kernels compiled by kernelyard. On Linux, link the static library with -lm -lpthread.
 *
 * An array's strides count elements. Its `owner` is ignored in an argument. In a result, pass it to {prefix}_release
 * when you are done: it is NULL for a view of an argument, and for one of a constant, which must not be written to.
 * Pass NULL for a result that you do not want. After a failure no result is written. */
#ifndef KERNELYARD_LIBRARY_{prefix}
#define KERNELYARD_LIBRARY_{prefix}

#include <stdbool.h>
#include <stdint.h>

{types}

#ifdef __cplusplus
extern "C" {{
#endif

void {prefix}_release(void *);

{functions}

#ifdef __cplusplus
}}
#endif

#endif
"""


def _comment_safe(line: str) -> str:
    """Text that cannot end or nest a comment, splice lines, form a trigraph or reorder what an editor shows."""
    shown = "".join(character if character.isprintable() else " " for character in line.expandtabs(4))
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", shown).rstrip(" \\")


def _declaration(function: CFunction) -> str:
    export, interface = function.export, function.code.interface
    lines = [f"{export.name}{spell(interface.parameters)} -> {interface.result}, in group {export.group}"]
    arrays = [value.label for value in function.parameters if value.is_array]
    if interface.written:
        lines.append(f"Writes to {', '.join(arrays[k] for k in sorted(interface.written))}.")
    if export.doc:
        lines += ["", *inspect.cleandoc(export.doc).splitlines()]
    comment = "\n".join(f" * {_comment_safe(line)}".rstrip() for line in lines)
    # In a comment, a name collides with no keyword and with none of the caller's macros.
    parameters = [f"{value.c_type} /* {_comment_safe(value.label)} */" for value in function.parameters]
    parameters += [f"{value.c_type} * /* {_comment_safe(value.label)} */" for value in function.results]
    listed = ",\n    ".join([*parameters, "ky_error *"])
    return f"/*\n{comment}\n */\nky_status {function.name}(\n    {listed});"


def c_header(library: str, functions: Sequence[CFunction], types: Sequence[str]) -> str:
    common = (SOURCES / "c_library/public.h").read_text(encoding="utf-8").strip()
    return _HEADER.format(
        prefix=identifier(library),
        types="\n\n".join([common, *types]),
        functions="\n\n".join(map(_declaration, functions)),
    )

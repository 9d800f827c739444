"""The runtime's offsets, enums and limits, as the compiler's Python repeats them. The C compiler checks each."""

import struct

import pytest

from kernelyard.tasks.dialects import draws, inner_loops, llvm_syntax, threads
from kernelyard.tasks.link import table, type_trees
from kernelyard.tasks.link.clang import compile_c
from kernelyard.tasks.link.runtime import SOURCES
from kernelyard.tasks.link.toolchain import LinkError
from kernelyard.tasks.lowerings.python.strings import formatting
from kernelyard.tasks.model.interface import Visible
from kernelyard.tasks.model.targets import PLATFORMS, TARGETS
from kernelyard.tasks.model.types import DTYPES, MAX_EXTENT
from kernelyard.tasks.optimize.threads import footprints
from kernelyard.tasks.runtime.shipped import copies, values

NODE = "<" + "".join(type_trees.NODE_FIELDS.values())
MIRRORS = {
    **{f"KY_{dtype.name.upper()}": number for number, dtype in enumerate(DTYPES)},
    **{f"KY_{fit}": getattr(values, fit) for fit in ("EXACT", "CONVERTED", "UNFIT")},
    "KY_MAX_EXTENT": MAX_EXTENT,
    "KY_MAX_ERROR_VALUES": formatting.MAX_VALUES,
    "KY_MAX_CHUNKS": threads.MAX_CHUNKS,
    "KY_IMMORTAL": llvm_syntax.IMMORTAL,
    "offsetof(ky_call, stack_limit)": 0,
    "offsetof(ky_call, leases)": 8 * draws.CALL_LEASES,
    "offsetof(ky_foreign, value)": 8 * draws.FOREIGN_VALUE,
    "offsetof(ky_held_leases, last.key)": 8 * draws.LAST_KEY,
    "offsetof(ky_held_leases, last.state)": 8 * draws.LAST_STATE,
    "offsetof(ky_held_leases, last.next_double)": 8 * draws.LAST_NEXT_DOUBLE,
    "KY_NUMPY_SOURCE": draws.NUMPY_SOURCE,
    "sizeof(ky_word)": 8,
    "sizeof(ky_owner)": 16,
    "offsetof(ky_owner, references)": 0,
    "offsetof(ky_owner, read_only)": 8 * llvm_syntax.OWNER_READ_ONLY,
    "sizeof(ky_object)": 8 * llvm_syntax.OBJECT_WORDS,
    "offsetof(ky_list, length)": 8 * llvm_syntax.LIST_LENGTH,
    "offsetof(ky_list, words)": 8 * llvm_syntax.LIST_WORDS,
    **{
        f"KY_{member.name}": member.value
        for member in (*type_trees.NodeKind, *type_trees.Usage, *type_trees.Remark, *table.Flag)
    },
    "sizeof(ky_type)": struct.calcsize(NODE),
    **{f"offsetof(ky_type, {name})": struct.calcsize(NODE[: k + 1]) for k, name in enumerate(type_trees.NODE_FIELDS)},
    "sizeof(ky_variant)": 4 * len(table.VARIANT_FIELDS),
    **{f"offsetof(ky_variant, {name})": 4 * k for k, name in enumerate(table.VARIANT_FIELDS)},
    "sizeof(ky_export)": 4 * len(table.EXPORT_FIELDS),
    **{f"offsetof(ky_export, {name})": 4 * k for k, name in enumerate(table.EXPORT_FIELDS)},
    "sizeof(ky_loop)": table.LOOP_BYTES,
    "offsetof(ky_loop_list, rows[1])": 16,
    "KY_CELL": inner_loops.CELL,
    **{kind.name: kind.value for kind in footprints.Kind},
    "(int64_t)LARGEST": footprints._LARGEST,
    "sizeof(ky_formula)": footprints.FORMULA.size,
}


def check(mirrors, target, folder):
    includes = '#include "footprints.c"\n#include "python/leases.h"\n#include "routines/routines.h"\n'
    assertions = "".join(f'_Static_assert({c} == {python}, "{c}");\n' for c, python in mirrors.items())
    (folder / "mirrors.c").write_text(includes + assertions)
    return compile_c("mirrors.c", folder, TARGETS[target], SOURCES)


@pytest.mark.parametrize("target", [family[0].name for family in PLATFORMS.values()])
def test_c_and_python_agree(target, tmp_path):
    assert check(MIRRORS, target, tmp_path)


def test_shipped_code_agrees_on_what_a_kernel_can_tell():
    assert {member.name: getattr(copies, member.name) for member in Visible} == {m.name: m.value for m in Visible}


def test_a_disagreement_would_be_named(tmp_path):
    with pytest.raises(LinkError, match=r"offsetof\(ky_list, length\)"):
        check({"offsetof(ky_list, length)": 16}, "x86-64", tmp_path)

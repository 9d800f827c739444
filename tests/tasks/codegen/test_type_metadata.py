import re
from dataclasses import replace

import numpy as np
from llvmlite import binding

from kernelyard.tasks.codegen.program import llvm_text
from kernelyard.tasks.codegen.type_metadata import enzyme_pointer
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.record_types import element_of
from kernelyard.tasks.model.targets import host_target
from support import compare
from support.records import Pair, agree, sample, signature

ENZYME = replace(GROUPS["numpy"], name="enzyme", enzyme_types=True)


def text_of(function, types, group="numpy"):
    text = llvm_text(compare.program(function, signature(types), group), host_target(), "entry")
    binding.parse_assembly(text).verify()
    return text


def scaled(x, pair, n, factor):
    return x[n] * pair["y"] * factor


def test_a_group_can_mark_parameters_for_enzyme():
    types = "(float32[::1], Pair, int, float)"
    assert "enzyme" not in text_of(scaled, types)
    assert re.findall(r'"enzyme_type"="(.*?)"', text_of(scaled, types, ENZYME)) == [
        "{[-1]:Pointer, [-1,-1]:Float@float}",
        "{[-1]:Integer}",
        "{[-1]:Pointer, [-1,-1]:Float@double}",
        "{[-1]:Integer}",
        "{[-1]:Float@double}",
    ]
    agree(compare.compiled(scaled, signature(types), ENZYME), scaled, (np.ones(2, "f4"), sample(Pair, 1)[0], 1, 2.0))


def test_a_mixed_record_lists_its_offsets_up_to_500():
    record = element_of(np.dtype([("n", "i2"), ("x", "f4"), ("y", "f8")], align=True))
    one = "{[-1]:Pointer, [-1,0]:Integer, [-1,1]:Integer, [-1,4]:Float@float, [-1,8]:Float@double}"
    assert enzyme_pointer(record, repeats=False) == one
    many = enzyme_pointer(record, repeats=True)
    assert many.startswith(f"{one[:-1]}, [-1,16]:Integer") and many.endswith("[-1,497]:Integer, [-1,500]:Float@float}")


def exchange(a, b, i):
    before = a[i]["y"]
    b[0]["x"] = 100
    return a[i]["y"] - before


def within(a, i, j):
    return exchange(a, a[j:], i)


def test_fields_are_told_apart_only_where_no_caller_can_overlap_them():
    assert len(set(re.findall(r"!tbaa (!\d+)", text_of(within, "(Pair[::1], int, int)")))) == 2
    assert "tbaa" not in text_of(within, "(Pair[:], int, int)")

    def shifted():
        numbers = np.arange(5.0)
        return numbers[:4].view(Pair), numbers[1:].view(Pair), 0

    kernel = compare.compiled(exchange, signature("(Pair[::1], Pair[::1], int)"))
    assert kernel(*shifted()) == exchange(*shifted()) == 99

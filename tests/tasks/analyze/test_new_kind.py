"""A toy kind of value, added in this module alone: a box on the heap that keeps a vector."""

import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest

from kernelyard.tasks.analyze import terms
from kernelyard.tasks.analyze.in_python import intrinsic
from kernelyard.tasks.analyze.terms import Term, kind_of
from kernelyard.tasks.codegen.emitter import Emitter
from kernelyard.tasks.dialects.llvm_syntax import OBJECT_WORDS
from kernelyard.tasks.dialects.memory import Buffer, HeapObject
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.ir.effects import Effects
from kernelyard.tasks.ir.operations import Dialect, tables
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.types import BUFFER, FLOAT64, INT, INT64, ArrayType, HeapType
from support.compare import agree, compiled, refusal
from support.snippets import snippet
from support.stages import check_stages
from support.threaded import probed, unprobed

dialect = Dialect("toy_boxes")
GROUP = replace(GROUPS["numpy"], dialects=(*GROUPS["numpy"].dialects, f"{__name__}:dialect"))
VECTOR = ArrayType(FLOAT64, 1, "C")


@dataclass
class PythonBox:
    vector: np.ndarray


@intrinsic
def box(vector):
    return PythonBox(vector)


# The kind


@dataclass(eq=False)
class Box(terms.Term):
    handle: Value


@dataclass(frozen=True, eq=False, repr=False)
class BoxType(HeapType):
    def __str__(self):
        return "a box"


class Boxes(terms.Kind, classes=(Box, BoxType)):
    def type_of(self, term, literals):
        return BoxType()

    def flatten(self, term, kind):
        return [term.handle]

    def assemble(self, kind, leaves):
        return Box(next(leaves))


# Its operations. After the header, a box has its vector's owner, address and length.

OWNER, ADDRESS, LENGTH = range(OBJECT_WORDS, OBJECT_WORDS + 3)


class BoxObject(HeapObject):
    def __init__(self, contents, length):
        super().__init__()
        self.contents, self.length = contents.retain(), length

    def destroy(self):
        self.contents.release()


def box_class(module):
    """A `ky_class`, whose destructor releases the vector."""
    if "@box_class" not in module.declarations:
        out = Emitter(module)
        out.call("ky_release", "void", out.context, f"ptr {out.word('%box', OWNER)}", "i64 1")
        out.call("ky_delete", "void", "ptr %box")
        out.line("ret void")
        out.finish(f"internal void @destroy_box({out.context}, ptr %box)")
        module.declarations["@box_class"] = "@box_class = private constant [2 x ptr] [ptr null, ptr @destroy_box]"
    return "ptr @box_class"


def emit_new(out, s):
    made = out.call("ky_new", "ptr", out.context, out.slot(s.result), box_class(out.module), f"i64 {8 * (LENGTH + 1)}")
    out.propagate(out.temporary(f"icmp ne ptr {made}, null"), s.site)
    out.bind([s.result], iter([made, made]))
    out.retain(s["contents"])
    out.line(f"store ptr {out.owner(s['contents'])}, ptr {out.word(made, OWNER)}")
    out.write_word(s["contents"], out.word(made, ADDRESS))
    out.write_word(s["length"], out.word(made, LENGTH))


def emit_contents(out, s):
    loaded = [out.temporary(f"load ptr, ptr {out.word(out.owner(s['box']), word)}") for word in (ADDRESS, OWNER)]
    out.bind([s.result], iter(loaded))
    out.retain(s.result)


NEW = dialect.define(
    "new",
    "contents length",
    Effects(keeps="contents", allocates=True, raises=True),
    infer=lambda detail, contents, length: BUFFER,
    evaluate=lambda kind, detail, contents, length: Buffer(owner=BoxObject(contents, length)),
    emit=emit_new,
)
CONTENTS = dialect.define(
    "contents",
    "box",
    Effects(reads="box", fetches=True),
    infer=lambda detail, box: BUFFER,
    evaluate=lambda kind, detail, box: box.alive().contents.retain(),
    emit=emit_contents,
)
SIZE = dialect.define(
    "size",
    "box",
    Effects(reads="box"),
    infer=lambda detail, box: INT64,
    evaluate=lambda kind, detail, box: box.alive().length,
    emit=lambda out, s: out.read_word(s.result, out.word(out.owner(s["box"]), LENGTH)),
)

dialect.lowers(box)(lambda vector: Box(NEW(*terms.flatten(vector, VECTOR))))
dialect.lowers((Box, ".vector"))(lambda box: terms.assemble(VECTOR, iter([CONTENTS(box.handle), SIZE(box.handle)])))


# Kernels


def joined(a, n):
    chosen = box(a) if n > 1 else box(a * 2)
    chosen.vector[0] = -1.0
    return chosen.vector


def carried(a, n):
    last, current = None, box(a)
    for _ in range(n):
        last, current = current, box(current.vector + 1)
    return None if last is None else last.vector * current.vector


def doubled(boxed, n):
    return boxed if n <= 0 else doubled(box(boxed.vector * 2), n - 1)


def passed(a, n):
    return doubled(box(a), n).vector


def listed(a, n):
    boxes = [(k, box(a + k)) for k in range(n)]
    boxes.append((9, box(a)))
    before = a + 1
    boxes.pop()[1].vector[1] = 7.0
    return [each.vector * k for k, each in boxes], before * 2


def raising(a, n):
    held = [box(a + k) for k in range(3)]
    return box(a * 3).vector[n] + held[n].vector[0]


@pytest.mark.parametrize("kernel", [joined, carried, passed, listed, raising])
def test_it_compiles_and_interprets_without_leaks(kernel):
    calls = [lambda n=n: (np.arange(4.0), n) for n in (0, 1, 3, 5)]
    agree(compiled(kernel, (VECTOR, INT), GROUP), kernel, *calls)
    check_stages(kernel, *calls, group=GROUP, typed_only=True)


@pytest.mark.parametrize(
    ("body", "split"),
    [("total += box(a * i).vector[1] + shared.vector[i]", True), ("shared.vector[0] += i", False)],
)
def test_it_runs_on_threads(body, split):
    before = "total, shared = 0.0, box(a + 1)"
    kernel = probed(("a",), body, before=before, bounds="len(a)", results="float(total), shared.vector", box=box)
    splits = []
    made = compiled(kernel, (VECTOR,), replace(GROUP, parallel=True))
    agree(unprobed(made, splits), unprobed(kernel, []), lambda: (np.arange(100.0),))
    assert splits == [split]


def test_what_its_kind_does_not_say_is_refused():
    def tested(a):
        return 1 if box(a) else 0

    def returned(a):
        return box(a)

    assert "`if` is not supported for a box" in refusal(tested, (VECTOR,), GROUP)
    assert "a kernel cannot return a box" in refusal(returned, (VECTOR,), GROUP)


def test_every_term_of_the_compiler_has_a_kind():
    def concrete(cls):
        below = [
            each for each in cls.__subclasses__() if getattr(sys.modules[each.__module__], each.__name__, 0) is each
        ]
        return [leaf for each in below for leaf in concrete(each)] or [cls]

    tables(GROUPS["numpy"])
    for cls in concrete(Term):
        assert kind_of(cls.__new__(cls)), cls


def test_a_flat_iterator_crosses_a_join():
    snippet(
        "items = a.flat if len(a) > 1 else (a + 1).flat\nitems[0], sum(items)", "a = np.arange(4.0)", "a = np.ones(1)"
    )

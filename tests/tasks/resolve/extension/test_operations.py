"""A user's operation, from its declaration to machine code."""

import importlib.util
import math
import statistics
import sys
import textwrap
import threading

import numpy as np
import pytest

from kernelyard.tasks.codegen import codegen
from kernelyard.tasks.codegen.program import llvm_text
from kernelyard.tasks.dialects.heap import ALLOCATE
from kernelyard.tasks.extend import CompileError, Dialect, Trait, interpret
from kernelyard.tasks.model.targets import host_target
from kernelyard.tasks.resolve.extension.binding import describer
from kernelyard.tasks.resolve.signatures import parse_signature
from support import loading
from support.compare import agree
from support.stages import check_stages, stages

bits = Dialect("bits")
SHIFTS = {"nibble": 4}


@bits.operation(Trait.PURE)
def rotate(x: np.uint8, by: np.uint8 = SHIFTS["nibble"]) -> np.uint8:
    return int(x) << int(by % 8) | int(x) >> int(8 - by % 8)


@rotate.emitter
def _(out, x, by):
    return out.call("llvm.fshl.i8", "i8", f"i8 {x}", f"i8 {x}", f"i8 {by}")


@rotate.rewrite
def twice(x, by):
    if inner := x.operands_of(rotate):
        return rotate(inner[0], inner[1] + by)
    return x if by.constant is not None and by.constant % 8 == 0 else None


@bits.operation(Trait.PURE | Trait.COMMUTATIVE, infer=lambda x, y: x if x is y else np.result_type(x, y).type)
def larger(x, y):
    return max(x, y)


@larger.rewrite
def obvious(x, y):
    return x if x == y or y.constant == -math.inf else None


@bits.operation()
def seed(x: np.uint32) -> None:
    EFFECTS.append(int(x))


@seed.emitter
def _(out, x):
    out.call("srand", "void", f"i32 {x}")


EFFECTS = []


def lowered(function, signature, *dialects, group="numpy"):
    return stages(function, parse_signature(signature), group, dialects or [bits])["lowered"]


def uses(program):
    statements = [s for procedure in program.entry.reachable() for s in procedure.region.walk()]
    return [s.detail.name for s in statements if s.op.dialect.name == "custom"]


def refusal(function, signature, *dialects):
    with pytest.raises(CompileError) as caught:
        llvm_text(lowered(function, signature, *dialects), host_target(), "entry")
    return f"{caught.value.message} ({caught.value.hint})"


def test_it_agrees_with_python_at_every_stage_and_compiled(tmp_path):
    def kernel(x, n):
        return rotate(x[0], by=n), rotate(x) + rotate(x[::-1], x), rotate(rotate(x[1], 3), n), rotate(129, 1)

    calls = [lambda n=n: (np.array([1, 200, 77], np.uint8), n) for n in (0, 3, 255, 256)]
    check_stages(kernel, *calls, dialects=[bits])
    code = codegen(lowered(kernel, "(uint8[::1], int)"), host_target(), "ky_rotating")
    module = loading.load([loading.export(describer().describe(kernel), [code])], tmp_path)
    agree(module.kernel, kernel, *calls)


@pytest.mark.parametrize(
    ("kernel", "left"),
    [
        (lambda x: rotate(x, 1), 1),
        (lambda x: x + rotate(129, 1), 0),
        (lambda x: (rotate(x, 1), x)[1], 0),
        (lambda x: rotate(x, 1) + rotate(x, 1), 1),
        (lambda x: rotate(rotate(x, 1), x), 1),
        (lambda x: rotate(rotate(x, 3), 5), 0),
        (lambda x: larger(x, x), 0),
        (lambda x: larger(-math.inf, float(x)), 0),
    ],
    ids=["kept", "folded", "dead", "shared", "merged", "merged and gone", "same operands", "swapped"],
)
def test_traits_and_rules_simplify(kernel, left):
    assert len(uses(lowered(kernel, "(uint8,)", group="scalar"))) == left
    check_stages(kernel, lambda: (np.uint8(201),), dialects=[bits])


def test_on_arrays_it_fuses():
    program = lowered(lambda x: rotate(x + 1, 1) * 2, "(uint8[::1],)")
    assert sum(s.op is ALLOCATE for s in program.entry.region.walk()) == 1


def test_one_without_traits_stays_where_it_is_called():
    def kernel(n):
        seed(7)
        seed(7)

    program = lowered(kernel, "(int,)")
    assert uses(program) == ["bits.seed"] * 2
    assert llvm_text(program, host_target(), "entry").count("@srand(i32 7)") == 2
    assert interpret(kernel, dialects=[bits])(1) is None


def test_a_function_is_implemented_only_in_groups_with_the_dialect():
    def table(k):
        return {0: 10, 1: 20}[k]

    def kernel(x, k):
        return statistics.fmean(x) + table(k)

    dialect = Dialect("stand_ins")
    dialect.implements(statistics.fmean)(lambda x: float(x.sum()) / len(x))
    dialect.implements(table)(lambda k: 10 * (k + 1))
    check_stages(kernel, lambda: (np.arange(4.0), 1), dialects=[dialect])
    assert "`statistics.fmean` is not supported" in refusal(kernel, "(float64[:], int)", bits)


def test_what_is_declared_after_first_use_is_seen():
    dialect = Dialect("late")
    assert interpret(lambda x: math.erf(x), dialects=[dialect])(0.0) == 0

    @dialect.implements(math.erf)
    @dialect.operation(Trait.PURE)
    def step(x: float) -> float:
        return 42.0

    assert interpret(lambda x: math.erf(x), dialects=[dialect])(0.0) == 42


@pytest.mark.parametrize(
    ("kernel", "signature", "message"),
    [
        (lambda x: rotate(x), "(int16,)", "`x` is uint8, which cannot hold every int16"),
        (lambda x: rotate(x), "(float,)", "`bits.rotate` does not take (float, int)"),
        (lambda x: rotate(x), "(complex,)", "complex is not bool, int, float"),
        (lambda x: rotate(x, 1, 2), "(uint8,)", "cannot be called like this: too many positional"),
        (lambda x: rotate((x, x)), "(uint8,)", "needs a number here"),
        (lambda x: seed(x), "(uint8[:],)", "only a pure operation applies to whole arrays"),
        (lambda x: larger(x, 1.0), "(float,)", "`bits.larger` has no emitter"),
    ],
)
def test_a_wrong_call_is_refused(kernel, signature, message):
    assert message in refusal(kernel, signature)


def test_another_group_refuses_it():
    assert "dialect `bits`, which is not among" in refusal(lambda x: rotate(x), "(uint8,)", Dialect("other"))


def test_two_dialects_of_one_name_are_refused():
    with pytest.raises(ValueError, match="two dialects called `bits`"):
        interpret(lambda x: x, dialects=[bits, Dialect("bits")])


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("part", "code", "message"),
    [
        ("emitter", lambda out, x: out(f"fadd double {x}, 1.0"), "LLVM refuses what the emitter of `faulty.same`"),
        ("emitter", lambda out, x: out(f"trunc i64 {x} to i8"), "LLVM refuses"),
        ("emitter", lambda out, x: None, "returned None"),
        ("emitter", lambda out, x: 1 / 0, "raised ZeroDivisionError: division by zero (see `<lambda>`, on line"),
        ("emitter", lambda out, x: LOCK, "cannot be sent to a compile process"),
        ("rewrite", lambda x: x / 2, "gave float in the place of int"),
        ("rewrite", lambda x: x if x else None, "test its `constant`"),
        ("rewrite", lambda x: x if x == 0 else None, "compare its `constant`"),
        ("rewrite", None, "never stops rewriting"),
    ],
)
def test_a_fault_in_the_dialect_is_named(part, code, message):
    dialect = Dialect("faulty")

    @dialect.operation(Trait.PURE)
    def same(x: int) -> int:
        return x

    getattr(same, part)(code or (lambda x: same(x)))
    assert message in refusal(lambda x: same(x), "(int,)", dialect)


@pytest.mark.parametrize(
    ("traits", "header", "message"),
    [
        (Trait.PURE, "(x)", "has no type rule"),
        (Trait.PURE, "(x) -> None", "must have a result"),
        (Trait.PURE, "(x: str) -> int", "str is not bool"),
        (Trait.NONE, "(*x) -> int", "each must be one operand"),
        (Trait.COMMUTATIVE, "(x) -> int", "must have two operands"),
        (len, "(x) -> int", "write `@dialect.operation"),
    ],
)
def test_a_wrong_declaration_raises(traits, header, message):
    exec(f"def f{header}: ...", scope := {})
    with pytest.raises(TypeError, match=message):
        Dialect("wrong").operation(traits)(scope["f"])


MODULE = '''
    import dataclasses, functools
    from kernelyard.tasks.extend import Dialect, Trait

    dialect = Dialect("d")
    TABLE = {"step": 1}

    @dataclasses.dataclass
    class Format:
        bits: int = 64

        def name(self):
            return f"i{self.bits}"

    @functools.cache
    def step():
        return TABLE["step"]

    @dialect.operation(Trait.PURE)
    def up(x: int) -> int:
        """One more."""
        return x + step()

    @up.emitter
    def _(out, x):
        return out(f"add {Format().name()} {x}, {step()}")

    @dialect.operation(Trait.PURE)
    def down(x: int) -> int:
        return x - 5

    def kernel(x):
        return up(x)
    '''


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("    dialect =", "    # A comment.\n\n    dialect =", False),
        ("One more.", "The next.", False),
        ("x - 5", "x - 6", False),
        ("x + step()", "step() + x", True),
        ("add {", "add nsw {", True),
        ('"step": 1', '"step": 2', True),
        ('TABLE["step"]', '-TABLE["step"]', True),
        ("bits: int = 64", "bits: int = 32", True),
        ('f"i{self', 'f"u{self', True),
        ("Trait.PURE)\n    def up", ")\n    def up", True),
        ('x: int) -> int:\n        "', 'x: int) -> float:\n        "', True),
        ("    def kernel", "    up.rewrite(lambda x: None)\n\n    def kernel", True),
    ],
)
def test_a_kernels_key_covers_exactly_what_its_operations_do(old, new, changes, tmp_path, monkeypatch):
    def key(folder, text):
        path = tmp_path / folder / "keyed.py"
        path.parent.mkdir()
        path.write_text(textwrap.dedent(text))
        spec = importlib.util.spec_from_file_location("keyed", path)
        monkeypatch.setitem(sys.modules, "keyed", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        assert interpret(module.kernel, dialects=[module.dialect])(0) == module.kernel(0)
        return describer([module.dialect]).describe(module.kernel).key

    assert MODULE.count(old) == 1
    assert (key("before", MODULE) != key("after", MODULE.replace(old, new))) == changes


def test_it_may_call_a_function_whose_annotations_cannot_be_evaluated(tmp_path, monkeypatch):
    # Before Python 3.14, an annotation that names nothing must be in quotes.
    annotation = "Unimported" if sys.version_info >= (3, 14) else "'Unimported'"
    path = tmp_path / "annotated.py"
    path.write_text(textwrap.dedent(MODULE).replace("def step():", f"def step() -> {annotation}:"))
    spec = importlib.util.spec_from_file_location("annotated", path)
    monkeypatch.setitem(sys.modules, "annotated", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    assert interpret(module.kernel, dialects=[module.dialect])(4) == 5

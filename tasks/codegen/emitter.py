"""Writing one procedure as LLVM text. Each operation's `emit` rule does its part through an `Emitter`.

A procedure takes the call's state and its parameters, and returns whether it succeeded and its results. A buffer is two
pointers: its address and its owner. Each value whose reference the procedure holds has a slot, which is null at all
other times, so a failure anywhere leaves by one block that releases every slot.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from kernelyard.tasks.codegen.module import Module
from kernelyard.tasks.dialects.flow import RARELY, USUALLY, Failure, Hints, exits_early, repeats
from kernelyard.tasks.dialects.llvm_syntax import ABSENT_OWNER, CONSTANT_OWNER, LLVM, OWNER_READ_ONLY, literal, suffix
from kernelyard.tasks.ir.core import NULL, Procedure, Region, Statement, Value, constant
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, FLOAT32, FLOAT64, UINT64, ScalarType, Type

_COLD = "ky_fail_at", "ky_trace"


@dataclass(eq=False)
class Join:
    """A block that paths meet at. Its phis are written last, when every edge into it is known."""

    label: str
    phis: list[str] = field(default_factory=list)
    edges: list[tuple[str, list[str]]] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"{self.label}:"]
        for position, phi in enumerate(self.phis):
            incoming = ", ".join(f"[{operands[position]}, %{block}]" for block, operands in self.edges)
            lines.append(f"{phi} {incoming}" if incoming else f"{phi.replace('phi', 'freeze')} poison")
        return "\n".join(lines)


#: Where control goes, and the values that are handed over.
Edge = tuple[Join, Sequence[Value]]


def registers(types: Sequence[Type]) -> list[str]:
    return [name for kind in types for name in [LLVM[kind]] * (2 if kind is BUFFER else 1)]


def result_type(procedure: Procedure) -> str:
    return "{" + ", ".join(["i1", *registers(procedure.results)]) + "}"


class Emitter:
    #: The call's state, as an argument.
    context = "ptr %call"

    def __init__(self, module: Module) -> None:
        self.module = module
        self.lines: list[str | Join] = []
        self.names: dict[Value, str] = {}
        self.owners: dict[Value, str] = {NULL: ABSENT_OWNER}
        self.slots: dict[Value, int] = {}
        self.destinations: dict[str, Join] = {}
        self.current = "entry"
        #: Whether a failure returns zeros, as `dialects/catching.py` describes.
        self.catches = False
        #: Results that a later statement may use again, by block and computation.
        self.shared: dict[tuple[str, ...], str] = {}
        self._count = 0
        #: Whether the innermost loop has a `break` or a `return`.
        self._loop_may_stop = False
        self._facts: dict[str, Sequence[str]] = {}
        self._exit = Join("exit")
        self._parameters: Sequence[str] = ()
        self._writable: dict[str, str] = {}

    # Values

    def __getitem__(self, value: Value) -> str:
        return self.names.get(value) or literal(value)  # type: ignore[arg-type]

    def llvm_type(self, kind: Type) -> str:
        return LLVM[kind]

    def typed(self, value: Value) -> str:
        return f"{self.llvm_type(value.type)} {self[value]}"

    def owner(self, buffer: Value) -> str:
        return self.owners[buffer]

    def operands(self, values: Sequence[Value]) -> list[str]:
        return [name for v in values for name in ((self[v], self.owners[v]) if v.type is BUFFER else (self[v],))]

    def bind(self, values: Sequence[Value], operands: Iterator[str]) -> None:
        for value in values:
            self.names[value] = next(operands)
            if value.type is BUFFER:
                self.owners[value] = next(operands)

    def fresh(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def line(self, text: str) -> None:
        self.lines.append(text)

    def temporary(self, instruction: str) -> str:
        self.lines.append(f"{(name := self.fresh())} = {instruction}")
        return name

    def define(self, value: Value, instruction: str) -> None:
        self.names[value] = self.temporary(instruction)

    def alias(self, value: Value, operand: str) -> None:
        self.names[value] = operand

    def data(self, buffer: Value, contents: bytes) -> None:
        self.names[buffer], self.owners[buffer] = self.module.constant(contents, 64), CONSTANT_OWNER

    def call(
        self, name: str, result: str, *args: Value | str, fixed: int | None = None, pure: bool = False, flags: str = ""
    ) -> str:
        """Call an intrinsic or a C function. With `fixed`, it is variadic after that many arguments."""
        typed = [arg if isinstance(arg, str) else self.typed(arg) for arg in args]
        kinds = [arg[: arg.index(" ", arg.index(">") if arg[0] == "<" else 0)] for arg in typed[:fixed]]
        parameters = ", ".join([*kinds, "..."] if fixed else kinds)
        if name not in self.module.declarations:
            visibility = "hidden " if name.startswith("ky_") else ""
            attributes = "#1" if pure else "cold nounwind" if name in _COLD else "" if "." in name else "nounwind"
            self.module.declarations[name] = f"declare {visibility}{result} @{name}({parameters}) {attributes}"
        instruction = f"call {flags} {result} ({parameters}) @{name}({', '.join(typed)})"
        if result != "void":
            return self.temporary(instruction)
        self.line(instruction)
        return ""

    def intrinsic(self, result: Value, name: str, *args: Value, flags: str = "") -> None:
        self.alias(result, self.call(f"llvm.{name}.{suffix(result.type)}", LLVM[result.type], *args, flags=flags))

    def stack(self, kind: str) -> str:
        name = self.fresh()
        self.lines.insert(0, f"{name} = alloca {kind}")  # In the entry block, or a loop would grow the stack.
        return name

    def checked_step(self, value: Value) -> str:
        """The second operand of a test for overflow. In a loop that may stop early, it is hidden from LLVM.

        LLVM 22.1 would take that test to bound the loop at 2**63 trips, let the counter's last value wrap around, and
        then test `steps < limit` only on the first trip (llvm-project 180870).
        """
        if not self._loop_may_stop:
            return self.typed(value)
        narrow, zero = self.fresh(), self.fresh()
        self.lines[:0] = [  # In the entry block, since LLVM would leave it in the loop. A GPU's `r` has 32 bits.
            f'{narrow} = call i32 asm "", "=r,0"(i32 0) nounwind willreturn memory(none)',
            f"{zero} = sext i32 {narrow} to i64",
        ]
        return f"i64 {self.temporary(f'xor {self.typed(value)}, {zero}')}"

    # Words: the runtime's form for arguments, results and the elements of lists

    def word(self, start: str, position: int | str) -> str:
        return self.temporary(f"getelementptr inbounds i64, ptr {start}, i64 {position}") if position else start

    def read_word(self, value: Value, address: str) -> None:
        if value.type is BOOLEAN:
            self.define(value, f"icmp ne i8 {self.temporary(f'load i8, ptr {address}')}, 0")
        else:
            self.define(value, f"load {LLVM[value.type]}, ptr {address}")

    def write_word(self, value: Value, address: str) -> None:
        stored = (
            f"i8 {self.temporary(f'zext {self.typed(value)} to i8')}" if value.type is BOOLEAN else self.typed(value)
        )
        self.line(f"store {stored}, ptr {address}")

    # Blocks

    def label(self) -> str:
        return "b" + self.fresh()[2:]

    def weights(self, likelihood: str | None) -> str:
        """The metadata for a conditional branch."""
        first, second = (1, 2000) if likelihood == RARELY else (2000, 1)
        return f', !prof !{{!"branch_weights", i32 {first}, i32 {second}}}' if likelihood else ""

    def join(self) -> Join:
        return Join(self.label())

    def block(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.current = label

    def region(self, region: Region, **destinations: Join) -> None:
        outer, self.destinations = self.destinations, self.destinations | destinations
        may_stop = self._loop_may_stop
        for statement in region.body:
            assert statement.op.emit is not None, f"{statement.op} was left in the IR"
            self._loop_may_stop = exits_early(statement.regions[0]) if repeats(statement) else may_stop
            statement.op.emit(self, statement)
        self.destinations, self._loop_may_stop = outer, may_stop

    def run_once(self, statement: Statement) -> None:
        end = self.join()
        self.region(statement.regions[0], yields=end)
        self.arrive(end, statement.results)

    def jump(self, join: Join, values: Sequence[Value]) -> None:
        join.edges.append((self.current, self.operands(values)))
        self.line(f"br label %{join.label}")

    def fork(self, condition: str, then: Edge, otherwise: Edge, metadata: str = "") -> None:
        for join, values in (then, otherwise):
            join.edges.append((self.current, self.operands(values)))
        self.line(f"br i1 {condition}, label %{then[0].label}, label %{otherwise[0].label}{metadata}")

    def arrive(self, join: Join, values: Sequence[Value]) -> None:
        kinds = registers([value.type for value in values])
        names = [self.fresh() for _ in kinds]
        join.phis = [f"{name} = phi {kind}" for name, kind in zip(names, kinds, strict=True)]
        self.bind(values, iter(names))
        self.lines.append(join)
        self.current = join.label

    def back_edge(self, hints: Hints, *, is_long: bool = False) -> str:
        """A loop's metadata. LLVM transforms only the author's loops: the compiler's own are vectorised already."""
        properties = ['!{!"llvm.loop.mustprogress"}']
        if hints.cold or not hints.authored:
            properties += ['!{!"llvm.loop.isvectorized", i32 1}', '!{!"llvm.loop.unroll.disable"}']
        elif not self.module.target.is_device:
            properties += ['!{!"llvm.loop.isvectorized", i32 1}'] * hints.spare
            properties.append('!{!"llvm.loop.align", i32 32}')  # Or a short loop's speed depends on where it lands.
            # Unrolling costs a short loop more than it gains a long one, so it waits for a sign that this one is long.
            by_four, if_known = '!{!"llvm.loop.unroll.count", i32 4}', '!{!"llvm.loop.unroll.runtime.disable"}'
            properties.append(by_four if is_long and not hints.spare else if_known)
        return f", !llvm.loop {self.module.node('distinct !{{self}, ' + ', '.join(properties) + '}')}"

    # References

    def slot(self, buffer: Value) -> str:
        return f"ptr {self.word('%slots', self.slots.setdefault(buffer, len(self.slots)))}"

    def retain(self, buffer: Value) -> None:
        self.call("ky_retain", "void", f"ptr {self.owners[buffer]}")

    def hold(self, buffer: Value) -> None:
        self.line(f"store ptr {self.owners[buffer]}, {self.slot(buffer)}")

    def move(self, buffer: Value) -> None:
        self.line(f"store ptr null, {self.slot(buffer)}")

    def release(self, buffer: Value) -> None:
        self.call("ky_release", "void", self.context, self.slot(buffer), "i64 1")

    def is_writable(self, buffer: Value) -> str:
        """A parameter's flag is read on entry, or LLVM would read it again after every store."""
        owner = self.owners[buffer]
        if owner in self._writable:
            return self._writable[owner]
        flag, word, answer = self.fresh(), self.fresh(), self.fresh()
        lines = [
            f"{flag} = getelementptr inbounds i64, ptr {owner}, i64 {OWNER_READ_ONLY}",
            f"{word} = load i64, ptr {flag}, align 8",
            f"{answer} = icmp eq i64 {word}, 0",
        ]
        if owner in self._parameters:
            self._writable[owner], self.lines[:0] = answer, lines
        else:
            self.lines += lines
        return answer

    def escape(self, address: str) -> None:
        """New memory is freed through its owner, so LLVM must think that any call may reach it."""
        self.line(f'call void asm sideeffect "", "r"(ptr {address}) nounwind')

    # Failing, calling and returning

    @contextmanager
    def unless(self, condition: str) -> Iterator[None]:
        """Write a block that seldom runs and does not come back."""
        cold, rest = self.label(), self.label()
        self.line(f"br i1 {condition}, label %{rest}, label %{cold}")
        self.block(cold)
        yield
        self.block(rest)

    def succeeds(self, statement: Statement, condition: str, facts: Sequence[str] = ()) -> None:
        """Give a statement that may fail its status. The `facts` are conditions that hold if it succeeded."""
        self.names[statement.results[-1]], self._facts[condition] = condition, facts

    def propagate(self, status: str, site: Site | None = None) -> None:
        """Fail unless the status holds, adding the site to the traceback."""
        rest, failure = self.label(), "failed" if site is None else self.label()
        self.line(f"br i1 {status}, label %{rest}, label %{failure}{self.weights(USUALLY)}")
        if site is not None:
            self.block(failure)
            self.call("ky_trace", "void", self.context, self._position(site))
            self.line("br label %failed")
        self.block(rest)
        for fact in self._facts.pop(status, ()):
            self.call("llvm.assume", "void", f"i1 {fact}")

    def _position(self, site: Site | None) -> str:
        return f"ptr {self.module.constant(site.position.encode() + bytes(1), 1) if site else 'null'}"

    def has_stack(self) -> str:
        frame, limit = self.call("llvm.stacksave.p0", "ptr"), self.temporary(f"load ptr, {self.context}")
        return self.temporary(f"icmp ugt ptr {frame}, {limit}")

    def fail(self, failure: Failure, values: Sequence[Value], site: Site | None) -> None:
        kinds, args = "", []
        for value in values:
            kind = value.type
            assert isinstance(kind, ScalarType)
            kinds += {FLOAT64: "d", FLOAT32: "f", UINT64: "u", BOOLEAN: "b"}.get(kind, "i")
            wide, how = ("double", "fpext") if kind.kind == "f" else ("i64", "sext" if kind.kind == "i" else "zext")
            widened = self[value] if kind.bits == 64 else self.temporary(f"{how} {self.typed(value)} to {wide}")
            args.append(f"{wide} {widened}")
        error = self.module.constant(f"{failure.exception}\0{kinds}\0".encode() + failure.text + bytes(1), 1)
        self.call("ky_fail_at", "void", self.context, self._position(site), f"ptr {error}", *args, fixed=3)
        self.line("br label %failed")

    def invoke(self, callee: Procedure, args: Sequence[Value], results: Sequence[Value]) -> str:
        """Call a procedure, and give its status."""
        kind = result_type(callee)
        typed = [
            f"{t} {name}" for t, name in zip(registers([arg.type for arg in args]), self.operands(args), strict=True)
        ]
        # A tail call would turn runaway recursion into an endless loop.
        call = "notail call" if callee.recursive else "call"
        returned = self.temporary(f"{call} {kind} {self.module.names[callee]}({', '.join([self.context, *typed])})")
        count = len(registers(callee.results))
        self.bind(results, iter([self.temporary(f"extractvalue {kind} {returned}, {k + 1}") for k in range(count)]))
        return self.temporary(f"extractvalue {kind} {returned}, 0")

    def return_values(self, values: Sequence[Value]) -> None:
        self._exit.edges.append((self.current, ["true", *self.operands(values)]))
        self.line("br label %exit")

    def procedure(
        self, procedure: Procedure, attributes: str = "", body: Region | None = None, linkage: str = "internal"
    ) -> None:
        """`body` stands for the procedure's region, with the same parameters and buffers."""
        params = procedure.region.params
        kinds = registers([param.type for param in params])
        names = self._parameters = [self.fresh() for _ in kinds]
        self.bind(params, iter(names))
        self.region(body or procedure.region)

        self.block("failed")
        prologue = []
        if self.slots:
            slots = f"[{len(self.slots)} x ptr]"
            prologue = [f"%slots = alloca {slots}", f"store {slots} zeroinitializer, ptr %slots"]
            self.call("ky_release", "void", self.context, "ptr %slots", f"i64 {len(self.slots)}")
        fields = ["i1", *registers(procedure.results)]
        self.lines += ["br label %exit", self._exit]
        zeros = ["true", *self.operands([constant(kind, 0) for kind in procedure.results])] if self.catches else None
        self._exit.edges.append(("failed", zeros or ["false", *["poison"] * (len(fields) - 1)]))
        self._exit.phis = [f"%result{k} = phi {kind}" for k, kind in enumerate(fields)]
        packed, kind = "poison", result_type(procedure)
        for k, name in enumerate(fields):
            packed = self.temporary(f"insertvalue {kind} {packed}, {name} %result{k}, {k}")
        self.line(f"ret {kind} {packed}")
        marks = {
            self[param]: f"{self.module.attributes[param]} " for param in params if param in self.module.attributes
        }
        listed = (f"{kind} {marks.get(name, '')}{name}" for kind, name in zip(kinds, names, strict=True))
        declared = ", ".join([self.context, *listed])
        self.finish(f"{linkage} {kind} {self.module.names[procedure]}({declared}) {attributes}", prologue)

    def declare(self, procedure: Procedure) -> None:
        """For a procedure that another module defines."""
        name, kinds = self.module.names[procedure], registers([param.type for param in procedure.region.params])
        self.module.declarations[name] = (
            f"declare hidden {result_type(procedure)} {name}({', '.join(['ptr', *kinds])}) #0"
        )

    def finish(self, header: str, prologue: Sequence[str] = ()) -> None:
        self.module.functions.append(
            "\n".join([f"define {header} #0 {{", "entry:", *prologue, *map(str, self.lines), "}"])
        )

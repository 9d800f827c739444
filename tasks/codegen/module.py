"""What the functions of one LLVM module share: declarations, constants and metadata."""

from __future__ import annotations

from kernelyard.tasks.dialects.cpython import python_calls
from kernelyard.tasks.dialects.llvm_syntax import ABSENT_OWNER, CONSTANT_OWNER, IMMORTAL, string
from kernelyard.tasks.ir.core import Procedure, Value
from kernelyard.tasks.model.interface import symbol_part
from kernelyard.tasks.model.targets import Target


class Module:
    def __init__(self, target: Target, procedures: list[Procedure]) -> None:
        self.target = target
        self._symbols = 0
        self.names = {procedure: self.symbol(procedure.name) for procedure in procedures}
        self.python_calls = python_calls(procedures)
        self.functions: list[str] = []
        self.declarations: dict[str, str] = {}
        self._constants: dict[tuple[bytes, int], str] = {}
        self._metadata: list[str] = []
        #: Set from `type_trees`: whether fields may be told apart, and the attributes of parameters.
        self.distinct_fields = False
        self.attributes: dict[Value, str] = {}
        self._tags: dict[str, str] = {}

    def symbol(self, name: str) -> str:
        """For a new function, as profilers and debuggers will show it. The prefix keeps it clear of LLVM's names."""
        self._symbols += 1
        return f"@py.{'.'.join(map(symbol_part, name.split('.')))}.{self._symbols}"

    def constant(self, data: bytes, alignment: int) -> str:
        return self._constants.setdefault((data, alignment), f"@data.{len(self._constants)}")

    def node(self, text: str) -> str:
        """A metadata node, in which `{self}` stands for itself."""
        name = f"!{len(self._metadata)}"
        self._metadata.append(f"{name} = {text.replace('{self}', name)}")
        return name

    def field_tag(self, field: str) -> str:
        """Alias metadata for `record+offset`. Each record is a root, since LLVM assumes nothing across roots."""
        if self.distinct_fields and field not in self._tags:
            kind = self.node(f'!{{!"{field}", !{{!"{field.partition("+")[0]}"}}, i64 0}}')
            self._tags[field] = f", !tbaa {self.node(f'!{{{kind}, {kind}, i64 0}}')}"
        return self._tags.get(field, "")

    def text(self) -> str:
        target = self.target
        features = f' "target-features"="{target.features}"' if target.features else ""
        width = f'"prefer-vector-width"="{target.vector_bits}" "min-legal-vector-width"="{target.vector_bits}"'
        cpu = f'"target-cpu"="{target.cpu}"{features} {width}'
        unwinding = "" if target.is_device else "uwtable(sync) "  # By these, profilers walk the stack.
        return "\n".join(
            [
                f'target triple = "{target.triple}"',
                f"{CONSTANT_OWNER} = private constant [2 x i64] [i64 {IMMORTAL}, i64 1]",
                f"{ABSENT_OWNER} = private constant [2 x i64] [i64 {IMMORTAL}, i64 0]",
                *(
                    f"{name} = private unnamed_addr constant {string(data)}, align {alignment}"
                    for (data, alignment), name in self._constants.items()
                ),
                *self.declarations.values(),
                *self.functions,
                f'attributes #0 = {{ nounwind {unwinding}{cpu} "probe-stack"="{target.stack_probe}" }}',
                # Without `nobuiltin`, LLVM would fold these calls with the C library of the machine that compiles.
                "attributes #1 = { nobuiltin nounwind willreturn memory(none) }",
                *self._metadata,
            ]
        )

"""Where a GPU's LLVM text differs from a CPU's: there is no runtime, and a failure goes to the status array."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kernelyard.tasks.codegen.emitter import Emitter, Join
from kernelyard.tasks.codegen.module import Module
from kernelyard.tasks.cuda import functions
from kernelyard.tasks.cuda.model import STATUS_WORDS, Raised
from kernelyard.tasks.dialects.flow import Failure
from kernelyard.tasks.dialects.libm import ELEMENTARY, REAL
from kernelyard.tasks.ir.core import Region, Statement, Value
from kernelyard.tasks.model.diagnostics import CompileError, Site, subject_at
from kernelyard.tasks.model.types import ScalarType

#: How `struct` reads a word, by the kind of the number in it.
_FORMATS = {"b": "?7x", "i": "q", "u": "Q", "f": "d"}


class DeviceEmitter(Emitter):
    """The call's state is the status array. `errors` numbers the exceptions of all the module's procedures."""

    def __init__(self, module: Module, errors: dict[Raised, int], called_at: Site | None = None) -> None:
        super().__init__(module)
        self._errors = errors
        self.called_at = self._site = called_at

    def region(self, region: Region, **destinations: Join) -> None:
        for s in region.body:
            self._site = s.site_under(self.called_at)
            if s.op is ELEMENTARY:  # The CPU runtime's form of a function that libdevice has.
                s = Statement(REAL, s.args, s.detail, (), s.site, s.results)
            super().region(Region((), [s]), **destinations)

    def call(
        self, name: str, result: str, *args: Value | str, fixed: int | None = None, pure: bool = False, flags: str = ""
    ) -> str:
        if name in functions.RUNTIME:
            name, definition = f"runtime.{name}", functions.RUNTIME[name]
            self.module.declarations[name] = definition
        elif name not in functions.LIBDEVICE and not functions.INTRINSIC.match(name):
            name = name.removeprefix("ky_") if name.startswith("ky_c") and result == "<2 x double>" else name
            needed = "a routine of kernelyard's CPU runtime" if name.startswith("ky_") else f"the function `{name}`"
            raise CompileError(
                f"{subject_at(self._site)} needs {needed} here, and a GPU does not have it",
                "write it out with real arithmetic and `math`, or give the kernel only CPU `targets`",
                self._site,
            )
        return super().call(name, result, *args, fixed=fixed, pure=pure, flags=flags)

    def retain(self, buffer: Value) -> None:
        """Every array is an argument or a constant, so none is counted."""

    hold = move = release = retain

    def propagate(self, status: str, site: Site | None = None) -> None:
        super().propagate(status)  # The status array has no room for a traceback.

    def fail(self, failure: Failure, values: Sequence[Value], site: Site | None) -> None:
        assert len(values) < STATUS_WORDS
        kinds = [value.type for value in values if isinstance(value.type, ScalarType)]
        raised = Raised(
            failure.exception.name,
            ", ".join(map(_template, failure.arguments)),
            "<" + "".join(_FORMATS[kind.kind] for kind in kinds),
            str(failure.exception),
            failure.arguments,
        )
        number = self._errors.setdefault(raised, len(self._errors) + 1)
        # Only the first thread to fail writes its values, so that they belong together.
        claim = self.temporary(f'cmpxchg {self.context}, i64 0, i64 {number} syncscope("device") monotonic monotonic')
        first = self.label()
        self.line(f"br i1 {self.temporary(f'extractvalue {{i64, i1}} {claim}, 1')}, label %{first}, label %failed")
        self.block(first)
        for position, (value, kind) in enumerate(zip(values, kinds, strict=True), 1):
            wide, how = ("double", "fpext") if kind.kind == "f" else ("i64", "sext" if kind.kind == "i" else "zext")
            word = self[value] if kind.bits == 64 else self.temporary(f"{how} {self.typed(value)} to {wide}")
            self.line(f"store {wide} {word}, ptr {self.word('%call', position)}")
        self.line("br label %failed")


def _template(argument: str) -> str:
    """An exception's argument as text, where `ky_fail` would pass a value or an object itself."""
    return re.sub("^\x1d.*:", "", re.sub(r"^\x1f(\d+)$", r"{\1}", argument))

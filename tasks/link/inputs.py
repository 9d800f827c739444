"""What every linker is handed, and what it hands back."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kernelyard.tasks.link.toolchain import LinkError, scratch, zig


@dataclass(frozen=True)
class SharedLibrary:
    binary: bytes
    #: Its import library, in a format that has those.
    imports: bytes = b""


def write_objects(objects: Iterable[bytes], folder: Path) -> str:
    """Write the objects, and return the argument that names them all, however many there are."""
    names = []
    for number, data in enumerate(objects):
        names.append(f"{number}.o")
        (folder / names[-1]).write_bytes(data)
    (folder / "objects").write_bytes("\n".join(names).encode())
    return "@objects"


def archive(objects: Iterable[bytes], kind: str) -> bytes:
    """A static library, in one of llvm-ar's formats."""
    with scratch() as work:
        zig(["ar", "rcsD", f"--format={kind}", "kernels.a", write_objects(objects, work)], work)
        return (work / "kernels.a").read_bytes()


def refuse_undefined(names: Iterable[str], c_library: str) -> None:
    """Raise for the C names that a link left undefined, apart from those that the Python which loads it defines."""
    if missing := sorted({name for name in names if not name.startswith(("Py", "_Py"))}):
        raise LinkError(f"neither the runtime nor {c_library} defines {', '.join(missing)}")

"""Load the best target's code, and offer its kernels from the package's modules, each on first use."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

#: For each platform: its targets from the most portable up, with the module of each that the package holds.
Modules = Mapping[str, Mapping[str, "str | None"]]
#: By the name and group of each kernel with a GPU target: whether that is its first group, and its description's file.
OnGpus = Mapping[tuple[str, str], tuple[bool, str]]

#: For each package, the hash of this folder's Python files when it was first imported. A reload does not reach them.
_runtimes: dict[str, str] = {}


def _import(module: str) -> Any:
    return importlib.import_module(f"{__package__}.{module}")


def _platform() -> str:
    """This Python's system and architecture, whatever the hardware that may emulate it."""
    if sys.platform == "win32":
        machine = next((name for name in ("AMD64", "ARM64") if f"({name})" in sys.version), "x86")
    else:
        machine = os.uname().machine
    machine = {"amd64": "x86_64", "arm64": "aarch64"}.get(machine.lower(), machine)
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    return f"{system} {machine}"


def _plain(target: str) -> str:
    return target.lower().replace("_", "-").replace("amd64", "x86-64").replace("arm64", "aarch64")


def _choose_target(package: str, modules: Modules) -> str:
    held = [name for family in modules.values() for name, module in family.items() if module]
    if "free-threading" in sys.version:
        raise ImportError(f"{package} needs a build of Python that has the GIL, not a free-threaded one", name=package)
    if "musl" in getattr(sys.implementation, "_multiarch", ""):
        raise ImportError(f"{package} was built for {', '.join(held)}, and not for Linux with musl", name=package)
    supported = list(modules.get(_platform(), ()))
    if len(supported) > 1:
        supported = supported[: _import(f"probe_{supported[0].replace('-', '_')}").levels()]
    usable = [name for name in supported if name in held]
    machine = f"this machine ({supported[-1] if supported else _platform()})"

    spelling = os.environ.get("KERNELYARD_TARGET", "").strip()
    wanted = _plain(spelling)
    wanted = next((name for name in held if _plain(name) == wanted), wanted)
    if wanted in usable:
        return wanted
    if wanted in held:
        raise ImportError(f"KERNELYARD_TARGET is {spelling}, which {machine} cannot run", name=package)
    if wanted not in ("", "host"):
        raise ImportError(f"KERNELYARD_TARGET is {spelling}, but {package} has only {', '.join(held)}", name=package)
    if not usable:
        raise ImportError(f"{package} was built for {', '.join(held)}, which {machine} cannot run", name=package)
    return usable[-1]


class Library:
    def __init__(self, package: str, modules: Modules, runtime: str, on_gpus: OnGpus | None = None) -> None:
        self._reloading = package in _runtimes
        if _runtimes.setdefault(package, runtime) != runtime:
            raise ImportError(f"another version of kernelyard has rebuilt {package}; restart Python", name=package)
        self.package = package
        self._modules, self._on_gpus = modules, on_gpus or {}
        if lines := sys.modules.get(f"{__package__}.lines"):  # The package is being reloaded after a new build.
            importlib.reload(lines)
        self.target = _choose_target(package, modules) if modules else "cuda"
        # Only now is NumPy imported, which on a CPU too old for it may do worse than raise ImportError.
        from .kernel import Kernel, KernelForGpus

        self.native: Any = _import(str(modules[_platform()][self.target])) if modules else None
        if self.native:
            self._kernel_class = type("kernel", (Kernel, self.native.Dispatcher), {})
        if self._on_gpus:
            self._class_for_gpus = type("kernel", (KernelForGpus,), {})
        self._kernels: dict[tuple[str, str], object] = {}

    def _exports(self, *name: str) -> list[tuple[int, str, str, bool]]:
        """As the extension's `exports`, and then the kernels that have code only for GPUs, with the number -1."""
        found = self.native.exports(*name) if self.native else []
        if self._on_gpus:
            on_cpus = {export[1:3] for export in found}
            wanted = (key for key in self._on_gpus if key not in on_cpus and name in ((), key[:1]))
            found += [(-1, *key, self._on_gpus[key][0]) for key in wanted]
        return found

    def expose(self, namespace: dict[str, Any]) -> None:
        """Make the package offer each kernel from its first group, in place of whatever an earlier build left."""
        namespace.pop("__version__", None)
        self._offer(namespace, None)
        if self._reloading:  # The search of `sys.modules` would slow a first import by a tenth.
            self._renew_groups(namespace)

    def _renew_groups(self, namespace: dict[str, Any]) -> None:
        for name in [name for name in sys.modules.copy() if name.startswith(f"{self.package}.")]:
            group = name.removeprefix(f"{self.package}.")
            if "__target__" in getattr(sys.modules[name], "__dict__", ()):
                self._offer(vars(sys.modules[name]), group)
                if not any(export[2] == group for export in self._exports()):
                    del sys.modules[name]
                    namespace.pop(group, None)

    def expose_group(self, namespace: dict[str, Any], modules: Modules, on_gpus: OnGpus | None = None) -> None:
        """Make a group's module offer its kernels. The tables are those of the build that wrote that module."""
        self._offer(namespace, namespace["__name__"].rpartition(".")[2])
        if (modules, on_gpus or {}) != (self._modules, self._on_gpus):
            # The group alone is being reloaded after a new build. Reloading the package renews all its groups.
            importlib.reload(sys.modules[self.package])

    def _offer(self, namespace: dict[str, Any], group: str | None) -> None:
        # A reload keeps a module's attributes, and with them the kernels that `find` has put there.
        for name, value in list(namespace.items()):
            if (type(value).__module__, type(value).__name__) in ((__name__, "kernel"), ("numpy", "ufunc")):
                del namespace[name]

        def exports(*name: str) -> list[tuple[int, str, str, bool]]:
            return [export for export in self._exports(*name) if (export[2] == group if group else export[3])]

        def find(name: str) -> object:
            if name == "__all__":
                return [export[1] for export in exports()]
            for export in exports(name) if name.isidentifier() else ():
                return namespace.setdefault(name, self._kernel(*export))
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")

        def names() -> list[str]:
            return sorted({*namespace, *(export[1] for export in exports())})

        namespace.update(__getattr__=find, __dir__=names, __target__=self.target)

    def ufunc_with(self, name: str, loops: Iterable[Sequence[Any]], identity: int | str | None) -> Any:
        """A new ufunc with only these loops of an export, in this order. Raises LookupError if one was not built.

        A loop is the dtypes of all the operands, or for an elementwise ufunc perhaps only those of the inputs.
        """
        from .ufuncs import with_loops

        for export in self.native.exports(name):
            if export[3]:
                return with_loops(self._new_kernel(*export), loops, identity)
        raise LookupError(f"{name} was not built")

    def _new_kernel(self, number: int, name: str, group: str, primary: bool) -> Any:
        module = self.package if primary else f"{self.package}.{group}"
        if number < 0:
            return self._class_for_gpus(name, module, self._on_gpus[name, group][1])
        kernel = self._kernel_class(number, name, module, self.native.description(number))
        if (name, group) in self._on_gpus:
            kernel._gpu_file = self._on_gpus[name, group][1]
        return kernel

    def _kernel(self, number: int, name: str, group: str, primary: bool) -> object:
        if (name, group) not in self._kernels:
            kernel = self._new_kernel(number, name, group, primary)
            if kernel._as_ufunc:
                from .ufuncs import whole

                kernel = whole(kernel)
            # Threads may race to here, and pickling needs them all to end up with the same object.
            self._kernels.setdefault((name, group), kernel)
        return self._kernels[name, group]

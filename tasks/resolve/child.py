"""The process that runs the user's code: `python -m kernelyard.tasks.resolve.child`, as a `Child`.

It receives a request. It names each step before taking it, so that the parent knows what to blame for a crash or a
hang, and ends with the `Resolution`.
"""

from __future__ import annotations

import os
import sys
import traceback
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from types import FunctionType

from kernelyard.tasks.host.parent import Parent
from kernelyard.tasks.model.groups import NUMBA
from kernelyard.tasks.resolve.callables import python_function
from kernelyard.tasks.resolve.compiled_text import start_remembering
from kernelyard.tasks.resolve.declared import spells_objects
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.extension.binding import describer, find_dialect
from kernelyard.tasks.resolve.importing import Importer, Missing, is_installed
from kernelyard.tasks.resolve.kernels import describe_kernel, matches, namespaces_of, naming_for
from kernelyard.tasks.resolve.mentioned import mentioned_types, mentions_any, with_types
from kernelyard.tasks.resolve.parallel_ufuncs import watch_builders
from kernelyard.tasks.resolve.pythran import export_of, exports_around
from kernelyard.tasks.resolve.results import Failure, Kernel, Request, Resolution
from kernelyard.tasks.resolve.ufuncs import core_of


class _Session:
    def __init__(self, request: Request, fatal: Mapping[str, str], parent: Parent) -> None:
        self._request = request
        #: The message for each step that has failed, here or in an earlier child.
        self._failed = dict(fatal)
        self._parent = parent
        #: The file that takes our prints. Its size tells the parent which step printed what.
        self._output = os.dup(sys.stderr.fileno())
        self._importer = Importer(request.sources)
        start_remembering()
        self._describer = describer()
        self._extended: dict[tuple[str, ...], Describer] = {}
        self._values: dict[tuple[str, str], object] = {}

    def run(self) -> None:
        # Every module is imported before any is described, so that the order of the config changes no key.
        for pattern in self._request.patterns:
            for name in (pattern, *self._dialects(pattern)):
                self._import(name)
        kernels = {pattern: self._resolve(pattern) for pattern in self._request.patterns}
        self._record(kernels)
        kernels = {pattern: self._by_exports(pattern, found) for pattern, found in kernels.items()}
        kernels = {pattern: [self._with_types(pattern, each) for each in found] for pattern, found in kernels.items()}
        sources = self._describer.sources
        files = {*self._importer.files, *self._request.workloads, *(origin.path for origin in sources.values())}
        existing = sorted({os.path.abspath(path) for path in files if os.path.isfile(path)})
        described = {pattern: tuple(found) for pattern, found in kernels.items()}
        jitted = frozenset(self._describer.jitted)
        self._parent.send(Resolution(described, self._describer.functions, sources, tuple(existing), jitted))

    def _begin(self, step: str) -> bool:
        if step not in self._failed:
            self._parent.send((step, os.fstat(self._output).st_size))
        return step not in self._failed

    def _import(self, pattern: str) -> None:
        module = pattern.partition(":")[0]
        step = f"importing `{module}`"
        if self._begin(step):
            try:
                self._importer.load(module)
            except Missing:
                pass
            except BaseException as error:
                self._failed[step] = _explain(step, error)

    def _resolve(self, pattern: str) -> list[Kernel | Failure]:
        module, _, name = pattern.partition(":")
        step = f"reading `{pattern}`"
        for needed in (pattern, *self._dialects(pattern)):
            if failure := self._failed.get(f"importing `{needed.partition(':')[0]}`"):
                return [Failure(name, failure)]
        if not self._begin(step):
            return [Failure(name, self._failed[step])]
        try:
            found = matches(self._importer.load(module), name)
            self._values.update({(pattern, exported): value for exported, value in found.items()})
            return [self._describe(pattern, exported, value) for exported, value in found.items()]
        except Missing as error:
            return [Failure(name, str(error), missing=True)]
        except BaseException as error:
            return [Failure(name, _explain(step, error))]

    def _dialects(self, pattern: str) -> list[str]:
        return sorted({name for names in self._request.extensions.get(pattern, ()) for name in names} - {NUMBA})

    def _describe(self, pattern: str, name: str, value: object) -> Kernel | Failure:
        kernel = describe_kernel(self._describer, pattern.partition(":")[0], name, value)
        if isinstance(kernel, Failure):
            return kernel
        value = core_of(value)
        keys, copies = {}, self._describer.copies_reached(value)
        for names in sorted(self._request.extensions.get(pattern, ())):
            if names not in self._extended:
                dialects = [find_dialect(dialect, self._importer.load) for dialect in names if dialect != NUMBA]
                self._extended[names] = describer(dialects, self._describer, NUMBA in names)
            keys[names] = self._extended[names].describe(value).key
            copies |= self._extended[names].copies_reached(value)
        return replace(kernel, extended=keys, copies=copies)

    def _function(self, pattern: str, kernel: Kernel) -> FunctionType | None:
        return python_function(core_of(self._values[pattern, kernel.name]))

    def _with_types(self, pattern: str, kernel: Kernel | Failure) -> Kernel | Failure:
        if isinstance(kernel, Failure) or not (function := self._function(pattern, kernel)):
            return kernel
        step = f"reading the types of `{pattern}`"
        texts = [*kernel.signatures, *self._request.type_texts.get(pattern, ())]
        namespace = ChainMap(*namespaces_of(kernel.module, function)[::-1])
        if not mentions_any(texts, namespace, kernel.types):
            return kernel
        if not self._begin(step):
            return Failure(kernel.name, self._failed[step])
        # All of a kernel's groups share its types, so if one is `numba`, that reads the functions which they name.
        reader = next((self._extended[names] for names in kernel.extended if NUMBA in names), self._describer)
        try:
            types = mentioned_types(texts, namespace, kernel.types, reader, self._importer.load)
        except BaseException as error:
            return Failure(kernel.name, _explain(step, error))
        return with_types(kernel, types, self._describer)

    def _is_open(self, pattern: str, kernel: Kernel) -> bool:
        """Whether the workloads have a say. They may pass an array where the annotation is `list[float]`."""
        function = self._function(pattern, kernel)
        naming = naming_for(kernel.module, function) if function else {}
        own = kernel.fallback or kernel.signatures
        return self._is_exported(pattern, kernel) or all(spells_objects(text, naming) for text in own)

    def _is_exported(self, pattern: str, kernel: Kernel) -> bool:
        """Whether its signatures are those of its Pythran exports."""
        export = export_of(self._values[pattern, kernel.name])
        return bool(export and kernel.signatures and kernel.signatures == export.signatures)

    def _by_exports(self, pattern: str, found: list[Kernel | Failure]) -> list[Kernel | Failure]:
        """In a module written for Pythran, a bad export fails only its function, and a glob leaves out the helpers."""
        if pattern not in self._request.without_signatures or self._request.surveying:
            return found
        kept: list[Kernel | Failure] = []
        for kernel in found:
            function = python_function(core_of(self._values.get((pattern, kernel.name))))
            if function is None or not exports_around(function) or (isinstance(kernel, Kernel) and kernel.signatures):
                kept.append(kernel)
            elif export := export_of(function):
                kept.append(Failure(kernel.name, export.problem) if isinstance(kernel, Kernel) else kernel)
            elif "" in exports_around(function):  # The line that has no name may have been meant for it.
                kept.append(kernel)
        return kept or found

    def _record(self, kernels: dict[str, list[Kernel | Failure]]) -> None:
        """Give the kernels that are open to them the signatures of the workloads' calls."""
        waiting = [
            (found, place, self._is_exported(pattern, kernel), kernel, self._values[pattern, kernel.name])
            for pattern, found in kernels.items()
            for place, kernel in enumerate(found)
            if pattern in self._request.without_signatures
            and isinstance(kernel, Kernel)
            and self._is_open(pattern, kernel)
        ]
        if not waiting or not self._request.workloads:
            return
        from kernelyard.tasks.resolve.recording import Calls, run_workload

        watched = [
            Calls(value, function, naming_for(kernel.module, function))
            for *_, kernel, value in waiting
            if (function := python_function(core_of(value)))
        ]
        failure = None
        for path in self._request.workloads:
            step = f"running the workload {path}"
            if self._begin(step):
                try:
                    os.chdir(self._request.folder or os.path.dirname(path))
                    run_workload(path, watched)
                except BaseException as error:
                    self._failed[step] = _explain(step, error)
            failure = failure or self._failed.get(step)
        for (found, place, exported, kernel, _), calls in zip(waiting, watched, strict=True):
            signatures = tuple(calls.signatures())
            plain = tuple(text for text in signatures if not spells_objects(text, calls.naming))
            if kernel.signatures:
                called = signatures if exported else plain
                if called and not failure:
                    found[place] = replace(kernel, signatures=(*called, *kernel.signatures), fallback=called)
            elif failure:  # What a workload did before it failed is not all that its author wants built.
                found[place] = Failure(kernel.name, failure)
            else:
                reason = "" if signatures else calls.refusal or kernel.no_signature_reason or "no workload calls it"
                fallback = plain if plain != signatures else ()
                found[place] = replace(kernel, signatures=signatures, no_signature_reason=reason, fallback=fallback)


def _explain(step: str, error: BaseException) -> str:
    """The error, with the last few frames of the user's code that led to it."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    frames = [frame for frame in frames if not is_installed(frame.filename)] or frames[-1:]
    *place, summary = traceback.format_exception_only(error) if isinstance(error, SyntaxError) else [""]
    if isinstance(error, SystemExit):
        headline = f"{step} called sys.exit({'' if error.code is None else repr(error.code)})"
    else:
        headline = f"{step} raised {(summary or ''.join(traceback.format_exception_only(error))).strip()}"
    return f"{headline}\n{''.join(place or traceback.format_list(frames[-4:]))}".rstrip()


def main() -> None:
    parent = Parent()
    request, fatal = parent.receive()
    watch_builders()
    _Session(request, fatal, parent).run()
    # The user's threads and exit handlers must not hold up the build.
    os._exit(0)


if __name__ == "__main__":
    main()

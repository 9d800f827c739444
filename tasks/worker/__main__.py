"""The compile process: `python -m kernelyard.tasks.worker [MODULE...]`, as a `Child`."""

from __future__ import annotations

import errno
import functools
import gc
import importlib
import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping

from kernelyard.tasks.host import system
from kernelyard.tasks.host.clocks import refined_cpu_seconds
from kernelyard.tasks.host.output import forget_output, output_tail
from kernelyard.tasks.host.parent import Parent
from kernelyard.tasks.link.toolchain import ToolchainError
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.worker.protocol import (
    GC_THRESHOLDS,
    Input,
    Inputs,
    Outcome,
    Request,
    Startup,
    Step,
    Timing,
    worker_name,
)

_STACK_BYTES = 120 << 20
_RECURSION_LIMIT = 50_000
_MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG, errno.EMFILE, errno.ENFILE)


class Meter:
    """Divides all of the process's CPU time, and its children's, among the timings that it hands out."""

    def __init__(self) -> None:
        self._worker = worker_name(os.getpid())
        self._cpu_s = 0.0
        self.start()

    def start(self) -> None:
        self._started_at = time.time()
        self._clock = time.perf_counter()

    def stop(self, figures: dict[str, float]) -> Timing:
        before, self._cpu_s = self._cpu_s, time.process_time() + system.children_cpu_seconds()
        wall_s = time.perf_counter() - self._clock
        figures["peak_memory_bytes"] = system.peak_memory_bytes()
        cpu_s = refined_cpu_seconds(self._cpu_s - before, wall_s)
        return Timing(self._worker, self._started_at, wall_s, cpu_s, figures)


def load(modules: Iterable[str], meter: Meter) -> Timing | None:
    missing = [module for module in dict.fromkeys(modules) if module not in sys.modules]
    if not missing:
        return None
    gc.disable()
    for module in missing:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    return meter.stop({})


def run(request: Request, meter: Meter) -> Iterator[Outcome]:
    results: dict[str, object] = {}
    unpickle = functools.cache(pickle.loads)
    for step in request.steps:
        if not all(key in results or key in request.inputs for key in step.needs):
            yield Outcome(step.key, "blocked")
            continue
        meter.start()
        forget_output()
        with metrics.collecting() as figures:
            try:
                outcome = Outcome(step.key, "built", data=call(step, request.inputs, results, unpickle))
            except BaseException as error:
                results.pop(step.key, None)
                outcome = failure(step, error)
        yield outcome._replace(timing=meter.stop(figures))


def call(
    step: Step, inputs: Mapping[str, bytes], results: dict[str, object], unpickle: Callable[[bytes], object]
) -> bytes | None:
    for key in step.needs:
        if key not in results:
            results[key] = pickle.loads(inputs[key])
    arguments = []
    for argument in map(unpickle, step.arguments):
        if isinstance(argument, Input):
            argument = results[argument.key]
        elif isinstance(argument, Inputs):
            argument = {name: results[key] for name, key in argument.keys.items()}
        arguments.append(argument)
    module, _, name = step.function.partition(":")
    results[step.key] = getattr(sys.modules[module], name)(*arguments)
    if not step.exported:
        return None
    with metrics.timed("pickle"):
        data = pickle.dumps(results[step.key], protocol=5)
    metrics.add("result_bytes", len(data))
    return data


def failure(step: Step, error: BaseException) -> Outcome:
    if isinstance(error, CompileError):
        messages = dict.fromkeys(each.message for each in (error, *error.others))
        return Outcome(step.key, "failed", message="\n".join(messages), error=error)
    if isinstance(error, ToolchainError) or (isinstance(error, OSError) and error.errno in _MACHINE_ERRORS):
        return Outcome(step.key, "broken", message=str(error))
    summary = traceback.format_exception_only(error)[-1].strip().partition("\n")[0]
    trace = "".join(traceback.format_exception(error, limit=-20))
    return Outcome(step.key, "failed", message=f"{summary}\n{trace}{output_tail(2)}".strip())


def answer(request: Request, meter: Meter, parent: Parent) -> None:
    for outcome in run(request, meter):
        parent.send(outcome)


def on_large_stack(action: Callable[[], None]) -> None:
    """Run it in a thread, for systems where the main thread's stack cannot grow."""
    from concurrent.futures import ThreadPoolExecutor

    sys.setrecursionlimit(_RECURSION_LIMIT)
    with ThreadPoolExecutor(1, initializer=threading.stack_size, initargs=(0,)) as thread:
        threading.stack_size(_STACK_BYTES)
        thread.submit(action).result()


def main() -> None:
    meter, parent = Meter(), Parent()
    system.report_crashes()
    if has_large_stack := system.grow_main_stack(_STACK_BYTES):
        sys.setrecursionlimit(_RECURSION_LIMIT)
    gc.set_threshold(*GC_THRESHOLDS)

    early = load(sys.argv[1:], meter)
    while True:
        request: Request = parent.receive()
        meter.start()
        late = load((step.function.partition(":")[0] for step in request.steps), meter)
        if early and late:
            late = early._replace(wall_s=early.wall_s + late.wall_s, cpu_s=early.cpu_s + late.cpu_s)
        parent.send(Startup(late or early))
        early = None
        if has_large_stack or request.needs_main_thread:
            answer(request, meter, parent)
        else:
            on_large_stack(functools.partial(answer, request, meter, parent))


if __name__ == "__main__":
    main()

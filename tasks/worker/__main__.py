"""The compile process: `python -m kernelyard.tasks.worker CHANNEL WATCH_PIPE [MODULE...]`, given two descriptors."""

from __future__ import annotations

import contextlib
import errno
import faulthandler
import functools
import gc
import importlib
import os
import pickle
import resource
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from multiprocessing.connection import Connection

from kernelyard.tasks.link.toolchain import ToolchainError
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.parent_watch import die_with_parent
from kernelyard.tasks.worker.process_stats import GC_THRESHOLDS, memory_bytes, output_tail, worker_name
from kernelyard.tasks.worker.protocol import Input, Inputs, Outcome, Request, Startup, Step, Timing

#: Linux leaves at least 128 MiB below a process's stack, whatever the limit was when it started.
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
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        before, self._cpu_s = self._cpu_s, time.process_time() + children.ru_utime + children.ru_stime
        figures["peak_memory_bytes"] = memory_bytes(os.getpid(), "VmHWM")
        return Timing(self._worker, self._started_at, time.perf_counter() - self._clock, self._cpu_s - before, figures)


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
        os.ftruncate(2, 0)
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


def main(channel: str, watch_pipe: str, *preload: str) -> None:
    meter = Meter()
    die_with_parent(int(watch_pipe))
    os.set_inheritable(int(channel), False)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, chain=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_STACK, (_STACK_BYTES, resource.getrlimit(resource.RLIMIT_STACK)[1]))
        sys.setrecursionlimit(_RECURSION_LIMIT)
    gc.set_threshold(*GC_THRESHOLDS)

    connection = Connection(int(channel))
    early = load(preload, meter)
    while True:
        request: Request = connection.recv()
        meter.start()
        late = load((step.function.partition(":")[0] for step in request.steps), meter)
        if early and late:
            late = early._replace(wall_s=early.wall_s + late.wall_s, cpu_s=early.cpu_s + late.cpu_s)
        connection.send(Startup(late or early))
        early = None
        for outcome in run(request, meter):
            connection.send(outcome)


if __name__ == "__main__":
    main(*sys.argv[1:])

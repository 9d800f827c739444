"""Compare each kernel on the GPU with its Python original: results, exceptions and the arguments afterwards."""

import contextlib
import importlib
import importlib.util
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .cases import Subject, assert_close
from .memory import Array, Gpu


class Arrays(NamedTuple):
    """A library of arrays, and a context in which to use it."""

    name: str
    upload: Callable[[np.ndarray], Any]
    download: Callable[[Any], np.ndarray]
    context: Callable[[], Any] = contextlib.nullcontext


def _libraries(gpu: Gpu) -> Iterator[Arrays]:
    """CuPy and PyTorch each get a stream that does not wait for the default one."""
    yield Arrays("plain arrays", lambda host: Array(gpu, host), Array.get)
    for name in "cupy", "torch":
        if not importlib.util.find_spec(name):
            print(f"{name} is not installed, so its arrays are not tried")
        elif name == "cupy":
            cupy = importlib.import_module(name)
            yield Arrays("CuPy", cupy.asarray, cupy.asnumpy, lambda cupy=cupy: cupy.cuda.Stream(non_blocking=True))
        elif (torch := importlib.import_module(name)).cuda.is_available():
            yield Arrays(
                "PyTorch",
                lambda host, torch=torch: torch.from_numpy(host).cuda(),
                lambda tensor: tensor.cpu().numpy(),
                lambda torch=torch: torch.cuda.stream(torch.cuda.Stream()),
            )
        else:
            print("torch was built without CUDA, so its arrays are not tried")


def _outcome(function: Callable[..., object], arguments: Sequence[object]) -> tuple[object, type | None]:
    try:
        return function(*arguments), None
    except (ArithmeticError, IndexError, ValueError) as error:
        return None, type(error)


def _compare(subject: Subject, make: Callable[[], list[Any]], libraries: Sequence[Arrays]) -> None:
    with np.errstate(all="ignore"):
        result, raised = _outcome(subject.original, after := make())
    for library in libraries:
        with library.context():
            ours = [library.upload(each) if isinstance(each, np.ndarray) else each for each in make()]
            if raised:  # The threads that do not raise go on, so the arrays may differ.
                assert (found := _outcome(subject.kernel, ours)[1]) is raised, (
                    f"{found} for {raised}, on {library.name}"
                )
                continue
            assert_close(subject.kernel(*ours), result, subject.tolerance, f"the result, on {library.name}")
            for position, (array, expected) in enumerate(zip(ours, after, strict=True)):
                if isinstance(expected, np.ndarray):
                    what = f"argument {position}, on {library.name}"
                    assert_close(library.download(array), expected, subject.tolerance, what)


def _shortened(arguments: list[Any]) -> list[Any]:
    """With the first array cut short, which makes most kernels raise."""
    first = next(position for position, each in enumerate(arguments) if isinstance(each, np.ndarray))
    return [each[: len(each) // 2] if position == first else each for position, each in enumerate(arguments)]


def compare_all(gpu: Gpu, subjects: Sequence[Subject]) -> int:
    libraries, failed = list(_libraries(gpu)), 0
    for subject in subjects:
        # The last is more than the device runs at once, so that threads take several iterations.
        sizes = 0, 1, 1000, gpu.threads * 5 // 4
        calls = {f"{size} elements": lambda size=size, subject=subject: subject.arguments(size) for size in sizes}
        calls["an array cut short"] = lambda subject=subject: _shortened(subject.arguments(1000))
        faults = []
        for label, make in calls.items():
            try:
                _compare(subject, make, libraries)
            except Exception:
                faults.append(f"with {label}:\n{traceback.format_exc()}")
        print("FAILED" if faults else "ok    ", f"{subject.library}.{subject}", *faults, flush=True)
        failed += bool(faults)
    print(f"{len(subjects) - failed} passed, {failed} failed")
    return 1 if failed else 0

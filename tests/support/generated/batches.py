"""Running one batch of `make fuzz` apart from the others."""

import traceback

import pytest

from benchmarks.harness.samples import in_fork


def in_own_process(check):
    """The libraries that it loads end with it. If it crashes, pytest still shows its output and LLVM's."""

    def failure():
        try:
            check()
        except Exception:
            return traceback.format_exc()

    try:
        text = in_fork(failure)
    except EOFError:
        text = "the process that ran this batch crashed"
    if text:
        pytest.fail(text, pytrace=False)

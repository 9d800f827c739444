"""One compile process. Its limits and crashes are tested through whole builds, in tests/pipeline."""

import os
import tempfile

import pytest

from kernelyard.tasks.worker.process import CompileProcess
from kernelyard.tasks.worker.protocol import Request, WorkerError


def test_its_output_is_kept_on_a_python_without_memfd_create(monkeypatch):
    """conda-forge's Python is built against a glibc that is too old to have it."""
    monkeypatch.delattr(os, "memfd_create", raising=False)
    process = CompileProcess((("PYTHONHOME", "/nowhere"),))
    try:
        with pytest.raises(WorkerError, match=r"(?s)exited with status 1.*encodings"):
            process.begin(Request((), {}))
    finally:
        process.close()


def test_without_a_temporary_folder_it_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(WorkerError, match=r"cannot work in the temporary folder.*absent"):
        CompileProcess()

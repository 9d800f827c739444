"""One compile process. Its limits and crashes are tested through whole builds, in tests/pipeline."""

import tempfile

import pytest

from kernelyard.tasks.worker.process import CompileProcess
from kernelyard.tasks.worker.protocol import Request, WorkerError


def test_one_that_cannot_start_shows_what_it_printed():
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

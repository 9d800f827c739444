"""Cross-build for the other architecture, and run the tests there, under qemu-user."""

import pytest

from support import conventions, cross, foreign

pytestmark = pytest.mark.slow


def test_the_runtime(tmp_path):
    cross.run_runtime_tests(foreign, tmp_path)


def test_compiled_kernels_agree_with_numpy_there(tmp_path):
    cross.run_semantic_tests(foreign, tmp_path, sample=8, emulated=True)


def test_plain_functions_take_arguments_as_clang_passes_them(tmp_path):
    conventions.check(foreign, tmp_path)

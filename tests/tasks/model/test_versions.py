import subprocess
import sys

import numpy as np
import pytest
from packaging.version import Version

from kernelyard.tasks.model import versions


@pytest.mark.parametrize("name", versions.FACTS)
def test_a_fact_is_true_from_the_release_that_it_names(name):
    fact = getattr(versions, name)
    since = tuple(map(int, fact.__doc__.partition(":")[0].split(".")))
    running = sys.version_info[:2] if since >= (3, 11) else Version(np.__version__).release
    assert fact() is (running >= since)


def test_numpy_is_imported_only_to_ask_it():
    code = "import sys, kernelyard.tasks.model.versions as v; v.sum_compensates_floats(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"

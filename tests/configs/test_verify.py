"""Every native config that we ship passes `kernelyard verify`. The packs are in pack/test_real_libraries.py."""

import json
import subprocess
import sys

import pytest

from support.shipped import CONFIGS, shipped_configs


@pytest.mark.slow
@pytest.mark.parametrize("config", shipped_configs(packs=False))
def test_it_verifies(config, tmp_path):
    command = [sys.executable, "-m", "kernelyard.pipeline", "verify", CONFIGS / config, "--store", "store", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    (verdict,) = json.loads(done.stdout)["libraries"]
    assert (verdict["failures"], verdict["unproven"]) == ([], [])
    assert verdict["returned"] >= verdict["jobs"] > 0

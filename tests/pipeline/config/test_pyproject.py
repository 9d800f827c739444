import re
from dataclasses import replace

import pytest

from kernelyard.pipeline.commands.configs import load_config
from kernelyard.pipeline.model.errors import ConfigError

PROJECT = '[project]\nname = "other"\n[tool.ruff]\nline-length = 100\n'
LIBRARY = '[tool.kernelyard.library]\nname = "stencils"\n'
KERNEL = '[[tool.kernelyard.kernel]]\nfunction = "heat:jacobi"\n'
WHOLE = f'{LIBRARY}groups = "mine"\n{KERNEL}[tool.kernelyard.group.mine]\nextends = "loops"\n'


def load(folder, text):
    (folder / "pyproject.toml").write_text(text)
    return load_config(folder / "pyproject.toml")


def test_it_means_what_a_plain_config_does(tmp_path):
    nested = load(tmp_path, PROJECT + WHOLE)
    assert replace(nested, prefix="") == load(tmp_path, WHOLE.replace("tool.kernelyard.", ""))
    assert "pyproject.toml: tool.kernelyard.kernel[0].name: bad" in str(nested.error("kernel[0].name", "bad"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "tool.kernelyard: missing; a config in this file starts with [tool.kernelyard.library]"),
        ('[library]\nname = "a"', "tool.kernelyard: missing"),
        ("[tool]\nkernelyard = 3", "tool.kernelyard: expected a table, not a number"),
        (KERNEL, "tool.kernelyard.library: missing; a config starts with [tool.kernelyard.library]"),
        ('[tool.kernelyard]\nname = "a"', "tool.kernelyard.name: unknown key; it belongs under [tool.kernelyard.lib"),
        (LIBRARY, "tool.kernelyard.kernel: missing; add a [[tool.kernelyard.kernel]] table"),
        (f'{LIBRARY}[[kernel]]\nfunction = "a:b"', ": kernel: is outside the config; name it tool.kernelyard.kernel"),
        (f'{LIBRARY}target = "x"\n{KERNEL}', "tool.kernelyard.library.target: unknown key; did you mean `targets`?"),
        (f'{LIBRARY}targets = "vax"\n{KERNEL}', "tool.kernelyard.library.targets: unknown target"),
        (f"{LIBRARY}{KERNEL}parallel = 1", "tool.kernelyard.kernel[0].parallel: expected true or false"),
        (f"{LIBRARY}[[tool.kernelyard.kernel]]", "tool.kernelyard.kernel[0].function: missing"),
        (f"{WHOLE}checked = 1", "tool.kernelyard.group.mine.checked: expected true or false"),
    ],
)
def test_errors_give_the_whole_key(tmp_path, text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load(tmp_path, PROJECT + text)

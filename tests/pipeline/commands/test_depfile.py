"""Depfiles, as GNU make reads them."""

import itertools
import os
import string
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from kernelyard.pipeline import ConfigError
from kernelyard.pipeline.commands.depfile import check_targets, depfile
from kernelyard.pipeline.model.summary import Report
from support.projects import Project

pytestmark = pytest.mark.linux("GNU make")

#: With white space, a letter outside ASCII, and a byte that is not UTF-8.
CHARACTERS = [*string.punctuation.replace("/", ""), *string.whitespace, "\x01", "é", "\udcff"]
SPECIAL = " #$%&()*:;=?[\\]|~"
PAIRS = [first + between + second for first, second in itertools.product(SPECIAL, repeat=2) for between in ("", "x")]
CONTROL = set("\t\n\v\f\r")


def touch(path, time):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.utime(path, (time, time))


def is_current(folder, target):
    """The goal goes through the environment, where nothing needs escaping."""
    (folder / "Makefile").write_text(".DEFAULT_GOAL := $(value GOAL)\n%/__init__.py:\n\ttrue\ninclude rules.d\n")
    environment = {"PATH": os.environ["PATH"], "GOAL": str(target)}
    done = subprocess.run(["make", "-r", "--question"], cwd=folder, env=environment, capture_output=True)
    assert (done.returncode in (0, 1), done.stderr) == (True, b""), (folder / "rules.d").read_bytes()
    return done.returncode == 0


def answers(folder, source, out="out"):
    """Whether make calls the package up to date: after the build, after an edit, and with the source deleted."""
    source, config, last = folder / "sources" / source, folder / "demo.toml", folder / "last.py"
    target = Path(out, "demo", "__init__.py")
    for path in (source, config, last):
        touch(path, 10)
    touch(folder / target, 20)
    report = Report(built=1, cached=0, failures=(), sources=(source, last), outputs=(target.parent,))
    (folder / "rules.d").write_bytes(depfile([(SimpleNamespace(path=config), report)]))
    found = [is_current(folder, target)]
    touch(source, 30)
    found.append(is_current(folder, target))
    source.unlink()
    return [*found, is_current(folder, target)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_make_follows_a_source_with_any_character_in_its_folder(folder):
    for character in CHARACTERS:
        assert answers(folder, f"a{character}b/k.py") == [character not in CONTROL, False, False], repr(character)


def test_make_follows_a_package_with_any_character_in_its_folder(folder):
    for out in (name for character in CHARACTERS for name in (f"a{character}b", f"{character}b", f"a{character}")):
        if CONTROL & set(out) or out == "~b":
            with pytest.raises(ConfigError, match="use another --out"):
                check_targets(Path(out))
        else:
            check_targets(Path(out))
            assert answers(folder, "k.py", out) == [True, False, False], repr(out)


def test_the_last_character_of_a_name_can_leave_a_package_always_out_of_date(folder):
    for character in CHARACTERS:
        followed = character not in {*CONTROL, *")& \\"}
        assert answers(folder, f"data(1{character}") == [followed, False, False], repr(character)


@pytest.mark.slow
def test_no_pair_of_characters_hides_an_edit(folder):
    for pair in PAIRS:
        found = answers(folder, f"a{pair}b/k.py")
        assert found[1:] == [False, False], pair
        assert found[0] or "\\" in pair or ("%" in pair and set(pair) & set("*?[")), pair
        if found[0]:
            assert answers(folder, "k.py", f"a{pair}b") == [True, False, False], pair
        else:
            with pytest.raises(ConfigError):
                check_targets(Path(f"a{pair}b"))


@pytest.mark.parametrize("name", ["a*", "a?", "a[b]"])
def test_a_wildcard_matches_no_other_file(folder, name):
    touch(folder / "sources" / "ab" / "k.py", 5)
    assert answers(folder, f"{name}/k.py") == [True, False, False]


def test_a_partial_package_is_never_up_to_date(built):
    target = built.out / "demo" / "__init__.py"
    built.build(depfile=built.folder / "rules.d")
    assert is_current(built.folder, target)
    built.edit("kernels.py", "return 2 * n", "return id(n)")
    assert built.build(depfile=built.folder / "rules.d", allow_partial=True).failed == 2
    assert not is_current(built.folder, target)


def test_an_output_folder_that_make_cannot_name_is_refused_before_the_build(tmp_path):
    with pytest.raises(ConfigError, match="--depfile"):
        Project(tmp_path).build(out=tmp_path / "two\nlines", depfile=tmp_path / "rules.d")
    assert not (tmp_path / ".kernelyard").exists()

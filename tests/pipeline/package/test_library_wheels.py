import re
import zipfile

import pytest

from kernelyard.pipeline.package.library_wheels import read_wheel
from kernelyard.pipeline.package.wheels import WheelError
from support.wheels import INFO, LIBRARY, METADATA, NAME, contents, write_wheel

TAGS = ["cp311-abi3-manylinux2014_aarch64", "cp311-abi3-manylinux_2_17_aarch64"]
BUILT = {"__init__.py": b"new", "_kernelyard/code.abi3.so": b"\x7fELF"}
PLACED = {f"mylib/_kernels/{name}": data for name, data in BUILT.items()}


def shipped(path):
    name, data = read_wheel(path).without_package("mylib._kernels").with_package("mylib._kernels", BUILT, TAGS)
    path.with_name(name).write_bytes(data)
    return path.with_name(name)


def test_a_copy_differs_only_in_its_tags_and_the_package(tmp_path):
    script = "my_lib-1.0.data/scripts/tool"
    own = LIBRARY | {script: b"#!python\n", "mylib/größe.txt": b""}
    extra = {"mylib/": b"", f"{INFO}/RECORD.jws": b"{}", f"{INFO}/RECORD.p7s": b""}
    modes = {script: 0o100750, "mylib/core.py": 0o444}
    path = write_wheel(tmp_path / "my_lib-1.0-7-py2.py3-none-any.whl", own, extra, modes)
    assert read_wheel(path).signed
    made = shipped(path)
    assert made.name == "my_lib-1.0-7-cp311-abi3-manylinux2014_aarch64.manylinux_2_17_aarch64.whl"
    files = contents(made)
    assert list(files)[-3:] == [f"{INFO}/{name}" for name in ("METADATA", "WHEEL", "RECORD")]
    assert [line.split(",")[0] for line in files.pop(f"{INFO}/RECORD").decode().splitlines()[:-1]] == list(files)
    description = f"Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: false\nTag: {TAGS[0]}\nTag: {TAGS[1]}\n"
    assert files == own | PLACED | METADATA | {f"{INFO}/WHEEL": description.encode()}
    with zipfile.ZipFile(made) as archive:
        found = [archive.getinfo(name).external_attr >> 16 for name in (*modes, *PLACED)]
    assert found == [0o100750, 0o100444, 0o100644, 0o100755]


@pytest.mark.parametrize("scheme", ["purelib", "platlib"])
def test_a_library_under_data_moves_beside_its_built_package(tmp_path, scheme):
    plain = shipped(write_wheel(tmp_path / "plain" / NAME, LIBRARY))
    under_data = {f"my_lib-1.0.data/{scheme}/{name}": data for name, data in LIBRARY.items()}
    assert shipped(write_wheel(tmp_path / NAME, under_data)).read_bytes() == plain.read_bytes()


@pytest.mark.parametrize(
    "stale",
    [
        {".kernelyard-output": b"", "old.py": b""},
        {"_kernelyard/old.abi3.so": b""},
        {"__init__.py": b"_kernelyard_library.expose(globals())", "fast.py": b""},
    ],
)
def test_an_earlier_build_leaves_no_file(tmp_path, stale):
    plain = shipped(write_wheel(tmp_path / "plain" / NAME, LIBRARY))
    path = write_wheel(tmp_path / NAME, LIBRARY | {f"mylib/_kernels/{name}": data for name, data in stale.items()})
    assert shipped(path).read_bytes() == plain.read_bytes()


@pytest.mark.parametrize(
    ("file", "named"),
    [("mylib/_kernels/mine.py", "mylib/_kernels/"), ("mylib/_kernels.py",) * 2, ("mylib.py",) * 2],
)
def test_the_librarys_own_files_are_never_replaced_or_hidden(tmp_path, file, named):
    with pytest.raises(WheelError, match=f"clashes with the library's own {named} in"):
        shipped(write_wheel(tmp_path / NAME, {file: b""}))


@pytest.mark.parametrize(
    ("files", "unrecorded", "message"),
    [
        ({}, {"mylib/core.py": b"edited"}, "mylib/core.py does not match its RECORD"),
        ({}, {"mylib/core.py": None}, "it lacks mylib/core.py, which its RECORD lists"),
        ({}, {"mylib/more.py": b""}, "no SHA-256 or better hash for mylib/more.py"),
        ({}, {f"{INFO}/RECORD": None}, f"it lacks {INFO}/RECORD"),
        ({}, {f"{INFO}/RECORD": b"a,b\n"}, "its RECORD is not UTF-8 text with"),
        ({}, {f"{INFO}/RECORD": b"\xff,,\n"}, "its RECORD is not UTF-8 text with"),
        ({}, {f"{INFO}/METADATA": None}, f"it lacks {INFO}/METADATA"),
        ({f"{INFO}/WHEEL": b"Wheel-Version: 2.0\n"}, {}, "Wheel-Version of 1.x"),
        ({"other-1.dist-info/METADATA": b""}, {}, "it has 2 .dist-info folders"),
        ({"mylib/core.py/more.py": b""}, {}, "mylib/core.py is both a file and a folder"),
        ({"my_lib-1.0.data/purelib/mylib/core.py": b""}, {}, "install to the same place"),
        *(
            ({path: b""}, {}, "is not a plain path inside the wheel")
            for path in ("../out.py", "/out.py", "mylib/../../out.py", "..\\out.py", "C:/out.py", "mylib//a.py")
        ),
    ],
)
def test_damaged_contents(tmp_path, files, unrecorded, message):
    with pytest.raises(WheelError, match=f"{NAME}: is damaged: .*{re.escape(message)}"):
        read_wheel(write_wheel(tmp_path / NAME, LIBRARY | files, unrecorded))


def test_a_file_that_is_there_twice(tmp_path):
    path = write_wheel(tmp_path / NAME, LIBRARY)
    with zipfile.ZipFile(path, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("mylib/core.py", LIBRARY["mylib/core.py"])
    with pytest.raises(WheelError, match=r"it holds mylib/core\.py twice"):
        read_wheel(path)


def test_no_changed_byte_changes_a_file_unnoticed(tmp_path):
    path = shipped(write_wheel(tmp_path / NAME, {"mylib/core.py": LIBRARY["mylib/core.py"]}))
    data, whole = path.read_bytes(), read_wheel(path).files
    places, refused = range(0, len(data), 7), 0
    for place in places:
        path.write_bytes(data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :])
        try:
            assert read_wheel(path).files == whole
        except WheelError:
            refused += 1
    assert refused > len(places) / 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("my_lib-1.0.tar.gz", "is not named as a wheel is"),
        ("my_lib-1.0-py3-none-any (1).whl", "is not named as a wheel is"),
        ("my_lib-latest-py3-none-any.whl", "is not named as a wheel is"),
        ("my_lib-2.0-py3-none-any.whl", f"its file name does not match its folder {INFO}"),
        ("other-1.0-py3-none-any.whl", f"its file name does not match its folder {INFO}"),
    ],
)
def test_a_wrong_name(tmp_path, name, message):
    with pytest.raises(WheelError, match=message):
        read_wheel(write_wheel(tmp_path / name, LIBRARY))

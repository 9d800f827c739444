import hashlib
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.store.columns import table_of
from kernelyard.pipeline.store.dataset import Dataset
from kernelyard.pipeline.store.location import locate, shown
from kernelyard.pipeline.store.schemas import FORMAT, FORMAT_KEY, SCHEMAS
from support.graphs import TESTS, rows, session
from support.stores import contents, fill, flip, opened


def test_the_columns_are_those_of_the_contract(tmp_path):
    fill(tmp_path, a=1)
    job = ["kernel", "signature", "dialect_group", "target"]
    assert pq.read_table(tmp_path / "artifacts").column_names == ["key", "kind", *job, "sha256", "data"]
    measured = ["stage", "status", "wall_s", "cpu_s", "worker", "key", "message", "metrics"]
    assert pq.read_table(tmp_path / "timings").column_names == ["run_id", "started_at", "library", *job, *measured]
    (artifact,) = rows(tmp_path, "artifacts")
    assert artifact["sha256"] == hashlib.sha256(artifact["data"]).hexdigest()
    (run,) = rows(tmp_path, "runs")
    assert (run["libraries"], run["status"], run["cores"]) == (
        ["demo"],
        "ok",
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
    )
    assert dict(run["versions"])["pyarrow"] == pa.__version__
    assert {pq.read_schema(path).metadata[FORMAT_KEY] for path in tmp_path.glob("*/*.parquet")} == {b"1"}


def test_columns_are_what_arrow_would_build():
    schema = pa.schema(
        {
            "text": pa.string(),
            "data": pa.binary(),
            "real": pa.float64(),
            "count": pa.int64(),
            "names": pa.list_(pa.string()),
            "figures": pa.map_(pa.string(), pa.float64()),
        }
    )
    values = [
        ("é", b"\0", 1, 2**40, ["a", ""], {"x": 1, "y": 0.5}),
        (None, b"", -0.5, 0, [], {}),
        ("", b"z", 2, 1, [], {}),
    ]
    for chosen in (values * 5, values[1:2], []):
        table = table_of(chosen, schema)
        table.validate(full=True)
        assert table == pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in chosen], schema)


def test_the_keys_of_a_map_are_known_to_have_no_nulls():
    """Arrow before 26 aborts otherwise. `make test-lowest` runs this on such a version."""
    table = table_of([({"x": 1.5},), ({},)], pa.schema({"figures": pa.map_(pa.string(), pa.float64())}))
    keys = table["figures"].chunk(0).keys
    # Arrow drops the bitmap of present values when it is told that all are present.
    assert (keys.to_pylist(), keys.buffers()[0]) == (["x"], None)


def test_a_build_does_not_import_pandas(tmp_path):
    (tmp_path / "pandas.py").write_text("import os; os._exit(9)")
    script = (
        "import sys; from support.stores import *; "
        "fill(sys.argv[1], a=1); list(opened(sys.argv[1]).recent_runs('demo')); "
        "assert contents(sys.argv[1], 'a') == {'a': 1}; opened(sys.argv[1]).timings(['key'])['key'].to_pylist()"
    )
    command = [sys.executable, "-c", script, tmp_path / "store"]
    assert subprocess.run(command, cwd=TESTS, env=os.environ | {"PYTHONPATH": str(tmp_path)}).returncode == 0


def test_the_index_spares_opening_other_files_and_is_only_a_hint(tmp_path, monkeypatch):
    for number in range(18):
        fill(tmp_path, **{f"k{number}": number})
    touched, real_open = [], Dataset.open
    monkeypatch.setattr(Dataset, "open", lambda self, *rest: touched.append(self.name) or real_open(self, *rest))
    assert contents(tmp_path, "k3", "absent") == {"k3": 3}
    assert touched.count("artifacts") == 1
    (tmp_path / "kernelyard.index").rename(tmp_path / "index")
    assert contents(tmp_path, "k3") == {"k3": 3}
    assert touched.count("artifacts") == 2
    flip(tmp_path / "index", 60)
    assert contents(tmp_path, "k3", "k17") == {"k3": 3, "k17": 17}


def test_no_flipped_bit_goes_unnoticed(tmp_path):
    fill(tmp_path, a="first", b="second")
    (path,) = tmp_path.glob("artifacts/*")
    sound = path.read_bytes()
    version = sound.index(FORMAT_KEY) + len(FORMAT_KEY) + 2
    assert sound[version : version + 1] == b"1"
    for position in [version, *range(0, len(sound), 23)]:
        flip(path, position)
        store = opened(tmp_path, repair=False)
        assert store.artifacts.fetch(["a", "b"]) == {}
        assert list(store.damage) == [f"artifacts/{path.name}"]
        path.write_bytes(sound)


@pytest.mark.parametrize("folder", ["artifacts", "timings", "runs"])
@pytest.mark.parametrize("size", [0, 100])
def test_a_truncated_file_is_set_aside_by_the_next_build(tmp_path, capsys, folder, size):
    fill(tmp_path, a=1)
    (path,) = tmp_path.glob(f"{folder}/*")
    fill(tmp_path, b=2)
    opened(tmp_path).artifacts.save_index(always=True)
    os.truncate(path, size)
    fill(tmp_path)
    assert f"{path.name} in the store {tmp_path} is damaged" in capsys.readouterr().err
    assert [aside.stat().st_size for aside in tmp_path.glob("damaged/*")] == [size]
    assert rows(tmp_path, folder)


def test_a_large_file_is_read_in_part_and_still_checked(tmp_path):
    values = {f"k{number:03}": random.Random(number).randbytes(10_000) for number in range(200)}
    fill(tmp_path, **values)
    opened(tmp_path).artifacts.save_index(always=True)
    (path,) = tmp_path.glob("artifacts/*")
    flip(path, path.read_bytes().index(values["k150"][5000:5020]))
    assert contents(tmp_path, "k007") == {"k007": values["k007"]}
    assert contents(tmp_path, "k150") == {}
    assert not path.exists()


def test_data_is_checked_against_its_sha256(tmp_path):
    fill(tmp_path, a=1)
    (path,) = tmp_path.glob("artifacts/*")
    table = pq.read_table(path)
    path.unlink()
    pq.write_table(table.set_column(7, "data", pa.array([b"other"])), path.with_name("copy.parquet"))
    store = opened(tmp_path)
    assert store.artifacts.fetch(["a"]) == {}
    assert "sha256" in store.damage["artifacts/copy.parquet"]


@pytest.mark.parametrize("folder", ["artifacts", "timings", "runs"])
def test_a_newer_format_is_refused_untouched(tmp_path, folder):
    fill(tmp_path, a=1)
    (path,) = tmp_path.glob(f"{folder}/*")
    pq.write_table(pq.read_table(path).replace_schema_metadata({FORMAT_KEY: str(FORMAT + 1)}), path)
    (tmp_path / "artifacts" / "0.parquet").write_bytes(b"what this version would set aside")

    def snapshot():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = snapshot()
    with pytest.raises(EnvironmentFailure, match=f"has format {FORMAT + 1}.*upgrade"):
        fill(tmp_path, b=2)
    assert snapshot() == before


def test_a_store_of_format_1_opens(tmp_path):
    """Never write this fixture again: add another for a new format."""
    store = shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "store")
    assert contents(store, "answer", "merged") == {"answer": 42, "merged": [1.5, "two"]}
    fill(store, new=1)
    current = opened(store)
    assert (current.runs().num_rows, current.damage) == (4, {})
    assert {"answer", "merged", "new"} <= set(current.timings()["key"].to_pylist())
    for name, schema in SCHEMAS.items():
        assert [pq.read_schema(path) for path in store.glob(f"{name}/*")] == [schema] * 3


def test_builds_share_a_store(tmp_path):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: fill(tmp_path, both=0, **{f"k{number}": number}), range(12)))
    assert contents(tmp_path, "both", *(f"k{n}" for n in range(12))) == {"both": 0} | {f"k{n}": n for n in range(12)}
    assert len(rows(tmp_path, "runs")) == 12


def test_any_file_system_of_fsspec(tmp_path):
    url = f"memory://{tmp_path.name}"
    fill(url, a=1)
    assert contents(url, "a") == {"a": 1}
    with pytest.raises(ConfigError, match="nonesuch"):
        fill("nonesuch://store")


def test_a_store_that_is_a_file_is_an_environment_failure(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(EnvironmentFailure, match="the store"), session(tmp_path / "file") as current:
        current.keep("a", "test", Label(), 1)
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.linux("/proc")
def test_which_store_is_used(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KERNELYARD_STORE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert locate(None) == tmp_path / ".kernelyard"
    monkeypatch.chdir("/proc/self")  # Not even root can write here.
    assert locate(None) == tmp_path / "cache/kernelyard/store"
    monkeypatch.setenv("KERNELYARD_STORE", "s3://bucket/nightly")
    assert locate(None) == "s3://bucket/nightly"
    assert locate("file:///a%20b") == Path("/a b")


def test_messages_leave_out_credentials():
    assert shown("s3://id:se/cr@et@bucket/path?token=x") == "s3://bucket/path"

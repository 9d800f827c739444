import json
import re
import subprocess
import sys

import pytest

from support.clusters import dead_port
from support.processes import until
from support.projects import DEMO_JOBS, Project

pytestmark = pytest.mark.slow


def s3_url(port, bucket="kernels"):
    return f"s3://{bucket}/nightly?endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"


def offline(project):
    """Keep the S3 client from looking for keys or settings anywhere else."""
    kept = {name: value for name, value in project.environment.items() if not name.startswith("AWS_")}
    keys = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_DEFAULT_REGION": "us-east-1"}
    files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], "/dev/null")
    project.environment = kept | keys | files | {"AWS_EC2_METADATA_DISABLED": "true"}
    return project


@pytest.fixture
def s3_port(tmp_path):
    from http.client import HTTPConnection

    log = tmp_path / "moto.log"
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", "0"]
    environment = offline(Project(tmp_path, {})).environment
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output, env=environment) as server:
        try:
            port = int(until(lambda: re.search(r"Running on http://127\.0\.0\.1:(\d+)", log.read_text()))[1])
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("PUT", "/kernels")
            assert connection.getresponse().status == 200
            connection.close()
            yield port
        finally:
            server.kill()


def test_two_checkouts_share_a_store_on_s3(s3_port, tmp_path, first_build):
    one, other = (offline(Project(tmp_path / name)) for name in ("one", "other"))
    url = s3_url(s3_port)
    assert one.run_build("--store", url)["built"] == DEMO_JOBS
    other.environment["KERNELYARD_STORE"] = url
    for word in ("compact", "gc", "check"):
        result = other.run("store", word)
        assert result.returncode == 0, result.stderr
    assert other.run_build("--wheel")["cached"] == DEMO_JOBS
    assert other.outputs() == first_build[0].outputs()
    assert json.loads(other.run("store", "info", "--json").stdout)["datasets"]["runs"]["rows"] == 2
    assert not one.store.exists()
    assert not other.store.exists()

    result = one.run("build", "demo.toml", "--store", s3_url(s3_port, "absent"))
    assert (result.returncode, "the store s3://absent/nightly" in result.stderr) == (3, True), result.stderr


@pytest.mark.parametrize("listening", [False, True])
def test_an_unreachable_store_exits_3(tmp_path, listening):
    with dead_port(listening=listening) as port:
        result = offline(Project(tmp_path)).run("build", "demo.toml", "--store", s3_url(port), "--wait", 2)
    assert result.returncode == 3
    assert re.match(r"error: cannot (reach|read) the store s3://kernels/nightly: ", result.stderr)

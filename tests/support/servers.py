"""Servers on loopback that stand for remote file systems. `python -m support.servers KIND` runs one of our own."""

import base64
import contextlib
import hmac
import os
import re
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from support.processes import until
from support.tools import missing

AZURITE = Path(__file__).parents[2] / ".cache/azurite/node_modules/.bin/azurite-blob"
_AZURE_KEY = b"dummy"


def offline(environment, home):
    """Keep the clients from looking for keys or settings anywhere else."""
    prefixes = ("AWS_", "AZURE_", "GOOGLE_", "SSH_")
    kept = {name: value for name, value in environment.items() if not name.startswith(prefixes)}
    keys = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_DEFAULT_REGION": "us-east-1"}
    files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], "/dev/null")
    # paramiko tries the keys in the home folder. The per-user cache stays where it is.
    folders = {"HOME": str(home), "XDG_CACHE_HOME": environment.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")}
    return kept | keys | files | folders | {"AWS_EC2_METADATA_DISABLED": "true"}


@contextlib.contextmanager
def _running(folder, *command, **variables):
    """The port of a server that prints its address."""
    log = folder / "server.log"
    environment = offline(os.environ, folder) | {"PYTHONPATH": str(Path(__file__).parents[1])} | variables
    with log.open("wb") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output, env=environment, cwd=folder)
    with server:
        try:
            until(lambda: server.poll() is not None or re.search(r"127\.0\.0\.1:[1-9]\d*\s", log.read_text()))
            assert server.poll() is None, log.read_text()
            yield int(re.search(r"127\.0\.0\.1:([1-9]\d*)", log.read_text())[1])
        finally:
            server.kill()


def _own(folder, kind):
    return _running(folder, sys.executable, "-u", "-m", "support.servers", kind)


def s3_url(port, path):
    return f"s3://{path}?endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"


@contextlib.contextmanager
def s3(folder):
    with _running(folder, sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", "0") as port:
        with contextlib.closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("PUT", "/kernels")
            assert connection.getresponse().status == 200
        yield lambda path: s3_url(port, path)


@contextlib.contextmanager
def gs(folder):
    with _own(folder, "gs") as port:
        yield lambda path: f"gs://anonymous@{path}?endpoint_override=127.0.0.1:{port}&scheme=http&retry_limit_seconds=5"


@contextlib.contextmanager
def abfs(folder):
    """An account without a hierarchical namespace, reached with a shared access signature."""
    if not AZURITE.exists():
        missing("Azurite, which `make azurite` installs")
    grant = {"sp": "rwdlac", "ss": "b", "srt": "sco", "se": "2999-01-01T00:00:00Z", "sv": "2019-12-12"}
    signed = "\n".join(["dummy", grant["sp"], grant["ss"], grant["srt"], "", grant["se"], "", "", grant["sv"], ""])
    query = urlencode(grant | {"sig": base64.b64encode(hmac.digest(_AZURE_KEY, signed.encode(), "sha256"))})
    flags = "--blobHost 127.0.0.1 --blobPort 0 --disableTelemetry --inMemoryPersistence --skipApiVersionCheck --silent"
    accounts = f"dummy:{base64.b64encode(_AZURE_KEY).decode()}"
    with _running(folder, AZURITE, *flags.split(), AZURITE_ACCOUNTS=accounts) as port:
        yield lambda path: f"abfs://dummy@127.0.0.1:{port}/{path}?enable_tls=false&{query}"


@contextlib.contextmanager
def sftp(folder):
    with _own(folder, "sftp") as port:
        yield lambda path: f"sftp://dummy:dummy@127.0.0.1:{port}/{path}"


@contextlib.contextmanager
def ftp(folder, kind="ftp"):
    with _own(folder, kind) as port:
        yield lambda path: f"ftp://dummy:dummy@127.0.0.1:{port}/{path}"


@contextlib.contextmanager
def memory(folder):
    yield lambda path: f"memory://{folder.name}/{path}"


@contextlib.contextmanager
def local(folder):
    yield lambda path: str(folder / path)


#: Each takes a folder to work in, and gives a function from a path under `kernels/` to a store's location.
SERVERS = {server.__name__: server for server in (local, memory, s3, gs, abfs, sftp, ftp)}
SERVERS["old-ftp"] = lambda folder: ftp(folder, "old-ftp")


def _serve_gs():
    from functools import partial
    from http.server import HTTPServer

    from gcp_storage_emulator.handlers.buckets import create_bucket
    from gcp_storage_emulator.server import RequestHandler
    from gcp_storage_emulator.storage import Storage

    storage = Storage(use_memory_fs=True)
    create_bucket("kernels", storage)
    server = HTTPServer(("127.0.0.1", 0), partial(RequestHandler, storage))
    print(f"127.0.0.1:{server.server_port}")
    server.serve_forever()


def _serve_sftp():
    import asyncio

    import asyncssh

    class Login(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            return (username, password) == ("dummy", "dummy")

    async def serve():
        server = await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Login,
            server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
            sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=os.getcwdb()),
            gss_host=None,
        )
        print(f"127.0.0.1:{server.get_port()}")
        await server.wait_closed()

    asyncio.run(serve())


def _serve_ftp(*lacking):
    """While a folder holds a file called `busy`, the server fails to list it."""
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.handlers import FTPHandler
    from pyftpdlib.servers import FTPServer

    class Handler(FTPHandler):
        authorizer = DummyAuthorizer()

        def process_command(self, command, *arguments, **options):
            if command in lacking:
                self.respond("500 Unknown command.")
            elif command in ("MLSD", "LIST") and Path(arguments[0], "busy").exists():
                self.respond("425 Cannot open a data connection.")
            else:
                super().process_command(command, *arguments, **options)

    Handler.authorizer.add_user("dummy", "dummy", os.getcwd(), perm="elradfmw")
    server = FTPServer(("127.0.0.1", 0), Handler)
    print(f"127.0.0.1:{server.address[1]}")
    server.serve_forever()


if __name__ == "__main__":
    # vsftpd, for one, has no MLSD, and so lists files only as `ls -l` does.
    {"gs": _serve_gs, "sftp": _serve_sftp, "ftp": _serve_ftp, "old-ftp": lambda: _serve_ftp("MLSD")}[sys.argv[1]]()

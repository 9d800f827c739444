"""A real `dask scheduler` and `dask worker`s on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager

from support.processes import until

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, folder, environment=None, protocol="tcp"):
        self.folder = folder
        self.file = folder / "scheduler.json"
        self.workers = []
        self._environment = environment or dict(os.environ)
        self._protocol = protocol
        self._processes = []

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self.scheduler = self._start("scheduler", "Scheduler at", "--port", "0", "--scheduler-file", self.file)
            until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        except BaseException:
            self.__exit__()
            raise
        self.address = json.loads(self.file.read_text())["address"]
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()

    def add_worker(self, threads=1, prefix=(), **variables):
        """It runs in an empty folder of its own, through the command `prefix` if there is one."""
        words = (self.address, "--nthreads", threads, "--no-nanny", "--local-directory", self.folder / "scratch")
        self.workers.append(self._start("worker", "Registered to", *words, prefix=prefix, **variables))
        return self.workers[-1]

    def _start(self, role, ready, *words, prefix=(), **variables):
        home = self.folder / f"{role}-{len(self._processes)}"
        home.mkdir()
        command = [*prefix, sys.executable, "-m", "dask", role, *words, *_LOOPBACK, "--protocol", self._protocol]
        with open(home / "log", "wb") as log:
            process = subprocess.Popen(
                list(map(str, command)), cwd=home, env=self._environment | variables, stdout=log, stderr=log
            )
        self._processes.append(process)
        until(lambda: ready in (home / "log").read_text() or process.poll() is not None)
        assert process.poll() is None, (home / "log").read_text()
        return process


@contextmanager
def dead_port(*, listening):
    """A loopback port of our own that refuses connections, or takes them and says nothing."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        yield server.getsockname()[1]

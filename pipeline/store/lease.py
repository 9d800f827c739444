"""A lease that keeps two maintenance commands from merging the same timings.

Each writes a lease in `tmp/`, renews it while it works, and looks for the other's lease after making its own. A lease
that is no longer renewed was left by a command that was killed.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator

from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.store.disk import Disk, Entry, is_temporary, temporary_name

#: A lease that has not been renewed for this long belongs to no running command.
_LEASE_SECONDS = 60
#: How far apart the clocks of two machines may be.
_SKEW_SECONDS = 240


@contextlib.contextmanager
def hold_lease(disk: Disk) -> Iterator[None]:
    """Raises EnvironmentFailure if another command is at work."""
    mine = temporary_name("claim")
    done = threading.Event()

    def write() -> None:
        disk.write(f"tmp/{mine}", b"%d" % time.time())

    def renew() -> None:
        while not done.wait(_LEASE_SECONDS / 4):
            with contextlib.suppress(EnvironmentFailure):  # There are more renewals before the lease expires.
                write()

    write()
    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        leases = {entry.name: entry for entry in disk.entries("tmp") if is_temporary(entry.name, "claim")}
        now = leases.pop(mine).modified if mine in leases else time.time()  # The store's own clock, if it has one.
        for name, lease in leases.items():
            if _is_live(disk, lease, now):
                raise EnvironmentFailure(
                    f"another `store compact` or `store gc` is at work on {disk.name} (tmp/{name})"
                )
            disk.delete(f"tmp/{name}")
        yield
    finally:
        done.set()
        renewing.join()
        disk.delete(f"tmp/{mine}")


def _is_live(disk: Disk, lease: Entry, now: float) -> bool:
    if lease.modified:
        return now - lease.modified < _LEASE_SECONDS
    # Where files have no times, we go by the time that its writer put in it.
    try:
        written = disk.read(f"tmp/{lease.name}")
    except FileNotFoundError:
        return False
    return written.isdigit() and time.time() - int(written) < _LEASE_SECONDS + _SKEW_SECONDS

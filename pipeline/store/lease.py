"""A lease that keeps two maintenance commands from merging the same timings.

Each writes a lease in `tmp/`, renews it while it works, and looks for the other's lease after making its own. A lease
that is no longer renewed was left by a command that was killed or has stalled. A stalled one stops when it resumes.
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


class Lease:
    def __init__(self, disk: Disk) -> None:
        self.name = temporary_name("claim")
        self._disk = disk
        # Unlike the monotonic clock, this one keeps running while the machine is suspended.
        self._renewed_at = time.time()

    def check(self) -> None:
        """Raise EnvironmentFailure if it has expired. Call this before each change to the store."""
        if time.time() - self._renewed_at >= _LEASE_SECONDS:
            raise EnvironmentFailure(
                f"the lease on {self._disk.name} expired, because this command stalled for {_LEASE_SECONDS} s or more; "
                "nothing is lost, so run it again"
            )

    def renew(self) -> None:
        """An expired lease stays expired, since another command may have run in the meantime."""
        started_at = time.time()
        self.check()
        self._disk.write(f"tmp/{self.name}", b"%d" % started_at)
        self.check()
        self._renewed_at = started_at


@contextlib.contextmanager
def hold_lease(disk: Disk) -> Iterator[Lease]:
    """Raises EnvironmentFailure if another command is at work."""
    mine = Lease(disk)
    done = threading.Event()

    def renew() -> None:
        while not done.wait(_LEASE_SECONDS / 4):
            with contextlib.suppress(EnvironmentFailure):  # `Lease.check` reports it if no later renewal succeeds.
                mine.renew()

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        mine.renew()
        leases = {entry.name: entry for entry in disk.entries("tmp") if is_temporary(entry.name, "claim")}
        own = leases.pop(mine.name, None)
        now = own.modified if own else time.time()  # The store's own clock, if it has one.
        for name, lease in leases.items():
            if _is_live(disk, lease, now):
                raise EnvironmentFailure(
                    f"another `store compact` or `store gc` is at work on {disk.name} (tmp/{name})"
                )
            disk.delete(f"tmp/{name}")
        yield mine
    finally:
        done.set()
        renewing.join()
        disk.delete(f"tmp/{mine.name}")


def _is_live(disk: Disk, lease: Entry, now: float) -> bool:
    if lease.modified:
        return now - lease.modified < _LEASE_SECONDS
    # Where files have no times, we go by the time that its writer put in it.
    try:
        written = disk.read(f"tmp/{lease.name}")
    except FileNotFoundError:
        return False
    return written.isdigit() and time.time() - int(written) < _LEASE_SECONDS + _SKEW_SECONDS

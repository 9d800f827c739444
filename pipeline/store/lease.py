"""Keep two commands from merging the same timings.

Each writes a claim in `tmp/`, renews it while it works, and looks for the other's claim after making its own. A claim
that is no longer renewed was left by a command that was killed.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator

from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.store.disk import Disk, Entry, is_temporary, temporary_name

#: A claim that has not been renewed for this long belongs to no running command.
_CLAIM_SECONDS = 60
#: How far apart the clocks of two machines may be.
_SKEW_SECONDS = 240


@contextlib.contextmanager
def claimed(disk: Disk) -> Iterator[None]:
    """Raises EnvironmentFailure if another command is at work."""
    mine = temporary_name("claim")
    done = threading.Event()

    def write() -> None:
        disk.write(f"tmp/{mine}", b"%d" % time.time())

    def renew() -> None:
        while not done.wait(_CLAIM_SECONDS / 4):
            with contextlib.suppress(EnvironmentFailure):  # There are more turns before the claim lapses.
                write()

    write()
    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        claims = {entry.name: entry for entry in disk.entries("tmp") if is_temporary(entry.name, "claim")}
        now = claims.pop(mine).modified if mine in claims else time.time()  # The store's own clock, if it has one.
        for name, claim in claims.items():
            if _is_live(disk, claim, now):
                raise EnvironmentFailure(
                    f"another `store compact` or `store gc` is at work on {disk.name} (tmp/{name})"
                )
            disk.delete(f"tmp/{name}")
        yield
    finally:
        done.set()
        renewing.join()
        disk.delete(f"tmp/{mine}")


def _is_live(disk: Disk, claim: Entry, now: float) -> bool:
    if claim.modified:
        return now - claim.modified < _CLAIM_SECONDS
    # Where files have no times, we go by the time that its writer put in it.
    try:
        written = disk.read(f"tmp/{claim.name}")
    except FileNotFoundError:
        return False
    return written.isdigit() and time.time() - int(written) < _CLAIM_SECONDS + _SKEW_SECONDS

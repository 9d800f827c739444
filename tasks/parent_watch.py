"""Tie a child process, which leads its own group, to the life of its parent."""

import fcntl
import os
import select
import signal
import sys


def die_with_parent(lifeline: int) -> None:
    """Have Linux kill this process and its children once the other end of the pipe closes.

    A watching thread would need the GIL, and PR_SET_PDEATHSIG follows a thread and spares grandchildren.
    """
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    poller = select.poll()
    poller.register(lifeline)
    if poller.poll(0):
        sys.exit(1)

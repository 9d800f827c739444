"""Kill a child process when its parent dies. The child must lead its own process group."""

import fcntl
import os
import select
import signal
import sys


def die_with_parent(watch_pipe: int) -> None:
    """Have Linux kill this process and its children once the parent's end of the pipe closes.

    A watching thread would need the GIL, and PR_SET_PDEATHSIG follows a thread and spares grandchildren.
    """
    fcntl.fcntl(watch_pipe, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(watch_pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(watch_pipe, fcntl.F_SETFL, os.O_ASYNC)
    poller = select.poll()
    poller.register(watch_pipe)
    if poller.poll(0):
        sys.exit(1)

"""A child process's end of its channel."""

from __future__ import annotations

import io
import os
import pickle
import sys
from typing import Any

from kernelyard.tasks.host import system
from kernelyard.tasks.host.channel import read_message, write_message


class Parent:
    def __init__(self) -> None:
        """Take the channel's two words from the end of `sys.argv`."""
        incoming, outgoing = map(system.inherited, sys.argv[-2:])
        del sys.argv[-2:]
        os.set_inheritable(incoming, False)
        os.set_inheritable(outgoing, False)
        self._incoming, self._outgoing = os.fdopen(incoming, "rb"), os.fdopen(outgoing, "wb")
        system.crash_quietly()
        for stream in sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper) and stream.encoding != "utf-8":
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    def send(self, message: object) -> None:
        write_message(self._outgoing, pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def receive(self) -> Any:
        """Ends this process if the parent has gone."""
        data = read_message(self._incoming)
        if data is None:
            os._exit(1)
        return pickle.loads(data)

"""A Python process that may crash, hang or print without harm, and that ends with ours. It talks through `Parent`."""

from __future__ import annotations

import os
import pickle
import queue
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from kernelyard.tasks.host import system
from kernelyard.tasks.host.channel import read_message, write_message

#: A process closes its channel a little before its status is settled, and our thread reads it a little after.
_SETTLING_S = 5.0


class Ended(Exception):
    """The child has ended, and all that it sent has been read."""

    def __init__(self, status: int) -> None:
        self.status = status


class Child:
    def __init__(self, module: str, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        """Run `python -m module`. Raises OSError if it cannot start."""
        self._lock = threading.Lock()
        self._received: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._to_send: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._channel_is_open = True
        with ExitStack() as stack, ExitStack() as handed_over:
            try:
                self._output = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            except OSError as error:
                raise OSError(f"cannot work in the temporary folder: {error}") from error
            (incoming, its_outgoing), (its_incoming, outgoing) = os.pipe(), os.pipe()
            for ours, theirs in (incoming, its_outgoing), (outgoing, its_incoming):
                stack.callback(os.close, ours)
                handed_over.callback(os.close, theirs)
            # -P keeps the working folder off the path.
            command = ["-P", "-u", "-m", module, *arguments]
            self._tree = system.ProcessTree(command, environment, self.output, [its_incoming, its_outgoing])
            stack.pop_all()
        self.pid = self._tree.pid
        # Only a thread can wait for a pipe with a timeout on every system.
        threading.Thread(target=self._read, args=(incoming,), name="child-reader", daemon=True).start()
        threading.Thread(target=self._write, args=(outgoing,), name="child-writer", daemon=True).start()

    @property
    def output(self) -> int:
        """The descriptor of the file that has what it printed."""
        return self._output.fileno()

    @property
    def status(self) -> int | None:
        """None while it runs."""
        with self._lock:
            return self._tree.status

    @property
    def cpu_s(self) -> float:
        """0 until it has ended."""
        return self._tree.cpu_s

    def send(self, message: object) -> None:
        """This neither waits nor fails. `receive` finds out if the child has ended."""
        self._to_send.put(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def receive(self, seconds: float) -> bytes | None:
        """Its next message, still pickled, or None if there is none within about this time. Raises Ended."""
        # Asked first, because it may send its last message and end just after the channel was found empty.
        status = self.status
        with suppress(queue.Empty):
            if not self._channel_is_open:
                self._received.get(timeout=min(seconds, 0.005))
            elif (data := self._received.get(timeout=seconds if status is None else _SETTLING_S)) is not None:
                return data
            else:
                self._channel_is_open = False
        if status is not None:
            raise Ended(status)
        return None

    def stop(self) -> None:
        """Kill it, after giving it a moment to print where it is."""
        with self._lock:
            showing = self._tree.show_stack()
        if showing:
            with suppress(Ended):
                self.receive(0.2)
        self.kill()

    def kill(self) -> None:
        """End the process and its children. Any thread may call this."""
        with self._lock:
            self._tree.kill()

    def close(self) -> None:
        self.kill()
        self._to_send.put(None)
        self._output.close()

    def _read(self, descriptor: int) -> None:
        try:
            with open(descriptor, "rb") as pipe:
                while (data := read_message(pipe)) is not None:
                    self._received.put(data)
        finally:
            self._received.put(None)

    def _write(self, descriptor: int) -> None:
        with suppress(OSError), open(descriptor, "wb") as pipe:
            while (data := self._to_send.get()) is not None:
                write_message(pipe, data)

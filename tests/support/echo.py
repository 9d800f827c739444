"""A `Child` that evaluates each expression that it receives, and sends the value back."""

import os  # noqa: F401
import sys  # noqa: F401

from kernelyard.tasks.host.parent import Parent
from support import steps  # noqa: F401

if __name__ == "__main__":
    parent = Parent()
    while True:
        parent.send(eval(parent.receive()))

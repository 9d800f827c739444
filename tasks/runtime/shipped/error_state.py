"""Do what the caller's `np.errstate` asks about the floating-point errors of a call that has ended."""

from __future__ import annotations

from typing import Any

import numpy as np

#: In the order of NumPy's bits, which is that in which it reports them.
_ERRORS = {"divide": "divide by zero", "over": "overflow", "under": "underflow", "invalid": "invalid value"}


def report(errors: int, kernel: str) -> bool:
    """Return whether this state would have nothing done for any error."""
    modes: Any = np.geterr()
    for bit, (name, words) in enumerate(_ERRORS.items()):
        if errors >> bit & 1 and modes[name] == "raise":
            error = FloatingPointError(f"{words} encountered in {kernel}")
            error.add_note(
                "A kernel reports what the processor saw, which may include an operation that Python would skip or "
                f"not report. If this one is harmless, use np.errstate({name}='ignore') in the kernel or around it."
            )
            raise error
        if errors >> bit & 1 and modes[name] == "call":
            handler: Any = np.geterrcall()
            if handler is None:
                raise NameError(f"python callback specified for {words} (in {kernel}) but no function found.")
            handler(words, errors)
    return not {"raise", "call"}.intersection(modes.values())

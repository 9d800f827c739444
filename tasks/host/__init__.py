"""What the tool needs of the system that it runs on. `system` is `posix` or `windows`, which define the same names."""

import sys

if sys.platform == "win32":
    from kernelyard.tasks.host import windows as system
else:
    from kernelyard.tasks.host import posix as system

__all__ = ["system"]

"""The compile process, and the code that drives it from a scheduler's thread.

Stages run in a process of their own because llvmlite holds one global lock, LLVM can abort, and native code cannot
be cancelled. Whatever happens there comes back as a value, so a scheduler never blames one task for another's crash.
"""

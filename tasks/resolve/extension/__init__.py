"""Dialects of the user's own: how they are declared, bound to a kernel's names, and sent to workers.

Resolve puts each operation, and each function that stands for another, in the place of the name that a kernel reads.
So a function's key covers exactly the declarations that it uses, and no later stage imports the user's module.
"""

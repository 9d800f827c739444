"""How large a kernel's source and constants may be. Anything larger would take too long to compile.

Each is the most that is accepted. docs/reference/config.md lists them.
"""

#: Syntax tree nodes in one function: some 20,000 ordinary lines.
MAX_NODES = 200_000
#: Levels of syntax tree in one function. Each term of a sum and each `elif` is a level.
MAX_DEPTH = 500
#: Functions that one kernel reaches.
MAX_FUNCTIONS = 50_000
#: Calls in progress at once below a kernel. A recursive call with the same argument types is not counted.
MAX_CALL_DEPTH = 300
#: Items in one constant tuple or list, those of nested ones included.
MAX_ITEMS = 100_000
#: Items of a `UniTuple`, or that `tuple(x)` and `*x` take from a range, an array or an iterator.
MAX_UNPACKED = 1000
#: Levels of tuples and lists in one constant or signature.
MAX_NESTING = 32
#: Bytes in one constant array.
MAX_ARRAY_BYTES = 256 * 2**20
#: Signatures that the `where` variables of one kernel expand to.
MAX_SIGNATURES = 10_000

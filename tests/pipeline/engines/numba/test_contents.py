"""The files of a pack."""

import sys

from support.tools import output

#: Checks that each `.pyc` holds its source's code, and prints its hash.
BYTECODE = """
import hashlib, marshal, sys, types
from kernelyard.pipeline.engines.numba.contents import pack_files, with_bytecode

config = types.SimpleNamespace(name="demo", version="1", modules=("library",))
sources = pack_files(config, {}, {}) | {"slicing.py": b"tail = 'a, b'[1:]"}
if sys.argv[1] == "busy":
    held = [sys.intern(chr(number)) for number in range(256)]
    held += [sys.intern(text) for source in sources.values() for text in source.decode().split('"')]
    held += [compile(source, name, "exec") for name, source in sources.items()]
files = with_bytecode(config, sources)
for name, source in sources.items():
    data = files[f"__pycache__/{name[:-3]}.{sys.implementation.cache_tag}.pyc"]
    assert marshal.loads(data[16:]) == compile(source, name, "exec")
    print(name, hashlib.sha256(data).hexdigest())
"""


def test_its_bytecode_is_right_and_does_not_depend_on_what_the_process_has_run():
    fresh, busy = (output(sys.executable, "-c", BYTECODE, history) for history in ("fresh", "busy"))
    assert "fingerprint.py" in fresh and fresh == busy

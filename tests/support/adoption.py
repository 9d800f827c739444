"""A small library that is written for Numba, and ways to run it with and without that."""

import json
import os
import subprocess
import sys
import textwrap

from kernelyard.tasks.model.targets import ALL_PLATFORMS
from support.projects import Project

WAVES = {
    "src/waves/__init__.py": "from .core import *  # noqa: F403\n",
    "src/waves/settings.py": "GAIN = 2\n",
    "src/waves/other.py": """
        #pythran export halved(float)
        def halved(x):
            return x / 2
        """,
    "src/waves/core.py": '''
        import numba as nb
        import numpy as np
        from numba import float32, njit, prange, types
        from numba.extending import intrinsic, overload
        from numba.np.linalg import _LAPACK

        from .settings import GAIN


        @njit(cache=False)
        def total(x, start=0):
            """The sum, amplified."""
            for i in prange(len(x)):
                start += x[i]
            return GAIN * start


        @nb.njit(nb.int32(types.Array(nb.float64, 1, "C", readonly=True), nb.int64))
        def item(x, k):
            if k < 0:
                raise TypeError("my own")
            return float32(x[k])


        @njit
        def flattened(a):
            a.ravel()[0] = 1


        def size(x):
            raise NotImplementedError


        @overload(size)
        def _size(x):
            return (lambda x: x.size) if isinstance(x, types.Array) else (lambda x: 1)


        @njit
        def apply(function, x):
            return function(x) + size(x)


        @nb.vectorize(["i8(i8, i8)", "f8(f8, f8)"], identity=0)
        def plus(a, b):
            return a + b


        @nb.guvectorize("(n),()->(n)")
        def shifted(x, by, out):
            for i in range(len(x)):
                out[i] = x[i] + by


        @intrinsic
        def negated(context, x):
            return x(x), lambda context, builder, signature, args: builder.neg(args[0])


        @njit
        def negative(n):
            return negated(n)


        @nb.experimental.jitclass([("count", nb.uint8)])
        class Counter:
            def __init__(self, count):
                self.count = count


        @nb.stencil
        def _gaps(x):
            return x[0] - x[-1]


        @njit("i8(i8[:])")
        def last_gap(x):
            return Counter(_gaps(x)[-1]).count


        def _largest(x, out):
            out[0] = x.max()


        def largest(x, **options):
            kind = nb.from_dtype(x.dtype)
            return nb.guvectorize([(kind[:], kind[:])], "(n)->()")(_largest)(x, **options)
        ''',
    "use.py": """
        import numpy as np
        import waves

        x = np.arange(6.0).reshape(2, 3)
        waves.total(np.arange(3, dtype=np.uint8))
        waves.flattened(x)
        waves.shifted(x, 1, x.copy())
        waves.largest(x)
        """,
    "blocked/numba.py": "raise ModuleNotFoundError('Numba is not installed', name='numba')\n",
}


class Library(Project):
    """Its commands run without Numba."""

    def __init__(self, folder, files=WAVES):
        super().__init__(folder, files)
        self.config = self.folder / "kernelyard.toml"
        self.environment["PYTHONPATH"] = str(self.folder / "blocked")

    def keep_only_baseline(self, config):
        """In place of every platform, which `adopt` must have listed."""
        self.edit(config, json.dumps([target.name for target in ALL_PLATFORMS]), '["baseline"]')

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def value(self, code, numba=False):
        """That of the last line, with the warnings on the way, and whether Numba was imported."""
        *lines, last = textwrap.dedent(code).strip().splitlines()
        script = [
            "import json, sys, warnings, numpy as np, waves",
            "warnings.simplefilter('always'); said = []; warnings.showwarning = lambda *a: said.append(str(a[0]))",
            *lines,
            f"print(json.dumps([({last}), said, 'numba' in sys.modules], default=lambda x: x.tolist()))",
        ]
        paths = [self.folder / "src", *[self.folder / "blocked"] * (not numba)]
        environment = self.environment | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        return tuple(json.loads(subprocess.check_output([sys.executable, "-Bc", "\n".join(script)], env=environment)))

"""A user's project in a folder, built through the public API or the real command."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from kernelyard.pipeline import build
from kernelyard.pipeline.commands.build import plan_all
from kernelyard.pipeline.model.options import Options
from support.graphs import rows

#: Three kernels: one with a callee in another module, one with a global and a default, and one with neither.
DEMO = {
    "kernels.py": '''
        from pieces import square

        SCALE = 3.0


        def norm2(x):
            """The sum of squares."""
            total = 0.0
            for value in x:
                total += square(value)
            return total


        def scaled(x, offset=1.0):
            return SCALE * x + offset


        def double(n):
            return 2 * n
        ''',
    "pieces.py": """
        def square(x):
            return x * x
        """,
    "demo.toml": """
        [library]
        name = "demo"
        version = "1.2"
        targets = ["baseline"]

        [[kernel]]
        function = "kernels:norm2"
        signatures = ["(T[::1],)"]
        where = { T = ["float32", "float64"] }

        [[kernel]]
        function = "kernels:scaled"
        signatures = "(float,)"

        [[kernel]]
        function = "kernels:double"
        signatures = "(int,)"
        groups = ["scalar", "fast"]
        """,
}
DEMO_JOBS = 5

#: As `sitecustomize`, it makes the compiler misbehave on a function called `will_segfault`, `will_hang` and so on.
SABOTAGE = """
    import os, sys

    if "kernelyard.tasks.worker" in sys.orig_argv:
        import kernelyard.tasks.stages as stages
        from support.steps import hang_once, misbehave

        def parse(function, real=stages.parse):
            if function.name == "will_hang_once":
                hang_once(os.environ["HANG_MARKER"], None)
            elif function.name.startswith("will_"):
                misbehave(function.name.removeprefix("will_"))
            return real(function)

        stages.parse = parse
    elif "kernelyard.pipeline" in sys.orig_argv and "HANG_NOTICE" in os.environ:
        from kernelyard.tasks.resolve import process as resolving
        from kernelyard.tasks.worker import process as compiling
        from support.clocks import racing_during_hangs

        resolving.time = compiling.time = racing_during_hangs()
    """


class Project:
    def __init__(self, folder, files=DEMO):
        self.folder = Path(folder)
        self.config = self.folder / "demo.toml"
        self.out = self.folder / "build" / "kernels"
        self.store = self.folder / ".kernelyard"
        self.environment = {name: value for name, value in os.environ.items() if name != "KERNELYARD_STORE"}
        for name, text in files.items():
            self.write(name, text)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.folder / name).read_text(encoding="utf-8")
        assert old in text
        (self.folder / name).write_text(text.replace(old, new), encoding="utf-8")

    def add_kernel(self, name, body="return n + 1", module="kernels"):
        with open(self.folder / f"{module}.py", "a") as file:
            file.write(f"\n\ndef {name}(n):\n    {body}\n")
        with open(self.config, "a") as file:
            file.write(f'\n[[kernel]]\nfunction = "{module}:{name}"\nsignatures = "(int,)"\n')

    def sabotage(self):
        """Affects the commands that are started from now on. Returns the file that `will_hang_once` writes."""
        self.write("sabotage/sitecustomize.py", SABOTAGE)
        paths = [self.folder / "sabotage", Path(__file__).parents[1]]
        marker = self.folder / "hanging"
        self.environment |= {"PYTHONPATH": os.pathsep.join(map(str, paths)), "HANG_MARKER": str(marker)}
        return marker

    def time_out_only_hangs(self):
        """Sabotage the commands, and give them a clock by which only an announced hang passes `--timeout`."""
        self.sabotage()
        self.environment["HANG_NOTICE"] = str(self.folder / "notice")

    def build(self, **options):
        return build(self.config, **{"out": self.out, "store": self.store, "workers": 1} | options)

    def plan(self):
        (jobs,) = plan_all([self.config], Options(store=str(self.store))).values()
        return jobs

    def start(self, *words, **options):
        command = [sys.executable, "-m", "kernelyard.pipeline", *map(str, words)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **options)

    def run(self, *words, **options):
        with self.start(*words, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=120)
            finally:
                process.kill()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def run_build(self, *words, status=0):
        """The summary that `--json` prints."""
        result = self.run("build", self.config, "--json", *words)
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout)

    def evaluate(self, expression, package="demo"):
        """Its value in a fresh process that has imported the built package."""
        script = f"import json, numpy as np, {package}; print(json.dumps({expression}, default=float))"
        return json.loads(subprocess.check_output([sys.executable, "-B", "-c", script], cwd=self.out))

    def rows(self, **wanted):
        return rows(self.store, **wanted)

    def outputs(self):
        return {str(path.relative_to(self.out)): path.read_bytes() for path in self.out.rglob("*") if path.is_file()}

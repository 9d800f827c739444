"""Run the benchmarks that are named, or all that need no GPU: `python -m benchmarks [NAME...]`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import goals, level

FOLDER = Path(__file__).parent


def main(names: list[str]) -> int:
    known = sorted(path.stem for path in FOLDER.glob("[!_]*.py"))
    if unknown := [name for name in names if name not in known]:
        print(f"there is no benchmark `{unknown[0]}`; choose from {', '.join(known)}", file=sys.stderr)
        return 2
    failed = []
    with tempfile.TemporaryDirectory() as figures:
        environment = os.environ | level.environment() | {goals.FOLDER: figures}
        for name in names or [name for name in known if name != "gpu"]:
            print(f"\n== {name}", flush=True)
            # A process each, so that none finds another's imports, caches or threads.
            command = [sys.executable, "-c", f"import benchmarks.{name}; benchmarks.{name}.main()"]
            if subprocess.run(command, cwd=FOLDER.parent, env=environment).returncode:
                failed.append(name)
        goals.show(Path(figures))
    if failed:
        print(f"failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""Runs with chosen timings in a real store, and the commands that read them, in this process."""

import json

from click.testing import CliRunner

from benchmarks.harness import nights
from kernelyard.pipeline.cli import cli
from kernelyard.pipeline.store.rows import TimingRow

#: Dangerous to a page, a spreadsheet, a terminal or Markdown, unless it is kept as text.
HOSTILE = '=1+1</script><img src=x onerror="window.hacked=1"><a href="#x">y</a> [bold]|%{x}\x1b[2J'


def row(kernel="f", stage="codegen", seconds=0.1, *, start=0.0, metrics=None, **fields):
    usual = {"run_id": "", "library": "nightly", "signature": "(int,)", "dialect_group": "numpy", "target": "x86-64"}
    usual |= {"status": "built", "wall_s": seconds, "cpu_s": seconds, "worker": "a:1", "key": None, "message": None}
    return TimingRow(started_at=start, kernel=kernel, stage=stage, metrics=metrics or {}, **usual | fields)


def rival_rows(kernel, scale=1.0):
    """As `measure --numba --sweep` leaves them, for two sizes. `scale` is on the job's own calls."""
    shared = {"dialect_group": None, "target": None}
    rows = [row(kernel, "analyze", 0.01, target=None), row(kernel, seconds=0.04)]
    rows.append(row(kernel, "numba_compile", 0.4, **shared))
    for suffix, size in (("", 1000), ("_sweep", 10)):
        for stage, micros, label in (("run", scale, {}), ("python", 100, shared), ("numba", 2, shared)):
            seconds = size * micros / 1e6
            rows.append(row(kernel, stage + suffix, seconds, message=f"({size})", metrics={"size": size}, **label))
    return rows


class History:
    def __init__(self, store):
        self.store = store
        self._nights = 0

    def add(self, rows, **facts):
        """The rows' times count from the run's start. Gives its id."""
        night, self._nights = self._nights, self._nights + 1
        run_id, start = nights.run_id(night), nights.FIRST_NIGHT + night * nights.DAY
        rows = [one._replace(run_id=run_id, started_at=start + one.started_at % nights.FIRST_NIGHT) for one in rows]
        nights.write(self.store, nights.run_row(rows, night)._replace(**facts), rows)
        return run_id

    def call(self, *words, status=0):
        result = CliRunner().invoke(cli, [*map(str, words), "--store", str(self.store)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *words, status=0):
        return json.loads(self.call(*words, "--json", status=status).stdout)

    def file(self, folder, run_id):
        (path,) = (self.store / folder).glob(f"{run_id}*")
        return path

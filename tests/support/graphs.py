"""Run graphs of the functions in `support.steps`, with no compiler."""

from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq

from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.scheduling.graph import Node
from kernelyard.pipeline.scheduling.session import Session

TESTS = Path(__file__).parents[1]
ENVIRONMENT = (("PYTHONPATH", str(TESTS)),)


def node(key, function, *arguments, **fields):
    fields = {"stage": "work", "label": Label(key), "environment": ENVIRONMENT} | fields
    return Node(key, function=f"support.steps:{function}", arguments=arguments, **fields)


@contextmanager
def session(store, library="demo", **options):
    with Session(Options(store=str(store), **options), "build") as opened:
        opened.begin(SimpleNamespace(name=library, path=TESTS / "none.toml"))
        yield opened


def rows(store, dataset="timings", **wanted):
    """What another tool sees in one of a store's folders."""
    found = pq.read_table(Path(store) / dataset).to_pylist()
    return [row for row in found if all(row[column] == value for column, value in wanted.items())]

"""Filling, reading and damaging stores."""

import pickle

from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.store.store import Store
from support.graphs import session

#: Seconds. Deleting a blob in Azurite now and then stalls for seven, and one step may delete several.
WAIT = 180


def fill(store, library="demo", **values):
    """One run that makes these artifacts."""
    with session(store, library, wait=WAIT) as current:
        for key, value in values.items():
            with current.stage("test", Label(key), key):
                current.keep(key, "test", Label(key), value)
    return current.run_id


def opened(store, repair=True):
    return Store(str(store), wait=WAIT, repair=repair, say=print)


def contents(store, *keys):
    return {key: pickle.loads(data) for key, data in opened(store).artifacts.fetch(keys).items()}


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 2
    path.write_bytes(data)

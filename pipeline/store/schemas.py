"""The columns of each dataset.

Readers of a folder drop or reject a column that only some files have. So these do not change within a format, and
whatever is new goes into `metrics` or `details`.
"""

from __future__ import annotations

import pyarrow as pa

FORMAT = 1
FORMAT_KEY = b"kernelyard.format_version"

_TEXT = pa.string()
_TIME = pa.timestamp("us", "UTC")
_REAL = pa.float64()
_COUNT = pa.int64()
_LABEL = {"kernel": _TEXT, "signature": _TEXT, "dialect_group": _TEXT, "target": _TEXT}

_COLUMNS = {
    "artifacts": {"key": _TEXT, "kind": _TEXT, **_LABEL, "sha256": _TEXT, "data": pa.binary()},
    "timings": {
        "run_id": _TEXT,
        "started_at": _TIME,
        "library": _TEXT,
        **_LABEL,
        "stage": _TEXT,
        "status": _TEXT,
        "wall_s": _REAL,
        "cpu_s": _REAL,
        "worker": _TEXT,
        "key": _TEXT,
        "message": _TEXT,
        "metrics": pa.map_(_TEXT, _REAL),
    },
    "runs": {
        "run_id": _TEXT,
        "started_at": _TIME,
        "command": _TEXT,
        "libraries": pa.list_(_TEXT),
        "status": _TEXT,
        "wall_s": _REAL,
        "cpu_s": _REAL,
        "jobs": _COUNT,
        "built": _COUNT,
        "cached": _COUNT,
        "failed": _COUNT,
        "scheduler": _TEXT,
        "workers": _COUNT,
        "host": _TEXT,
        "platform": _TEXT,
        "cpu": _TEXT,
        "cores": _COUNT,
        "commit": _TEXT,
        "versions": pa.map_(_TEXT, _TEXT),
        "details": pa.map_(_TEXT, _TEXT),
    },
}

SCHEMAS = {name: pa.schema(list(columns.items()), {FORMAT_KEY: str(FORMAT)}) for name, columns in _COLUMNS.items()}

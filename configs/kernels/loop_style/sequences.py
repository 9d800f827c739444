import numpy as np


def _crc_entry(byte):
    for _ in range(8):
        byte = (byte >> 1) ^ (0xEDB88320 if byte & 1 else 0)
    return byte


CRC_TABLE = np.array([_crc_entry(byte) for byte in range(256)], dtype=np.uint32)


def crc32(data):
    """The checksum of zlib and PNG."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = int(CRC_TABLE[(crc ^ int(byte)) & 0xFF]) ^ (crc >> 8)
    return crc ^ 0xFFFFFFFF


def edit_distance(a, b):
    """The fewest insertions, deletions and substitutions that turn `a` into `b`."""
    previous = np.empty(len(b) + 1, dtype=np.int64)
    current = np.empty_like(previous)
    for j in range(len(previous)):
        previous[j] = j
    for i in range(len(a)):
        current[0] = i + 1
        for j in range(len(b)):
            change = 0 if a[i] == b[j] else 1
            current[j + 1] = min(previous[j] + change, previous[j + 1] + 1, current[j] + 1)
        previous, current = current, previous
    return previous[-1]


def moving_average(x, alpha=0.1):
    """An exponentially weighted moving average, which passes over NaN."""
    out = np.empty_like(x)
    level = np.nan
    for i, value in enumerate(x):
        if np.isnan(level):
            level = value
        elif not np.isnan(value):
            level += alpha * (value - level)
        out[i] = level
    return out


def count_primes(limit):
    """How many primes are below `limit`, by the sieve of Eratosthenes."""
    composite = np.zeros(max(limit, 0), dtype=np.bool_)
    count = 0
    for n in range(2, limit):
        if not composite[n]:
            count += 1
            for multiple in range(n * n, limit, n):
                composite[multiple] = True
    return count

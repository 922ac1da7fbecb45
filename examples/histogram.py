"""Counts a file's bytes with atomics: each group counts in shared memory, then adds its totals."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import raddle as rd

BINS = 256


@rd.kernel
def count_bytes(counts: Any, data: Any) -> None:
    seen, local_id = rd.shared(BINS, rd.int32), rd.local_id(0)
    seen[local_id] = 0
    rd.barrier()
    for i in range(rd.global_id(0), len(data), rd.global_size(0)):
        rd.atomic.add(seen, data[i], 1)
    rd.barrier()
    rd.atomic.add(counts, local_id, seen[local_id])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__))
    data = np.fromfile(parser.parse_args().file, np.uint8)
    counts = rd.zeros(BINS, rd.int64)
    count_bytes[len(data) // (64 * BINS) + 1, BINS](counts, data)
    np.testing.assert_array_equal(counts, np.bincount(data, minlength=BINS))
    for byte in counts.argsort(descending=True)[:8].tolist():
        print(f"{bytes([byte])!r:8} {int(counts[byte]):10}")
    print(f"Counted on {counts.device}; it agrees with NumPy")

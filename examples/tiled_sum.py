"""Sums a vector with work-groups, shared memory and barriers, on the default device."""

from typing import Any

import numpy as np
import raddle as rd

GROUP = 256


@rd.kernel
def sum_by_group(totals: Any, x: Any) -> None:
    tile, local_id = rd.shared(GROUP, x.dtype), rd.local_id(0)
    total = 0
    for i in range(rd.global_id(0), len(x), rd.global_size(0)):
        total += x[i]
    tile[local_id] = total

    half = GROUP // 2
    while half > 0:
        rd.barrier()
        if local_id < half:
            tile[local_id] += tile[local_id + half]
        half //= 2
    if local_id == 0:
        totals[rd.group_id(0)] = tile[0]


def tiled_sum(x: rd.Array) -> rd.Array:
    while len(x) != 1:
        totals = rd.empty(len(x) // (16 * GROUP) + 1, x.dtype, device=x.device)
        sum_by_group[len(totals), GROUP](totals, x)
        x = totals
    return x[0]


if __name__ == "__main__":
    numbers = np.random.default_rng(0).random(5_000_000, np.float32)
    result = tiled_sum(rd.asarray(numbers))
    np.testing.assert_allclose(result, numbers.sum(), 1e-6)
    print(f"{result:.1f} on {result.device}, which agrees with NumPy")

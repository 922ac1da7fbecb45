"""`repeat` and `segment_broadcast`, for rows of many byte lengths and runs of many lengths."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal
from support.values import LAYOUTS

pytestmark = pytest.mark.sweep


@pytest.mark.parametrize("row_bytes", [1, 2, 3, 4, 5, 8, 9, 16, 17, 40, 200, 9000])
def test_every_length_of_row_and_run(target, rng, row_bytes):
    x = rng.integers(0, 256, (2, 40 if row_bytes < 1000 else 3, row_bytes), "uint8")
    ours = rd.asarray(x, device=target)
    for count in [0, 1, 2, 3, 4, 7, 8, 9, 70]:
        assert_equal(ours.repeat(count, 1), x.repeat(count, 1))
        counts = rng.integers(0, 2 * count + 1, x.shape[1])
        assert_equal(ours.repeat(counts, 1), x.repeat(counts, 1))
        ids = rng.permutation(np.arange(len(counts)).repeat(counts))
        assert_equal(
            rd.segment_broadcast(ours[1], rd.Segments.from_ids(ids, len(counts))), x[1, ids]
        )


@pytest.mark.parametrize("dtype", ["uint8", "int16", "3uint8", "float64", "complex128", "5float64"])
@pytest.mark.parametrize("mean", [3, 100_000])
def test_runs_that_threads_share(device, rng, dtype, mean):
    rows = 1_500_000 // np.dtype(dtype).itemsize
    counts = rng.integers(0, 2 * mean, rows // mean + 2)
    x = np.frombuffer(rng.bytes(len(counts) * np.dtype(dtype).itemsize), dtype)
    ours = LAYOUTS["reversed"](x, device)
    broadcast = rd.segment_broadcast(ours, rd.Segments.from_lengths(counts))
    assert broadcast.numpy().tobytes() == x.repeat(counts, 0).tobytes()
    assert ours.repeat(mean, 0).numpy().tobytes() == x.repeat(mean, 0).tobytes()


def test_a_result_that_bypasses_the_cache():
    counts = np.arange(11_000)
    x = rd.asarray(counts.astype("uint16"), device="cpu")
    assert rd.array_equal(x.repeat(counts), rd.asarray(x.numpy().repeat(counts), device="cpu"))


def test_a_result_that_is_too_large(device):
    for counts in (2**62, [2**61, 2**61], np.uint64(2**63 + 1)):
        with pytest.raises((ValueError, MemoryError), match="repeat"):
            rd.ones(2, device=device).repeat(counts)

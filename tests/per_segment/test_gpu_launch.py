"""Tests what a GPU does in its own way: reporting failures, and growing its scratch memory."""

import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import check, host, ragged


@rd.per_segment
def look_up(ids, *, table):
    return table[ids].max()


@rd.per_segment
def middle_of_sorted(x):
    return np.cumsum(np.sort(x))[len(x) // 2]


@rd.per_segment
def last_of_range(count):
    return np.cumsum(np.arange(count))[-1]


def test_the_lowest_failing_segment_is_reported(gpu):
    # There are more groups than work-items, so an early work-item fails in a late group.
    lengths, ids = np.ones(70_000, np.int64), np.zeros(70_000, np.int64)
    ids[[60_000, 65_536, 69_999]] = -9, 5, 6
    with pytest.raises(IndexError, match=r"segment 60000, index -9 is out of bounds .* size 4"):
        look_up(*ragged(lengths, ids, device=gpu), table=np.arange(4.0))
    lengths[[7, 8]] = 0, 2
    with pytest.raises(ValueError, match="segment 7, "):
        look_up(*ragged(lengths, ids, device=gpu), table=np.arange(4.0))


def test_no_groups(gpu):
    assert middle_of_sorted(*ragged([], np.zeros(0, np.int64), device=gpu)).shape == (0,)


@pytest.mark.parametrize("lengths", [[3, 200_000, 1], [700] * 100, range(1, 300)], ids=len)
def test_the_heap_grows(gpu, rng, lengths):
    check(middle_of_sorted, *ragged([*lengths], rng.integers(0, 99, sum(lengths)), device=gpu))


def test_fewer_work_items_share_a_large_heap(gpu, monkeypatch):
    monkeypatch.setattr("raddle._compiler.arrays.gpu.launch._LARGE_HEAP", 1 << 16)
    counts = np.arange(1000, 1500)
    assert np.array_equal(
        host(last_of_range(rd.asarray(counts, device=gpu))), counts * (counts - 1) // 2
    )


def test_a_failure_is_reported_after_the_heap_has_grown(gpu):
    with pytest.raises(IndexError, match="segment 1, "):
        last_of_range(rd.asarray([50_000, 0, 90_000, 0], device=gpu))


def test_an_impossible_size_is_a_memory_error(gpu):
    with pytest.raises(MemoryError):
        last_of_range(rd.asarray([3, 2**36], device=gpu))


@rd.per_segment
def repeated_shape(rows):
    return np.broadcast_to(1, (len(rows), 2**15)).size


def test_a_size_is_checked_in_a_batch_of_very_many_rows(gpu):
    """Rows of no bytes make a batch so large that a check, which is usually left out, fails."""
    assert repeated_shape(*ragged([2], np.empty((2, 0)), device=gpu)).tolist() == [2**16]
    with pytest.raises(ValueError, match="array is too big"):
        repeated_shape(*ragged([2**40], np.empty((2**40, 0)), device=gpu))

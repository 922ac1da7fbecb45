"""Building a `Segments` from lengths, offsets or ids, and the errors for bad input."""

import ctypes
import pickle

import numpy as np
import pytest
import raddle as rd
from support.oracle import INTEGERS, assert_equal


@pytest.mark.parametrize("count", [0, 1, 50, 100_003])
@pytest.mark.parametrize("dtype", [*INTEGERS, ">i4"], ids=str)
def test_lengths_and_offsets_agree(target, rng, dtype, count):
    lengths = rng.integers(0, 100, count)
    offsets = np.cumulative_sum(lengths, include_initial=True)
    for segments in (
        rd.Segments.from_lengths(rd.asarray(lengths.astype(dtype), device=target)),
        rd.Segments.from_lengths(np.repeat(lengths.astype(dtype), 2)[::2]),
        rd.Segments.from_offsets(rd.asarray(offsets, device=target)),
        pickle.loads(pickle.dumps(rd.Segments.from_offsets(offsets.tolist()))),
    ):
        assert len(segments) == count
        assert_equal(segments.lengths, lengths)
        assert_equal(segments.offsets, offsets)


def test_segments_own_their_data(device):
    given = rd.asarray([0, 2, 3], device=device)
    segments = rd.Segments.from_offsets(given)
    given[1] = segments.lengths[0] = 99
    with pytest.raises(ValueError, match="read-only"):
        segments.offsets.flags.writeable = True
    assert segments.lengths.tolist() == [2, 1]


@pytest.mark.parametrize("before", [1, 70_000])
def test_bad_boundaries_name_the_position_and_the_value(target, before):
    def fails(make, values, dtype, message):
        with pytest.raises(ValueError, match=rf"Segments\.{make.__name__}: {message}"):
            make(rd.asarray(values, dtype, target))

    lengths, offsets, at = rd.Segments.from_lengths, rd.Segments.from_offsets, rf"\[{before}\]"
    ones, rising = [1] * before, list(range(before))
    fails(lengths, [*ones, -1, 5, -7], "int8", f"lengths{at} is -1, but a length is at least 0")
    fails(
        lengths,
        [*ones, 2**63 - 1, 2],
        "int64",
        f"lengths{at} is {2**63 - 1}, which takes the total past",
    )
    fails(lengths, [*ones, 2**64 - 1], "uint64", f"lengths{at} is {2**64 - 1}, which")
    fails(
        offsets, [*rising, -2, 9], "int64", f"offsets{at} is -2, less than the {before - 1} before"
    )
    fails(offsets, [*rising, 2**63], "uint64", f"offsets{at} is {2**63}, past the limit")
    fails(offsets, [3, 4], "int64", r"offsets\[0\] is 3, but the first must be 0")
    fails(offsets, [], "int64", "offsets is empty")
    fails(lengths, [[1]], "int64", r"lengths must be 1-d, not of shape \(1, 1\)")
    with pytest.raises(TypeError, match="lengths must be integers, not float64"):
        lengths([1.0])
    for huge in (2**63, 2**70):
        with pytest.raises(ValueError, match=f"lengths{at} is {huge}"):
            lengths([*ones, huge])


@pytest.mark.parametrize(
    ("rows", "count"), [(0, 0), (0, 3), (50, 7), (300_000, 100), (70_000, 200_000)]
)
@pytest.mark.parametrize("dtype", ["int32", "uint64"])
def test_ids_keep_the_order_within_each_group(target, rng, dtype, rows, count):
    drawn = rng.integers(0, max(count, 1), rows)
    for ids in (drawn, np.sort(drawn)):
        given = rd.array(ids, dtype, device=target)
        segments = rd.Segments.from_ids(given, count)
        assert len(rd.Segments.from_ids(given)) == ids.max(initial=-1) + 1
        given[...] = 0
        for same in (segments, pickle.loads(pickle.dumps(segments))):
            assert_equal(same.lengths, np.bincount(ids, minlength=count))
            assert_equal(same.ids, ids)
            assert_equal(rd.Ragged(np.arange(rows), same).values, np.argsort(ids, kind="stable"))


@pytest.mark.parametrize("before", [1, 70_000])
def test_bad_ids_name_the_position_and_the_value(target, before):
    for bad, dtype, count in [(-1, "int8", None), (5, "int64", 5), (2**63, "uint64", 9)]:
        limit = f" and less than {count}" if count else ""
        message = rf"from_ids: ids\[{before}\] is {bad}, but an id is at least 0{limit}$"
        with pytest.raises(ValueError, match=message):
            rd.Segments.from_ids(rd.asarray([0] * before + [bad, bad], dtype, target), count)
    with pytest.raises(ValueError, match="count is -1"):
        rd.Segments.from_ids([0], -1)


@pytest.mark.parametrize("name", ["offsets", "lengths", "ids"])
def test_writing_an_exported_attribute_does_not_change_the_segments(name):
    segments = rd.Segments.from_lengths(rd.asarray([2, 3, 4], device="cpu"))
    exported = getattr(segments, name)
    before = exported.tolist()
    # Overwrite the returned array, as a library that ignores the read-only flag might.
    ctypes.memset(exported.numpy().ctypes.data, 1, exported.nbytes)
    assert getattr(segments, name).tolist() == before
    assert rd.segment_cumsum(np.ones(9), segments).tolist() == [1, 2, 1, 2, 3, 1, 2, 3, 4]


def test_boundaries_as_users_hold_them(device):
    assert rd.Segments.from_ids(rd.asarray([20, 10, 30], device=device) > 15).ids.tolist() == [
        1,
        0,
        1,
    ]
    assert rd.Segments.from_lengths(map(len, ["ab", "", "c"])).lengths.tolist() == [2, 0, 1]
    assert rd.Segments.from_lengths({"a": 2, "b": 1}.values()).lengths.tolist() == [2, 1]
    ends = np.cumsum(np.array([2, 1], "u4"))
    segments = rd.Segments.from_offsets([0, *ends])
    assert segments.lengths.tolist() == [2, 1]
    values = rd.asarray([1, 2, 4, 8], device=device)
    assert rd.segment_reduce(values, segments, "sum", indices=[0, *ends]).tolist() == [5, 8]


@pytest.mark.parametrize("largest", [10**15, 2**62])
def test_sparse_ids_are_told_what_to_do(device, largest):
    with pytest.raises(MemoryError, match=f"the largest id is {largest}.*from_keys"):
        rd.Segments.from_ids(rd.asarray([largest, 5], device=device))


@pytest.mark.parametrize("ids", [[1, None], [1, np.nan]], ids=str)
def test_a_null_among_ids_is_named(ids):
    with pytest.raises(TypeError, match=r"a null.* at position 1|ids\[1\] is a null"):
        rd.Segments.from_ids(ids)

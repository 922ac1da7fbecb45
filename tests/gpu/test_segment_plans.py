"""Planning segments on a GPU, at sizes around each tile and span, and with long segments."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal


@pytest.mark.parametrize("count", [0, 1, 2047, 2048, 2049, 4096, 4097, 6145])
def test_long_segments_are_found_in_every_span(gpu, rng, count):
    lengths = rng.integers(0, 2, count)
    lengths[::2048], lengths[2047::2048], lengths[-1:] = 257, 256, 513
    offsets = np.cumulative_sum(lengths, include_initial=True)
    values = rng.integers(0, 100, offsets[-1])
    sums = np.diff(np.cumulative_sum(values, include_initial=True)[offsets])
    for segments in (
        rd.Segments.from_lengths(rd.asarray(lengths, "i2", gpu)),
        rd.Segments.from_offsets(rd.asarray(offsets[::-1], "u4", gpu)[::-1]),
    ):
        assert_equal(segments.offsets, offsets)
        assert_equal(rd.segment_reduce(rd.asarray(values, device=gpu), segments, "sum"), sums)


def test_the_pieces_of_pieces_are_found_in_every_span(gpu, rng):
    lengths = np.zeros(4200, "i8")
    lengths[[0, 5, 2047, 2048, 4199]] = 300, 65_537, 65_536, 2, 66_000
    values = rng.random(lengths.sum(), "f4")
    ours, cpus = (
        rd.segment_reduce(
            rd.asarray(values, device=device),
            rd.Segments.from_lengths(rd.asarray(lengths, device=device)),
            "sum",
        )
        for device in (gpu, "cpu")
    )
    assert_equal(ours, cpus.numpy())


def test_a_segment_may_have_every_level_of_pieces(gpu):
    lengths = [3, 2**62, 2**40 + 1, 2**56 + 1]
    assert rd.Segments.from_lengths(rd.asarray(lengths, device=gpu)).lengths.tolist() == lengths


def test_a_group_may_take_several_tiles(gpu, rng):
    lengths = rng.integers(0, 3, 2**19 + 5)
    lengths[[3000, -1]] = 300
    segments = rd.Segments.from_lengths(rd.asarray(lengths, device=gpu))
    assert_equal(segments.offsets[1:], lengths.cumsum())

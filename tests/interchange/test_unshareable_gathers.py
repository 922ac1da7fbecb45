"""Gathers from byte-swapped and misaligned NumPy arrays, which convert only what they take."""

import tracemalloc

import numpy as np
import pytest
import raddle as rd
from support.oracle import check, random_array

SHAPE = (400, 6, 40)


@pytest.fixture(params=[(">f4", 0), ("<i8", 3), (">c16", 1), (">u2", 0)], ids=str)
def tables(request, rng, tmp_path):
    """Returns an unshareable memory map, and an ordinary array with the same values."""
    dtype, offset = np.dtype(request.param[0]), request.param[1]
    native = random_array(rng, SHAPE, dtype.newbyteorder("="))
    (tmp_path / "table").write_bytes(bytes(offset) + native.astype(dtype).tobytes())
    return np.memmap(tmp_path / "table", dtype, "r", offset, SHAPE), native


@pytest.mark.parametrize(
    "gather",
    [
        lambda xp, a: xp.take(a, [[3, -1], [0, 3]], 0),
        lambda xp, a: xp.take(a[::-1, :, 1:], [5, 900], -1, mode="wrap"),
        lambda xp, a: xp.take(a, [7, 95_999]),
        lambda xp, a: xp.take(a.T, 7),
        lambda xp, a: xp.take(a, [], 1),
        lambda xp, a: xp.take(a, [400], 0),
        lambda xp, a: xp.take(a, [0], 3),
        lambda xp, a: xp.take_along_axis(a, np.arange(12).reshape(2, 6, 1), 0),
        lambda xp, a: xp.take_along_axis(a, np.array([-5, 9]), None),
        lambda xp, a: xp.take_along_axis(a, np.array([1]), 0),
    ],
)
def test_gathers_match_numpy(tables, gather):
    check(lambda: gather(rd, tables[0]), lambda: gather(np, tables[1]))


def test_the_table_is_not_copied(tables):
    (table, native), ids, bags = tables, [9, -2, 9], rd.Segments.from_lengths([2, 1])
    expected = rd.segment_reduce(native, bags, "sum", indices=ids)
    # An import would copy through NumPy, whose allocations `tracemalloc` sees.
    tracemalloc.start()
    try:
        rd.take(table, ids, 0)
        found = rd.segment_reduce(table, bags, "sum", indices=ids)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rd.array_equal(found, expected)
    assert peak < table.nbytes / 4 or str(found.device) != "cpu"

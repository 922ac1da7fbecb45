"""Ragged batches to and from PyArrow, Polars and Awkward."""

import gc

import numpy as np
import pytest
import raddle as rd
from support.oracle import REAL, assert_equal, random_array
from support.requirements import library

pa, pl, ak = map(library, ["pyarrow", "polars", "awkward"])
LISTS = [[1.0, 2.0], [], [3.0], [4.0, 5.0, 6.0]]


@pytest.mark.parametrize("dtype", [d for d in REAL if d != rd.bfloat16], ids=str)
@pytest.mark.parametrize("row", [(), (3,), (2, 3), (0,)])
def test_round_trip(device, rng, dtype, row):
    values = rd.asarray(random_array(rng, (40, *row), dtype), device=device)[::-2]
    ragged = rd.Ragged(values, rd.Segments.from_lengths([3, 0, 11, 6]))
    column = pa.array(ragged)
    column.validate(full=True)
    assert column.to_pylist() == ragged.tolist()
    for part in (slice(None), slice(1, 3), slice(3, None), slice(2, 2)):
        back = rd.Ragged.from_arrow(column[part], device)
        assert (back.device, back.tolist()) == (device, ragged[part].tolist())
        assert_equal(back.values, ragged[part].values.numpy())


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, lambda t: pa.list_(t, 2)])
def test_values_are_shared_and_outlive_their_owner(kind):
    gc.collect()
    before = pa.total_allocated_bytes()
    column = pa.array([[n, -n] for n in range(9)], kind(pa.int32()))[2:5]
    ragged = rd.Ragged.from_arrow(column, "cpu")
    address = column.values.buffers()[1].address + 16
    assert (
        ragged.values.numpy().ctypes.data == address == pa.array(ragged).values.buffers()[1].address
    )
    assert not ragged.values.flags.writeable
    del column
    assert ragged.tolist() == [[2, -2], [3, -3], [4, -4]]
    del ragged
    gc.collect()
    assert pa.total_allocated_bytes() == before


def test_chunks_and_sliced_children():
    column = pa.array(LISTS)
    assert rd.Ragged.from_arrow(
        pa.chunked_array([column[2:], column[:0], column[1:2], column])
    ).tolist() == [*LISTS[2:], [], *LISTS]
    nothing = rd.Ragged.from_arrow(pa.chunked_array([], pa.list_(pa.int8())))
    assert (len(nothing), nothing.dtype) == (0, "i1")
    inner = pa.ListArray.from_arrays([1, 2, 4], pa.array([None, 7, 1, 2, 3, None])[1:])
    assert rd.Ragged.from_arrow(inner).tolist() == [[1], [2, 3]]
    assert rd.Ragged.from_arrow(pa.array([[], []])).tolist() == [[], []]


def test_polars_and_awkward():
    ragged = rd.Ragged.from_list(LISTS)
    assert pl.Series(ragged).to_list() == ak.from_arrow(pa.array(ragged)).tolist() == LISTS
    series = pl.concat([pl.Series(LISTS), pl.Series(LISTS)], rechunk=False)[3:6]
    assert rd.Ragged.from_arrow(series).tolist() == series.to_list()
    assert rd.Ragged.from_arrow(pl.Series([[1, 2]], dtype=pl.Array(pl.Int8, 2))).tolist() == [
        [1, 2]
    ]
    jagged = ak.Array(LISTS)
    assert rd.Ragged.from_arrow(jagged[::-1]).tolist() == LISTS[::-1]
    assert np.shares_memory(
        rd.Ragged.from_arrow(jagged, "cpu").values.numpy(), jagged.layout.content.data
    )


@pytest.mark.parametrize(
    ("column", "place"),
    [
        (pa.array([[1], None, [None]]), "sequence 1"),
        (pa.array([[1], [], [2, None], None]), "position 1 of sequence 2"),
        (pa.array([None] * 9 + [[1], [None]])[9:], "position 0 of sequence 1"),
        (pa.chunked_array([[[1], [2]], [[3], None]]), "sequence 3"),
        (
            pa.array([[[1, 2]], [[3, 4], [5, None]]], pa.list_(pa.list_(pa.int8(), 2))),
            "position 1 of sequence 1",
        ),
        (pa.array([[], [None]]), "position 0 of sequence 1"),
        (pl.Series([[1], None]), "sequence 1"),
    ],
)
def test_the_first_null_is_named(column, place):
    with pytest.raises(ValueError, match=f"null at {place};"):
        rd.Ragged.from_arrow(column)


@pytest.mark.parametrize(
    "column",
    [
        LISTS,
        pa.array([1]),
        pa.array([["a"]]),
        pa.table({"x": LISTS}),
        pa.array([1]).dictionary_encode(),
    ],
)
def test_other_columns_are_refused(column):
    with pytest.raises(TypeError, match="from_arrow"):
        rd.Ragged.from_arrow(column)


def test_what_arrow_cannot_hold():
    with pytest.raises(TypeError, match="Arrow has no complex128"):
        pa.array(rd.Ragged.from_list([[1j]]))


@pytest.mark.parametrize(
    "kind",
    [
        pa.list_(pa.int64()),
        pa.large_list(pa.int64()),
        pa.list_(pa.float32()),
        pa.list_(pa.field("element", pa.uint8(), nullable=False)),
        pa.list_(pa.int64(), 2),
    ],
    ids=str,
)
def test_the_requested_type(kind):
    column = pa.array(rd.Ragged.from_list([[1, 2], [3, 4]]), type=kind)
    column.validate(full=True)
    assert (column.type, column.to_pylist()) == (kind, [[1, 2], [3, 4]])


def test_a_requested_type_that_does_not_fit():
    with pytest.raises(ValueError, match="length 2 were requested, but one has length 0"):
        pa.array(rd.Ragged.from_list(LISTS), type=pa.list_(pa.float64(), 2))


def test_awkwards_extension_arrays():
    assert rd.Ragged.from_arrow(ak.to_arrow(ak.Array(LISTS))).tolist() == LISTS


def test_a_map_is_named():
    with pytest.raises(TypeError, match="from_arrow: the column holds maps"):
        rd.Ragged.from_arrow(pa.array([[(1, 2)]], pa.map_(pa.int8(), pa.int8())))


def test_lists_of_lists():
    assert rd.Ragged.from_arrow(pa.array([LISTS, []])).tolist() == [LISTS, []]
    with pytest.raises(ValueError, match="null at position 0 of position 1 of sequence 1;"):
        rd.Ragged.from_arrow(pa.array([LISTS, [[], [None]]]))

"""`Ragged`, against lists of lists."""

import copy
import pickle

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import segment_oracle
from support import strategies as sts
from support.oracle import assert_equal, random_array

batches = st.lists(st.lists(st.integers(-9, 9), max_size=5), max_size=6)


@given(lists=batches, data=st.data())
def test_indexing_sequences_and_rows(device, lists, data):
    r = rd.Ragged.from_list(lists, int, device)
    assert (r.tolist(), len(r), r.lengths.tolist()) == (lists, len(lists), [*map(len, lists)])
    assert [r[n].tolist() for n in range(-len(r), 0)] == [row.tolist() for row in r] == lists
    cut, mask = data.draw(sts.slices(len(r))), data.draw(sts.masks([len(r)]))
    chosen = data.draw(st.lists(st.integers(-len(r), len(r) - 1))) if lists else []
    assert r[cut].tolist() == lists[cut]
    assert r[chosen].tolist() == [lists[n] for n in chosen]
    assert r[mask].tolist() == [row for row, keep in zip(lists, mask, strict=True) if keep]
    assert r[(r > 0) & ~(r == 3)].tolist() == [
        [v for v in row if v > 0 and v != 3] for row in lists
    ]


@given(
    data=st.data(), row=st.sampled_from([(), (3,), (2, 2)]), dtype=sts.dtypes, rng=sts.generators
)
def test_padding_and_lists_both_ways(device, data, row, dtype, rng):
    lengths = data.draw(segment_oracle.lengths(600))
    values = random_array(rng, (lengths.sum(), *row), dtype)
    r = rd.Ragged(rd.asarray(values, device=device), rd.Segments.from_lengths(lengths))
    padded = np.ones((len(lengths), lengths.max(initial=0), *row), dtype)
    for target, group in zip(padded, segment_oracle.groups(values, lengths), strict=True):
        target[: len(group)] = group
    assert_equal(r.to_padded(1), padded)
    rebuilt = [rd.Ragged.from_padded(padded, lengths), pickle.loads(pickle.dumps(r)), copy.copy(r)]
    for same in rebuilt + ([rd.Ragged.from_list(r)] if len(r) else []):
        assert_equal(same.values, values)
        assert_equal(same.lengths, lengths)
        assert not rd.may_share_memory(same.values, r.values)


def test_a_sequence_or_a_slice_is_a_view(device):
    r = rd.Ragged.from_list([[1, 2], [], [3]], device=device)
    r[0][1], r[1:][-1][0] = 8, 9
    r += 1
    assert r.tolist() == [[2, 9], [], [10]]


def test_empty_sequences_have_no_say_in_dtype_or_shape(device):
    r = rd.Ragged.from_list([[], np.ones((1, 2), "int8"), np.ones((2, 2), "uint8")], device=device)
    assert (r.dtype, r.values.shape) == (np.int16, (3, 2))


def test_arithmetic_works_row_for_row(device):
    r = rd.Ragged.from_list([[[1, 2], [3, 4]], []], device=device)
    scales = rd.Ragged.from_list([[10, 100], []], device=device)
    assert (r * scales).tolist() == [[[10, 20], [300, 400]], []]
    assert (
        (np.array([5, 6]) - r).tolist()
        == (-r + rd.asarray([5, 6], device=device)).tolist()
        == [[[4, 4], [2, 2]], []]
    )
    assert (12 / r).tolist() == [[[12, 6], [4, 3]], []]
    assert r.sum(weights=scales).tolist() == [[310, 420], [0, 0]]


@pytest.mark.parametrize("op", segment_oracle.OPS)
def test_reductions(device, op):
    lists = [[1.0, 5, 2], [0.0, -3]]
    actual = getattr(rd.Ragged.from_list([*lists, []], device=device), op)(empty=1)
    assert actual.tolist() == pytest.approx(
        [*(segment_oracle.reduce_group(op, np.array(row)) for row in lists), 1]
    )


def test_repr():
    assert (
        repr(rd.Ragged.from_list([[1, 2], []], device="cpu")) == "Ragged([[1, 2], []], dtype=int64)"
    )
    long = repr(rd.Ragged.from_list([[0] * 1000] * 1000, device="cpu"))
    assert long.count("\n") == 6
    assert long.endswith("[0, 0, 0, ..., 0, 0, 0]], len=1000, dtype=int64)")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda r: r[2], IndexError, "Ragged.getitem: index 2 is out of bounds .* size 2"),
        (lambda r: r[[[0]]], IndexError, "a batch has one axis"),
        (lambda r: r[0, 0, 0], IndexError, "the key covers 3 axes"),
        (lambda r: r[r / 2], IndexError, "a ragged key needs one bool or integer"),
        (lambda r: r + r[::-1], ValueError, "sequence 0 has length 2 in one batch and 1"),
        (lambda r: r[r[:1] > 0], ValueError, "one batch has 2 sequences and the other 1"),
        (lambda r: r + np.ones((3, 3)), ValueError, "would add rows or axes"),
        (lambda r: r[2**70], IndexError, "Ragged.getitem: index"),
        (
            lambda r: r.__iadd__(rd.Ragged(rd.ones((3, 1), int, device=r.device), r.segments)),
            ValueError,
            "broadcast",
        ),
        (
            lambda r: rd.Ragged([1], r.segments),
            ValueError,
            r"cover 3 rows, but values has shape \(1,\)",
        ),
        (lambda r: rd.Ragged.from_padded([[1], [2]], [1, 2]), ValueError, r"lengths\[1\] is 2"),
        (
            lambda r: rd.Ragged.from_list([np.ones(1), np.ones((1, 2))]),
            ValueError,
            "sequence 1 has rows",
        ),
    ],
)
def test_errors(device, call, error, message):
    with pytest.raises(error, match=message):
        call(rd.Ragged.from_list([[1, 2], [3]], device=device))


def test_the_dtype_of_a_list_does_not_depend_on_its_order():
    for dtypes in (["i1", "u1", "f2"], ["f2", "i1", "u1"]):
        assert rd.Ragged.from_list([np.ones(2, dtype) for dtype in dtypes]).dtype == "f2"


@pytest.mark.parametrize("wrap", [lambda v: [v], lambda v: np.array([v]), np.array])
@pytest.mark.parametrize(
    ("dtype", "fill", "error"),
    [
        ("u2", -100, OverflowError),
        ("i1", 128, OverflowError),
        ("i8", 2**63, OverflowError),
        ("i8", np.inf, OverflowError),
        ("i8", np.nan, ValueError),
    ],
)
def test_a_fill_value_must_fit(device, wrap, dtype, fill, error):
    r = rd.Ragged.from_list([[1], []], dtype, device)
    for value in (fill, rd.asarray(wrap(fill), device=device), wrap(np.array(fill)[()])):
        for call in (r.to_padded, lambda v: r.max(empty=v), lambda v: r[:1].first(empty=v)):
            with pytest.raises(error, match=r"out of bounds|NaN cannot be stored"):
                call(value)
    assert r.max(empty=[7]).tolist() == r.to_padded([7]).ravel().tolist() == [1, 7]


@pytest.mark.parametrize(
    ("lists", "dtype"),
    [
        ([[2**63 + 1, 2**63 + 2], [1]], "u8"),
        ([np.array([2**63 + 1], "u8"), [1]], "u8"),
        ([np.array([2**60 + 1], "u8"), np.array([-1], "i1")], "i8"),
        ([[np.uint64(2**60 + 1)], [-1]], "i8"),
        ([[[2**63 + 1, 1]], np.zeros((0, 2))], "u8"),
    ],
)
def test_integers_stay_integers(device, lists, dtype):
    r = rd.Ragged.from_list(lists, device=device)
    assert r.dtype == dtype
    assert r.tolist() == [np.array(items, object).tolist() for items in lists]


@pytest.mark.parametrize("first", [[2**63], np.array([2**63], "u8")], ids=type)
def test_integers_that_no_dtype_holds(first):
    with pytest.raises(OverflowError, match="-1"):
        rd.Ragged.from_list([first, [-1]])


@pytest.mark.parametrize("lists", [[[1.0, 4], [9, 16]], [[1.0, 4], [], [9]]])
def test_elementwise_functions_keep_the_lists(device, lists):
    r = rd.Ragged.from_list(lists, device=device)
    for call in (
        lambda xp, x: xp.sqrt(x),
        lambda xp, x: xp.maximum(5, x),
        lambda xp, x: xp.where(x > 2, x, 0),
        lambda xp, x: xp.clip(x, 2, 5),
        lambda xp, x: xp.round(x / 4),
        lambda xp, x: xp.isclose(x, 4),
    ):
        result = call(rd, r)
        assert isinstance(result, rd.Ragged)
        assert result.tolist() == [call(np, np.array(row)).tolist() for row in lists]
    assert rd.allclose(r, r)
    assert not rd.allclose(r, 1)
    assert rd.negative(r, out=r) is r
    assert r.tolist() == [[-value for value in row] for row in lists]


@pytest.mark.parametrize(
    "call", [rd.asarray, rd.sum, rd.sort, lambda r: rd.stack([r, r]), lambda r: rd.asarray([r])]
)
def test_it_is_not_read_as_nested_lists(call):
    with pytest.raises(TypeError, match="a Ragged is not a dense array"):
        call(rd.Ragged.from_list([[1, 4], [9, 16]]))


@pytest.mark.parametrize("lists", [[[1.0, 2], [], [5]], [[1.0, 2], [5]], [[[1.0], [2]], []]])
def test_a_value_for_each_list_is_not_taken_for_one_for_each_row(device, lists):
    r = rd.Ragged.from_list(lists, device=device)
    sums = r.sum()
    for call in (lambda: r - sums, lambda: sums.numpy() - r, lambda: r.__isub__(sums.tolist())):
        with pytest.raises(ValueError, match=r"Ragged operand.*segment_broadcast"):
            call()
    for call in (
        lambda: rd.subtract(r, sums),
        lambda: r.sum(weights=r.lengths),
        lambda: r.sum(where=r.lengths > 0),
    ):
        with pytest.raises(ValueError, match="segment_broadcast"):
            call()
    centred = r - rd.Ragged(rd.segment_broadcast(sums, r.segments), r.segments)
    assert centred.tolist() == [(np.array(row) - np.sum(row)).tolist() for row in lists]


@pytest.mark.parametrize("lists", [[[1.0], [5]], [[1.0, 5]]])
def test_a_value_for_each_list_where_both_readings_agree(lists):
    r = rd.Ragged.from_list(lists)
    assert (r - r.max()).tolist() == [[value - max(row) for value in row] for row in lists]


@rd.vectorize
def halved(x):
    return x / 2


def test_a_vectorized_function_keeps_the_lists(device):
    r = rd.Ragged.from_list([[1.0, 4], [9, 16]], device=device)
    assert halved(r).tolist() == [[0.5, 2], [4.5, 8]]
    assert {halved(r.values[1])} == {2}


@pytest.mark.parametrize(("dtype", "row"), [("uint8", ()), ("uint16", ()), ("float32", (3,))])
def test_selecting_many_sequences(device, rng, dtype, row):
    lengths = np.insert(rng.integers(0, 30, 20_000), 7, 500_000)
    x, starts = random_array(rng, (lengths.sum(), *row), dtype), lengths.cumsum() - lengths
    ragged = rd.Ragged(rd.asarray(x, device=device), rd.Segments.from_lengths(lengths))
    order = rng.permutation(len(lengths))
    for key in (order, (order - len(order)).astype("int16")[::2], order % 3 > 0, np.s_[::-1]):
        shifts = starts[key] - (lengths[key].cumsum() - lengths[key])
        rows = shifts.repeat(lengths[key]) + np.arange(lengths[key].sum())
        assert_equal(ragged[key].lengths, lengths[key])
        assert_equal(ragged[key].values, x[rows])
    for index in (len(lengths), -len(lengths) - 1, np.uint64(2**64 - 1)):
        with pytest.raises(IndexError, match="out of bounds"):
            ragged[np.array([index])]


def test_iteration_crosses_its_blocks(device):
    lists = [list(range(nth, nth + nth % 4)) for nth in range(2500)]
    ragged = rd.Ragged.from_list(lists, device=device)
    sequences = list(ragged)
    assert [sequence.tolist() for sequence in sequences] == lists
    sequences[-1][-1] = -1
    assert ragged.values[-1] == -1


@pytest.mark.parametrize("convert", [np.asarray, rd.asarray], ids=["numpy", "raddle"])
@pytest.mark.parametrize("dtype", ["bool", "int16", rd.bfloat16, ">f4", "complex128"], ids=str)
def test_from_a_list_of_short_arrays(device, rng, convert, dtype):
    x = rng.integers(0, 9, (9, 2, 3)).astype(dtype)
    items = [x[:2], x[::-2], np.zeros(0), np.asfortranarray(x), np.broadcast_to(x[0], (4, 2, 3))]
    ragged = rd.Ragged.from_list(map(convert, items), device=device)
    assert (ragged.lengths.tolist(), ragged.device) == ([2, 5, 0, 9, 4], rd.Device(device))
    expected = np.concatenate([item for item in items if len(item)])
    assert_equal(ragged.values, expected)
    cast = rd.Ragged.from_list(map(convert, items), "complex64", device)
    assert_equal(cast.values, expected.astype("complex64"))


def test_from_a_list_of_arrays_that_differ():
    ones = np.ones((2, 2), "int8")
    assert rd.Ragged.from_list([ones, ones * 0.5]).tolist() == [[[1, 1]] * 2, [[0.5, 0.5]] * 2]
    assert rd.Ragged.from_list([ones, rd.asarray(ones)]).dtype == "int8"
    with pytest.raises(ValueError, match=r"sequence 1 has rows of shape \(1,\), not \(2,\)"):
        rd.Ragged.from_list([ones, ones[:, :1]])
    with pytest.raises(ValueError, match="mask"):
        rd.Ragged.from_list([ones, np.ma.array(ones, mask=True)])

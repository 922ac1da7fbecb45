"""``Segments.from_keys``, compared with sorting Python lists and with ``np.unique``."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest
import raddle as rd
from hypothesis import given, settings
from hypothesis import strategies as st
from support.oracle import DTYPES, assert_equal

from_keys = rd.Segments.from_keys
# This file must load in every future version, so never rewrite it.
STORED = Path(__file__).parents[1] / "pickles" / "keys" / "format1.pickle"


def strings(items, device="cpu"):
    values = rd.asarray(np.frombuffer(b"".join(items), np.uint8), device=device)
    return rd.Ragged(values, rd.Segments.from_lengths([len(item) for item in items]))


def listed(column):
    return list(map(bytes, column.tolist())) if isinstance(column, rd.Ragged) else column.tolist()


def comparable(row):
    return tuple((1, 0) if isinstance(x, float) and math.isnan(x) else (0, x) for x in row)


def check(columns, lists):
    """Compares the groups of ``columns`` with those of the same keys in Python ``lists``."""
    groups = from_keys(*columns)
    rows = list(map(comparable, zip(*lists, strict=True)))
    ranks = {key: rank for rank, key in enumerate(sorted(set(rows)))}
    keys = groups.keys if len(columns) > 1 else [groups.keys]
    assert list(map(comparable, zip(*map(listed, keys), strict=True))) == list(ranks)
    ids = [ranks[row] for row in rows]
    assert (len(groups), groups.ids.tolist()) == (len(ranks), ids)
    in_groups = rd.Ragged(rd.arange(len(rows), device=keys[0].device), groups).values
    assert in_groups.tolist() == sorted(range(len(rows)), key=ids.__getitem__)
    return groups


def check_numbers(keys, device="cpu"):
    groups = from_keys(rd.asarray(keys, device=device))
    distinct, ids, counts = np.unique(keys, return_inverse=True, return_counts=True)
    assert np.array_equal(groups.keys.numpy(), distinct, equal_nan=True)
    assert_equal(groups.ids, ids)
    assert_equal(groups.lengths, counts)


KINDS = {
    "i8": st.integers(-(2**63), 2**63 - 1) | st.sampled_from([-(2**63), 2**63 - 1, 0, -1]),
    "u8": st.integers(2**63 - 3, 2**63 + 3) | st.sampled_from([0, 2**64 - 1]),
    "i1": st.integers(-128, 127),
    "f8": st.floats() | st.sampled_from([0.0, -0.0, math.nan, -math.nan]),
    "?": st.booleans(),
    "string": st.builds(
        bytes.__add__,
        st.sampled_from([b"", b"abcdef", b"abcdefg" * 2, b"\xff" * 40]),
        st.lists(st.sampled_from(b"\0a\xff"), max_size=9).map(bytes),
    ),
}


@settings(max_examples=60)
@given(data=st.data(), kinds=st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=4))
def test_any_columns(device, data, kinds):
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    rows = data.draw(st.sampled_from([60, 9, 300, 1, 0]))
    pools = [data.draw(st.lists(KINDS[kind], min_size=1, max_size=12)) for kind in kinds]
    lists = [[pool[nth] for nth in rng.integers(0, len(pool), rows)] for pool in pools]
    columns = [
        strings(own, device) if kind == "string" else rd.asarray(own, kind, device)
        for kind, own in zip(kinds, lists, strict=True)
    ]
    check(columns, lists)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [own for own in DTYPES if own.kind != "c"], ids=str)
def test_each_dtype_with_strides(device, rng, dtype):
    keys = rng.integers(-3, 90, 1000).astype(dtype)
    groups = check([rd.asarray(keys, device=device)[::-2]], [keys[::-2].tolist()])
    assert (groups.keys.dtype, groups.keys.device) == (dtype, device)


@pytest.mark.parametrize("rows", [5, 500])
def test_zeros_and_nans_get_one_spelling(device, rows):
    odd_nan = np.array(0xFFC0_0123, np.uint32).view("f4")
    keys = np.resize(np.array([odd_nan, -0.0, np.nan, 0, -np.inf], "f4"), rows)
    groups = from_keys(rd.asarray(keys, device=device))
    assert groups.keys.numpy().tobytes() == np.array([-np.inf, 0, np.nan], "f4").tobytes()
    assert groups.ids.tolist()[:5] == [2, 1, 2, 1, 0]


ROWS = 150_000
PATTERNS = {
    "few": lambda rng: rng.integers(0, 5, ROWS) * 10**15,
    "sparse": lambda rng: rng.choice(rng.integers(-(2**63), 2**63 - 1, 20_000), ROWS),
    "dense": lambda rng: rng.integers(-70_000, 70_000, ROWS),
    "dense but for one": lambda rng: np.append(rng.integers(0, 99, ROWS), [2**62, 3]),
    "distinct": lambda rng: rng.random(ROWS),
    "sorted": lambda rng: np.arange(ROWS) // 7 * 2**33,
    "high bits": lambda rng: rng.integers(0, 30_000, ROWS) << 48,
    "one common": lambda rng: rng.integers(0, 2**60, ROWS) * (rng.random(ROWS) < 0.2),
}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("threads", [1, 4])
def test_many_numbers(rng, pattern, threads):
    rd.set_num_threads(threads)
    check_numbers(PATTERNS[pattern](rng))


def test_many_numbers_on_a_gpu(gpu, rng):
    check_numbers(PATTERNS["sparse"](rng)[:20_000], gpu)


@pytest.mark.parametrize("distinct", [3000, 10**9])
@pytest.mark.parametrize("form", [b"%d", b"https://example.org/%d/index.html"])
def test_many_strings(device, rng, distinct, form):
    items = [form % n for n in rng.integers(0, distinct, 40_000 if device == "cpu" else 3000)]
    check([strings(items, device)], [items])


@pytest.mark.parametrize("copies", [1, 5])
def test_a_few_very_long_strings(device, copies):
    long = b"x" * 20_000
    items = [long + b"b", long, b"x", long + b"a", long, *(b"%d" % n for n in range(50))] * copies
    check([strings(items, device)], [items])


def test_columns_whose_combinations_overflow(device, rng):
    lists = [(rng.integers(0, 3, 200) * (2**30 - 1)).tolist() for _ in range(5)]
    check([rd.asarray(own, device=device) for own in lists], lists)


def test_a_sum_has_the_bits_of_a_sum_by_sorted_rows(rng):
    keys, values = PATTERNS["sparse"](rng), rng.normal(size=ROWS)
    order = np.argsort(keys, kind="stable")
    in_order = rd.Segments.from_lengths(np.unique(keys, return_counts=True)[1])
    found = rd.segment_reduce(values, from_keys(keys), "sum")
    assert_equal(found, rd.segment_reduce(values[order], in_order, "sum").numpy())


def test_sorted_keys_share_the_values(device):
    values = rd.arange(6, device=device)
    assert rd.may_share_memory(rd.Ragged(values, from_keys(values // 2 * 1e9)).values, values)


WORDS = ["pear", "", "äpfel", "a\0b", "pear", "z" * 30, "日本", "a"]
ASCII = [word for word in WORDS if word.isascii()]


@pytest.mark.parametrize(
    "hold",
    [
        list,
        tuple,
        iter,
        np.array,
        lambda words: np.array(words, ">U30"),
        lambda words: np.repeat(words, 2)[::2],
        lambda words: np.array(words, object),
        lambda words: np.array(words, np.dtypes.StringDType()),
        lambda words: [word.encode() for word in words],
        lambda words: np.array([word.encode() for word in words]),
    ],
)
@pytest.mark.parametrize("words", [WORDS, ASCII, [""]])
def test_strings_as_users_hold_them(hold, words):
    groups = check([hold(words)], [[word.encode() for word in words]])
    assert [key.decode() for key in listed(groups.keys)] == sorted(set(words))


@pytest.mark.parametrize("dtype", ["M8[ns]", ">M8[D]", "M8[h]", "m8[us]"])
def test_times_are_integers_in_their_own_unit(dtype):
    times = np.array([5, -2, 5, 0]).astype(dtype)
    check([times], [[5, -2, 5, 0]])
    check([list(times)], [[5, -2, 5, 0]])


def test_lists_keep_their_integers_and_follow_the_device(device):
    large = [2**63 + 1, 2**63, 1]
    groups = check(
        [large, rd.ones(3, device=device), ["b", "a", "b"]], [large, [1] * 3, [b"b", b"a", b"b"]]
    )
    assert [column.device for column in groups.keys] == [device] * 3


def test_records_give_records(device):
    table = rd.Records({"name": strings([b"b", b"a", b"b"], device), "day": [7, 9, 7]})
    groups = from_keys(table)
    assert groups.keys.tolist() == [{"name": [97], "day": 9}, {"name": [98], "day": 7}]
    assert groups.ids.tolist() == [1, 0, 1]


def test_the_groups_own_their_data():
    keys = np.array([9, 4, 9] * 9)
    groups = from_keys(keys)
    keys[:] = groups.keys[:] = 0
    assert (groups.keys.tolist(), groups.lengths.tolist()) == ([4, 9], [9, 18])


@pytest.mark.parametrize(
    ("columns", "error", "message"),
    [
        ([], TypeError, "at least one column"),
        ([[1, 2], [1]], ValueError, "column 1 has 1 rows, but column 0 has 2"),
        ([[[1, 2]]], ValueError, r"column 0 must be 1-d, not of shape \(1, 2\)"),
        ([np.array([["a"]])], ValueError, "must be 1-d"),
        ([[1j]], TypeError, "complex128, which has no order"),
        (["user"], TypeError, "not its name"),
        ([[1], [None, "a"]], ValueError, r"column 1: there is a null \(None\) at position 0"),
        ([["a", math.nan]], ValueError, "null .* position 1"),
        ([[1, None]], TypeError, "null"),
        ([["a", 1]], TypeError, "mixes str with int, at position 1"),
        ([np.array([1, "NaT"], "M8[s]")], ValueError, r"\(NaT\) at position 1"),
        ([np.ma.array([1, 2], mask=[0, 1])], ValueError, "mask"),
        ([rd.Ragged.from_list([[1], []])], TypeError, "a string is a list of uint8"),
    ],
)
def test_mistakes(columns, error, message):
    with pytest.raises(error, match=f"Segments.from_keys: .*{message}"):
        from_keys(*columns)


def test_columns_on_two_devices(gpu):
    with pytest.raises(ValueError, match=f"cpu.*{gpu}"):
        from_keys(rd.ones(2, device="cpu"), rd.ones(2, device=gpu))


def test_other_segments_have_no_keys():
    with pytest.raises(AttributeError, match="from_keys"):
        _ = rd.Segments.from_lengths([1]).keys


def test_pickles(device):
    fresh = {
        "unsorted": from_keys(["b", "a", "b"], rd.asarray([1.5, 2, 1.5], device=device)),
        "sorted": from_keys(rd.asarray([-4, 9, 9], device=device)),
    }
    for own in pickle.loads(pickle.dumps(fresh)), pickle.loads(STORED.read_bytes()):
        assert list(map(listed, own["unsorted"].keys)) == [[b"a", b"b"], [2, 1.5]]
        assert own["unsorted"].ids.tolist() == [1, 0, 1]
        assert (own["sorted"].keys.tolist(), own["sorted"].lengths.tolist()) == ([-4, 9], [1, 2])

"""`Records` against lists of dicts."""

import copy
import pickle

import numpy as np
import pytest
import raddle as rd
from support.processes import TESTS


def table(rng, count, device):
    """Records with a column of every kind, and the same rows as Python objects."""
    lengths = rng.poisson(2, count)
    pt = rd.asarray(rng.random(lengths.sum()), device=device)
    jets = rd.Ragged(rd.Records({"pt": pt, "up": pt > 0.5}), rd.Segments.from_lengths(lengths))
    plain = {"id": np.arange(count), "xy": rng.random((count, 2)), "met": {"pt": rng.random(count)}}
    records = rd.Records(plain | {"jets": jets})
    flat = iter(pt.tolist())
    rows = [
        {
            "id": nth,
            "xy": plain["xy"][nth].tolist(),
            "met": {"pt": plain["met"]["pt"][nth]},
            "jets": [{"pt": (x := next(flat)), "up": x > 0.5} for _ in range(lengths[nth])],
        }
        for nth in range(count)
    ]
    return records, rows


def random_key(rng, count):
    kind = rng.integers(4)
    if kind == 0:
        return rng.random(count) < 0.8
    if kind == 1 and count:
        return rng.integers(-count, count, count + 2).astype("int16")
    step = None if kind == 2 else rng.choice([-2, -1, 2])
    return slice(*rng.choice([None, None, 1, -2, 99], 2), step)


def test_chains_of_selections(device, rng):
    for _ in range(25):
        records, rows = table(rng, 12, device)
        for _ in range(4):
            key = random_key(rng, len(rows))
            records, rows = records[key], [rows[nth] for nth in np.arange(len(rows))[key]]
            if rng.random() < 0.3:
                assert records.id.tolist() == [row["id"] for row in rows]
        assert len(records) == len(rows)
        assert records.tolist() == rows


def test_fields_and_single_records(device, rng):
    records, rows = table(rng, 5, device)
    assert records.fields == ["id", "xy", "met", "jets"]
    assert records[["met", "id"]].fields == ["met", "id"]
    assert records.met.pt is records["met"]["pt"]
    assert [record.tolist() for record in records] == rows
    assert records[-1].met.pt == rows[-1]["met"]["pt"]
    more = records.with_fields(id=records.id * 2, extra=[1, 2, 3, 4, 5])
    assert more.tolist() == [row | {"id": 2 * n, "extra": n + 1} for n, row in enumerate(rows)]
    assert records.tolist() == rows


def test_a_column_that_is_not_read_is_not_moved(device):
    """Selecting or moving the huge column would need petabytes."""
    huge = rd.broadcast_to(rd.zeros(1, device="cpu"), (1000, 2**40))
    records = rd.Records({"a": rd.arange(1000, device="cpu"), "huge": huge}).to_device(device)
    chosen = records[records.a % 2 == 0][::-1][[0, 1]].with_fields(b=[1, 2])
    assert (chosen.a + chosen.b).tolist() == [999, 998]


def test_a_key_may_change_after_the_selection():
    records, indices, mask = rd.Records({"a": [1, 2, 3]}), np.array([2, 0]), np.ones(3, bool)
    chosen, masked = records[indices], records[mask]
    indices[:], mask[:] = 99, False
    assert (chosen.a.tolist(), masked.a.tolist()) == ([3, 1], [1, 2, 3])


def test_long_chains_of_unread_steps(device):
    records = rd.Records({"a": np.arange(3)})
    for _ in range(1500):
        records = records.to_device(device)[::-1].to_device("cpu")
    assert records.a.tolist() == [0, 1, 2]


def test_columns_and_slices_share_memory():
    a = np.arange(4)
    rd.Records({"a": a})[1:][:2].a[...] = 0
    assert a.tolist() == [0, 0, 0, 3]


@pytest.mark.parametrize("key", [[3, 2, 1, 0], slice(None, None, -1), [True] * 4, slice(4)])
def test_a_view_of_an_unread_selection_shares_its_memory(key, device):
    def selection():
        column = rd.ones(4, int, device=device)
        return rd.Records({"a": column, "inner": {"b": column.copy()}})[key]

    records = selection()
    before = records[2:]
    records[1:][:2].a[...] = records[1:3].inner.b[...] = 0
    assert records.a.tolist() == records.inner.b.tolist() == [1, 0, 0, 1]
    assert before.a.tolist() == [0, 1]

    lists = rd.Ragged(selection(), rd.Segments.from_lengths([1, 3]))
    lists[1].a[0] = lists[1:].inner.b[:, 0] = 0
    assert lists.a.tolist() == lists.inner.b.tolist() == [[1], [0, 1, 1]]


def test_operators_change_a_field_in_place(device, rng):
    records, _ = table(rng, 5, device)
    expected = (records.id * 6, records.met.pt * 6, records.jets.pt * 6)
    records.id *= 2
    records["id"] *= 3
    records.met.pt *= 6
    records.jets.pt *= 2
    records.jets["pt"] *= 3
    assert all(map(rd.allclose, (records.id, records.met.pt, records.jets.pt), expected))

    for owner, name in ((records, "id"), (records.jets, "pt")):
        for other in (owner[name].copy(), owner[name][::-1], 0):
            for target in (name, "new"):
                with pytest.raises(AttributeError, match="with_fields"):
                    setattr(owner, target, other)
                with pytest.raises(TypeError, match="with_fields"):
                    owner[target] = other


def test_pickles_and_copies(device, rng):
    records, rows = table(rng, 6, device)
    for restore in (lambda x: pickle.loads(pickle.dumps(x)), copy.copy, copy.deepcopy):
        restored = restore(records[::2])
        assert (restored.tolist(), restored.device) == (rows[::2], device)
    assert pickle.loads(pickle.dumps(records[3])).tolist() == rows[3]


@pytest.mark.parametrize(
    ("columns", "error", "text"),
    [
        ({"a": [1], "b": [1, 2]}, ValueError, "'b' has 2 rows, but the others have 1"),
        ({"a": 1}, ValueError, "'a' is one number"),
        ({1: [1]}, TypeError, "must be a string"),
        ({"a": [[1], [1, 2]]}, ValueError, "'a'.*Ragged.from_list"),
        ({"a": np.array(["NaT"], "M8[s]")}, ValueError, "'a'.*NaT"),
        ([1, 2], TypeError, "dict of columns"),
    ],
)
def test_bad_columns(columns, error, text):
    with pytest.raises(error, match=text):
        rd.Records(columns)


def test_bad_keys_fail_at_once(device):
    records = rd.Records({"a": rd.arange(3, device=device)})
    for key in (3, -4, [0, 3], [-4], [True], [0.5], [[0]], (0, 0), np.array([2**64 - 1], "u8")):
        with pytest.raises(IndexError):
            records[key]
    with pytest.raises(KeyError, match=r"no field 'b'; the fields are \['a'\]"):
        records[["a", "b"]]
    with pytest.raises(AttributeError, match="no field 'b'"):
        _ = records.b
    with pytest.raises(TypeError, match="choose one of its fields"):
        np.asarray(records)


def test_the_stored_pickle_loads():
    """This file must load in every future version, so never rewrite it."""
    stored = pickle.loads((TESTS / "pickles/records/format1.pickle").read_bytes())
    assert stored.tolist() == [
        {"time": 1, "met": {"pt": 0.5}, "jets": [{"n": 3}, {"n": 4}]},
        {"time": 2, "met": {"pt": 1.5}, "jets": []},
    ]
    assert stored._logical_type("time").format == "tsm:"

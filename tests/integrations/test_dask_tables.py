"""Tables as Dask partitions, in this process and on a cluster of two workers."""

import linecache
import os
import shutil
import signal
import sys

import numpy as np
import pytest
import raddle as rd
from support.dask_cluster import two_workers
from support.oracle import assert_equal
from support.requirements import library
from test_docs import ROOT, run_examples

dask, distributed, rdd = map(library, ["dask", "distributed", "raddle.dask"])
pa, pq = map(library, ["pyarrow", "pyarrow.parquet"])
OPS = "sum mean prod max min first last argmax argmin logsumexp var std any all"


@rd.per_segment
def count_above(hits, *, cut):
    return (hits > cut).sum()


@pytest.fixture
def clicks(rng):
    lengths = rng.poisson(2, 500)
    columns = {
        "user": rng.choice(["ann", "bo", "", "çelik the second"], 500),
        "day": rng.integers(0, 3, 500).astype("M8[D]"),
        "time": rng.integers(0, 10**9, 500).astype("M8[us]"),
        "price": rng.normal(size=500),
        "hits": pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), rng.random(lengths.sum())),
    }
    return pa.table(columns)


@pytest.fixture
def folder(clicks, tmp_path):
    """Holds the table in 17 row groups, which are more than one merge takes, and an empty file."""
    for name, part in {"a": clicks[:200], "b": clicks[:0], "c": clicks[200:]}.items():
        pq.write_table(part, tmp_path / f"{name}.parquet", row_group_size=30)
    return tmp_path


def test_the_guide():
    run_examples(ROOT / "docs/dask.md")


def test_each_kind_of_source(clicks, folder, monkeypatch):
    monkeypatch.chdir(folder)
    sources = [folder, "*.parquet", ["a.parquet", folder / "c.parquet"], folder.as_uri()]
    tables = [rdd.read_parquet(source) for source in sources]
    monkeypatch.chdir(folder.parent)
    for table in tables:
        assert table.npartitions >= 17
        assert pa.table(table.compute()).to_pylist() == clicks.to_pylist()
    empty = rdd.read_parquet(folder / "b.parquet", columns=["price", "user"]).compute()
    assert (len(empty), empty.fields) == (0, ["price", "user"])


def test_nested_columns(tmp_path):
    events = pa.table({"run": [1], "Jet": [[{"pt": 3.0, "eta": None}]]})
    pq.write_table(events, tmp_path / "a.parquet")
    assert rdd.read_parquet(tmp_path, columns=["Jet.pt"]).compute().tolist() == [
        {"Jet": [{"pt": 3}]}
    ]


def test_maps_and_histograms(clicks, folder, device):
    whole, table = rd.from_arrow(clicks), rdd.read_parquet(folder, device=device)
    counts = table["hits"].map(count_above, cut=0.5)
    expected = np.array([sum(x > 0.5 for x in hits) for hits in clicks["hits"].to_pylist()])
    kept = table[counts.map(lambda n: n > 1)]
    found, prices, of_lists, weighted = rdd.compute(
        counts,
        kept["price"],
        rdd.histogram(table["hits"], 7, (0, 0.9)),
        rdd.histogram(counts, [0, 1, 3, 9], weights=table["price"]),
    )
    assert found.device == device
    assert_equal(found, expected)
    assert_equal(prices, whole.price.numpy()[expected > 1])
    for ours, theirs in zip(of_lists, np.histogram(whole.hits.values, 7, (0, 0.9)), strict=True):
        assert_equal(ours, np.asarray(theirs))
    sums, _ = np.histogram(expected, [0, 1, 3, 9], weights=whole.price.numpy())
    np.testing.assert_allclose(weighted[0].numpy(), sums)


def test_every_reduction_by_key(clicks, folder):
    ops = {op: ("price", op) for op in OPS.split()}
    found = rdd.group_by(rdd.read_parquet(folder), "user", "day", **ops).compute()
    whole = rd.from_arrow(clicks)
    groups = rd.Segments.from_keys(whole.user, whole.day)
    assert [found.user.tolist(), found.day.tolist()] == [keys.tolist() for keys in groups.keys]
    for op in ops:
        expected = rd.segment_reduce(whole.price, groups, op).numpy()
        assert found[op].dtype == expected.dtype
        np.testing.assert_allclose(found[op].numpy(), expected, 1e-12, err_msg=op)


def test_groups_keep_their_arrow_types(clicks, folder, device):
    table = rdd.read_parquet(folder, device=device)
    found = rdd.group_by(table, "user", "day", n=("hits", "count"), end=("time", "max")).compute()
    expected = clicks.group_by(["user", "day"]).aggregate([("price", "count"), ("time", "max")])
    expected = expected.rename_columns(found.fields)
    assert (
        pa.table(found).to_pylist()
        == expected.sort_by([("user", "ascending"), ("day", "ascending")]).to_pylist()
    )


def test_pieces_in_memory():
    lists = rd.Ragged.from_list([[1, 2], [], [3]])
    pieces = rdd.Partitions([lists[:1], dask.delayed(lambda: lists[1:])()])
    assert pieces.compute().tolist() == lists.tolist()
    sums, lengths = pieces.map(lambda x: (x.sum(), x.lengths)).compute()
    assert (sums.tolist(), lengths.tolist()) == ([3, 0, 3], [2, 0, 1])


def test_tokens_and_sizes():
    lists = rd.Ragged(rd.arange(9000.0), rd.Segments.from_lengths([4000, 5000]))
    moved = rd.Ragged(lists.values, rd.Segments.from_lengths([5000, 4000]))
    tables = [rd.Records(own) for own in ({"a": lists}, {"b": lists}, {"a": moved})]
    columns = [lists, lists + 1, moved, *tables]
    tokens = [dask.base.tokenize(column) for column in columns]
    assert tokens == [dask.base.tokenize(column.copy()) for column in columns]
    assert len(set(tokens)) == len(tokens)
    assert all(72_000 < dask.sizeof.sizeof(column) < 74_000 for column in columns)


def test_progress(folder, capsys):
    prices = rdd.read_parquet(folder)["price"]
    prices.compute()
    assert not capsys.readouterr().out
    rdd.compute(prices)
    assert "100% Completed" in capsys.readouterr().out


def test_a_null_names_its_row_group(tmp_path):
    pq.write_table(pa.table({"x": [1.0, 2, 3, None]}), tmp_path / "a.parquet", row_group_size=2)
    with pytest.raises(ValueError, match=r"(?s)null.*row group 1 of .*a\.parquet"):
        rdd.read_parquet(tmp_path).compute()
    assert rdd.read_parquet(tmp_path, nulls=0).compute().x.tolist() == [1, 2, 3, 0]


def test_a_column_of_a_later_file_is_not_dropped(tmp_path):
    pq.write_table(pa.table({"x": [1]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"x": [2], "y": [3]}), tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=r"b\.parquet has the column 'y'"):
        rdd.read_parquet(tmp_path)
    assert rdd.read_parquet(tmp_path, columns=["x"]).compute().x.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t, path: rdd.read_parquet(path / "*.pq"), FileNotFoundError, "no file"),
        (lambda t, path: rdd.read_parquet(path, columns=["cost"]), KeyError, "'cost'.*price"),
        (lambda t, _: rdd.histogram(t["price"], 10), ValueError, "give range="),
        (lambda t, _: rdd.histogram(t["price"], [2, 1]), ValueError, "increase"),
        (lambda t, _: rdd.group_by(t, "user", m=("price", "median")), ValueError, "merged"),
        (lambda t, _: rdd.group_by(t, "user", m="sum"), TypeError, "pair"),
        (lambda t, _: rdd.group_by(t, "user", m=("hits", "sum")).compute(), TypeError, "Ragged"),
        (lambda t, _: t.map(count_above, 0.5), TypeError, "by keyword"),
        (lambda t, _: t.map(count_above, cut=t), TypeError, "cut has not been computed"),
        (lambda t, _: t[rdd.Partitions([rd.ones(1)])], ValueError, "and 1 pieces"),
        (lambda t, _: t[:5], TypeError, "use map"),
        (lambda t, _: t.map(len).compute(), TypeError, "no rows to join"),
    ],
)
def test_mistakes(folder, call, error, message):
    with pytest.raises(error, match=message):
        call(rdd.read_parquet(folder), folder)


SCORE = """
@rd.per_segment
def count_high(hits):
    return (hits > 2).sum()

@rd.vectorize
def plus(a, b):
    return a + b

def score(hits, day):
    return plus(count_high(hits), day)
"""


def as_in_a_notebook(cell, monkeypatch):
    """Defines functions that no other process can import, and whose source is in no file."""
    name, names = "/nowhere/cell-1.py", {"__name__": "__main__", "rd": rd}
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
    exec(compile(cell, name, "exec"), names)
    for own in ("count_high", "plus", "score"):
        monkeypatch.setattr(sys.modules["__main__"], own, names[own], raising=False)
    return names


@pytest.mark.filterwarnings("ignore")
def test_more_data_than_memory_and_a_killed_worker(rng, tmp_path, capsys, monkeypatch):
    days, rows, limit, fuse = 19, 400_000, 600e6, tmp_path / "fuse"
    users, hits = rng.integers(0, 5000, rows), rng.integers(0, 4, (rows, 20)).astype(float)
    lists = pa.ListArray.from_arrays(np.arange(rows + 1) * 20, hits.ravel())
    one_day = pa.table({"user": users * 10**12, "hits": lists})
    assert days * one_day.nbytes > 2 * limit
    pq.write_table(one_day, tmp_path / "day.parquet", row_group_size=rows // 8)
    for day in range(days):
        (folder := tmp_path / "table" / f"day={day}").mkdir(parents=True)
        shutil.copy(tmp_path / "day.parquet", folder)
    fuse.touch()

    score = as_in_a_notebook(SCORE, monkeypatch)["score"]

    def add_score(piece):
        if piece.day[0] == days // 2:
            try:
                fuse.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            except FileNotFoundError:
                pass
        return piece.with_fields(score=score(piece.hits, piece.day))

    table = rdd.read_parquet(tmp_path / "table").map(add_score)
    # A worker that is short of memory then dies and fails the test, rather than pausing forever.
    no_pauses = dask.config.set({"distributed.worker.memory.pause": False})
    with no_pauses, two_workers(limit, tmp_path):
        (counts, _), by_user = rdd.compute(
            rdd.histogram(table["hits"], 4, (0, 4)),
            rdd.group_by(table, "user", total=("score", "sum"), n=("score", "count")),
        )
    assert not fuse.exists()
    assert "100% Completed" in capsys.readouterr().out
    assert_equal(counts, days * np.bincount(hits.astype(int).ravel()))
    assert_equal(by_user.user, np.unique(users) * 10**12)
    assert_equal(by_user.n, days * np.bincount(users))
    totals = np.bincount(users, days * (hits > 2).sum(1) + sum(range(days)))
    assert_equal(by_user.total, totals.astype(np.int64))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        ([pa.array([1], "float32"), [0.1]], [1, 0.1]),
        ([[1], [1.5]], [1, 1.5]),
        ([pa.array([1], pa.timestamp(unit)) for unit in ("ms", "us")], [1000, 1]),
        ([[[]], [[2**60 + 1]]], [[], [2**60 + 1]]),
        ([[[{"a": 1}]], [[{"a": 2, "b": 3}]]], [[{"a": 1, "b": -1}], [{"a": 2, "b": 3}]]),
    ],
)
def test_files_of_different_types_lose_nothing(columns, rows, step, tmp_path):
    for nth, column in enumerate(columns[::step]):
        pq.write_table(pa.table({"x": column}), tmp_path / f"{nth}.parquet")
    assert rdd.read_parquet(tmp_path, nulls=-1).compute().x.tolist() == rows[::step]


def test_files_without_a_common_type_are_refused(tmp_path):
    for nth, column in enumerate([[1], ["2"]]):
        pq.write_table(pa.table({"x": column, "y": [nth]}), tmp_path / f"{nth}.parquet")
    with pytest.raises(TypeError, match=r"1\.parquet.*Field x"):
        rdd.read_parquet(tmp_path)
    assert rdd.read_parquet(tmp_path, columns=["y"]).compute().y.tolist() == [0, 1]

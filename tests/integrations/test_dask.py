"""raddle arrays as Dask chunks, in this process and on a cluster of two workers."""

import os
import pickle
import signal

import numpy as np
import pytest
import raddle as rd
from support.dask_cluster import two_workers
from support.oracle import assert_equal
from support.requirements import library

dask, da, distributed, rdd = map(library, ["dask", "dask.array", "distributed", "raddle.dask"])
OPS = "sum mean prod max min first last argmax argmin logsumexp var std any all count"


def test_sizes_tokens_and_pickles(device):
    x = rd.arange(10_000.0, device=device)
    tokens = [dask.base.tokenize(y) for y in (x, x.copy(), x + 1, x.reshape(2, -1), x.view("i8"))]
    assert tokens[0] == tokens[1]
    assert len(set(tokens)) == 4
    if device == "cpu":
        assert 80_000 < dask.sizeof.sizeof(x) < 81_000
        buffers = []
        assert rd.may_share_memory(
            pickle.loads(pickle.dumps(x, 5, buffer_callback=buffers.append), buffers=buffers), x
        )


@pytest.mark.parametrize(
    "call",
    [
        lambda x: (x * 2 + x[::-1]).T,
        lambda x: x.sum(0),
        lambda x: x.mean(),
        lambda x: x.max(1),
        lambda x: x[x[:, 0] > 4],
        lambda x: x[x > 4],
        lambda x: x[[7, 0, 7]],
        lambda x: x @ x.T,
        lambda x: np.concatenate([x, np.abs(x)]),
    ],
)
def test_dasks_own_operations(rng, call):
    a = rng.integers(0, 9, (12, 4)).astype(float)
    assert_equal(call(rdd.asarray(a, (5, 4))).compute(), call(a))


@pytest.mark.parametrize("op", OPS.split())
@pytest.mark.parametrize(("dtype", "count"), [("f8", 7), ("i1", 7), ("f2", 5000)])
def test_reductions_across_chunks(rng, op, dtype, count):
    values, ids = rng.integers(-1, 3, (200, 2)).astype(dtype), rng.integers(1, 6, 200)
    values[[50, 150], 1] = np.nan if dtype == "f8" else 0
    expected = rd.segment_reduce(values, rd.Segments.from_ids(ids, count), op, empty=1).numpy()
    found = rdd.segment_reduce(
        da.from_array(values, ((0, 3, 90, 50, 57), 1)),
        da.from_array(ids, 64),
        op,
        count,
        empty=1,
        split_every=2,
    )
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(
        found.compute().numpy().astype(float),
        expected.astype(float),
        1e-3 if dtype == "f2" else 1e-12,
    )


def test_selection_feeds_a_reduction(device, rng):
    values, ids = rng.integers(0, 9, (100, 3)), rng.integers(0, 4, 100)
    x, keeps = rdd.asarray(values, (30, 2), device), values[:, 0] > 4
    kept = rdd.select(x, x[:, 0] > 4)
    assert_equal(kept.compute(), values[keeps])
    sums = rdd.segment_reduce(kept, rdd.select(rdd.asarray(ids, 30), keeps), "sum", 5).compute()
    assert (sums.device, sums.tolist()) == (
        device,
        [values[keeps & (ids == n)].sum(0).tolist() for n in range(5)],
    )


@pytest.mark.parametrize(
    ("ids", "op", "error", "message"),
    [
        ([0, 1], "sum", ValueError, "each row"),
        ([0, 1, 3], "sum", ValueError, "id is 3"),
        ([0, -1, 0], "sum", ValueError, "id is -1"),
        ([0, 0, 2], "max", ValueError, "segment 1.*empty="),
        ([0.5] * 3, "sum", TypeError, "integers"),
        ([0] * 3, "median", ValueError, "median"),
    ],
)
def test_mistakes(ids, op, error, message):
    with pytest.raises(error, match=message):
        rdd.segment_reduce(da.ones(3, chunks=2), ids, op, 3).compute()


@pytest.mark.filterwarnings("ignore")
def test_more_data_than_memory_and_a_killed_worker(tmp_path):
    rows, per_chunk, limit, fuse = 40_000_000, 250_000, 500e6, tmp_path / "fuse"
    fuse.touch()

    def load(ids):
        if ids[0] == rows // 2 and fuse.exists():
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return (rd.asarray(ids) % 7)[:, None] + rd.arange(8)

    numbers = da.arange(rows, chunks=per_chunk)
    values = numbers.map_blocks(load, new_axis=1, chunks=(per_chunk, 8), meta=rd.empty((0, 0), int))
    assert values.nbytes > 2 * 2 * limit
    with two_workers(limit, tmp_path):
        keeps = numbers % 2 == 0
        sums = rdd.segment_reduce(
            rdd.select(values, keeps), rdd.select(numbers % 1000, keeps), "sum", 1000
        ).compute()
    assert not fuse.exists()
    firsts = (np.arange(rows).reshape(-1, 1000) % 7).sum(0)
    assert_equal(
        sums,
        (firsts[:, None] + np.arange(8) * (rows // 1000)) * (np.arange(1000) % 2 == 0)[:, None],
    )


def test_errors_name_what_was_asked():
    with pytest.raises(TypeError, match="the mask must be bool, not int64"):
        rdd.select(np.ones(3), [1, 0, 1])
    with pytest.raises(ValueError, match="segment 1 is empty and has no max"):
        rdd.segment_reduce(np.ones(2), [0, 0], "max", 2).compute()


def test_products_and_percentiles():
    v = rdd.asarray(np.arange(5.0), chunks=5, device="cpu")
    assert da.dot(v, v).compute() == da.dot(v.rechunk(2), v).compute() == 30
    assert da.percentile(v, [50]).compute().tolist() == [2]


def test_the_mask_of_a_dask_array_is_not_dropped():
    with pytest.raises(ValueError, match="mask"):
        rd.sum(da.ma.masked_array(da.from_array(np.array([1, 1e9])), mask=[0, 1]))


def test_a_reduction_that_patches_its_scalar():
    assert da.nanvar(rdd.asarray(np.arange(5.0), chunks=5, device="cpu")).compute() == 2

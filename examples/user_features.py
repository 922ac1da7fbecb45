"""Computes each user's spending from a Parquet file of orders, one row group at a time on Dask.

The file has a column `user` of integers from 0, and a column `prices` of lists. Without a file, the
script generates one. It needs Dask, pandas and PyArrow.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import raddle as rd
import raddle.dask
from dask.diagnostics import ProgressBar
from timing import timed

COLUMNS = ["user", "prices"]


def make_orders(path: Path, orders: int) -> None:
    rng = np.random.default_rng(0)
    lengths = rng.poisson(5, orders)
    prices = rd.Ragged(rng.lognormal(2, 1, lengths.sum()), rd.Segments.from_lengths(lengths))
    table = pa.table(
        {"user": rng.integers(0, orders // 20 + 1, orders), "prices": pa.array(prices)}
    )
    pq.write_table(table, path, row_group_size=250_000)


def read_orders(path: Path, group: int) -> tuple[rd.Array, rd.Array]:
    """Returns each order's user, and a row of the order's total, item count and highest price."""
    table = pq.ParquetFile(path).read_row_group(group, COLUMNS)
    prices = rd.Ragged.from_arrow(table["prices"])
    return rd.asarray(table["user"].to_numpy()), rd.stack(
        [prices.sum(), prices.lengths, prices.max(empty=-np.inf)], 1
    ).astype(float)


def with_raddle(path: Path, users: int) -> Any:
    layout, ids, orders = pq.read_metadata(path), [], []
    for group in range(layout.num_row_groups):
        rows, read = layout.row_group(group).num_rows, dask.delayed(read_orders)(path, group)
        ids.append(da.from_delayed(read[0], (rows,), meta=rd.empty(0, int)))
        orders.append(da.from_delayed(read[1], (rows, 3), meta=rd.empty((0, 0))))
    user, order = da.concatenate(ids), da.concatenate(orders)
    sums, dearest = dask.compute(
        raddle.dask.segment_reduce(order[:, :2], user, "sum", users),
        raddle.dask.segment_reduce(order[:, 2:], user, "max", users, empty=-np.inf),
    )
    return rd.concat([sums, dearest], 1).numpy()


def with_pandas(path: Path, users: int) -> Any:
    items = pd.read_parquet(path, columns=COLUMNS, dtype_backend="pyarrow").explode("prices")
    features = items.groupby("user")["prices"].agg(["sum", "count", "max"]).astype(float)
    return features.reindex(range(users)).fillna({"sum": 0, "count": 0, "max": -np.inf}).to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--orders", type=int, default=4_000_000, help="how many to make up")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = options.file or Path(folder, "orders.parquet")
        if not options.file:
            make_orders(path, options.orders)
        users = int(pq.read_table(path, columns=["user"])["user"].to_numpy().max()) + 1
        print(f"{pq.read_metadata(path).num_rows} orders of {users} users")
        with ProgressBar(minimum=2, dt=0.01):
            features = timed("raddle on Dask", lambda: with_raddle(path, users), 2)
        np.testing.assert_allclose(
            features, timed("pandas", lambda: with_pandas(path, users), 2), 1e-5
        )
    print("Both agree. The biggest spenders:")
    print(pd.DataFrame(features, columns=["spent", "items", "dearest"]).nlargest(5, "spent"))


if __name__ == "__main__":
    main()
